"""Deleting versions."""

from hazegrid.store import version_files, versions
from hazegrid.store.storage import Storage


def remove_versions(storage: Storage, name: str, which: str | None = None) -> None:
    """The version with this number or alias, or else all of the model's."""
    with storage.database.writing() as connection:
        version = None if which is None else versions.resolve(connection, f"{name}@{which}")[1]
        numbers = versions.remove(connection, name, version)
    for number in numbers:
        storage.models.remove(version_files.folder(name, number))
