"""Loading and path finding from Python, in one process."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from afm_mpi.runtime.memory import run_alone
from loading_mpi.architecture import Architecture
from loading_mpi.gates import parse_gates
from loading_mpi.solver import solve, warm_up
from loading_mpi.tasks.task import StoredTask


@dataclass(frozen=True)
class Result:
    """What `load` found.

    Attributes
    ----------
    loadable
        Some network gives every response.
    gates
        By layer, a uint8 truth table for each gate; None if there is no network to give.
    errors
        How many response bits that network gets wrong.
    window, examples
        Otherwise: the first and last output of the minimal window that ends furthest left, and
        examples that cannot be loaded on it together, none of which can be spared.
    rounds
        Each processor's rounds, if asked for.
    solve_seconds
        From arrays to gates, without checking values, loading kernels or seeking a proof.
    """

    loadable: bool
    gates: list[np.ndarray] | None
    errors: int | None
    window: tuple[int, int] | None
    examples: list[int] | None
    rounds: np.ndarray | None
    solve_seconds: float


def load(
    stimuli: Any,
    responses: Any,
    gates: str | Iterable[int | str] = "all",
    *,
    care: Any = None,
    min_errors: bool = False,
    rounds: bool = False,
) -> Result:
    """Find a network that maps each stimulus to its response, or prove that there is none.

    Parameters
    ----------
    stimuli, responses
        Zeros and ones, (t, n + d) and (t, n), for a depth d from 1 to 4.
    gates
        ``"all"``, ``"separable"``, or a list of truth tables or names.
    care
        (t, n): 0 where a response does not count. Masked responses do not count either.
    min_errors
        Find a network with the fewest wrong response bits; for depths up to 3.
    rounds
        Give each column a processor, as the paper does, and count its rounds. This is far slower.

    Raises
    ------
    ValueError
        For other values, shapes that do not match, or a depth past the limit.
    """
    task = StoredTask(stimuli, responses, care)
    architecture = Architecture(task.depth, parse_gates(gates), min_errors)
    warm_up(architecture, task.examples)
    part = run_alone(lambda node: solve(node, task, architecture, rounds))
    counted = part.rounds if rounds else None
    return Result(
        part.errors == 0, part.layers, part.errors, part.window, part.examples, counted, part.seconds
    )
