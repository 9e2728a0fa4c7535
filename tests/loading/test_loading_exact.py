"""The solver against a SAT solver and against exhaustive search."""

import numpy as np
import pytest
from loading_reference import ALL, SEPARABLE, USING_BOTH, Sat, fewest_errors, planted, run

from loading_mpi import load, run_network

LISTED = [USING_BOTH, (7,), (6, 8), (1, 7, 12), (0, 6, 9, 15), (3, 5, 10, 12), (1, 2, 4, 7, 8, 11, 13, 14)]


def gate_sets(depth, chance):
    """Sets with and without symmetry, constants and projections."""
    most = 7 if depth == 4 else 16
    drawn = [tuple(sorted(chance.permutation(16)[: chance.integers(1, most)].tolist())) for _ in range(5)]
    return [ALL, SEPARABLE, ALL, SEPARABLE, *LISTED, *drawn]


def check_proof(result, sat):
    first, last = result.window
    window = range(first, last + 1)
    assert sat.loadable(range(last))
    assert sat.loadable(window[1:])
    assert not sat.loadable(window, result.examples)
    for spared in result.examples:
        assert sat.loadable(window, set(result.examples) - {spared})


@pytest.mark.parametrize(("depth", "count"), [(1, 800), (2, 800), (3, 800), (4, 240)])
def test_agrees_with_sat(depth, count):
    chance = np.random.default_rng(depth)
    sets = gate_sets(depth, chance)
    loadable = wide_windows = 0
    for number in range(count):
        gates = sets[number % len(sets)]
        width, size = chance.integers(1, 7), chance.integers(1, 4 * depth + 2)
        stimuli, responses = planted(chance, width, depth, size, gates, chance.choice([0, 0.05, 0.2, 0.5]))
        care = chance.random(responses.shape) < 0.8 if number % 3 == 0 else None
        result, sat = load(stimuli, responses, gates, care=care), Sat(stimuli, responses, gates, care)
        assert result.loadable == sat.loadable()
        if result.loadable:
            assert not ((run(result.gates, stimuli) != responses) & (True if care is None else care)).any()
            assert set(np.concatenate(result.gates)) <= set(gates)
            loadable += 1
        else:
            check_proof(result, sat)
            wide_windows += result.window[0] < result.window[1]
    assert 0.2 * count < loadable < 0.8 * count
    assert depth in (1, 4) or wide_windows > 2


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_windows_of_several_outputs(depth):
    """Each output has a network of its own, so that only their neighbours can make them fail."""
    chance = np.random.default_rng(0)
    for _ in range(4):
        stimuli, _ = planted(chance, 4, depth, 40)
        cones = [[chance.choice(USING_BOTH, depth - layer) for layer in range(depth)] for _ in range(4)]
        responses = np.hstack([run(cone, stimuli[:, i : i + depth + 1]) for i, cone in enumerate(cones)])
        result, sat = load(stimuli, responses), Sat(stimuli, responses, ALL)
        if not result.loadable:
            assert result.window[0] < result.window[1]
            return check_proof(result, sat)
        assert sat.loadable()
    pytest.fail("no task was unloadable")


@pytest.mark.parametrize(
    ("depth", "width", "gates"),
    [
        (1, 5, ALL),
        (1, 4, (7, 8)),
        (2, 1, ALL),
        (2, 2, (1, 2, 6, 12)),
        (2, 4, (6, 7, 8)),
        (3, 3, (6, 7)),
        (3, 2, (1, 6, 13)),
    ],
)
def test_fewest_errors_agree_with_trying_every_network(depth, width, gates):
    chance = np.random.default_rng(width)
    for number in range(5):
        stimuli, responses = planted(chance, width, depth, chance.integers(1, 40), gates, 0.3)
        care = chance.integers(2, size=responses.shape) if number % 2 else None
        result = load(stimuli, responses, gates, care=care, min_errors=True)
        wrong = (run(result.gates, stimuli) != responses) * (1 if care is None else care)
        assert result.errors == wrong.sum() == fewest_errors(stimuli, responses, gates, care)
        assert set(np.concatenate(result.gates)) <= set(gates)


