"""Means over many periods, and their intervals. Errors at one place persist from day to day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.models.base import State
from hazegrid.science.time.rollup import REQUIRED_SHARE
from hazegrid.science.uncertainty.intervals import ErrorModel
from hazegrid.science.uncertainty.replication import Replication
from hazegrid.science.validation.held_out import HeldOut

_SCORES = np.linspace(-2.6, 2.6, 27)
_FEWEST_MEANS = 40


@dataclass(frozen=True)
class MeanErrors:
    """How the error of a mean depends on the number of periods in it."""

    lengths: Floats
    """Numbers of periods, from 1 up."""
    errors: Floats
    """Error quantiles with shape (lengths, 27), in multiples of the mean error scale."""

    @classmethod
    def fit(
        cls,
        single: ErrorModel,
        readings: Readings,
        schemes: Sequence[HeldOut],
        replication: Replication,
    ) -> "MeanErrors":
        """Measure the errors of held-out stations' means over runs of 2, 4, 8, ... periods."""
        lengths, errors, span = [1], [single.error_at(_SCORES)], int(np.ptp(readings.period)) + 1
        for length in sorted({*(2**n for n in range(1, span.bit_length())), span} - {1}):
            means = np.concatenate([_standard_means(single, readings, s, length) for s in schemes])
            if len(means) >= _FEWEST_MEANS:
                lengths.append(length)
                errors.append(replication.quantiles(means, special.ndtr(_SCORES)))
        return cls(np.array(lengths, float), np.array(errors))

    @property
    def state(self) -> State:
        return {"lengths": self.lengths, "errors": self.errors}

    def model(self, single: ErrorModel, periods: int) -> ErrorModel:
        """Return the error model of means of so many periods, whose scale is their mean scale."""
        own = [np.interp(np.log(periods), np.log(self.lengths), each) for each in self.errors.T]
        return replace(single, scores=_SCORES, errors=np.array(own))

    def narrowing(self, periods: Floats) -> Floats:
        """Return the error of means of so many periods, as a share of a single period's."""
        widths = np.array([np.ptp(np.interp([-1.64, 1.64], _SCORES, row)) for row in self.errors])
        shares = np.maximum(widths, 1e-9) / max(widths[0], 1e-9)
        return np.asarray(np.interp(np.log(np.maximum(periods, 1)), np.log(self.lengths), shares))

    def bounds(
        self, value: Floats, scale: Floats, periods: Floats | Ints, level: float
    ) -> tuple[Floats, Floats]:
        """Return the intervals of means of `periods` periods, capped at the longest fitted."""
        tails = special.ndtri(np.array([1 - level, 1 + level]) / 2)
        by_length = np.array([np.interp(tails, _SCORES, row) for row in self.errors])
        position = np.log(np.maximum(periods, 1))
        low, high = (np.interp(position, np.log(self.lengths), side) for side in by_length.T)
        below, above = np.minimum(low, 0) * scale, np.maximum(high, 0) * scale
        return np.maximum(value + below, 0), value + above


def _standard_means(single: ErrorModel, readings: Readings, pooled: HeldOut, length: int) -> Floats:
    scale = single.scale(pooled.predicted, pooled.nearest_km, pooled.sd) * pooled.widening
    known = np.isfinite(scale)
    rows = pooled.rows[known]
    run = (readings.period[rows] - readings.period.min()) // length
    _, group, counts = np.unique(
        readings.station[rows] * 2**20 + run, return_inverse=True, return_counts=True
    )
    error = np.bincount(group, readings.value[rows] - pooled.predicted[known])
    return np.asarray((error / np.bincount(group, scale[known]))[counts >= REQUIRED_SHARE * length])
