"""The paper's Algorithm 1, one hop and one firing at a time. It shares no code with the engine."""

import math
import random

import numpy as np


def literal_afm(rows, side, samples, exploration, far_count, cascade_size, cascade_decay, seed):
    """Return the weights, each sample's firings and updates, and whether each search missed."""
    chance, arrays = random.Random(seed), np.random.default_rng(seed)
    units = side * side
    places = np.array([divmod(unit, side) for unit in range(units)])
    apart = np.abs(places[:, None] - places).sum(axis=2)
    near = [np.flatnonzero(row == 1).tolist() for row in apart]
    odds = (apart > 0) / np.maximum(apart, 1)
    far = [arrays.choice(units, far_count, replace=False, p=row / row.sum()).tolist() for row in odds]
    weights = arrays.uniform(rows.min(axis=0), rows.max(axis=0), (units, rows.shape[1]))
    grains = [0] * units
    firings, updates, missed = [0] * samples, [1] * samples, []

    def search(distance):
        best = holder = chance.randrange(units)
        for _ in range(round(exploration * units)):
            holder = chance.choice([*far[holder], holder])
            if distance[holder] < distance[best]:
                best = holder
        while True:
            neighbour = min(near[best] + far[best], key=distance.__getitem__)
            if distance[neighbour] >= distance[best]:
                return best
            best = neighbour

    def drive(unit, index):
        time = index / samples
        if chance.random() < (1 - 1 / math.sqrt(cascade_size * units)) * (1 - time) ** (
            cascade_decay / units
        ):
            grains[unit] += 1
        if grains[unit] >= 4:
            grains[unit] = 0
            firings[index] += 1
            for neighbour in near[unit]:
                rate = (1 + math.tanh((0.5 - time) / 0.5)) / 2
                weights[neighbour] += rate * (weights[unit] - weights[neighbour])
                updates[index] += 1
                drive(neighbour, index)

    for index in range(samples):
        sample = rows[chance.randrange(len(rows))]
        distance = ((weights - sample) ** 2).sum(axis=1).tolist()
        winner = search(distance)
        missed.append(distance[winner] > min(distance))
        weights[winner] += 0.05 * (sample - weights[winner])
        drive(winner, index)
    return weights, np.array(firings), np.array(updates), np.array(missed)
