"""Estimates at points."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import Field

from hazegrid.science.arrays import Floats
from hazegrid.science.fitting.means import MeanModel
from hazegrid.science.fitting.prepared import Estimates, PreparedModel, is_concentration
from hazegrid.science.inputs.samples import evenly
from hazegrid.science.pollutants import Quantity
from hazegrid.science.time.periods import Period
from hazegrid.store.maps import DAYS_USED, WITHOUT_READINGS, WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving import training_inputs
from hazegrid.workflows.serving.age import Age, Aged, steps_back
from hazegrid.workflows.serving.binder import Choice
from hazegrid.workflows.serving.binding import bind, bound_spans
from hazegrid.workflows.serving.estimator import Estimator
from hazegrid.workflows.serving.indexes import Aqi, Indexed
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.questions import ModelKey, PointQuestion

Number = TypeVar("Number")
Flag = TypeVar("Flag")
Text = TypeVar("Text")
Names = TypeVar("Names")

ABSENT = "Those without a value here. The estimate does without them, and its interval is wider."

_BY_POINT = (
    "lower",
    "upper",
    "applicable",
    "nearest_station_km",
    "reason",
    "absent_covariates",
    "probability_above",
)
_TRUTH = {None: None, 0.0: False, 1.0: True}


class _Estimates(Aged, Quantity, NamedValue[Number], Generic[Number, Flag, Text, Names]):
    """The estimate has its pollutant's name. It is null, with a reason, where there is none."""

    lower: Number = Field(description="Of the interval for a reading here, at `level`")
    upper: Number
    applicable: Flag = Field(description="False where the inputs are unlike any trained on")
    nearest_station_km: Number
    reason: Text
    absent_covariates: Names = Field(description=ABSENT)
    probability_above: Number = Field(description="That a reading here exceeds `threshold`")
    bands: dict[str, Number] = Field(description="What else the kind gives, such as coefficients")
    level: float
    threshold: float | None
    model: str
    version: int
    period: str
    period_trained: bool = Field(description="If false, the answer follows the current data")
    without_readings: bool = Field(description=WITHOUT_READINGS)
    days_used: int | None = Field(description=DAYS_USED)
    readings: WhichReadings = Field(description="Which readings it answers from")
    training_inputs_changed: bool | None = Field(description=training_inputs.CHANGED)
    stations_used: int
    provisional: bool = Field(description="The period has not ended at every station")


class PointEstimate(
    Indexed[Aqi, str], _Estimates[float | None, bool | None, str | None, list[str]]
):
    pass


class PointEstimates(
    Indexed[list[Aqi | None], list[str | None]],
    _Estimates[list[float | None], list[bool | None], list[str | None], list[list[str]]],
):
    """The arrays are in the order of the points."""


@dataclass(frozen=True, eq=False)
class PointModel:
    """What answers at points, for a model reference and a period."""

    period: Period
    prepared: PreparedModel | MeanModel
    about: dict[str, Any]
    """The fields that all its answers share."""
    version: Version
    age: Age | None = None
    """Of a period that was asked for by `latest`."""

    @classmethod
    def of(cls, storage: Storage, key: ModelKey) -> "PointModel":
        """Resolve the key in the database, and prepare its version if the cache lacks it."""
        with storage.database.reading() as connection:
            estimator = bind(storage, connection, *key)
            changed = training_inputs.have_changed(connection, version := estimator.version)
            provisional = training_inputs.is_provisional(connection, version, estimator.period)
        model, steps = (
            cls.bound(estimator, estimator.prepared, changed, provisional),
            steps_back(key[1]),
        )
        return model if steps is None else replace(model, age=Age.of(model.period, steps))

    @classmethod
    def bound(
        cls,
        estimator: Estimator,
        prepared: PreparedModel | MeanModel,
        changed: bool | None,
        provisional: bool = False,
    ) -> "PointModel":
        """Return the model of an estimator, with the notices that its answers carry."""
        about = estimator.about | {"training_inputs_changed": changed, "provisional": provisional}
        return cls(estimator.period, prepared, about, estimator.version)

    @classmethod
    def warmed(cls, storage: Storage, key: ModelKey) -> "PointModel":
        """Return one that has done the work of a first estimate, so that no later one waits."""
        return cls.of(storage, key).warm()

    def warm(self) -> "PointModel":
        """Do the work of a first estimate."""
        if (prepared := self.prepared).is_quick:
            samples = self.version.samples
            some = evenly(len(samples), 4)
            prepared.estimate(
                prepared.places(samples.lon[some], samples.lat[some], self.period.ordinal)
            )
        return self

    @property
    def batch(self) -> Hashable:
        """Models with the same batch can answer in one call, and give the same bands."""
        ordinal = self.period.ordinal
        return self.prepared, ordinal if ordinal in self.prepared.extremes else None


