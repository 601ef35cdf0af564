"""Varying covariates beyond the range of their training, as a smoke model's is in a fire.

One is followed as far as the period's own stations bear it out, and the rest widens the interval.
Distances beyond the range, and slopes, are in the covariate's deviations.
"""

from collections.abc import Callable

import numpy as np

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.models.base import State
from hazegrid.science.models.geostatistics.gaps import System

# An amount that was tiny in training starts to matter only far above that. These factors are tried.
_ONSETS = 1, 3, 10, 30, 100, 1000
_LEAST_EVIDENCE = 4
# A covariate is followed up to so many times as far beyond its range as any station has it.
_PAST_THE_STATIONS = 1.5
_SHARE_IF_IDLE, _MOST_LOG_RISE, _SCORE = 0.5, 2, 1.645


class Beyond:
    """Each period's slopes beyond the range. They are zero until they are fitted."""

    def __init__(self, state: State, periods: int) -> None:
        self._state, self._scale = state, state["scale"].clip(1e-9)
        self._slope, self._variance, self._reach = np.zeros((3, periods, len(self._scale)))
        self._onset = np.ones((periods, 1))

    @staticmethod
    def likely_slopes(state: State) -> Floats:
        """Return how steep the slopes may well be, where no station shows it.

        An amount that does not lower the concentration may come to set it alone. That is less
        likely for one that had no slope in training.
        """
        slope, scale = state["slope"], state["scale"].clip(1e-9)
        in_proportion = np.where(slope > 0, 1, _SHARE_IF_IDLE) / scale
        is_source = (state["shift"] > 0) & (slope >= 0)
        return np.asarray(np.where(is_source, in_proportion, 2 * np.abs(slope)))

    def fit(self, distances: Floats, departures: Floats, system: Callable[[], System]) -> Floats:
        """Fit to (periods, sites, covariates) and (periods, sites), and return the effect there."""
        seen, effect = np.isfinite(departures), np.zeros(departures.shape)
        prior = np.diag(self.likely_slopes(self._state).clip(1e-9) ** -2.0)
        for period in np.flatnonzero((distances.any(axis=2) & seen).any(axis=1)):
            values, at_sites = departures[period], distances[period] * seen[period, :, None]
            tried = np.array([self._from_onset(at_sites, onset).T for onset in _ONSETS])
            weights = system().solve(tried.reshape(-1, len(values)) + 0 * values)[0]
            normal = weights.reshape(tried.shape) @ tried.swapaxes(1, 2)
            along = tried @ (of_values := system().solve(values[None])[0][0])
            explained = (along * np.linalg.solve(normal + prior, along[..., None])[..., 0]).sum(1)
            # Unusual air differs more from site to site than the kernel expects.
            misfit = of_values @ np.nan_to_num(values) - explained[best := explained.argmax()]
            noise = max(misfit / seen[period].sum(), 1)
            inverse = np.linalg.inv(normal[best] / noise + prior)
            slope, variance = inverse @ along[best] / noise, np.diag(inverse)
            is_borne_out = slope**2 > _LEAST_EVIDENCE * variance
            self._slope[period], self._variance[period] = np.array([slope, variance]) * is_borne_out
            self._reach[period] = _PAST_THE_STATIONS * np.abs(at_sites).max(axis=0) * is_borne_out
            self._onset[period] = _ONSETS[best]
            effect[period] = self._slope[period] @ tried[best]
        return effect

    def __call__(self, distances: Floats, period: Ints) -> tuple[Floats, Floats]:
        """Return the effect on the logarithm, and its variance, for (places, covariates)."""
        within = distances.clip(-self._reach[period], self._reach[period])
        followed = self._from_onset(within, self._onset[period])
        rise = (self._state["beyond"] * np.abs(distances - within)).clip(max=_MOST_LOG_RISE)
        variance = self._variance[period] * followed**2 + (np.expm1(rise) / _SCORE) ** 2
        return (self._slope[period] * followed).sum(axis=1), variance.sum(axis=1)

    def _from_onset(self, distances: Floats, onset: Floats | float) -> Floats:
        """An amount's distance is a logarithm. Return it above a shift so many times as large."""
        is_amount = (self._state["shift"] > 0) & (distances > 0)
        times = np.expm1(np.where(is_amount, distances / self._scale, 0))
        return np.where(is_amount, np.log1p(times / onset) * self._scale, distances)
