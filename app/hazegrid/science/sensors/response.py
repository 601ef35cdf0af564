"""How a make's readings relate to the monitors', by their size, the humidity and the temperature.

It works on logarithms above a shift. Each monitor is paired with the sensors nearest to it, and a
pair counts for less the further apart it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science.arrays import Floats, Ints, Table, some_periods
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.sensors.instruments import Instruments, Monitors
from hazegrid.science.sensors.reporting import NearestReporting

REACH_KM = 100
"""A monitor further from a sensor than this is not compared with it."""

_PAIRED, _MOST_PAIRS, _FEWEST_PERIODS = 6, 100_000, 24
_SAME_AIR_KM = 2
# Of the level above its usual one. The response may bend at each, as sensors' do in smoke.
_KNEES = np.log([1.0, 2.5, 6.0]).tolist()
_PRIOR_SD = np.array([1, 0.2, 0.5, 0.5, 0.3, 0.03, 0.15, 0.15, 0.15])
# The error in one monitor's relation to the sensors, and how it shrinks with more periods.
_MONITOR_SD, _PERIODS_POWER = 0.1, 0.4
_ROUNDS, _DOUBTED_MISFIT = 4, 2.2


class Scale(BaseModel, frozen=True, title="SensorScale"):
    """Beyond its lowest and its highest value, the correction stays as it is there."""

    lowest: float
    usual: float
    highest: float

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> "Scale":
        """Return the scale of some values. If all are NaN, the correction ignores them."""
        if not (known := np.isfinite(values)).any():
            return cls(lowest=0, usual=0, highest=0)
        usual = np.average(values[known], weights=weight[known])
        return cls(lowest=values[known].min(), usual=usual, highest=values[known].max())

    def departure(self, values: Table) -> Table:
        """Return how far values are from the usual one. An absent one is usual."""
        within = values.clip(self.lowest, self.highest)
        return np.where(np.isnan(within), 0, within - self.usual)


class Response(BaseModel, frozen=True, title="SensorResponse"):
    gain: float = Field(gt=0, description="The usual ratio of a monitor's reading to a sensor's")
    level: Scale = Field(description="The logarithm of the reading times the gain, plus the shift")
    humidity: Scale
    temperature: Scale
    slopes: list[float] = Field(min_length=len(_PRIOR_SD), max_length=len(_PRIOR_SD))

    @classmethod
    def fit(
        cls, sensors: Instruments, sites: Ints, monitors: Monitors, shift: float
    ) -> "Response | None":
        """Fit it to a make's sites. Return None if no monitor is within their reach."""
        if not len((pairs := _Pairs.of(sensors, sites, monitors)).km):
            return None
        value, truth, weight = sensors.published[pairs.at].astype(float), pairs.truth, pairs.weight
        is_clear, gain = (value > 0) & (truth > 0), 1.0
        if is_clear.any():
            gain = _median(truth[is_clear] / value[is_clear], (weight * truth)[is_clear])
        level, target = np.log(gain * value + shift), np.log(truth + shift)
        weather = sensors.humidity[pairs.at], sensors.temperature[pairs.at]
        draft = cls(
            gain=gain,
            level=Scale.of(np.minimum(level, target.max()), weight),
            humidity=Scale.of(weather[0], weight),
            temperature=Scale.of(weather[1], weight),
            slopes=[0] * len(_PRIOR_SD),
        )
        # Where a pair's air differs, a regression would flatten the sensors. Taking its level
        # from both its readings, as an instrumental variable, does not.
        of_both = level + pairs.km / (pairs.km + _SAME_AIR_KM) * (target - level) / 2
        terms, probes = (np.array(list(draft._terms(each, *weather))) for each in (level, of_both))
        slopes, sensor = np.zeros(len(terms)), pairs.at[0]
        # The knees come last, or they would bend to fit the sensors that are broken.
        for count in [len(terms) - len(_KNEES)] * _ROUNDS + [len(terms)]:
            # A pair is doubted if it fits badly, or if its sensor mostly does.
            misfit = np.abs(target - level - slopes @ terms)
            misfit += (np.bincount(sensor, misfit) / np.bincount(sensor).clip(1))[sensor]
            doubt = misfit / (_DOUBTED_MISFIT * (_median(misfit, weight) + 0.01))
            weighted = probes[:count] * weight / (1 + doubt**6)
            normal = weighted @ terms[:count].T + np.diag(_PRIOR_SD[:count] ** -2.0)
            slopes[:count] = np.linalg.solve(normal, weighted @ (target - level))
        return draft.model_copy(update={"slopes": slopes.tolist()})

    def _terms(self, level: Table, humidity: Table, temperature: Table) -> Iterator[Table]:
        size, damp = self.level.departure(level), self.humidity.departure(humidity) / 100
        yield from (np.ones_like(size), size, damp)
        # Particles swell with water, and ever faster as the air nears saturation.
        yield (damp + (self.humidity.usual / 100 - 0.7)).clip(0)
        yield from (size * damp, self.temperature.departure(temperature) / 10)
        yield from ((size - knee).clip(0) for knee in _KNEES)

    def __call__(self, sensors: Instruments, sites: Ints, shift: float) -> Table:
        """Return the logarithms of what monitors would read at some sites, above the shift."""
        level = np.log(self.gain * sensors.published[sites] + shift)
        terms = self._terms(level, sensors.humidity[sites], sensors.temperature[sites])
        return np.asarray(level + sum(s * t for s, t in zip(self.slopes, terms, strict=True)))


@dataclass(frozen=True)
class _Pairs:
    at: tuple[Ints, Ints]
    """Each one's site and period in the sensors' tables."""
    km: Floats
    truth: Floats
    weight: Floats

    @classmethod
    def of(cls, sensors: Instruments, sites: Ints, monitors: Monitors) -> "_Pairs":
        most = max(_MOST_PAIRS // (_PAIRED * max(len(monitors.points), 1)), _FEWEST_PERIODS)
        has_both = np.isfinite(monitors.value).any(0) & np.isfinite(sensors.value[sites]).any(0)
        periods = some_periods(np.flatnonzero(has_both), most)
        present = np.isfinite(sensors.value[np.ix_(sites, periods)])
        search = NearestReporting(sensors.points[sites], present, _PAIRED, REACH_KM)
        near = search.nearest(monitors.points, np.arange(len(periods))[None])
        monitor, column, rank = np.nonzero((near >= 0) & (monitors.value[:, periods, None] >= 0))
        at = sites[near[monitor, column, rank]], periods[column]
        km = RADIUS_KM * np.linalg.norm(sensors.points[at[0]] - monitors.points[monitor], axis=1)
        # A monitor's pairs are not independent of each other, and nor are its periods.
        closeness = 1 / (1 + km / _SAME_AIR_KM)
        weight = closeness**2 / np.bincount(monitor, closeness**2)[monitor]
        weight *= closeness * np.bincount(monitor, rank == 0)[monitor] ** _PERIODS_POWER
        return cls(at, km, monitors.value[monitor, at[1]], weight / _MONITOR_SD**2)


def _median(values: Floats, weight: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))
