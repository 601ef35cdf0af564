"""Fitting a model, validating it, and calibrating its intervals: one pure function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from hazegrid.science.arrays import Floats
from hazegrid.science.fitting import with_sensors
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.pool import Pool
from hazegrid.science.screening.autocorrelation import MoransI
from hazegrid.science.screening.selection import CovariateVerdict
from hazegrid.science.time.periods import Period
from hazegrid.science.uncertainty import applicability, calibration, empty_days, error_field
from hazegrid.science.uncertainty.calibration import Calibration, DistanceScores, Importance
from hazegrid.science.uncertainty.empty_days import EmptyDayScores
from hazegrid.science.validation import scheme_scores, score_warnings
from hazegrid.science.validation.folds import Scheme, Split
from hazegrid.science.validation.held_out import HeldOut, fitting_errors, joined, variant
from hazegrid.science.validation.metrics import Scores
from hazegrid.science.validation.scheme_scores import SchemeScores
from hazegrid.science.validation.training import Training
from hazegrid.science.validation.trials import Progress, Trial, run_trials

_HELD_OUT = {
    **dict.fromkeys(["row", "validation"], pl.Int64),
    **dict.fromkeys(["scheme", "fold"], pl.String),
    **dict.fromkeys(["observed", "predicted", "lower", "upper", "nearest_station_km"], pl.Float64),
}


class Diagnostics(BaseModel):
    """The fields have the meanings that they have in a version's manifest."""

    fitting: Scores
    fitted: dict[str, Any]
    screening: list[CovariateVerdict] | None
    by_distance: list[DistanceScores] = []
    morans_i: MoransI | None = None
    importance: list[Importance] = []
    applicable_km: float | None = None
    empty_days: list[EmptyDayScores] = []


@dataclass(frozen=True)
class Validated:
    model: FittedModel
    variables: list[str]
    """The covariates that it uses: all, or those that screening left."""
    scores: list[SchemeScores]
    """For each scheme that was asked for."""
    headline: SchemeScores | None
    """The scores that say most about a map."""
    diagnostics: Diagnostics
    held_out: pl.DataFrame
    """Each held-out estimate of those schemes. `row` is its position among the readings."""
    warnings: list[str]


def fit_and_validate(
    training: Training,
    schemes: Sequence[Scheme],
    split: Callable[[Scheme], Split],
    period_labels: Mapping[int, str],
    calibrate: bool,
    pool: Pool,
    progress: Progress = lambda *_: None,
) -> Validated:
    """Fit the model to all readings, and again in each fold that `split` makes of each scheme."""
    splits, asked = list(map(split, schemes)), len(schemes)
    calibrating = training.calibrating(splits, split) if calibrate else []
    headline_index = scheme_scores.headline(each.scheme.scheme for each in splits)
    trials = [
        Trial("Validating" if n < asked else "Calibrating", training, each, n == headline_index)
        for n, each in enumerate(splits)
    ]
    with_field = bool(calibrating) and training.has_error_field
    final = pool.submit(partial(_fit_to_all, training, with_field))
    folds = run_trials(pool, trials, progress)
    progress(0.9, "Fitting the final model")
    model, variables, diagnostics = final.result()

    progress(0.95, "Calibrating the intervals")
    readings = training.readings
    sensors, folds = with_sensors.learned(training, folds, calibrating)
    model, used = replace(model, sensors=sensors), [fold for n in calibrating for fold in folds[n]]
    residuals = Calibration(readings, with_sensors.with_variants(used))
    bounds = [residuals.bounds(each) for each in folds]
    scores = [
        scheme_scores.summarise(training, each, held, period_labels).model_copy(
            update={"coverage": calibration.coverage(readings.value[joined(held).rows], ends)}
        )
        for each, held, ends in zip(splits, folds, bounds, strict=True)
    ]
    for each, held in zip(scores, folds, strict=True):
        with_sensors.add_coverage(each, held, residuals)
    if errors := residuals.error_model():
        by_scheme = [joined(folds[n]) for n in calibrating]
        model = replace(model, errors=errors, mean_errors=residuals.mean_errors(by_scheme))
        ends = np.hstack([bounds[n] for n in calibrating])
        diagnostics.by_distance = calibration.by_distance(readings, joined(used), ends)
        first = Period.parse(next(iter(period_labels.values())))
        if training.kind.needs.estimates_empty_days(first):
            empty_day_errors, diagnostics.empty_days = empty_days.fit(errors, readings, by_scheme)
            model = replace(model, empty_day_errors=empty_day_errors)
        del by_scheme, ends, residuals  # they are as large as the table that comes next
    headline = None if headline_index is None else scores[headline_index]
    if headline_index is not None:
        diagnostics.morans_i = scores[headline_index].morans_i
        importance = calibration.importance(joined(folds[headline_index]), variables)
        domain = calibration.domain(training, splits[headline_index], importance)
        km = applicability.tested_km(joined(each).nearest_km for each in folds)
        model, diagnostics.importance = replace(model, domain=domain.up_to(km)), importance
        diagnostics.applicable_km = km
    tables = map(_held_out_table, [readings.value] * asked, range(asked), splits, folds, bounds)
    return Validated(
        model,
        variables,
        scores[:asked],
        headline,
        diagnostics,
        pl.concat([pl.DataFrame(schema=_HELD_OUT), *tables]),
        _warnings(training, schemes, scores, headline, calibrated=bool(model.errors)),
    )


