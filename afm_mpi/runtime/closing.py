"""How a job ends, whether it is done or has failed.

Invariants
----------
- A `Failure` on any rank halts the logic of all, and all raise the failure of the lowest rank.
- No rank leaves while a message is in flight, so that MPI can finalise.
"""

from typing import Any

from afm_mpi.runtime.errors import Failure
from afm_mpi.runtime.node import CLOSING, Halted, Node, Program, Result
from afm_mpi.runtime.together import combine


async def supervise(node: Node, program: Program[Result]) -> Result:
    """Run a rank's logic, then agree with the other ranks on how the job ended."""
    with node.afterwards:
        return await _run_and_agree(node, program)


async def _run_and_agree(node: Node, program: Program[Result]) -> Result:
    failure = None
    try:
        result = await program(node)
    except Failure as error:
        failure = error
        node.halt()
    except Halted:
        pass
    node.epoch = CLOSING
    report = None if failure is None else [failure.status, str(failure)]
    previous = None
    while True:
        state: list[Any] = await combine(node, [node.departures, node.arrivals, report], _merge)
        departures, arrivals, verdict = state
        # After a failure a rank may still pass on a halt, so only a repeated count is final.
        if departures == arrivals and (verdict is None or state == previous):
            break
        previous = state
    if verdict is None:
        return result
    if failure is not None and verdict == report:
        raise failure
    status, text = verdict
    raise next((kind for kind in Failure.__subclasses__() if kind.status == status), Failure)(text)


def _merge(lower: list[Any], higher: list[Any]) -> list[Any]:
    return [lower[0] + higher[0], lower[1] + higher[1], lower[2] or higher[2]]
