"""Path finding, domination and the compatibility graph, against the paper's definitions."""

import functools
import itertools

import numpy as np
import pytest
from loading_reference import ALL, SEPARABLE, planted, run

from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import Network, run_alone, simulate
from loading_mpi import compatibility_graph, domination_distance, find_path, load, support_cone
from loading_mpi.domination import Experiment, estimate
from loading_mpi.paths import find_share
from loading_mpi.trials import run_trials


def first_path(matrices):
    alive = [np.ones(matrices.shape[1], bool)]
    for matrix in matrices[::-1]:
        alive.insert(0, (matrix & alive[0]).any(axis=1))
    nodes = [alive[0].argmax()]
    for matrix, ahead in zip(matrices, alive[1:], strict=True):
        nodes.append((matrix[nodes[-1]] & ahead).argmax())
    return nodes if alive[0].any() else None


def check(matrices, ranks):
    expected = first_path(matrices)
    results = simulate(lambda node: find_share(node, matrices), ranks, Chain, Network(jitter=1e-3))
    for share, result in results:
        if expected is None:
            first, last = result.window
            assert first_path(matrices[first : last + 1]) is None
            assert first_path(matrices[first + 1 : last + 1])
            assert first_path(matrices[:last])
        elif len(share):
            assert result.nodes.tolist() == expected[share.start : share.stop + 1]
    return expected is not None


def test_random_chains():
    chance = np.random.default_rng(0)
    found = 0
    for _ in range(150):
        size = chance.choice([1, 2, 5, 64, 70, 130])
        matrices = (
            chance.random((chance.choice([1, 7, 90, 400]), size, size)) < chance.uniform(0.6, 1.6) / size
        )
        found += check(matrices, chance.choice([1, 1, 2, 5]))
    assert 40 < found < 130


def test_windows_far_down_a_chain():
    chance = np.random.default_rng(0)
    for _ in range(30):
        matrices = chance.random((900, 6, 6)) < 0.45
        start, length = chance.integers(200, 700), chance.choice([2, 150])
        matrices[start : start + length] = np.eye(6, dtype=bool)
        matrices[start, :3] = matrices[start + length - 1, 3:] = 0
        assert not check(matrices, chance.choice([1, 2, 3]))


@pytest.mark.parametrize("ranks", [1, 3, 40])
@pytest.mark.parametrize("ending", ["one lane", "none"])
def test_chains_in_which_only_the_far_end_decides(ranks, ending):
    """Permutations never merge, so the search must go back over the whole chain."""
    chance = np.random.default_rng(0)
    matrices = np.array([np.eye(5, dtype=bool)[chance.permutation(5)] for _ in range(400)])
    matrices[0, :2] = 0
    lanes = functools.reduce(np.matmul, matrices[:-1])
    matrices[-1] &= lanes[4 if ending == "one lane" else 0, :, None] > 0
    assert check(matrices, ranks) == (ending == "one lane")


def test_domination_follows_its_definition():
    chance = np.random.default_rng(0)
    distances = set()
    for _ in range(300):
        matrices = chance.random((6, 4, 4)) < 0.35
        expected, reach = None, np.eye(4, dtype=bool)
        for distance, matrix in enumerate(matrices, 1):
            reach = reach @ matrix
            rows = [row for row in range(4) if (reach[row] >= reach).all()]
            if rows:
                expected = (distance, rows[0]) if reach.any() else None
                break
        assert domination_distance(matrices) == expected
        distances.add(expected and expected[0])
    assert {None, 1, 2, 3} <= distances


@pytest.mark.parametrize(
    ("matrices", "cause"),
    [
        (np.ones((2, 3, 4)), "shape"),
        (np.ones((0, 2, 2)), "shape"),
        (np.eye(2), "3 axes"),
        ([[[2]]], r"\[0, 0, 0\] is 2"),
    ],
)
def test_bad_matrices(matrices, cause):
    with pytest.raises(ValueError, match=cause):
        find_path(matrices)


