"""Training requests, checked and completed into recipes."""

from typing import Any

from pydantic import ConfigDict, Field

from hazegrid.errors import Invalid, listing
from hazegrid.science import models
from hazegrid.science.folds import DEFAULT_SCHEMES, Scheme
from hazegrid.science.periods import expand
from hazegrid.store import versions
from hazegrid.store.manifest import Recipe
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates
from hazegrid.workflows.fields import Name, Request

_MOST_COVARIATES = 200
_MOST_SCHEMES = 12


class Retraining(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: str | None = Field(None, description="One of GET /v1/model-kinds", examples=["sbpnn"])
    periods: list[str] | None = Field(None, min_length=1, examples=[["2015"]])
    covariates: list[Name] | None = Field(
        None, max_length=_MOST_COVARIATES, examples=[["aod", "elevation"]]
    )
    params: dict[str, Any] | None = Field(None, examples=[{"hidden": 7}])
    validation: list[Scheme] | None = Field(
        None,
        max_length=_MOST_SCHEMES,
        description="By default `station` and `block`",
        examples=[[{"scheme": "station"}, {"scheme": "block"}]],
    )
    seed: int | None = Field(None, ge=0, lt=2**32, description="By default 0", examples=[0])
    reuse: bool = Field(
        False, description="Answer with a version that has this request and these inputs, if any"
    )


class TrainingRequest(Retraining):
    kind: str = Field(description="One of GET /v1/model-kinds", examples=["sbpnn"])
    periods: list[str] = Field(min_length=1, examples=[["2015"]])


def first_recipe(storage: Storage, request: TrainingRequest) -> Recipe:
    defaults = {"covariates": [], "params": {}, "validation": list(DEFAULT_SCHEMES), "seed": 0}
    return _completed(storage, defaults | _stated(request))


def next_recipe(storage: Storage, name: str, request: Retraining) -> Recipe:
    """The production version's, with the request's changes."""
    with storage.database.reading() as connection:
        old = versions.manifest(connection, *versions.resolve(connection, name)).recipe
    kept = old.params if request.kind in (None, old.kind) else {}
    params = kept | (request.params or {})
    return _completed(storage, dict(old) | _stated(request) | {"params": params})


def _stated(request: Retraining) -> dict[str, Any]:
    return {name: value for name, value in request if value is not None and name != "reuse"}


def _completed(storage: Storage, fields: dict[str, Any]) -> Recipe:
    """Refuse at once whatever can be refused without looking at the readings."""
    recipe = Recipe(**fields)
    kind = models.configure(recipe.kind, recipe.params)
    periods = expand(recipe.periods, storage.settings.december_before)
    names = recipe.covariates
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise Invalid(f"`covariates` names {listing(twice)} more than once.")
    kind.check_covariates(len(names))
    with storage.database.reading() as connection:
        covariates.variables(connection, names)
        if kind.uses_covariates:
            covariates.resolve(connection, names, periods)
    labels = [str(period) for period in periods]
    return recipe.model_copy(update={"params": kind.model_dump(mode="json"), "periods": labels})
