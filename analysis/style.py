"""One look for every figure and table of the manual, and the options of every script."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")

# How a timing was obtained shows in the marker and the line, so that it survives printing in grey.
KINDS: dict[str, dict[str, Any]] = {
    "measured": {"marker": "o", "linestyle": "-"},
    "oversubscribed": {"marker": "x", "linestyle": ":"},
    "simulated": {"marker": "s", "linestyle": "--", "markerfacecolor": "white"},
}
IDEAL: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "zorder": 0}

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "errorbar.capsize": 2,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
}


@contextmanager
def figure(path: Path, columns: int = 1, rows: int = 1) -> Iterator[list[Axes]]:
    """Yield the panels of a small figure, row by row, then save it."""
    with matplotlib.rc_context(_SETTINGS):
        width = 4.6 if columns == 1 else min(3.4 * columns, 9.0)
        drawing = Figure(figsize=(width, 2.8 * rows), layout="constrained")
        yield list(drawing.subplots(rows, columns, squeeze=False).flat)
        path.parent.mkdir(parents=True, exist_ok=True)
        drawing.savefig(path, dpi=110)
    click.echo(f"drew {path}", err=True)


def shades(count: int) -> list[Any]:
    """Colours for lines that have an order."""
    return [matplotlib.colormaps["viridis"](0.9 * place / max(count - 1, 1)) for place in range(count)]


def legend_above(axes: Axes) -> None:
    """Put one panel's legend above the whole figure, where it hides no point."""
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def plot_spread(axes: Axes, runs: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draw the mean of column ``y`` at each value of column ``x``, with bars of one standard deviation."""
    values = runs.groupby(x)[y].agg(["mean", "std"]).fillna(0)
    axes.errorbar(values.index, values["mean"], values["std"], **{"marker": "o", **style})


def spread(values: pd.Series, digits: int = 2) -> str:
    """``mean ± standard deviation``, or the one value."""
    mean = f"{values.mean():.{digits}f}"
    return f"{mean} ± {values.std():.{digits}f}" if len(values) > 1 else mean


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table under a heading, unless it has no rows."""
    if not (rows := list(rows)):
        return
    click.echo(f"### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        click.echo("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |")
    click.echo()


def figures_option(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a click command ``figures``, the folder to draw into."""
    return click.option(
        "--figures",
        type=click.Path(file_okay=False, path_type=Path),
        default="results/figures",
        show_default=True,
        help="Folder to draw into; figures of the same names are replaced.",
    )(command)


def results_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a click command ``results``, a folder such as ``results/full``."""
    return click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))(command)


def analysis_options(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a click command ``results`` and ``figures``."""
    return results_argument(figures_option(command))