@dataclass(frozen=True)
class TrainedPeriods:
    """A pooled version's models for its trained periods, by label. It is empty for any other.

    With it, points on many different days need one look at the database, and not one for each day.
    """

    models: dict[str, PointModel]

    @classmethod
    def of(cls, storage: Storage, key: tuple[str, WhichReadings | None]) -> "TrainedPeriods":
        """Resolve a reference, with the readings asked for, and prepare its version."""
        with storage.database.reading() as connection:
            choice = Choice.of(storage, connection, *key)
            if not (version := choice.version).is_pooled:
                return cls({})
            own = bound_spans(storage, connection, choice, version.periods)[0]
            changed = training_inputs.have_changed(connection, version)
        models: dict[str, PointModel] = {}
        for span in own:
            prepared, ended = span.prepared, list(span.estimators)
            while ended and not training_inputs.has_ended_everywhere(ended[-1].period):
                ended.pop()
            models |= {str(e.period): PointModel.bound(e, prepared, changed) for e in ended}
        if models:
            next(iter(models.values())).warm()
        return cls(models)


def at_points(
    model: PointModel,
    question: PointQuestion,
    points: Sequence[tuple[float, float]],
    periods: Sequence[int] = (),
    wait: bool = True,
) -> dict[str, Any]:
    """Return the fields of `PointEstimates`. `periods` may give each point another of its batch.

    Unless it may `wait`, it raises BlockingIOError in place of reading a file or working long.
    """
    prepared, threshold = model.prepared, question.limit_for(model.period, model.version.manifest)
    if not (wait or prepared.is_quick):
        raise BlockingIOError
    lon, lat = np.array(points, float).T.copy()
    places = prepared.places(lon, lat, np.array(periods or model.period.ordinal), wait)
    estimates = prepared.estimate(places, question.level, threshold)
    figures = fields_of(model.version, question, estimates, prepared.reasons(places, estimates))
    if threshold:
        threshold = round(threshold / model.version.manifest.micrograms_per(question.unit), 10)
    return {
        **figures,
        "level": question.level,
        "threshold": threshold,
        **model.about,
        "unit": question.unit,
    }


def at_each(
    models: Sequence[PointModel],
    question: PointQuestion,
    points: Sequence[tuple[float, float]],
    wait: bool = True,
) -> list[dict[str, Any]]:
    """Return the fields of a `PointEstimate` for each point, by its own model of one batch."""
    fields = at_points(models[0], question, points, [m.period.ordinal for m in models], wait)
    answers, bands = [], fields["bands"].items()
    by_point = fields["pollutant"], *_BY_POINT
    for n, own in enumerate(zip(*(fields[name] for name in by_point), strict=True)):
        answers.append(answer := fields.copy())
        if models[n] is not models[0]:
            answer.update(models[n].about, unit=question.unit)
        if age := models[n].age:
            answer.update(age.fields)
        answer.update(zip(by_point, own, strict=True))
        answer["bands"] = {} if own[0] is None else {name: band[n] for name, band in bands}
    return answers


def fields_of(
    version: Version, question: PointQuestion, estimates: Estimates, reasons: list[str | None]
) -> dict[str, Any]:
    """Return the fields that have an item for each estimate, in the question's unit."""
    manifest, nothing = version.manifest, [None] * len(reasons)
    per_unit = manifest.micrograms_per(question.unit)
    bands = {
        name: _listed(band / per_unit if per_unit != 1 and is_concentration(name) else band)
        for name, band in estimates.bands.items()
        if name != "error_scale"
    }
    absent: list[list[str]] = [[]] * len(reasons)
    for name, where in estimates.absent.items():
        for row in np.flatnonzero(where & np.isfinite(estimates.bands["value"])):
            absent[row] = [*absent[row], name]
    return {
        manifest.pollutant: bands.pop("value"),
        "lower": bands.pop("lower", nothing),
        "upper": bands.pop("upper", nothing),
        "applicable": [_TRUTH[each] for each in bands.pop("applicable", nothing)],
        "nearest_station_km": nothing if version.cells else _listed(estimates.nearest_km),
        "reason": reasons,
        "absent_covariates": absent,
        "probability_above": bands.pop("probability_above", nothing),
        "bands": bands,
    }


def predict_points(
    storage: Storage, question: PointQuestion, points: Sequence[tuple[float, float]]
) -> PointEstimates:
    """Estimate at points, each a longitude and a latitude."""
    model = PointModel.of(storage, question.model_key)
    fields = at_points(model, question, points)
    return PointEstimates(**fields, **(model.age.fields if model.age else {}))


def _listed(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
