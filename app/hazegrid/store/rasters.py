"""Stored rasters: Cloud Optimized GeoTIFFs, read a window at a time."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from hazegrid.science.arrays import Floats
from hazegrid.science.cells import TILE
from hazegrid.science.grid import Grid, Window
from hazegrid.science.sampling import Raster

_TILE_CACHE_BYTES = 256 * 2**20
_GDAL_CACHE_BYTES = 128 * 2**20


def key(raster: str) -> str:
    return f"rasters/{raster}.tif"


def open_raster(path: Path, band: int = 1) -> Raster:
    """A stored file never changes, so its path is a sound key for the caches."""
    return Raster(_grid(path), partial(_read, path, band))


@lru_cache(maxsize=4096)
def _grid(path: Path) -> Grid:
    with rasterio.open(path, driver="GTiff") as file:
        return Grid(file.crs.to_wkt(), file.transform, file.height, file.width)


def _read(path: Path, band: int, window: Window) -> Floats:
    small = window.height * window.width <= TILE**2
    return (_cached_cells if small else _cells)(path, band, window)


def _cells(path: Path, band: int, window: Window) -> Floats:
    # Opened for each read, since a GDAL dataset cannot be shared between threads.
    with rasterio.open(path, driver="GTiff") as file:
        cells: Floats = file.read(band, window=window.ranges, out_dtype=np.float64)
    cells.flags.writeable = False
    return cells


_cached_cells = cached(
    LRUCache(_TILE_CACHE_BYTES, getsizeof=lambda cells: cells.nbytes + 500), lock=threading.Lock()
)(_cells)


def overview(path: Path, most_pixels: int, band: int = 1) -> Floats:
    """The whole band, thinned to at most so many cells a side."""
    with rasterio.open(path, driver="GTiff") as file:
        step = math.ceil(max(file.shape) / most_pixels)
        shape = tuple(math.ceil(size / step) for size in file.shape)
        return np.asarray(file.read(band, out_shape=shape, out_dtype=np.float64))


class Draft:
    """A raster being written. NaN marks a cell without a value."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, window: Window, cells: NDArray[Any], band: int = 1) -> None:
        self._file.write(cells.astype(self._file.dtypes[0]), band, window=window.ranges)

    def describe(self, names: Sequence[str], units: Sequence[str], **tags: str) -> None:
        self._file.descriptions, self._file.units = names, units
        self._file.update_tags(**tags)


@contextmanager
def writing(path: Path, grid: Grid, bands: int = 1, dtype: str = "float32") -> Iterator[Draft]:
    """Write a Cloud Optimized GeoTIFF in bounded memory."""
    plain = path.with_suffix(".draft.tif")
    layout = {"tiled": True, "interleave": "band", "bigtiff": "if_safer", "sparse_ok": True}
    place = {"crs": grid.crs, "transform": grid.transform}
    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):
        with rasterio.open(
            plain,
            "w",
            "GTiff",
            grid.width,
            grid.height,
            bands,
            **place,
            **layout,
            dtype=dtype,
            nodata=np.nan,
        ) as file:
            yield Draft(file)
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            compress="deflate",
            level=1,
            predictor="yes",
            blocksize=TILE,
            resampling="nearest",
            bigtiff="if_safer",
        )
    plain.unlink()
