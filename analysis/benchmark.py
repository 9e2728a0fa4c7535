"""The performance page's tables and the plot of time against quality, from jobs/benchmark.py."""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from analysis.paper_afm import TABLE_2
from analysis.runs import read_runs
from analysis.style import COLOURS, IDEAL, analysis_options, figure, legend_above, print_table, spread

_CASE = ["dataset", "side"]
_QUALITY = ["quantization_error", "topographic_error_8", "order"]
_PACKAGES = ("numpy", "numba", "mpich", "fastersom", "torch", "xpysom", "python-som", "somoclu")
# The speed-ups that the project aims at; on every other set, 2.
_TARGETS = {("fashion", 34): 30, ("mnist", 34): 30, ("letter", 34): 10, ("fashion", 128): 100}
_TARGETS |= {("patches", 34): 15, ("whitened", 34): 15}
_ACCURACY_TARGETS = {"mnist": 94.0, "fashion": 81.0}


def shortfalls(ours: pd.Series, peer: pd.Series) -> list[str]:
    """The measures by which a map falls short of equal quality."""
    met = {
        "Q": ours.quantization_error <= 1.005 * peer.quantization_error,
        "T8": ours.topographic_error_8 <= peer.topographic_error_8 + 0.02,
        "order": ours.order >= peer.order - 0.1,
    }
    return [name for name, good in met.items() if not good]


def error_at(curve: pd.DataFrame, roughness: float) -> float:
    """The least Q at a T8 of at most ``roughness``, linear between maps; NaN if no map is that smooth."""
    curve = curve.sort_values("topographic_error_8")
    best = curve.quantization_error.cummin()
    return float(np.interp(roughness, curve.topographic_error_8, best, left=np.nan))


def _cases(runs: pd.DataFrame) -> Iterator[tuple[str, tuple[str, int], pd.DataFrame]]:
    """Each set and map, those with targets of their own first."""
    groups = dict(iter(runs.groupby(_CASE))) if not runs.empty else {}
    for case in [*(case for case in _TARGETS if case in groups), *sorted(groups.keys() - _TARGETS.keys())]:
        yield f"{case[0]} {case[1]}×{case[1]}", case, groups[case]


def _of_case(runs: pd.DataFrame, case: tuple[str, int]) -> pd.DataFrame:
    return runs if runs.empty else runs[(runs.dataset == case[0]) & (runs.side == case[1])]


def _standard_peers(results: Path) -> pd.DataFrame:
    runs = read_runs(results, "peers")
    columns = [*_CASE, "peer", "cores", "epochs", "seconds", "estimated_seconds"]
    return (runs if runs.empty else runs[runs.standard]).reindex(columns=columns)


def _fastest(peers: pd.DataFrame, case: tuple[str, int], cores: int) -> pd.Series | None:
    """The fastest timed peer, which may leave a core idle if that suits it."""
    timed = _of_case(peers, case).dropna(subset="seconds")
    if not (timed.cores == cores).any():
        return None
    return timed[timed.cores <= cores].sort_values("seconds").iloc[0]


def _machine(results: Path) -> None:
    if (runs := read_runs(results, "ours")).empty:
        return
    machines = runs.drop_duplicates(["processor", "machine_cores", "blas_kernels", "packages"])
    rows = []
    for run in machines.itertuples():
        packages = {name.lower(): version for name, version in json.loads(run.packages).items()}
        versions = ", ".join(f"{name} {packages[name]}" for name in _PACKAGES if name in packages)
        rows.append([run.processor, run.machine_cores, run.blas_kernels, f"Python {run.python}, {versions}"])
    print_table("Machine", ["Processor", "Cores", "OpenBLAS kernels", "Versions"], rows)


