"""Maps made by hand, so that tests know what every unit holds."""

from dataclasses import replace

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map

AWKWARD = (
    "<script>alert(1)</script>",
    "$x$",
    "=1+1",
    r"$\frac$",
    "_hidden",
    'a, "b"',
    "</script><!--",
    "$title ${arrays}",
    "größe",
)


def addressed_map(rows, columns, hexagonal=False, toroidal=False):
    """Unit (r, c) is [r, c]. The last unit alone has hits, the label "here" and cluster 1."""
    last = np.zeros((rows, columns), np.int32)
    last[-1, -1] = 1
    return Map(
        Lattice(rows, columns, hexagonal, toroidal),
        np.stack(np.indices((rows, columns), np.float32), axis=-1),
        feature_names=("down", "across"),
        hits=7 * last,
        umatrix=0.5 + last,
        classes=("elsewhere", "here"),
        labels=last,
        clusters=last,
    )


def awkward_map():
    """A 3×3 map whose nine labels, and nine features, are texts that some program would act on."""
    return replace(
        addressed_map(3, 3),
        weights=np.eye(9).reshape(3, 3, 9),
        space=None,
        feature_names=AWKWARD,
        classes=AWKWARD,
        labels=np.arange(9).reshape(3, 3),
    )


def wavy_map(rows, columns, features, classes=5, hexagonal=False):
    """Smooth weights, and classes that form patches, as after training."""
    random = np.random.default_rng(0)
    places = np.stack(np.indices((rows, columns)), axis=-1) / max(rows, columns)
    weights = np.sin(places @ random.normal(0, 5, (2, features)) + random.uniform(0, 6, features))
    seeds = places.reshape(-1, 2)[random.choice(rows * columns, classes, replace=False)]
    labels = (2 * places @ seeds.T - (seeds**2).sum(axis=1)).argmax(axis=-1)
    return Map(
        Lattice(rows, columns, hexagonal),
        weights.astype(np.float32),
        feature_names=tuple(f"wave {feature}" for feature in range(features)),
        hits=random.poisson(3, (rows, columns)),
        umatrix=np.abs(weights[..., 0] * weights[..., -1]),
        classes=tuple(f"class {code}" for code in range(classes)),
        labels=labels,
        clusters=labels % 4,
    )
