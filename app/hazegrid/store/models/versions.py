"""Models, their versions and their aliases."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from hazegrid.errors import Conflict, NotFound, listing
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.store import alert_rules, events, site
from hazegrid.store.database import EVERYTHING, Connection, Page
from hazegrid.store.files import loose_files
from hazegrid.store.files.file_store import FileStore
from hazegrid.store.models import version_files
from hazegrid.store.models.manifest import Manifest, Summary
from hazegrid.store.network.station_filter import StationFilter
from hazegrid.store.older import manifests as older_manifests
from hazegrid.store.tables import aliases, maps, models, pinned_layers, versions

PRODUCTION = "production"


class Model(BaseModel):
    name: str
    pollutant: PollutantName
    versions: list[int]
    aliases: dict[str, int]


def listed(connection: Connection, page: Page = EVERYTHING, name: str | None = None) -> list[Model]:
    """Return the models that have a version: all, or only the one called `name`."""
    model = versions.c.model
    named = select(func.json_object_agg(aliases.c.alias, aliases.c.version))
    query = (
        select(
            model,
            func.min(older_manifests.POLLUTANT),
            func.array_agg(versions.c.version),
            named.where(aliases.c.model == model).scalar_subquery(),
        )
        .group_by(model)
        .order_by(model)
    )
    rows = connection.execute(page.of(query if name is None else query.where(model == name)))
    return [
        Model(name=model, pollutant=pollutant, versions=sorted(numbers), aliases=named or {})
        for model, pollutant, numbers, named in rows
    ]


def get(connection: Connection, name: str) -> Model:
    """Return a model, or raise NotFound."""
    if matches := listed(connection, name=name):
        return matches[0]
    known = listing(model.name for model in listed(connection))
    raise NotFound(f"There is no model {name!r}. Known: {known}.", cause="unknown_model")


def resolve(connection: Connection, reference: str) -> tuple[str, int]:
    """Return the model's name and the version meant by `name`, `name@3` or `name@alias`."""
    name, at, which = reference.partition("@")
    model, which = get(connection, name), which if at else PRODUCTION
    known = {str(number): number for number in model.versions} | model.aliases
    if which not in known:
        raise NotFound(
            f"{name} has no version or alias {which!r}. It has: {listing(known)}.",
            cause="unknown_version",
        )
    return name, known[which]


def manifest(connection: Connection, name: str, version: int) -> Manifest:
    """Return a version's manifest, or raise NotFound."""
    if stored := stored_manifest(connection, name, version):
        return Manifest.of(stored)
    raise NotFound(f"{name}@{version} has been deleted.", cause="unknown_version")


def stored_manifest(connection: Connection, name: str, version: int) -> Any:
    """Return a version's manifest in the format that it was stored in, or None."""
    return connection.scalar(select(versions.c.manifest).filter_by(model=name, version=version))


def summaries(connection: Connection, name: str, page: Page) -> list[Summary]:
    """Return the summaries of a model's versions, oldest first."""
    get(connection, name)
    names = *Summary.model_fields, *older_manifests.NEEDED_FIELDS
    fields = (versions.c.manifest[field].label(field) for field in names)
    query = select(*fields).where(versions.c.model == name).order_by(versions.c.version)
    rows = connection.execute(page.of(query)).mappings()
    return [Summary(**older_manifests.summary(dict(row))) for row in rows]


def filters_by_region(connection: Connection) -> dict[str, StationFilter]:
    """Return the choices of stations that name regions, by `model@version`."""
    stated = versions.c.manifest["station_filter"]
    query = select(versions.c.model, versions.c.version, stated).where(
        func.coalesce(stated["regions"].astext, stated["region"].astext).is_not(None)
    )
    return {
        f"{model}@{version}": StationFilter(**fields)
        for model, version, fields in connection.execute(query)
    }


def some_folders(connection: Connection) -> list[str]:
    """Return up to five versions' folders, with which to check the model store."""
    rows = connection.execute(select(versions.c.model, versions.c.version).limit(5))
    return [version_files.folder(*row) for row in rows]


def matching(connection: Connection, name: str, fingerprint: str) -> int | None:
    """Return the newest version that was trained from the same request and inputs, or None."""
    query = select(func.max(versions.c.version)).filter_by(model=name, fingerprint=fingerprint)
    number: int | None = connection.scalar(query)
    return number


def reusable(connection: Connection, store: FileStore, name: str, fingerprint: str) -> int | None:
    """Return `matching`, unless that version's files are damaged."""
    number = matching(connection, name, fingerprint)
    is_sound = number and version_files.is_sound(store, manifest(connection, name, number))
    return number if is_sound else None


