"""Finding what answers a question, or refusing one whose answer would be plausibly wrong."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import NamedTuple

from hazegrid.errors import Invalid
from hazegrid.science.inputs import sources
from hazegrid.science.time.local_days import LocalDay
from hazegrid.science.time.periods import Period, with_article
from hazegrid.store import layers, revisions
from hazegrid.store.database import Connection
from hazegrid.store.maps import WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue.checked_readings import DayRule
from hazegrid.workflows.catalogue.covariates import Catalogue
from hazegrid.workflows.catalogue.network import periods_holding, recorded_periods
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import (
    current_attributes,
    current_readings,
    current_sensors,
    provisional,
)
from hazegrid.workflows.serving.age import Age, steps, written_out
from hazegrid.workflows.serving.clocks import Clocks
from hazegrid.workflows.serving.current_layers import layers_have_changed
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version, load
from hazegrid.workflows.serving.period_rules import Resolver
from hazegrid.workflows.serving.period_rules import check_length as check_length
from hazegrid.workflows.serving.questions import Question, implied_readings

_CLOCK_SECONDS = 900


def resolve(
    connection: Connection,
    version: Version,
    periods: Sequence[Period],
    readings: WhichReadings | None = None,
    issued: Period | None = None,
    day_rule: DayRule = DayRule(),  # noqa: B008 (it is frozen)
) -> Inputs:
    """Return the inputs of some periods of one length, which are in order.

    With `readings` as None, a trained period has its trained readings, and any other the current
    ones. Only `current` also takes the readings of stations that are new since the training. Those
    periods that come after `issued` are forecasts. `day_rule` is for days that are made from hours.
    """

    def compute() -> Inputs:
        local_day = cache(Clocks(connection, version, day_rule).local_day)
        with_new = readings == "current"
        resolver = Resolver(connection, version, periods, readings, with_new, issued, local_day)
        found, refused = resolver.each(periods)
        unfinished = provisional.among(connection, version, [each.period for each in found])
        found = [replace(e, is_provisional=True) if e.period in unfinished else e for e in found]
        labelled = {str(period): why for period, why in refused.items()}
        changed = have_changed(connection, version)
        return Inputs(version, tuple(found), labelled, changed, asked=(readings, issued))

    key = "inputs", version, tuple(periods), readings, issued, day_rule, moment(connection)
    return memory.cached(key, compute, lambda inputs: inputs.nbytes)


def resolve_as_trained(version: Version, periods: Sequence[Period], catalogue: Catalogue) -> Inputs:
    """Return what `resolve` gives with `readings` as trained, without a database.

    The `catalogue` has the layers for any days that the training skipped.
    """

    def local_day(_: Period) -> LocalDay:
        raise Invalid("Days from hours need the stations' clocks, which only the service has.")

    resolver = Resolver(catalogue, version, periods, "trained", False, None, local_day)
    found, refused = resolver.each(periods)
    return Inputs(version, tuple(found), {str(period): why for period, why in refused.items()})


def moment(connection: Connection) -> tuple[int, ...]:
    """Return numbers that change whenever a question may get other inputs.

    The clock is among them, since a period ends at a quarter of an hour in every time zone.
    """
    return *revisions.of_everything(connection), int(time.time() // _CLOCK_SECONDS)


def have_changed(connection: Connection, version: Version) -> bool | None:
    """Return what `questions.CHANGED` describes. Stations that joined since do not count."""
    if (now := current_readings.corrected(connection, version)) is None:
        return None
    return (
        not now.of_trained_stations.changes.is_empty()
        or layers_have_changed(connection, version)
        or current_attributes.have_changed(connection, version)
        or current_sensors.have_changed(connection, version)
    )


def answering(storage: Storage, question: Question) -> Inputs:
    """Return the inputs of a question about one period, which may be `latest`, or refuse it."""
    with storage.database.reading() as connection:
        version = load(storage, connection, question.model)
        readings = implied_readings(question.model, question.readings)
        return of_period(connection, version, question.period, readings, question.issued)


def of_period(
    connection: Connection,
    version: Version,
    text: str,
    readings: WhichReadings | None,
    issued: str | None = None,
) -> Inputs:
    """Return the inputs of the period with this label, or of `latest`, or refuse it."""
    when = with_latest(connection, version, text, readings, issued)
    period = Period.parse(when.periods, version.manifest.december_before)
    inputs = resolve(connection, version, [period], readings, when.issued).require_all()
    return replace(inputs, age=when.age) if when.age else inputs


class When(NamedTuple):
    periods: str
    issued: Period | None
    age: Age | None
    """Of the newest period that was named by `latest`. For a forecast, it is its issue time's."""


def with_latest(
    connection: Connection,
    version: Version,
    text: str,
    readings: WhichReadings | None,
    issued: str | None = None,
) -> When:
    """Write out `latest` in periods, ranges and an issue time.

    `latest+1` implies the issue time `latest`. Beside another issue time, `latest` is that one.
    """
    ahead = max(steps(text), default=None)
    if issued is None and ahead is None:
        return When(text, None, None)
    if issued is None and ahead and ahead > 0:
        issued = "latest"
    newest = age = None
    if named := steps(text if issued is None else issued):
        key = "latest", version, readings, moment(connection)
        newest = memory.cached(key, partial(_latest, connection, version, readings), lambda _: 0)
        issued = issued and written_out(issued, newest)
        text = written_out(text, newest) if issued is None else text
        age = Age.of(newest.shifted(max(named)), -max(named))
    if issued is not None:
        newest = Period.parse(issued, version.manifest.december_before)
        if newest.length != version.length:
            raise Invalid(
                f"`issued` must be {with_article(version.length)}, as {version.periods[-1]} is."
            )
    assert newest
    return When(written_out(text, newest), None if issued is None else newest, age)


def _latest(connection: Connection, version: Version, readings: WhichReadings | None) -> Period:
    """Return the newest period that has inputs enough to be answered."""
    last, needs, manifest = version.periods[-1], version.kind.needs, version.manifest
    if needs.readings:
        arrived = recorded_periods(
            connection, manifest.pollutant, last.length, last.december_before, last
        )
    else:
        catalogue = layers.catalogue(connection, [v.name for v in manifest.variables])
        labels = [label for each in catalogue.values() for label in each if sources.is_dated(label)]
        arrived = periods_holding(labels, last.length, last.december_before)
    for period in reversed(arrived):
        is_future = period.length == "hour" and period.start > datetime.now(UTC)
        if (candidate := period.shifted(needs.lead)).ordinal > last.ordinal and not is_future:
            found = resolve(connection, version, [candidate], readings).periods
            if found and not found[0].empty:
                return candidate
    return last
