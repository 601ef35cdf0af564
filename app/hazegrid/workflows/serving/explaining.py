"""What makes up one estimate, and each covariate's effect on a version's estimates."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any, Literal, cast

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science.fitting.means import MeanModel
from hazegrid.science.inputs.samples import Places, evenly
from hazegrid.science.inspection import effects, explanation
from hazegrid.science.pollutants import UNIT, Quantity
from hazegrid.science.time.periods import Period, as_ranges, expand
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.concentrations import AskedUnit
from hazegrid.workflows.runtime.fields import Request
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version, load
from hazegrid.workflows.serving.predict import PointEstimate, at_each
from hazegrid.workflows.serving.questions import PointQuestion
from hazegrid.workflows.serving.resolving import answering, resolve

_MOST_PERIODS = 24

PartKind = Literal[
    "baseline",
    "covariate",
    "station",
    "rest",
    "raised_to_zero",
    "sensors",
    "peaks",
    "forecasts",
    "unconfirmed",
]


class ExplainQuestion(PointQuestion):
    stations: int = Field(
        explanation.STATIONS, ge=0, le=20, description="How many of the nearest get a part each"
    )


class Part(BaseModel):
    kind: PartKind
    name: str | None = Field(None, description="A covariate's name, or a station's id")
    adds: float = Field(description="To the estimate, in its unit")
    value: float | str | None = Field(None, description="The covariate here, or the reading")
    usual: float | str | None = Field(
        None,
        description="The covariate among the stations, or the reading that the station's "
        "covariates suggest",
    )
    unit: str | None = Field(None, description="Of `value` and `usual`")
    distance_km: float | None = None


class Explained(PointEstimate):
    parts: list[Part] = Field(description="They sum to the estimate. Without one, there are none.")


def explain(storage: Storage, question: ExplainQuestion, point: tuple[float, float]) -> Explained:
    """Return the estimate at a point, with its parts."""
    inputs = answering(storage, question)
    [answer] = at_each([inputs], question, [point])
    if answer[answer["pollutant"]] is None:
        return Explained(**answer, parts=[])
    lon, lat = np.array([point]).T
    place = replace(
        Places.at(lon, lat, inputs.ordinals[0]), given=inputs.given(question.brought, 1)
    )
    return Explained(**answer, parts=parts_of(inputs, question, place))


def _batches_at(inputs: Inputs, place: Places) -> list[Inputs]:
    """Return the batches of the periods whose mean is the estimate at a place."""
    first, batches = inputs.periods[0], inputs.model_batches
    if first.parts and first.parts[0].parts:
        raise Invalid(f"A version of hours explains an hour or a day. Name one in {first.period}.")
    if first.local_day and isinstance(mean := inputs.prepared, MeanModel):
        at = mean.places(place.lon, place.lat, place.period, given=place.given)
        hours = [hour for batch in batches for hour in batch.periods]
        chosen = np.ravel(np.array(mean.chosen(at)[0]))
        return inputs.of(compress(hours, chosen)).batches
    return batches


def parts_of(inputs: Inputs, question: ExplainQuestion, place: Places) -> list[Part]:
    """Return the parts of the estimate at a place that has one."""
    version, batches = inputs.version, _batches_at(inputs, place)
    rows = pl.concat(each.network.rows for each in batches)
    if batches[1:]:
        rows = rows.unique(["station_id", "ordinal"], keep="first", maintain_order=True)
    readings = (batches[0].periods[0].background or version.readings).numbered(rows)
    models = [(each.model, each.ordinals) for each in batches]
    found = explanation.explain(models, place, readings, question.stations)
    assert found
    per_unit = version.manifest.micrograms_per(question.unit)

    def part(kind: str, adds: float, **fields: Any) -> Part:
        known = {n: v for n, v in fields.items() if not (isinstance(v, float) and math.isnan(v))}
        return Part(kind=cast(PartKind, kind), adds=adds / per_unit, **known)

    units = {each.name: each.unit for each in version.manifest.all_variables}
    return [
        part("baseline", found.baseline),
        *(part("covariate", **vars(each), unit=units[each.name]) for each in found.covariates),
        *(
            part(
                "station",
                each.adds,
                name=rows["station_id"][int(np.argmax(readings.station == each.station))],
                value=each.reading / per_unit,
                usual=each.expected / per_unit,
                unit=question.unit,
                distance_km=each.km,
            )
            for each in found.stations
        ),
        part("rest", found.rest),
        *(part(kind, adds) for kind, adds in found.additions.items()),
    ]


class EffectsQuery(Request):
    period: str | None = Field(
        None,
        description="Periods and ranges. By default the trained ones, or of days a year's.",
        examples=[None],
    )
    unit: AskedUnit = UNIT


class CovariateEffect(BaseModel):
    name: str
    unit: str | None = Field(description="Of `values`")
    categorical: bool
    values: list[float | str] = Field(
        description="Its quantiles among the stations, or its classes"
    )
    estimates: list[float] = Field(description="The baseline plus its effect, at each value")
    size: float = Field(description="The standard deviation of its effect over the stations")
    correlated: dict[str, float] = Field(
        description=f"Rank correlations of at least {effects.CORRELATED}. The model may have "
        "divided one effect between such covariates in any way."
    )


class VersionEffects(Quantity):
    model: str
    version: int
    periods: list[str] = Field(description=f"Those that were used: at most {_MOST_PERIODS}")
    baseline: float = Field(description="The mean estimate at the stations")
    effects: list[CovariateEffect] = Field(description="The largest first")


def version_effects(storage: Storage, reference: str, query: EffectsQuery) -> VersionEffects:
    """Return the estimate against each covariate of a version."""
    with storage.database.reading() as connection:
        version = load(storage, connection, reference)
        inputs = resolve(connection, version, some_periods(version, query.period))
    return effects_of(inputs, query)


def effects_of(inputs: Inputs, query: EffectsQuery) -> VersionEffects:
    """Return the effects over those periods that have inputs."""
    manifest = inputs.version.manifest
    batches = (inputs if inputs.periods else inputs.require_all()).batches
    found = memory.cached(
        ("effects", *(each.digest for each in batches), *inputs.ordinals),
        lambda: effects.effects([(each.model, each.ordinals) for each in batches]),
        lambda found: 3000 * len(found.covariates),
    )
    if math.isnan(found.baseline):
        raise Invalid("No station has an estimate in these periods. Name others as `period`.")
    per_unit = manifest.micrograms_per(query.unit)
    units = {each.name: each.unit for each in manifest.all_variables}
    return VersionEffects(
        **manifest.quantity | {"unit": query.unit},
        model=manifest.model,
        version=manifest.version,
        periods=as_ranges([each.period for each in inputs.periods]),
        baseline=found.baseline / per_unit,
        effects=[
            CovariateEffect(
                **vars(each) | {"size": each.size / per_unit},
                unit=units[each.name],
                estimates=((found.baseline + each.effects) / per_unit).tolist(),
            )
            for each in found.covariates
        ],
    )


def some_periods(version: Version, text: str | None) -> list[Period]:
    """Return the periods to take the effects over, from those asked for or the trained ones."""
    if not text:
        periods = max(reversed(version.blocks.values()), key=len)
    else:
        periods = expand(text.split(","), version.manifest.december_before)
        if version.length == "day" and periods[0].traits.has_many_days:
            some = (periods[n] for n in evenly(len(periods), _MOST_PERIODS))
            periods = sorted((day for each in some for day in each.each_day), key=str)
        elif periods[0].length != version.length == "hour":
            raise Invalid(f"Give `period` as hours, such as {as_ranges(version.periods)[0]}.")
    return [periods[n] for n in evenly(len(periods), _MOST_PERIODS)]
