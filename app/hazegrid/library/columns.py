"""Covariates that are columns of a frame. A version keeps them as its stations' attributes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from hazegrid.errors import Invalid, listing
from hazegrid.library import frames, layers
from hazegrid.science.arrays import Floats
from hazegrid.science.inputs import sources
from hazegrid.science.inputs.attributes import Attribute, given
from hazegrid.science.inputs.covariates import Variable, covariate
from hazegrid.science.inputs.samples import Given
from hazegrid.science.inputs.sources import Source
from hazegrid.workflows.catalogue import attributes
from hazegrid.workflows.catalogue.attributes import SITE
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.training import place_covariates
from hazegrid.workflows.training.place_covariates import PlaceCovariates
from hazegrid.workflows.training.samples import Samples


def of_stations(
    frame: Any, rows: pl.DataFrame, names: Sequence[str], classes: Collection[str], found: Samples
) -> PlaceCovariates:
    """Return the stations' values. `rows` are the frame's readings, each with its `row`."""
    if taken := [name for name in names if name in (*SITE, found.quantity.pollutant)]:
        raise Invalid(f"{taken[0]} cannot be a covariate. Every model has the readings and places.")
    cells = pl.DataFrame([frames.column(frame, name).gather(rows["row"]) for name in names])
    by_site = rows.select(SITE).hstack(cells).group_by(SITE)
    for name, most in by_site.agg(pl.all().drop_nulls().n_unique()).drop(SITE).to_dict().items():
        if (most > 1).any():
            raise Invalid(
                f"{name} changes from period to period at a station, and a column must describe "
                "the place. Give it as rasters by period, or use each station's mean."
            )
    sites = found.table.select(SITE).unique().sort(SITE)
    values = sites.join(by_site.agg(pl.all().drop_nulls().first()), SITE, maintain_order="left")
    fitted = values.filter(pl.col("station_id").is_in(found.station_ids))
    fitted = fitted.unique("station_id", keep="last", maintain_order=True)
    described = [
        Attribute.of(name, fitted[name], name in classes, lambda row: f"station {fitted[row, 0]}")
        for name in names
    ]
    table = sites.with_columns(**{a.name: a.readable(values[a.name]) for a in described})
    remarks = list(place_covariates.remarks(described, table))
    return PlaceCovariates(described, table, found.station_ids, [], {}, {}, remarks)


def of_places(version: Version, frame: Any) -> Given | None:
    """Return the values of a version's attributes in a frame of places."""
    if not (wanted := version.manifest.attributes):
        return None
    names = [frames.find_column(frame, each.name) or each.name for each in wanted]
    frames.require(frame, names)
    pairs = zip(wanted, names, strict=True)
    return given({each.name: each.encoded(frames.column(frame, name)) for each, name in pairs})


def rasters_of(version: Version, rasters: Mapping[str, Any]) -> dict[Attribute, Source]:
    """Return a raster for each of a version's attributes, if it agrees with the stations."""
    wanted, last = {a.name: a for a in version.manifest.attributes}, version.periods_read[-1]
    if lacking := [name for name in wanted if name not in rasters]:
        raise Invalid(
            f"The model was fitted to columns, so a map needs a raster of {listing(lacking)}. Give "
            "each in `covariates`, or `predict` for a frame of places."
        )
    if unknown := [name for name in rasters if name not in version.manifest.from_stations]:
        raise Invalid(f"The model was fitted to no column {listing(unknown)}.")
    found, open_raster = {}, layers.kept().open
    for name, each in wanted.items():
        _, hashes = layers.read(Variable(name=name, kind=each.kind), rasters[name], [last])
        if not (source := sources.resolve(hashes, last)):
            raise Invalid(f"No raster of {name} serves {last}. Give one without a time.")
        if why := attributes.disagreement(each, source, version.attributes, open_raster):
            raise Invalid(why)
        found[each] = source
    return found


def sampled(rasters: Mapping[Attribute, Source], lon: Floats, lat: Floats) -> Given | None:
    """Return the attributes' values at some cells."""
    open_raster = layers.kept().open
    return given({a.name: covariate(a, each, open_raster, lon, lat) for a, each in rasters.items()})
