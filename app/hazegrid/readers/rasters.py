"""One band of one or more GeoTIFFs, as a raster of true values."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pydantic import BaseModel, ConfigDict, Field
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from hazegrid import limits
from hazegrid.errors import Invalid, TooLarge, listing
from hazegrid.science.arrays import Floats
from hazegrid.science.grid import Grid, Window, check_crs, is_geographic
from hazegrid.science.sampling import Raster

_USUAL_NODATA = [-999, -9999, -99999, -32767, -32768]


class RasterOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    source: str | None = Field(
        None, description="The band, by name or number, if there are several"
    )
    crs: str | None = Field(None, description="In place of the file's own")
    nodata: float | None = Field(None, description="In place of the file's own")


class RasterDescription(BaseModel):
    crs: str
    width: int
    height: int
    resolution: tuple[float, float]
    valid_cells: int
    min: float
    max: float
    mean: float


@dataclass(frozen=True)
class Source:
    raster: Raster
    dtype: str
    """The narrowest float that holds the values."""


@contextmanager
def open_source(paths: Sequence[Path], options: RasterOptions) -> Iterator[Source]:
    """Several files must be tiles of one grid. Where they overlap, the later value wins."""
    with ExitStack() as stack:
        stack.enter_context(
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        )
        # No side files: an upload is never a reason to read anything else.
        stack.enter_context(
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_CACHEMAX=2**28)
        )
        try:
            files = [stack.enter_context(rasterio.open(path, driver="GTiff")) for path in paths]
        except RasterioError:
            raise Invalid("The file is not a GeoTIFF raster, or it is corrupt.") from None
        raster = _mosaic([_band(file, options) for file in files])
        if raster.grid.height * raster.grid.width > limits.RASTER_CELLS:
            raise TooLarge(
                f"The raster is over the limit of {limits.RASTER_CELLS:,} cells. Crop it."
            )
        yield Source(raster, str(np.result_type(np.float32, *(file.dtypes[0] for file in files))))


def _band(file: Any, options: RasterOptions) -> Raster:
    grid, band = _grid(file, options.crs), _band_number(file, options.source)
    if file.dtypes[0].startswith("complex"):
        raise Invalid("The raster holds complex numbers. Upload a band of real values.")
    scale, offset = file.scales[band - 1], file.offsets[band - 1]

    def read(window: Window) -> Floats:
        try:
            raw = file.read(band, window=window.ranges, masked=True)
        except RasterioError:
            raise Invalid("The GeoTIFF raster is corrupt or cut short. Upload it again.") from None
        if options.nodata is None:
            absent = np.ma.getmaskarray(raw)
        else:
            absent = np.isclose(raw.data, options.nodata, rtol=1e-6, atol=0)
        values = np.where(absent | ~np.isfinite(raw.data), np.nan, raw.data.astype(np.float64))
        fill = np.isin(values, _USUAL_NODATA) | (np.abs(values) > 1e30)
        # A sea floor passes through -999 m, but a fill value has nothing near it.
        if options.nodata is None and fill.any() and _stands_alone(values, values[fill][0]):
            raise Invalid(
                f"The raster holds {values[fill][0]:.8g}, which looks like a code for no value "
                "that the file does not declare. Give `nodata`."
            )
        return np.asarray(values * scale + offset)

    return Raster(grid, read)


def _stands_alone(values: Floats, value: float) -> bool:
    return not ((values != value) & (np.abs(values - value) < abs(value) / 2)).any()


def _grid(file: Any, crs: str | None) -> Grid:
    if file.transform.is_identity or file.transform.is_degenerate:
        raise Invalid("The TIFF raster is not georeferenced. Export it as a GeoTIFF.")
    if not (crs := crs or (file.crs and file.crs.to_wkt())):
        raise Invalid("The raster states no CRS. Give `crs`, such as EPSG:4326.")
    check_crs(crs)
    grid = Grid(crs, file.transform, file.height, file.width)
    west, south, east, north = grid.bounds
    slack = max(file.res)
    if is_geographic(crs) and (max(-south, north) > 90 + slack or max(-west, east) > 360 + slack):
        raise Invalid(
            f"The raster's bounds {grid.bounds} are not in degrees, as its CRS says. "
            "Give the right `crs`."
        )
    return grid


def _band_number(file: Any, source: str | None) -> int:
    names = [name or str(number) for number, name in enumerate(file.descriptions, start=1)]
    if source is None and file.count == 1:
        return 1
    if source in names:
        return names.index(source) + 1
    if source and source.isdecimal() and 1 <= int(source) <= file.count:
        return int(source)
    fault = f"no band {source!r}" if source else f"{file.count} bands"
    raise Invalid(f"The raster has {fault}. Give `source` as one of: {listing(names)}.")


def _mosaic(tiles: Sequence[Raster]) -> Raster:
    first = tiles[0].grid
    if len(tiles) == 1:
        return tiles[0]
    corners = []
    for number, tile in enumerate(tiles, start=1):
        to_first, size = ~first.transform @ tile.grid.transform, (tile.grid.width, tile.grid.height)
        corner = np.round(to_first @ (0, 0))
        found = [to_first @ (0, 0), to_first @ size]
        same_crs = rasterio.CRS.from_user_input(tile.grid.crs) == first.crs
        if not same_crs or not np.allclose(found, [corner, corner + size], rtol=0, atol=0.01):
            raise Invalid(
                f"File {number} is not a tile of the first's grid: its CRS or cells differ."
            )
        corners.append(corner[::-1].astype(int))
    starts = np.array(corners)
    ends = starts + [(tile.grid.height, tile.grid.width) for tile in tiles]
    origin = starts.min(axis=0)
    grid = first.part(Window(*origin.tolist(), *(ends.max(axis=0) - origin).tolist()))

    def read(window: Window) -> Floats:
        values = np.full((window.height, window.width), np.nan)
        corner = origin + np.array([window.row, window.column])
        for tile, start, end in zip(tiles, starts, ends, strict=True):
            low, high = np.maximum(start, corner), np.minimum(end, corner + values.shape)
            if (low < high).all():
                cells = tile.read(Window(*(low - start).tolist(), *(high - low).tolist()))
                target = values[tuple(map(slice, low - corner, high - corner))]
                np.copyto(target, cells, where=np.isfinite(cells))
        return values

    return Raster(grid, read)