def _fit_to_all(training: Training, with_field: bool) -> tuple[FittedModel, list[str], Diagnostics]:
    fit, readings = training.fit(), training.readings
    rows = readings[training.targets].keeping(fit.variables)
    field = error_field.fit(rows, training.seed) if with_field else None
    errors, _ = fitting_errors(training, partial(fit.estimate, fit.prepare(readings)), rows)
    diagnostics = Diagnostics(
        fitting=errors.scores(), fitted=fit.kind.describe(fit.state, rows), screening=fit.verdicts
    )
    state = fit.state
    if fit.kind.needs.all_periods and np.ptp(rows.period):
        state = state | {"history": fit.kind.history(state, rows)}
    return FittedModel(fit.kind, state, error_field=field), fit.variables, diagnostics


def _held_out_table(
    values: Floats, number: int, split: Split, folds: Sequence[HeldOut], bounds: Floats
) -> pl.DataFrame:
    pooled = joined(folds)
    fold = np.arange(len(folds)).repeat([len(each.rows) for each in folds])
    labels = pl.Series([each.label for each in folds]).gather(fold)
    km = joined(variant(folds, "monitors_alone") or folds).nearest_km
    figures = values[pooled.rows], pooled.predicted, *bounds, km
    columns = pooled.rows, number, split.scheme.scheme, labels, *figures
    return pl.DataFrame(dict(zip(_HELD_OUT, columns, strict=True)), _HELD_OUT, nan_to_null=True)


def _warnings(
    training: Training,
    schemes: Sequence[Scheme],
    scores: list[SchemeScores],
    headline: SchemeScores | None,
    calibrated: bool,
) -> list[str]:
    warnings = score_warnings.no_skill(headline, headline.scheme) if headline else []
    if headline is None:
        warnings.append("The version was not validated, so its error is unknown.")
    elif headline.loses_to_idw:
        warnings.append(
            f"The version loses to idw by {headline.scheme}: RMSE {headline.rmse:.2f} against "
            f"{headline.idw.rmse:.2f}."
        )
    warnings += with_sensors.warnings(headline)
    if headline and headline.scheme in ("sample", "station", "time"):
        warnings.append(
            f"Scores by {headline.scheme} flatter a map, whose cells lie further from stations. "
            "Validate by block as well."
        )
    warnings += score_warnings.same_period_neighbours(training.kind, [s.scheme for s in schemes])
    warnings += score_warnings.low_coverage((each.scheme, each.coverage) for each in scores)
    if not calibrated:
        warnings.append("The version has no intervals: too few held-out readings calibrated it.")
    if left_out := int((training.answerable & ~training.targets).sum()):
        warnings.append(f"{left_out:,} readings lack a covariate, and were not fitted or scored.")
    return warnings
