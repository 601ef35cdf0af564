from typing import Any

from fastapi import Request as HttpRequest
from pydantic import BaseModel, Field

from hazegrid.api.http.access import Store, needs, resource
from hazegrid.api.http.changes import Change, Post
from hazegrid.api.http.paging import Listing, Paging
from hazegrid.errors import Conflict
from hazegrid.store.access import keys
from hazegrid.store.access.keys import Key, Role
from hazegrid.store.database import Connection
from hazegrid.workflows.runtime.fields import Request

router = resource("Keys")


class KeyRequest(Request):
    name: str = Field(min_length=1, max_length=100, examples=["dashboard"])
    role: Role = "reader"


class NewKey(Key):
    key: str = Field(description="Shown this once: only its hash is kept")


class Visitor(BaseModel):
    name: str | None = Field(description="Of the key; null without one")
    role: Role | None


@router.get("/me")
async def who_am_i(request: HttpRequest) -> Visitor:
    """Return the name and role of the key that this request is sent with."""
    key: Key | None = request.state.key
    return Visitor(name=key.name if key else None, role=key.role if key else None)


@router.post("/keys", status_code=201)
def create_key(post: Post, request: KeyRequest) -> NewKey:
    """Create an API key. Its secret is shown only in this answer."""

    def create(connection: Connection) -> NewKey:
        key = keys.add(connection, request.name, request.role, secret := keys.new_secret())
        post.change.record(connection, "create_key", id=key.id, name=key.name, role=key.role)
        return NewKey(**dict(key), key=secret)

    def again(_: Connection, first: dict[str, Any]) -> NewKey:
        raise Conflict(
            f"That made the key {first['id']}, which cannot be shown again. Revoke it if it is "
            "lost."
        )

    return post.once(create, again, secret="key")


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(storage: Store, paging: Paging) -> Listing[Key]:
    """List the keys, without their secrets."""
    return paging.listing(storage.read(keys.listed, paging.page))


@router.get("/keys/{key_id}", openapi_extra=needs("admin"))
def get_key(storage: Store, key_id: int) -> Key:
    """Return a key's name and role."""
    return storage.read(keys.get, key_id)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(change: Change, key_id: int) -> None:
    """Revoke a key. The last admin key cannot be revoked."""
    with change.deleting() as connection:
        keys.revoke(connection, key_id)
