"""The answer depends on neither ranks nor timing, pauses nor checkpoints."""

import numpy as np
import pytest
from loading_reference import ALL, SEPARABLE, USING_BOTH, on_ranks, planted, run

from afm_mpi.runtime.checkpoints import Checkpoints
from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import Network, simulate
from afm_mpi.runtime.output import claim_output
from loading_mpi import load
from loading_mpi.architecture import Architecture
from loading_mpi.graphs import graph
from loading_mpi.solver import solve
from loading_mpi.tasks import task as tasks


def delays(seed):
    return Network(seed=seed, jitter=1e-2, slowdown={1: 30.0}, rendezvous=True)


@pytest.mark.parametrize("seed", range(24))
def test_same_answer_on_any_ranks(seed):
    chance = np.random.default_rng(seed)
    depth, gates = 1 + seed % 3, (ALL, SEPARABLE, (1, 6, 7), ALL)[seed % 4]
    hidden = [gate for gate in gates if gate in USING_BOTH][: 1 if seed % 5 == 0 else None]
    width, size = chance.choice([3, 70, 300]), chance.choice([3, 10, 100])
    task = planted(chance, width, depth, size, hidden, noise=seed % 2 * 2 / (width * size))
    expected = on_ranks(1, *task, gates)
    for ranks in (2, 5, 64):
        assert on_ranks(ranks, *task, gates, network=delays(seed)) == expected
    alone = on_ranks(1, *task, gates, rounds=True)
    assert alone | {"rounds": None} == expected
    assert on_ranks(5, *task, gates, rounds=True, network=delays(seed)) == alone


@pytest.mark.parametrize("seed", range(8))
def test_same_fewest_errors_on_any_ranks_and_with_pauses(seed, request):
    chance = np.random.default_rng(seed)
    gates = (ALL, (6, 7, 8))[seed % 2]
    task = planted(chance, 130, 3 - seed % 3, (4, 60)[seed // 4], ((1,), USING_BOTH)[seed % 4 > 0], 0.05)
    expected = on_ranks(1, *task, gates, True)
    assert (run(expected["layers"], task[0]) != task[1]).sum() == expected["errors"]
    for ranks in (2, 5, 64):
        assert on_ranks(ranks, *task, gates, True, network=delays(seed)) == expected
    request.getfixturevalue("short_steps")
    assert on_ranks(1, *task, gates, True) == on_ranks(2, *task, gates, True) == expected


def test_same_answer_at_depth_four(monkeypatch):
    task = planted(np.random.default_rng(0), 60, 4, 40)
    expected = on_ranks(1, *task)
    assert on_ranks(2, *task) == expected
    monkeypatch.setattr(graph, "_LARGEST_FAMILY", 0)  # as with gate sets that have too many states
    assert on_ranks(5, *task) == expected


@pytest.mark.parametrize("seed", range(12))
def test_pauses_and_slabs_change_nothing(seed, request, monkeypatch):
    chance = np.random.default_rng(seed)
    task = planted(
        chance, 400, 3, (5, 16, 200)[seed % 3], ((1,), USING_BOTH)[seed % 2], noise=(seed > 7) * 3e-4
    )
    expected = on_ranks(1, *task)
    request.getfixturevalue("short_steps")
    monkeypatch.setattr(tasks, "SLAB_BITS", 1)
    assert on_ranks(1, *task) == on_ranks(3, *task, network=delays(seed)) == expected


def test_rounds_stay_level_on_planted_tasks_and_grow_on_uniform_ones():
    def mean_rounds(width, gates):
        return load(*planted(np.random.default_rng(0), width, 3, 200, gates), rounds=True).rounds.mean()

    assert mean_rounds(1600, USING_BOTH) == pytest.approx(mean_rounds(400, USING_BOTH), rel=0.15)
    assert mean_rounds(200, [1]) - mean_rounds(100, [1]) == pytest.approx(50, rel=0.1)


def test_rounds_are_honest_about_how_far_news_must_travel():
    """A processor that was done in r rounds cannot be affected by a column further off than r."""
    chance = np.random.default_rng(1)
    stimuli, responses = planted(chance, 120, 3, 12)
    whole = load(stimuli, responses, rounds=True)
    for column in range(30, 90):
        start, stop = column - whole.rounds[column], column + whole.rounds[column] + 1
        part = load(stimuli[:, start : stop + 3], responses[:, start:stop])
        for layer in range(3):
            assert part.gates[layer][column - start + 2 - layer] == whole.gates[layer][column + 2 - layer]


def until_done(path, stimuli, responses, min_errors, rank_counts):
    """Stop at every chance, and resume on the next rank count; return the gates and the stops."""
    task = tasks.StoredTask(stimuli, responses)

    async def program(node):
        async with claim_output(node, path, resume=True) as output:
            checkpoints = Checkpoints(output, every=0, time_limit=0)
            await checkpoints.restore()
            return await solve(node, task, Architecture(task.depth, ALL, min_errors), checkpoints=checkpoints)

    for stops, ranks in enumerate(rank_counts):
        try:
            parts = simulate(program, ranks, Chain)
        except Stopped:
            continue
        return [
            np.concatenate(layer).tolist() for layer in zip(*(part.layers for part in parts), strict=True)
        ], stops
    return None, len(rank_counts)


@pytest.mark.parametrize("min_errors", [False, True])
@pytest.mark.parametrize("counts", [[1], [1, 3, 2], [2, 1]])
def test_resuming_on_other_ranks_gives_the_same_network(tmp_path, short_steps, min_errors, counts):
    task = planted(np.random.default_rng(0), 260, 3, 16, noise=0.05 * min_errors)
    layers, stops = until_done(tmp_path / "net.h5", *task, min_errors, counts * 15)
    assert stops > 2
    assert layers == on_ranks(1, *task, ALL, min_errors)["layers"]


def test_another_task_cannot_resume(tmp_path, short_steps):
    assert (
        until_done(tmp_path / "net.h5", *planted(np.random.default_rng(0), 200, 3, 16), False, [2])[0] is None
    )
    with pytest.raises(InputError, match="fingerprint"):
        until_done(tmp_path / "net.h5", *planted(np.random.default_rng(1), 200, 3, 16), False, [2])
