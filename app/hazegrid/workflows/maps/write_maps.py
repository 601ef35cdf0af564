"""Computing some maps into their files: one GeoTIFF, or one piece of a stack."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from hazegrid.science.geo.sampling import Raster
from hazegrid.science.pool import Pool
from hazegrid.store import maps
from hazegrid.store.files import pieces, rasters
from hazegrid.workflows.maps import chunks
from hazegrid.workflows.maps.chunks import Tally, Work
from hazegrid.workflows.maps.map_errors import MapErrors
from hazegrid.workflows.maps.stored_maps import unit_of

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Written:
    """Maps in a folder, under the names that they are stored with."""

    tally: Tally
    has_draws: bool = False


def geotiff(
    pool: Pool, work: Work, folder: Path, tags: dict[str, str], progress: Progress
) -> Written:
    """Write one period's map, unless no cell has an estimate."""
    tally, path, draft = Tally.empty(1), folder / maps.GEOTIFF, None
    with ExitStack() as stack:
        windows = chunks.computed(pool, work, chunks.as_arrays, tally)
        for done, (window, bands) in enumerate(windows, start=1):
            progress(0.9 * done / len(work.windows))
            if bands and not draft:
                draft = stack.enter_context(rasters.writing(path, work.grid, len(bands)))
                draft.describe(list(bands), list(map(unit_of, bands)), **tags)
            for number, name in enumerate(tally.bands[0] if bands else (), start=1):
                assert draft
                draft.write(window, bands[name], number)
    if not draft:
        return Written(tally)
    return Written(tally, _with_draws(work, rasters.open_raster(path), tally, folder))


def piece(pool: Pool, work: Work, folder: Path, progress: Progress) -> Written:
    """Write the maps of all the span's periods."""
    count, errors = len(work.span.ordinals), work.span.prepared.errors
    tally, path = Tally.empty(count), folder / maps.CELLS
    with path.open("w+b") as file:
        writer = pieces.Writer(file, work.grid, work.side, count)
        windows = chunks.computed(pool, work, chunks.as_blocks, tally)
        for done, (window, blocks) in enumerate(windows, start=1):
            progress(0.98 * done / len(work.windows))
            writer.add(window, blocks)
        if not tally.cells.any():
            return Written(tally)
        index = writer.index(errors.ends(work.level) if errors else None, work.is_exact)
        (folder / maps.INDEX).write_bytes(index)

        def read_bytes(start: int, end: int) -> bytes:
            file.seek(start)
            return file.read(end - start)

        own = pieces.Piece(safetensors.numpy.load(index), read_bytes, work.grid)
        bands = tally.bands[fullest := int(tally.cells.argmax())]
        estimates = Raster(work.grid, lambda window: own.read(fullest, bands, bands[0], window))
        has_draws = _with_draws(work, estimates, tally, folder)
    if not work.is_exact:
        tally.lowest, tally.highest = map(pieces.as_stored, (tally.lowest, tally.highest))
    return Written(tally, has_draws)


def _with_draws(work: Work, estimates: Raster, tally: Tally, folder: Path) -> bool:
    if errors := MapErrors.of(work.span, estimates, int(tally.cells.max())):
        (folder / maps.DRAWS).write_bytes(errors.packed_draws())
    return bool(errors)
