"""What a picture of the map can show, and in which colours. Plots and the report share these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from afm_mpi.inference.plain import umatrix
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.pictures.regions import contrasting_colours
from afm_mpi.runtime.errors import InputError

# Paul Tol's "muted" scheme and a grey, which stay apart under the common kinds of colour blindness.
PALETTE = ["#8ce", "#c67", "#dc7", "#173", "#328", "#4a9", "#a49", "#993", "#825", "#bbb"]
NOTHING = (218, 218, 222, 255)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number for each unit, as (rows, columns), shown on one of matplotlib's sequential colour ramps."""

    title: str
    values: np.ndarray
    ramp: str = "viridis"
    meaning: str = ""
    blank_zero: bool = False

    @cached_property
    def shown(self) -> np.ndarray:
        """Which units get a colour of the ramp."""
        return self.values > 0 if self.blank_zero else np.isfinite(self.values)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The ends of the ramp: the whole range, unless a few far values would leave the rest one colour."""
        values = self.values[self.shown]
        if not values.size:
            return 0.0, 0.0
        least, low, high, most = map(float, np.quantile(values, [0, 0.01, 0.99, 1], method="nearest"))
        return (low, high) if 0 < 3 * (high - low) < most - least else (least, most)

    def beyond(self) -> tuple[bool, bool]:
        """Whether some values lie below the ramp, and whether some lie above it."""
        values = self.values[self.shown]
        return bool((values < self.limits[0]).any()), bool((values > self.limits[1]).any())

    def colours(self) -> np.ndarray:
        """RGBA bytes, (rows, columns, 4)."""
        colours = colormaps[self.ramp](fractions(self.values, *self.limits), bytes=True)
        colours[~self.shown] = NOTHING
        return colours


@dataclass(frozen=True, eq=False)
class Classes:
    """A class for each unit, as (rows, columns) places in `names`. Every name is in use."""

    title: str
    values: np.ndarray
    names: list[str]
    lattice: Lattice

    @property
    def note(self) -> str:
        """What to say in place of a legend, if there are more classes than colours."""
        count = len(self.names)
        return f"{count:,} {self.title.lower()} share {len(PALETTE)} colours" if count > len(PALETTE) else ""

    @cached_property
    def class_colours(self) -> np.ndarray:
        """RGBA bytes for each class."""
        palette = np.round(255 * to_rgba_array(PALETTE)).astype(np.uint8)
        if self.note:
            return palette[contrasting_colours(self.lattice, self.values, len(PALETTE))]
        return palette[: len(self.names)]

    def inks(self) -> list[str]:
        """For each class, the colour in which text shows best on it."""
        return np.where(self.class_colours[:, :3] @ [0.3, 0.6, 0.1] > 125, "black", "white").tolist()

    def colours(self) -> np.ndarray:
        """RGBA bytes, (rows, columns, 4)."""
        return self.class_colours[self.values]


Layer = Quantity | Classes


def fractions(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Where values lie between two limits, from 0 to 1; in the middle if the limits are equal."""
    if high == low:
        return np.full(values.shape, 0.5)
    return np.clip((values.astype(np.float64) - low) / (high - low), 0, 1)


def kinds_held(som: Map) -> list[str]:
    """The kinds of `layer` that this map can show."""
    return ["umatrix", *(kind for kind in ("hits", "labels", "clusters") if getattr(som, kind) is not None)]


def layer(som: Map, kind: str) -> Layer:
    """The map's "umatrix", "hits", "labels" or "clusters"."""
    if kind == "umatrix":
        return Quantity("U-matrix", umatrix(som), "magma_r", "mean distance to neighbours")
    values = getattr(som, kind)
    if values is None:
        cure = {
            "hits": "on data",
            "labels": "with --label, or as AFMClassifier",
            "clusters": "with --clusters N",
        }[kind]
        raise InputError(f"this map has no {kind}: train it {cure}")
    if kind == "hits":
        return Quantity("Hits", values, "YlGnBu", "training samples", blank_zero=True)
    used, places = np.unique(values, return_inverse=True)
    names = [som.classes[code] if kind == "labels" and som.classes else str(code) for code in used]
    return Classes(kind.capitalize(), places.reshape(values.shape), names, som.lattice)
