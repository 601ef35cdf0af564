from typing import Annotated, Any

from fastapi import Path, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from hazegrid.api.access import Store, resource
from hazegrid.api.downloads import as_csv
from hazegrid.api.paging import Listing, Paging
from hazegrid.api.queries import NameInPath
from hazegrid.api.submitting import Submit
from hazegrid.errors import NotFound
from hazegrid.jobs.records import Job
from hazegrid.science.models import KINDS
from hazegrid.science.samples import evenly
from hazegrid.store import version_files, versions
from hazegrid.store.manifest import Manifest, Summary
from hazegrid.workflows import recipes, train
from hazegrid.workflows.fields import Request
from hazegrid.workflows.remove_versions import remove_versions

router = resource("Models")

Which = Annotated[str, Path(description="A number or an alias", examples=["production"])]
# An alias starts with a letter, so that it is never taken for a number.
AliasName = Annotated[str, Path(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$", examples=["production"])]


class Kind(BaseModel):
    kind: str
    description: str
    params: dict[str, Any] = Field(description="The JSON schema of its parameters")


class AliasTarget(Request):
    version: int = Field(ge=1, examples=[2])


class Alias(BaseModel):
    model: str
    alias: str
    version: int


@router.get("/model-kinds")
def list_model_kinds(paging: Paging) -> Listing[Kind]:
    kinds = [
        Kind(kind=name, description=kind.__doc__ or name, params=kind.model_json_schema())
        for name, kind in KINDS.items()
    ]
    return paging.listing(kinds[paging.slice])


@router.get("/models")
def list_models(storage: Store, paging: Paging) -> Listing[versions.Model]:
    with storage.database.reading() as connection:
        return paging.listing(versions.listed(connection, paging.page))


@router.get("/models/{name}")
def get_model(storage: Store, name: str) -> versions.Model:
    with storage.database.reading() as connection:
        return versions.get(connection, name)


@router.delete("/models/{name}", status_code=204)
def delete_model(storage: Store, name: str) -> None:
    """Deletes all its versions. Their numbers are never used again."""
    remove_versions(storage, name)


@router.post("/models/{name}/versions", status_code=202)
def train_version(
    storage: Store, name: NameInPath, request: recipes.TrainingRequest, submit: Submit
) -> Job:
    """The job's result is `{model, version}`. A model's first version becomes `production`."""
    recipe = recipes.first_recipe(storage, request)
    return submit(train.HANDLER, train.TrainingJob(model=name, recipe=recipe, reuse=request.reuse))


@router.post("/models/{name}/retrain", status_code=202)
def retrain(
    storage: Store, name: NameInPath, submit: Submit, request: recipes.Retraining | None = None
) -> Job:
    """What is left out, single `params` too, comes from the production version, which stays."""
    request = request or recipes.Retraining()
    recipe = recipes.next_recipe(storage, name, request)
    return submit(train.HANDLER, train.TrainingJob(model=name, recipe=recipe, reuse=request.reuse))


@router.get("/models/{name}/versions")
def list_versions(storage: Store, name: str, paging: Paging) -> Listing[Summary]:
    with storage.database.reading() as connection:
        return paging.listing(versions.summaries(connection, name, paging.page))


@router.get("/models/{name}/versions/{version}")
def get_version(storage: Store, name: str, version: Which) -> Manifest:
    with storage.database.reading() as connection:
        return versions.manifest(connection, *versions.resolve(connection, f"{name}@{version}"))


@router.get(
    "/models/{name}/versions/{version}/held-out",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def download_held_out(
    storage: Store,
    name: str,
    version: Which,
    validation: Annotated[
        int | None, Query(ge=0, le=100, description="Only this entry of `validation`, from 0")
    ] = None,
    sample: Annotated[
        int | None, Query(ge=1, description="At most so many rows, evenly spread")
    ] = None,
) -> Response:
    """Each held-out prediction, with its fold and the distance to the nearest training station."""
    manifest = get_version(storage, name, version)
    rows = version_files.read_table(storage.models, manifest, version_files.HELD_OUT)
    rows = rows if validation is None else rows.filter(validation=validation)
    rows = rows[evenly(rows.height, sample)] if sample else rows
    return as_csv(rows, f"{manifest.model}-{manifest.version}-held-out.csv")


@router.get("/models/{name}/versions/{version}/report", response_class=HTMLResponse)
def get_report(storage: Store, name: str, version: Which) -> str:
    """One HTML file on the version's data, method, scores and limits."""
    from hazegrid.workflows.report import version_report  # Matplotlib would slow every start

    return version_report(storage, f"{name}@{version}")


@router.delete("/models/{name}/versions/{version}", status_code=204)
def delete_version(storage: Store, name: str, version: Which) -> None:
    remove_versions(storage, name, version)


@router.put("/models/{name}/aliases/{alias}")
def set_alias(storage: Store, name: NameInPath, alias: AliasName, request: AliasTarget) -> Alias:
    with storage.database.writing() as connection:
        versions.set_alias(connection, name, alias, request.version)
    return Alias(model=name, alias=alias, version=request.version)


@router.get("/models/{name}/aliases")
def list_aliases(storage: Store, name: str, paging: Paging) -> Listing[Alias]:
    named = sorted(get_model(storage, name).aliases.items())[paging.slice]
    return paging.listing(
        [Alias(model=name, alias=alias, version=number) for alias, number in named]
    )


@router.get("/models/{name}/aliases/{alias}")
def get_alias(storage: Store, name: str, alias: str) -> Alias:
    if number := get_model(storage, name).aliases.get(alias):
        return Alias(model=name, alias=alias, version=number)
    raise NotFound(f"{name} has no alias {alias!r}.")


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(storage: Store, name: str, alias: str) -> None:
    with storage.database.writing() as connection:
        versions.remove_alias(connection, name, alias)
