"""The principal axes of the data, and how many of them a search needs.

Each rank brings a probe of its own samples. Subspace iteration sums their products link by link, and
rank 0 does the small factorisations, so that all ranks hold the very same axes.
"""

import operator
from dataclasses import dataclass, replace

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import aligned
from afm_mpi.runtime.together import from_root, to_root, total
from afm_mpi.samples.feed import Feed
from afm_mpi.samples.frame import Frame, fill_gaps

START_AXES = 4  # two for a plane, four for a torus

_PROBE_ROWS, _LEAST_PROBE_ROWS = 2048, 512  # in all, and a rank
_PROBE_CELLS = 1 << 22
_SPARE_AXES = 8
_ITERATIONS = 2
_WIDTHS = ((48, 64), (96, 128, 192))  # the wider axes are found only if the narrower fail
_EXCESS = 0.012  # the best few are compared in full, which wins most of this back


@dataclass(frozen=True, eq=False)
class Axes:
    """The data's mean and principal axes (columns, strongest first), and its deviation along each."""

    mean: np.ndarray
    directions: np.ndarray
    deviations: np.ndarray


async def find_axes(node: Node, feed: Feed, fraction: float, sketch: bool) -> tuple[Axes, Frame]:
    """The strongest axes, and the feed's frame with a sketch if one is wanted and serves.

    `fraction` is this rank's part of all samples.
    """
    frame, source = feed.frame, feed.share.source
    rows = min(max(_LEAST_PROBE_ROWS, round(_PROBE_ROWS * fraction)), max(16, _PROBE_CELLS // frame.width))
    probe = aligned(rows if fraction else 0, frame.width)
    feed.fill(probe, frame.width)
    gapped = probe.copy() if frame.gaps else probe
    if frame.gaps:
        fill_gaps(probe, source.features)
    weight = np.float32(fraction / rows)
    mean = await total(node, probe.sum(axis=0) * weight)
    probe -= mean
    random = np.random.default_rng(feed.share.seed)
    for group in _WIDTHS if sketch and source.rows >= _LEAST_PROBE_ROWS else ():
        if widths := [width for width in group if 5 * width <= 2 * frame.width]:
            directions, deviations = await _iterate(node, probe, weight, widths[-1], random)
            excess = await total(node, fraction * _sketch_excess(gapped, probe, directions, widths))
            if (excess <= _EXCESS).any():
                axes = np.ascontiguousarray(directions[:, : widths[int(np.argmax(excess <= _EXCESS))]])
                sketched = replace(frame, axes=axes, base=mean - axes @ (mean @ axes))
                return Axes(mean, directions, deviations), sketched
    return Axes(mean, *await _iterate(node, probe, weight, START_AXES, random)), frame


async def _iterate(
    node: Node, probe: np.ndarray, weight: np.float32, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    width = probe.shape[1]
    exact = width <= 64
    basis = np.eye(width, dtype="f") if exact else random.standard_normal((width, count + _SPARE_AXES), "f")
    for _ in range(0 if exact else _ITERATIONS):
        image = await to_root(node, probe.T @ (probe @ basis * weight), operator.add)
        basis = await from_root(node, np.linalg.qr(image)[0] if node.rank == 0 else None)
    projected = probe @ basis
    covariance = await to_root(node, projected.T @ projected * weight, operator.add)
    found = None
    if node.rank == 0:
        variances, rotation = np.linalg.eigh(covariance)
        found = [basis @ rotation[:, ::-1][:, :count], np.sqrt(np.maximum(variances[::-1][:count], 0))]
    directions, deviations = await from_root(node, found)
    return directions, deviations


def _sketch_excess(
    rows: np.ndarray, probe: np.ndarray, directions: np.ndarray, widths: list[int]
) -> np.ndarray:
    """For each width, by what share a search on the sketch lengthens the way to the best of some trial units.

    Trial units are means of small groups of samples, as a map's are. Other samples search among them. Keys
    come from the probe, and true distances from the same rows with their gaps.
    """
    if not len(probe):
        return np.zeros(len(widths))
    queries = slice(min(256, len(probe) // 4))
    members = slice(queries.stop, min(1280, len(probe)))
    keys, seeds = probe[: members.stop] @ directions, probe[members][: (members.stop - members.start) // 8]
    groups = _distances(probe[members], seeds).argmin(axis=1) == np.arange(len(seeds))[:, None]
    groups = groups[groups.any(axis=1)].astype(np.float32)
    sizes = groups.sum(axis=1, keepdims=True)
    if rows is probe:
        units = groups @ probe[members] / sizes
        lengths = np.vecdot(units, units)
    else:
        present, rows = ~np.isnan(rows), np.nan_to_num(rows)
        units = groups @ rows[members] / np.maximum(groups @ present[members], 1)
        lengths = present[queries] @ np.square(units).T
    squares = lengths - 2 * (rows[queries] @ units.T) + np.vecdot(rows[queries], rows[queries])[:, None]
    true, unit_keys = np.sqrt(np.maximum(squares, 0)), groups @ keys[members] / sizes
    found = [_distances(keys[queries, :width], unit_keys[:, :width]).argmin(axis=1) for width in widths]
    best = true.min(axis=1).mean()
    return (true[np.arange(len(true)), found].mean(axis=1) - best) / (best or 1)


def _distances(samples: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Squared distances, less each sample's own squared length."""
    return np.vecdot(units, units) - 2 * (samples @ units.T)
