"""Each unit's weights drawn as a small image, for maps of image data."""

import math

import numpy as np

from afm_mpi.mapfile import Map
from afm_mpi.pictures.cells import extent
from afm_mpi.pictures.layers import fractions
from afm_mpi.pictures.sheet import Picture, inches, sheet
from afm_mpi.runtime.errors import InputError

_MOST_TILES_ACROSS = 40
_MOST_PIXELS_ACROSS = 2400


def plot_tiles(som: Map, tile: tuple[int, int] | None) -> Picture:
    """Draw the units as images of `tile` pixels; of a large map, evenly spaced units."""
    if tile is not None and np.shape(tile) != (2,):
        raise InputError(f"a tile's size is its height and width, such as (28, 28), not {tile!r}")
    height, width = _squarest(som.features) if tile is None else tile
    if min(height, width) < 1 or som.features not in (height * width, 3 * height * width):
        raise InputError(
            f"a {height}x{width} tile needs {height * width} features, or {3 * height * width} in colour, "
            f"but the map has {som.features}"
        )
    lattice = som.lattice
    across = max(1, min(_MOST_TILES_ACROSS, _MOST_PIXELS_ACROSS // max(height, width)))
    stride = math.ceil(max(lattice.shape) / across)
    # Row by row, since a large map's rows between them need not be read.
    weights = np.stack([som.weights[row, ::stride] for row in range(0, lattice.rows, stride)])
    images = fractions(weights, float(weights.min()), float(weights.max()))
    images = images.reshape(*weights.shape[:2], height, width, -1)
    if images.shape[-1] == 1:
        images = 1 - images  # as ink on paper

    figure, (axes,) = sheet(lattice, 1)
    title = f"Weights as {height}×{width} images"
    axes.set_title(title + (f", one row and column in {stride}" if stride > 1 else ""), fontsize=12)
    mosaic = _mosaic(np.round(255 * images).astype(np.uint8), staggered=lattice.hexagonal and stride == 1)
    axes.imshow(mosaic, extent=extent(lattice), origin="upper", aspect="auto", interpolation="antialiased")
    # The saved image then has a pixel for each of the mosaic's.
    figure.set_dpi(min(400, max(figure.dpi, max(mosaic.shape) / max(inches(axes)))))
    return figure


def _squarest(features: int) -> tuple[int, int]:
    height = max(side for side in range(1, math.isqrt(features) + 1) if features % side == 0)
    return height, features // height


def _mosaic(images: np.ndarray, staggered: bool) -> np.ndarray:
    """Join (rows, columns, height, width, 1 or 3) bytes into one RGBA image, with thin lines between."""
    for axis in (2, 3):  # small images are enlarged, so that the lines stay thin
        images = images.repeat(math.ceil(24 / images.shape[axis]), axis)
    rows, columns, height, width, _ = images.shape
    shift = (width + 1) // 2 if staggered and rows > 1 else 0
    mosaic = np.zeros((rows * (height + 1) + 1, columns * (width + 1) + 1 + shift, 4), np.uint8)
    for row, column in np.ndindex(rows, columns):
        top, left = row * (height + 1), column * (width + 1) + shift * (row % 2)
        mosaic[top : top + height + 2, left : left + width + 2] = (200, 208, 224, 255)
        mosaic[top + 1 : top + height + 1, left + 1 : left + width + 1, :3] = images[row, column]
    return mosaic
