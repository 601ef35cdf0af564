"""Readings as a table of periods by sites, and its parts: levels, slow changes and the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.models.geostatistics.gaps import System

KNOT_STEP = 4
"""Periods between the knots of the slow part. It is also the deviation of their smoothing."""

HISTORY = 23
"""The earlier hours that an hour's estimate draws on."""

EPOCHS = 24
"""The most runs of periods over which a site's level is compared with its neighbours'."""

_HALF_LIFE = 3
_LEVEL_ROUNDS = 8


@dataclass(frozen=True)
class Panel:
    """Which site and which period each of some readings belongs to."""

    sites: Readings
    """A station that has moved is a site for each of its places. Each has its first reading."""
    periods: Ints
    """Sorted ordinals."""
    _site: Ints
    _period: Ints

    @classmethod
    def of(cls, readings: Readings) -> "Panel":
        """Lay out readings."""
        _, first, site = np.unique(readings.station, return_index=True, return_inverse=True)
        if not np.array_equal(readings.points, readings.points[first][site]):
            place = np.unique(readings.lon + 1j * readings.lat, return_inverse=True)[1]
            _, first, site = np.unique(site * len(site) + place, True, True)
        periods, period = np.unique(readings.period, return_inverse=True)
        return cls(readings[first], periods, site, period)

    def table(self, values: Floats) -> Floats:
        """Return a number for each reading as (periods, sites), with NaN in the gaps."""
        table = np.full((len(self.periods), len(self.sites)), np.nan)
        table[self._period, self._site] = values
        return table


def levels(table: Floats) -> Floats:
    """Return each site's mean, as if it had reported in every period; NaN if it never did.

    A site that reports only in winter is compared with the other sites in winter.
    """
    seen, values = np.isfinite(table).astype(float), np.nan_to_num(table)
    by_period, by_site = np.maximum(seen.sum(axis=1), 1), np.maximum(seen.sum(axis=0), 1)
    period_sums, site_sums, level = values.sum(axis=1), values.sum(axis=0), np.zeros(len(by_site))
    for _ in range(_LEVEL_ROUNDS):
        network = (period_sums - seen @ level) / by_period
        level = (site_sums - network @ seen) / by_site
    level += network[seen.any(axis=1)].mean() if seen.any() else 0
    return np.where(seen.any(axis=0), level, np.nan)


def run_levels(table: Floats, count: int) -> Floats:
    """Return the `levels` in so many runs of periods, as (runs, sites)."""
    runs = np.array_split(table, count)
    seen = np.array([np.isfinite(run).sum(axis=0) for run in runs])
    # A few periods say little about a run, if the site has far more in others.
    return np.where(4 * seen >= seen.max(axis=0), list(map(levels, runs)), np.nan)


def trend_of(anomalies: Floats, system: System) -> Floats:
    """Return for each period the sites' mean departures in its run, at silent sites too."""
    lengths = list(map(len, np.array_split(anomalies, count := min(EPOCHS, len(anomalies)))))
    return np.nan_to_num(system.filled(run_levels(anomalies, count))).repeat(lengths, axis=0)


def lasting_levels(table: Floats, epochs: int, system: Callable[[], System]) -> Floats:
    """Return `levels`, allowing for each region's own changes over so many runs of periods.

    A site that opened after its region's air had improved is compared with its neighbours, and not
    with the whole network. `system` gives the covariance of the sites' departures.
    """
    plain = levels(table)
    if (epochs := min(epochs, len(table))) < 2:
        return plain
    by_run = run_levels(table, epochs)
    if np.array_equal(np.isnan(by_run).any(axis=0), np.isnan(plain)):
        return plain
    return plain + system().offsets(by_run - plain)


@dataclass(frozen=True)
class Knots:
    """The slow part is a straight line from each knot to the next."""

    periods: Ints

    @cached_property
    def ordinals(self) -> Ints:
        before = self.periods // KNOT_STEP * KNOT_STEP
        return np.union1d(before, before + KNOT_STEP)

    @property
    def positions(self) -> Floats:
        """Of the periods among the knots: 2.25 is a quarter of the way from the third on."""
        return np.interp(self.periods, self.ordinals, np.arange(len(self.ordinals)))

    def smoothed(self, table: Floats) -> Floats:
        """Return a table without gaps as its Gaussian means at the knots."""
        steps = (self.ordinals[:, None] - self.periods) / KNOT_STEP
        weights = np.exp(-np.minimum(steps**2, 100) / 2)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ table)


def between(rows: Floats, positions: Floats) -> Floats:
    """Return the rows of a table at fractional positions, by linear interpolation."""
    before = positions.astype(int)
    share = (positions - before)[:, None]
    return np.asarray((1 - share) * rows[before] + share * rows[np.ceil(positions).astype(int)])


@dataclass(frozen=True)
class Split:
    """A table's departures from its levels: the slow part at the knots, and the periods' rest."""

    slow: Floats
    rest: Floats

    @classmethod
    def of(
        cls, anomalies: Floats, knots: Knots, system: System, trend: Floats | float = 0
    ) -> "Split":
        """Split the departures, as periods by sites. `system` fills their gaps, about a trend."""
        slow = knots.smoothed(trend + np.nan_to_num(system.filled(anomalies - trend)))
        return cls(slow, anomalies - between(slow, knots.positions))


def recent_means(table: Floats, periods: Ints, system: System) -> Floats:
    """Return each site's mean over each period and the `HISTORY` before it; newer ones weigh more.

    No mean draws on a later period. Where a site was silent, it is taken to have kept its usual
    difference from its neighbours. A site that was silent throughout has NaN.
    """
    seen, differences = np.isfinite(table), np.nan_to_num(system.left_out_errors(table))
    neighbours = np.nan_to_num(system.filled(table)) - differences
    age = periods[:, None] - periods
    fading = np.where((age >= 0) & (age <= HISTORY), 0.5 ** (np.abs(age) / _HALF_LIFE), 0)
    weights = sparse.csr_array(fading * seen.sum(axis=1))
    with np.errstate(invalid="ignore"):
        usual = weights @ differences / (weights @ seen.astype(float))
        return np.asarray(weights @ neighbours / weights.sum(axis=1)[:, None] + usual)


def blocks(points: Floats, size: int, most: int) -> list[Ints]:
    """Return at most so many sets of about `size` sites, each made of a few clusters.

    A kernel is fitted to each set as if it were alone, so a set needs both near and far pairs.
    """
    if len(points) <= size:
        return [np.arange(len(points))]
    clusters = clusters_of(points, size // 6)
    order, count = np.random.default_rng(0).permutation(len(clusters)), -(-len(points) // size)
    return [np.concatenate([clusters[n] for n in order[k::count]]) for k in range(min(count, most))]


def clusters_of(points: Floats, size: int) -> list[Ints]:
    """Halve the sites again and again, until no cluster has more than `size`."""
    clusters = [np.arange(len(points))]
    while len(clusters[0]) > size:
        along = (own[np.argsort(_longest_axis(points[own]), kind="stable")] for own in clusters)
        clusters = [half for own in along for half in np.array_split(own, 2)]
    return clusters


def _longest_axis(points: Floats) -> Floats:
    return points[:, np.ptp(points, axis=0).argmax()]
