"""Estimates at points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science.arrays import Floats
from hazegrid.store.storage import Storage
from hazegrid.workflows.binding import bind
from hazegrid.workflows.estimator import Estimator
from hazegrid.workflows.questions import Question
from hazegrid.workflows.quick_point import QuickPoint, quick_point

Number = TypeVar("Number")
Flag = TypeVar("Flag")
Text = TypeVar("Text")


class _Estimates(BaseModel, Generic[Number, Flag, Text]):
    pm25: Number = Field(description="µg/m³; null, with a reason, where there is no estimate")
    lower: Number = Field(description="Of the interval for a reading here, at `level`")
    upper: Number
    applicable: Flag = Field(description="False where the inputs are unlike any trained on")
    nearest_station_km: Number
    reason: Text
    probability_above: Number = Field(description="That a reading here exceeds `threshold`")
    bands: dict[str, Number] = Field(description="What else the kind gives, such as coefficients")
    level: float
    threshold: float | None
    model: str
    version: int
    period: str
    period_trained: bool = Field(description="If false, the answer follows the current data")
    stations_used: int
    provisional: bool = Field(description="The period has not ended")


class PointEstimate(_Estimates[float | None, bool | None, str | None]):
    pass


class PointEstimates(_Estimates[list[float | None], list[bool | None], list[str | None]]):
    """The arrays are in the order of the points."""

    def only(self) -> PointEstimate:
        fields = {name: value[0] if isinstance(value, list) else value for name, value in self}
        return PointEstimate(
            **fields | {"bands": {name: each[0] for name, each in self.bands.items()}}
        )


def predict_points(
    storage: Storage, question: Question, points: Sequence[tuple[float, float]]
) -> PointEstimates:
    with storage.database.reading() as connection:
        estimator = bind(storage, connection, question.model, question.period)
    return _estimates(estimator, question, points)


@dataclass(frozen=True)
class PointModel:
    """What answers for a model reference and a period, one place at a time."""

    estimator: Estimator
    quick: QuickPoint | None

    @classmethod
    def of(cls, storage: Storage, reference: str, period: str) -> "PointModel":
        with storage.database.reading() as connection:
            estimator = bind(storage, connection, reference, period)
        return cls(estimator, quick_point(estimator))

    def at_once(self, question: Question, lon: float, lat: float) -> dict[str, Any] | None:
        """The fields of `at`'s answer, if they can be had in microseconds."""
        period = self.estimator.period
        if found := self.quick and self.quick(lon, lat, question.level, question.limit_for(period)):
            found["provisional"] = not period.has_ended
        return found or None

    def at(self, question: Question, lon: float, lat: float) -> PointEstimate:
        """Always by the quick way where there is one, so that the last digit never varies."""
        if not (found := self.at_once(question, lon, lat)):
            general = _estimates(self.estimator, question, [(lon, lat)]).only()
            # That has read the cells, which may be all that was lacking.
            found = self.at_once(question, lon, lat) or dict(general)
        return PointEstimate(**found)


def _estimates(
    estimator: Estimator, question: Question, points: Sequence[tuple[float, float]]
) -> PointEstimates:
    manifest, threshold = estimator.version.manifest, question.limit_for(estimator.period)
    places = estimator.places(*np.array(points).T)
    found = estimator.estimate(places, question.level, threshold)
    nothing = np.full(len(places), np.nan)
    bands = {name: _listed(values) for name, values in found.bands.items() if name != "error_scale"}
    named = {
        name: bands.pop(name, _listed(nothing))
        for name in ("pm25", "lower", "upper", "applicable", "probability_above")
    }
    return PointEstimates(
        **named,
        nearest_station_km=_listed(nothing if manifest.target else found.nearest_km),
        reason=[
            reason or ("No station has a value and every covariate." if pm25 is None else None)
            for reason, pm25 in zip(estimator.features.reasons(places), named["pm25"], strict=True)
        ],
        bands=bands,
        level=question.level,
        threshold=threshold,
        provisional=not estimator.period.has_ended,
        **estimator.about,
    )


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
