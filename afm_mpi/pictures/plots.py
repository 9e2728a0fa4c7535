"""Figures of a map."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from afm_mpi.mapfile import Map
from afm_mpi.pictures import KINDS
from afm_mpi.pictures.features import named_features, planes, varied_features
from afm_mpi.pictures.history import plot_history
from afm_mpi.pictures.layers import Layer, kinds_held, layer
from afm_mpi.pictures.panels import draw_layer
from afm_mpi.pictures.sheet import Picture, sheet
from afm_mpi.pictures.tiles import plot_tiles
from afm_mpi.runtime.errors import InputError

USUAL_PLANES = 36
MOST_PLANES = 200


def plot(
    som: Map, kind: str = "overview", features: Sequence[str | int] = (), tile: tuple[int, int] | None = None
) -> Figure:
    """Draw a map as a matplotlib figure, which needs no screen.

    Parameters
    ----------
    kind
        One of `KINDS`. The overview has the U-matrix, and the hits, labels and clusters that the map holds.
    features
        For "planes": names, or numbers from 0. By default all, or the 36 that vary most.
    tile
        For "tiles": an image's height and width. By default as nearly square as the features allow.
    """
    if kind not in KINDS:
        raise InputError(f"the kind of plot must be one of {', '.join(KINDS)}, not {kind!r}")
    chosen = named_features(som, features)
    if chosen and kind != "planes":
        raise InputError(f"features can be chosen only for the kind 'planes', not {kind!r}")
    if tile is not None and kind != "tiles":
        raise InputError(f"a tile's size can be given only for the kind 'tiles', not {kind!r}")
    if kind == "history":
        return plot_history(som)
    if kind == "tiles":
        return plot_tiles(som, tile)
    if kind == "planes":
        return _plot_planes(som, chosen)
    return _plot_layers(
        som, [layer(som, each) for each in (kinds_held(som) if kind == "overview" else [kind])]
    )


def save_plot(figure: Figure, path: str | Path) -> None:
    """Write a figure, trimmed to what is drawn, in the format that the path's suffix names."""
    figure.savefig(path, dpi=figure.dpi, bbox_inches="tight")


def _plot_planes(som: Map, chosen: list[int]) -> Picture:
    if len(chosen) > MOST_PLANES:
        raise InputError(f"one plot holds at most {MOST_PLANES} component planes, not {len(chosen)}")
    heading = ""
    if not chosen and som.features > USUAL_PLANES:
        heading = f"The {USUAL_PLANES} of {som.features:,} features that vary most over the map"
    return _plot_layers(som, planes(som, chosen or varied_features(som, USUAL_PLANES)), heading)


def _plot_layers(som: Map, layers: Sequence[Layer], heading: str = "") -> Picture:
    figure, panels = sheet(som.lattice, len(layers), heading)
    for axes, each in zip(panels, layers, strict=True):
        draw_layer(axes, som.lattice, each)
    return figure
