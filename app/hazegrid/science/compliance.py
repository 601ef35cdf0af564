"""A year's days against a standard's 24-hour limit."""

import warnings

import numpy as np
from pydantic import BaseModel

from hazegrid.science.arrays import Bools, Floats
from hazegrid.science.periods import Period
from hazegrid.science.rollup import REQUIRED_SHARE
from hazegrid.science.standards import Standard


def days_above(days: Floats, standard: Standard) -> Floats:
    return np.asarray((days > (standard.daily or np.inf)).sum(axis=0), float)


def percentile(days: Floats, standard: Standard) -> Floats:
    """Along the first axis, without the NaN days; NaN where the standard names no percentile."""
    count = np.isfinite(days).sum(axis=0)
    if standard.percentile is None or not len(days):
        return np.full(days.shape[1:], np.nan)
    # China interpolates between ranks; elsewhere it is the first rank past the percentile.
    share = standard.percentile / 100
    rank = (count - 1) * share if standard.id.startswith("cn-") else np.floor(count * share + 1e-9)
    rank = np.clip(rank, 0, np.maximum(count - 1, 0))
    ordered = np.sort(days, axis=0)
    below, above = (
        np.take_along_axis(ordered, way(rank).astype(int)[None], 0)[0]
        for way in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (rank % 1))


def is_complete(
    days: Floats, year: Period, standard: Standard, interval: Floats | float = 1
) -> Bools:
    """`days` has a row for each day of the year. `interval` is that of the sampling schedule."""
    valid = np.isfinite(days)
    if standard.days_a_year:
        return np.asarray(valid.sum(axis=0) >= standard.days_a_year)
    starts = [min(Period.parse(f"{year}-{month}").days) - min(year.days) for month in (4, 7, 10)]
    quarters = np.split(valid, starts)
    enough = [q.sum(axis=0) >= REQUIRED_SHARE * (len(q) // interval) for q in quarters]
    return np.asarray(np.all(enough, axis=0))


def complies(above: Floats, at_percentile: Floats, standard: Standard) -> Floats:
    """1 or 0; NaN where the standard's daily rule is not known."""
    if standard.days_allowed is not None:
        return np.asarray(above <= standard.days_allowed, float)
    return np.where(np.isnan(at_percentile), np.nan, at_percentile <= (standard.daily or np.inf))


class Smoothing(BaseModel):
    """How estimates at held-out stations compare with what those stations read."""

    scheme: str
    stations: int
    days_above_observed: float
    days_above_estimated: float
    percentile_observed: float | None
    percentile_estimated: float | None


def smoothing(scheme: str, observed: Floats, estimated: Floats, standard: Standard) -> Smoothing:
    """Means over the stations, each a column of days."""
    above = (days_above(each, standard).mean() for each in (observed, estimated))
    with warnings.catch_warnings(action="ignore"):  # the mean of no percentile
        peaks = [np.nanmean(percentile(each, standard)) for each in (observed, estimated)]
    figures = [*above, *(None if np.isnan(peak) else peak for peak in peaks)]
    return Smoothing(
        **dict(zip(Smoothing.model_fields, [scheme, observed.shape[1], *figures], strict=True))
    )
