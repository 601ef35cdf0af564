"""One fold of a validation: refit, and estimate what was held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.geo.grid import Window
from hazegrid.science.inputs import lag
from hazegrid.science.inputs.samples import Places, Readings, Scene, thinned
from hazegrid.science.models import classes
from hazegrid.science.models.base import Bands
from hazegrid.science.sensors.fusion import SensorSignal, Trust, fused
from hazegrid.science.validation.folds import Split
from hazegrid.science.validation.metrics import Errors
from hazegrid.science.validation.training import Training
from hazegrid.science.validation.with_sensors import AtHeldOut, TrustLosses

_SHUFFLED_ROWS = 3000


@dataclass(frozen=True)
class HeldOut:
    """A fold's held-out estimates. `rows` are their positions among the readings."""

    label: str
    rows: Ints
    predicted: Floats
    sd: Floats
    """The kind's own, or zeros."""
    widening: Floats
    """The factor on the error for absent covariates; mostly 1."""
    baseline: Floats
    nearest_km: Floats
    fitting: Errors
    fitting_classes: Ints
    shuffled: dict[str | None, Errors]
    """The errors with each covariate shuffled, and under None with none, on the same rows."""
    sensors: AtHeldOut | None = None
    """The sensors' signal at these rows, which `with_sensors` adds to the estimates."""
    others: dict[str, "HeldOut"] = field(default_factory=dict)
    """With sensors: the same rows by the `monitors_alone`, and `without_colocated` sensors."""
    sensor_share: Floats | float = 0

    @property
    def bands(self) -> Bands:
        return {"value": self.predicted, "sd": self.sd, "nearest_km": self.nearest_km}


def joined(folds: Sequence[HeldOut]) -> HeldOut:
    """Return all the folds' rows as one."""
    by_row = "rows", "predicted", "sd", "widening", "baseline", "nearest_km"
    tables: dict[str, Any] = {n: np.concatenate([getattr(f, n) for f in folds]) for n in by_row}
    return HeldOut(
        "all",
        **tables,
        fitting=sum((fold.fitting for fold in folds), Errors()),
        fitting_classes=np.sum([fold.fitting_classes for fold in folds], axis=0),
        shuffled={
            name: sum((f.shuffled.get(name, Errors()) for f in folds), Errors())
            for name in folds[0].shuffled
        },
    )


def scored_folds(training: Training, split: Split) -> list[int]:
    """Return the folds that hold out anything to score."""
    present = set(np.unique(split.fold[training.targets]).tolist())
    if not (scored := [fold for fold in range(len(split.labels)) if fold in present]):
        raise Invalid(
            f"The {split.scheme.scheme} scheme holds out no reading that has every input."
        )
    return scored


def fitting_errors(
    training: Training, estimate: Callable[[Places], Bands], rows: Readings
) -> tuple[Errors, Ints]:
    """Return the errors and the confusion matrix on the training rows, or a sample of many."""
    rows = rows[thinned(rows.period, training.scored_rows or len(rows))]
    predicted = estimate(rows)["value"]
    return Errors.of(rows.value, predicted, rows.period), classes.confusion(rows.value, predicted)


def run_fold(training: Training, split: Split, fold: int, shuffle: bool = False) -> HeldOut:
    """Fit without the fold, and estimate its rows. With `shuffle`, measure importance too."""
    needs, readings, sensors = training.kind.needs, training.readings, training.sensors
    train, held_out = split.rows(readings, fold)
    fit, learned = training.fit(train), readings[train]
    known = learned if (inputs := split.inputs(fold)) is None else readings[inputs]
    rows = np.flatnonzero(held_out & training.targets)
    # Without their values, so that no kind can see them.
    places = replace(readings[rows], value=np.full(len(rows), np.nan))
    predictor, stations = fit.prepare(known), lag.StationIndex(known)
    estimate = partial(fit.estimate, predictor)
    bands = estimate(places)
    baseline = stations.slv(places, lag=needs.lead).clip(0)
    baseline[np.isnan(bands["value"])] = np.nan

    shuffled: dict[str | None, Errors] = {}
    if shuffle:
        some = thinned(places.period, _SHUFFLED_ROWS)
        observed = readings.value[rows[some]]
        shuffled[None] = Errors.of(observed, bands["value"][some])
        random = np.random.default_rng([training.seed, fold])
        donors = readings[random.choice(np.flatnonzero(training.targets), len(some))]
        for name in readings.variables:
            changed = _with_column_of(places[some], donors, name)
            shuffled[name] = Errors.of(observed, estimate(changed)["value"])
    if not needs.readings:
        stations = lag.StationIndex(learned, any_period=True)
    if known is not learned:
        estimate = partial(fit.estimate, fit.prepare(learned))
    return HeldOut(
        split.labels[fold],
        rows,
        bands["value"],
        bands.get("sd", np.zeros(len(rows))),
        bands.get("widening", np.ones(len(rows))),
        baseline,
        bands["nearest_km"] if "nearest_km" in bands else stations.nearest_km(places, needs.lead),
        *fitting_errors(training, estimate, learned[training.targets[train]]),
        shuffled,
        sensors.in_fold(predictor, fit.variables, known, places) if sensors else None,
    )


def trust_losses(training: Training, folds: Sequence[HeldOut]) -> TrustLosses:
    """Return how well each way to add the sensors does in the folds."""
    found = [
        (f.rows, f.others.get("monitors_alone", f).bands, f.sensors) for f in folds if f.sensors
    ]
    return TrustLosses.of(training.readings.value, found)


def with_sensors(fold: HeldOut, losses: TrustLosses) -> HeldOut:
    """Add the sensors to a fold's estimates, in the way that did best on the other rows."""
    if not (sensors := fold.sensors):
        return fold
    number, trust = losses.best(without=fold.rows)
    others = {"monitors_alone": fold}
    if sensors.without_colocated:
        others["without_colocated"] = _fused(
            fold, sensors.without_colocated[number], trust, sensors.shift
        )
    return replace(_fused(fold, sensors.signals[number], trust, sensors.shift), others=others)


def _fused(fold: HeldOut, signal: SensorSignal, trust: Trust, shift: float) -> HeldOut:
    bands = fused(fold.bands, signal, trust, shift)
    value, sd, km, share = (bands[n] for n in ("value", "sd", "evidence_km", "sensor_share"))
    return replace(fold, predicted=value, sd=sd, nearest_km=km, sensor_share=share)


def variant(folds: Sequence[HeldOut], name: str) -> list[HeldOut]:
    """Return the folds with one of their `others` where they have it; none if no fold has it."""
    has_it = any(name in fold.others for fold in folds)
    return [fold.others.get(name, fold) for fold in folds] if has_it else []


def _with_column_of(places: Readings, donors: Readings, name: str) -> Readings:
    taken = np.array([column.variable == name for column in places.columns])
    changed = replace(places, covariates=np.where(taken, donors.covariates, places.covariates))
    if not (scene := places.scene):
        return changed

    def read(period: int, window: Window) -> Floats:
        """A neighbourhood cannot be shuffled cell by cell, so it comes from across the grid."""
        row = scene.grid.height - window.row - window.height
        column = scene.grid.width - window.column - window.width
        opposite = scene.read(period, replace(window, row=row, column=column))[::-1, ::-1]
        return np.where(taken, opposite, scene.read(period, window))

    return replace(changed, scene=Scene(scene.grid, read))
