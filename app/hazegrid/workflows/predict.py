"""Estimates at points."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science import lag
from hazegrid.store.storage import Storage
from hazegrid.workflows.estimator import bind

Number = TypeVar("Number")
Flag = TypeVar("Flag")
Text = TypeVar("Text")


class _Estimates(BaseModel, Generic[Number, Flag, Text]):
    pm25: Number = Field(description="µg/m³; null, with a reason, where there is no estimate")
    lower: Number = Field(description="Null: versions carry no interval yet")
    upper: Number
    applicable: Flag
    nearest_station_km: Number
    reason: Text
    model: str
    version: int
    period: str
    period_trained: bool = Field(description="If false, the answer follows the current data")
    stations_used: int
    provisional: bool = Field(description="The period has not ended")


class PointEstimate(_Estimates[float | None, bool | None, str | None]):
    pass


class PointEstimates(_Estimates[list[float | None], list[bool | None], list[str | None]]):
    """The first six fields are in the order of the points."""

    def only(self) -> PointEstimate:
        return PointEstimate(**{k: v[0] if isinstance(v, list) else v for k, v in self})


def predict_points(
    storage: Storage, model: str, period: str, points: Sequence[tuple[float, float]]
) -> PointEstimates:
    with storage.database.reading() as connection:
        estimator = bind(storage, connection, model, period)
    places = estimator.places(*np.array(points).T)
    bands, _ = estimator.estimate(places)
    nothing = [None] * len(places)
    return PointEstimates(
        pm25=[None if np.isnan(value) else value for value in bands["pm25"].tolist()],
        lower=list(nothing),
        upper=list(nothing),
        applicable=list(nothing),
        nearest_station_km=lag.nearest_km(places, estimator.network.readings).tolist(),
        reason=estimator.features.reasons(places),
        model=estimator.version.manifest.model,
        version=estimator.version.manifest.version,
        period=str(estimator.period),
        period_trained=estimator.period_trained,
        stations_used=estimator.stations_used,
        provisional=estimator.provisional,
    )