def test_the_papers_cones():
    names = {"A": (0, 0), "D": (0, 1), "G": (0, 2), "J": (0, 3), "B": (1, 0), "E": (1, 1), "H": (1, 2)}
    names |= {"C": (2, 0), "F": (2, 1)}
    assert set(support_cone(3, 0)) == {names[name] for name in "ABCDEG"}
    assert set(support_cone(3, 1)) == {names[name] for name in "DEFGHJ"}


@pytest.mark.parametrize(("depth", "gates"), [(1, ALL), (2, SEPARABLE), (3, (1, 6, 8)), (4, (6, 7))])
def test_paths_of_the_compatibility_graph_are_the_networks_that_load(depth, gates):
    chance = np.random.default_rng(0)
    answers = set()
    for number in range(12):
        stimuli, responses = planted(chance, 4, depth, 7, gates, noise=number % 2 * 0.2)
        graph = compatibility_graph(stimuli, responses, gates)
        nodes = find_path(graph.matrices()).nodes
        answers.add(nodes is not None)
        assert (nodes is not None) == load(stimuli, responses, gates).loadable
        if nodes is not None:
            layers = [np.zeros(3 + depth - layer, int) for layer in range(depth)]
            for output, point in enumerate(nodes):
                for (layer, place), gate in zip(
                    support_cone(depth, output), graph.parts[output][point], strict=True
                ):
                    layers[layer][place] = gate
            assert (run(layers, stimuli) == responses).all()
    assert answers == {True, False}


def test_cones_too_large_to_list_are_refused():
    with pytest.raises(ValueError, match="assignments"):
        compatibility_graph([[0] * 5], [[0]])


def the_papers_trial(chance, size):
    """At depth 2 with all gates: a random task, thrown away if its paths die."""
    gates = np.arange(16)
    stimuli = chance.integers(2, size=(2, size))
    reach = np.eye(16, dtype=bool)
    for distance in itertools.count(1):
        stimuli = np.vstack([stimuli[-2:], chance.integers(2, size=size)])
        left, right = (gates[:, None] >> 2 * stimuli[i] + stimuli[i + 1] & 1 for i in range(2))
        outputs = gates[:, None, None, None] >> 2 * left[:, None] + right & 1
        reach = reach @ (outputs == chance.integers(2, size=size)).all(axis=3).any(axis=0)
        if not reach.any():
            return None
        if (reach == reach.any(axis=0)).all(axis=1).any():
            return distance


def test_weighted_trials_agree_with_the_papers_way():
    chance = np.random.default_rng(0)
    kept = [distance for _ in range(5000) if (distance := the_papers_trial(chance, 4))]
    mean, error = estimate(*run_alone(lambda node: run_trials(node, Experiment("A", ALL, 4, 2, 0), 3000)).T)
    assert mean - 1 > 8 * error
    assert abs(mean - np.mean(kept)) < 4 * np.hypot(error, np.std(kept) / len(kept) ** 0.5)


@pytest.mark.parametrize(
    ("node", "gates", "expected"),
    [("A", SEPARABLE, 1.1525), ("A", ALL, 1.4676), ("B", SEPARABLE, 1.4834), ("B", ALL, 1.5191)],
)
def test_figure_two_at_its_peak(node, gates, expected):
    """The expected values are an independent measurement, with standard errors of at most 0.01."""
    mean, error = estimate(
        *run_alone(lambda rank: run_trials(rank, Experiment(node, gates, 7, 3, 0), 1000)).T
    )
    assert error < 0.035
    assert abs(mean - expected) < 4 * np.hypot(error, 0.01)


def test_trials_do_not_depend_on_ranks():
    experiment = Experiment("B", ALL, 6, 3, 1)
    results = [
        simulate(lambda node: run_trials(node, experiment, 9), ranks, Chain)[-1] for ranks in (1, 2, 11)
    ]
    assert results[0].tolist() == results[1].tolist() == results[2].tolist()
