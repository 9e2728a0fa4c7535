"""Plain twins of the solver, which share no code with it."""

import itertools

import numpy as np
from pysat.formula import IDPool
from pysat.solvers import Minisat22

from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import simulate
from loading_mpi.architecture import Architecture
from loading_mpi.solver import solve
from loading_mpi.tasks.task import StoredTask

ALL = tuple(range(16))
SEPARABLE = tuple(gate for gate in ALL if gate not in (6, 9))
USING_BOTH = (1, 2, 4, 6, 7, 8, 9, 11, 13, 14)


def run(layers, signals):
    for gates in layers:
        signals = (np.asarray(gates) >> (2 * signals[..., :-1] + signals[..., 1:])) & 1
    return signals


def planted(chance, width, depth, size, gates=USING_BOTH, noise=0.0):
    stimuli = chance.integers(2, size=(size, width + depth), dtype=np.uint8)
    layers = [chance.choice(gates, width + depth - 1 - layer) for layer in range(depth)]
    return stimuli, (run(layers, stimuli) ^ (chance.random((size, width)) < noise)).astype(np.uint8)


class Sat:
    """One variable for each node and example, and no symmetry breaking."""

    def __init__(self, stimuli, responses, gates, care=None):
        self.responses = responses
        self.care = np.ones_like(responses) if care is None else care
        self.depth = stimuli.shape[1] - responses.shape[1]
        self.name = name = IDPool().id
        self.solver = Minisat22()
        add = self.solver.add_clause
        for (example, place), bit in np.ndenumerate(stimuli):
            add([name((0, place, example)) * (1 if bit else -1)])
        for layer in range(self.depth):
            for place in range(stimuli.shape[1] - 1 - layer):
                table = [name(("table", layer, place, cell)) for cell in range(4)]
                for gate in set(ALL) - set(gates):
                    add([-bit if gate >> cell & 1 else bit for cell, bit in enumerate(table)])
                for example in range(len(stimuli)):
                    left, right = name((layer, place, example)), name((layer, place + 1, example))
                    output = name((layer + 1, place, example))
                    for cell, bit in enumerate(table):
                        other = [-left if cell & 2 else left, -right if cell & 1 else right]
                        add([*other, -bit, output])
                        add([*other, bit, -output])

    def loadable(self, outputs=None, examples=None):
        size, width = self.responses.shape
        return self.solver.solve(
            [
                self.name((self.depth, output, example)) * (1 if self.responses[example, output] else -1)
                for output in (range(width) if outputs is None else outputs)
                for example in (range(size) if examples is None else examples)
                if self.care[example, output]
            ]
        )

    def within(self, errors):
        """Whether some network gets at most this many response bits wrong."""
        for spared in itertools.combinations(range(self.responses.size), errors) if errors >= 0 else ():
            self.care = np.ones_like(self.responses)
            self.care.flat[list(spared)] = 0
            if self.loadable():
                return True
        return False


def fewest_errors(stimuli, responses, gates, care=None):
    """Try every network, layer by layer; networks whose signals are the same are kept once."""
    signals = [stimuli]
    for _ in range(stimuli.shape[1] - responses.shape[1] - 1):
        signals = {
            above.tobytes(): above
            for below in signals
            for above in (np.stack(columns, axis=1) for columns in itertools.product(*_options(below, gates)))
        }.values()
    counts = np.ones_like(responses) if care is None else care
    return min(
        sum(
            int(((options != responses[:, place]) * counts[:, place]).sum(axis=1).min())
            for place, options in enumerate(_options(below, gates))
        )
        for below in signals
    )


def _options(below, gates):
    cells = 2 * below[:, :-1] + below[:, 1:]
    return [np.unique(np.array(gates, np.uint8)[:, None] >> column & 1, axis=0) for column in cells.T]


def on_ranks(ranks, stimuli, responses, gates=ALL, min_errors=False, rounds=False, network=None):
    """Solve on simulated ranks; return all that must not depend on them."""
    task = StoredTask(stimuli, responses)
    architecture = Architecture(task.depth, gates, min_errors)
    parts = simulate(lambda node: solve(node, task, architecture, rounds), ranks, Chain, network)
    assert len({(part.errors, part.window, str(part.examples)) for part in parts}) == 1
    layers = parts[0].layers and [
        np.concatenate(layer).tolist() for layer in zip(*(part.layers for part in parts), strict=True)
    ]
    counted = np.concatenate([part.rounds for part in parts]).tolist() if rounds else None
    return {
        "layers": layers,
        "errors": parts[0].errors,
        "window": parts[0].window,
        "examples": parts[0].examples,
        "rounds": counted,
    }
