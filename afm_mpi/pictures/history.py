"""The record of a training run, as six small charts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from afm_mpi.mapfile import Map
from afm_mpi.pictures.sheet import DOTS_AN_INCH, FAINT, Picture
from afm_mpi.runtime.errors import InputError

_DARK, _LIGHT = "#332288", "#88CCEE"

History = dict[str, np.ndarray]


def plot_history(som: Map) -> Picture:
    """Draw errors, updates and cascades over the run, and how each rank spent its time."""
    if not som.history:
        raise InputError("this map holds no training history")
    history = som.history
    figure = Picture(figsize=(11, 5.6), dpi=DOTS_AN_INCH, layout="constrained")
    panels = list(figure.subplots(2, 3).flat)
    audits = history["audit_samples"]
    _draw_course(panels[0], "Quantization error", audits, history["quantization_error"])
    _draw_course(panels[1], "Searches that miss the best unit, %", audits, 100 * history["search_error"])
    _mark_growth(panels[0], history)
    used = history["samples"] > 0  # a very short run leaves windows empty
    samples = history["samples"][used]
    _draw_course(panels[2], "Weight updates a sample", samples.cumsum(), history["updates"][used] / samples)
    _draw_course(panels[3], "Largest cascade, in firings", samples.cumsum(), history["largest_cascade"][used])
    _draw_cascade_sizes(panels[4], history)
    _draw_ranks(panels[5], history)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.title.set_fontsize(10)
        axes.xaxis.label.set(fontsize=9, color=FAINT)
    return figure


def _draw_course(axes: Axes, title: str, samples: np.ndarray, values: np.ndarray) -> None:
    axes.plot(
        samples, values, color=_DARK, linewidth=1.2, marker="." if len(values) < 50 else "", clip_on=False
    )
    axes.set(title=title, xlabel="samples trained", xlim=(0, None), ylim=(0, None))
    axes.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=EngFormatter(sep=""))


def _mark_growth(axes: Axes, history: History) -> None:
    """Rule off the levels of a coarse-to-fine run, whose errors fall in steps."""
    ends = history["audit_samples"][:-1][np.diff(history["audit_units"]) != 0]
    lines = [axes.axvline(samples, color=_LIGHT, linewidth=1, zorder=0) for samples in ends]
    if lines:
        axes.legend(lines[:1], ["the map grows"], fontsize=8, frameon=False, loc="lower right")


def _draw_cascade_sizes(axes: Axes, history: History) -> None:
    edges, counts = history["cascade_edges"], history["cascade_counts"].sum(axis=0)
    seen = (counts > 0) & (edges[:-1] > 0)
    axes.set(title="Cascades of each size", xlabel="firings")
    if seen.any():
        axes.loglog(edges[:-1][seen], (counts / np.diff(edges))[seen], ".-", color=_DARK, linewidth=1.2)
    else:
        axes.text(0.5, 0.5, "none", ha="center", color=FAINT)
        axes.set(xticks=[], yticks=[])


def _draw_ranks(axes: Axes, history: History) -> None:
    busy, waiting = history["rank_busy_seconds"], history["rank_waiting_seconds"]
    ranks = np.arange(len(busy))
    width = 0.8 if len(busy) <= 64 else 1.0
    axes.bar(ranks, busy, width, color=_DARK, label="busy")
    axes.bar(ranks, waiting, width, bottom=busy, color=_LIGHT, label="waiting")
    axes.set(title="Seconds on each rank", xlabel="rank", xlim=(-0.9, len(busy) - 0.1))
    axes.set_ylim(0, 1.2 * (busy + waiting).max() or 1)  # room for the legend
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.legend(fontsize=8, frameon=False, ncols=2, loc="upper center", borderaxespad=0)
