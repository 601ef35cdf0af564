"""Filling Numba's cache ahead of time, so that no request or job waits for the compiler."""

import hashlib
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

import hazegrid
from hazegrid import lifetime, priority
from hazegrid.cli import terminal
from hazegrid.errors import Unavailable
from hazegrid.science import compiled

_COMMAND = [sys.executable, "-P", "-m", "hazegrid", "compile"]


def fill_cache() -> Path:
    """Compile the loops of the usual work, unless that is done. Return the folder of the mark."""
    if not (mark := _mark()):
        raise Unavailable(
            "There is no folder to keep compiled loops in, so they are compiled at each start. "
            "Set NUMBA_CACHE_DIR to a folder that can be written."
        )
    with FileLock(mark.with_name("compiling.lock")):
        if not mark.exists():
            terminal.say("Compiling Hazegrid's loops. It takes about a minute, once.")
            from hazegrid.cli import rehearsal

            rehearsal.run()
            mark.touch()
    return mark.parent


@contextmanager
def in_background() -> Iterator[None]:
    """Fill the cache meanwhile if need be, in a process that gives way to requests."""
    if not (mark := _mark()) or mark.exists():
        yield
        return
    child = lifetime.spawn(_COMMAND, signal.SIGTERM, stdout=subprocess.DEVNULL)
    priority.lower_process(child.pid)
    priority.lower_session(child.pid)
    threading.Thread(target=child.wait, daemon=True).start()  # or it would stay as a zombie
    try:
        yield
    finally:
        lifetime.stop(child, signal.SIGTERM)


def _mark() -> Path | None:
    """Return the file that says that the cache is full, for these loops on this machine."""
    if not (folder := compiled.cache_folder()):
        return None
    sources = map(Path.read_bytes, sorted(Path(hazegrid.__file__).parent.rglob("*.py")))
    loops = b"".join(source for source in sources if b"\n@compiled." in source)
    return Path(
        folder, f"compiled-{hashlib.sha256(compiled.target().encode() + loops).hexdigest()[:16]}"
    )
