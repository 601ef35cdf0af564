"""Readings rolled up to periods, through daily means and under the 75% rules."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from hazegrid.science.periods import Period

REQUIRED_SHARE = 0.75

_KEY = ["station", "ordinal"]
_RESULT = [*_KEY, "pm25", "completeness", "source"]


@dataclass(frozen=True)
class Stored:
    """What is on record around some periods. `station` is an integer key throughout."""

    stations: pl.DataFrame
    """station, station_id, lon, lat, interval (days between scheduled samples)"""
    former_places: pl.DataFrame
    """station, until (the first day elsewhere), lon, lat"""
    given: pl.DataFrame
    """station, period (a label), pm25: values given for the periods or their months and days"""
    hourly_days: pl.DataFrame
    """station, day, pm25 (the mean of the hourly means), hours, day_hours"""


def roll_up(stored: Stored, periods: Sequence[Period]) -> pl.DataFrame:
    """One row a station and period with any data; `pm25` is null where there is too little.

    Columns: station, station_id, lon, lat, period, ordinal, pm25, completeness, source.
    """
    places = _places(stored, periods)
    if periods[0].length == "day":
        rolled = _from_hours(stored)
    else:
        rolled = _from_days(stored, periods, places)
    labels = _labels(periods)
    given = stored.given.join(labels, on="period").with_columns(
        completeness=pl.lit(1.0), source=pl.lit("given")
    )
    return (
        _overriding(given.select(_RESULT), rolled.select(_RESULT), _KEY)
        .join(labels, on="ordinal")
        .join(stored.stations.drop("interval"), on="station")
        .join(places, on=_KEY, how="left", suffix="_then")
        .with_columns(lon=pl.coalesce("lon_then", "lon"), lat=pl.coalesce("lat_then", "lat"))
        .drop("lon_then", "lat_then", "since", "until")
        .sort("ordinal", "station_id")
    )


def _labels(periods: Sequence[Period]) -> pl.DataFrame:
    return pl.DataFrame({"period": map(str, periods), "ordinal": [p.ordinal for p in periods]})


def _overriding(winner: pl.DataFrame, other: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return pl.concat([winner, other.join(winner, on=key, how="anti")])


def _from_hours(stored: Stored) -> pl.DataFrame:
    share = (pl.col("hours") / pl.col("day_hours")).clip(upper_bound=1)
    return stored.hourly_days.with_columns(
        ordinal=pl.col("day").cast(pl.Int64) + date(1970, 1, 1).toordinal(),
        pm25=pl.when(share >= REQUIRED_SHARE).then("pm25"),
        completeness=share,
        source=pl.lit("hours"),
    )


def _places(stored: Stored, periods: Sequence[Period]) -> pl.DataFrame:
    """For stations that moved: where each stood for most of each period, and from when to when."""
    days = pl.DataFrame(
        [(period.ordinal, date.fromordinal(day)) for period in periods for day in period.days],
        schema={"ordinal": pl.Int64, "day": pl.Date},
        orient="row",
    )
    current = stored.stations.join(stored.former_places, on="station", how="semi").select(
        "station", until=pl.lit(date.max), lon="lon", lat="lat"
    )
    stays = (
        pl.concat([stored.former_places, current])
        .sort("station", "until")
        .with_columns(since=pl.col("until").shift(1, fill_value=date.min).over("station"))
    )
    return (
        stays.join(days, how="cross")
        .filter(pl.col("day").is_between("since", "until", closed="left"))
        .group_by(*_KEY, "lon", "lat", "since", "until")
        .len()
        .sort("len", "since")
        .unique(_KEY, keep="last")
        .drop("len")
    )


def _from_days(stored: Stored, periods: Sequence[Period], places: pl.DataFrame) -> pl.DataFrame:
    months = _months(periods)
    by_month = _monthly_sums(stored, months, places)
    scheduled = (pl.col("part_days") // pl.col("interval")).clip(lower_bound=1)
    parts = by_month.group_by(*_KEY, "part_days", "part", "interval").agg(
        pl.col("total", "samples").sum(), pl.col("filled").any()
    )
    parts_needed = 4 if periods[0].length == "year" else 1
    period_days = {period.ordinal: len(period.days) for period in periods}
    share = (pl.col("samples") / scheduled).clip(upper_bound=1)
    complete = (share >= REQUIRED_SHARE).sum() == parts_needed
    return (
        parts.sort(*_KEY, "part")
        .group_by(_KEY)
        .agg(
            # Rounded so that the order of a sum cannot change a value, or a hash of it.
            pm25=pl.when(complete).then((pl.sum("total") / pl.sum("samples")).round(10)),
            covered=(share * pl.col("part_days")).sum(),
            source=pl.when(pl.col("filled").any()).then(pl.lit("months")).otherwise(pl.lit("days")),
        )
        .with_columns(
            completeness=pl.col("covered")
            / pl.col("ordinal").replace_strict(period_days, return_dtype=pl.Int64)
        )
    )


def _months(periods: Sequence[Period]) -> pl.DataFrame:
    """The periods' months. A part must be 75% complete: a year's quarter, or else the period."""
    rows = [
        (
            period.ordinal,
            date(year, month, 1),
            calendar.monthrange(year, month)[1],
            (month - 1) // 3 if period.length == "year" else 0,
        )
        for period in periods
        for year, month in period.months
    ]
    frame = pl.DataFrame(rows, schema=["ordinal", "month", "month_days", "part"], orient="row")
    return frame.with_columns(part_days=pl.sum("month_days").over("ordinal", "part"))


def _monthly_sums(stored: Stored, months: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The sum and count of daily means. A value given for a month stands in for too few days."""

    def given(suffix: str, width: int) -> pl.DataFrame:
        return stored.given.filter(pl.col("period").str.len_bytes() == width).select(
            "station", day=(pl.col("period") + suffix).str.to_date("%Y-%m-%d"), pm25="pm25"
        )

    def at_main_place(values: pl.DataFrame) -> pl.DataFrame:
        return (
            values.with_columns(month=pl.col("day").dt.month_start())
            .join(months, on="month")
            .join(places.select(*_KEY, "since", "until"), on=_KEY, how="left")
            .filter(pl.col("day").is_between("since", "until", closed="left").fill_null(True))
            .join(stored.stations.select("station", "interval"), on="station")
        )

    key = ["station", "interval", *months.columns]
    from_hours = _from_hours(stored).select("station", "day", "pm25").drop_nulls("pm25")
    days = _overriding(given("", len("2015-03-14")), from_hours, ["station", "day"])
    summed = (
        at_main_place(days)
        .group_by(key)
        .agg(total=pl.sum("pm25"), samples=pl.len().cast(pl.Float64), filled=pl.lit(False))
    )
    scheduled = pl.col("month_days") / pl.col("interval")
    enough = summed.filter(pl.col("samples") >= REQUIRED_SHARE * scheduled.floor())
    filled = (
        at_main_place(given("-01", len("2015-03")))
        .join(enough, on=key, how="anti")
        .select(*key, total=pl.col("pm25") * scheduled, samples=scheduled, filled=pl.lit(True))
    )
    return _overriding(filled, summed, key)
