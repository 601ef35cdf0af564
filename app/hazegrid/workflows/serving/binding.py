"""Estimators for a model reference and its periods, from the cache."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from hazegrid.errors import Invalid
from hazegrid.science.inputs import sources
from hazegrid.science.time.periods import Period
from hazegrid.store import layers, revisions
from hazegrid.store.database import Connection
from hazegrid.store.maps import WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue.network import periods_holding, recorded_periods
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving.age import LATEST, Age, steps_back
from hazegrid.workflows.serving.binder import Binder, Choice, check_length, revision
from hazegrid.workflows.serving.estimator import Estimator, Span, spans
from hazegrid.workflows.serving.loading import Version, numbered


def bind(
    storage: Storage,
    connection: Connection,
    reference: str,
    period: str,
    readings: WhichReadings | None = None,
) -> Estimator:
    """Return the estimator for a model reference and a period, which may be `latest`."""
    choice = Choice.of(storage, connection, reference, readings)
    manifest = choice.version.manifest
    when = Period.parse(with_latest(storage, connection, choice, period), manifest.december_before)
    estimator = _remembered(storage, connection, choice, when)
    # Used again, so that the cache drops the version only after the estimators that hold it.
    numbered(storage, connection, manifest.model, manifest.version)
    return estimator


def with_latest(storage: Storage, connection: Connection, choice: Choice, text: str) -> str:
    """Write out `latest` in periods and ranges. `latest-23` is 23 periods before it."""

    def label(match: re.Match[str]) -> str:
        return str(_before(latest(storage, connection, choice), int(match[1] or 0)))

    return LATEST.sub(label, text)


def age_of(storage: Storage, connection: Connection, choice: Choice, text: str) -> Age | None:
    """Return the age of the newest period that the text names by `latest`, if it names any."""
    if (steps := steps_back(text)) is None:
        return None
    return Age.of(_before(latest(storage, connection, choice), steps), steps)


def _before(newest: Period, steps: int) -> Period:
    period = newest.shifted(-steps)
    if period.length in ("season", "year") and period.months[0][0] < 1:
        raise Invalid(f"latest is {newest}, so latest-{steps} lies before the year 1.")
    return period


def _remembered(
    storage: Storage, connection: Connection, choice: Choice, period: Period
) -> Estimator:
    version = choice.version
    check_length(version, period)
    key = storage, version.manifest.reference, period, choice.readings
    return memory.cached(
        (*key, revision(connection, choice, [period])),
        lambda: bound(storage, connection, version, period, choice.readings),
        lambda estimator: estimator.nbytes,
    )


def latest(storage: Storage, connection: Connection, choice: Choice) -> Period:
    """Return the newest period that has inputs enough to be answered."""
    key = storage, choice.version.manifest.reference, choice.readings, "latest"
    changes = (revisions.current(connection, topic) for topic in ("readings", "layers"))
    # An hour that was sent too early comes to count, without any change.
    now = Period.at(datetime.now(UTC), "hour")
    find = partial(_latest, storage, connection, choice, now)
    return memory.cached((*key, *changes, now), find, lambda _: 0)


def _latest(storage: Storage, connection: Connection, choice: Choice, now: Period) -> Period:
    version, last = choice.version, choice.version.periods[-1]
    needs, pollutant = version.kind.needs, version.manifest.pollutant
    if needs.readings:
        arrived = recorded_periods(connection, pollutant, last.length, last.december_before, last)
    else:
        catalogue = layers.catalogue(connection, [v.name for v in version.manifest.variables])
        labels = [label for each in catalogue.values() for label in each if sources.is_dated(label)]
        arrived = periods_holding(labels, last.length, last.december_before)
    for period in reversed(arrived):
        is_future = period.length == "hour" and period.ordinal > now.ordinal
        if (candidate := period.shifted(needs.lead)).ordinal > last.ordinal and not is_future:
            with suppress(Invalid):
                if not _remembered(storage, connection, choice, candidate).without_readings:
                    return candidate
    return last


def bound(
    storage: Storage,
    connection: Connection,
    version: Version,
    period: Period,
    readings: WhichReadings | None = None,
) -> Estimator:
    """Gather a period's inputs without the cache. `readings` is as in `Choice`."""
    return Binder(storage, connection, Choice(version, readings), [period]).bound(period)


def bound_to_each(
    storage: Storage, connection: Connection, choice: Choice, periods: Sequence[Period]
) -> tuple[list[Estimator], dict[str, str]]:
    """Return `bound` for each period that has an answer, and why the others have none."""
    binder, estimators, refused = Binder(storage, connection, choice, periods), [], {}
    for period in periods:
        try:
            estimators.append(binder.bound(period))
        except Invalid as error:
            refused[str(period)] = str(error)
    return estimators, refused


def bound_spans(
    storage: Storage, connection: Connection, choice: Choice, periods: Sequence[Period]
) -> tuple[list[Span], dict[str, str]]:
    """Return `bound_to_each` from the cache, with the estimators in as few spans as possible."""

    def compute() -> tuple[list[Span], dict[str, str]]:
        estimators, refused = bound_to_each(storage, connection, choice, periods)
        return list(spans(estimators, len(periods))), refused

    key = storage, choice.version.manifest.reference, choice.readings, periods[0].length
    return memory.cached(
        (*key, *(period.ordinal for period in periods), revision(connection, choice, periods)),
        compute,
        lambda result: sum(each.nbytes for span in result[0] for each in span.estimators),
    )
