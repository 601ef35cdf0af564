"""The newest maps and readings. Each query uses an index, so it stays quick over the years."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, func, select

from hazegrid.science.pollutants import PollutantName
from hazegrid.science.time.periods import Period
from hazegrid.store import grids
from hazegrid.store.database import Connection
from hazegrid.store.maps import ISSUE_OF, PERIOD_OF, MapDescription, StoredMap, of_issue
from hazegrid.store.tables import POLLUTANT_NUMBERS, hourly_readings, maps

_Conditions = Sequence[ColumnElement[bool]]

_READINGS = maps.c.description["readings"].astext
# Seasons' labels are not in the order of time, but their years are.
_SEASONS = 4


def map_of(
    connection: Connection, model: str, version: int, like: Period, grid: str | None
) -> StoredMap | None:
    """Return a version's map of the newest period of one length.

    Without a `grid`, any counts but the `grids.minor` ones. Of several maps, it takes the first
    grid by name, then current readings, then the last asked for.
    """
    wanted = [maps.c.model == model, maps.c.version == version, ISSUE_OF.is_(None)]
    wanted += [func.length(PERIOD_OF) == len(str(like))]
    if grid:
        return _newest(connection, [*wanted, maps.c.grid == grid], like)
    found = _newest(connection, wanted, like)
    if found and grids.has_much_wider(connection, found.description.grid):  # else, spare the count
        return _newest(connection, [*wanted, _not_on_minor_grids(connection, wanted)], like)
    return found


def _not_on_minor_grids(connection: Connection, wanted: _Conditions) -> ColumnElement[bool]:
    counts = select(maps.c.grid, func.count()).where(*wanted).group_by(maps.c.grid)
    return maps.c.grid.not_in(grids.minor(connection, dict(connection.execute(counts).all())))


def _newest(connection: Connection, wanted: _Conditions, like: Period) -> StoredMap | None:
    periods = select(PERIOD_OF).where(*wanted).distinct()
    if not (labels := connection.scalars(periods.order_by(PERIOD_OF.desc()).limit(_SEASONS)).all()):
        return None
    label = max(labels, key=lambda each: Period.parse(each, like.december_before).ordinal)
    order = maps.c.grid, _READINGS != "current", maps.c.asked.desc(), maps.c.id
    query = select(maps).where(*wanted, PERIOD_OF.in_([label])).order_by(*order).limit(1)
    return next(map(StoredMap.of, connection.execute(query)), None)


def forecasts(
    connection: Connection, model: str, version: int, grid: str | None, issued: str = "latest"
) -> dict[int, StoredMap]:
    """Return by lead a version's maps of one issue time, on one grid.

    Without a `grid`, that is the first by name that has any, and is not one of `grids.minor`. Of
    several maps for one lead, it takes the last asked for.
    """
    wanted = [maps.c.model == model, maps.c.version == version, ISSUE_OF.is_not(None)]
    on_grid = maps.c.grid == grid if grid else _not_on_minor_grids(connection, wanted)
    query = of_issue(select(maps).where(*wanted, on_grid), ISSUE_OF, issued)
    rows = connection.execute(query.order_by(maps.c.grid.desc(), maps.c.asked, maps.c.id)).all()
    return {row.description["lead"]: StoredMap.of(row) for row in rows if row.grid == rows[-1].grid}


def like(
    connection: Connection, made: MapDescription, periods: Sequence[str]
) -> dict[str, StoredMap]:
    """Return, by period, the maps of the same version and grid that were last asked for.

    After a forecast's issue time, they are the forecasts of that issue time.
    """
    query = select(maps).filter_by(model=made.model, version=made.version, grid=made.grid)
    order = _READINGS.in_([made.readings]), maps.c.asked, maps.c.id
    coming = [each for each in periods if made.issued and each > made.issued]
    wanted = PERIOD_OF.in_(set(periods) - set(coming)) & ISSUE_OF.is_(None)
    wanted |= PERIOD_OF.in_(coming) & ISSUE_OF.in_([made.issued])
    query = query.where(wanted).order_by(*order)
    return {each.description.period: each for each in map(StoredMap.of, connection.execute(query))}


def timed_reading(
    connection: Connection, pollutant: PollutantName, now: datetime
) -> datetime | None:
    """Return the time of the newest timed reading, other than one dated in the future."""
    hourly = hourly_readings.c
    past = hourly.pollutant == POLLUTANT_NUMBERS[pollutant], hourly.instant <= int(now.timestamp())
    days = select(hourly.day).where(*past).order_by(hourly.day.desc()).limit(1)
    if not (day := connection.scalar(days)):
        return None
    # Time zones span more than a day, so the last reading need not be in the last local day.
    query = select(func.max(hourly.instant)).where(*past, hourly.day >= day - timedelta(1))
    return datetime.fromtimestamp(connection.execute(query).scalar_one(), UTC)
