"""What a comparison, a sweep or an influence analysis validates."""

from typing import Any

from pydantic import Field

from hazegrid.store.models.manifest import Recipe
from hazegrid.workflows.runtime.fields import Request


class ComparedModel(Request):
    name: str
    kind: str
    params: dict[str, Any]
    covariates: list[str]
    value: Any = Field(None, description="In a sweep, the parameter's")


class Comparison(Request):
    """Models to validate on the same folds. The recipe has the covariates of them all."""

    recipe: Recipe
    contestants: list[ComparedModel]  # stored jobs have this key
    parameter: str | None = None
