"""Prediction intervals, calibrated on held-out residuals.

An error is taken to be its place's scale times a draw from one distribution. The scale grows with
the distance to the nearest station, with the estimate, and with the kind's own `sd` if it has one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize, special

from hazegrid.science.arrays import Floats
from hazegrid.science.inputs.samples import evenly
from hazegrid.science.uncertainty import error_scale
from hazegrid.science.uncertainty.replication import Replication

LEVEL = 0.9
FEWEST_RESIDUALS = 10

_QUANTILES = 400
_TAIL_DEGREES = 6
_KNOTS = 9
_TRUSTED_ERRORS = 13
# The logarithms of the three variances; the power of distance; the power of the estimate; and how
# much higher that is far from stations, since polluted days also differ more from town to town.
_START = np.array([-1.5, -1.0, -1.0, 0.9, 0.6, 0.0])
_PRIOR_SD = np.array([3.0, 3.0, 3.0, 0.3, 0.3, 1.0])
_BOUNDS = [(-12, 5), (-6, 5), (-12, 5), (0.3, 1.5), (0, 1.2), (0, 0.6)]


@dataclass(frozen=True)
class ErrorModel:
    numbers: Floats
    typical: Floats
    """An estimate, a distance, an error, and the variance at which distance stops counting."""
    knots_km: Floats
    corrections: Floats
    """At those distances, the factor on the scale where the smooth law misses the residuals."""
    scores: Floats
    """Standard normal quantiles."""
    errors: Floats
    """The same quantiles of the error, in scales."""

    @classmethod
    def fit(
        cls, observed: Floats, predicted: Floats, km: Floats, sd: Floats, replication: Replication
    ) -> "ErrorModel":
        """Fit the scale and the distribution to held-out residuals. `widened` adds the margin."""
        residual = observed - predicted
        spread = max(float(np.sqrt(np.mean(residual**2))), 1e-9)
        typical = np.array([max(predicted.mean(), 1e-9), max(km.mean(), 1e-3), spread, np.inf])
        model = cls(_START, typical, np.ones(1), np.ones(1), np.empty(0), np.empty(0))
        # Residuals that repeat each other must not outweigh the prior.
        weight = min(replication.independent_errors / len(residual), 1)

        def loss(numbers: Floats) -> float:
            """Student's t, so that a few wild readings do not set everyone's width."""
            scale = replace(model, numbers=numbers).scale(predicted, km, sd)
            tails = (_TAIL_DEGREES + 1) / 2 * np.log1p((residual / scale) ** 2 / _TAIL_DEGREES)
            prior = (((numbers - _START) / _PRIOR_SD) ** 2).sum() / 2
            return float(weight * (np.log(scale) + tails).sum() + prior)

        numbers = optimize.minimize(
            loss, _START, method="L-BFGS-B", bounds=_BOUNDS, options={"ftol": 1e-7}
        ).x
        # Far from everything, the error is about that of two unrelated stations.
        seen = np.exp(numbers[1]) * (km.max() / typical[1]) ** numbers[3]
        typical[3] = max(seen, 2 * observed.var() / spread**2)
        model = replace(model, numbers=numbers)
        model = model._corrected(residual / model.scale(predicted, km, sd), km, weight)
        probabilities = (evenly(len(residual), _QUANTILES) + 1) / (len(residual) + 1)
        errors = replication.quantiles(residual / model.scale(predicted, km, sd), probabilities)
        return replace(model, scores=special.ndtri(probabilities), errors=errors)

    def widened(self, replication: Replication) -> "ErrorModel":
        """Allow for the error of the scale itself, which is large in a small network."""
        by_distance = self.corrections * self._by_distance(self.knots_km)
        margin = replication.margin(1 - (by_distance[0] / by_distance) ** 2)
        return replace(self, corrections=self.corrections * margin)

    def _corrected(self, errors: Floats, km: Floats, weight: float) -> "ErrorModel":
        """Bring each distance's coverage towards the whole's, as far as its residuals allow."""
        position = np.log(np.maximum(km, 0.01))
        nearest, farthest = np.quantile(position, [0.02, 0.99])
        knots = np.linspace(nearest, farthest + 1e-6, _KNOTS)
        low, high = np.quantile(errors, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        needed = np.abs(errors - (low + high) / 2) / max((high - low) / 2, 1e-9)
        shares = [np.interp(position, knots, knot) + 1e-9 for knot in np.eye(_KNOTS)]
        local = np.array(
            [np.quantile(needed, LEVEL, weights=w, method="inverted_cdf") for w in shares]
        )
        counts = weight * np.sum(shares, axis=1)
        law = self._by_distance(np.exp(knots))
        wanted = law * local.clip(0.3, 3) ** (counts / (counts + _TRUSTED_ERRORS))
        rising = optimize.isotonic_regression(wanted, weights=counts).x
        return replace(self, knots_km=np.exp(knots), corrections=rising / law)

    def _by_distance(self, km: Floats) -> Floats:
        return np.array([error_scale.by_distance(self.numbers, self.typical, each) for each in km])

    @cached_property
    def _law(self) -> tuple[Floats, Floats, Floats]:
        corrected = self.corrections * self._by_distance(self.knots_km)
        numbers, typical = self.numbers.reshape(len(_START)), self.typical.reshape(4)
        return numbers, typical, np.array([self.knots_km, corrected])

    def scale(self, value: Floats, km: Floats, sd: Floats | float) -> Floats:
        """Return the typical error in µg/m³, for estimates at distances from stations."""
        value, km, each_sd = np.array(np.broadcast_arrays(value, km, sd), float)
        return np.asarray(self.intervals(value, km, each_sd, np.empty(0), (0.0, 0.0))[0])

    def intervals(
        self, value: Floats, km: Floats, sd: Floats, inflation: Floats, ends: tuple[float, float]
    ) -> Floats:
        """Return `scale` times the inflation, and then its `bounds`, as (3, places).

        `sd` and `inflation` are empty where there are none.
        """
        numbers, typical, _ = self._law
        # Here, since NumPy's functions use vector instructions.
        size, power = np.log(0.2 + value * (0.8 / typical.item(0))), 2 * numbers.item(4)
        near, far = np.exp(power * size), np.exp((power + 2 * numbers.item(5)) * size)
        return error_scale.intervals(*self._law, value, near, far, km, sd, inflation, *ends)

    @cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        """Carried on beyond the most extreme residuals, and strictly rising."""
        slope = 1.5 * self.errors.std() + 1e-9
        scores = np.concatenate([[-9], self.scores, [9]])
        low, high = (self.errors[end] + slope * (scores[end] - self.scores[end]) for end in (0, -1))
        return scores, np.concatenate([[low], self.errors, [high]]) + 1e-12 * scores

    def error_at(self, score: Floats | float) -> Floats:
        """Return the error in scales, at a standard normal score."""
        return np.asarray(np.interp(score, *self._curve))

    @cached_property
    def usual_ends(self) -> tuple[float, float]:
        return self._ends(LEVEL)

    def ends(self, level: float) -> tuple[float, float]:
        """Return an interval's ends in scales. They lie on both sides of the estimate."""
        return self.usual_ends if level == LEVEL else self._ends(level)

    def _ends(self, level: float) -> tuple[float, float]:
        low, high = self.error_at(special.ndtri(np.array([1 - level, 1 + level]) / 2)).tolist()
        return min(low, 0.0), max(high, 0.0)

    def bounds(self, value: Floats, scale: Floats, level: float = LEVEL) -> tuple[Floats, Floats]:
        """Return the intervals' lower and upper ends, in µg/m³. Neither is negative."""
        low, high = self.ends(level)
        return np.maximum(value + low * scale, 0), value + high * scale

    def inflation(self, observed: Floats, value: Floats, scale: Floats) -> float:
        """Return the factor, 1 or more, that makes 90% intervals hold 90% of these readings."""
        low, high = self.bounds(value, scale)
        room = np.where(observed > value, high - value, value - low)
        needed = np.abs(np.maximum(observed, 0) - value) / np.maximum(room, 0.1 * scale)
        needed = needed[np.isfinite(needed)]
        if len(needed) < FEWEST_RESIDUALS:
            return 1.0
        return max(float(np.quantile(needed, LEVEL)), 1.0)

    def probability_above(
        self, value: Floats | float, scale: Floats | float, threshold: float
    ) -> Floats:
        """Return the probability that a reading exceeds the threshold."""
        scores, errors = self._curve
        return np.asarray(special.ndtr(-np.interp((threshold - value) / scale, errors, scores)))
