"""API keys, stored as hashes."""

import hashlib
import secrets
from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import delete, insert, select, text

from hazegrid.errors import Conflict, NotFound
from hazegrid.store.database import EVERYTHING, Connection, Page
from hazegrid.store.tables import keys

Role = Literal["reader", "ingest", "admin"]
"""Each role has the rights of the roles before it."""

_PUBLIC = keys.c.id, keys.c.name, keys.c.role, keys.c.created


class Key(BaseModel):
    id: int
    name: str
    role: Role
    created: datetime


def new_secret() -> str:
    """Return a random secret for a key."""
    return f"hg_{secrets.token_urlsafe(32)}"


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def add(connection: Connection, name: str, role: Role, secret: str, initial: bool = False) -> Key:
    """Store a key, keeping only the hash of its secret."""
    values = {"name": name, "role": role, "digest": _digest(secret), "initial": initial}
    return Key(**connection.execute(insert(keys).values(values).returning(*_PUBLIC)).one()._mapping)


def find(connection: Connection, secret: str) -> Key | None:
    """Return the key with this secret, or None."""
    row = connection.execute(select(*_PUBLIC).where(keys.c.digest == _digest(secret))).first()
    return Key(**row._mapping) if row else None


def listed(connection: Connection, page: Page = EVERYTHING) -> list[Key]:
    """Return the keys, oldest first."""
    rows = connection.execute(page.of(select(*_PUBLIC).order_by(keys.c.id)))
    return [Key(**row) for row in rows.mappings()]


def get(connection: Connection, key_id: int) -> Key:
    """Return a key, or raise NotFound."""
    for key in listed(connection):
        if key.id == key_id:
            return key
    raise NotFound(f"There is no key {key_id}. GET /v1/keys lists them.")


def lock(connection: Connection) -> None:
    """Keep others from changing keys until the transaction ends."""
    connection.execute(text("LOCK TABLE keys IN EXCLUSIVE MODE"))


def has_admin(connection: Connection) -> bool:
    """Return whether any key has the role admin."""
    return any(key.role == "admin" for key in listed(connection))


def set_initial(connection: Connection, secret: str) -> None:
    """Make this secret the first admin key, replacing any earlier first key."""
    connection.execute(delete(keys).where(keys.c.initial, keys.c.digest != _digest(secret)))
    if not find(connection, secret):
        add(connection, "first admin key", "admin", secret, initial=True)


def revoke(connection: Connection, key_id: int) -> None:
    """Delete a key, unless it is the last admin key."""
    lock(connection)
    connection.execute(delete(keys).filter_by(id=get(connection, key_id).id))
    if not has_admin(connection):
        raise Conflict("That is the last admin key. Create another one first.")
