"""The peers, each set up as the same batch SOM and given its fastest configuration.

The Gaussian falls geometrically from a quarter of the side to ``final_sigma`` in the last epoch, and the
weights start as random samples. Passes that only score the finished map are left out of a peer's training
where Python can reach them, as they are left out of ours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

Predictor = Callable[[np.ndarray], Any]


@dataclass(frozen=True)
class Schedule:
    """The widths of a batch SOM's Gaussian."""

    side: int
    epochs: int
    final_sigma: float = 0.5

    @property
    def first_sigma(self) -> float:
        return self.side / 4

    def sigma(self, epoch: int) -> float:
        """The width in an epoch. Peers decay by ``epoch / epochs``, so they aim at ``sigma(epochs)``."""
        return self.first_sigma * (self.final_sigma / self.first_sigma) ** (epoch / max(self.epochs - 1, 1))


def standard_epochs(side: int, rows: int) -> int:
    """Epochs that make 600 samples a unit, and at least 10; just 10 from 128×128 on, to save an hour."""
    return 10 if side >= 128 else max(10, round(600 * side * side / rows))


def _rows_at_once(weights: np.ndarray) -> int:
    """The batch that measured fastest: long for wide samples, else with its distances in the cache."""
    rows, columns, features = weights.shape
    return 2048 if features >= 128 else max(256, 2**19 // (rows * columns))


class Fastersom:
    module = "fastersom"

    def _build(self, weights: np.ndarray, **options: Any) -> Any:
        import fastersom

        return fastersom.SOM.from_weights(
            weights, *weights.shape[:2], device="cpu", batch_size=_rows_at_once(weights), **options
        )

    def train(self, samples: np.ndarray, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
        sigmas = {"sigma_initial": schedule.first_sigma, "sigma_final": schedule.sigma(schedule.epochs)}
        som = self._build(weights, n_epochs=schedule.epochs, **sigmas)
        som._bmus = lambda data, weights, return_distance: (weights[:0], None)
        return som.fit(samples).weights_.reshape(weights.shape)

    def predictor(self, weights: np.ndarray) -> Predictor:
        return self._build(weights).predict


class Xpysom:
    module = "xpysom"

    def _build(self, weights: np.ndarray, **options: Any) -> Any:
        import xpysom

        som = xpysom.XPySom(*weights.shape, std_coeff=1, n_parallel=_rows_at_once(weights), xp=np, **options)
        som._weights = weights
        return som

    def train(self, samples: np.ndarray, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
        som = self._build(weights, sigma=schedule.first_sigma, sigmaN=schedule.sigma(schedule.epochs))
        with np.errstate(all="ignore"):
            som.train(samples, schedule.epochs)
        return som.get_weights()

    def predictor(self, weights: np.ndarray) -> Predictor:
        return self._build(weights).winner


class PythonSom:
    module = "python_som"

    def _build(self, weights: np.ndarray, **options: Any) -> Any:
        import python_som

        som = python_som.SOM(*weights.shape, min_neighborhood_radius=0.01, **options)
        som._weights = weights
        return som

    def train(self, samples: np.ndarray, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
        som = self._build(
            weights, neighborhood_radius_decay=lambda first, epoch, epochs: schedule.sigma(epoch)
        )
        som.quantization_error = lambda data: 0.0
        som.train(samples, schedule.epochs, mode="batch")
        return som.get_weights()

    def predictor(self, weights: np.ndarray) -> Predictor:
        return self._build(weights).predict


class PythonSomBlas(PythonSom):
    """python-som as it runs where numba is not installed: on BLAS, which is often faster."""

    def train(self, samples: np.ndarray, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
        with mock.patch("python_som._som.bmu_kernel", return_value=None):
            return super().train(samples, weights, schedule)

    def predictor(self, weights: np.ndarray) -> Predictor:
        return mock.patch("python_som._som.bmu_kernel", lambda: None)(super().predictor(weights))


class Somoclu:
    module = "somoclu"

    def _build(self, weights: np.ndarray) -> Any:
        import somoclu

        rows, columns, _ = weights.shape
        start = weights.copy()
        return somoclu.Somoclu(columns, rows, initialcodebook=start, compactsupport=False, std_coeff=1)

    def train(self, samples: np.ndarray, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
        som = self._build(weights)
        som.train(
            samples, schedule.epochs, schedule.first_sigma, schedule.sigma(schedule.epochs), "exponential"
        )
        return som.codebook

    def predictor(self, weights: np.ndarray) -> Predictor:
        som = self._build(weights)
        return lambda samples: som.get_bmus(som.get_surface_state(samples))


PEERS: dict[str, Fastersom | Xpysom | PythonSom | Somoclu] = {
    "fastersom": Fastersom(),
    "xpysom": Xpysom(),
    "python-som": PythonSom(),
    "python-som (BLAS)": PythonSomBlas(),
    "Somoclu": Somoclu(),
}


def train_peer(peer: str, samples: np.ndarray, schedule: Schedule, seed: int) -> np.ndarray:
    """Initialise and train a peer's map; return its weights as (rows, columns, features)."""
    chosen = np.random.default_rng(seed).integers(len(samples), size=(schedule.side, schedule.side))
    return PEERS[peer].train(samples, samples[chosen], schedule)
