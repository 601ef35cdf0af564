"""Temporary files that are cleared even if their process was killed."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from multiprocessing.util import Finalize, get_temp_dir
from pathlib import Path

_PREFIX = "hazegrid-scratch-"


def use_own_folder() -> None:
    """Put this process's temporary files in a new folder, locked while the process lives."""
    # A fork server's socket lies among the temporary files, and its path has about 100 bytes.
    usual = Path(tempfile.gettempdir())
    is_short = len(os.fsencode(usual)) <= 40
    _use_folder_in(usual if is_short else Path("/tmp"))
    get_temp_dir()
    if not is_short:
        _use_folder_in(usual)


def _use_folder_in(parent: Path) -> None:
    clear_abandoned(parent)
    tempfile.tempdir = folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    # At exit, after multiprocessing has removed the folder that it keeps inside.
    Finalize(None, shutil.rmtree, (folder, True), exitpriority=-200)


def clear_abandoned(parent: Path) -> None:
    """Remove the temporary folders of this user's processes that have ended."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is locked, another user's, or gone
            descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY)
            try:
                status = os.fstat(descriptor)
                # A new one may not have been locked yet.
                if status.st_uid == os.geteuid() and status.st_mtime < time.time() - 2:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)
