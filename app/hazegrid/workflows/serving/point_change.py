"""The change at a place from one period to another, and how far the two errors cancel."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import Field

from hazegrid.errors import Invalid
from hazegrid.science.inputs.blocks import BLOCK_DEGREES, block_key
from hazegrid.science.pollutants import Quantity
from hazegrid.science.time.periods import Period, with_article
from hazegrid.science.uncertainty import changes
from hazegrid.store.database import Connection
from hazegrid.store.models import version_files
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import particle_basis
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving.age import Aged
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version, load
from hazegrid.workflows.serving.predict import PointEstimate, at_each
from hazegrid.workflows.serving.questions import PointQuestion, implied_readings
from hazegrid.workflows.serving.resolving import of_period

CORRELATION = (
    "Of held-out stations' errors in the two periods. If null, it is not known, and the errors are "
    "taken to be independent, which makes the interval wide."
)

_OF_WHOLE_STATIONS = ["station", "block", "buffer", "map", "attribute"]
_KEY = ["validation", "station_id"]


class PointChange(Aged, Quantity):
    change: float | None = Field(description="The estimate `after`, less the one `before`")
    lower: float | None = Field(description="Of the interval for a monitor's change here")
    upper: float | None
    level: float
    error_correlation: float | None = Field(description=CORRELATION)
    before: PointEstimate
    after: PointEstimate


def at_point(
    storage: Storage, question: PointQuestion, to: str, point: tuple[float, float]
) -> PointChange:
    """Estimate the change from the question's period to another of the same length."""
    with storage.database.reading() as connection:
        version = load(storage, connection, question.model)
        readings = implied_readings(question.model, question.readings)
        sides = [
            of_period(connection, version, each, readings, question.issued)
            for each in (question.period, to)
        ]
        first, second = (each.periods[0].period for each in sides)
        check_alike(first, second)
        check_one_basis(connection, [(version, first), (version, second)])
    quantity = version.manifest.quantity | {"unit": question.unit}
    before, after = (at_each([inputs], question, [point])[0] for inputs in sides)
    correlation = error_correlation(storage, version, [first], [second])
    if correlation:
        correlation *= math.prod(_lasting_share(inputs, question, point) for inputs in sides)
    a, b = (each[version.manifest.pollutant] for each in (before, after))
    ends = [(each["lower"], each["upper"]) for each in (before, after)]
    lower = upper = None
    if None not in (*ends[0], *ends[1]):
        lower, upper = changes.interval(a, ends[0], b, ends[1], correlation or 0)
    ages = (inputs.age for inputs in sides if inputs.age)
    age = max(ages, key=lambda each: each.period_end, default=None)
    return PointChange(
        **quantity,
        **(age.fields if age else {}),
        change=None if None in (a, b) else b - a,
        lower=lower,
        upper=upper,
        level=question.level,
        error_correlation=correlation,
        before=PointEstimate(**before),
        after=PointEstimate(**after),
    )


def _lasting_share(inputs: Inputs, question: PointQuestion, point: tuple[float, float]) -> float:
    """Return the share of a trained period's error scale that is not empty days' weather."""
    if not any(day.empty for day in inputs.periods[0].parts):  # it spares a second estimate
        return 1
    prepared, (lon, lat) = inputs.prepared, np.array([point]).T.copy()
    given = inputs.given(question.brought, 1)
    estimates = prepared.estimate(prepared.places(lon, lat, inputs.ordinals[0], given=given))
    if not (empty := estimates.empty_days):
        return 1
    share = np.nan_to_num(empty.scale / estimates.bands["error_scale"]).item()
    return math.sqrt(max(1 - share**2, 0))


def check_alike(before: Period, after: Period) -> None:
    """Refuse two periods of different lengths."""
    if before.length != after.length:
        raise Invalid(
            f"{before} is {with_article(before.length)} and {after} is "
            f"{with_article(after.length)}. Compare like with like."
        )


def check_one_basis(connection: Connection, sides: Sequence[tuple[Version, Period]]) -> None:
    """Refuse a change in China's particles, part of which would be their change of basis."""

    has_standard = has_ambient = False
    for version, period in sides:
        pollutant, stated = version.manifest.pollutant, version.manifest.particle_basis
        has_ambient |= (stated or particle_basis.reported_in(period)) == "ambient"
        has_standard |= stated == "standard"
        if not stated and particle_basis.began_before(period):
            ids = version.readings.table.checked_station_ids
            has_standard |= bool(particle_basis.concerned(connection, pollutant, ids))
    if has_standard and has_ambient:
        raise Invalid(
            f"The two estimates are on different bases. {particle_basis.REFUSAL}",
            cause="other_basis",
        )


def error_correlation(
    storage: Storage,
    version: Version,
    before: Sequence[Period],
    after: Sequence[Period],
    regional: bool = False,
) -> float | None:
    """Return the lowest of the schemes' correlations; None unless it was trained on both sides.

    For `regional` figures, it is also at most that of the errors which a held-out block shares.
    """

    def compute() -> float | None:
        rows = version_files.held_out(storage.models, version.manifest)
        rows = rows.filter(pl.col("scheme").is_in(_OF_WHOLE_STATIONS)).drop_nulls("lower")
        pairs = _errors(rows, labels[0]).join(_errors(rows, labels[1]), _KEY).drop_nans().sort(_KEY)
        at_stations, shared = [], []
        for each in pairs.partition_by("validation"):
            errors = each["error"].to_numpy(), each["error_right"].to_numpy()
            at_stations.append(changes.error_correlation(*errors))
            degrees = version.manifest.validation[each["validation"][0]].block_degrees
            # Neighbours that are estimated from each other err in opposite ways.
            if regional and each["scheme"][0] != "station":
                places = each["lon"].to_numpy(), each["lat"].to_numpy()
                block = block_key(*places, degrees or BLOCK_DEGREES)
                shared.append(changes.shared_correlation(*errors, block))
        if regional and all(each is None for each in shared):
            return None
        return min((each for each in at_stations + shared if each is not None), default=None)

    labels = [_trained_labels(version, periods) for periods in (before, after)]
    if not (all(labels) and version.manifest.stations):
        return None
    key = "error correlation", storage, version.manifest.reference, *map(tuple, labels), regional
    return memory.cached(key, compute, lambda _: 0)


def _trained_labels(version: Version, periods: Sequence[Period]) -> list[str]:
    """Return the trained periods that make up some periods, or none if they have others too."""
    if periods[0].length == version.length:
        # One empty day among many of a year leaves the others to tell.
        is_known = all(version.was_trained_for(p) or p in version.skipped for p in periods)
        return [str(p) for p in periods if version.was_trained_for(p)] if is_known else []
    days = [str(day) for period in periods for day in period.each_day]
    known = {*version.manifest.periods, *version.manifest.skipped_periods}
    return days if known.issuperset(days) else []


def _errors(held_out: pl.LazyFrame, labels: list[str]) -> pl.DataFrame:
    miss, width = pl.col("observed") - pl.col("predicted"), pl.col("upper") - pl.col("lower")
    rows = held_out.filter(pl.col("period").is_in(labels)).collect()
    return rows.group_by(_KEY).agg(pl.first("scheme", "lon", "lat"), error=miss.sum() / width.sum())