@pytest.mark.parametrize("gates", [ALL, SEPARABLE])
def test_fewest_errors_at_depth_three_agree_with_trying_every_set_of_errors(gates):
    chance = np.random.default_rng(0)
    found = set()
    for _ in range(25):
        stimuli, responses = planted(chance, 3, 3, 9, noise=0.25)
        result = load(stimuli, responses, gates, min_errors=True)
        assert (run(result.gates, stimuli) != responses).sum() == result.errors
        assert not Sat(stimuli, responses, gates).within(result.errors - 1)
        found.add(result.errors)
    assert {0, 1, 2} <= found


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [3, 16, 200])
def test_loads_wide_planted_tasks(depth, size):
    stimuli, responses = planted(np.random.default_rng(size), 5000, depth, size)
    result = load(stimuli, responses)
    assert [(len(layer), layer.dtype) for layer in result.gates] == [
        (4999 + depth - k, "u1") for k in range(depth)
    ]
    assert (run(result.gates, stimuli) == responses).all()
    assert (run_network(result.gates, stimuli) == responses).all()


def test_more_examples_than_a_byte_counts():
    stimuli, responses = planted(np.random.default_rng(0), 40, 2, 3000, noise=0.02)
    result = load(stimuli, responses, min_errors=True)
    assert (run(result.gates, stimuli) != responses).sum() == result.errors
    assert 0.015 < result.errors / responses.size < 0.025


def test_every_form_of_array_gives_one_answer():
    stimuli, responses = planted(np.random.default_rng(0), 30, 3, 12)
    expected = np.concatenate(load(stimuli, responses).gates)
    frozen = stimuli.copy()
    frozen.flags.writeable = False
    forms = [stimuli.astype(kind) for kind in (bool, np.int8, ">i4", float)]
    for form in (*forms, np.asfortranarray(stimuli), stimuli.tolist(), frozen):
        assert (np.concatenate(load(form, responses).gates) == expected).all()


def test_masked_responses_do_not_count():
    stimuli, responses = np.zeros((2, 3), int), np.array([[0, 1], [1, 1]])
    assert not load(stimuli, responses).loadable
    assert load(stimuli, np.ma.array(responses, mask=[[1, 0], [0, 0]])).loadable


@pytest.mark.parametrize(
    ("stimuli", "responses", "options", "cause"),
    [
        ([[0, 2]], [[0]], {}, r"stimuli\[0, 1\] is 2"),
        (np.array([[0, -1]], np.int8), [[0]], {}, r"stimuli\[0, 1\] is -1"),
        ([[0, 256]], [[0]], {}, "is 256"),
        ([[0, 1]], [[0.5]], {}, "is 0.5"),
        ([[0, 1]], [[np.nan]], {}, "is nan.*care"),
        ([["0", "1"]], [[0]], {}, "not values of type"),
        ([0, 1], [0], {}, "2 axes"),
        ([[0, 1], [0]], [[0], [0]], {}, "different lengths"),
        ([[0, 1]], [[0], [1]], {}, "one row for each example"),
        ([[0]], [[0]], {}, "the depth is 0"),
        ([[0] * 6], [[0]], {}, "the depth is 5"),
        (np.zeros((0, 3)), np.zeros((0, 2)), {}, "at least one example"),
        ([[0, 1]], [[0]], {"care": [[1, 1]]}, "care has shape"),
        ([[0, 1]], [[0]], {"gates": "nand,maybe"}, "'maybe' is not a gate"),
        ([[0, 1]], [[0]], {"gates": [16]}, "'16' is not a gate"),
        ([[0, 1]], [[0]], {"gates": []}, "not a gate"),
        ([[0] * 5], [[0]], {"min_errors": True}, "up to depth 3"),
    ],
)
def test_bad_input_names_its_cause(stimuli, responses, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(stimuli, responses, **options)


def test_gate_names_mean_what_they_say():
    left, right = np.array([0, 0, 1, 1], bool), np.array([0, 1, 0, 1], bool)
    meanings = {
        "and": left & right, "or": left | right, "xor": left ^ right, "left": left, "right": right,
        "nand": ~(left & right), "nor": ~(left | right), "xnor": left == right, "not-left": ~left,
        "not-right": ~right, "less": left < right, "greater": left > right, "at-most": left <= right,
        "at-least": left >= right, "true": left | ~left, "false": left & ~left,
    }  # fmt: skip
    for name, output in meanings.items():
        assert load(np.column_stack([left, right]), output[:, None], name.upper()).loadable
