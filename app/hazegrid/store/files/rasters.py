"""Stored rasters: Cloud Optimized GeoTIFFs, read a window at a time."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from cachetools import LRUCache
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.errors import RasterioError

from hazegrid import limits, requester
from hazegrid.errors import Damaged, NoSpace
from hazegrid.science.arrays import Floats
from hazegrid.science.geo.cells import TILE
from hazegrid.science.geo.grid import Grid, Window
from hazegrid.science.geo.sampling import Raster
from hazegrid.store.faults import noticing_a_full_disk
from hazegrid.store.files.file_store import FileStore
from hazegrid.store.integrity.stored_file import StoredFile

File = Path | StoredFile

_GDAL_CACHE_BYTES = 128 * 2**20
_SMALL_CELLS = 4 * TILE**2

_tiles: LRUCache[tuple[File, int, Window], Floats] = LRUCache(
    limits.TILE_CACHE_BYTES, getsizeof=lambda cells: cells.nbytes + 1000
)
_tiles_lock = threading.Lock()


def key(raster: str) -> str:
    """Return the key in the file store of the raster with this hash."""
    return f"rasters/{raster}.tif"


def stored(store: FileStore, raster: str) -> StoredFile:
    """Return the file of the raster with this hash."""
    return StoredFile(store, key(raster), raster)


def open_raster(path: File, band: int = 1) -> Raster:
    """Open a band of a GeoTIFF. Reads are cached by path, so the file must never change."""
    return Raster(_grid(path), partial(_read, path, band))


@contextmanager
def opened(path: File) -> Iterator[Any]:
    """Open the file for one read, since a GDAL dataset cannot be shared between threads."""
    requester.stop_if_unwanted()
    try:
        # To look for side files, GDAL would list a folder of thousands of layers.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            file = rasterio.open(os.fspath(path), driver="GTiff")
        with file:
            yield file
    except (RasterioError, FileNotFoundError) as error:
        if not isinstance(path, StoredFile):
            raise
        raise Damaged.of(path.key) from error


@lru_cache(maxsize=4096)
def _grid(path: File) -> Grid:
    with opened(path) as file:
        return Grid(file.crs.to_wkt(), file.transform, file.height, file.width)


def _read(path: File, band: int, window: Window) -> Floats:
    with _tiles_lock, suppress(KeyError):
        return _tiles[path, band, window]
    with opened(path) as file:
        cells: Floats = file.read(band, window=window.ranges, out_dtype=np.float64)
    cells.flags.writeable = False
    if window.size <= TILE**2:
        with _tiles_lock:
            _tiles[path, band, window] = cells
    return cells


def cached_bytes() -> int:
    """Return the size of this process's cache of raster tiles."""
    return int(_tiles.currsize)


class Draft:
    """A raster being written. NaN marks a cell without a value."""

    def __init__(self, file: Any) -> None:
        self._file, self.values = file, 0

    def write(self, window: Window, cells: NDArray[Any], band: int = 1) -> None:
        """Write a window of a band. No cell may be written twice, since cells are counted."""
        stored = cells.astype(self._file.dtypes[0])
        self._file.write(stored, band, window=window.ranges)
        self.values += int(np.count_nonzero(~np.isnan(stored)))

    def describe(self, names: Sequence[str], units: Sequence[str], **tags: str) -> None:
        """Set the bands' names and units, and the file's tags."""
        self._file.descriptions, self._file.units = names, units
        self._file.update_tags(**tags)


@contextmanager
def writing(path: Path, grid: Grid, bands: int = 1, dtype: str = "float32") -> Iterator[Draft]:
    """Write a Cloud Optimized GeoTIFF in bounded memory."""
    plain = path.with_suffix(".draft.tif")
    layout = {"tiled": True, "interleave": "band", "bigtiff": "if_safer", "sparse_ok": True}
    # As WKT, since GDAL would take other text for a file's name before a CRS's.
    place = {"crs": CRS(grid.crs).to_wkt(), "transform": grid.transform}
    place |= {"width": grid.width, "height": grid.height}
    cells = {"count": bands, "dtype": dtype, "nodata": np.nan}
    # For a small raster, starting threads and packing GDAL's draft of the overviews take half the
    # time. Neither changes the file.
    is_small = grid.whole.size * bands <= _SMALL_CELLS
    settings = {"COG_TMP_COMPRESSION": "NONE"} if is_small else {}
    with (
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, **settings),
        noticing_a_full_disk(path.parent),
    ):
        with rasterio.open(plain, "w", "GTiff", **place, **cells, **layout) as file:
            yield (draft := Draft(file))
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            num_threads=1 if is_small else "all_cpus",
            predictor="yes",
            blocksize=TILE,
            resampling="nearest",
            bigtiff="if_safer",
        )
        # GDAL only logs a failure to write its last blocks, which then read as having no value.
        with rasterio.open(path, driver="GTiff") as file:
            blocks = (file.read(window=each.ranges) for each in grid.whole.tiles(2 * TILE))
            if sum(np.count_nonzero(~np.isnan(block)) for block in blocks) != draft.values:
                raise NoSpace("A raster could not be written whole, so the disk must be full")
    plain.unlink()