def _training(results: Path) -> None:
    peers, references = _standard_peers(results), read_runs(results, "reference")
    speeds, qualities = [], []
    for name, case, runs in _cases(read_runs(results, "ours")):
        reference = _of_case(references, case)
        reference = reference if reference.empty else reference[reference.final_sigma == 0.5]
        for _, ours in runs.sort_values("cores").iterrows():
            verdict = "no reference"
            if not reference.empty:
                theirs = reference[_QUALITY].mean()
                missed = shortfalls(ours, theirs)
                verdict = f"no: {', '.join(missed)}" if missed else "yes"
                pairs = [f"{ours[measure]:.3f} / {theirs[measure]:.3f}" for measure in _QUALITY]
                qualities.append([name, ours.cores, *pairs, len(reference), verdict])
            cores = ours.cores if ours.kind == "measured" else f"{ours.cores}, oversubscribed"
            against = ["not timed", "", ""]
            if (peer := _fastest(peers, case, ours.cores)) is not None:
                against = [peer.peer, f"{peer.seconds:.3g}", f"{peer.seconds / ours.seconds:.1f}×"]
            speeds.append(
                [name, cores, f"{ours.seconds:.3g}", *against, f"{_TARGETS.get(case, 2)}×", verdict]
            )
    header = [
        "Map",
        "Cores",
        "Our seconds",
        "Fastest peer",
        "Its seconds",
        "Speed-up",
        "Target",
        "Equal quality",
    ]
    print_table("Training speed", header, speeds)
    header = ["Map", "Cores", "Q", "T8", "Order", "Peer's seeds", "Equal quality"]
    print_table("Quality, ours / the batch SOM's", header, qualities)


def _every_peer(results: Path) -> None:
    peers = _standard_peers(results)
    names, rows = sorted(peers.peer.unique(), key=str.lower), []
    for name, _, runs in _cases(peers[peers.cores == 1]):
        cells = {
            run.peer: f"({run.estimated_seconds:.0f})" if np.isnan(run.seconds) else f"{run.seconds:.3g}"
            for run in runs.dropna(subset=["seconds", "estimated_seconds"], how="all").itertuples()
        }
        rows.append([name, runs.epochs.iloc[0], *(cells.get(peer, "") for peer in names)])
    print_table("Seconds of each peer on one core (estimates in brackets)", ["Map", "Epochs", *names], rows)


def _whole_commands(results: Path) -> None:
    peers, starts, floor = (
        _standard_peers(results),
        read_runs(results, "peer-start"),
        read_runs(results, "floor"),
    )
    rows = []
    for name, case, runs in _cases(read_runs(results, "our-command")):
        if (peer := _fastest(peers, case, 1)) is None or floor.empty:
            continue
        ours = runs.iloc[0]
        whole = peer.seconds + starts[(starts.peer == peer.peer) & (starts.dataset == case[0])].seconds.mean()
        least = 2 * peer.epochs * ours.cells * case[1] ** 2 / floor.flops.max()
        rows.append(
            [name, f"{ours.seconds:.1f}", f"{whole:.1f}", f"{whole / ours.seconds:.1f}×", f"{least:.3g}"]
        )
    header = [
        "Map",
        "afm-mpi train",
        "Fastest peer, with imports and reading",
        "Speed-up",
        "Exhaustive floor",
    ]
    print_table("Whole commands on one core, in seconds", header, rows)


def _predict(results: Path) -> None:
    rows = []
    for name, case, runs in _cases(read_runs(results, "predict")):
        run = runs.iloc[0]
        times = [f"{1e3 * run[key]:.3g}" for key in ("first_seconds", "seconds", "peer_seconds")]
        gains = [f"{run.peer_seconds / run[key]:.1f}×" for key in ("first_seconds", "seconds")]
        rows.append(
            [
                name,
                run.rows,
                *times[:2],
                run.peer,
                times[2],
                " / ".join(gains),
                "10×" if case[1] >= 256 else "2×",
            ]
        )
    header = [
        "Map",
        "Rows",
        "First call",
        "Later calls",
        "Fastest peer",
        "Its time",
        "Speed-up, first / later",
        "Target",
    ]
    print_table("Exact predict on one core, in milliseconds", header, rows)


