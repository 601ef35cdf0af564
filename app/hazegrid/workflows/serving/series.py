"""Estimates at one place over many periods."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import Field

from hazegrid import limits, requester
from hazegrid.errors import Invalid
from hazegrid.science.pollutants import Quantity
from hazegrid.science.time.periods import Period, expand
from hazegrid.store.maps import DAYS_USED, HOURS_USED, ISSUED, LEAD, WITHOUT_READINGS, WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving import issues
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.indexes import Aqi, Indexed
from hazegrid.workflows.serving.loading import Version, load
from hazegrid.workflows.serving.predict import ABSENT, REASON_TYPE, fields_of
from hazegrid.workflows.serving.questions import CHANGED, PointQuestion, implied_readings
from hazegrid.workflows.serving.resolving import check_length, resolve, with_latest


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
    hours_used: int | None = Field(None, description=HOURS_USED)
    issued: str | None = Field(None, description=ISSUED)
    lead: int | None = Field(None, description=LEAD)
    readings: WhichReadings | None = None
    provisional: bool | None = None
    reason: str | None = Field(
        None, description="Also why the version refuses the period, if it does"
    )
    reason_type: str | None = Field(None, description=REASON_TYPE)


class Series(Aged, Quantity):
    model: str
    version: int
    level: float
    training_inputs_changed: bool | None = Field(description=CHANGED)
    items: list[Step]


def series(storage: Storage, question: PointQuestion, lon: float, lat: float) -> Series:
    """Estimate at one place in the question's periods, or else the trained or coming ones."""
    with storage.database.reading() as connection:
        version = load(storage, connection, question.model)
        manifest, readings = version.manifest, implied_readings(question.model, question.readings)
        text, issued, age = with_latest(
            connection, version, question.period, readings, question.issued
        )
        usual = issues.coming(version, issued) if issued else version.periods
        periods = expand(text.split(","), manifest.december_before) if text else usual
        check_size(version, periods)
        question.limit_for(periods[0], manifest)
        manifest.micrograms_per(question.unit)
        inputs = resolve(connection, version, periods, readings, issued)
    steps: dict[str, dict[str, Any]] = {
        label: {manifest.pollutant: None, "period": label, "reason": why, "reason_type": why.cause}
        for label, why in inputs.refused.items()
    }
    given = inputs.given(question.brought, 1)
    for batch in inputs.batches:
        prepared = batch.prepared
        # A standard's limit may change, as it did for gases in China in 2018.
        for limit, run in groupby(batch.periods, lambda p: question.limit_for(p.period, manifest)):
            ordinals = (part := batch.of(run)).ordinals
            place = prepared.places(np.array([lon]), np.array([lat]), ordinals[0], given=given)
            estimates = prepared.over(place, ordinals, question.level, limit)
            fields = fields_of(version, question, estimates, prepared.reasons(place, estimates))
            del fields["bands"]
            for each, figures in zip(part.periods, zip(*fields.values(), strict=True), strict=True):
                step = each.about | dict(zip(fields, figures, strict=True))
                steps[step["period"]] = step | {"provisional": each.is_provisional}
    return Series(
        **manifest.quantity | {"unit": question.unit} | (age.fields if age else {}),
        model=manifest.model,
        version=manifest.version,
        level=question.level,
        training_inputs_changed=inputs.training_inputs_changed,
        items=[steps[str(period)] for period in periods],
    )


def check_size(version: Version, periods: Sequence[Period], whole: str = "series") -> None:
    """Refuse a series that is too long. A kind that is prepared for each period has fewer."""
    check_length(version, periods[0])
    most = limits.PERIODS if version.shares_work else limits.SERIES_PERIODS
    if len(periods) > most:
        raise Invalid(
            f"The {whole} is over the limit of {most:,} periods. Ask for a part of it.",
            cause="over_limit",
        )
    is_mean = periods[0].length != version.length
    in_a_day = 24 if version.length == "hour" else 1
    count = sum(in_a_day * len(p.days) for p in periods) if is_mean else len(periods)
    what = f"{version.length}s" if is_mean else "periods"
    requester.check_public(count, limits.PUBLIC_DAYS, f"{what} in all", "Ask for fewer periods.")
    if count > limits.PERIODS:
        raise Invalid(
            f"The periods have more than the limit of {limits.PERIODS:,} {what} in all.",
            cause="over_limit",
        )
