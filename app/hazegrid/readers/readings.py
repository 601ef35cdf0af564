"""Readings from a table: each for a period, or at a time."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from pydantic import Field

from hazegrid.readers import times
from hazegrid.readers.numbers import numbers
from hazegrid.readers.skipped import Skipping
from hazegrid.readers.stations import STATION_ID_SPELLINGS
from hazegrid.readers.tables import LINE, Columns, Table, TableOptions, header_key, read_table
from hazegrid.science.periods import Period

SENTINELS = [-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0, 9999.0, 99999.0]
LOWEST, HIGHEST = -50, 50_000

_SPELLINGS = {
    "station_id": STATION_ID_SPELLINGS,
    "period": ["date"],
    "time": ["datetime", "timestamp"],
    "pm25": [],
    "hour": [],
    "unit": ["units"],
    "parameter": ["pollutant"],
}
_LOCAL = {"instant": pl.Int64, "day": pl.Date, "hour": pl.Int64, "day_hours": pl.Int64}


class ReadingOptions(TableOptions):
    timezone: times.ZoneName | None = Field(
        None,
        description="The zone of times that state none, and of the days of stations that have none",
        examples=["Asia/Shanghai"],
    )
    station_id: str | None = Field(None, description="The station, if the file names none")
    date_order: times.DateOrder | None = Field(None, description="For dates like 01/02/2019")


@dataclass(frozen=True)
class Parsed:
    """Rows with distinct keys. A null `pm25` retracts."""

    for_periods: pl.DataFrame
    """station, period, pm25"""
    at_times: pl.DataFrame
    """station, instant, day, hour, day_hours, pm25"""


def read_file(path: Path, options: ReadingOptions) -> Table:
    required = [["period", "time"], ["pm25"], *([] if options.station_id else [["station_id"]])]
    table = read_table(path, Columns(_SPELLINGS, required, keep_others=False), options.encoding)
    if options.station_id and "station_id" in table.rows:
        others = pl.col("station_id") != options.station_id
        table.refuse(others, "station_id", "differs from the request's `station_id`.")
    if options.station_id:
        table = replace(table, rows=table.rows.with_columns(station_id=pl.lit(options.station_id)))
    for column, expected in (("unit", "µg/m³"), ("parameter", "PM2.5")):
        for value in table.rows[column].drop_nulls().unique() if column in table.rows else ():
            if header_key(value).replace("u", "μ") != header_key(expected):
                table.refuse(pl.col(column) == value, column, f"is not {expected}.")
    return table


def parse(
    table: Table,
    options: ReadingOptions,
    stations: pl.DataFrame,
    skipping: Skipping,
    *,
    null_retracts: bool = False,
) -> Parsed:
    """`stations` has station_id, station and timezone."""
    table.refuse(pl.col("station_id").is_null(), "station_id", "is empty.")
    pm25 = numbers(table, "pm25", options.decimal)
    impossible = ~pm25.is_in(SENTINELS) & ~pm25.is_between(LOWEST, HIGHEST)
    table.refuse(impossible, "pm25", f"is outside {LOWEST} to {HIGHEST:,} µg/m³.")
    table, column = _with_one_when(table)
    moments = _moments(table, column, options.date_order)
    labels = {text: str(when) for text, when in moments.items() if isinstance(when, Period)}
    label = pl.col(column).replace_strict(labels, default=None, return_dtype=pl.String)
    rows = table.rows.select(LINE, "station_id", column, label=label, pm25=pm25).join(
        stations, on="station_id", how="left", maintain_order="left"
    )
    rows = skipping.drop(rows, pl.col("station").is_null(), "unknown station")

    at_times = _local(
        replace(table, rows=rows.filter(pl.col("label").is_null())),
        column,
        moments,
        options.timezone,
    )
    rows = pl.concat([rows.drop_nulls("label"), at_times], how="diagonal").sort(LINE)
    rows = skipping.drop(rows, pl.col("pm25").is_in(SENTINELS), "a code for no value")
    if not null_retracts:
        rows = skipping.drop(rows, pl.col("pm25").is_null(), "no value")
    repeated = ~pl.struct("station", "label", "instant").is_last_distinct()
    rows = skipping.drop(rows, repeated, "replaced by a later row")
    return Parsed(
        rows.drop_nulls("label").select("station", "pm25", period="label"),
        rows.drop_nulls("instant").select("station", "pm25", *_LOCAL),
    )


def _with_one_when(table: Table) -> tuple[Table, str]:
    """The table with one column that says when, and that column's name."""
    rows = table.rows
    if "hour" in rows and "time" not in rows:
        rows = rows.with_columns(time=pl.col("hour").str.replace(r"^(\d+)$", "${1}:00"))
    if "time" not in rows:
        column = "period"
    else:
        column = "time"
        if "period" in rows:
            period, time = pl.col("period"), pl.col("time")
            is_clock = time.str.contains(r"^\d\d?:\d\d")
            both = period.is_not_null() & ~is_clock & ~time.str.starts_with(period)
            table = replace(table, rows=rows)
            table.refuse(both, "time", "comes with a period as well. Give one of the two.")
            joined = pl.when(is_clock).then(period + " " + time)
            rows = rows.with_columns(time=pl.coalesce(joined, time, period))
    table = replace(table, rows=rows)
    table.refuse(pl.col(column).is_null(), column, "is empty.")
    return table, column


