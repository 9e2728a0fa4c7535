"""``python -m analysis.judd results/full``: the figures and tables of jobs/judd.py."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.runs import read_runs
from analysis.style import IDEAL, analysis_options, figure, plot_spread, print_table, spread

_CURVES = {"LSA": ("separable", "A"), "LUA": ("all", "A"), "LSB": ("separable", "B"), "LUB": ("all", "B")}
_MARKERS = "os^Dv"


def _draw_curves(axes: Axes, curves: dict[str, pd.DataFrame]) -> None:
    for (name, runs), marker in zip(curves.items(), _MARKERS, strict=False):
        axes.errorbar(runs.examples, runs.distance, runs.standard_error, marker=marker, label=name)
    axes.set(xlabel="examples t", ylabel="mean domination distance (cones)")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _peak(runs: pd.DataFrame) -> tuple[str, int]:
    top = runs.loc[runs.distance.idxmax()]
    return f"{top.distance:.3f} ± {top.standard_error:.3f}", top.examples


def _curve(runs: pd.DataFrame, gates: str, node: str, depth: int) -> pd.DataFrame:
    return runs[(runs.gates == gates) & (runs.node == node) & (runs.depth == depth)].sort_values("examples")


def figure_two(runs: pd.DataFrame, figures: Path) -> None:
    curves = {name: curve for name, which in _CURVES.items() if len(curve := _curve(runs, *which, 3))}
    if not curves:
        return
    with figure(figures / "judd-figure-2.png", columns=2) as (paper, bound):
        _draw_curves(paper, curves)
        _draw_curves(bound, curves)
        sizes = np.arange(1, runs.examples[runs.depth == 3].max() + 1)
        bound.plot(sizes, 4.0 ** (sizes - 1), label="bound $2^{2(t-1)}$", **IDEAL)
        bound.set_yscale("log")
        bound.legend()
    header = ("Curve", "Peak ± standard error", "At t", "Bound there", "Trials a point")
    rows = [
        (name, *(peak := _peak(curve)), f"{4 ** (peak[1] - 1):,}", curve.trials.min())
        for name, curve in curves.items()
    ]
    print_table("Figure 2", header, rows)


def depth_figure(runs: pd.DataFrame, figures: Path) -> None:
    curves = {f"depth {depth}": curve for depth in (2, 3, 4) if len(curve := _curve(runs, "all", "A", depth))}
    if not curves:
        return
    with figure(figures / "judd-depth.png") as (axes,):
        _draw_curves(axes, curves)
        axes.legend()
    rows = [(name, *_peak(curve), curve.trials.min()) for name, curve in curves.items()]
    print_table("Node A, all gates", ("Depth", "Peak ± standard error", "At t", "Trials a point"), rows)


def rounds_figure(runs: pd.DataFrame, figures: Path) -> None:
    with figure(figures / "judd-rounds.png", columns=3) as panels:
        titles = {
            "planted": "loading planted tasks",
            "random": "refuting random tasks",
            "all-NOR": "loading all-NOR tasks",
        }
        for axes, (task, title) in zip(panels, titles.items(), strict=True):
            for number, (size, same) in enumerate(runs[runs.task == task].groupby("examples")):
                style: dict[str, Any] = {"color": f"C{number}", "marker": _MARKERS[number]}
                plot_spread(axes, same, "width", "mean_rounds", label=f"t = {size}", **style)
                axes.plot(
                    same.groupby("width").max_rounds.max(), linestyle=":", markerfacecolor="white", **style
                )
            axes.set(xscale="log", xlabel="width n", ylabel="rounds a processor", title=title)
            if task == "all-NOR":
                axes.set_yscale("log")
            else:
                axes.set_ylim(0, 1.3 * axes.get_ylim()[1])  # room for the legend
            axes.plot([], color="black", linestyle=":", label="maximum")
            axes.legend(loc="upper left", ncols=2)
    widths = sorted(set(runs.width))
    rows = []
    for (task, size), same in runs.groupby(["task", "examples"]):
        cells = {
            width: f"{spread(seeds.mean_rounds, 1 if task == 'all-NOR' else 2)} ({seeds.max_rounds.max()})"
            for width, seeds in same.groupby("width")
        }
        rows.append(
            (task, size, f"{same.loadable.sum()} of {len(same)}", *(cells.get(n, "") for n in widths))
        )
    header = ("Task", "t", "Loadable", *(f"n = {width:,}" for width in widths))
    print_table("Rounds a processor: mean ± deviation over tasks (maximum)", header, rows)


@click.command()
@analysis_options
def main(results: Path, figures: Path) -> None:
    """Draw Judd's Figure 2, the distance against depth, and rounds against width."""
    if len(runs := read_runs(results, "domination")):
        figure_two(runs, figures)
        depth_figure(runs, figures)
    if len(runs := read_runs(results, "rounds")):
        rounds_figure(runs, figures)


if __name__ == "__main__":
    main()
