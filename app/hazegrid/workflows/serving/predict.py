"""Estimates at points."""

import math
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.causes import Reason
from hazegrid.science.arrays import Floats
from hazegrid.science.fitting.prepared import Estimates, PreparedModel, is_concentration
from hazegrid.science.pollutants import Quantity
from hazegrid.store.maps import DAYS_USED, HOURS_USED, ISSUED, LEAD, WITHOUT_READINGS, WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.indexes import Aqi, Indexed
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.questions import CHANGED, PointQuestion
from hazegrid.workflows.serving.resolving import answering

Number = TypeVar("Number")
Flag = TypeVar("Flag")
Text = TypeVar("Text")
Names = TypeVar("Names")

ABSENT = "Those without a value here. The estimate does without them."
REASON_TYPE = "The name of the `reason`'s cause, from the table at a problem's `type`"

_BY_POINT = (
    "lower",
    "upper",
    "applicable",
    "nearest_station_km",
    "nearest_sensor_km",
    "reason",
    "reason_type",
    "absent_covariates",
    "probability_above",
)
_TRUTH = {None: None, 0.0: False, 1.0: True}


class Figures(Aged, Quantity, NamedValue[Number], Generic[Number, Flag, Text, Names]):
    """The estimate has its pollutant's name. It is null, with a reason, where there is none."""

    lower: Number = Field(description="Of the interval for a reading here, at `level`")
    upper: Number
    applicable: Flag = Field(description="False far from stations, or at unfamiliar covariates")
    nearest_station_km: Number
    nearest_sensor_km: Number = Field(description="Of the sensors and proxies that have a say here")
    reason: Text
    reason_type: Text = Field(description=REASON_TYPE)
    absent_covariates: Names = Field(description=ABSENT)
    probability_above: Number = Field(description="That a reading here exceeds `threshold`")
    bands: dict[str, Number] = Field(description="What else the kind gives, such as coefficients")
    level: float


class AboutPeriod(BaseModel):
    period_trained: bool = Field(description="If false, the answer follows the current data")
    without_readings: bool = Field(description=WITHOUT_READINGS)
    days_used: int | None = Field(description=DAYS_USED)
    hours_used: int | None = Field(description=HOURS_USED)
    issued: str | None = Field(description=ISSUED)
    lead: int | None = Field(description=LEAD)
    readings: WhichReadings = Field(description="Which readings it answers from")
    stations_used: int
    provisional: bool = Field(description="The period has not ended at every station")
    threshold: float | None


class _Estimates(
    AboutPeriod, Figures[Number, Flag, Text, Names], Generic[Number, Flag, Text, Names]
):
    model: str
    version: int
    period: str
    training_inputs_changed: bool | None = Field(description=CHANGED)


class PointEstimate(
    Indexed[Aqi, str], _Estimates[float | None, bool | None, str | None, list[str]]
):
    pass


class PointEstimates(
    Indexed[list[Aqi | None], list[str | None]],
    _Estimates[list[float | None], list[bool | None], list[str | None], list[list[str]]],
):
    """The arrays are in the order of the points."""


def at_points(
    inputs: Inputs,
    question: PointQuestion,
    points: Sequence[tuple[float, float]],
    periods: Sequence[int] = (),
    at_hand: PreparedModel | None = None,
) -> dict[str, Any]:
    """Return the fields of `PointEstimates`. `periods` may give each point another of its model's.

    With the model `at_hand`, it raises BlockingIOError in place of reading a file, or slow work.
    """
    manifest, period = inputs.version.manifest, inputs.periods[0].period
    prepared, threshold = at_hand or inputs.prepared, question.limit_for(period, manifest)
    lon, lat = np.array(points, float).T.copy()
    given = inputs.given(question.brought, len(points))
    places = prepared.places(lon, lat, np.array(periods or period.ordinal), not at_hand, given)
    if at_hand and not at_hand.is_quick(places):
        raise BlockingIOError
    estimates = prepared.estimate(places, question.level, threshold)
    figures = fields_of(inputs.version, question, estimates, prepared.reasons(places, estimates))
    if threshold:
        threshold = round(threshold / manifest.micrograms_per(question.unit), 10)
    asked = {"level": question.level, "threshold": threshold}
    return {**figures, **asked, **inputs.about, "unit": question.unit}


def at_each(
    inputs: Sequence[Inputs],
    question: PointQuestion,
    points: Sequence[tuple[float, float]],
    at_hand: PreparedModel | None = None,
) -> list[dict[str, Any]]:
    """Return the fields of a `PointEstimate` for each point. Their inputs have the same model."""
    fields = at_points(inputs[0], question, points, [each.ordinals[0] for each in inputs], at_hand)
    answers, bands = [], fields["bands"].items()
    by_point = fields["pollutant"], *_BY_POINT
    for n, figures in enumerate(zip(*(fields[name] for name in by_point), strict=True)):
        answers.append(answer := fields.copy())
        if inputs[n] is not inputs[0]:
            answer.update(inputs[n].about, unit=question.unit)
        if age := inputs[n].age:
            answer.update(age.fields)
        answer.update(zip(by_point, figures, strict=True))
        answer["bands"] = {} if figures[0] is None else {name: band[n] for name, band in bands}
    return answers


def fields_of(
    version: Version, question: PointQuestion, estimates: Estimates, reasons: list[Reason | None]
) -> dict[str, Any]:
    """Return the fields that have an item for each estimate, in the question's unit."""
    manifest, nothing = version.manifest, [None] * len(reasons)
    per_unit = manifest.micrograms_per(question.unit)
    bands = {
        name: listed(band / per_unit if per_unit != 1 and is_concentration(name) else band)
        for name, band in estimates.bands.items()
        if name != "error_scale"
    }
    station_km, sensor_km = version.distances(estimates)
    absent: list[list[str]] = [[]] * len(reasons)
    for name, where in estimates.absent.items():
        for row in np.flatnonzero(where & np.isfinite(estimates.bands["value"])):
            absent[row] = [*absent[row], name]
    return {
        manifest.pollutant: bands.pop("value"),
        "lower": bands.pop("lower", nothing),
        "upper": bands.pop("upper", nothing),
        "applicable": [_TRUTH[each] for each in bands.pop("applicable", nothing)],
        "nearest_station_km": nothing if station_km is None else listed(station_km),
        "nearest_sensor_km": nothing if sensor_km is None else listed(sensor_km),
        "reason": reasons,
        "reason_type": [None if each is None else each.cause for each in reasons],
        "absent_covariates": absent,
        "probability_above": bands.pop("probability_above", nothing),
        "bands": bands,
    }


def predict_points(
    storage: Storage, question: PointQuestion, points: Sequence[tuple[float, float]]
) -> PointEstimates:
    """Estimate at points, each a longitude and a latitude."""
    inputs = answering(storage, question)
    fields = at_points(inputs, question, points)
    return PointEstimates(**fields, **(inputs.age.fields if inputs.age else {}))


def listed(values: Floats) -> list[float | None]:
    """Return numbers for JSON, with None in the place of NaN."""
    if math.isfinite(sum(items := values.tolist())):
        return list(items)
    return [value if math.isfinite(value) else None for value in items]
