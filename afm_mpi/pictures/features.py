"""Choosing among a map's features, and reading their planes without holding the whole map."""

import difflib
from collections.abc import Sequence

import numpy as np

from afm_mpi.mapfile import Map
from afm_mpi.pictures.layers import Quantity
from afm_mpi.runtime.errors import InputError


def named_features(som: Map, wanted: Sequence[str | int]) -> list[int]:
    """The places of features that are given by name, or by number from 0. A name comes first."""
    names = som.feature_names or ()
    places = []
    for feature in [wanted] if isinstance(wanted, str | int) else wanted:
        if feature in names:
            places.append(names.index(feature))
        elif str(feature).isdecimal() and int(feature) < som.features:
            places.append(int(feature))
        else:
            near = difflib.get_close_matches(str(feature), names, n=1)
            advice = f"did you mean {near[0]!r}?" if near else f"give a name, or 0 to {som.features - 1}"
            raise InputError(f"the map has no feature {feature!r}: {advice}")
    return list(dict.fromkeys(places))


def varied_features(som: Map, most: int) -> list[int]:
    """All features or, if there are too many, those whose weights vary most once scaled; in their order."""
    if som.features <= most:
        return list(range(som.features))
    # Deviations from one unit, and not their squares, which large offsets and scales would spoil.
    origin = som.unit_weights(0, 1).astype(np.float64)
    mean = origin + sum((slab - origin).sum(axis=0) for _, slab in som.slabs()) / som.lattice.units
    spread = sum(np.abs(slab - mean).sum(axis=0) for _, slab in som.slabs()) / som.space.scale
    return sorted(np.argsort(-spread, kind="stable")[:most].tolist())


def planes(som: Map, features: Sequence[int]) -> list[Quantity]:
    """The component planes of these features, in the data's own units."""
    values = np.empty((len(features), som.lattice.units), som.weights.dtype)
    for start, slab in som.slabs():
        values[:, start : start + len(slab)] = slab[:, features].T
    return [
        Quantity(som.feature_name(feature), plane.reshape(som.lattice.shape))
        for feature, plane in zip(features, values, strict=True)
    ]
