"""The performance page's tables on ranks, from the results of jobs/scaling.py."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from analysis.runs import read_runs
from analysis.style import print_table, results_argument

_USUAL = {"mode": "asynchronous", "simulated": False, "slowdown": 1, "latency": 0.0}
_SAME_PROBLEM = ["dataset", "side"]


def _find(runs: pd.DataFrame, like: pd.Series, **changes: Any) -> pd.Series | None:
    """The unhindered, real, asynchronous run of the same problem and ranks, but for ``changes``."""
    wanted = {**like[[*_SAME_PROBLEM, "ranks"]], **_USUAL, **changes}
    found = runs[(runs[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    return None if found.empty else found.iloc[0]


def _one_rank(runs: pd.DataFrame, like: pd.Series) -> pd.Series | None:
    """One rank has no messages, so either its real or its simulated run is a baseline."""
    found = (_find(runs, like, ranks=1, simulated=kind) for kind in (like.simulated, not like.simulated))
    return next((run for run in found if run is not None), None)


def _each(runs: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for _, run in runs.sort_values([*_SAME_PROBLEM, "ranks", "slowdown", "latency", "mode"]).iterrows():
        yield f"{run.dataset} {run.side}×{run.side}", run


def _ratio(run: pd.Series, other: pd.Series | None, key: str) -> float:
    return np.nan if other is None else run[key] / other[key]


def _shown(value: float, form: str) -> str:
    return "" if np.isnan(value) else form.format(value)


def last_level_samples(run: pd.Series) -> float:
    """Samples a unit in the last level; each level ends with an audit."""
    units = run.side**2
    return (run.trained_samples - run.audit_samples[run.audit_units < units].max(initial=0)) / units


def _unhindered(runs: pd.DataFrame) -> None:
    plain = runs[(runs["mode"] == "asynchronous") & (runs.slowdown == 1) & (runs.latency == 0)]
    real, simulated = [], []
    for name, run in _each(plain):
        alone = _one_rank(runs, run)
        gain = 1 / _ratio(run, alone, "seconds") if run.ranks > 1 else np.nan
        drift = _shown(_ratio(run, alone, "quantization_error") - 1 if run.ranks > 1 else np.nan, "{:+.1%}")
        quality = [f"{run.search_error[-1]:.1%}", f"{run.quantization_error:.4f}", drift]
        if run.kind == "measured":
            cost = f"{1e6 * run.seconds / run.trained_samples:.2f}"
            times = [f"{run.seconds:.3g}", cost, f"{last_level_samples(run):.0f}"]
            real.append([name, run.ranks, *times, *quality])
        elif run.kind == "simulated" and (alone is not None and run.ranks > 1):
            waiting = (
                run.rank_waiting_seconds.sum() / (run.rank_waiting_seconds + run.rank_busy_seconds).sum()
            )
            work = run.rank_busy_seconds.sum() / alone.rank_busy_seconds.sum()
            check = _shown(_ratio(run, _find(runs, run, kind="measured"), "seconds"), "{:.2f}")
            times = [f"{run.seconds:.3g}", f"{gain / run.ranks:.0%}", f"{work:.2f}×", f"{waiting:.0%}", check]
            simulated.append([name, run.ranks, *times, *quality])
    quality = ["F", "Q", "Q against one rank"]
    header = ["Seconds", "µs a sample", "Last level's samples a unit"]
    print_table("Real ranks", ["Map", "Ranks", *header, *quality], real)
    header = ["Seconds", "Efficiency", "Work against one rank", "Waiting", "Simulated / real seconds"]
    print_table("Simulated ranks", ["Map", "Ranks", *header, *quality], simulated)


def _speed_up(results: Path) -> None:
    rows = []
    for run in read_runs(results, "speed-up").itertuples():
        ratios = [run.alone / run.together, run.ranks * run.alone / run.side_by_side]
        ratios += [run.delayed / run.together, run.ordered / run.together]
        cells = [f"{np.median(some):.2f}× ({some.min():.2f} to {some.max():.2f})" for some in ratios]
        rows.append([f"{run.dataset} {run.side}×{run.side}", run.rounds, *cells])
    header = ["Speed-up", "Of two independent jobs", "Time with 1 ms a message", "Time with `--reproducible`"]
    print_table("Two ranks against one", ["Map", "Rounds", *header], rows)


def _hindered(runs: pd.DataFrame) -> None:
    rows = []
    for name, run in _each(runs[(runs["mode"] != "asynchronous") | (runs.slowdown > 1) | (runs.latency > 0)]):
        usual = _find(runs, run)
        locked = _find(runs, run, mode="lock-step", slowdown=run.slowdown, latency=run.latency)
        hindrances = [f"one rank {run.slowdown}× slower"] * (run.slowdown > 1)
        hindrances += [f"{1e3 * run.latency:g} ms a message"] * (run.latency > 0)
        changes = [
            _shown(_ratio(run, usual, key) - 1, "{:+.1%}") for key in ("seconds", "quantization_error")
        ]
        gain = np.nan if run["mode"] == "lock-step" else 1 / _ratio(run, locked, "seconds")
        hindrance = ", ".join(hindrances) or "none"
        rows.append([name, hindrance, run["mode"], f"{run.seconds:.3g}", *changes, _shown(gain, "{:.2f}×")])
    header = ["Seconds", "Time against unhindered", "Q against unhindered", "Throughput against lock-step"]
    print_table("Two ranks, hindered", ["Map", "Hindrance", "Mode", *header], rows)


def _quality_against(runs: pd.DataFrame, problem: list[str], varied: str) -> Iterator[list[Any]]:
    """Each run's mean Q, and how far it is from that of the first value of ``varied``."""
    for _, same in runs.groupby(problem) if not runs.empty else ():
        errors = same.set_index(varied).quantization_errors.sort_index()
        for value, seeds in errors.items():
            change = f"{seeds.mean() / errors.iloc[0].mean() - 1:+.1%}" if value != errors.index[0] else ""
            first = same.iloc[0]
            rows = f", {first.rows:.0f} rows" if pd.notna(first.get("rows")) else ""
            name = f"{first.dataset} {first.side}×{first.side}{rows}"
            yield [name, first[problem[-1]], value, len(seeds), f"{seeds.mean():.3f}", change]


