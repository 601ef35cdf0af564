"""Counters that rise with every change to a topic, so that any process can trust its cache."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from sqlalchemy import ARRAY, ColumnElement, Text, cast, func, literal, select
from sqlalchemy.dialects.postgresql import insert

from hazegrid.science.pollutants import PollutantName
from hazegrid.store.database import Connection
from hazegrid.store.tables import revisions

Topic = Literal["readings", "layers"]
"""Stations and rulings are part of the readings, and features of the layers."""

_STATIONS, _STORED_STATIONS, _STATION = "stations", "stored stations", "station "


class Changes(NamedTuple):
    everything: bool
    labels: set[str]
    """Of periods and days."""
    stations: set[str]


def begin_change(connection: Connection, topic: Topic, patience: int | None = None) -> None:
    """Raise the counter. Until the transaction ends, no other can change the topic.

    `patience` is the seconds to wait for another's change, in place of the connection's own.
    """
    if patience:
        connection.execute(select(func.set_config("lock_timeout", f"{patience}s", True)))
    _raise(connection, [topic])


def current(connection: Connection, topic: Topic) -> int:
    """Return the topic's counter."""
    return connection.scalar(select(revisions.c.number).filter_by(topic=topic)) or 0


def of_everything(connection: Connection) -> tuple[int, ...]:
    """Return the counters of all topics."""
    query = select(revisions.c.topic, revisions.c.number)
    numbers = dict(connection.execute(query.where(revisions.c.topic.in_(get_args(Topic)))).all())
    return tuple(numbers.get(topic, 0) for topic in get_args(Topic))


def touch_readings(
    connection: Connection, pollutant: PollutantName, labels: Iterable[object]
) -> None:
    """Raise a pollutant's counters of these periods or days. Call `begin_change` first."""
    _raise(connection, [f"{pollutant} {label}" for label in labels])


def touch_pollutant(connection: Connection, pollutant: PollutantName) -> None:
    """Mark a pollutant's readings of every period as changed. Call `begin_change` first."""
    _raise(connection, [pollutant])


def touch_stations(connection: Connection, changed: Iterable[str] = ()) -> None:
    """Mark stations as added, and stored ones as changed. Call `begin_change` first."""
    stored = [_STATION + station_id for station_id in changed]
    _raise(connection, [_STATIONS, *([_STORED_STATIONS, *stored] if stored else [])])


def touch_conditions(connection: Connection, pollutant: PollutantName) -> None:
    """Note that some reading of the pollutant has a sensor's conditions or channel."""
    _raise(connection, [f"conditions of {pollutant}"])


def has_conditions(connection: Connection, pollutant: PollutantName) -> bool:
    """Return whether any reading of the pollutant ever had a sensor's conditions or channel."""
    return _sum(connection, [f"conditions of {pollutant}"]) > 0


def since(connection: Connection, pollutant: PollutantName, revision: int) -> Changes:
    """Return what has been touched since the readings' counter had this number."""
    topics = set(
        connection.scalars(select(revisions.c.topic).where(revisions.c.changed > revision))
    )
    labels, stations = (
        {topic.removeprefix(prefix) for topic in topics if topic.startswith(prefix)}
        for prefix in (f"{pollutant} ", _STATION)
    )
    return Changes(pollutant in topics, labels, stations)


def of_readings(connection: Connection, pollutant: PollutantName, labels: Sequence[str]) -> int:
    """Return a number that rises whenever one of these periods is touched for the pollutant."""
    return _sum(connection, [_STATIONS, pollutant, *(f"{pollutant} {label}" for label in labels)])


def of_each(connection: Connection, pollutant: PollutantName, labels: list[str]) -> dict[str, int]:
    """Return `of_readings` for each of these periods by itself, in one query."""
    topics = {label: f"{pollutant} {label}" for label in labels}
    wanted = _is_among([_STATIONS, pollutant, *topics.values()])
    rows = connection.execute(select(revisions.c.topic, revisions.c.number).where(wanted))
    numbers = {row.topic: row.number for row in rows}
    shared = numbers.get(_STATIONS, 0) + numbers.get(pollutant, 0)
    return {label: shared + numbers.get(topic, 0) for label, topic in topics.items()}


def of_stored_days(connection: Connection, pollutant: PollutantName, days: Iterable[str]) -> int:
    """Return a number like that of `of_readings`, which a ruling or a new station leaves alone."""
    return _sum(connection, [_STORED_STATIONS, *(f"{pollutant} {day}" for day in days)])


def _is_among(topics: list[str]) -> ColumnElement[bool]:
    # As one text, since the driver takes milliseconds to send a list of a year's days.
    return revisions.c.topic == func.any(func.string_to_array(",".join(topics), ","))


def _sum(connection: Connection, topics: list[str]) -> int:
    total = select(func.sum(revisions.c.number)).where(_is_among(topics))
    return int(connection.scalar(total) or 0)


def _raise(connection: Connection, topics: list[str]) -> None:
    now = select(func.coalesce(func.max(revisions.c.number), 0)).filter_by(topic="readings")
    ones = select(func.unnest(cast(topics, ARRAY(Text))), literal(1), now.scalar_subquery())
    entry = insert(revisions).from_select(["topic", "number", "changed"], ones)
    raised = {"number": revisions.c.number + 1, "changed": entry.excluded.changed}
    connection.execute(entry.on_conflict_do_update(index_elements=["topic"], set_=raised))
