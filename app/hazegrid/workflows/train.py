"""Training a version: validate, fit, and publish."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version as installed_version

import numpy as np
import polars as pl
from pydantic import BaseModel

from hazegrid.jobs.handler import Handler, Progress, Run
from hazegrid.science import validation
from hazegrid.science.folds import Split
from hazegrid.science.validation import HeldOut, SchemeScores
from hazegrid.store import version_files, versions
from hazegrid.store.manifest import FORMAT, Headline, Manifest, Recipe
from hazegrid.workflows import parallel
from hazegrid.workflows.fields import Name, Request
from hazegrid.workflows.training_data import TrainingData

_LIBRARIES = ("hazegrid", "numpy", "scipy", "scikit-learn", "torch", "numba")
_HELD_OUT_SCHEMA = {
    "validation": pl.Int64,
    "scheme": pl.String,
    "fold": pl.String,
    "station_id": pl.String,
    "lon": pl.Float64,
    "lat": pl.Float64,
    "period": pl.String,
    "observed": pl.Float64,
    "predicted": pl.Float64,
    "nearest_station_km": pl.Float64,
}


class TrainingJob(Request):
    model: Name
    recipe: Recipe
    reuse: bool


class Trained(BaseModel):
    model: str
    version: int
    reused: bool


def train(run: Run, request: TrainingJob) -> Trained:
    run.progress(0, "Gathering readings and covariates")
    data = TrainingData.read(run.storage, request.recipe)
    fingerprint = data.fingerprint
    if request.reuse and (same := versions.matching(run.connection, request.model, fingerprint)):
        return Trained(model=request.model, version=same, reused=True)

    training = data.training
    splits = [data.split(scheme) for scheme in request.recipe.validation]
    held_out = _validate(data, splits, run.progress)
    run.progress(0.9, "Fitting the final model")
    state, fitting = training.fit(np.ones(len(training.readings), bool))
    scores = [
        validation.summarise(split, folds, training.readings, data.period_labels)
        for split, folds in zip(splits, held_out, strict=True)
    ]

    run.progress(0.97, "Storing the version")
    contents = version_files.pack(state, data.network.rows, _held_out_table(data, splits, held_out))
    headline, complete = validation.headline(scores), training.places.complete
    manifest = Manifest(
        **dict(request.recipe) | {"validation": scores},
        format=FORMAT,
        model=request.model,
        version=versions.next_number(run.connection, run.storage.models, request.model),
        created=datetime.now(UTC),
        schemes=request.recipe.validation,
        december_before=run.storage.settings.december_before,
        headline=Headline(**dict(headline)) if headline else None,
        warnings=_warnings(data, headline),
        stations=len(np.unique(training.places.station[complete])),
        rows=int(complete.sum()),
        rows_without_covariates=int((~complete).sum()),
        fitting=fitting.scores(),
        network=data.network.statistics(data.periods),
        variables=data.variables,
        layers=data.layers,
        libraries={name: installed_version(name) for name in _LIBRARIES},
        files=version_files.digests(contents),
    )
    versions.add(run.connection, manifest, fingerprint)
    version_files.write(run.storage.models, manifest, contents)
    return Trained(model=manifest.model, version=manifest.version, reused=False)


def _validate(
    data: TrainingData, splits: Sequence[Split], progress: Progress
) -> list[list[HeldOut]]:
    folds = [(n, fold) for n, split in enumerate(splits) for fold in range(len(split.labels))]
    tasks = (partial(validation.run_fold, data.training, splits[n], fold) for n, fold in folds)
    results: list[list[HeldOut]] = [[] for _ in splits]
    with parallel.local_executor() as executor:
        outcomes = parallel.in_order(executor, tasks)
        for done, (n, fold) in enumerate(folds):
            step = f"{splits[n].scheme.scheme}: fold {fold + 1} of {len(splits[n].labels)}"
            progress(0.05 + 0.85 * done / len(folds), f"Validating by {step}")
            results[n].append(next(outcomes))
    return results


def _held_out_table(
    data: TrainingData, splits: Sequence[Split], held_out: Sequence[Sequence[HeldOut]]
) -> pl.DataFrame:
    frames = [
        data.network.rows[fold.rows]
        .with_columns(
            validation=pl.lit(number, pl.Int64),
            scheme=pl.lit(split.scheme.scheme),
            fold=pl.lit(label),
            observed="pm25",
            predicted=pl.Series(fold.predicted, nan_to_null=True),
            nearest_station_km=fold.nearest_station_km,
        )
        .select(list(_HELD_OUT_SCHEMA))
        for number, (split, folds) in enumerate(zip(splits, held_out, strict=True))
        for label, fold in zip(split.labels, folds, strict=True)
    ]
    return pl.concat([pl.DataFrame(schema=_HELD_OUT_SCHEMA), *frames])


def _warnings(data: TrainingData, headline: SchemeScores | None) -> list[str]:
    warnings = []
    if headline is None:
        warnings.append("The version was not validated, so its error is unknown.")
    elif headline.loses_to_idw:
        warnings.append(
            f"The version loses to idw by {headline.scheme}: RMSE {headline.rmse:.2f} against "
            f"{headline.idw.rmse:.2f}."
        )
    if headline and headline.scheme in ("sample", "station", "time"):
        warnings.append(
            f"Scores by {headline.scheme} flatter a map, whose cells lie further from stations. "
            "Validate by block as well."
        )
    if left_out := int((~data.training.places.complete).sum()):
        warnings.append(f"{left_out:,} readings lack a covariate, and were not fitted or scored.")
    if data.recipe.covariates and not data.kind.uses_covariates:
        warnings.append(f"{data.kind.name} takes no covariates, so those named were not used.")
    return warnings


HANDLER = Handler("train", "training", TrainingJob, train)
