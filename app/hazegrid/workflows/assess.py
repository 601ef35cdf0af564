"""A map's exceedance of a limit, in total and by region."""

from typing import Annotated, Self

import shapely
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from hazegrid.errors import Invalid
from hazegrid.science import exposure, standards
from hazegrid.science.exposure import Exposure
from hazegrid.science.periods import Period
from hazegrid.science.population import Population, is_density
from hazegrid.store import layers, maps, regions
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates, stored_maps
from hazegrid.workflows.fields import Name, Request, split_commas

Concentration = Annotated[float, Field(ge=0, le=1e6)]


class ExceedanceQuery(Request):
    standard: str | None = Field(
        None, description="One of GET /v1/standards", examples=["cn-2012-2"]
    )
    threshold: Concentration | None = Field(None, description="µg/m³, in place of a standard")
    population: Name | None = Field(None, description="A variable whose unit is km-2 or count")
    population_period: str | None = Field(None, description="By default the map's period")
    regions: Name | None = Field(None, description="A region set")
    bands: Annotated[
        list[Concentration],
        BeforeValidator(split_commas),
        AfterValidator(lambda edges: sorted(set(edges))),
    ] = Field(list(exposure.BAND_EDGES), max_length=50, description="Edges of the bands, in µg/m³")

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.standard is None) == (self.threshold is None):
            raise Invalid("Give either `standard` or `threshold`.")
        return self


class RegionExposure(Exposure):
    id: str
    name: str


class Exceedance(BaseModel):
    map: str
    model: str
    version: int
    period: str
    stale: bool
    provisional: bool
    standard: str | None
    threshold: float
    total: Exposure = Field(description="The union of the regions, else the grid's mask")
    regions: list[RegionExposure]


def exceedance(storage: Storage, map_id: str, query: ExceedanceQuery) -> Exceedance:
    with storage.database.reading() as connection:
        stored = maps.get(connection, map_id)
        made = stored_maps.describe(storage, connection, stored.description)
        threshold = query.threshold or 0
        if query.standard is not None:
            threshold = standards.limit(query.standard, Period.parse(made.period))
        members = regions.members(connection, query.regions) if query.regions else []
        population = None
        if query.population:
            period = query.population_period or made.period
            population = people(storage, connection, query.population, period)
    shapes = [region.shape for region in members]
    whole = shapely.union_all(shapes) if shapes else stored_maps.mask(storage, stored)
    estimates = stored_maps.band(storage, stored)
    total, *parts = exposure.assess(estimates, [whole, *shapes], threshold, query.bands, population)
    return Exceedance(
        **made.model_dump(include={"model", "version", "period", "stale", "provisional"}),
        map=made.id,
        standard=query.standard,
        threshold=threshold,
        total=total,
        regions=[
            RegionExposure(id=region.id, name=region.name, **dict(part))
            for region, part in zip(members, parts, strict=True)
        ],
    )


def people(storage: Storage, connection: Connection, name: str, period: str) -> Population:
    density = is_density(name, layers.variable(connection, name).unit)
    source = covariates.source_for(connection, name, period, storage.settings.december_before)
    if isinstance(source, str) or len(source.parts) > 1:
        cause = source if isinstance(source, str) else f"{name} has several layers in {period}."
        raise Invalid(f"{cause} Choose one with `population_period`.")
    return Population(storage.open_raster(source.parts[0].raster), density)
