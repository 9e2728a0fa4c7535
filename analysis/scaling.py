"""Scaling plots for both programs, from the results of jobs/scaling.py or from your own maps and networks."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from analysis.outputs import read_output
from analysis.runs import read_runs
from analysis.style import COLOURS, IDEAL, KINDS, figure, figures_option, legend_above, print_table

# For each program: what ranks share out, and what a run's time is spent on.
_WORDS = {"afm": ("units", "sample"), "loading": ("columns", "column")}
_MOST_BAR_PANELS = 3


def _from_results(folder: Path) -> pd.DataFrame:
    """The drivers' runs, with the columns that `read_output` gives."""
    maps, networks = read_runs(folder, "scaling"), read_runs(folder, "loading-scaling")
    if not maps.empty:
        maps = maps[maps.dataset == "large"]
        maps = maps.assign(program="afm", family="", extent=maps.side**2, work=maps.trained_samples)
    if not networks.empty:
        networks = networks.assign(program="loading", family="", extent=networks.width, work=networks.width)
    return pd.concat([maps, networks])


def _lines(runs: pd.DataFrame, key: str, name: str, most: int) -> list[pd.DataFrame]:
    """Of the real and of the simulated runs, the groups of one ``key`` that span the most rank counts.

    A line has a row for each rank count, with the median of repeats. Efficiency is work a second and rank,
    against the line's fewest ranks.
    """
    summary = dict.fromkeys(("rate", "extent", "share", "messages", "bytes"), "median") | {"kind": "first"}
    lines = []
    for _, same in runs.groupby(runs.kind == "simulated"):
        groups = [group for _, group in same.groupby(["family", key]) if group.ranks.nunique() > 1]
        fewest = min((group.ranks.min() for group in groups), default=0)
        groups = [group for group in groups if group.ranks.min() == fewest]  # so that all have one baseline
        groups.sort(key=lambda group: (group.ranks.nunique(), group.ranks.max(), group.extent.max()))
        for group in groups[-most:]:
            line = group.groupby("ranks", as_index=False).agg(summary)
            efficiency = line.rate / line.ranks / (line.rate[0] / line.ranks[0])
            title = name.format(**line.iloc[0])
            lines.append(line.assign(title=title, efficiency=efficiency, speed_up=efficiency * line.ranks))
    return lines


def _draw(axes: Axes, lines: list[pd.DataFrame], column: str) -> list[Line2D]:
    """Draw each point, and the segment that leads to it, in the style of its kind; return the legend."""
    colours = dict(zip(dict.fromkeys(line.title.iloc[0] for line in lines), COLOURS, strict=False))
    for line in lines:
        for place, (title, kind) in enumerate(zip(line.title, line.kind, strict=True)):
            segment = line.iloc[max(place - 1, 0) : place + 1]
            axes.plot(segment.ranks, segment[column], color=colours[title], markevery=[-1], **KINDS[kind])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("ranks")
    kinds = [kind for kind in KINDS if any((line.kind == kind).any() for line in lines)]
    return [
        *(Line2D([], [], color=colour, label=title) for title, colour in colours.items()),
        *(Line2D([], [], color="black", label=kind, **KINDS[kind]) for kind in kinds),
    ]


def _speed(runs: pd.DataFrame, program: str, figures: Path) -> None:
    shared, item = _WORDS[program]
    strong = _lines(runs, "extent", f"{{extent:,.0f}} {shared}", 2)
    weak = _lines(runs, "share_class", f"{{share:,.0f}} {shared} a rank", 1)
    if not strong and not weak:
        click.echo(f"{program}-mpi: no runs on different rank counts have one size, or one a rank", err=True)
        return
    points = pd.concat(strong + weak)
    with figure(figures / f"{program}-scaling.png", bool(strong) + bool(weak)) as panels:
        if strong:
            ends = pd.concat(strong).ranks.agg(["min", "max"])
            ideal = panels[0].plot(ends, ends, label="ideal", **IDEAL)
            panels[0].legend(handles=_draw(panels[0], strong, "speed_up") + ideal, fontsize=7)
            panels[0].set_yscale("log", base=2)
            panels[0].yaxis.set_major_formatter("{x:g}")
            panels[0].set(title="strong scaling", ylabel="speed-up")
        if weak:
            ideal = [panels[-1].axhline(1, label="ideal", **IDEAL)]
            panels[-1].legend(
                handles=_draw(panels[-1], weak, "efficiency") + ideal,
                fontsize=7,
                loc="center right",
                bbox_to_anchor=(1, 0.72),
            )
            panels[-1].set(title="weak scaling", ylabel="efficiency", ylim=(0, None))
    with figure(figures / f"{program}-traffic.png", 2) as panels:
        for axes, measure in zip(panels, ("messages", "bytes"), strict=True):
            legend = _draw(axes, [line[line.ranks > 1] for line in strong or weak], measure)
            axes.set(yscale="log", ylabel=f"{measure} a {item}")
        panels[0].legend(handles=legend, fontsize=7)
    forms = {
        "title": "",
        "ranks": "",
        "kind": "",
        "rate": ",.0f",
        "efficiency": ".0%",
        "messages": ".2g",
        "bytes": ".3g",
    }
    rows = [[format(point[key], form) for key, form in forms.items()] for _, point in points.iterrows()]
    header = [f"{item.title()}s a second", "Efficiency", f"Messages a {item}", f"Bytes a {item}"]
    print_table(f"Strong and weak scaling of {program}-mpi", ["Size", "Ranks", "Kind", *header], rows)


