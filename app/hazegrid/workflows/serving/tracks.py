"""Estimates at points that each have a time, such as a GPS track or a list of visits."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from hazegrid import limits, requester
from hazegrid.causes import Reason
from hazegrid.errors import Invalid
from hazegrid.readers.time.times import ZoneName
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.exposure.tracks import Stretches
from hazegrid.science.fitting.means import MeanModel
from hazegrid.science.fitting.prepared import PreparedModel
from hazegrid.science.geo.earth import along_strips
from hazegrid.science.inputs.samples import Given, Places
from hazegrid.science.pool import local_pool
from hazegrid.science.time.periods import Period, check_one_length
from hazegrid.science.time.rollup import REQUIRED_SHARE
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.concentrations import NamedValue
from hazegrid.workflows.serving.indexes import (
    Aqi,
    Indexed,
    Indexer,
    IndexQuestion,
    Point,
    described,
)
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.point_times import PointTimes
from hazegrid.workflows.serving.predict import REASON_TYPE, AboutPeriod, Figures, fields_of
from hazegrid.workflows.serving.questions import CHANGED, implied_readings
from hazegrid.workflows.serving.resolving import resolve, with_latest
from hazegrid.workflows.serving.series import check_size

Labels = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^;]*$")]],
    Field(min_length=1, max_length=limits.POINTS, fail_fast=True),
]
"""No label has a semicolon, so that they can be joined with one."""

Model = PreparedModel | MeanModel
T = TypeVar("T")

_AT_ONCE = 12_500
_UNANSWERED = "lower", "upper", "applicable", "probability_above"
_DISTANCES = "nearest_station_km", "nearest_sensor_km"


class TimedQuestion(IndexQuestion):
    period: str = Field("", description="A period, or `latest`, for all points", examples=["2015"])
    periods: Labels | None = Field(None, description="One for each point", examples=[None])
    times: Labels | None = Field(
        None,
        description="One for each point, in ISO 8601. It counts for its hour, or its local day.",
        examples=[None],
    )
    timezone: ZoneName | None = Field(
        None,
        description="Of the `times` that state none. Unless it is UTC, days are also counted in "
        "it, and not in each place's zone.",
        examples=[None],
    )
    mean: bool = Field(False, description="Add the time-weighted mean of the `times`")
    hold_minutes: float = Field(
        60, gt=0, le=1440, description="For the `mean`: the longest that one point stands for"
    )

    @model_validator(mode="after")
    def _says_when_once(self) -> Self:
        if sum(map(bool, (self.period, self.periods, self.times))) != 1:
            raise Invalid("Give one of `period`, `periods` and `times`.")
        if not self.times and (self.mean or self.timezone):
            raise Invalid("`mean` and `timezone` need `times`, with one for each point.")
        return self


class TrackMean(NamedValue[float]):
    """The mean over the covered time. It has no interval."""

    hours: float = Field(description="From the first time to the last")
    coverage: float = Field(description="The share of those hours that the mean is of")
    paused_hours: float = Field(description="More than `hold_minutes` after the last point")
    hours_without_estimate: float
    applicable_share: float | None = Field(description="Of the covered time")
    reason: str | None
    reason_type: str | None = Field(description=REASON_TYPE)


class TrackEstimates(
    Indexed[list[Aqi | None], list[str | None]],
    Figures[list[float | None], list[bool | None], list[str | None], list[list[str]]],
):
    """The arrays are in the order of the points."""

    model: str
    version: int
    training_inputs_changed: bool | None = Field(description=CHANGED)
    periods: list[str] = Field(description="Each point's")
    by_period: dict[str, AboutPeriod] = Field(description="For those that the version answers")
    mean: TrackMean | None = Field(None, description="If it was asked for")


@dataclass(frozen=True)
class _Points:
    lon: Floats
    lat: Floats
    period: Ints
    given: Given | None

    def at(self, rows: Ints, period: Ints) -> "_Points":
        """Return some of the points, in other periods."""
        given = None if self.given is None else self.given[rows]
        return _Points(self.lon[rows], self.lat[rows], period, given)

    def each_part(
        self, inputs: Inputs, work: Callable[[Model, Places], T]
    ) -> Iterator[tuple[Ints, T]]:
        """Do some work on all cores, for the points that the inputs answer. Yield it with rows."""
        order = np.argsort(along_strips(self.lon, self.lat))

        def task(model: Model, rows: Ints) -> tuple[Ints, T]:
            at = self.at(rows, self.period[rows])
            return rows, work(model, model.places(at.lon, at.lat, at.period, given=at.given))

        def tasks() -> Iterator[partial[tuple[Ints, T]]]:
            for batch in inputs.batches:
                within = order[np.isin(periods, batch.ordinals)]
                for start in range(0, len(within), _AT_ONCE):
                    requester.stop_if_unwanted()
                    yield partial(task, batch.prepared, within[start : start + _AT_ONCE])

        periods = self.period[order]
        with local_pool() as pool:
            yield from pool.in_order(tasks())

    def bands(self, inputs: Inputs, *names: str) -> Floats:
        """Return some bands as (bands, points), with NaN where there is no estimate."""
        table = np.full((len(names), len(self.lon)), np.nan)
        for rows, estimates in self.each_part(inputs, lambda model, at: model.estimate(at)):
            for band, name in zip(table, names, strict=True):
                band[rows] = estimates.bands.get(name, np.nan)
        return table


def estimate(storage: Storage, question: TimedQuestion, points: Sequence[Point]) -> TrackEstimates:
    """Estimate at each point in its period. A period that is refused leaves its points null."""
    field, texts = ("times", question.times) if question.times else ("periods", question.periods)
    assert texts
    if len(texts) != len(points):
        raise Invalid(f"`{field}` has {len(texts):,} items for {len(points):,} points.")
    labels = list(dict.fromkeys(question.periods or ()))
    with storage.database.reading() as connection:
        version = load(storage, connection, question.model)
        manifest, readings = version.manifest, implied_readings(question.model, question.readings)
        when = with_latest(connection, version, ";".join(labels), readings, question.issued)
    like, stretches = version.periods[0], None
    if question.times:
        times = PointTimes.read(texts, points, question.timezone, like, question.mean)
        ordinals = times.periods(np.arange(len(points)), times.seconds)[0]
        if question.mean:
            stretches = Stretches.of(times.seconds, 60 * question.hold_minutes, times.periods)
    else:
        written = when.periods.split(";")
        parsed = [Period.parse(text, manifest.december_before) for text in written]
        check_one_length(parsed)
        numbers = {label: each.ordinal for label, each in zip(labels, parsed, strict=True)}
        like, ordinals = parsed[0], np.array([numbers[label] for label in texts])

    def resolved(wanted: Ints, whole: str = "request") -> Inputs:
        periods = [replace(like, ordinal=each) for each in np.unique(wanted).tolist()]
        check_size(version, periods, whole)
        return storage.read(resolve, version, periods, readings, when.issued)

    manifest.micrograms_per(question.unit)
    inputs = resolved(stretches.period if stretches else ordinals)
    lon, lat = np.array(points, float).T.copy()
    asked = _Points(lon, lat, ordinals, inputs.given(question.brought, len(points)))
    periods = {each: replace(like, ordinal=each) for each in np.unique(ordinals).tolist()}
    fields = _fields(question, asked, periods, inputs)
    values = np.array(fields[manifest.pollutant], float)
    if stretches:
        fields["mean"] = _mean(question, asked, inputs, stretches, np.ptp(times.seconds), fields)
    if question.index:
        about = {"model": manifest.model, "version": manifest.version}
        issued = str(when.issued) if when.issued else None
        indexer = Indexer(storage, question, about, question.index, issued)
        values *= manifest.micrograms_per(question.unit)
        earlier = partial(resolved, whole="index, with the earlier hours that it needs,")
        fields |= _indexed(indexer, asked, periods, values, earlier)
    fields |= manifest.quantity | {"unit": question.unit} | (when.age.fields if when.age else {})
    return TrackEstimates.model_construct(  # checking would copy each point's items
        **fields,
        model=manifest.model,
        version=manifest.version,
        level=question.level,
        training_inputs_changed=inputs.training_inputs_changed,
    )


def _fields(
    question: TimedQuestion, points: _Points, periods: Mapping[int, Period], inputs: Inputs
) -> dict[str, Any]:
    """Return the fields that have an item for each point or period."""
    manifest, count = inputs.version.manifest, len(points.lon)
    labels = {ordinal: str(period) for ordinal, period in periods.items()}
    of_points = [labels[each] for each in points.period.tolist()]
    limit_in = {ordinal: question.limit_for(each, manifest) for ordinal, each in periods.items()}
    per_unit, by_limit, by_period = manifest.micrograms_per(question.unit), defaultdict(list), {}
    for each in inputs.periods:
        if (ordinal := each.period.ordinal) in periods:
            by_limit[limit := limit_in[ordinal]].append(each)
            stated = {"threshold": limit and round(limit / per_unit, 10)}
            about = AboutPeriod(**each.about, **stated, provisional=each.is_provisional)
            by_period[labels[ordinal]] = about

    def figures(limit: float | None, model: Model, places: Places) -> dict[str, Any]:
        estimates = model.estimate(places, question.level, limit)
        return fields_of(inputs.version, question, estimates, model.reasons(places, estimates))

    parts: list[tuple[Ints, dict[str, Any]]] = []
    # A standard's limit may change, as it did for gases in China in 2018.
    for limit, run in by_limit.items():
        parts += points.each_part(inputs.of(run), partial(figures, limit))
    refused = np.flatnonzero(~np.isin(points.period, inputs.ordinals))
    nothing: dict[str, Any] = dict.fromkeys(
        (manifest.pollutant, *_UNANSWERED), [None] * len(refused)
    )
    nothing["reason"] = [inputs.refused[of_points[row]] for row in refused.tolist()]
    nothing["reason_type"] = [reason.cause for reason in nothing["reason"]]
    parts.append((refused, nothing | {"absent_covariates": [[]] * len(refused), "bands": {}}))
    bands = _in_order([(rows, part.pop("bands")) for rows, part in parts], count)
    fields = dict.fromkeys(_DISTANCES, [None] * count) | _in_order(parts, count)
    return fields | {"bands": bands, "periods": of_points, "by_period": by_period}


def _in_order(parts: Sequence[tuple[Ints, Mapping[str, Any]]], count: int) -> dict[str, Any]:
    """Join lists that are each for some of the points. What no part gives is None."""
    joined: dict[str, Any] = defaultdict(lambda: np.full(count, None))
    for rows, lists in parts:
        for name, items in lists.items():
            joined[name][rows] = np.fromiter(items, object, len(rows))
    return {name: items.tolist() for name, items in joined.items()}


def _mean(
    question: TimedQuestion,
    points: _Points,
    inputs: Inputs,
    stretches: Stretches,
    span: float,
    fields: Mapping[str, Any],
) -> TrackMean:
    manifest, seconds = inputs.version.manifest, stretches.seconds
    known = np.array([fields[manifest.pollutant], fields["applicable"]], float)[:, stretches.point]
    later = np.flatnonzero(stretches.period != points.period[stretches.point])
    beyond = points.at(stretches.point[later], stretches.period[later])
    known[:, later] = beyond.bands(inputs, "value", "applicable")
    known[0, later] /= manifest.micrograms_per(question.unit)
    has_value = np.isfinite(known[0])
    covered, lacking = seconds[has_value].sum(), seconds[~has_value].sum()
    value = applicable = reason = None
    if not span:
        reason = Reason(
            "The track lasts no time. Give at least two different times.", "empty_window"
        )
    elif covered < REQUIRED_SHARE * (covered + lacking):
        reason = Reason(
            f"Under {REQUIRED_SHARE:.0%} of the logged time has an estimate.", "low_coverage"
        )
    else:
        value, applicable = (known[:, has_value] * seconds[has_value]).sum(axis=1) / covered
    return TrackMean(
        **{manifest.pollutant: value},
        hours=span / 3600,
        coverage=round(covered / span, 9) if span else 0,
        paused_hours=round(max(span - covered - lacking, 0) / 3600, 9),
        hours_without_estimate=lacking / 3600,
        applicable_share=None if applicable is None or np.isnan(applicable) else applicable,
        reason=reason,
        reason_type=reason.cause if reason else None,
    )


def _indexed(
    indexer: Indexer,
    points: _Points,
    periods: Mapping[int, Period],
    values: Floats,
    resolved: Callable[[Ints], Inputs],
) -> dict[str, Any]:
    """Return the fields of `Indexed`. The earlier hours are estimated at each point's place."""
    by_rule, parts = defaultdict(list), []
    for period in periods.values():
        by_rule[id(indexer.rule_for(period))].append(period)
    for run in by_rule.values():
        rule = indexer.rule_for(run[0])
        rows = np.flatnonzero(np.isin(points.period, [each.ordinal for each in run]))
        window = np.full((rule.periods, len(rows)), np.nan)
        window[0] = values[rows]
        if rule.day_of and (restated := indexer.restated(run, rule)):
            again = points.at(rows, points.period[rows]).bands(restated, "value")[0]
            window[0] = np.where(np.isin(points.period[rows], restated.ordinals), again, window[0])
        if len(known := np.flatnonzero(np.isfinite(window[0]))) and rule.periods > 1:
            hours = (points.period[rows[known], None] - np.arange(1, rule.periods)).ravel()
            earlier = points.at(rows[known].repeat(rule.periods - 1), hours)
            window[1:, known] = earlier.bands(resolved(hours), "value").reshape(len(known), -1).T
        parts.append((rows, described(indexer.index, rule, window, indexer.version.manifest)))
    bases = dict.fromkeys(part.pop("aqi_basis") for _, part in parts)
    return _in_order(parts, len(values)) | {"aqi_basis": "; ".join(bases)}
