"""What a unit does with a record: adaptation, sharing, drive, firing and cascades.

Invariants
----------
- Each sample adapts its winner once, and each firing adapts each near neighbour once: at once
  within the strip, or else by a record in the outbox.
- A unit waits on the stack, once, exactly while it holds at least θ grains. Firing takes θ grains, so
  that grains which come meanwhile are kept, as if the unit had fired and reset at once.
- A record is taken up only when the stack is empty, so all units on it belong to one cascade.
- When the outbox is full, work stops at a point from which it can go on.
"""

from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.chance import random_fraction
from afm_mpi.runtime.kernels import expanded, inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, gap, lane_sum, lesser, load, splat, store
from afm_mpi.units.records import FIRE, SHARE, SPENT, WIN, Layout, Record, address_of, record_at
from afm_mpi.units.strip import Units, copy_unit
from afm_mpi.units.tally import FIRINGS, SAMPLES, UPDATES, Tally, count_cascade, window_of

SAMPLE_RATE, CASCADE_RATE, DRIVE, SHARED_RATE = range(4)  # columns of Activity.rates; the last, one a link

STATE = np.dtype(
    [
        ("posted", np.int64),  # records in the outbox
        ("fragments", np.int64),
        ("waiting", np.int64),  # units on the stack
        ("index", np.int64),  # from here on, of the running cascade
        ("home", np.int64),
        ("firings", np.int64),
        ("updates", np.int64),
        ("crossed", np.int64),
    ]
)


class Activity(NamedTuple):
    """The rules and the working memory of one rank's units, for one stage of training.

    Attributes
    ----------
    rates
        A row for each of equal spans of the stage, which begins with sample `first_index`.
    averaging
        Take the rates for samples as weights in a running mean: a unit adds each to its mass, and moves by
        the weight's part of that mass. So a unit that is seldom hit takes long steps.
    boosts
        Empty, or for each feature a factor on the steps towards samples.
    spherical
        Keep weights of unit length.
    outbox
        A table for the records that units send to other strips.
    found
        A sample with index −1 − i is a probe: it adapts nothing, and its unit is noted in `found[i]`.
    """

    rates: np.ndarray
    first_index: int
    spans_a_sample: float
    threshold: int
    averaging: bool
    boosts: np.ndarray
    spherical: bool
    random: np.ndarray
    state: np.ndarray
    stack: np.ndarray
    layout: Layout
    outbox: np.ndarray
    fragments: np.ndarray
    found: np.ndarray
    tally: Tally


@inlined
def _pull_row(table: np.ndarray, row: int, towards: np.ndarray, place: int, rate: np.float32) -> None:
    """Equations 3 and 4: w ← w + l (s − w), over the values that s has."""
    width = table.shape[1]
    for column in range(0, width, LANES):
        weights = load(table, row * width + column)
        store(
            table, row * width + column, weights + splat(rate) * gap(load(towards, place + column), weights)
        )


@inlined
def _scale_row(table: np.ndarray, row: int, factor: np.float32) -> None:
    for place in range(row * table.shape[1], (row + 1) * table.shape[1], LANES):
        store(table, place, load(table, place) * splat(factor))


@inlined
def _normalise(units: Units, slot: int) -> None:
    features = units.rest if units.rest.shape[1] else units.keys
    squares = splat(0.0)
    for place in range(slot * features.shape[1], (slot + 1) * features.shape[1], LANES):
        squares = squares + load(features, place) * load(features, place)
    if lane_sum(squares) > 0:
        factor = np.float32(1) / np.sqrt(lane_sum(squares))
        _scale_row(units.keys, slot, factor)
        _scale_row(units.rest, slot, factor)


@lean_kernel
def normalise_all(units: Units, slots: np.ndarray) -> None:
    """Give the units in some slots unit length."""
    for slot in slots:
        _normalise(units, slot)


@inlined
def _pull(
    units: Units, activity: Activity, slot: int, vector: np.ndarray, rate: np.float32, sample: bool
) -> None:
    """Move a unit towards a sample, or else towards a unit that fired."""
    if sample and activity.averaging:
        units.masses[slot] += rate
        rate /= units.masses[slot]
    features, place = units.keys, 0
    if units.rest.shape[1]:
        _pull_row(units.keys, slot, vector, 0, rate)
        features, place = units.rest, units.keys.shape[1]
    if sample and len(activity.boosts):
        for column in range(0, features.shape[1], LANES):
            own = slot * features.shape[1] + column
            rates = lesser(splat(rate) * load(activity.boosts, column), splat(1.0))
            store(
                features,
                own,
                load(features, own) + rates * gap(load(vector, place + column), load(features, own)),
            )
    else:
        _pull_row(features, slot, vector, place, rate)
    if activity.spherical:
        _normalise(units, slot)


