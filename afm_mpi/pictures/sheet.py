"""A figure with a grid of panels in the shape of a lattice, and users' text on it."""

import io
import math
from functools import cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from afm_mpi.lattice import Lattice
from afm_mpi.pictures.cells import extent, row_pitch

DOTS_AN_INCH = 150
FAINT = "#5f6879"

# Room around a panel, in inches. Its key goes below.
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.4, 0.2, 0.35, 0.8
_MOST_ELONGATION = 25
# matplotlib's own font has no Chinese, Japanese or Korean.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Microsoft YaHei", "Arial Unicode MS")


class Picture(Figure):
    """A matplotlib figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100, bbox_inches="tight")
        return image.getvalue()


def sheet(lattice: Lattice, count: int, heading: str = "") -> tuple[Picture, list[Axes]]:
    """A figure of `count` empty panels, with row 0 at the top. Sizes are final, so text can be fitted."""
    left, right, bottom, top = extent(lattice)
    # A map so long that it would be a hairline is stretched across.
    aspect = min(max((right - left) / (bottom - top), 1 / _MOST_ELONGATION), _MOST_ELONGATION)
    longest = 6.5 if count == 1 else 4.4 if count <= 4 else 2.6 if count <= 9 else 1.9
    width, height = longest * min(aspect, 1), longest / max(aspect, 1)
    slot_width = _LEFT + max(width, min(longest, 3)) + _RIGHT
    slot_height = _ABOVE + height + (_BELOW + 0.3 if count <= 4 else _BELOW - 0.2)
    down = max(1, round(math.sqrt(count * slot_width / slot_height / 1.5)))
    across = math.ceil(count / down)
    size = across * slot_width, math.ceil(count / across) * slot_height + (0.35 if heading else 0)
    figure = Picture(figsize=size, dpi=DOTS_AN_INCH)
    if heading:
        figure.suptitle(heading, y=1 - 0.1 / size[1], fontsize=10, color=FAINT)
    panels = []
    for index in range(count):
        row, column = divmod(index, across)
        x = column * slot_width + (slot_width + _LEFT - _RIGHT - width) / 2
        y = size[1] - (0.35 if heading else 0) - row * slot_height - _ABOVE - height
        axes = figure.add_axes((x / size[0], y / size[1], width / size[0], height / size[1]))
        axes.set(xlim=(left, right), ylim=(bottom, top), frame_on=False, xticks=[], yticks=[])
        if count <= 9:
            _number_sides(axes, lattice)
        panels.append(axes)
    return figure, panels


def inches(axes: Axes) -> tuple[float, float]:
    """A panel's width and height."""
    return axes.bbox.width / DOTS_AN_INCH, axes.bbox.height / DOTS_AN_INCH


def shortened(text: str, most: int) -> str:
    """A user's text on one line of at most `most` characters; both ends stay, as either may tell it apart."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


@cache
def literally() -> dict[str, Any]:
    """Text properties under which a user's text is drawn as it is, and not read as mathematics."""
    installed = set(fontManager.get_font_names())
    return {"parse_math": False, "usetex": False, "family": [font for font in _FONTS if font in installed]}


def _number_sides(axes: Axes, lattice: Lattice) -> None:
    sides = (axes.xaxis, lattice.columns, 1.0), (axes.yaxis, lattice.rows, row_pitch(lattice))
    for (axis, length, pitch), room in zip(sides, inches(axes), strict=True):
        locator = MaxNLocator(max(1, int(room / 0.45)), integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        numbers = sorted({int(tick) for tick in locator.tick_values(0, length - 1) if 0 <= tick < length})
        numbers = numbers if room > 0.45 else [0]
        axis.set_ticks([number * pitch for number in numbers], [str(number) for number in numbers])
    axes.tick_params(length=0, labelsize=8, labelcolor=FAINT)
