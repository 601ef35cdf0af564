"""Each sensor's record against its neighbours, and the weight that this gives it.

All is in logarithms above a shift, and no period draws on a later one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Bools, Floats, Ints, Table
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.sensors.reporting import Near, NearestReporting
from hazegrid.science.time.periods import Traits

LEAST_WEIGHT = 0.1
"""With less, a reading is set aside."""

_NEIGHBOURS, _REACH_KM = 8, 150
_USUAL_DIFFERENCE = 0.1
"""Between two sound sensors at one place."""
_BY_DISTANCE = 0.04
"""How that grows with the square root of the km between them."""
# The next three are multiples of the usual difference.
_MOST_COUNTED = 3.0
"""The most that one period counts against a record, so that a short plume is not a fault."""
_BAD_RECORD, _WILD = 1.7, 6.0
"""A record that halves a sensor's weight, and a single reading that does."""
_SENSOR_SHARE, _CLOSE_KM = 0.7, 1.5
"""The share of an offset that is the sensor's bias, and the km to its neighbours that halve it."""
_NEW_PERIODS = 2
_BOTTOM_OF_RANGE = 3


@dataclass(frozen=True)
class Record:
    """Each table has NaN where a sensor has no reading."""

    weight: Table
    """From 1, for a sensor with a long and good record, to 0."""
    difference: Table
    """From its neighbours. It is NaN without any."""
    offset: Table
    """The recent mean of that, which one wild reading does not move far."""
    bias: Table
    """The part of the offset that is taken to be the sensor's, and not its air's."""
    is_stuck: Bools

    @classmethod
    def of(
        cls, points: Floats, logs: Table, reported: Table, periods: Ints, traits: Traits
    ) -> "Record":
        """`points` and `logs` have the sensors, and then the monitors that `reported` lacks."""
        count, repeats = len(reported), traits.run + 1
        is_flat = _repeated(reported, periods, repeats, span := repeats + repeats // 2)
        # Clean air stays at the bottom of a sensor's range for long.
        is_stuck, present = is_flat & (reported > _BOTTOM_OF_RANGE), np.isfinite(logs)
        present[:count] &= ~is_stuck
        tables = np.empty((4, *reported.shape), np.float32)
        search = NearestReporting(points, present, _NEIGHBOURS + 1, _REACH_KM)
        for rows, near in search.in_all_periods(points[:count]):
            difference, usual, km = _against_neighbours(points, logs, rows.start, near, count)
            tables[:, rows] = _over_time(difference, usual, km, periods, traits.memory - span)
        weight, difference, offset, bias = tables
        is_stuck |= is_flat & (difference < -3 * _USUAL_DIFFERENCE)
        weight[is_stuck | (weight < LEAST_WEIGHT)] = 0
        tables[:, np.isnan(reported)] = np.nan
        return cls(weight, difference, offset, bias, is_stuck)


@compiled.loop
def _repeated(values: Table, periods: Ints, repeats: int, span: int) -> Any:
    """Return where a value is the last of so many equal ones in a row, within a span of periods."""
    is_flat = np.zeros(values.shape, np.bool_)
    for site, last in np.ndindex(values.shape):
        run, n = 0, last
        while n >= 0 and run < repeats and periods[last] - periods[n] <= span:
            if values[site, n] == values[site, last]:
                run += 1
            elif n == last or not np.isnan(values[site, n]):
                break
            n -= 1
        is_flat[site, last] = run == repeats
    return is_flat


@compiled.inline
def _median(values: Floats, weights: Floats) -> Any:
    """Return the value whose weighted distance from the others is least."""
    best, least = 0.0, np.inf
    for i in range(_NEIGHBOURS):
        total = 0.0
        for j in range(_NEIGHBOURS):
            total += weights[j] * abs(values[j] - values[i])
        # Of two that are equally good, the nearer one, however the sums are rounded.
        if weights[i] and total < least * (1 - 1e-9):
            best, least = values[i], total
    return best


@compiled.sums
def _against_neighbours(
    points: Floats, logs: Table, first: int, near: Near, sensors: int
) -> Floats:
    """Return each reading's difference from its neighbours', a usual one, and their mean km."""
    found = np.full((3, *near.shape[:2]), np.nan)
    values, weights, km, apart = np.zeros((4, _NEIGHBOURS))
    for row, period in np.ndindex(near.shape[:2]):
        site, count = first + row, 0
        if np.isnan(logs[site, period]):
            continue
        for rank in range(near.shape[2]):
            other = near[row, period, rank]
            if other >= 0 and other != site and count < _NEIGHBOURS:
                square = 0.0
                for axis in range(3):
                    square += (points[other, axis] - points[site, axis]) ** 2
                values[count], km[count] = logs[other, period], RADIUS_KM * np.sqrt(square)
                weights[count] = 1 if other < sensors else 2
                count += 1
        if not count:
            continue
        # No one neighbour decides, since it may be the broken one.
        third, total, away = km[min(2, count - 1)] + 0.5, 0.0, 0.0
        for n in range(_NEIGHBOURS):
            weights[n] = weights[n] / (km[n] + third) ** 2 if n < count else 0.0
            total, away = total + weights[n], away + weights[n] * km[n]
        typical, away = _median(values, weights), away / total
        for n in range(_NEIGHBOURS):
            apart[n] = abs(values[n] - typical)
        spread, mean, total = _median(apart, weights), 0.0, 0.0
        for n in range(_NEIGHBOURS):  # those that agree with the median share in it
            weight = weights[n] / (1 + (apart[n] / (2 * spread + _USUAL_DIFFERENCE)) ** 4)
            mean, total = mean + weight * values[n], total + weight
        usual = np.sqrt(_USUAL_DIFFERENCE**2 + spread**2 + _BY_DISTANCE**2 * away)
        found[0, row, period] = logs[site, period] - mean / total
        found[1, row, period], found[2, row, period] = usual, away
    return found


@compiled.sums
def _over_time(difference: Floats, usual: Floats, km: Floats, periods: Ints, window: int) -> Floats:
    """Return the first four tables of a `Record`, from each period and `window` before it."""
    tables = np.empty((4, *difference.shape))
    # For each period, what each of those in its window counts. The oldest counts a quarter.
    firsts = np.searchsorted(periods, periods - window)
    fading = np.zeros((len(periods), window + 1))
    for n, first in enumerate(firsts):
        fading[n, : n + 1 - first] = 0.25 ** (
            (periods[n] - periods[first : n + 1]) / max(window, 1)
        )
    counted, squares, precisions, pulls = np.zeros((4, len(periods)))
    for site in range(len(difference)):
        for n, first in enumerate(firsts):
            score, is_compared = difference[site, n] / usual[site, n], km[site, n] >= 0
            score = min(max(score, -_MOST_COUNTED), _MOST_COUNTED) if is_compared else 0.0
            precision = 1 / usual[site, n] if is_compared else 0.0
            counted[n], squares[n] = is_compared, score**2
            precisions[n], pulls[n] = precision**2, precision * score
            count = square = total = pull = 0.0
            for back in range(np.uint64(n + 1 - first)):
                share, k = fading[n, back], np.uint64(first) + back
                count, square = count + share * counted[k], square + share * squares[k]
                total, pull = total + share * precisions[k], pull + share * pulls[k]
            earned, offset, bias = count / (count + _NEW_PERIODS), pull / total, 0.0
            weight = (1 + earned) / 2 / (1 + (square / (count + 1) / _BAD_RECORD**2) ** 3)
            if is_compared:
                bias = offset * earned * _SENSOR_SHARE / (1 + km[site, n] / _CLOSE_KM)
                weight /= 1 + ((difference[site, n] - bias) * precision / _WILD) ** 6
            tables[0, site, n], tables[1, site, n] = weight, difference[site, n]
            tables[2, site, n], tables[3, site, n] = offset, bias
    return tables
