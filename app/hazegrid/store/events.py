"""What has happened, for listeners. An event commits with its change, and is numbered afterwards.

Transactions commit in another order than they write, so a listener who followed the rows' ids would
skip the slower one's event. The numbers rise by one, in the order in which events can be seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import BigInteger, cast, delete, exists, func, insert, select, update

from hazegrid import limits
from hazegrid.store.access.keys import Key
from hazegrid.store.database import Connection, Lock
from hazegrid.store.tables import events, jobs

EventType = Literal["job", "map", "alias", "alert"]
Data = dict[str, Any]

_NEWEST = select(func.coalesce(func.max(events.c.number), 0))
_JOB_RUNS = exists().where(jobs.c.id == events.c.job_id, jobs.c.finished.is_(None))
_DUE = select(events.c.id).where(events.c.number.is_(None), ~_JOB_RUNS)
_ANY_DUE = _DUE.limit(1)


@dataclass(frozen=True)
class Event:
    number: int
    time: datetime
    type: str
    data: Data
    private_to: int | None

    def is_for(self, key: Key | None) -> bool:
        """Return whether a caller may see the event, as they may see its job, map or alert."""
        if key is None:
            return self.type != "job"
        return key.role == "admin" or self.private_to in (None, key.id)


def announce(
    connection: Connection, type: EventType, data: Data, private_to: int | None = None
) -> None:
    """Add an event, in the same transaction as its change."""
    _add(connection, type=type, data=data, private_to=private_to)


def gather(
    connection: Connection,
    job_id: str,
    type: EventType,
    data: Data,
    merged: Callable[[Data, Data], Data],
) -> None:
    """Add to a job's one event of this type, which is sent when the job ends in any way."""
    waiting = select(events.c.id, events.c.data).filter_by(number=None, job_id=job_id, type=type)
    if row := connection.execute(waiting.with_for_update()).first():
        both = {"data": merged(row.data, data), "time": func.clock_timestamp()}
        connection.execute(update(events).filter_by(id=row.id).values(both))
    else:
        _add(connection, type=type, data=data, job_id=job_id)


def _add(connection: Connection, **values: Any) -> None:
    connection.execute(insert(events).values(time=func.clock_timestamp(), **values))


def give_numbers(connection: Connection) -> None:
    """Number the events that have committed. Commit soon, since other processes wait."""
    if not connection.scalar(_ANY_DUE):
        return
    connection.execute(select(func.pg_advisory_xact_lock(Lock.EVENTS.value)))
    due = _DUE.with_for_update(skip_locked=True).subquery()
    ranked = select(due.c.id, func.row_number().over(order_by=due.c.id).label("rank")).subquery()
    number = ranked.c.rank + newest(connection)
    connection.execute(update(events).where(events.c.id == ranked.c.id).values(number=number))


def newest(connection: Connection) -> int:
    """Return the number of the newest event, or 0."""
    return int(connection.execute(_NEWEST).scalar_one())


def between(connection: Connection, after: int, last: int, most: int) -> list[Event]:
    """Return the oldest events that are kept, of those after one number and up to another."""
    columns = (events.c[name] for name in Event.__annotations__)
    query = select(*columns).where(events.c.number > after, events.c.number <= last)
    return [Event(*row) for row in connection.execute(query.order_by(events.c.number).limit(most))]


def expire(connection: Connection) -> None:
    """Delete old events, always from the lowest number on. The newest stays, to count on from."""
    give_numbers(connection)
    is_recent = events.c.time >= func.now() - timedelta(limits.EVENT_DAYS)
    first = select(events.c.number).where(is_recent).order_by(events.c.number).limit(1)
    kept_from = connection.scalar(first) or newest(connection)
    connection.execute(delete(events).where(events.c.number < kept_from))


def begin_anew(connection: Connection) -> None:
    """After a restore, count on from a number that no listener can have seen."""
    connection.execute(delete(events))
    microseconds = cast(func.extract("epoch", func.clock_timestamp()) * 1_000_000, BigInteger)
    _add(connection, type="restore", data={}, number=microseconds)
