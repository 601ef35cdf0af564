from collections.abc import Mapping
from functools import partial
from typing import Annotated, TypeVar, cast

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, Json, StrictBool

from hazegrid.api.http.access import READING, GuardedRoute, Store, check_public_points, resource
from hazegrid.api.http.caching import age_header
from hazegrid.api.http.context import Shared
from hazegrid.api.http.queries import InQuery, Points, parse_box
from hazegrid.science.inputs.attributes import Values
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.fields import Latitude, Longitude
from hazegrid.workflows.serving import (
    boxes,
    explaining,
    indexes,
    point_change,
    series,
    several,
    tracks,
)
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.predict import (
    PointEstimate,
    PointEstimates,
    at_each,
    predict_points,
)
from hazegrid.workflows.serving.questions import PointQuestion
from hazegrid.workflows.serving.resolving import answering

router = resource("Predictions")

Answer = TypeVar("Answer", bound=Aged)
Value = Annotated[float, Field(allow_inf_nan=True)] | StrictBool | str | None
References = Annotated[
    str,
    Field(
        description="`name`, `name@3` or `name@alias`. Or one for each pollutant, with commas.",
        examples=["china"],
    ),
]


def _with_age(response: Response, answer: Answer) -> Answer:
    response.headers.update(age_header(answer.period_end))
    return answer


def _as_json(answer: Aged) -> Response:
    """For a route with several kinds of answer, where FastAPI would try each kind in turn."""
    headers = age_header(answer.period_end)
    return Response(answer.model_dump_json(), headers=headers, media_type="application/json")


class PlaceQuery(PointQuestion):
    lon: Longitude
    lat: Latitude
    covariates: Json[dict[str, Value]] | None = Field(
        None, description='The place\'s own values, as JSON: {"area": "urban"}', examples=[None]
    )

    @property
    def brought(self) -> Mapping[str, Values]:
        return {name: [value] for name, value in (self.covariates or {}).items()}


class PointQuery(PlaceQuery, indexes.IndexQuestion):
    model: References


class PointsRequest(tracks.TimedQuestion):
    model: References
    points: Points
    covariates: dict[str, Annotated[list[Value], Field(fail_fast=True)]] | None = Field(
        None,
        description="The places' own values, with one for each point, and null for a gap",
        examples=[None],
    )

    @property
    def brought(self) -> Mapping[str, Values]:
        return self.covariates or {}


def _point(storage: Storage, query: PointQuery, inputs: Inputs | None = None) -> PointEstimate:
    point = query.lon, query.lat
    [answer] = at_each([inputs or answering(storage, query)], query, [point])
    if query.index:
        answer |= indexes.at_point(storage, query, answer, point)
    return PointEstimate(**answer)


@router.get("/predictions/point", response_model=PointEstimate | several.PollutantsAtPoint)
async def predict_at_point(context: Shared, query: InQuery[PointQuery]) -> Response:
    """Estimate at one place, with an interval."""
    storage, when = context.storage, (query.period, query.issued)
    if several.names_several(query):
        models = await run_in_threadpool(several.Models.asked, storage, query)
        return _as_json(await run_in_threadpool(models.at_point, partial(_point, storage)))
    at_hand = await context.models.get((query.model, query.readings))
    answer = await run_in_threadpool(lambda: _point(storage, query, at_hand.find(storage, when)))
    return _as_json(answer)


POINT_ROUTE = cast(GuardedRoute, router.routes[-1])


def _points(storage: Storage, request: PointsRequest) -> PointEstimates:
    answer = predict_points(storage, request, request.points)
    index = indexes.at_points(storage, request, dict(answer), request.points)
    return answer.model_copy(update=index)


@router.post(
    "/predictions/points",
    openapi_extra=READING,
    response_model=PointEstimates
    | tracks.TrackEstimates
    | several.PollutantsAtPoints
    | several.PollutantsOnTrack,
)
def predict_at_points(storage: Store, request: PointsRequest, http: Request) -> Response:
    """Estimate at many places: in one period, or each at its time."""
    check_public_points(http, count := len(request.points))
    in_period = partial(_points, storage)
    on_track = partial(tracks.estimate, storage, points=request.points)
    if not several.names_several(request):
        return _as_json(in_period(request) if request.period else on_track(request))
    models = several.Models.asked(storage, request)
    return _as_json(
        models.at_points(in_period, count) if request.period else models.on_track(on_track)
    )


class ExplainQuery(PlaceQuery, explaining.ExplainQuestion):
    pass


@router.get("/predictions/explain", response_model_exclude=set(indexes.Indexed.model_fields))
def explain_prediction(
    storage: Store, response: Response, query: InQuery[ExplainQuery]
) -> explaining.Explained:
    """Estimate at one place, with what each covariate and each nearby station adds."""
    return _with_age(response, explaining.explain(storage, query, (query.lon, query.lat)))


class SeriesQuery(PointQuery):
    period: str = Field(
        "", description="Periods and ranges; by default the trained ones", examples=["2014..2019"]
    )


class BoxQuery(PointQuestion):
    bbox: str = Field(description="west,south,east,north", examples=["116,39.5,117,40.5"])
    resolution: float = Field(0.1, gt=0, le=90, description="A cell's side, in degrees")


def _series(storage: Storage, query: SeriesQuery) -> series.Series:
    answer = series.series(storage, query, query.lon, query.lat)
    indexes.add_to_series(storage, query, dict(answer), (query.lon, query.lat))
    return answer


@router.get("/predictions/series", response_model=series.Series | several.PollutantsSeries)
def predict_over_periods(storage: Store, query: InQuery[SeriesQuery]) -> Response:
    """Estimate at one place in each of many periods."""
    if several.names_several(query):
        return _as_json(several.Models.asked(storage, query).series(partial(_series, storage)))
    return _as_json(_series(storage, query))


class ChangeQuery(PlaceQuery):
    to: str = Field(description="The other period, of the same length", examples=["2019"])


@router.get("/predictions/change")
def predict_change(
    storage: Store, response: Response, query: InQuery[ChangeQuery]
) -> point_change.PointChange:
    """Estimate the change at one place from `period` to another, with an interval."""
    answer = point_change.at_point(storage, query, query.to, (query.lon, query.lat))
    return _with_age(response, answer)


@router.get("/predictions/box")
def predict_in_box(storage: Store, response: Response, query: InQuery[BoxQuery]) -> boxes.Box:
    """Estimate on a small grid of cells at once. A larger one needs a map."""
    return _with_age(response, boxes.box(storage, query, parse_box(query.bbox), query.resolution))
