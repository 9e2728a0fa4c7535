"""The quality of a map, ours or a peer's, by scikit-learn's exhaustive search: neither side scores itself."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_PAIRS = 100_000


def judge(weights: np.ndarray, samples: np.ndarray) -> dict[str, float]:
    """Q, T4, T8 and order of a square lattice on held-out samples, named as ``evaluate`` does."""
    _, columns, features = weights.shape
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(weights.reshape(-1, features))
    distances, units = search.kneighbors(samples.astype(weights.dtype))
    best, second = (np.column_stack(np.divmod(units[:, place], columns)) for place in (0, 1))
    first, other = np.random.default_rng(0).integers(len(samples), size=(2, _PAIRS))
    first, other = first[first != other], other[first != other]
    apart = np.concatenate(
        [
            np.linalg.norm(samples[some] - samples[others], axis=1)
            for some, others in zip(np.array_split(first, 200), np.array_split(other, 200), strict=True)
        ]
    )
    return {
        "quantization_error": float(distances[:, 0].mean()),
        "topographic_error": float((np.abs(best - second).sum(axis=1) > 1).mean()),
        "topographic_error_8": float((np.abs(best - second).max(axis=1) > 1).mean()),
        "order": float(np.corrcoef(apart, np.linalg.norm(best[first] - best[other], axis=1))[0, 1]),
    }