@inlined
def _drive(units: Units, activity: Activity, slot: int, probability: np.float32) -> None:
    """A unit that has adapted gains a grain with probability p_i, and is due to fire at θ grains."""
    gained = random_fraction(activity.random) < probability
    units.grains[slot] += gained
    state = activity.state[0]
    activity.stack[state.waiting] = slot  # without a branch, which chance would make unpredictable
    state.waiting += gained & (units.grains[slot] == activity.threshold)


@expanded
def _post(units: Units, activity: Activity, kind: int, neighbour: int) -> Record:
    """Address the next record of the outbox."""
    state = activity.state[0]
    record = record_at(activity.layout, address_of(activity.outbox, state.posted))
    head = record.head
    head.index, head.home, head.kind = state.index, state.home, kind
    head.slot, head.to = neighbour, units.tile_owners[neighbour // LANES]
    state.posted += 1
    return record


@inlined
def _span(activity: Activity, index: int) -> int:
    return int((index - activity.first_index + 0.5) * activity.spans_a_sample)


@inlined
def settle(units: Units, activity: Activity) -> bool:
    """Run the cascade, if there is one, to its end in this strip. Tell whether a record may be taken up."""
    state: Any = activity.state[0]
    room = len(activity.outbox) - units.near.shape[1]
    while state.waiting and state.posted <= room:
        slot = activity.stack[state.waiting - 1]
        units.grains[slot] -= activity.threshold
        state.waiting -= units.grains[slot] < activity.threshold
        state.firings += 1
        span = _span(activity, state.index)
        rate = activity.rates[span, CASCADE_RATE]
        for link in range(units.degree):
            neighbour = units.near[slot, link]
            own = neighbour - units.first_slot
            if 0 <= own < len(units.keys):
                _pull_row(units.keys, own, units.keys, slot * units.keys.shape[1], rate)
                _pull_row(units.rest, own, units.rest, slot * units.rest.shape[1], rate)
                if activity.spherical:
                    _normalise(units, own)
                _drive(units, activity, own, activity.rates[span, DRIVE])
                state.updates += 1
            elif neighbour >= 0:
                copy_unit(units, slot, _post(units, activity, FIRE, neighbour).vector)
                state.crossed = 1
    if state.waiting:
        return False
    if state.firings or state.updates:
        window = window_of(activity.tally, state.index)
        activity.tally.sums[window, FIRINGS] += state.firings
        activity.tally.sums[window, UPDATES] += state.updates
        if state.crossed:
            fragment = activity.fragments[state.fragments]
            fragment.index, fragment.home = state.index, state.home
            fragment.firings, fragment.updates = state.firings, state.updates
            state.fragments += 1
        else:
            count_cascade(activity.tally, state.index, state.firings, state.updates)
        state.firings = state.updates = state.crossed = 0
    return state.posted <= room and state.fragments < len(activity.fragments)


@inlined
def apply(units: Units, activity: Activity, record: Record) -> None:
    """Spend a record that has reached its unit. `settle` must have allowed it, and must follow."""
    head = record.head
    head.to = SPENT
    if head.index < 0:
        activity.found[-1 - head.index] = head.slot
        return
    state: Any = activity.state[0]
    state.index, state.home = head.index, head.home if head.kind == FIRE else units.rank
    slot, span = head.slot - units.first_slot, _span(activity, head.index)
    column = (
        SAMPLE_RATE
        if head.kind == WIN
        else SHARED_RATE + head.progress
        if head.kind == SHARE
        else CASCADE_RATE
    )
    _pull(units, activity, slot, record.vector, activity.rates[span, column], head.kind != FIRE)
    if head.kind != SHARE:
        _drive(units, activity, slot, activity.rates[span, DRIVE])
    if head.kind == FIRE:
        state.updates = state.crossed = 1
        return
    updates = 1
    if head.kind == WIN:
        for link in range(activity.rates.shape[1] - SHARED_RATE):
            rate = activity.rates[span, SHARED_RATE + link]
            if rate == 0:
                break
            neighbour = units.near[slot, link]
            own = neighbour - units.first_slot
            if 0 <= own < len(units.keys):
                _pull(units, activity, own, record.vector, rate, True)
                updates += 1
            elif neighbour >= 0:
                posted = _post(units, activity, SHARE, neighbour)
                posted.head.progress = link
                for cell in range(0, len(record.vector), LANES):
                    store(posted.vector, cell, load(record.vector, cell))
    window = window_of(activity.tally, head.index)
    activity.tally.sums[window, SAMPLES] += head.kind == WIN
    activity.tally.sums[window, UPDATES] += updates
