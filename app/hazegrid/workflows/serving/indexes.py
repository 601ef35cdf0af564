"""Air quality indexes at points, each from the hours that it needs, estimated at that place."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, Field

from hazegrid import limits
from hazegrid.causes import Reason
from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import Quantity
from hazegrid.science.standards.indexes import INDEXES, Index, IndexId, Rule
from hazegrid.science.time.periods import Period, in_order
from hazegrid.store.storage import Storage
from hazegrid.workflows.serving import standard_days
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import numbered
from hazegrid.workflows.serving.questions import PointQuestion, implied_readings
from hazegrid.workflows.serving.resolving import resolve

Point = tuple[float, float]
Values = TypeVar("Values")
Reasons = TypeVar("Reasons")


class IndexQuestion(PointQuestion):
    index: IndexId | None = Field(
        None, description="One of GET /v1/indexes. It adds `aqi`.", examples=[None]
    )


class Aqi(BaseModel):
    value: int
    category: str
    colour: str


class Indexed(BaseModel, Generic[Values, Reasons]):
    """The fields that an answer has only if it was asked for an `index`."""

    aqi: Values | None = Field(None, description="With `index`: that of this one pollutant")
    aqi_basis: str | None = Field(None, description="The index's edition, and its average")
    aqi_reason: Reasons | None = Field(None, description="Why `aqi` is null, if it is")
    aqi_reason_type: Reasons | None = Field(None, description="The name of `aqi_reason`'s cause")


def at_points(
    storage: Storage, question: IndexQuestion, answer: Mapping[str, Any], points: Sequence[Point]
) -> dict[str, Any]:
    """Return the fields of `Indexed` for an answer at many points; none if no index is asked."""
    if not question.index:
        return {}
    indexer = Indexer(storage, question, answer, question.index, answer["issued"])
    return indexer.fields([answer["period"]], points, [answer[answer["pollutant"]]])[0]


def at_point(
    storage: Storage, question: IndexQuestion, answer: Mapping[str, Any], point: Point
) -> dict[str, Any]:
    """Return `at_points` for an answer at one point."""
    listed = {**answer, answer["pollutant"]: [answer[answer["pollutant"]]]}
    return _of_one_point(at_points(storage, question, listed, [point]))


def add_to_series(
    storage: Storage, question: IndexQuestion, series: Mapping[str, Any], point: Point
) -> None:
    """Set the fields of `Indexed` on each item of a series, if an index is asked for."""
    if not question.index:
        return
    steps = series["items"]
    issued = next((step.issued for step in steps if step.issued), None)
    indexer = Indexer(storage, question, series, question.index, issued)
    estimates = [[getattr(step, series["pollutant"])] for step in steps]
    by_step = indexer.fields([step.period for step in steps], [point], estimates)
    for step, fields in zip(steps, by_step, strict=True):
        for name, value in _of_one_point(fields).items():
            setattr(step, name, value)


class Indexer:
    """Gives one version's sub-index."""

    def __init__(
        self,
        storage: Storage,
        question: PointQuestion,
        answer: Mapping[str, Any],
        index: IndexId,
        issued: str | None,
    ) -> None:
        """Take the answer's version and issue time, since an alias or `latest` may have moved."""
        with storage.database.reading() as connection:
            self.version = numbered(storage, connection, answer["model"], answer["version"])
        self.storage, self.index, self.unit = storage, INDEXES[index], question.unit
        self.readings = implied_readings(question.model, question.readings)
        winters = self.version.manifest.december_before
        self.issued = Period.parse(issued, winters) if issued else None
        self.brought = question.brought

    def fields(
        self, labels: list[str], points: Sequence[Point], estimates: list[list[float | None]]
    ) -> list[dict[str, Any]]:
        """Return for each period the fields of `Indexed`, with an item for each point.

        `estimates` are in the question's unit, by period and then by point.
        """
        quantity = self.version.manifest
        periods = [Period.parse(label, quantity.december_before) for label in labels]
        rules = list(map(self.rule_for, periods))
        micrograms = np.array(estimates, float) * quantity.micrograms_per(self.unit)
        known = dict(zip(periods, micrograms, strict=True))
        if rules and rules[0].day_of and (restated := self.restated(periods, rules[0])):
            known |= self._values(restated, points)
        windows = [rule.window(period) for rule, period in zip(rules, periods, strict=True)]
        known |= self._estimated({each for w in windows for each in w} - known.keys(), points)
        nothing = np.full(len(points), np.nan)
        return [
            described(self.index, rule, np.array([known.get(p, nothing) for p in window]), quantity)
            for rule, window in zip(rules, windows, strict=True)
        ]

    def _estimated(self, periods: set[Period], points: Sequence[Point]) -> dict[Period, Floats]:
        """Return the estimates in µg/m³, for those of the periods that the version answers for."""
        if not periods:
            return {}
        if len(periods) > limits.SERIES_PERIODS:
            raise Invalid(
                f"The index needs {len(periods):,} earlier hours, over the limit of "
                f"{limits.SERIES_PERIODS}. Ask for fewer hours, or for consecutive ones.",
                cause="over_limit",
            )
        inputs = self.storage.read(
            resolve, self.version, in_order(periods), self.readings, self.issued
        )
        return self._values(inputs, points)

    def rule_for(self, period: Period) -> Rule:
        return self.index.rule_for(self.version.manifest.pollutant, period)

    def restated(self, days: Sequence[Period], rule: Rule) -> Inputs | None:
        """Return the inputs of days that the rule forms otherwise than the version does.

        A forecast has no hours to form its day from, and stays as it is.
        """
        if not (days := [day for day in days if not self.issued or day.end <= self.issued.end]):
            return None
        with self.storage.database.reading() as connection:
            inputs = resolve(connection, self.version, in_order(days), self.readings, self.issued)
            return standard_days.restated(connection, inputs, rule)

    def _values(self, inputs: Inputs, points: Sequence[Point]) -> dict[Period, Floats]:
        found = inputs.bands(points, "value", brought=self.brought)
        return {period: bands[0] for period, bands in found.items()}


def described(
    index: Index, rule: Rule, concentrations: Floats, quantity: Quantity, what: str = "estimate"
) -> dict[str, Any]:
    """Return the fields of `Indexed`, with an item for each column. `what` the values are."""
    values = rule.values_now(concentrations, quantity)
    average, categories = rule.scale.average, index.categories
    counts = np.isfinite(concentrations[: average.of_last]).sum(axis=0).tolist()
    distinct = np.unique(values[np.isfinite(values)])
    by_value = {
        value: Aqi(value=int(value), category=categories[n].name, colour=categories[n].colour)
        for value, n in zip(distinct, index.category_numbers(distinct), strict=True)
    }
    aqi = list(map(by_value.get, values.tolist()))
    reasons: list[Reason | None] = [None] * len(values)
    for n in np.flatnonzero(~np.isfinite(values)):
        if np.isnan(concentrations[0, n]):
            reasons[n] = Reason(f"The period has no {what} here.", "no_concentration")
        else:
            reasons[n] = Reason(
                f"The {average.name} needs {average.needs} of the last {average.of_last} "
                f"hours, and there are {what}s for {counts[n]}.",
                "too_few_hours",
            )
    causes = [each and each.cause for each in reasons]
    return {"aqi": aqi, "aqi_basis": rule.basis, "aqi_reason": reasons, "aqi_reason_type": causes}


def _of_one_point(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: each[0] if isinstance(each, list) else each for name, each in fields.items()}
