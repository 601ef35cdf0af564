"""Validation: refit in every fold, and score the pooled held-out estimates beside `idw`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science import lag
from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.folds import Split
from hazegrid.science.metrics import Errors, Scores, r2_within, score
from hazegrid.science.models.base import ModelKind, State
from hazegrid.science.models.idw import Idw
from hazegrid.science.samples import Places, Readings, groups


@dataclass(frozen=True)
class Training:
    """A kind and its data. `places` and `readings` have the same rows."""

    kind: ModelKind
    places: Places
    readings: Readings
    seed: int

    def fit(self, rows: Bools) -> tuple[State, Errors]:
        """Fit on these rows alone. One that lacks a covariate still serves the SLV."""
        readings, learned = self.readings[rows], rows & self.places.complete
        if learned.sum() < 2:
            raise Invalid(
                "A validation fold leaves too few stations with every covariate to train on. "
                "Extend the covariates, or change `validation`."
            )
        places, pm25 = self.places[learned], self.readings.pm25[learned]
        state = self.kind.fit(places, pm25, readings, self.seed)
        return state, Errors.of(pm25, self.kind.estimate(state, places, readings)[0]["pm25"])


@dataclass(frozen=True)
class HeldOut:
    """The estimates for the rows that one fold held out."""

    rows: Ints
    predicted: Floats
    baseline: Floats
    nearest_station_km: Floats
    fitting: Errors


class FoldScores(Scores):
    fold: str
    fitting: Scores


class PeriodScores(Scores):
    period: str


class WithinPeriods(BaseModel):
    r2: float | None = Field(description="Against each period's own mean")
    by_period: list[PeriodScores]


class SchemeScores(Scores):
    """The scores of the pooled held-out estimates."""

    scheme: str
    attribute: str | None
    folds: int | None
    holdout: float | None
    block_degrees: float | None
    buffer_km: float | None
    fitting: Scores = Field(description="Each fold's model on its own training rows, pooled")
    idw: Scores = Field(description="The baseline, on the same folds and rows")
    loses_to_idw: bool
    within_periods: WithinPeriods | None
    by_fold: list[FoldScores]


def run_fold(training: Training, split: Split, fold: int) -> HeldOut:
    """A pure function, for any executor to map."""
    train, held_out = split.rows(training.readings, fold)
    state, fitting = training.fit(train)
    # A period that is held out has, as in serving, the other stations' readings for its SLV.
    known = training.readings if split.scheme.scheme == "time" else training.readings[train]
    places = training.places[held_out]
    predicted = training.kind.estimate(state, places, known)[0]["pm25"]
    baseline = Idw().estimate({}, places, known)[0]["pm25"]
    baseline[np.isnan(predicted)] = np.nan
    distance = lag.nearest_km(places, training.readings[train])
    return HeldOut(np.flatnonzero(held_out), predicted, baseline, distance, fitting)


def summarise(
    split: Split, folds: Sequence[HeldOut], readings: Readings, period_labels: Mapping[int, str]
) -> SchemeScores:
    rows = np.concatenate([fold.rows for fold in folds])
    predicted = np.concatenate([fold.predicted for fold in folds])
    baseline = np.concatenate([fold.baseline for fold in folds])
    observed, period = readings.pm25[rows], readings.period[rows]
    idw = score(observed, baseline)
    beside_idw = score(observed, np.where(np.isnan(baseline), np.nan, predicted))
    within = None
    if len(period_labels) > 1:
        by_period = [
            PeriodScores(period=period_labels[p], **dict(score(observed[here], predicted[here])))
            for p, here in groups(period)
        ]
        within = WithinPeriods(r2=r2_within(observed, predicted, period), by_period=by_period)
    return SchemeScores(
        **dict(score(observed, predicted)),
        **dict(split.scheme),
        fitting=sum((fold.fitting for fold in folds), Errors()).scores(),
        idw=idw,
        loses_to_idw=(beside_idw.rmse or 0) > (idw.rmse or 0),
        within_periods=within,
        by_fold=[
            FoldScores(
                fold=label,
                fitting=fold.fitting.scores(),
                **dict(score(readings.pm25[fold.rows], fold.predicted)),
            )
            for label, fold in zip(split.labels, folds, strict=True)
        ],
    )


def headline(results: Iterable[SchemeScores]) -> SchemeScores | None:
    """The result that says most about a map: `block`, or else the nearest thing to it."""
    order = ["block", "buffer", "attribute", "station", "time", "sample"]
    return min(results, key=lambda result: order.index(result.scheme), default=None)
