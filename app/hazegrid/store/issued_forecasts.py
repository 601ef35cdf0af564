"""What forecast maps said at the stations, and how that compared with the readings."""

import io
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import BigInteger, Double, cast, delete, func, select, update
from sqlalchemy.dialects.postgresql import distinct_on, insert

from hazegrid.science.pollutants import Quantity
from hazegrid.store.database import Connection
from hazegrid.store.maps import MapDescription
from hazegrid.store.tables import FORECAST_COUNTS, FORECAST_SUMS
from hazegrid.store.tables import issued_forecasts as table

KEPT_DAYS = 400

_IS_OPEN = table.c.at_stations.is_not(None)


class Open(NamedTuple):
    """A forecast that is scored again whenever its period's readings change."""

    map: str
    period: str
    quantity: Quantity
    threshold: float
    readings: str | None
    """The hash of those that it was last scored against."""


def add(
    connection: Connection,
    made: MapDescription,
    at_stations: pl.DataFrame,
    threshold: float,
    in_production: bool,
    ended: datetime,
) -> None:
    """Record a map's values, unless its version has issued that forecast before."""
    at_stations.write_parquet(packed := io.BytesIO())
    row = made.model_dump(include={"model", "version", "grid", "level", "issued", "lead", "period"})
    row |= {"map": made.id, "quantity": made.quantity, "at_stations": packed.getvalue()}
    row |= {"threshold": threshold, "in_production": in_production, "ended": ended}
    connection.execute(insert(table).values(row).on_conflict_do_nothing())


def still_open(connection: Connection) -> list[Open]:
    """Return the forecasts that still have their values."""
    rows = connection.execute(select(*(table.c[name] for name in Open._fields)).where(_IS_OPEN))
    return [Open(*row)._replace(quantity=Quantity(**row.quantity)) for row in rows]


def at_stations(connection: Connection, map_id: str) -> pl.DataFrame | None:
    """Return the values that `add` was given, unless they have expired."""
    packed = connection.scalar(select(table.c.at_stations).filter_by(map=map_id))
    return pl.read_parquet(packed) if packed else None


def set_sums(connection: Connection, map_id: str, readings: str, sums: Mapping[str, Any]) -> None:
    """Replace a forecast's scores."""
    connection.execute(update(table).filter_by(map=map_id).values(readings=readings, **sums))


def totals(
    connection: Connection, within: timedelta, model: str | None, version: int | None
) -> list[dict[str, Any]]:
    """Add up the scores by model, grid, level, threshold and lead.

    Of several versions' forecasts for the same time, that of production counts, or else the newest.
    """
    names = "model", "grid", "level", "threshold", "lead"
    same = *(table.c[name] for name in names), table.c.issued
    numbers = (table.c[name] for name in (*FORECAST_COUNTS, *FORECAST_SUMS))
    query = select(*same, *numbers).where(table.c.ended > func.now() - within, table.c.n > 0)
    query = query.filter_by(model=model) if model else query
    query = query.filter_by(version=version) if version else query
    preferred = table.c.in_production.desc(), table.c.version.desc()
    rows = query.ext(distinct_on(*same)).order_by(*same, *preferred).subquery().c
    groups = [rows[name] for name in names]
    counts = (cast(func.sum(rows[name]), BigInteger).label(name) for name in FORECAST_COUNTS)
    sums = (cast(func.sum(rows[name]), Double).label(name) for name in FORECAST_SUMS)
    summed = select(*groups, func.count().label("issues"), *counts, *sums).group_by(*groups)
    return [row._asdict() for row in connection.execute(summed.order_by(*groups))]


def expire(connection: Connection, after: timedelta) -> None:
    """Drop the values so long after their period, which makes the scores final."""
    is_old = table.c.ended < func.now() - after
    connection.execute(update(table).where(_IS_OPEN, is_old).values(at_stations=None))
    connection.execute(delete(table).where(table.c.ended < func.now() - timedelta(KEPT_DAYS)))


def remove(connection: Connection, model: str) -> None:
    """Delete all of a model's forecasts and their scores."""
    connection.execute(delete(table).filter_by(model=model))
