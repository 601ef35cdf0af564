"""Importing a raster as a variable's layer."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from hazegrid.errors import Conflict, Invalid
from hazegrid.jobs.handler import Handler, Progress, Run
from hazegrid.readers.rasters import RasterDescription, RasterOptions, Source, open_source
from hazegrid.science.features import Aggregate, Kind, Transform, Variable
from hazegrid.science.grid import crs_label
from hazegrid.science.sources import TIMELESS, layer_period
from hazegrid.store import layers, rasters, revisions
from hazegrid.store.database import Connection
from hazegrid.store.files import file_digest
from hazegrid.workflows.fields import Name

_WINDOW = 2048
_MOST_CLASSES = 256


class LayerImport(RasterOptions):
    """Where `unit`, `kind`, `transform` or `aggregate` is left out, the variable keeps its own."""

    variable: Name = Field(examples=["aod"])
    period: Annotated[str, AfterValidator(layer_period)] = Field(
        TIMELESS, description="A period, `month-03` of a climatology, or `timeless`"
    )
    unit: str | None = Field(None, max_length=100, examples=["1"])
    kind: Kind | None = Field(None, description="At first `continuous`")
    transform: Transform | None = Field(None, description="For model inputs only; at first `none`")
    aggregate: Aggregate | None = Field(None, description="Over finer periods; at first `mean`")


def import_layer(run: Run, request: LayerImport) -> layers.Layer:
    stored = run.scratch / "layer.tif"
    variable = _variable(run.connection, request)
    with open_source(run.uploads, request) as source:
        description = _convert(source, stored, variable, run.progress)
        footprint = source.raster.grid.envelope()
    raster = file_digest(stored)

    revisions.begin_change(run.connection, "layers")
    if not layers.has_raster(run.connection, raster):
        run.storage.files.write_file(rasters.key(raster), stored)
        layers.add_raster(run.connection, raster, footprint, description.model_dump(mode="json"))
    layers.put(run.connection, variable, request.period, raster)
    found = layers.listed(run.connection, variable.name)
    return next(layer for layer in found if layer.period == request.period)


def _variable(connection: Connection, request: LayerImport) -> Variable:
    stated = request.model_dump(include=set(Variable.model_fields), exclude_none=True)
    old = layers.all_variables(connection).get(request.variable, Variable(name=request.variable))
    new = old.model_copy(update=stated)
    others = layers.catalogue(connection, [old.name])[old.name].keys() - {request.period}
    for field in ("unit", "kind"):
        was, now = getattr(old, field), getattr(new, field)
        if others and was is not None and was != now:
            raise Conflict(
                f"The other layers of {old.name} have the {field} {was}, not {now}. "
                "Convert the file, or upload it as another variable."
            )
    if new.kind == "categorical" and (new.transform, new.aggregate) != ("none", "mean"):
        raise Invalid("A categorical variable holds classes; it takes no transform or aggregate.")
    return new


def _convert(
    source: Source, path: Path, variable: Variable, progress: Progress
) -> RasterDescription:
    grid = source.raster.grid
    windows = list(grid.whole.tiles(_WINDOW))
    count, total, lowest, highest, classes = 0, 0.0, np.inf, -np.inf, np.empty(0)
    with rasters.writing(path, grid, dtype=source.dtype) as draft:
        for done, window in enumerate(windows):
            progress(0.8 * done / len(windows), "Converting the raster")
            cells = source.raster.read(window)
            if not len(valid := cells[np.isfinite(cells)]):
                continue
            draft.write(window, cells)
            count, total = count + len(valid), total + valid.sum()
            lowest, highest = min(lowest, valid.min()), max(highest, valid.max())
            if variable.kind == "categorical":
                classes = np.union1d(classes, valid)
                if len(classes) > _MOST_CLASSES or (classes % 1).any():
                    raise Invalid(
                        f"A categorical raster holds whole numbers, at most {_MOST_CLASSES} "
                        "different ones. Upload this one with the `kind` continuous."
                    )
        if not count:
            raise Invalid("The raster has no cell with a value. Check its `nodata` and `source`.")
    t = grid.transform
    return RasterDescription(
        crs=crs_label(grid.crs),
        width=grid.width,
        height=grid.height,
        resolution=(np.hypot(t.a, t.d), np.hypot(t.b, t.e)),
        valid_cells=count,
        min=lowest,
        max=highest,
        mean=total / count,
    )


HANDLER = Handler("import_layer", "imports", LayerImport, import_layer)
