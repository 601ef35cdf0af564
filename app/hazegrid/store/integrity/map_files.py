"""A map's files, each with its check. A piece's blocks are checked one by one, as they are read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import safetensors.numpy

from hazegrid.errors import Damaged
from hazegrid.store import maps
from hazegrid.store.files.file_store import FileStore
from hazegrid.store.files.pieces import Piece
from hazegrid.store.integrity import older_files
from hazegrid.store.integrity.stored_file import StoredFile
from hazegrid.store.maps import StoredMap


def file(store: FileStore, stored: StoredMap, name: str) -> StoredFile:
    """Return one of the files in a map's folder."""
    if stored.checksums:
        return StoredFile(store, stored.key(name), stored.checksums[name])
    checks: dict[str, Callable[[Path], bool]] = {
        maps.GEOTIFF: partial(older_files.is_whole_geotiff, grid=stored.description.cells_grid),
        maps.INDEX: older_files.is_whole_arrays,
        maps.CELLS: partial(_has_whole_blocks, store, stored),
        maps.DRAWS: older_files.is_whole_arrays,
        maps.MASK: older_files.is_whole_shape,
    }
    return StoredFile(store, stored.key(name), None, checks[name])


def piece(store: FileStore, stored: StoredMap) -> Piece:
    """Open the piece that holds a map. This checks its index and its length, and reads no cell."""
    opened = _indexed(store, stored)
    file(store, stored, maps.CELLS).check_size(opened.size)
    return opened


def _indexed(store: FileStore, stored: StoredMap) -> Piece:
    index, cells = (file(store, stored, name) for name in (maps.INDEX, maps.CELLS))
    grid = stored.description.cells_grid
    return Piece(safetensors.numpy.load(index.read()), cells.read_unchecked, grid, cells.key)


def _has_whole_blocks(store: FileStore, stored: StoredMap, path: Path) -> bool:
    with path.open("rb") as content:

        def read_bytes(start: int, end: int) -> bytes:
            content.seek(start)
            return content.read(end - start)

        try:
            own = replace(_indexed(store, stored), read_bytes=read_bytes)
            own.check(range(own.periods))
        except Damaged:
            return False
    return path.stat().st_size == own.size


def check_cells(store: FileStore, members: Sequence[StoredMap]) -> None:
    """Raise Damaged unless all cells of these maps can be read."""
    for first, *others in maps.by_folder(members):
        if first.slot is None:
            file(store, first, maps.GEOTIFF).path()
            continue
        own, slots = piece(store, first), [each.slot or 0 for each in (first, *others)]
        wanted = range(min(slots), max(slots) + 1)
        # A file's checksum takes a quarter of the time that unpacking its blocks does.
        if first.checksums and len(wanted) > own.periods / 4:
            file(store, first, maps.CELLS).check()
        else:
            own.check(wanted)


def damaged(store: FileStore, members: Sequence[StoredMap]) -> list[StoredMap]:
    """Return those maps of which any file is damaged or missing."""
    found = []
    for own in maps.by_folder(members):
        try:
            check_cells(store, own)
            for name in {maps.DRAWS, maps.MASK}.intersection(own[0].names):
                file(store, own[0], name).read()
        except Damaged:
            found += own
    return found
