"""One self-contained HTML page about a map.

Invariants
----------
- The page loads nothing, and its content security policy lets only its own script run.
- Users' text enters it HTML-escaped, or as JSON in which no "<" is left.
- A value is shown to five significant digits or more, whatever its feature's offset and scale.
"""

import base64
import hashlib
import html
import io
import json
import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from matplotlib import colormaps

from afm_mpi.mapfile import Map
from afm_mpi.pictures.cells import corners, extent, row_pitch
from afm_mpi.pictures.features import named_features, planes, varied_features
from afm_mpi.pictures.history import plot_history
from afm_mpi.pictures.layers import NOTHING, Classes, Layer, Quantity, kinds_held, layer
from afm_mpi.pictures.plots import USUAL_PLANES
from afm_mpi.runtime.errors import InputError
from afm_mpi.settings import RULES

# What a browser still opens in seconds: a page of about 200 MB, and a table that follows the pointer.
MOST_WEIGHTS = 1 << 25
MOST_FEATURES = 4096
MOST_UNITS = 1 << 22

_FACTS = {"umatrix": "U-matrix", "hits": "Hits", "labels": "Label", "clusters": "Cluster"}


def write_report(som: Map, path: str | Path, title: str = "Map", features: Sequence[str | int] = ()) -> None:
    """Write a page on which pointing at a unit shows its weights, hits and label.

    Parameters
    ----------
    features
        Names, or numbers from 0. By default all or, past the page's limits, those that vary most.
    """
    if som.lattice.units > MOST_UNITS:
        raise InputError(f"a report holds at most {MOST_UNITS:,} units, not {som.lattice.units:,}: use plot")
    room = min(MOST_FEATURES, MOST_WEIGHTS // som.lattice.units)
    chosen = named_features(som, features)
    if len(chosen) > room:
        raise InputError(f"a report of this map holds at most {room} features, not {len(chosen)}")
    held = chosen or varied_features(som, room)
    pictured = chosen[:USUAL_PLANES] or varied_features(som, min(room, USUAL_PLANES))
    kinds = kinds_held(som)
    layers: list[Layer] = [*(layer(som, kind) for kind in kinds), *planes(som, held)]
    described = [_describe(each) | {"array": number} for number, each in enumerate(layers)]
    description = {
        **_geometry(som),
        "layers": [entry | {"fact": _FACTS[kind]} for entry, kind in zip(described, kinds, strict=False)],
        "features": described[len(kinds) :],
        "planes": [held.index(feature) for feature in pictured],
        "tile": _tile(som, layers[len(kinds) :]) if held == list(range(som.features)) else None,
        "nothing": NOTHING[:3],
        "ramps": {each.ramp: _ramp(each.ramp) for each in layers if isinstance(each, Quantity)},
    }
    script = _asset("report_drawing.js") + _asset("report_controls.js")
    parts = {
        "title": html.escape(title),
        "summary": _summary(som),
        "features_note": _selection(len(held), som.features, bool(chosen)),
        "planes_note": _selection(len(pictured), som.features, bool(chosen)),
        "training": _training(som),
        "description": json.dumps(description, separators=(",", ":")).replace("<", "\\u003c"),
        "style": _asset("report.css"),
        "script": script,
        "script_hash": _base64(hashlib.sha256(script.encode()).digest()),
    }
    before, after = (Template(part).substitute(parts) for part in _asset("report.html").split("$arrays"))
    with open(path, "w", encoding="utf-8", errors="replace") as page:
        page.write(before)
        for each, entry in zip(layers, described, strict=True):
            stored = ((each.values.astype(np.float64) - entry["origin"]) / entry["step"]).astype("<f4")
            page.write(f'<script type="text/plain" id="array-{entry["array"]}">{_base64(stored)}</script>\n')
        page.write(after)


def _asset(name: str) -> str:
    return files("afm_mpi.pictures").joinpath(name).read_text(encoding="utf-8")


def _base64(data: Any) -> str:
    return base64.b64encode(data).decode()


def _ramp(name: str) -> list[list[int]]:
    return colormaps[name](np.arange(256), bytes=True)[:, :3].tolist()


def _geometry(som: Map) -> dict[str, Any]:
    lattice = som.lattice
    return {
        "rows": lattice.rows,
        "columns": lattice.columns,
        "pitch": row_pitch(lattice),
        "shift": 0.5 * lattice.hexagonal,
        "extent": extent(lattice),
        "corners": corners(lattice).tolist(),
    }


def _describe(layer: Layer) -> dict[str, Any]:
    """What the script needs to know of a layer, whose values are origin + step × a stored float32."""
    entry: dict[str, Any] = {"title": layer.title, "origin": 0, "step": 1}
    if isinstance(layer, Classes):
        colours = layer.class_colours[:, :3].tolist()
        return entry | {"names": layer.names, "colours": colours, "inks": layer.inks(), "note": layer.note}
    entry |= {"ramp": layer.ramp, "meaning": layer.meaning, "blank_zero": layer.blank_zero, "digits": 15}
    entry |= dict(zip(("low", "high", "below", "above"), (*layer.limits, *layer.beyond()), strict=True))
    if layer.values.dtype.kind == "f" and layer.shown.any():
        least, most = float(np.nanmin(layer.values)), float(np.nanmax(layer.values))
        # Measured from the end nearest to zero, float32 is exact enough for a value and for the spread.
        entry["origin"] = origin = min(max(0.0, least), most)
        entry["step"] = (most - least) or 1
        leading = int(math.log10(max(1, abs(origin) / (most - least)))) if most > least else 15
        entry["digits"] = min(5 + leading, np.finfo(layer.values.dtype).precision)
    return entry


def _tile(som: Map, features: Sequence[Layer]) -> dict[str, Any] | None:
    """How to show a unit's weights as an image, if they may be one."""
    side = math.isqrt(som.features)
    if side < 8 or side * side != som.features:
        return None
    low, high = min(plane.values.min() for plane in features), max(plane.values.max() for plane in features)
    return {"side": side, "low": float(low), "high": float(high)}


def _selection(shown: int, features: int, chosen: bool) -> str:
    if shown == features:
        return ""
    return f"{shown:,} of {features:,} features" + ("" if chosen else ", those that vary most")


def _summary(som: Map) -> str:
    lattice = som.lattice
    cells = ("hexagonal" if lattice.hexagonal else "square") + (", on a torus" if lattice.toroidal else "")
    facts = [f"{lattice.rows} × {lattice.columns} units ({cells})", f"{som.features:,} features"]
    if som.hits is not None:
        facts.append(f"{som.hits.sum():,} samples")
    if som.classes:
        facts.append(f"{len(som.classes):,} classes")
    return " · ".join([*facts, f"{som.space.metric} distance"])


def _training(som: Map) -> str:
    """The section on how the map was made, if it was trained here."""
    if not som.history:
        return ""
    image = io.BytesIO()
    plot_history(som).savefig(image, format="png")
    settings = "".join(
        f"<dt>{name.replace('_', ' ')}</dt><dd>{html.escape(_spoken(value))}</dd>"
        for name, value in som.settings.as_dict().items()
        if value not in (None, []) and (som.settings.preset == "paper" or not RULES[name].paper)
    )
    return (
        '<section class="card wide"><h2>Training</h2>'
        f'<img alt="Charts of the run" src="data:image/png;base64,{_base64(image.getvalue())}">'
        f'<h3>Settings</h3><dl id="settings">{settings}</dl></section>'
    )


def _spoken(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
