"""What a support cone needs to know of the examples: which input patterns ask for which response."""

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel

_TILE = 2048  # columns whose codes and results stay in the first-level cache


@inlined
def _encode(stimulus: np.ndarray, response: np.ndarray, start: int, codes: np.ndarray) -> None:
    """For one example, each cone's input pattern, with its response as bit 4 or, at depth 4, bit 5."""
    depth = len(stimulus) - len(response)
    bits, last = response[start:], stimulus[start + depth :]
    if depth == 3:  # the paper's depth gets one pass in place of four
        first, second, third = stimulus[start:], stimulus[start + 1 :], stimulus[start + 2 :]
        for i in range(len(codes)):
            codes[i] = bits[i] << 4 | first[i] << 3 | second[i] << 2 | third[i] << 1 | last[i]
        return
    weight = np.uint8(1 << max(3 - depth, 0))
    for i in range(len(codes)):
        codes[i] = bits[i] * weight
    for offset in range(depth + 1):
        bits = stimulus[start + offset :]
        for i in range(len(codes)):
            codes[i] = 2 * codes[i] + bits[i]


def mask_type(depth: int) -> type:
    """The integer that holds a cone's mask."""
    return np.int32 if depth <= 3 else np.int64


@kernel
def mark_patterns(stimuli: np.ndarray, responses: np.ndarray, care: np.ndarray, masks: np.ndarray) -> None:
    """Set a mask's bit p if pattern p asks for 0, and bit p of its upper half if it asks for 1.

    An empty `care` means that every response counts.
    """
    spare = np.empty(_TILE, np.uint8)
    for start in range(0, len(masks), _TILE):
        tile = masks[start : start + _TILE]
        codes = spare[: len(tile)]
        tile[:] = 0
        for example in range(len(stimuli)):
            _encode(stimuli[example], responses[example], start, codes)
            if care.size:
                counts = care[example, start:]
                for i in range(len(tile)):
                    tile[i] |= np.int64(counts[i]) << (codes[i] & 63)
            elif masks.itemsize == 4:  # a shift known to be short takes twice as many lanes
                for i in range(len(tile)):
                    tile[i] |= 1 << (codes[i] & 31)
            else:
                for i in range(len(tile)):
                    tile[i] |= 1 << (codes[i] & 63)


@kernel
def tally_patterns(stimuli: np.ndarray, responses: np.ndarray, care: np.ndarray, votes: np.ndarray) -> int:
    """Add to ``votes[cone, pattern]`` how many more examples ask for 0 than for 1; return the count of 1s."""
    ones = 0
    spare = np.empty(_TILE // 8, np.uint8)
    for start in range(0, len(votes), len(spare)):
        tile = votes[start : start + len(spare)]
        codes = spare[: len(tile)]
        for example in range(len(stimuli)):
            _encode(stimuli[example], responses[example], start, codes)
            for i in range(len(tile)):
                if not care.size or care[example, start + i]:
                    tile[i, codes[i] & 15] += 1 - 2 * (codes[i] >> 4)
                    ones += codes[i] >> 4
    return ones
