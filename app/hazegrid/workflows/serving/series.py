"""Estimates at one place over many periods."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress, takewhile
from typing import Any

import numpy as np
from pydantic import Field

from hazegrid import limits, requester
from hazegrid.errors import Invalid
from hazegrid.science.pollutants import Quantity
from hazegrid.science.time.periods import Period, expand
from hazegrid.store.maps import DAYS_USED, WITHOUT_READINGS, WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving import training_inputs
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.binder import Choice, check_length
from hazegrid.workflows.serving.binding import age_of, bound_spans, with_latest
from hazegrid.workflows.serving.estimator import Span
from hazegrid.workflows.serving.indexes import Aqi, Indexed
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.predict import ABSENT, fields_of
from hazegrid.workflows.serving.questions import PointQuestion


class Step(Indexed[Aqi, str], NamedValue[float]):
    period: str
    lower: float | None = None
    upper: float | None = None
    applicable: bool | None = None
    probability_above: float | None = None
    absent_covariates: list[str] = Field([], description=ABSENT)
    period_trained: bool = False
    without_readings: bool = Field(False, description=WITHOUT_READINGS)
    days_used: int | None = Field(None, description=DAYS_USED)
    readings: WhichReadings | None = None
    provisional: bool | None = None
    reason: str | None = Field(
        None, description="Also why the version refuses the period, if it does"
    )


class Series(Aged, Quantity):
    model: str
    version: int
    level: float
    training_inputs_changed: bool | None = Field(description=training_inputs.CHANGED)
    items: list[Step]


def series(storage: Storage, question: PointQuestion, lon: float, lat: float) -> Series:
    """Estimate at one place in the question's periods and ranges, or else the trained ones."""
    with storage.database.reading() as connection:
        choice = Choice.of(storage, connection, question.model, question.readings)
        version, manifest = choice.version, choice.version.manifest
        periods = _periods(version, with_latest(storage, connection, choice, question.period))
        age = age_of(storage, connection, choice, question.period)
        question.limit_for(periods[0], manifest)
        manifest.micrograms_per(question.unit)
        spans, refused = bound_spans(storage, connection, choice, periods)
        changed = training_inputs.have_changed(connection, version)
        provisional = set(
            takewhile(partial(training_inputs.is_provisional, connection, version), periods[::-1])
        )
    steps: dict[str, dict[str, Any]] = {
        label: {manifest.pollutant: None, "period": label, "reason": why}
        for label, why in refused.items()
    }
    for threshold, span in _by_limit(spans, question):
        prepared = span.prepared
        place = prepared.places(np.array([lon]), np.array([lat]), span.ordinals[0])
        estimates = prepared.over(place, span.ordinals, question.level, threshold)
        fields = fields_of(version, question, estimates, prepared.reasons(place, estimates))
        del fields["bands"]
        for each, own in zip(span.estimators, zip(*fields.values(), strict=True), strict=True):
            step = each.about | dict(zip(fields, own, strict=True))
            steps[step["period"]] = step | {"provisional": each.period in provisional}
    return Series.model_validate(
        manifest.quantity
        | (age.fields if age else {})
        | {
            "unit": question.unit,
            "model": manifest.model,
            "version": manifest.version,
            "level": question.level,
            "training_inputs_changed": changed,
            "items": [steps[str(period)] for period in periods],
        }
    )


def _by_limit(
    spans: Iterable[Span], question: PointQuestion
) -> Iterator[tuple[float | None, Span]]:
    """Divide spans where a standard's limit changes, as it did for gases in China in 2018."""
    for span in spans:
        limits_of = [
            question.limit_for(each.period, span.version.manifest) for each in span.estimators
        ]
        for limit in (distinct := dict.fromkeys(limits_of)):
            own = compress(span.estimators, (each == limit for each in limits_of))
            yield limit, span if len(distinct) == 1 else Span(tuple(own))


def _periods(version: Version, text: str) -> list[Period]:
    manifest = version.manifest
    periods = expand(text.split(","), manifest.december_before) if text else version.periods
    if len(periods) > limits.SERIES_PERIODS:
        raise Invalid(
            f"The series is over the limit of {limits.SERIES_PERIODS} periods. Ask for a part of "
            "it."
        )
    check_length(version, periods[0])
    days = sum(len(p.days) for p in periods) if periods[0].length != version.length else 0
    requester.check_public(days, limits.PUBLIC_DAYS, "days in all", "Ask for fewer periods.")
    if days > limits.PERIODS:
        raise Invalid(f"The periods have more than the limit of {limits.PERIODS:,} days in all.")
    return periods
