"""The figures and tables of Siddiqui and Georgiadis, from the results of jobs/paper_afm.py."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.cascades import show_cascades_over_training, show_sandpile
from analysis.runs import read_runs
from analysis.style import IDEAL, analysis_options, figure, plot_spread, print_table, spread

# The paper's Table 2, in percent: test precision and recall, then training precision and recall.
TABLE_2 = {
    "fashion": (78.0, 76.8, 78.0, 76.8),
    "letter": (83.3, 82.8, 86.0, 85.7),
    "mnist": (93.3, 93.2, 93.1, 93.1),
    "satimage": (87.8, 87.6, 91.7, 91.5),
}
# Its Table 3: largest fractional cascade, weight updates a sample, search error in percent.
_TABLE_3 = {
    "fashion": (0.75, 3.16, 2.46),
    "letter": (0.76, 3.18, 1.62),
    "mnist": (0.87, 3.18, 2.74),
    "satimage": (0.78, 3.21, 1.62),
}
_SCORES = ("test_precision", "test_recall", "train_precision", "train_recall")
_MEASURES = {
    "final_search_error": "search error F",
    "topographic_error": "topological error T",
    "quantization_error": "quantization error Q",
}


def _read(results: Path, name: str) -> pd.DataFrame:
    runs = read_runs(results, name)
    if runs.empty:
        return runs
    return runs.assign(units=runs.side**2, final_search_error=[errors[-1] for errors in runs.search_error])


def _table_2(runs: pd.DataFrame) -> None:
    rows = []
    for (dataset, ranks), same in runs.groupby(["dataset", "ranks"]):
        theirs = dict(zip(_SCORES, TABLE_2[dataset], strict=True))
        cells = [f"{spread(100 * same[score], 1)} ({theirs[score]})" for score in _SCORES]
        gap = max(abs(100 * same[score].mean() - theirs[score]) for score in _SCORES[:2])
        rows.append([dataset, ranks, len(same), *cells, f"{gap:.1f}"])
    names = ["Test precision", "Test recall", "Training precision", "Training recall", "Larger test gap"]
    print_table("Table 2, in percent (the paper's in brackets)", ["Set", "Ranks", "Seeds", *names], rows)


def _table_3(by_cascade_size: dict[float, pd.DataFrame]) -> None:
    rows = []
    for size, runs in by_cascade_size.items():
        for dataset, same in runs.groupby("dataset") if not runs.empty else ():
            largest, updates, error = _TABLE_3[dataset]
            cells = [
                spread(same.largest_cascade.map(np.max) / same.units),
                f"{spread(same.largest_cascade_updates.map(np.max) / same.units)} ({largest})",
                f"{spread(same.updates.map(np.sum) / same.samples.map(np.sum))} ({updates})",
                f"{spread(100 * same.final_search_error, 1)} ({error})",
            ]
            rows.append([dataset, size, len(same), *cells])
    names = ["Largest cascade, firings / N", "Largest cascade, updates / N", "Updates a sample", "F, %"]
    print_table("Table 3 (the paper's in brackets)", ["Set", "c_m", "Seeds", *names], rows)


def _print_measures(title: str, runs: pd.DataFrame, keys: dict[str, str]) -> None:
    rows = [
        [*(f"{value:g}" for value in key), len(same), *(spread(same[name], 3) for name in _MEASURES)]
        for key, same in runs.groupby(list(keys))
    ]
    print_table(title, [*keys.values(), "Seeds", "F", "T", "Q"], rows)


def _exploration(runs: pd.DataFrame, figures: Path) -> None:
    with figure(figures / "afm-exploration.png") as (axes,):
        for name, marker in ("final_search_error", "o"), ("topographic_error", "s"):
            plot_spread(axes, runs, "exploration", name, label=_MEASURES[name], marker=marker)
        axes.set(xlabel="exploration e / N", ylabel="share of samples", ylim=(0, None))
        axes.legend()
    _print_measures("Figure 2: exploration", runs, {"exploration": "e / N"})


def _cascade_settings(runs: pd.DataFrame, figures: Path) -> None:
    with figure(figures / "afm-cascade-settings.png", 2, runs.side.nunique()) as panels:
        remaining = iter(panels)
        for units, same in runs.groupby("units"):
            for name in ("quantization_error", "topographic_error"):
                axes = next(remaining)
                for size, line in same.groupby("cascade_size"):
                    plot_spread(axes, line, "cascade_decay", name, label=f"$c_m$ = {size:g}")
                axes.set(
                    xscale="log", xlabel="cascade decay $c_d$", ylabel=_MEASURES[name], title=f"N = {units}"
                )
        panels[0].legend()
    _print_measures(
        "Figures 4 and 5: c_m and c_d", runs, {"units": "N", "cascade_decay": "c_d", "cascade_size": "c_m"}
    )


def _against_units(axes: Axes, runs: pd.DataFrame, name: str, label: str | None = None) -> None:
    plot_spread(axes, runs, "units", name, label=label)
    axes.set(xscale="log", xlabel="units N")
    ticks = [side**2 for side in (10, 20, 40, 80) if runs.units.min() <= side**2 <= runs.units.max()]
    axes.set_xticks(ticks, map(str, ticks))


def _sizes(runs: pd.DataFrame, figures: Path) -> None:
    with figure(figures / "afm-sizes.png", 3) as panels:
        for axes, (name, label) in zip(panels, _MEASURES.items(), strict=True):
            _against_units(axes, runs, name)
            axes.set_ylabel(label)
        panels[0].set_ylim(bottom=0)
    _print_measures("Figures 6 and 8: map size", runs, {"units": "N"})


def _cost(runs: pd.DataFrame, figures: Path) -> None:
    seconds = runs.groupby("units").seconds.mean()
    with figure(figures / "afm-cost.png") as (axes,):
        _against_units(axes, runs, "seconds", "afm-mpi")
        axes.plot(
            seconds.index, seconds.iloc[-1] * (seconds.index / seconds.index[-1]) ** 2, label="N²", **IDEAL
        )
        axes.set(yscale="log", ylabel="processor seconds")
        axes.legend()
    rows = [
        [f"{part.index[0]} to {part.index[-1]}", f"{np.polyfit(np.log(part.index), np.log(part), 1)[0]:.2f}"]
        for part in (seconds, seconds.iloc[-3:])
        if len(part) > 1
    ]
    print_table("The exponent of cost", ["N", "Exponent of processor time"], rows)


def _precision(runs: pd.DataFrame, figures: Path) -> None:
    with figure(figures / "afm-precision.png") as (axes,):
        _against_units(axes, runs, "train_precision", "training samples")
        _against_units(axes, runs, "test_precision", "test samples")
        axes.set_ylabel("precision")
        axes.legend()
    rows = [
        [units, len(same), *(spread(100 * same[f"{part}_precision"], 1) for part in ("train", "test"))]
        for units, same in runs.groupby("units")
    ]
    print_table("Figure 7: precision, in percent", ["N", "Seeds", "Training", "Test"], rows)


@click.command()
@analysis_options
def main(results: Path, figures: Path) -> None:
    """Draw the figures, and print the tables as Markdown, of whichever runs RESULTS holds."""
    if not (tables := _read(results, "afm-tables")).empty:
        _table_2(tables)
        tables = tables[tables.ranks == tables.ranks.min()]
    _table_3({0.1: tables, 1: _read(results, "afm-larger-cascades")})
    for name, show in (
        ("afm-exploration", _exploration),
        ("afm-sizes", show_cascades_over_training),
        ("afm-cascades", _cascade_settings),
        ("afm-sizes", _sizes),
        ("afm-precision", _precision),
        ("afm-sizes", _cost),
    ):
        if not (runs := _read(results, name)).empty:
            show(runs, figures)
    ours, plain = _read(results, "afm-sandpile"), read_runs(results, "plain-sandpile")
    if not ours.empty and not plain.empty:
        show_sandpile(ours, plain.iloc[0], figures)


if __name__ == "__main__":
    main()
