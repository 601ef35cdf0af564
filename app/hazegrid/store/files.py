"""The file store. A file is written once, and counts only when a row that names it commits."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import IO

import fsspec


class FileStore:
    def __init__(self, root: Path) -> None:
        self._system, self._root = fsspec.filesystem("file", auto_mkdir=True), root

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._system.open(str(self.path(key)), "wb") as file:
            shutil.copyfileobj(content, file, 2**20)
            file.flush()
            os.fsync(file.fileno())

    def write_file(self, key: str, source: Path) -> None:
        with source.open("rb") as content:
            self.write(key, content)

    def read(self, key: str) -> bytes:
        return bytes(self._system.cat_file(str(self.path(key))))

    def path(self, key: str) -> Path:
        """Where a library that needs a path can read the file."""
        return self._root / key

    def exists(self, key: str) -> bool:
        return bool(self._system.exists(str(self.path(key))))

    def remove(self, key: str) -> None:
        """Remove a file or a folder, if it is there."""
        if self.exists(key):
            self._system.rm(str(self.path(key)), recursive=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
