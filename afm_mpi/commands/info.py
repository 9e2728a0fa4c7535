"""``afm-mpi info``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afm_mpi.commands.scoring import aligned_lines, map_argument
from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options
from afm_mpi.settings import Settings

if TYPE_CHECKING:
    from afm_mpi.runtime.node import Node

_MOST_LISTED = 8


@click.command()
@map_argument
@job_options
def info(map_path: Path, as_json: bool) -> None:
    """Describe a map, and check its file for damage."""
    from afm_mpi.data.rows import ranges
    from afm_mpi.mapfile import open_map

    async def program(node: "Node") -> dict[str, Any]:
        with open_map(map_path) as som:
            for start, stop in ranges(som.lattice.units, som.features)[node.rank :: node.size]:
                som.unit_weights(start, stop)  # Reading checks the sums.
                await node.poll()
            stamp = som.weights.file.attrs
            return {
                "format_version": int(stamp["format_version"]),
                "versions": json.loads(stamp["versions"]),
                "rows": som.lattice.rows,
                "columns": som.lattice.columns,
                "features": som.features,
                "feature_names": som.feature_names,
                "dtype": som.weights.dtype.name,
                "classes": som.classes,
                "clusters": None if som.clusters is None else int(som.clusters.max()) + 1,
                "hits": None if som.hits is None else int(som.hits.sum()),
                "units_without_hits": None if som.hits is None else int((som.hits == 0).sum()),
                "samples": som.trained_samples,
                "train_seconds": som.train_seconds,
                "ranks": len(som.history.get("rank_units", ())) or None,
                "seed": som.settings.seed,
                "settings": som.settings.as_dict(),
            }

    results = run(program)
    report(results, _text(results), as_json)


def _text(results: dict[str, Any]) -> str:
    settings, usual = results["settings"], Settings().as_dict()
    geometry = f"{settings['lattice']}{', toroidal' * settings['toroidal']}"
    shown = ("shape", "lattice", "toroidal", "seed", "samples", "clusters")
    lines = {
        "map": f"{results['rows']}x{results['columns']}, {geometry}",
        "features": f"{results['features']:,} of {results['dtype']}{_listed(results['feature_names'])}",
        "classes": results["classes"] and f"{len(results['classes']):,}{_listed(results['classes'])}",
        **{
            name: results[name]
            for name in ("clusters", "hits", "units_without_hits", "samples", "train_seconds", "ranks")
        },
        "seed": None if results["seed"] is None else str(results["seed"]),
        "settings": ", ".join(
            f"{name} {value}"
            for name, value in settings.items()
            if name in ("preset", "metric", "scale") or (name not in shown and value != usual[name])
        ),
        "written_by": ", ".join(f"{name} {version}" for name, version in results["versions"].items()),
    }
    return aligned_lines({name: value for name, value in lines.items() if value is not None})


def _listed(names: tuple[str, ...] | None) -> str:
    if not names:
        return ""
    return ": " + ", ".join(map(repr, names[:_MOST_LISTED])) + ", ..." * (len(names) > _MOST_LISTED)
