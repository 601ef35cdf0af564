"""A stored file, which gives its content only after a check."""

import errno
import hashlib
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache, cached

from hazegrid.errors import Damaged
from hazegrid.store.files.file_store import FileStore, file_digest

_OF_A_BAD_DISK = errno.EIO, errno.EBADMSG, errno.EACCES, errno.EISDIR


@dataclass(frozen=True)
class StoredFile:
    """Its methods raise Damaged. As a path it is looked up at each use: a copy may not last."""

    store: FileStore
    key: str
    sha256: str | None
    is_whole: Callable[[Path], bool] = field(default=Path.is_file, compare=False)
    """The check of a file that has no checksum."""

    def __fspath__(self) -> str:
        return str(self.path())

    def path(self) -> Path:
        """Return a local path. This process checks the file once, and again if it changes."""
        with self._noticing():
            if self.store.is_remote:
                return self.store.cached(self.key, self._fetch, self.sha256)
            status = (path := self.store.path(self.key)).stat()
            if not _has_passed(self, (status.st_ino, status.st_size, status.st_ctime_ns)):
                raise Damaged.of(self.key)
        return path

    def fetched(self, folder: Path) -> Path:
        """Check the file now, and return a local path. A file on S3 is copied into `folder`."""
        with self._noticing():
            if not self.matches(path := self.store.path(self.key, folder)):
                raise Damaged.of(self.key)
        return path

    def check(self) -> None:
        """Read all of the file from the store, whatever earlier checks found."""
        with tempfile.TemporaryDirectory() as folder:
            self.fetched(Path(folder))

    def read(self) -> bytes:
        """Return the whole content."""
        with self._noticing():
            if not self.sha256:
                return self.path().read_bytes()
            content = self.store.read(self.key)
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise Damaged.of(self.key)
        return content

    def read_unchecked(self, start: int, end: int) -> bytes:
        """Return a range of bytes that has checksums of its own."""
        with self._noticing():
            return self.store.read(self.key, start, end)

    def check_size(self, size: int) -> None:
        """Check only that the file has so many bytes."""
        with self._noticing():
            if self.store.size(self.key) != size:
                raise Damaged.of(self.key)

    def matches(self, path: Path) -> bool:
        """Return whether a local file has the content that this one should have."""
        return file_digest(path) == self.sha256 if self.sha256 else self.is_whole(path)

    def _fetch(self, copy: Path) -> None:
        self.fetched(copy.parent).rename(copy)

    @contextmanager
    def _noticing(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError) as error:
            raise Damaged.of(self.key, "missing") from error
        except OSError as error:
            if self.store.is_remote or error.errno not in _OF_A_BAD_DISK:
                raise
            raise Damaged.of(self.key, "unreadable") from error


@cached(LRUCache(20_000), condition=threading.Condition())
def _has_passed(file: StoredFile, state: Hashable) -> bool:
    return file.matches(file.store.path(file.key))
