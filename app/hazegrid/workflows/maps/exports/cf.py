"""What the CF conventions want said of a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyproj import CRS

from hazegrid.science.arrays import Floats
from hazegrid.science.geo.crs import is_geographic
from hazegrid.science.geo.grid import Grid
from hazegrid.science.pollutants import POLLUTANTS, REFERENCE_KPA, UnitName
from hazegrid.store.maps import MapDescription
from hazegrid.workflows.maps.stored_maps import unit_of

Attributes = dict[str, Any]


def global_attributes(made: MapDescription, period: str, notices: Sequence[str]) -> Attributes:
    """Return a file's own attributes. `period` may be a range."""
    about = {
        "Conventions": "CF-1.8",
        "title": f"Estimated {made.long_label}, {period}",
        "source": f"Hazegrid {made.reference}",
        "period": period,
        "readings": made.readings,
    }
    if made.reference_celsius is not None:
        about["reference_conditions"] = f"{made.reference_celsius} degC, {REFERENCE_KPA} kPa"
    return about | ({"comment": " ".join(notices)} if notices else {})


def axes(grid: Grid) -> dict[str, tuple[Floats, Attributes]]:
    """Return the centres of the rows and then of the columns, under their dimensions' names."""
    described, t = {axis["axis"]: axis for axis in CRS(grid.crs).cs_to_cf()}, grid.transform
    y, x = ("lat", "lon") if is_geographic(grid.crs) else ("y", "x")
    return {
        y: ((t.f + t.e * (np.arange(grid.height) + 0.5)).round(10), described["Y"]),
        x: ((t.c + t.a * (np.arange(grid.width) + 0.5)).round(10), described["X"]),
    }


def grid_mapping(grid: Grid) -> Attributes:
    """Return the attributes of the variable `crs`."""
    return CRS(grid.crs).to_cf()


def band_attributes(made: MapDescription, band: str, unit: UnitName) -> Attributes:
    """Return a band's name and unit."""
    about = {"units": unit_of(band, unit), "grid_mapping": "crs", "long_name": band}
    if band == made.pollutant:
        name = POLLUTANTS[made.pollutant].cf_standard_name
        as_fraction = name.replace("mass_concentration", "mole_fraction")
        about["standard_name"] = as_fraction if unit in ("ppb", "ppm") else name
    return about
