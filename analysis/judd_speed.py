"""``python -m analysis.judd_speed results/full``: the tables of jobs/loading_benchmark.py."""

from pathlib import Path

import click
import pandas as pd

from analysis.runs import read_runs
from analysis.style import print_table, results_argument


def _ratio(runs: pd.DataFrame) -> str:
    """The median speed-up over the peer, and its range."""
    ratios = runs.peer_seconds / runs.seconds
    return f"{ratios.median():,.0f}× ({ratios.min():,.0f}–{ratios.max():,.0f})"


def sat_table(runs: pd.DataFrame) -> None:
    rows = [
        (
            depth,
            f"{size:,}",
            f"{same.peer_seconds.median():.2f}",
            f"{1000 * same.seconds.median():.2f}",
            _ratio(same),
            f"{1000 * same.call_seconds.median():.2f}",
        )
        for (depth, size), same in runs.groupby(["depth", "examples"])
    ]
    header = ("Depth", "t", "CaDiCaL, s", "Ours, ms", "Speed-up (range)", "Whole `load` call, ms")
    print_table(f"Planted tasks of width {runs.width.max():,}, on {runs.processor[0]}", header, rows)


def errors_table(runs: pd.DataFrame) -> None:
    rows = [
        (
            size,
            f"{width:,}",
            f"{1000 * same.seconds.median():,.1f}",
            f"{width / same.seconds.median():,.0f}",
            *((f"{same.peer_seconds.median():.2f}", _ratio(same)) if same.peer.all() else ("not run", "")),
        )
        for (size, width), same in runs.groupby(["examples", "width"])
    ]
    print_table(
        "Fewest errors", ("t", "n", "Ours, ms", "Columns a second", "RC2, s", "Speed-up (range)"), rows
    )


def scale_table(runs: pd.DataFrame) -> None:
    alone = runs[runs.ranks == 1].groupby("width")[["seconds", "command_seconds"]].median()
    rows = [
        (
            f"{width:,}",
            f"{ranks}" if kind == "measured" else f"{ranks} ({kind})",
            f"{same.seconds.median():.3f}",
            f"{alone.seconds[width] / same.seconds.median():.2f}×",
            f"{same.command_seconds.median():.1f}",
            f"{alone.command_seconds[width] / same.command_seconds.median():.2f}×",
            f"{same.peak_bytes.max() / 1e9:.2f}",
        )
        for (width, ranks, kind), same in runs.groupby(["width", "ranks", "kind"])
        if width in alone.index
    ]
    header = ("n", "Ranks", "Solve, s", "Speed-up", "Whole command, s", "Speed-up", "Peak GB a rank")
    print_table("From HDF5", header, rows)


@click.command()
@results_argument
def main(results: Path) -> None:
    """Print the speed of loading beside its peers; times are medians."""
    for name, table in (("sat", sat_table), ("errors", errors_table), ("scale", scale_table)):
        if len(runs := read_runs(results, f"loading-{name}")):
            table(runs)


if __name__ == "__main__":
    main()