def _guarantees(results: Path) -> None:
    rows = _quality_against(read_runs(results, "rank-counts"), [*_SAME_PROBLEM, "kind"], "ranks")
    print_table("Any number of ranks", ["Map", "Kind", "Ranks", "Seeds", "Q", "Against one rank"], rows)
    rows = _quality_against(read_runs(results, "sorted-rows"), [*_SAME_PROBLEM, "ranks"], "arrangement")
    print_table("Rows sorted by class", ["Map", "Ranks", "Rows", "Seeds", "Q", "Against shuffled"], rows)
    print_table(
        "One seed under random delays",
        ["Map", "Ranks", "`--reproducible`", "Runs", "Different maps"],
        [
            [
                f"{run.dataset} {run.side}×{run.side}",
                run.ranks,
                "yes" if run.reproducible else "no",
                run.runs,
                run.different_maps,
            ]
            for run in read_runs(results, "repeats").itertuples()
        ],
    )
    print_table(
        "Memory under a cap, in MB",
        ["Map", "Ranks", "Input", "Cap a rank", "Peak resident"],
        [
            [f"{run.dataset} {run.side}×{run.side}", run.ranks]
            + [f"{size / 1e6:,.0f}" for size in (run.input_bytes, run.allowance_bytes, run.peak_bytes)]
            for run in read_runs(results, "memory").itertuples()
        ],
    )
    print_table(
        "The bare command with a cold cache",
        ["Ranks", "Cores", "Seconds"],
        [
            [run.ranks, run.machine_cores, f"{run.seconds:.0f}"]
            for run in read_runs(results, "bare-command").itertuples()
        ],
    )


@click.command()
@results_argument
def main(results: Path) -> None:
    """Print the tables of whichever runs RESULTS holds, as Markdown."""
    _speed_up(results)
    if not (runs := read_runs(results, "scaling")).empty:
        _unhindered(runs)
        _hindered(runs)
    _guarantees(results)


if __name__ == "__main__":
    main()
