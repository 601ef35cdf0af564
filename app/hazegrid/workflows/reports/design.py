"""Each monitor's design values, with all its days and without its exceptional events."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import Field

from hazegrid.readers.stations import SAMPLING_INTERVAL
from hazegrid.science import standards
from hazegrid.science.pollutants import POLLUTANTS, UNIT
from hazegrid.science.standards.design_values import (
    STANDARD,
    UNITS,
    YEARS,
    DesignValue,
    Year,
    design_values,
)
from hazegrid.science.time.periods import Period
from hazegrid.workflows.exposure.station_days import day_rule
from hazegrid.workflows.reports.reported import Reported

_KEY = ["station_id", "ordinal"]
_COLUMNS = "value", "hours", "hourly_sum", "highest_hour"


class BothWays(DesignValue):
    """A design value from all the days, and again without exceptional events."""

    without_exceptional: DesignValue | None = Field(
        description="Null if no day of its years is marked as an exceptional event"
    )


def of_stations(
    reported: Reported, last: Period, ozone_season: Sequence[int]
) -> dict[str, list[BothWays]]:
    """Return the design values for the three years up to the `last`, by station id."""
    if reported.pollutant not in UNITS:
        return {}
    by_station = defaultdict(list)
    for period in (last.shifted(-back) for back in reversed(range(YEARS))):
        days, first = _days(reported, period), min(period.days)
        parts = days.partition_by("station_id", as_dict=True)
        for station in reported.stations:
            rows = parts.get((station.station_id,), days.clear())
            table = np.full((len(_COLUMNS) + 1, len(period.days)), np.nan)
            figures = rows.select(pl.col(*_COLUMNS, "exceptional").cast(float)).to_numpy()
            table[:, rows["ordinal"].to_numpy() - first] = figures.T
            interval = int(station.attributes.get(SAMPLING_INTERVAL, 1))
            value, hours, total, highest, marked = table
            year = Year(period, value, hours, total, highest, interval, marked == 1)
            by_station[station.station_id].append(year)
    return {id: _both_ways(reported, years, ozone_season) for id, years in by_station.items()}


def _both_ways(reported: Reported, years: list[Year], season: Sequence[int]) -> list[BothWays]:
    whole = [replace(year, excluded=np.zeros_like(year.excluded)) for year in years]
    marked = {str(year.period) for year in years if year.excluded.any()}
    every = design_values(reported.pollutant, whole, season)
    without = design_values(reported.pollutant, years, season) if marked else every
    return [
        BothWays(**dict(one), without_exceptional=other if marked & one.by_year.keys() else None)
        for one, other in zip(every, without, strict=True)
    ]


def _days(reported: Reported, year: Period) -> pl.DataFrame:
    """Return `_KEY`, `_COLUMNS` and `exceptional`, in the design values' unit."""
    pollutant, standard = reported.pollutant, standards.find(STANDARD, reported.pollutant)
    per_unit = 1 if UNITS[pollutant] == UNIT else POLLUTANTS[pollutant].micrograms_per("ppb", 25)
    rule = replace(day_rule(standard), standard_time=True)
    days = reported.values(year.each_day, rule).select(*_KEY, pl.col("value") / per_unit)
    value = ((pl.col("value") / per_unit * 10).round(6).floor() / 10).alias("value")  # truncated
    of_hours = pl.concat(
        month.with_columns(value)
        .group_by("station_id", ordinal="day")
        .agg(hours=pl.len(), hourly_sum=pl.sum("value"), highest_hour=pl.max("value"))
        for month in reported.hours(year)
    )
    return reported.marked(days.join(of_hours, on=_KEY, how="full", coalesce=True))
