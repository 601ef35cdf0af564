"""A map as CSV or GeoTIFF."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazegrid.science.geo.cells import TILE
from hazegrid.science.geo.grid import Window
from hazegrid.science.pollutants import UnitName
from hazegrid.store.files import rasters
from hazegrid.store.integrity import map_files
from hazegrid.workflows.catalogue import credits
from hazegrid.workflows.maps.exports import conversion
from hazegrid.workflows.maps.map_notices import notices
from hazegrid.workflows.maps.stored_maps import MapReader, unit_of
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest

_STRIP_CELLS = 2**21
_CSV_ROWS = 2**13
"""Few, since the event loop serves no other request while it sends a piece."""


def _read(reader: MapReader, window: Window, unit: UnitName) -> NDArray[np.float32]:
    """Return a window as (bands, rows, columns)."""
    names = reader.made.bands
    cells = np.empty((len(names), window.height, window.width), np.float32)
    for n, values in enumerate(reader.read(names, window)):
        cells[n] = values / reader.per_unit(names[n], unit)
    return cells


def as_csv(reader: MapReader, unit: UnitName) -> Iterator[bytes]:
    """Yield CSV text in pieces, with a row for the centre of each cell that has an estimate.

    Any credits are in a last column, of the first row only.
    """
    names, grid = reader.made.bands, reader.made.cells_grid
    attribution = credits.attribution(reader.storage, reader.made)
    last = ["attribution"] if attribution else []
    yield pl.DataFrame(schema=["lon", "lat", *names, *last]).write_csv().encode()
    # Whole rows of stored blocks, so that none is unpacked twice, unless they are huge.
    for strip in grid.whole.strips(min(TILE, max(1, _STRIP_CELLS // grid.width))):
        cells = _read(reader, strip, unit).reshape(len(names), -1)
        known = np.flatnonzero(~np.isnan(cells[0]))
        for start in range(0, len(known), _CSV_ROWS):
            row, column = np.divmod(some := known[start : start + _CSV_ROWS], strip.width)
            lon, lat = grid.centre_of(row + strip.row, column)
            columns = {"lon": lon, "lat": lat} | dict(zip(names, cells[:, some], strict=True))
            rows = pl.DataFrame(columns, nan_to_null=True)
            in_first_row = pl.when(pl.row_index() == 0).then(pl.lit(attribution, pl.String))
            rows, attribution = rows.with_columns(in_first_row.alias(n) for n in last), None
            yield rows.write_csv(include_header=False).encode()


def geotiff(reader: MapReader, unit: UnitName) -> Path:
    """Return a file that is kept, since GDAL asks for it in many parts.

    Its tag `comment` has the map's warnings, as in NetCDF. A map that was stored as a GeoTIFF
    stays the same file.
    """
    files, stored, divisor = reader.storage.files, reader.stored, reader.made.micrograms_per(unit)
    made = reader.described()
    notes = {"attribution": made.attribution, "comment": " ".join(notices(made)) or None}
    if divisor == 1 and not made.attribution and (ready := map_files.geotiff(files, stored)):
        return ready
    write = partial(_write, reader, unit, notes)
    with memory.alone(key := stored.key(f"{stored.slot}-{divisor}-{digest(notes)[:16]}.tif")):
        return files.cached(key, lambda path: conversion.run(partial(write, path)))


def _write(reader: MapReader, unit: UnitName, notes: dict[str, str | None], path: Path) -> None:
    made, grid = reader.made, reader.made.cells_grid
    about = made.quantity | {"unit": unit, "model": made.reference, "period": made.period}
    about |= made.model_dump(include={"level", "threshold", "readings", "grid", "issued", "lead"})
    about |= notes
    with rasters.writing(path, grid, len(made.bands)) as draft:
        tags = {name: str(value) for name, value in about.items() if value is not None}
        draft.describe(made.bands, [unit_of(name, unit) for name in made.bands], **tags)
        for window in grid.whole.tiles(2 * TILE):
            for number, cells in enumerate(_read(reader, window, unit), start=1):
                draft.write(window, cells, number)
