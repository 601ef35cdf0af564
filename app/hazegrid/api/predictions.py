from typing import Annotated

from fastapi import Query
from pydantic import ConfigDict, Field

from hazegrid.api.access import READING, Store, resource
from hazegrid.api.queries import Points
from hazegrid.workflows.fields import Latitude, Longitude, Request
from hazegrid.workflows.predict import PointEstimate, PointEstimates, predict_points

router = resource("Predictions")


class Subject(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str = Field(description="`name`, `name@3` or `name@alias`", examples=["china-sbpnn"])
    period: str = Field(description="A period, or `latest`", examples=["2015"])


class PointQuery(Subject):
    lon: Longitude
    lat: Latitude


class PointsRequest(Subject):
    points: Points


@router.get("/predictions/point")
def predict_at_point(storage: Store, query: Annotated[PointQuery, Query()]) -> PointEstimate:
    return predict_points(storage, query.model, query.period, [(query.lon, query.lat)]).only()


@router.post("/predictions/points", openapi_extra=READING)
def predict_at_points(storage: Store, request: PointsRequest) -> PointEstimates:
    return predict_points(storage, request.model, request.period, request.points)