def lock(connection: Connection, name: str) -> int:
    """Lock the model until the transaction ends, and return its last version number."""
    connection.execute(insert(models).values(name=name, last_version=0).on_conflict_do_nothing())
    last = select(models.c.last_version).filter_by(name=name).with_for_update(key_share=True)
    return int(connection.execute(last).scalar_one())


def next_number(connection: Connection, store: FileStore, name: str) -> int:
    """Lock the model, and reserve the number of its next version."""
    number = lock(connection, name) + 1
    # Homes may share a model store, and one must never write over another's version.
    while store.exists(version_files.folder(name, number)):
        number += 1
    connection.execute(update(models).filter_by(name=name).values(last_version=number))
    return number


def check_pollutant(connection: Connection, name: str, pollutant: PollutantName) -> None:
    """Refuse a version of another pollutant than the model's, so that no alias can cross over."""
    for model in listed(connection, name=name):
        if model.pollutant != pollutant:
            theirs, ours = POLLUTANTS[model.pollutant].label, POLLUTANTS[pollutant].label
            raise Conflict(
                f"{name} is a model of {theirs}, and this version is of {ours}. Give `pollutant` "
                f"as {model.pollutant}, or use another name for a model of {ours}."
            )


def add(
    connection: Connection,
    store: FileStore,
    manifest: Manifest,
    contents: Mapping[str, bytes],
    fingerprint: str,
) -> None:
    """Store a version and pin its layers. A model's first version becomes production."""
    check_pollutant(connection, manifest.model, manifest.pollutant)
    loose_files.claim(connection, "models", version_files.folder(manifest.model, manifest.version))
    version_files.write(store, manifest, contents)
    first = not listed(connection, name=manifest.model)
    key = {"model": manifest.model, "version": manifest.version}
    stored = manifest.model_dump(mode="json")
    connection.execute(insert(versions).values(**key, fingerprint=fingerprint, manifest=stored))
    pinned = [
        {"variable": variable, "period": layer, "raster": raster}
        for (variable, layer), raster in manifest.pinned.items()
    ]
    if pinned:
        connection.execute(insert(pinned_layers).values(key), pinned)
    if first:
        set_alias(connection, manifest.model, PRODUCTION, manifest.version)


def set_alias(connection: Connection, name: str, alias: str, version: int) -> int | None:
    """Point an alias at a version, and return the version that had it before."""
    lock(connection, name)
    resolve(connection, f"{name}@{version}")
    previous = get(connection, name).aliases.get(alias)
    if previous != version:
        entry = insert(aliases).values(model=name, alias=alias, version=version)
        earlier = func.array_append(aliases.c.earlier, aliases.c.version)
        moved = {"version": version, "earlier": earlier}
        connection.execute(entry.on_conflict_do_update(aliases.primary_key, set_=moved))
        _announce(connection, name, alias, version, previous)
    return previous


def _announce(
    connection: Connection, name: str, alias: str, version: int | None, previous: int | None
) -> None:
    move = {"model": name, "alias": alias, "version": version, "previous_version": previous}
    events.announce(connection, "alias", move)


def remove_alias(connection: Connection, name: str, alias: str) -> None:
    """Delete an alias, or raise NotFound."""
    alert_rules.check_unneeded(connection, f"{name}@{alias}", model=name, version=alias)
    if alias == PRODUCTION:
        site.check_unneeded(connection, name)
    removal = delete(aliases).filter_by(model=name, alias=alias).returning(aliases.c.version)
    if not (previous := connection.scalar(removal)):
        raise NotFound(f"{name} has no alias {alias!r}.", cause="unknown_version")
    _announce(connection, name, alias, None, previous)


def remove(connection: Connection, name: str, version: int | None = None) -> None:
    """Delete one version, or all. Refuse if a map needs it, or an alias must move first."""
    lock(connection, name)
    model = get(connection, name)
    numbers = model.versions if version is None else [version]
    held = [alias for alias, number in model.aliases.items() if number == version]
    if held:
        remedy = (
            "Move or delete that alias first."
            if len(model.versions) > 1
            else f"It is the only version. To delete the whole model, DELETE /v1/models/{name}."
        )
        raise Conflict(f"{name}@{version} is {listing(held)}. {remedy}", cause="in_use")
    alert_rules.check_unneeded(connection, name, model=name, version=str(version or ""))
    if version is None:
        site.check_unneeded(connection, name)
    users = select(maps.c.id).where(maps.c.model == name, maps.c.version.in_(numbers))
    if needed := connection.scalars(users).all():
        raise Conflict(
            f"{name} is needed by the maps {listing(needed)}. Delete those first.", cause="in_use"
        )
    connection.execute(
        delete(versions).filter_by(model=name).where(versions.c.version.in_(numbers))
    )
    loose_files.release(connection, "models", (version_files.folder(name, n) for n in numbers))
    for alias, number in model.aliases.items():
        if number in numbers:
            _announce(connection, name, alias, None, number)
