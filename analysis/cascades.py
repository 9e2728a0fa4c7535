"""Cascade statistics from a run's history: the paper's Figure 3, and the comparison with a sandpile."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.style import figure, print_table, shades, spread

_TOP = 1e-3


def bin_sizes(edges: np.ndarray) -> np.ndarray:
    """The middle of the whole numbers in each bin."""
    return (edges[:-1] + edges[1:] - 1) / 2


def top_mean(counts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each window's histogram, the mean size of the largest thousandth of the cascades."""
    wanted = np.maximum(counts.sum(axis=1, keepdims=True) * _TOP, 1)
    larger = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1] - counts
    taken = np.clip(wanted - larger, 0, counts)
    return taken @ bin_sizes(edges) / wanted[:, 0]


def density(counts: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sizes, and the probability of each among the cascades of at least one firing."""
    seen = (edges[:-1] > 0) & (counts > 0)
    return bin_sizes(edges)[seen], counts[seen] / np.diff(edges)[seen] / counts[seen].sum()


def power_law_exponent(sizes: np.ndarray, probabilities: np.ndarray, units: int) -> float:
    """τ of P(a) ~ a^−τ, fitted from 4 firings to a quarter of the map, before the edges cut it off."""
    fitted = (sizes >= 4) & (sizes <= units / 4)
    return -float(np.polyfit(np.log(sizes[fitted]), np.log(probabilities[fitted]), 1)[0])


def show_cascades_over_training(runs: pd.DataFrame, figures: Path) -> None:
    """Figure 3."""
    rows = []
    with figure(figures / "afm-cascade-sizes.png") as (axes,):
        for (side, same), colour in zip(runs.groupby("side"), shades(runs.side.nunique()), strict=True):
            curves = np.array([top_mean(run.cascade_counts, run.cascade_edges) for run in same.itertuples()])
            curves /= side**2
            axes.plot(
                np.linspace(0.005, 0.995, curves.shape[1]), curves.mean(axis=0), color=colour, label=side**2
            )
            parts = (curves[:, 5:15], curves[:, 45:55], curves[:, 85:95])
            rows.append([side**2, *(spread(pd.Series(part.mean(axis=1)), 4) for part in parts)])
        axes.set(
            xlabel="share of training done", ylabel="largest 0.1% of cascades, firings / N", ylim=(0, None)
        )
        axes.legend(title="N", loc="upper left", bbox_to_anchor=(1, 1))
    print_table(
        "Figure 3: the largest 0.1% of cascades, firings / N", ["N", "At 10%", "At 50%", "At 90%"], rows
    )


def show_sandpile(runs: pd.DataFrame, plain: pd.Series, figures: Path) -> None:
    """Cascade sizes at p = 1 beside a plain sandpile's, without the first tenth, which fills the map."""
    edges, units = max(runs.cascade_edges, key=len), plain.side**2
    series = {"plain sandpile": (np.histogram(plain.avalanches, edges)[0], edges, plain.avalanches.mean())}
    for run in runs.itertuples():
        filled = slice(len(run.samples) // 10, None)
        mean = run.firings[filled].sum() / run.samples[filled].sum()
        series[f"afm-mpi, {run.dataset}"] = run.cascade_counts[filled].sum(axis=0), run.cascade_edges, mean
    rows = []
    with figure(figures / "afm-sandpile.png") as (axes,):
        for (name, (counts, edges, mean)), marker in zip(series.items(), "o+x", strict=False):
            sizes, probabilities = density(counts, edges)
            axes.loglog(sizes, probabilities, marker, label=name)
            rows.append(
                [name, units, f"{power_law_exponent(sizes, probabilities, units):.2f}", f"{mean:.1f}"]
            )
        axes.set(xlabel="firings in a cascade", ylabel="probability")
        axes.legend()
    print_table("Cascade sizes at p = 1", ["Model", "N", "Exponent τ", "Mean firings a sample"], rows)