def _matched(results: Path) -> None:
    references, rows = read_runs(results, "reference"), []
    for name, case, curve in _cases(read_runs(results, "smoothness")) if not references.empty else ():
        for sigma, same in _of_case(references, case).groupby("final_sigma"):
            peer = same[_QUALITY].mean()
            ours = error_at(curve, peer.topographic_error_8)
            found = "never so smooth" if np.isnan(ours) else f"{ours:.3f}"
            theirs = [f"{peer.topographic_error_8:.3f}", f"{peer.quantization_error:.3f}"]
            rows.append([name, sigma, *theirs, found, "yes" if ours < peer.quantization_error else "no"])
    header = ["Map", "Final sigma", "Its T8", "Its Q", "Our Q at that T8", "Lower"]
    print_table("Quality at the batch SOM's smoothness", header, rows)


def _classification(results: Path) -> None:
    rows = [
        [
            name,
            len(runs),
            spread(100 * runs.test_accuracy, 1),
            TABLE_2[dataset][1],
            _ACCURACY_TARGETS.get(dataset, ""),
        ]
        for name, (dataset, _), runs in _cases(read_runs(results, "classification"))
    ]
    print_table(
        "Classification, in percent", ["Map", "Seeds", "Test accuracy", "The paper's recall", "Target"], rows
    )


def _interfaces(results: Path) -> None:
    if not (starts := read_runs(results, "start")).empty:
        rows = [[f"`{run.command}`", f"{run.seconds:.2f}"] for run in starts.itertuples()]
        print_table("Start-up with a warm cache", ["Command", "Seconds"], rows)
    for name, title in ("commands", "Every command"), ("methods", "Every Python method"):
        if len(runs := read_runs(results, name)) < 2:
            continue
        small, large = runs.sort_values("rows").iloc[[0, -1]].itertuples()
        rows = [
            [f"`{call.decode()}`", f"{less:.3g}", f"{more:.3g}", f"{more / less:.1f}×"]
            for call, less, more in zip(small.calls, small.seconds, large.seconds, strict=True)
        ]
        sizes = [f"{run.rows:,} rows, {run.side}×{run.side}" for run in (small, large)]
        print_table(f"{title}, in seconds", ["Call", *sizes, "Growth"], rows)


def _time_against_quality(results: Path, figures: Path) -> None:
    cases, peers = list(_cases(read_runs(results, "budgets"))), read_runs(results, "peers")
    if not cases or peers.empty:
        return
    peers = peers[peers.cores == 1].dropna(subset="seconds")
    names = ["afm-mpi", *sorted(peers.peer.unique(), key=str.lower)]
    with figure(figures / "time-against-quality.png", len(cases), 2) as panels:
        for column, (title, case, ours) in enumerate(cases):
            runs = pd.concat([ours.assign(peer="afm-mpi"), _of_case(peers, case)]).sort_values("seconds")
            for axes, measure, label in zip(
                panels[column :: len(cases)], _QUALITY, ("Q", "T8"), strict=False
            ):
                for name, colour, marker in zip(names, COLOURS, "os^vDP", strict=False):
                    line = runs[runs.peer == name]
                    axes.plot(line.seconds, line[measure], color=colour, marker=marker, label=name)
                axes.axhline(runs[runs.standard.eq(True)][measure].mean(), **IDEAL)
                axes.set(xscale="log", xlabel="seconds on one core", ylabel=label, title=title)
        legend_above(panels[0])


@click.command()
@analysis_options
def main(results: Path, figures: Path) -> None:
    """Print the tables as Markdown, and draw the plot, of whichever runs RESULTS holds."""
    _machine(results)
    for show in _training, _every_peer, _whole_commands, _predict, _matched, _classification, _interfaces:
        show(results)
    _time_against_quality(results, figures)


if __name__ == "__main__":
    main()
