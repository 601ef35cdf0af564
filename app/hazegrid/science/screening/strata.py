"""Cutting a continuous variable into strata. A value on a break belongs to the lower stratum."""

from typing import Literal

import numpy as np

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.inputs.samples import evenly

Method = Literal["equal", "natural", "quantile", "sd"]

_MOST_CANDIDATES = 1500


def breaks(values: Floats, method: Method, count: int) -> Floats:
    """Return the breaks between at most `count` strata, without the two ends."""
    if method == "natural":
        return _natural(values, count)
    steps = np.arange(1, count)
    if method == "equal":
        cuts = values.min() + np.ptp(values) * steps / count
    elif method == "quantile":
        cuts = _quantiles(values, count)
    else:
        # One standard deviation apart around the mean, or half of one if they would not fit.
        offsets = (steps - count / 2) * values.std(ddof=1)
        fits = offsets[-1] < min(values.max() - values.mean(), values.mean() - values.min())
        cuts = values.mean() + offsets / (1 if fits else 2)
    return np.unique(cuts[(cuts >= values.min()) & (cuts < values.max())])


def stratify(values: Floats, at: Floats) -> Ints:
    """Return each value's stratum, from 0, for the breaks `at`."""
    return np.searchsorted(at, values)


def _quantiles(values: Floats, count: int) -> Floats:
    """Return quantile breaks. If ties merge some, use finer ones, as the R package GD does."""
    for parts in range(count, 2 * count):
        ends = np.unique(np.quantile(values, np.arange(parts + 1) / parts))
        if len(ends) == count + 1:
            return ends[1:-1]
    return np.asarray(np.quantile(values, np.arange(1, count) / count))


def _natural(values: Floats, count: int) -> Floats:
    """Return Fisher-Jenks natural breaks. They are exact for up to 1,500 distinct values."""
    ordered = np.sort(values)
    ends = np.flatnonzero(np.diff(ordered, append=np.inf)) + 1
    ends = np.concatenate([[0], ends[evenly(len(ends), _MOST_CANDIDATES)]])
    sums = np.concatenate([[0], np.cumsum(ordered - ordered.mean())])[ends]
    # The sum of squares between strata that the run from one end to another contributes.
    rows = ends - ends[:, None]
    gain = np.where(rows > 0, (sums - sums[:, None]) ** 2 / np.maximum(rows, 1), -np.inf)
    best, previous = gain[0], []
    for _ in range(min(count, len(ends) - 1) - 1):
        total = best[:, None] + gain
        previous.append(total.argmax(axis=0))
        best = total.max(axis=0)
    end, cuts = len(ends) - 1, []
    for choices in reversed(previous):
        end = choices[end]
        cuts.append(ordered[ends[end] - 1])
    return np.array(cuts[::-1])
