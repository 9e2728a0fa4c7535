"""Counting samples, updates and cascades, by window of the run."""

from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, lean_kernel

WINDOWS = 100
# Every size up to about 12 has a bin of its own; from there on, eight bins span a doubling.
CASCADE_EDGES = np.unique(np.append(0, np.round(2.0 ** (np.arange(8 * 32 + 1) / 8)))).astype(np.int64)

SUMS = ("samples", "updates", "firings")
SAMPLES, UPDATES, FIRINGS = range(3)
PEAKS = ("largest_cascade", "largest_cascade_updates")

FRAGMENT = np.dtype([("index", np.int64), ("home", np.int64), ("firings", np.int64), ("updates", np.int64)])


class Tally(NamedTuple):
    """One rank's counts. A cascade that crosses strips is counted whole, later, on its home rank."""

    windows_a_sample: float
    sums: np.ndarray
    peaks: np.ndarray
    cascades: np.ndarray

    @classmethod
    def zero(cls, samples: int) -> "Tally":
        widths = len(SUMS), len(PEAKS), len(CASCADE_EDGES) - 1
        return cls(WINDOWS / samples, *(np.zeros((WINDOWS, width), np.int64) for width in widths))


@inlined
def window_of(tally: Tally, index: int) -> int:
    return int((index + 0.5) * tally.windows_a_sample)


@inlined
def count_cascade(tally: Tally, index: int, firings: int, updates: int) -> None:
    """Count a whole cascade."""
    window = window_of(tally, index)
    tally.peaks[window, 0] = max(tally.peaks[window, 0], firings)
    tally.peaks[window, 1] = max(tally.peaks[window, 1], updates)
    size = 1
    while size + 2 < len(CASCADE_EDGES) and CASCADE_EDGES[size + 1] <= firings:
        size += 1
    tally.cascades[window, size] += 1


@lean_kernel
def count_fragments(tally: Tally, fragments: np.ndarray) -> None:
    """Count the cascades whose fragments, in order of index, are all given."""
    firings = updates = 0
    for row in range(len(fragments)):
        firings += fragments[row].firings
        updates += fragments[row].updates
        if row + 1 == len(fragments) or fragments[row + 1].index != fragments[row].index:
            count_cascade(tally, fragments[row].index, firings, updates)
            firings = updates = 0
