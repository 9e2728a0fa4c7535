"""Drawing one layer of the map in one panel: cells, borders, names and key."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, Transform, offset_copy

from afm_mpi.lattice import Lattice
from afm_mpi.pictures import regions
from afm_mpi.pictures.cells import centres, corners, extent, side_length
from afm_mpi.pictures.layers import Classes, Layer, Quantity
from afm_mpi.pictures.sheet import DOTS_AN_INCH, FAINT, inches, literally, shortened

_SMALLEST_DETAIL = 2.5  # points a cell needs for its outline to be seen
_SMALLEST_LETTERS = 5.0  # points
_LETTER_WIDTH = 0.66  # of the font's size, with some to spare
_MOST_NAMED_PATCHES = 150
_MOST_NUMBERED = 40
_LONGEST_NAME = 32


def draw_layer(axes: Axes, lattice: Lattice, layer: Layer) -> None:
    """Fill an empty panel of a `sheet`."""
    width, height = inches(axes)
    small = max(width, height) < 3
    title = shortened(layer.title, 26 if small else 36)
    # A given height spares matplotlib a search for one, which is slow with many panels.
    axes.set_title(title, y=1, pad=4 if small else 6, fontsize=9 if small else 12, **literally())
    cell = 72 * min(width / lattice.columns, height / lattice.rows)
    _draw_cells(axes, lattice, layer.colours(), cell)
    if isinstance(layer, Quantity):
        _draw_ramp(axes, layer)
        return
    if cell >= _SMALLEST_DETAIL:
        _draw_borders(axes, lattice, layer.values, cell)
    names = [shortened(name, _LONGEST_NAME) for name in layer.names]
    if not layer.note:
        _draw_legend(axes, layer, names)
    elif len(names) <= _MOST_NUMBERED and max(map(len, names)) > 3:
        # Shared colours cannot tell classes apart, and long names fit on few patches; numbers do both.
        _draw_legend(axes, layer, [f"{number}: {name}" for number, name in enumerate(names, 1)])
        names = [str(number) for number in range(1, len(names) + 1)]
    else:
        axes.text(0.5, 0, layer.note, transform=_below(axes), ha="center", va="top", fontsize=8, color=FAINT)
    _write_names(axes, lattice, layer, names, cell)


def _draw_cells(axes: Axes, lattice: Lattice, colours: np.ndarray, cell: float) -> None:
    if lattice.hexagonal and cell >= _SMALLEST_DETAIL:
        faces = colours.reshape(-1, 4) / 255
        shapes = centres(lattice)[:, None] + corners(lattice)
        axes.add_collection(PolyCollection(list(shapes), facecolors=faces, edgecolors="face", linewidths=0.3))
        return
    if lattice.hexagonal and lattice.rows > 1:
        # Hexagons this small look like bricks, and an image of bricks is a hundred times faster to draw.
        colours = np.pad(colours.repeat(2, axis=1), ((0, 0), (0, 1), (0, 0)))
        colours[1::2] = np.roll(colours[1::2], 1, axis=1)
    # Averaging when cells are smaller than pixels keeps lone units from vanishing.
    blending = "nearest" if cell * DOTS_AN_INCH / 72 >= 1 else "hanning"
    axes.imshow(colours, extent=extent(lattice), origin="upper", aspect="auto", interpolation=blending)


def _draw_borders(axes: Axes, lattice: Lattice, codes: np.ndarray, cell: float) -> None:
    first, second = centres(lattice, regions.borders(lattice, codes))
    middle, along = (first + second) / 2, (second - first)[:, ::-1] * [1, -1] * side_length(lattice) / 2
    line = np.stack([middle - along, middle + along, np.full_like(middle, np.nan)], axis=1).reshape(-1, 2)
    axes.plot(*line.T, color="white", linewidth=min(1.2, cell / 10), solid_capstyle="round")


def _write_names(axes: Axes, lattice: Lattice, layer: Classes, names: list[str], cell: float) -> None:
    """Name every unit if the names fit in the cells, and otherwise the largest patches."""
    inks = layer.inks()
    size = min(11.0, 0.62 * cell, 0.9 * cell / _LETTER_WIDTH / max(1, *map(len, names)))
    if size >= _SMALLEST_LETTERS and (layer.note or lattice.units <= 150):
        units = list(range(lattice.units))
    else:
        size = 6.5 if layer.note else 8.0
        units = _room_for_names(axes, lattice, layer, names, size, cell)
    for unit in units:
        code = layer.values.flat[unit]
        x, y = centres(lattice, np.array(unit))
        text = axes.text(x, y, names[code], color=inks[code], ha="center", va="center", **literally())
        text.set(fontsize=size, in_layout=False)
        if len(units) < lattice.units:  # the name may reach over other colours
            colour = layer.class_colours[code] / 255
            text.set_bbox({"boxstyle": "round,pad=0.15", "facecolor": colour, "linewidth": 0})


def _room_for_names(
    axes: Axes, lattice: Lattice, layer: Classes, names: list[str], size: float, cell: float
) -> list[int]:
    """The middles of patches whose names neither overlap, nor hide the patch, nor leave the figure."""
    taken: dict[int, Bbox] = {}
    codes = layer.values
    cover = 0.8 if layer.note else 2.5  # with shared colours, names matter more
    middles, areas = regions.middles(lattice, codes)
    room = axes.bbox.padded(0.2 * DOTS_AN_INCH)
    for unit, area in zip(middles[:_MOST_NAMED_PATCHES], areas, strict=False):
        points = np.array([_LETTER_WIDTH * len(names[codes.flat[unit]]) + 0.5, 1.5]) * size
        middle = axes.transData.transform(centres(lattice, unit))
        box = Bbox(middle + np.outer([-0.5, 0.5], points * DOTS_AN_INCH / 72))
        inside = room.x0 <= box.x0 and box.x1 <= room.x1
        if (
            inside
            and area * cell**2 >= cover * points.prod()
            and not box.count_overlaps(list(taken.values()))
        ):
            taken[int(unit)] = box
    return list(taken)


def _key_depth(axes: Axes) -> float:
    """Inches from a panel's lower edge to its key."""
    return 0.3 if len(axes.get_xticks()) else 0.06


