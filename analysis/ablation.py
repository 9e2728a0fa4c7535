"""What each part of the default recipe earns, from the results of jobs/ablation.py."""

from pathlib import Path

import click
import numpy as np

from analysis.runs import read_runs
from analysis.style import IDEAL, analysis_options, figure, legend_above, print_table, spread

_PARTS = ["levels", "sharing", "cascades", "sketch", "routing"]
_COLUMNS = {"seconds": "Seconds", "quantization_error": "Q", "topographic_error_8": "T8", "order": "Order"}


@click.command()
@analysis_options
def main(results: Path, figures: Path) -> None:
    """Draw the change that leaving out each part makes, and print the table as Markdown."""
    runs = read_runs(results, "ablation")
    if runs.empty:
        raise click.UsageError(f"{results} holds no ablation; run python -m jobs.ablation")
    cases = runs.groupby(["dataset", "side"])
    rows = []
    with figure(figures / "ablation.png", 2, 2) as panels:
        for place, ((dataset, side), case) in enumerate(cases):
            name = f"{dataset} {side}×{side}"
            means = case.groupby("without")[list(_COLUMNS)].mean().reindex(["nothing", *_PARTS])
            ratios, changes = means / means.loc["nothing"], means - means.loc["nothing"]
            shown = (
                ratios.seconds,
                100 * (ratios.quantization_error - 1),
                changes.topographic_error_8,
                changes.order,
            )
            for axes, values in zip(panels, shown, strict=True):
                heights = np.arange(len(_PARTS)) + (place - (len(cases) - 1) / 2) * 0.18
                axes.plot(values[_PARTS], heights, "os^D"[place % 4], label=name)
            for part in means.dropna().index:
                same = case[case.without == part]
                rows.append([name, part, *(spread(same[column], 3) for column in _COLUMNS)])
        labels = ("time, over the whole recipe's", "change in Q, %", "change in T8", "change in order")
        for axes, label, unchanged in zip(panels, labels, (1, 0, 0, 0), strict=True):
            axes.axvline(unchanged, **IDEAL)
            axes.set_yticks(range(len(_PARTS)), [f"without {part}" for part in _PARTS])
            axes.set(xlabel=label, ylim=(len(_PARTS) - 0.5, -0.5))
        panels[0].set_xscale("log", base=2)
        panels[0].xaxis.set_major_formatter("{x:g}")
        legend_above(panels[0])
    print_table("Ablation", ["Map", "Without", *_COLUMNS.values()], rows)


if __name__ == "__main__":
    main()
