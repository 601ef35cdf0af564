"""A version's maps as an xarray data set."""

import math
from collections.abc import Mapping

import numpy as np
import shapely
import xarray
from pyproj import CRS

from hazegrid import limits
from hazegrid.errors import TooLarge
from hazegrid.library import columns
from hazegrid.library.bands import BandArrays
from hazegrid.science.geo.crs import WGS84
from hazegrid.science.geo.enclosing import enclosing_bounds
from hazegrid.science.geo.grid import Bounds, Grid, masked_cells
from hazegrid.science.inputs.attributes import Attribute
from hazegrid.science.inputs.sources import Source
from hazegrid.science.pollutants import UNIT
from hazegrid.workflows.catalogue.define_grid import GridDefinition, grid_of
from hazegrid.workflows.maps.exports import cf
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.questions import Question

_USUAL_SIDE, _ESTIMATES_AT_ONCE = 200, 300_000


def grid(
    version: Version, bounds: Bounds | None, resolution: float | str | None, crs: str | None
) -> Grid:
    """Return the grid that the service would define. By default it covers the stations."""
    stations = [shapely.MultiPoint(version.places["lon", "lat"].to_numpy()).buffer(0.01, 1)]
    if resolution is None:
        west, south, east, north = bounds or enclosing_bounds(stations, crs or WGS84)
        resolution = float(f"{max(east - west, north - south) / _USUAL_SIDE:.1g}")
    fields = {"bounds": bounds, "resolution": resolution, "crs": crs, "mask": "stations"}
    return grid_of(GridDefinition.model_validate({"name": "map", **fields}), stations).cells


def data_set(
    inputs: Inputs, grid: Grid, rasters: Mapping[Attribute, Source], question: Question
) -> xarray.Dataset:
    """Estimate each cell in each period, and describe the bands as the service's NetCDF does."""
    about, periods = inputs.version.manifest, [each.period for each in inputs.periods]
    if len(periods) * grid.whole.size > limits.GRID_CELLS:
        raise TooLarge(
            f"The map is over the limit of {limits.GRID_CELLS:,} cells in all its periods. Ask for "
            "fewer periods, or larger cells."
        )
    shape, first = (len(periods), grid.height, grid.width), 0
    bands = BandArrays(about.pollutant, shape)
    may_lack = inputs.version.kind.needs.allows_missing_covariates
    required = [] if may_lack else [each.name for each in rasters]
    for batch in inputs.batches:
        prepared, count = batch.prepared, len(batch.periods)
        for window in grid.whole.tiles(math.isqrt(_ESTIMATES_AT_ONCE // count)):
            cells, lon, lat = masked_cells(grid, None, window)
            places = prepared.places(
                lon, lat, batch.ordinals[0], given=columns.sampled(rasters, lon, lat)
            )
            estimates = prepared.over(places, batch.ordinals, question.level, question.threshold)
            # A stand-in fills a table's gaps. It must not hide that a raster has no value.
            stood_in = np.any([estimates.absent[n] for n in required if n in estimates.absent], 0)
            row, column = np.divmod(cells, window.width)
            where = slice(first, first + count), row + window.row, column + window.column
            for name, band in estimates.named(about.pollutant).items():
                bands[name][where] = np.where(stood_in, np.nan, band).reshape(-1, count).T
        first += count
    axes = {name: (name, *axis) for name, axis in cf.axes(grid).items()}
    starts = np.array([each.start.replace(tzinfo=None) for each in periods], "datetime64[ns]")
    when = {"time": starts, "period": ("time", list(map(str, periods)))}
    found = xarray.Dataset(
        {
            name: (("time", *axes), band, cf.band_attributes(about, name, UNIT))
            for name, band in bands.items()
        },
        axes | when | {"crs": ((), 0, CRS(grid.crs).to_cf())},
        {"Conventions": "CF-1.8", "source": f"Hazegrid {about.reference}"},
    )
    for name, label in {about.pollutant: about.long_label, "lon": "lon", "lat": "lat"}.items():
        if name in found.variables:  # for a plot's labels
            found[name].attrs["long_name"] = label
    return found
