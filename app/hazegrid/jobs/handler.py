"""What a kind of job supplies, and what it is given to run with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from hazegrid.store.database import Connection
from hazegrid.store.files import loose_files
from hazegrid.store.files.file_store import file_digest
from hazegrid.store.finished_jobs import download_key
from hazegrid.store.storage import Storage

Lane = Literal["imports", "maps", "training", "small"]
"""A worker runs one job of each lane at a time, so that a long training holds up nothing else."""

Progress = Callable[[float, str], None]
RequestT = TypeVar("RequestT", bound=BaseModel)


class Download(BaseModel):
    download: str = Field(description="The path of the file, for the job's own key or an admin's")
    file: str
    sha256: str = Field(description="Of the file")


@dataclass(frozen=True)
class Run:
    """What a handler is given for one attempt at a job."""

    job_id: str
    storage: Storage
    connection: Connection
    """Commits together with the job's success, or not at all. All changes go through it,
    but for the finished pieces of a handler that commits in pieces."""
    progress: Progress
    uploads: list[Path]
    scratch: Path
    """An empty folder, removed afterwards."""

    def keep(self, key: str, path: Path) -> None:
        """Put a file in the file store. Unless the job then succeeds, it is taken out again."""
        loose_files.claim(self.connection, "files", key)
        self.storage.files.write_file(key, path)

    def offer(self, path: Path) -> Download:
        """Store the job's output file, and return the path at which its owner downloads it."""
        self.keep(download_key(self.job_id), path)
        return Download(
            download=f"/v1/jobs/{self.job_id}/download", file=path.name, sha256=file_digest(path)
        )


@dataclass(frozen=True)
class Handler(Generic[RequestT]):
    """A kind of job: its name, its lane, its type of request and the function that runs it."""

    kind: str
    lane: Lane
    request: type[RequestT]
    run: Callable[[Run, RequestT], BaseModel]
    private: bool = False
    """Whether its upload is personal data. Then only its own key and admins may see the job, its
    error is the discreet form of the message, and its process logs no library's words."""
    commits_in_pieces: bool = False
    """Whether what it has finished stays, even if it is then stopped."""
    small_bytes: int = 0
    """With an upload of fewer bytes, it takes the lane `small`, and waits behind no long job."""
