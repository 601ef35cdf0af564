"""Stored readings as values for hours, put through the quality checks.

A feed adds to the newest day again and again. So the readings are cached by local day and their
findings by UTC day, and a new reading redoes only the days around it.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache, partial

import polars as pl

from hazegrid.science.pollutants import USUAL_CELSIUS, PollutantName
from hazegrid.science.quality import checks, tables
from hazegrid.science.time.periods import Period
from hazegrid.science.time.rollup import EPOCH_DAY, Sites
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.network import readings, rulings
from hazegrid.workflows.catalogue.temperatures import at_celsius
from hazegrid.workflows.runtime import memory

# A flat line reaches 23 hours, and a local day begins up to 14 hours from the UTC day.
_DAYS_AROUND = 2


def summarised(
    connection: Connection,
    pollutant: PollutantName,
    hours: Sequence[Period],
    station_ids: tuple[str, ...] | None,
    checking: checks.Checking,
) -> pl.DataFrame:
    """Return the rows of `tables.summarise_hours`, with values at 25 °C."""
    sites = cache(partial(readings.sites, connection, station_ids))
    by_day = revisions.of_each(connection, pollutant, labels_read(hours))

    def cached(make: Callable[[int], pl.DataFrame], day: int, read: Iterable[int]) -> pl.DataFrame:
        revision = tuple(by_day[label] for label in _labels(read))
        key = make.__qualname__, connection.engine, pollutant, station_ids, checking, day, revision
        return memory.cached(key, partial(make, day), lambda rows: int(rows.estimated_size()))

    def of_local_day(day: int) -> pl.DataFrame:
        timed = to_check(connection, pollutant, range(day, day + 1), sites())
        return timed.select("station", "hour", "day", "celsius", "value")

    def of_utc_day(day: int) -> pl.DataFrame:
        local, first = _local_days(day), 24 * (day - EPOCH_DAY)
        rules = checks.HOURS.suiting(pollutant, checking)
        reach = pl.col("hour").is_between(first - rules.flat_reach, first + 23 + rules.flat_reach)
        timed = pl.concat(cached(of_local_day, each, [each]) for each in local).filter(reach)
        ends = date.fromordinal(local[0]), date.fromordinal(local[-1])
        ruled = [each.ruling for each in rulings.touching(connection, pollutant, ends)]
        checked = tables.checked_hours(timed, sites(), ruled, rules)
        in_day = checked.filter(pl.col("step").is_between(first, first + 23))
        return tables.summarise_hours(in_day, sites())

    rows = pl.concat(cached(of_utc_day, day, _local_days(day)) for day in _utc_days(hours))
    return rows.filter(pl.col("ordinal").is_in([hour.ordinal for hour in hours]))


def to_check(
    connection: Connection, pollutant: PollutantName, days: range, sites: Sites
) -> pl.DataFrame:
    """Return the timed readings of some local days as the checks compare them: gases at 25 °C."""
    timed = readings.timed_in(connection, pollutant, days, sites)
    return timed.with_columns(at_celsius("value", USUAL_CELSIUS))


def labels_read(hours: Sequence[Period]) -> list[str]:
    """Return the local days on whose readings these hours' checked values depend."""
    return _labels({each for day in _utc_days(hours) for each in _local_days(day)})


def _utc_days(hours: Sequence[Period]) -> list[int]:
    return sorted({hour.ordinal // 24 + EPOCH_DAY for hour in hours})


def _local_days(utc_day: int) -> range:
    return range(utc_day - _DAYS_AROUND, utc_day + _DAYS_AROUND + 1)


def _labels(days: Iterable[int]) -> list[str]:
    return [date.fromordinal(day).isoformat() for day in days]
