"""The space in which distances are taken."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Space:
    """Distances are taken between vectors (x − offset) / scale, made of unit length if the metric is cosine.

    `offset` and `scale` are float64, one value a feature: 0 and 1 for data that is not scaled.
    """

    metric: str
    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def plain(cls, features: int, metric: str = "euclidean") -> "Space":
        """The space of data that is not scaled."""
        return cls(metric, np.zeros(features), np.ones(features))

    @property
    def cosine(self) -> bool:
        return self.metric == "cosine"

    def enter(self, vectors: np.ndarray) -> np.ndarray:
        """Rows in the data's own units, as float64 rows of this space. Under cosine, zero stays zero."""
        points = (vectors - self.offset) / self.scale
        if self.cosine:
            # Dividing by the largest value first keeps the squares of tiny and huge values in range.
            points /= np.maximum(np.abs(points).max(axis=-1, keepdims=True), np.finfo(float).tiny)
            points /= np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1.0)
        return points

    def leave(self, points: np.ndarray) -> np.ndarray:
        """Rows of this space, in the data's own units."""
        return points * self.scale + self.offset
