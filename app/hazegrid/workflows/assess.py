"""A map's exceedance of a limit, in total and by region."""

from functools import partial
from typing import Annotated

import shapely
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from hazegrid.errors import Invalid
from hazegrid.science import exposure
from hazegrid.science.exposure import Exposure
from hazegrid.science.periods import Period
from hazegrid.science.population import Population, is_density
from hazegrid.store import layers, maps, regions
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates, stored_maps
from hazegrid.workflows.fields import Name, Request, split_commas
from hazegrid.workflows.map_errors import unpacked_doubt
from hazegrid.workflows.questions import Concentration, Limit


class People(Request):
    population: Name | None = Field(None, description="A variable whose unit is km-2 or count")
    population_period: str | None = Field(None, description="By default the map's period")

    def read(self, storage: Storage, connection: Connection, period: str) -> Population | None:
        if not (name := self.population):
            return None
        density = is_density(name, layers.variable(connection, name).unit)
        period = self.population_period or period
        source = covariates.source_for(connection, name, period, storage.settings.december_before)
        if isinstance(source, str) or len(source.parts) > 1:
            cause = source if isinstance(source, str) else f"{name} has several layers in {period}."
            raise Invalid(f"{cause} Choose one with `population_period`.")
        return Population(storage.open_raster(source.parts[0].raster), density)


class ExceedanceQuery(People, Limit):
    regions: Name | None = Field(None, description="A region set")
    bands: Annotated[
        list[Concentration],
        BeforeValidator(split_commas),
        AfterValidator(lambda edges: sorted(set(edges))),
    ] = Field(list(exposure.BAND_EDGES), max_length=50, description="Edges of the bands, in µg/m³")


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
    level: float = Field(description="Of the intervals")
    total: Exposure = Field(description="The union of the regions, else the grid's mask")
    regions: list[RegionExposure]


def exceedance(storage: Storage, map_id: str, query: ExceedanceQuery) -> Exceedance:
    with storage.database.reading() as connection:
        stored = maps.get(connection, map_id)
        made = stored_maps.describe(storage, connection, stored.description)
        if (threshold := query.limit_for(Period.parse(made.period))) is None:
            raise Invalid("Give either `standard` or `threshold`.")
        members = regions.members(connection, query.regions) if query.regions else []
        population = query.read(storage, connection, made.period)
    shapes = [region.shape for region in members]
    whole = shapely.union_all(shapes) if shapes else stored_maps.mask(storage, stored)
    band = partial(stored_maps.band, storage, stored)
    applicable, doubt = band("applicable") if "applicable" in made.bands else None, None
    if made.regional_intervals:
        doubt = unpacked_doubt(
            storage.files.read(stored.draws_key), band("error_scale"), made.level
        )
    total, *parts = exposure.assess(
        band(), [whole, *shapes], threshold, query.bands, population, applicable, doubt
    )
    return Exceedance(
        **made.model_dump(include={"model", "version", "period", "stale", "provisional", "level"}),
        map=made.id,
        standard=query.standard,
        threshold=threshold,
        total=total,
        regions=[
            RegionExposure(id=region.id, name=region.name, **dict(part))
            for region, part in zip(members, parts, strict=True)
        ],
    )
