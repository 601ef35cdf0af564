"""The stations' readings and the forecast runs, as they were known when they came."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.inputs.samples import Places, Readings

RunValues = Callable[[str, int, int], Floats]
"""Gives a variable at each station, for a period's ordinal and that of an issue time."""


class Timescales(NamedTuple):
    """How forecasts of hours, or of days, look back. All times are in such periods."""

    horizon: int
    """The longest that is offered."""
    window: int
    """The readings that a forecast draws on."""
    half_life: int
    """Of their weights in a station's recent mean."""
    fresh: int
    """A station that has been silent for so long gets no forecast."""
    lags: tuple[int, int]
    short_half_lives: tuple[int, int]
    run_lags: tuple[int, ...]
    """Where a run is compared with the readings."""
    upwind_km: tuple[int, ...]
    persistence: float
    """The share of a departure from the recent mean that is usually left a period later."""
    per_day: int
    baseline: int
    """The periods in the recent mean that forecasts are scored against."""

    @property
    def has_daily_cycle(self) -> bool:
        return self.per_day > 1


TIMESCALES: dict[str, Timescales] = {
    "hour": Timescales(
        horizon=72,
        window=336,
        half_life=120,
        fresh=24,
        lags=(1, 3),
        short_half_lives=(6, 24),
        run_lags=(0, 3, 6, 12, 24, 48),
        upwind_km=(30, 120, 300),
        persistence=0.94,
        per_day=24,
        baseline=168,
    ),
    "day": Timescales(
        horizon=7,
        window=42,
        half_life=14,
        fresh=7,
        lags=(1, 2),
        short_half_lives=(3, 7),
        run_lags=(0, 1, 2),
        upwind_km=(120, 300, 700, 1500),
        persistence=0.55,
        per_day=1,
        baseline=30,
    ),
}


@dataclass(frozen=True, eq=False)
class Past:
    sites: Places
    """Each station at its last place."""
    first: int
    value: Floats
    """(stations, consecutive periods from the `first`), with NaN in the gaps."""
    timescales: Timescales
    runs: RunValues

    @classmethod
    def of(
        cls, readings: Readings, last: int, length: str, runs: Callable[[Places], RunValues]
    ) -> "Past":
        """Return the readings, which end by the `last` period. `runs` makes a reader of runs."""
        readings = readings.keeping([])[np.argsort(-readings.period, kind="stable")]
        _, newest, row = np.unique(readings.station, return_index=True, return_inverse=True)
        first = int(readings.period.min(initial=last))
        value = np.full((len(newest), last - first + 1), np.nan)
        value[row, readings.period - first] = readings.value.clip(0)
        return cls(sites := readings[newest], first, value, TIMESCALES[length], runs(sites))

    @property
    def periods(self) -> Ints:
        return self.first + np.arange(self.value.shape[1])

    def at(self, periods: Ints) -> Floats:
        """Return the readings of any periods, as (stations, periods)."""
        column = periods - self.first
        is_inside = (column >= 0) & (column < self.value.shape[1])
        return np.where(is_inside, self.value.take(column, axis=1, mode="clip"), np.nan)

    def of_run(self, name: str, issues: Ints, lead: int) -> Floats:
        """Return a variable so many periods after each issue time, as it was known then."""
        return np.column_stack([self.runs(name, each + lead, each) for each in issues.tolist()])

    def only(self, kept: Bools) -> "Past":
        """Return some of the stations."""
        return replace(
            self,
            sites=self.sites[kept],
            value=self.value[kept],
            runs=lambda *asked: self.runs(*asked)[kept],
        )

    def until(self, last: int) -> "Past":
        """Return it without the readings after a period."""
        return replace(self, value=self.value[:, : last - self.first + 1])
