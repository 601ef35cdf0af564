"""The compiled steps from layers' values to covariates: over time, transformed, and over a disc."""

from typing import NamedTuple

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Floats, Ints

MEAN, SUM, MAX, COMMONEST = range(4)
_DAYS, _TOTAL, _HIGHEST = range(3)


class ColumnPlan(NamedTuple):
    """How one column of covariates follows from the sums that `add` has made."""

    first_sum: int
    sums: int
    how: int
    days: float
    """Of the period."""
    least_days: float
    """With values for fewer days, the covariate is absent."""
    transform: int
    """The position in none, log1p, log, sqrt."""
    first_point: int
    points: int
    """The points of a disc that are averaged with the place itself."""


@compiled.loop
def add(values: Floats, parts: Floats, sums: Floats) -> None:
    """Add layers' values (layers, points) to `sums` (sums, points, 3), which starts as zeros.

    A row of `parts` has the sum that a layer joins, the days that it stands for, and a factor.
    """
    for layer in range(len(values)):
        joined, days, factor = sums[int(parts[layer, 0])], parts[layer, 1], parts[layer, 2]
        for point in range(values.shape[1]):
            value = values[layer, point]
            if np.isfinite(value):
                if not joined[point, _DAYS] or value > joined[point, _HIGHEST]:
                    joined[point, _HIGHEST] = value
                joined[point, _DAYS] += days
                joined[point, _TOTAL] += days * (value * factor)


@compiled.step
def _commonest(sums: Floats, first: int, count: int, point: int) -> tuple[float, float]:
    """Return the class with the most days, the lowest of equals; and the days with any class."""
    best, most, days = np.nan, 0.0, 0.0
    for one in range(first, first + count):
        code, same = sums[one, point, _HIGHEST], 0.0
        days += sums[one, point, _DAYS]
        if code == best:
            continue
        for other in range(first, first + count):
            same += sums[other, point, _DAYS] * (sums[other, point, _HIGHEST] == code)
        if same > most or (same == most and code < best):
            best, most = code, same
    return best, days


@compiled.step
def _transformed(value: float, transform: int) -> float:
    if transform == 1:
        return float(np.log1p(value))
    return float(np.log(value) if transform == 2 else np.sqrt(value) if transform else value)


@compiled.step
def of_one_layer(
    values: Floats,
    transform: int,
    layers: Ints,
    factors: Floats,
    periods: Ints,
    indexes: Ints,
    table: Floats,
) -> None:
    """Write what `columns` gives for periods with one layer each, into (places, periods).

    `values` is (places, layers), and `indexes` picks the periods of a group. `layers` has the
    layer of each period in that group, or -1 to leave it as it is. `factors` share out a sum.
    """
    steps = periods[indexes] % len(layers)
    for place in range(len(values)):
        for n in range(len(steps)):
            layer = layers[steps[n]]
            if layer >= 0:
                value = _transformed(values[place, layer] * factors[steps[n]], transform)
                table[place, indexes[n]] = value if np.isfinite(value) else np.nan


@compiled.loop
def columns(sums: Floats, plan: Floats, points: int) -> Floats:
    """Return (places, columns). `plan` has `ColumnPlan` rows, and a place has so many `points`."""
    table = np.empty((sums.shape[1] // points, len(plan)))
    for column in range(len(plan)):
        first, many, how, whole, least_days, transform, first_point, around = plan[column]
        joined = sums[int(first)]
        for place in range(len(table)):
            total, count = 0.0, 0
            for n in range(int(around) + 1):
                point = place * points + (int(first_point) + n - 1 if n else 0)
                value, days = joined[point, _HIGHEST], joined[point, _DAYS]
                if how == COMMONEST:
                    value, days = _commonest(sums, int(first), int(many), point)
                elif how != MAX:
                    # A sum is made up to the whole period, or missing days would read as dry ones.
                    value = joined[point, _TOTAL] / days * (whole if how == SUM else 1)
                value = _transformed(value, int(transform))
                if days >= least_days and np.isfinite(value):
                    total, count = total + value, count + 1
            table[place, column] = total / count
    return table
