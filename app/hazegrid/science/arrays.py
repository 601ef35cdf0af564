"""The array types used throughout, and a few operations on rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Table = NDArray[Any]
"""(sites, periods), with NaN in the gaps. A large one has float32."""

GOLDEN_RATIO = (5**0.5 + 1) / 2
"""The fractions of its multiples fill the range from 0 to 1 evenly, and never in a cycle."""

FEW = 16
"""Among up to so many places, each gets to the last bit the estimate that it gets alone."""


def product(rows: Floats, matrix: Floats) -> Floats:
    """Return `rows @ matrix`. A few rows go one by one, since BLAS rounds a block differently."""
    return (rows[:, None] @ matrix)[:, 0] if len(rows) <= FEW else rows @ matrix


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Return each distinct label, in order, with the rows that carry it."""
    if not len(labels) or labels.min() == labels.max():
        return zip(labels[:1].tolist(), [np.arange(len(labels))], strict=False)
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    distinct = labels[order[np.append(0, starts)]].tolist()
    return zip(distinct, np.split(order, starts), strict=True)


def distinct_places(lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
    """Return a row for each different place, and for each row the number of its place."""
    # Sorting complex numbers is far quicker than sorting rows.
    places, number = np.unique(lon + 1j * lat, return_inverse=True)
    rows = np.empty(len(places), np.int64)
    rows[number] = np.arange(len(number))
    return rows, number


def some_periods(periods: Ints, most: int) -> Ints:
    """Return at most so many, in order. They are random: even steps may keep to one hour a day."""
    return np.sort(np.random.default_rng(0).permutation(periods)[:most])


def commonest(classes: Floats) -> float:
    """Return the commonest class code, the lowest of equals. NaN if there is none."""
    codes, counts = np.unique(classes[np.isfinite(classes)], return_counts=True)
    return float(codes[counts.argmax()]) if len(codes) else np.nan