def _moments(
    table: Table, column: str, order: times.DateOrder | None
) -> dict[str, Period | datetime]:
    texts = table.rows[column].unique(maintain_order=True).to_list()
    order = order or times.evident_order(texts)
    moments = {}
    for text in texts:
        try:
            moments[text] = times.parse(text, order)
        except ValueError as error:
            table.refuse(pl.col(column) == text, column, str(error))
    stamps = {text: when for text, when in moments.items() if isinstance(when, datetime)}
    # A spreadsheet writes a date as its midnight.
    if column == "period" and all(when.time() == datetime.min.time() for when in stamps.values()):
        moments |= {text: Period.containing(when.date(), "day") for text, when in stamps.items()}
    return moments


def _local(
    table: Table, column: str, moments: dict[str, Period | datetime], default_zone: str | None
) -> pl.DataFrame:
    """The rows with their instants, and their days and hours at their stations."""
    # When the clocks go back, the second row with a stamp belongs to the second such hour.
    rows = table.rows.with_columns(again=~pl.struct("station", column).is_first_distinct())
    key = [column, "timezone", "again"]
    found = []
    for text, station_zone, again in rows.select(key).unique(maintain_order=True).iter_rows():
        moment = moments[text]
        assert isinstance(moment, datetime)
        try:
            placed = _place(moment.replace(fold=int(again)), station_zone, default_zone)
        except ValueError as error:
            same = (pl.col(column) == text) & pl.col("timezone").eq_missing(station_zone)
            table.refuse(same, column, str(error))
        found.append((text, station_zone, again, *placed))
    schema = dict(rows.select(key).schema) | _LOCAL
    local = pl.DataFrame(found, schema=schema, orient="row")
    return rows.join(local, on=key, nulls_equal=True).drop("again")


def _place(
    moment: datetime, station_zone: str | None, default_zone: str | None
) -> tuple[object, ...]:
    if moment.tzinfo is None:
        if not (stated := default_zone or station_zone):
            raise ValueError(
                "has no time zone. Give `timezone`, such as Asia/Shanghai. "
                "Daily means go in a `period` column."
            )
        moment = moment.replace(tzinfo=times.zone(stated))
        if not times.exists(moment):
            raise ValueError(
                f"does not exist in {stated}, where the clocks went forward. If the file keeps "
                "standard time all year, give `timezone` as an offset such as +01:00."
            )
    if named := station_zone or default_zone:
        home = times.zone(named)
    elif moment.tzinfo and moment.utcoffset() != timedelta(0):
        home = moment.tzinfo
    else:
        raise ValueError(
            "is in UTC, which leaves the station's local day open. "
            "Give `timezone`, such as Asia/Shanghai or UTC."
        )
    instant = int(moment.timestamp())
    return instant, *times.local_hour(instant, home)


def in_zone(timed: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Stored readings (station, instant, pm25) with their days and hours in another zone."""
    home = times.zone(zone)
    found = [(instant, *times.local_hour(instant, home)) for instant in timed["instant"].unique()]
    return timed.join(pl.DataFrame(found, schema=_LOCAL, orient="row"), on="instant")
