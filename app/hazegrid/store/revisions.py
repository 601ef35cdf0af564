"""Counters that rise with every change to a topic, so that any process can trust its cache."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from hazegrid.store.database import Connection
from hazegrid.store.tables import revisions

Topic = Literal["readings", "layers"]
"""Stations are part of the readings."""


def begin_change(connection: Connection, topic: Topic) -> None:
    """Raise the counter. Until the transaction ends, no other can change the topic."""
    first = insert(revisions).values(topic=topic, number=1)
    connection.execute(
        first.on_conflict_do_update(
            index_elements=[revisions.c.topic], set_={"number": revisions.c.number + 1}
        )
    )


def current(connection: Connection, topic: Topic) -> int:
    return connection.scalar(select(revisions.c.number).filter_by(topic=topic)) or 0
