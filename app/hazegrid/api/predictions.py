from typing import Annotated

from fastapi import Query

from hazegrid.api.access import READING, Store, resource
from hazegrid.api.queries import Points
from hazegrid.workflows.fields import Latitude, Longitude
from hazegrid.workflows.predict import PointEstimate, PointEstimates, predict_points
from hazegrid.workflows.questions import Question

router = resource("Predictions")


class PointQuery(Question):
    lon: Longitude
    lat: Latitude


class PointsRequest(Question):
    points: Points


@router.get("/predictions/point")
def predict_at_point(storage: Store, query: Annotated[PointQuery, Query()]) -> PointEstimate:
    return predict_points(storage, query, [(query.lon, query.lat)]).only()


@router.post("/predictions/points", openapi_extra=READING)
def predict_at_points(storage: Store, request: PointsRequest) -> PointEstimates:
    return predict_points(storage, request, request.points)
