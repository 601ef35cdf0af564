"""What the folds teach about a model's sensors: how far to follow them, and how much they help."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hazegrid.science.inputs.samples import Readings
from hazegrid.science.sensors.fusion import SensorModel
from hazegrid.science.uncertainty import calibration
from hazegrid.science.uncertainty.calibration import Calibration
from hazegrid.science.uncertainty.intervals import LEVEL
from hazegrid.science.validation.held_out import HeldOut, joined, trust_losses, variant
from hazegrid.science.validation.scheme_scores import SchemeScores, SensorScores
from hazegrid.science.validation.training import Training

Folds = list[list[HeldOut]]
"""By scheme."""

_NARROWING = 0.5, 1.5


def learned(
    training: Training, folds: Folds, calibrating: Sequence[int]
) -> tuple[SensorModel | None, Folds]:
    """Return the model of the training's sensors, and the folds with its narrowing."""
    if not training.sensors:
        return None, folds
    trust = trust_losses(training, [fold for each in folds for fold in each]).best()[1]
    narrowing = _narrowing(training.readings, [fold for n in calibrating for fold in folds[n]])

    def narrowed(fold: HeldOut) -> HeldOut:
        others = {name: narrowed(other) for name, other in fold.others.items()}
        return replace(fold, widening=fold.widening * narrowing**fold.sensor_share, others=others)

    correction = training.sensors.correction(training.readings)
    model = SensorModel(**dict(correction), trust=trust, narrowing=narrowing)
    return model, [list(map(narrowed, each)) for each in folds]


def with_variants(folds: Sequence[HeldOut]) -> list[HeldOut]:
    """Return the folds with all, fewer and no sensors, since intervals must hold for each."""
    return [*folds, *(other for fold in folds for other in fold.others.values())]


def _narrowing(readings: Readings, folds: Sequence[HeldOut]) -> float:
    """Return the factor on the error scale at which intervals with sensors hold as without."""
    if not (errors := Calibration(readings, with_variants(folds)).error_model()):
        return 1

    def needed(rows: HeldOut) -> float:
        scale = errors.scale(rows.predicted, rows.nearest_km, rows.sd) * rows.widening
        return float(
            np.nanquantile(np.abs(readings.value[rows.rows] - rows.predicted) / scale, LEVEL)
        )

    fused = joined([*folds, *variant(folds, "without_colocated")])
    share = np.concatenate([fold.sensor_share + 0 * fold.rows for fold in folds]).mean()
    ratio = (needed(fused) + 1e-9) / (needed(joined(variant(folds, "monitors_alone"))) + 1e-9)
    return float(np.clip(ratio ** (1 / max(share, 0.25)), *_NARROWING))


def add_coverage(scores: SchemeScores, folds: Sequence[HeldOut], residuals: Calibration) -> None:
    """Add the intervals' coverage to the scores with fewer sensors, and to those with none."""
    for name in SensorScores.model_fields:
        if beside := getattr(scores, name):
            observed = residuals.readings.value[joined(folds).rows]
            beside.coverage = calibration.coverage(observed, residuals.bounds(variant(folds, name)))


def warnings(headline: SchemeScores | None) -> list[str]:
    """Return a sentence if the sensors did not lower the error."""
    alone = headline and headline.monitors_alone and headline.monitors_alone.rmse
    if not (headline and alone) or (headline.rmse or 0) < 0.99 * alone:
        return []
    return [
        f"The sensors and proxies do not help by {headline.scheme}: RMSE {headline.rmse:.2f}, "
        f"against {alone:.2f} for the monitors alone."
    ]
