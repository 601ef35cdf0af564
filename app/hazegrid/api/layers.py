from typing import Annotated

from fastapi import Form, Query, UploadFile
from pydantic import Field

from hazegrid.api.access import Store, resource
from hazegrid.api.paging import Listing, Paging
from hazegrid.api.submitting import Submit
from hazegrid.jobs.records import Job
from hazegrid.science.features import Variable
from hazegrid.science.sources import layer_period
from hazegrid.store import layers
from hazegrid.workflows import covariates, import_layer
from hazegrid.workflows.fields import Latitude, Longitude

router = resource("Layers")


class LayerForm(import_layer.LayerImport):
    file: list[UploadFile] = Field(
        min_length=1, description="A GeoTIFF in any CRS, or several tiles of one grid"
    )


class VariableLayers(Variable, frozen=True):
    layers: list[layers.Layer]


@router.post("/layers", status_code=202)
def import_file(
    form: Annotated[LayerForm, Form(media_type="multipart/form-data")], submit: Submit
) -> Job:
    """Replaces the variable's layer for that period. The job's result is the layer."""
    return submit.upload(import_layer.HANDLER, form, form.file)


@router.get("/layers")
def list_layers(storage: Store, paging: Paging) -> Listing[layers.Layer]:
    with storage.database.reading() as connection:
        return paging.listing(layers.listed(connection, page=paging.page))


@router.get("/layers/{variable}")
def get_variable(storage: Store, variable: str) -> VariableLayers:
    with storage.database.reading() as connection:
        found = layers.variable(connection, variable)
        return VariableLayers(**dict(found), layers=layers.listed(connection, variable))


@router.get("/layers/{variable}/sample")
def sample_variable(
    storage: Store,
    variable: str,
    lon: Longitude,
    lat: Latitude,
    period: Annotated[str | None, Query(description="Else the timeless or only layer")] = None,
) -> covariates.Sample:
    """The covariate as a model sees it, before its transform."""
    return covariates.sample(storage, variable, lon, lat, period)


@router.delete("/layers/{variable}", status_code=204)
def delete_layers(
    storage: Store,
    variable: str,
    period: Annotated[str | None, Query(description="One layer; else all", min_length=1)] = None,
) -> None:
    with storage.database.writing() as connection:
        layers.remove(connection, variable, period and layer_period(period))
