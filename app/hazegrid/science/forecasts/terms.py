"""The terms that forecast a station's departure from its recent mean, at some issue times.

All are logarithms above a shift, as (stations, issue times). None draws on a later reading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Floats, Ints, Table
from hazegrid.science.forecasts.past import Past
from hazegrid.science.geo.earth import RADIUS_KM

_AROUND_KM = 25, 80, 250
_STATIONS_AT_ONCE = 500
# Some terms are made smaller, so that the ridge holds them closer to their priors. One that all
# stations share has only as many cases as there are days.
_WEATHER, _WEEKDAY, _COMMON = 0.3, 0.1, 0.02
_USUAL_SPREAD = 0.2
# Before any fit: the shares that follow a run of the pollutant, and how it narrows the errors.
_BY_CORRECTED, _BY_RAW, _NARROWED_BY_RUN = 0.5, 0.2, 0.75


class Term(NamedTuple):
    values: Table | float
    prior: float = 0
    """Its slope, where training has little to say."""


class Run(NamedTuple):
    """A variable with forecast runs, and how it is scaled."""

    name: str
    shift: float
    """An amount is taken as a logarithm above this. With 0, it is taken as it is."""
    spread: float
    is_pollutant: bool

    def scaled(self, values: Floats) -> Floats:
        """Return its values on the scale of the other terms."""
        logs = np.log(values.clip(0) + self.shift) if self.shift else values
        return np.asarray(logs if self.is_pollutant else logs * _WEATHER / self.spread)


@dataclass(frozen=True, eq=False)
class Terms:
    """Computes them for any lead, and keeps what the leads have in common."""

    past: Past
    issues: Ints
    shift: float
    usual_level: float

    @cached_property
    def _logs(self) -> Floats:
        return np.log(self.past.value + self.shift)

    def _means(self, weights: Floats, of: Floats | None = None) -> Table:
        """Return the means with these weights by age, from the issue time back."""
        values = self._logs if of is None else of
        return _weighted_means(values, self.issues - self.past.first, weights)

    def _fading(self, half_life: float) -> Floats:
        ages = np.arange(min(6 * half_life, self.past.timescales.window))
        return np.asarray(0.5 ** (ages / half_life))

    def _departure(self, back: int) -> Table:
        return np.log(self.past.at(self.issues - back) + self.shift) - self.mean

    @cached_property
    def mean(self) -> Table:
        """Each station's recent mean. It is NaN where the station has been silent too long."""
        scales = self.past.timescales
        is_silent = np.isnan(self._means(np.ones(scales.fresh)))
        return np.where(is_silent, np.nan, self._means(self._fading(scales.half_life)))

    def _around(self, tables: Sequence[Table], km: float, offset: Floats | float = 0) -> Table:
        """Return each table's Gaussian means around the stations, or around places beside them."""
        points, stacked = self.past.sites.points * RADIUS_KM, np.hstack(tables).astype(np.float32)
        both = np.hstack([np.nan_to_num(stacked), np.isfinite(stacked)])
        centres, sums = points + offset, np.empty_like(both)
        for start in range(0, len(points), _STATIONS_AT_ONCE):
            rows = slice(start, start + _STATIONS_AT_ONCE)
            sums[rows] = _gaussian(centres[rows], points, km) @ both
        total, weight = np.hsplit(sums, 2)
        return np.array(np.hsplit(total / (weight + 0.1), len(tables)))

    def _upwind(self, tables: Sequence[Table]) -> Iterator[Table]:
        """Yield their means to each side, from which the fit learns how the air usually moves."""
        lon, lat = np.radians([self.past.sites.lon, self.past.sites.lat])
        east = np.column_stack([-np.sin(lon), np.cos(lon), 0 * lat])
        north = np.cross(self.past.sites.points, east)
        for km in self.past.timescales.upwind_km:
            for way in (east, north, -east, -north):
                yield from self._around(tables, km / 2, km * way)

    @cached_property
    def _departures(self) -> tuple[Table, Table]:
        """Now, at the two lags, and over the two short spans: each station's, and those around."""
        scales = self.past.timescales
        short = (self._means(self._fading(each)) - self.mean for each in scales.short_half_lives)
        known = np.array([*map(self._departure, (0, *scales.lags)), *short])
        around = np.array([self._around(list(known), km) for km in _AROUND_KM])
        return known, around

    @cached_property
    def _filled(self) -> Table:
        """The stations' departures, with the mean of those around in each gap."""
        known, around = self._departures
        return np.where(np.isnan(known), around[1], known)

    @cached_property
    def _common(self) -> list[Table]:
        """The terms that are the same for every lead."""
        known, around = self._departures
        level = self.mean - self.usual_level
        return [
            *self._filled[1:],
            *around[[0, 2], 0],
            *around[1:, [1, 3]].reshape(-1, *level.shape),
            *self._upwind([known[0], known[self.past.timescales.lags[0] // 2 + 1]]),
            # Two weeks' mean returns to the usual. Six weeks' is the season, which stays.
            level * (1 if self.past.timescales.has_daily_cycle else _COMMON),
            level - self._around([level], _AROUND_KM[1])[0],
        ]

    @cached_property
    def _by_hour(self) -> Table:
        """The recent departure at each hour of the day, from the issue time's hour on."""
        ages = np.arange(self.past.timescales.window)
        weights = (0.5 ** (ages / 168) * (ages > 0) * ((ages + n) % 24 == 0) for n in range(24))
        profile = [self._means(each) - self.mean for each in weights]
        return np.array([np.nan_to_num(profile), self._around(profile, _AROUND_KM[0])])

    def of_readings(self, lead: int, runs: Sequence[Run]) -> list[Term]:
        """Return the terms from the readings. With a run of the pollutant, their priors shrink."""
        scales, (now, *_, day), around = self.past.timescales, self._filled, self._departures[1]
        share = 1 - _BY_CORRECTED * any(run.is_pollutant for run in runs)
        left = scales.persistence**lead * share
        terms = [
            Term(_COMMON, 0.02 / _COMMON),
            Term(now, 0.6 * left),
            Term(around[1, 0], 0.4 * left),
        ]
        terms += map(Term, self._common)
        east = self.past.sites.lon[:, None] / 360 * scales.has_daily_cycle
        days = self.issues / scales.per_day + east  # by the sun
        weekday = np.floor(days + lead / scales.per_day) % 7
        terms += (Term(_WEEKDAY * (weekday == number)) for number in range(7))
        if scales.has_daily_cycle:
            terms += (Term(each, 0.35 * share) for each in self._by_hour[:, lead % 24])
            terms += (Term(each, -0.35 * left) for each in self._by_hour[:, 0])
            terms.append(Term(self._departure(-lead % 24)))
            waves = [wave(2 * np.pi * n * days) for n in (1, 2) for wave in (np.cos, np.sin)]
            terms += map(Term, waves)
            changes = around[0, 0], day, self._filled[1] - now
            terms += (Term(wave * each) for wave in waves[:2] for each in changes)
        return terms

    @cached_property
    def _run_history(self) -> dict[Run, tuple[Table, Table, Table]]:
        return {}

    def _recent_run(self, run: Run) -> tuple[Table, Table, Table]:
        """Return a run's value now, its recent mean, and how much more the stations read then."""
        if run not in self._run_history:
            lags = self.past.timescales.run_lags
            earlier = np.ma.masked_invalid(
                [run.scaled(self.past.of_run(run.name, self.issues, -n)) for n in lags]
            )
            errors = np.ma.masked_invalid(
                np.array(list(map(self._departure, lags))) + self.mean - earlier
            )
            error = errors.mean(axis=0).filled(np.nan)
            error = np.where(np.isnan(error), self._around([error], _AROUND_KM[1])[0], error)
            now, recent = earlier[0].filled(np.nan), earlier.mean(axis=0).filled(np.nan)
            self._run_history[run] = now, recent, error
        return self._run_history[run]

    def of_run(self, run: Run, lead: int) -> tuple[list[Term], Table]:
        """Return the terms from a variable's runs, and where a run has the period."""
        ahead = run.scaled(self.past.of_run(run.name, self.issues, lead))
        now, recent, error = self._recent_run(run)
        changes = [Term((ahead - each).clip(-1.5, 1.5)) for each in (now, recent)]
        if run.is_pollutant:
            changes += [
                Term(ahead + error - self.mean, _BY_CORRECTED),
                Term(ahead - self.mean, _BY_RAW),
            ]
        return changes, np.isfinite(ahead)

    @cached_property
    def _spreads(self) -> list[Table]:
        """The logarithms of the readings' spread: for long, of late, and step by step."""
        scales = self.past.timescales
        weights = [
            self._fading(each) for each in (scales.half_life, scales.short_half_lives[1] / 2)
        ]
        squares = [
            self._means(w, self._logs**2) - 2 * self.mean * self._means(w) + self.mean**2
            for w in weights
        ]
        steps = np.diff(self._logs, prepend=np.nan) ** 2 / (2 - 2 * scales.persistence)
        squares.append(self._means(weights[1], steps))
        # A short record, or one quiet station, is drawn towards its neighbours and the usual.
        count = self._means(np.ones(scales.window), np.isfinite(self._logs) * 1.0)
        periods = (
            count * np.minimum(self.issues - self.past.first + 1, scales.window) / scales.per_day
        )
        doubt = 3 / (3 + periods)
        extra = [np.asarray(each - _USUAL_SPREAD**2) for each in squares]
        mixed = (np.nan_to_num(extra) + self._around(extra, _AROUND_KM[1])) / 2 * (1 - doubt)
        return list(np.log(mixed.clip(1e-3 - _USUAL_SPREAD**2) + _USUAL_SPREAD**2) / 2)

    def of_spread(self, lead: int, departure: Table, runs: Sequence[Run]) -> list[Term]:
        """Return the terms for the logarithm of an error's size, given the forecast departure."""
        left = self.past.timescales.persistence**lead
        narrowed = _NARROWED_BY_RUN ** any(run.is_pollutant for run in runs)
        long, short, steps = (each - np.log(_USUAL_SPREAD) for each in self._spreads)
        return [
            Term(1.0, np.log(0.85 * narrowed * _USUAL_SPREAD * np.sqrt(1 - left**2))),
            *(Term(long, 0.4), Term(short, 0.2), Term(steps, 0.2)),
            *(Term(departure), Term(np.abs(self._filled[0]))),
            Term(np.isnan(self._departures[0][0]) * 1.0, 0.2 * left),
            Term((self.mean - self.usual_level).clip(-1, 1)),
        ]


@compiled.sums
def _weighted_means(values: Floats, columns: Ints, weights: Floats) -> Floats:
    means, ages = np.empty((len(values), len(columns))), np.flatnonzero(weights)
    for site, n in np.ndindex(means.shape):
        total = weight = 0.0
        for age in ages:
            if age <= columns[n] and not np.isnan(values[site, columns[n] - age]):
                total += weights[age] * values[site, columns[n] - age]
                weight += weights[age]
        means[site, n] = total / weight
    return means


def _gaussian(centres: Floats, points: Floats, km: float) -> Table:
    # The squared distances, as one product.
    left = np.column_stack([centres, (centres**2).sum(axis=1), np.ones(len(centres))])
    right = np.column_stack([-2 * points, np.ones(len(points)), (points**2).sum(axis=1)])
    exponents = (left / (-2 * km**2) @ right.T).astype(np.float32)
    # Smaller weights would make slow, subnormal products.
    return np.asarray(np.exp(exponents.clip(-30, out=exponents), out=exponents))