def _busy_and_waiting(runs: pd.DataFrame, program: str, figures: Path) -> None:
    """The largest run on each of the most ranks, and always the largest that was really measured."""
    largest = runs.sort_values(["ranks", "extent"]).drop_duplicates(["ranks", "kind"], keep="last")
    measured = largest[largest.kind == "measured"].tail(1)
    shown = pd.concat([measured, largest.drop(measured.index).tail(_MOST_BAR_PANELS - len(measured))])
    with figure(figures / f"{program}-busy.png", len(shown)) as panels:
        for axes, run in zip(panels, shown.sort_values("ranks").itertuples(), strict=True):
            edges, busy = np.arange(run.ranks + 1) - 0.5, run.rank_busy_seconds
            axes.stairs(busy, edges, fill=True, label="busy")
            axes.stairs(
                busy + run.rank_waiting_seconds,
                edges,
                baseline=busy,
                fill=True,
                label="waiting",
                color=COLOURS[4],
            )
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.set(
                xlabel="rank", ylabel="seconds", title=f"{run.extent:,} {_WORDS[program][0]}, {run.kind}"
            )
        legend_above(panels[0])


def _against_lock_step(runs: pd.DataFrame, figures: Path) -> None:
    runs = runs[(runs.kind != "simulated") & (runs.ranks == 2)]
    if not (runs["mode"] == "lock-step").any():
        return
    runs = runs[runs.extent == runs.extent.mode().max()].assign(milliseconds=1e3 * runs.latency)
    best = runs[(runs.slowdown == 1) & (runs.latency == 0)].rate.max()
    with figure(figures / "afm-hindered.png", 2) as panels:
        for axes, x, unhindered in zip(
            panels, ("slowdown", "milliseconds"), (runs.latency == 0, runs.slowdown == 1), strict=True
        ):
            for mode, line in runs[unhindered].sort_values(x).groupby("mode"):
                kind = line.kind.iloc[0]
                axes.plot(line[x], line.rate / best, label=f"{mode}, {kind}", **KINDS[kind])
            axes.set(
                ylabel="throughput, relative", ylim=(0, 1.05), title=f"{runs.extent.iloc[0]:,} units, 2 ranks"
            )
        factors = np.linspace(1, runs.slowdown.max())
        panels[0].plot(factors, (1 + 1 / factors) / 2, label="ideal", **IDEAL)
        panels[0].set_xlabel("slowdown of one rank")
        panels[1].set_xlabel("milliseconds added to each message")
        panels[0].legend()


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--cores",
    type=click.IntRange(1),
    help="The cores that your own runs had; runs on more ranks are drawn as oversubscribed.",
)
@figures_option
def main(paths: tuple[Path, ...], cores: int | None, figures: Path) -> None:
    """Draw scaling plots from PATHS: a folder such as results/full, or MAP.h5 and NET.h5 files."""
    outputs = [read_output(path) for path in paths if not path.is_dir()]
    own = pd.DataFrame(
        [
            {**run, "kind": "oversubscribed" if cores and run["ranks"] > cores else "measured"}
            for run in outputs
        ]
    )
    runs = pd.concat([own, *(_from_results(path) for path in paths if path.is_dir())], ignore_index=True)
    if runs.empty:
        raise click.UsageError(
            f"{paths[0]} holds no results of jobs.scaling; name map or network files one by one"
        )
    usual = {"mode": "asynchronous", "slowdown": 1, "latency": 0.0}
    runs = runs.reindex(columns=runs.columns.union(list(usual))).astype({"mode": object}).fillna(usual)
    runs = runs.astype({"ranks": int, "extent": int}).assign(
        rate=runs.work / runs.seconds,
        share=runs.extent / runs.ranks,
        share_class=np.round(2 * np.log2(runs.extent / runs.ranks)),
        messages=runs.rank_messages.map(np.sum) / runs.work,
        bytes=runs.rank_bytes.map(np.sum) / runs.work,
    )
    plain = runs[(runs[list(usual)] == pd.Series(usual)).all(axis=1)]
    for program, same in plain.groupby("program"):
        _speed(same, program, figures)
        _busy_and_waiting(same, program, figures)
    _against_lock_step(runs, figures)


if __name__ == "__main__":
    main()