def _draw_ramp(axes: Axes, layer: Quantity) -> None:
    width, height = inches(axes)
    length = min(3.0, 0.85 * max(width, height))
    place = (0.5 - length / width / 2, -(_key_depth(axes) + 0.08) / height, length / width, 0.08 / height)
    low, high = layer.limits
    # The bar runs from 0 to 1, since matplotlib widens limits that are very close or very small.
    bar = axes.figure.colorbar(
        ScalarMappable(Normalize(0, 1), layer.ramp),
        cax=axes.inset_axes(place),
        orientation="horizontal",
        extend=("neither", "min", "max", "both")[np.dot(layer.beyond(), [1, 2])],
    )
    marks = _marks(low, high, 5 if length > 2.5 else 3, layer.values.dtype.kind == "i")
    bar.set_ticks(list(marks), labels=list(marks.values()))
    bar.outline.set_visible(False)
    bar.ax.tick_params(length=2, pad=1, labelsize=8, colors=FAINT)
    bar.set_label(layer.meaning + ("; grey: none" if layer.blank_zero else ""), fontsize=8, color=FAINT)


def _marks(low: float, high: float, most: int, whole: bool) -> dict[float, str]:
    """Round values between two limits: their texts, by their places from 0 to 1."""
    if low == high:
        return {0.5: f"{low:.7g}"}
    unit = 1.0 if whole else 10 ** np.floor(np.log10(high - low))
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
    values = [tick * unit for tick in locator.tick_values(low / unit, high / unit)]
    values = [value for value in values if low <= value <= high]
    digits = 6 + max(0, int(np.log10(max(-low, high) / (high - low))))
    if len(values) < 2 or digits > 10:
        values = [low, high]
    return {(value - low) / (high - low): f"{value + 0.0:.{digits}g}" for value in values}


def _below(axes: Axes) -> Transform:
    return offset_copy(axes.transAxes, axes.figure, y=-_key_depth(axes))  # type: ignore[arg-type]


def _draw_legend(axes: Axes, layer: Classes, names: list[str]) -> None:
    entry = (_LETTER_WIDTH * max(map(len, names)) + 2.5) * 8 / 72
    legend = axes.legend(
        handles=[Patch(color=colour / 255) for colour in layer.class_colours],
        labels=["name"] * len(names),  # set below, since a legend drops names that begin with "_"
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=_below(axes),
        ncols=max(2, int((max(inches(axes)[0], 3) + 0.5) / entry)),
        fontsize=8,
        frameon=False,
        handlelength=0.9,
        handletextpad=0.4,
        columnspacing=1.2,
        labelspacing=0.3,
        borderaxespad=0,
        borderpad=0,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **literally())
