"""Exposure for a cohort: each person's day-weighted mean over their addresses."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from pydantic import Field

from hazegrid import limits
from hazegrid.errors import Invalid
from hazegrid.jobs.handler import Download, Handler, Run
from hazegrid.readers.cohorts import CohortOptions, read_cohort
from hazegrid.science import intervals
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.periods import Period
from hazegrid.science.rollup import REQUIRED_SHARE
from hazegrid.workflows import parallel
from hazegrid.workflows.binding import bind
from hazegrid.workflows.estimator import Estimator
from hazegrid.workflows.loading import Version, load
from hazegrid.workflows.questions import Level, Reference
from hazegrid.workflows.spreadsheets import without_formulas

_BATCH = 25_000


class CohortRequest(CohortOptions):
    model: Reference
    level: Level = intervals.LEVEL


class CohortDone(Download):
    model: str
    version: int
    people: int
    estimated: int
    refused_periods: dict[str, str] = Field(
        description="The first few that the version cannot answer, and why"
    )


@dataclass(frozen=True)
class Stays:
    person: Ints
    lon: Floats
    lat: Floats
    first: Ints
    last: Ints
    """Day ordinals, both included."""

    def days_in(self, period: Period) -> Ints:
        days = np.array(sorted(period.days))
        return np.searchsorted(days, self.last, "right") - np.searchsorted(days, self.first)


def estimate_cohort(run: Run, request: CohortRequest) -> CohortDone:
    run.progress(0, "Reading the file")
    with run.storage.database.reading() as connection:
        version = load(run.storage, connection, request.model)
    rows = read_cohort(run.uploads[0], request, version.manifest.december_before)
    ids = rows["id"].unique(maintain_order=True)
    person = rows["id"].replace_strict(ids, pl.int_range(len(ids), eager=True))
    stays = Stays(
        person.to_numpy(), *(rows[name].to_numpy() for name in ("lon", "lat", "first", "last"))
    )
    periods = _periods(stays, version)

    # For each person: days; their sums of estimate, scale and applicability; and periods.
    sums, refused = np.zeros((5, len(ids))), {}
    with parallel.local_pool() as pool:  # addresses stay on this machine
        for done, period in enumerate(periods):
            run.progress(0.1 + 0.85 * done / len(periods), "Estimating")
            if not len(active := np.flatnonzero(days := stays.days_in(period))):
                continue
            try:
                with run.storage.database.reading() as connection:
                    estimator = bind(
                        run.storage, connection, version.manifest.reference, str(period)
                    )
            except Invalid as error:
                refused[str(period)] = str(error)
                continue
            batches = np.split(active, range(_BATCH, len(active), _BATCH))
            tasks = (
                partial(_terms, estimator, stays.lon[batch], stays.lat[batch], days[batch])
                for batch in batches
            )
            for batch, terms in zip(batches, pool.in_order(tasks), strict=True):
                np.add.at(sums.T, stays.person[batch], terms)
    if refused and not sums[0].any():
        raise Invalid(
            f"The version can answer none of the cohort's periods. {next(iter(refused.values()))}"
        )

    table = _table(ids, stays, sums, version, request.level)
    without_formulas(table).write_csv(path := run.scratch / "exposure.csv", float_precision=4)
    return CohortDone(
        **dict(run.offer(path)),
        model=version.manifest.model,
        version=version.manifest.version,
        people=len(ids),
        estimated=table["pm25"].count(),
        refused_periods=dict(list(refused.items())[:10]),
    )


def _periods(stays: Stays, version: Version) -> list[Period]:
    like = version.periods[0]
    ends = (date.fromordinal(day) for day in (stays.first.min(), stays.last.max()))
    first, last = (Period.containing(day, like.length, like.december_before) for day in ends)
    # A winter within one year is its last season, but holds its first days.
    spare = 3 * (like.length == "season")
    steps = range(-spare, last.ordinal - first.ordinal + spare + 1)
    work = (stays.last - stays.first + 1).sum() / len(like.days)
    if len(steps) > limits.PERIODS or work > limits.COHORT_ESTIMATES:
        raise Invalid(
            f"The cohort is over the limit of {limits.PERIODS:,} {like.length}s, or of "
            f"{limits.COHORT_ESTIMATES:,} estimates. Split it, or use a model of longer periods."
        )
    return [first.shifted(step) for step in steps]


def _terms(estimator: Estimator, lon: Floats, lat: Floats, days: Ints) -> Floats:
    placed = np.isfinite(lon + lat)  # an unknown address counts against the coverage
    bands = estimator.estimate(estimator.places(np.nan_to_num(lon), np.nan_to_num(lat))).bands
    unknown = np.full(len(lon), np.nan)
    values = [
        np.ones(len(lon)),
        *(bands.get(name, unknown) for name in ("pm25", "error_scale", "applicable")),
    ]
    terms = (
        np.column_stack([*values, np.full(len(lon), 1 / len(estimator.period.days))])
        * days[:, None]
    )
    return np.where((placed & np.isfinite(bands["pm25"]))[:, None], terms, 0)


def _table(
    ids: pl.Series, stays: Stays, sums: Floats, version: Version, level: float
) -> pl.DataFrame:
    days = np.bincount(stays.person, stays.last - stays.first + 1)
    covered, periods, length = sums[0], sums[4], version.periods[0].length
    thin, brief = covered < REQUIRED_SHARE * days, periods < REQUIRED_SHARE
    pm25, scale, applicable = sums[1:4] / np.where(thin | brief, np.nan, covered)
    lower = upper = np.full(len(ids), np.nan)
    if version.mean_errors:
        lower, upper = version.mean_errors.bounds(pm25, scale, periods, level)
    figures = {
        "pm25": pm25,
        "lower": lower,
        "upper": upper,
        "days": days.astype(int),
        "coverage": covered / days,
    }
    reason = (
        pl.when(pl.Series(thin))
        .then(pl.lit("Under 75% of the days have an estimate."))
        .when(pl.Series(brief))
        .then(pl.lit(f"The time is too short for a model of {length}s."))
    )
    frame = pl.DataFrame({"id": ids, **figures, "applicable_share": applicable}, nan_to_null=True)
    return frame.with_columns(reason=reason)


HANDLER = Handler("cohort", "maps", CohortRequest, estimate_cohort, private=True)
