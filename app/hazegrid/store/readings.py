"""Readings as they were given: for a period, or at a time."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl
from sqlalchemy import ARRAY, Integer, Table, bindparam, cast, delete, func, select, text

from hazegrid.readers.stations import SAMPLING_INTERVAL
from hazegrid.science.periods import Period
from hazegrid.science.rollup import Stored
from hazegrid.store.database import Connection, copy_in, copy_out
from hazegrid.store.stations import LAT, LON
from hazegrid.store.tables import former_places, hourly_readings, readings, stations


def upsert(connection: Connection, table: Table, rows: pl.DataFrame) -> tuple[int, int]:
    """Store rows with distinct keys, and count those inserted and those updated."""
    if rows.is_empty():
        return 0, 0
    key = table.primary_key.columns.keys()
    rows = rows.select(table.columns.keys()).sort(key)
    may_exist = pl.col(key[0]).is_in(_groups_with_stored_rows(connection, table, rows))
    inserted, updated = _merge(connection, table, known := rows.filter(may_exist))
    copy_in(connection, table.name, new := rows.filter(~may_exist) if known.height else rows)
    if inserted + new.height > 10_000:
        # The next query may come before autovacuum has seen how the table has grown.
        connection.execute(text(f"ANALYZE {table.name}"))
    return inserted + new.height, updated


def _groups_with_stored_rows(connection: Connection, table: Table, rows: pl.DataFrame) -> list[Any]:
    """Values of the key's first column for which the span of the second holds any stored row."""
    first, second = table.primary_key.columns
    spans = rows.group_by(first.name).agg(low=pl.min(second.name), high=pl.max(second.name))
    arrays = (
        cast(span.to_list(), ARRAY(c.type))
        for span, c in zip(spans, (first, second, second), strict=True)
    )
    span = func.unnest(*arrays).table_valued("name", "low", "high").render_derived().c
    # With a limit, so that each is one look into the index, whatever the planner believes.
    stored = select(second).where(first == span.name, second.between(span.low, span.high)).limit(1)
    return list(connection.scalars(select(span.name).where(stored.scalar_subquery().is_not(None))))


def _merge(connection: Connection, table: Table, rows: pl.DataFrame) -> tuple[int, int]:
    if rows.is_empty():
        return 0, 0
    key = table.primary_key.columns.keys()
    values = [name for name in rows.columns if name not in key]
    connection.execute(text(f"CREATE TEMPORARY TABLE staging (LIKE {table.name})"))
    copy_in(connection, "staging", rows)
    connection.execute(text("ANALYZE staging"))
    same_key = " AND ".join(f"old.{name} = staging.{name}" for name in key)
    differs = " OR ".join(f"old.{name} <> staging.{name}" for name in values)
    assignments = ", ".join(f"{name} = staging.{name}" for name in values)
    updated = connection.execute(
        text(
            f"UPDATE {table.name} old SET {assignments} FROM staging "
            f"WHERE {same_key} AND ({differs})"
        )
    )
    inserted = connection.execute(
        text(
            f"INSERT INTO {table.name} SELECT * FROM staging "
            f"WHERE NOT EXISTS (SELECT FROM {table.name} old WHERE {same_key})"
        )
    )
    connection.execute(text("DROP TABLE staging"))
    return inserted.rowcount, updated.rowcount


def retract(connection: Connection, table: Table, rows: pl.DataFrame) -> int:
    """Remove the readings that have these rows' keys, and count them."""
    if rows.is_empty():
        return 0
    matches = (column == bindparam(f"_{column.name}") for column in table.primary_key)
    keys = rows.select(pl.col(table.primary_key.columns.keys()).name.prefix("_"))
    return connection.execute(delete(table).where(*matches), keys.to_dicts()).rowcount


def timed(connection: Connection, station: int) -> pl.DataFrame:
    hourly = hourly_readings.c
    query = select(hourly.station, hourly.instant, hourly.pm25).where(hourly.station == station)
    return copy_out(
        connection, query, {"station": pl.Int64, "instant": pl.Int64, "pm25": pl.Float64}
    )


def around(connection: Connection, periods: Sequence[Period], station: int | None = None) -> Stored:
    """All that is needed to roll readings up to these periods."""
    days = [date.fromordinal(day) for period in periods for day in period.days]
    labels = {str(period) for period in periods} | {day.isoformat() for day in days}
    if periods[0].length != "day":
        labels |= {label[:7] for label in map(date.isoformat, days)}
    given = select(readings.c.station, readings.c.period, readings.c.pm25).where(
        readings.c.period == func.any(sorted(labels))
    )
    hourly = hourly_readings.c
    by_hour = (
        select(
            hourly.station,
            hourly.day,
            func.avg(hourly.pm25).label("pm25"),
            func.max(hourly.day_hours).label("day_hours"),
        )
        .where(hourly.day == func.any(days))
        .group_by(hourly.station, hourly.day, hourly.hour)
    )
    interval = func.coalesce(stations.c.attributes[SAMPLING_INTERVAL].astext.cast(Integer), 1)
    sites = select(stations.c.station, stations.c.station_id, LON, LAT, interval.label("interval"))
    if station is not None:
        given = given.where(readings.c.station == station)
        by_hour = by_hour.where(hourly.station == station)
        sites = sites.where(stations.c.station == station)
    hour = by_hour.subquery().c
    by_day = select(
        hour.station,
        hour.day,
        func.avg(hour.pm25).label("pm25"),
        func.count().label("hours"),
        func.max(hour.day_hours).label("day_hours"),
    ).group_by(hour.station, hour.day)

    key, value = {"station": pl.Int64}, {"pm25": pl.Float64}
    place = {"lon": pl.Float64, "lat": pl.Float64}
    counts = {"hours": pl.Int64, "day_hours": pl.Int64}
    return Stored(
        stations=copy_out(
            connection, sites, key | {"station_id": pl.String} | place | {"interval": pl.Int64}
        ),
        former_places=copy_out(connection, select(former_places), key | {"until": pl.Date} | place),
        given=copy_out(connection, given, key | {"period": pl.String} | value),
        hourly_days=copy_out(connection, by_day, key | {"day": pl.Date} | value | counts),
    )


def labels(connection: Connection, station: int | None = None) -> list[str]:
    """Every period that has a value given, and every day that has a timed reading."""
    given, days = select(readings.c.period).distinct(), select(hourly_readings.c.day).distinct()
    if station is not None:
        given = given.where(readings.c.station == station)
        days = days.where(hourly_readings.c.station == station)
    return sorted({*connection.scalars(given), *map(str, connection.scalars(days))})
