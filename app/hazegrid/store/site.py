"""What a site has chosen for its page. It is kept as it was given."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from hazegrid.errors import Conflict
from hazegrid.store.database import Connection
from hazegrid.store.tables import site


def get(connection: Connection) -> dict[str, Any]:
    """Return the settings; none until an admin has set them."""
    return connection.scalar(select(site.c.definition)) or {}


def put(connection: Connection, definition: dict[str, Any]) -> None:
    """Replace the settings."""
    row = {"definition": definition}
    entry = insert(site).values(id=True, **row)
    connection.execute(entry.on_conflict_do_update(index_elements=["id"], set_=row))


def check_unneeded(connection: Connection, model: str) -> None:
    """Refuse to withdraw the site's model, since the page would then show another in its place."""
    if get(connection).get("model") == model:
        raise Conflict(
            f"The site's page opens on {model}. First change its `model` with PUT /v1/site.",
            cause="in_use",
        )
