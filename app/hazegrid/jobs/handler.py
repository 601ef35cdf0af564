"""What a kind of job supplies, and what it is given to run with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage

Lane = Literal["imports", "maps", "training"]
"""A worker runs one job of each lane at a time, so that a long training holds up nothing else."""

Progress = Callable[[float, str], None]
RequestT = TypeVar("RequestT", bound=BaseModel)


@dataclass(frozen=True)
class Run:
    storage: Storage
    connection: Connection
    """Commits together with the job's success, or not at all. All changes go through it."""
    progress: Progress
    uploads: list[Path]
    scratch: Path
    """An empty folder, removed afterwards."""
    kept: list[str] = field(default_factory=list)

    def keep(self, key: str, path: Path) -> None:
        """Put a file in the file store. If the job then fails, it is taken out again."""
        self.kept.append(key)
        self.storage.files.write_file(key, path)


@dataclass(frozen=True)
class Handler(Generic[RequestT]):
    kind: str
    lane: Lane
    request: type[RequestT]
    run: Callable[[Run, RequestT], BaseModel]
