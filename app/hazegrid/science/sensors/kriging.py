"""Simple kriging from the nearest sites, whose noise differs from period to period."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Floats, Ints, Table
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.sensors.reporting import Near

# The farthest of the sites fade out, so that a map has no edge where one takes another's place.
_FADING_SHARE = 0.25


class Kriged(NamedTuple):
    """Each is (places, periods)."""

    mean: Floats
    scatter: Floats
    """The root mean square of the sites' values about `mean`, by their weights."""


@dataclass(frozen=True)
class Residuals:
    """Values about zero, whose correlation falls to under a half at `range_km`."""

    points: Floats
    values: Table
    noise: Table
    """As a share of the field's variance."""
    range_km: float
    reach_km: float

    def at(self, points: Floats, near: Near, periods: Ints) -> Kriged:
        """`periods` has their indexes: a row for each point, or one for all."""
        scales = self.range_km / RADIUS_KM, self.reach_km / RADIUS_KM
        return Kriged(*_krige(self.points, self.values, self.noise, *scales, points, near, periods))


@compiled.inline
def _chord(a: Floats, i: int, b: Floats, j: int) -> Any:
    return np.sqrt((a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 + (a[i, 2] - b[j, 2]) ** 2)


@compiled.inline
def _correlation(ranges: float) -> float:
    """Most of it fades slowly. A part, as from a street or a valley, is gone far sooner."""
    return 0.85 / (1 + ranges) + 0.15 / (1 + 30 * ranges)


@compiled.loop
def nearest_km(sites: Floats, points: Floats, near: Near) -> Floats:
    """Return the km to the first of each place's near sites, or infinity if it has none."""
    km = np.full(near.shape[:2], np.inf)
    for place, column in np.ndindex(km.shape):
        if near[place, column, 0] >= 0:
            chord = _chord(sites, near[place, column, 0], points, place)
            km[place, column] = 2 * RADIUS_KM * np.arcsin(chord / 2)
    return km


@compiled.approximate
def _krige(
    sites: Floats,
    values: Table,
    noise: Table,
    scale: float,
    reach: float,
    points: Floats,
    near: Near,
    periods: Ints,
) -> Floats:
    most = near.shape[2] - 1  # the last one only marks where the others have faded out
    bands, known = np.empty((2, *near.shape[:2])), np.full(most + 1, -2)
    among, factor = np.empty((most, most)), np.empty((most, most))
    to_place, fading, weights = np.empty(most), np.empty(most), np.empty(most)
    count = 0
    for place in range(len(points)):
        for column, period in enumerate(periods[place % len(periods)]):
            chosen, is_new = near[place, column], column == 0
            for i in range(most + 1):
                is_new |= chosen[i] != known[i]
                known[i] = chosen[i]
            if is_new:
                edge = reach if chosen[most] < 0 else _chord(sites, chosen[most], points, place)
                count = 0
                while count < most and chosen[count] >= 0:
                    away = _chord(sites, chosen[count], points, place)
                    inside = (1 - away / (edge + 1e-9)) / _FADING_SHARE
                    to_place[count] = _correlation(away / scale)
                    fading[count] = 1 / min(max(inside, 1e-4), 1.0) ** 2 - 1
                    for j in range(count):
                        apart = _chord(sites, chosen[count], sites, chosen[j])
                        among[count, j] = _correlation(apart / scale)
                    count += 1
            # Cholesky's factor, with the inverses on its diagonal, and then the two substitutions.
            for i in range(count):
                rest, weight = 1 + noise[chosen[i], period] + fading[i], to_place[i]
                for j in range(i):
                    entry = among[i, j]
                    for k in range(j):
                        entry -= factor[i, k] * factor[j, k]
                    factor[i, j] = entry = entry * factor[j, j]
                    rest, weight = rest - entry * entry, weight - entry * weights[j]
                factor[i, i] = 1 / np.sqrt(rest)
                weights[i] = weight * factor[i, i]
            mean = total = first = second = 0.0
            for i in range(count - 1, -1, -1):
                weight = weights[i] * factor[i, i]
                for j in range(i):
                    weights[j] -= weight * factor[i, j]
                value, share = values[chosen[i], period], max(weight, 0.0)
                mean, total = mean + weight * value, total + share
                first, second = first + share * value, second + share * value * value
            squares = second - 2 * mean * first + mean * mean * total
            bands[0, place, column], bands[1, place, column] = mean, np.sqrt(max(squares, 0.0))
    return bands
