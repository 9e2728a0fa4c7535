"""Messages and progress on standard error, from rank 0: a bar on a terminal, sparse lines in a log."""

import sys
import time
from typing import TYPE_CHECKING, Self

from tqdm import tqdm

if TYPE_CHECKING:
    from afm_mpi.runtime.node import Node

LOG_SECONDS = (5.0, 600.0)  # least and most time between lines


def say(node: "Node", text: str) -> None:
    """Tell the user something, once for the whole job."""
    if node.rank == 0:
        tqdm.write(text, file=sys.stderr)


class Progress:
    """Shows how far a job has come. Every rank may make and call one; only rank 0's shows.

    Examples
    --------
    >>> with Progress(node, "training", "samples") as progress:  # doctest: +SKIP
    ...     progress(done, total)
    """

    def __init__(self, node: "Node", activity: str, unit: str) -> None:
        self._node = node
        self._activity = activity
        self._unit = unit
        self._terminal = sys.stderr.isatty()
        self._bar: tqdm | None = None
        self._first: tuple[float, int] | None = None
        self._last_line = (time.monotonic(), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, done: int, total: int) -> None:
        """Note that `done` of `total` units are finished, counting those before a resume."""
        if self._node.rank != 0:
            return
        if self._terminal:
            self._draw(done, total)
        else:
            self._log(done, total)

    def _draw(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = tqdm(
                desc=self._activity,
                total=total,
                initial=done,
                unit=f" {self._unit}",
                unit_scale=True,
                leave=False,
            )
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def _log(self, done: int, total: int) -> None:
        now = time.monotonic()
        began, done_before = self._first = self._first or (now, done)
        printed, done_then = self._last_line
        wait = LOG_SECONDS[0] if done - done_then >= total / 10 else LOG_SECONDS[1]
        if now - printed < wait or done <= done_before:
            return
        self._last_line = (now, done)
        left = tqdm.format_interval((now - began) * (total - done) / (done - done_before))
        say(
            self._node,
            f"{self._activity}: {done / total:.0%}, {done:,} of {total:,} {self._unit}, {left} left",
        )
