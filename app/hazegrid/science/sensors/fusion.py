"""Adding to the monitors' estimates what the sensors show beyond them.

At each sensor, the corrected reading differs from the monitors' estimate there. Those differences
are kriged, with a zero at each monitor. So far from sensors the estimate is the monitors' own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science.arrays import Bools, Floats, Ints, Table
from hazegrid.science.sensors.correction import Corrected, Correction
from hazegrid.science.sensors.instruments import Monitors
from hazegrid.science.sensors.kriging import Residuals, nearest_km
from hazegrid.science.sensors.reporting import NearestReporting

REACH_KM = 300
_SITES, _MONITOR_NOISE = 16, 0.02
_FAR_FROM_MONITORS_KM = 150
_AT_ONCE = 100_000

Bands = dict[str, Floats]


class Kernel(BaseModel, frozen=True):
    range_km: float = Field(gt=0, description="Over which the sensors' differences are alike")
    noise: float = Field(gt=0, description="Of a sound sensor, as a share of their variance")


class Trust(Kernel, frozen=True):
    share: float = Field(ge=0, le=1, description="Of what the sensors show, that is followed")


class SensorModel(Correction, frozen=True):
    """All that a version has learned of its sensors."""

    trust: Trust
    narrowing: float = Field(1, gt=0, description="A further factor on the error, beside a sensor")


class SensorSignal(NamedTuple):
    """What the sensors show at some places. The first two are in logarithms above the shift."""

    difference: Floats
    scatter: Floats
    km: Floats
    """To the nearest sensor that has a weight. It is infinite where none is in reach."""


@dataclass(frozen=True)
class Differences:
    """How far each site's readings are from the monitors' estimate: sensors, then monitors."""

    periods: Ints
    points: Floats
    values: Table
    weight: Table
    """The sensors' alone."""
    search: NearestReporting
    sensor_search: NearestReporting

    @classmethod
    def of(
        cls, corrected: Corrected, monitors: Monitors, wanted: Bools, estimates: Table, used: Bools
    ) -> "Differences":
        """`estimates` are the monitors' at the sensors, in the `wanted` periods of the tables."""
        sensors, weight = corrected.sensors, corrected.record.weight[:, wanted]
        values = corrected.logs[:, wanted] - np.log(estimates + corrected.shift)
        values[~(weight > 0) | ~used[:, None]] = np.nan
        sensor_search = NearestReporting(sensors.points, np.isfinite(values), 1, REACH_KM)
        points = np.vstack([sensors.points, monitors.points])
        values = np.ascontiguousarray(np.vstack([values, 0 * monitors.value[:, wanted]]), "f4")
        search = NearestReporting(points, np.isfinite(values), _SITES + 1, REACH_KM)
        return cls(sensors.periods[wanted], points, values, weight, search, sensor_search)

    def field(self, kernel: Kernel) -> Residuals:
        """Return the differences, ready for kriging. A lower weight means more noise."""
        noise = np.full(self.values.shape, _MONITOR_NOISE, np.float32)
        noise[: len(self.weight)] = kernel.noise / self.weight.clip(1e-3)
        return Residuals(self.points, self.values, noise, kernel.range_km, REACH_KM)

    def at(self, points: Floats, periods: Ints, fields: list[Residuals]) -> list[SensorSignal]:
        """Return what each field shows. `periods` has ordinals: a row a point, or one for all."""
        index = np.searchsorted(self.periods, periods).clip(max=len(self.periods) - 1)
        tables = np.zeros((len(fields), 3, len(points), periods.shape[1]))
        size = max(_AT_ONCE // periods.shape[1], 1)
        for start in range(0, len(points), size):
            here = points[start : start + size]
            asked = index if len(index) == 1 else index[start : start + size]
            km = nearest_km(self.points, here, self.sensor_search.nearest(here, asked))
            tables[:, 2, start : start + size] = km
            if not len(rows := np.flatnonzero(np.isfinite(km).any(axis=1))):
                continue
            here, asked = here[rows], asked if len(asked) == 1 else asked[rows]
            near = self.search.nearest(here, asked)
            for table, field in zip(tables, fields, strict=True):
                table[:2, start + rows] = field.at(here, near, asked)
        if not (is_known := self.periods[index] == periods).all():
            tables = np.where(is_known, tables, np.array([0, 0, np.inf])[:, None, None])
        return [SensorSignal(*table.reshape(3, -1)) for table in tables]


def fused(bands: Bands, signal: SensorSignal, trust: Trust, shift: float) -> Bands:
    """Return the bands that change, given `value`, `nearest_km` and any others of the monitors'.

    `evidence_km` is the distance from a monitor at which the error would be the same without
    sensors. It and the `sensor_share` set the interval.
    """
    value, km = bands["value"], bands["nearest_km"].clip(1e-6, 2e4)
    # Far from every monitor, the sensors count for more.
    share = trust.share ** (1 / (1 + (km / _FAR_FROM_MONITORS_KM) ** 2))
    ratio = np.exp(share * signal.difference)
    like_a_monitor = np.minimum(signal.km + trust.noise * trust.range_km / 2, km)
    left = (1 - share) ** 2 + (1 - (1 - share) ** 2) * like_a_monitor / km
    changed = {"value": (value + (value + shift) * (ratio - 1)).clip(0), "evidence_km": left * km}
    changed["sensor_share"] = share * km / (km + signal.km)
    of_monitors = bands["sd"] * ratio if "sd" in bands else 0
    of_sensors = (value + shift) * ratio * share * signal.scatter
    changed["sd"] = np.sqrt(left * of_monitors**2 + of_sensors**2)
    if "excess" in bands:
        changed["excess"] = np.minimum(bands["excess"] * ratio, changed["value"])
        changed |= {n: bands[n] * ratio * np.sqrt(left) for n in ("excess_below", "excess_above")}
    return changed


class Fusion:
    """Corrected sensors, ready to be added to estimates in their periods."""

    def __init__(self, model: SensorModel, differences: Differences) -> None:
        self._model, self._differences = model, differences
        self._fields = [differences.field(model.trust)]

    @property
    def nbytes(self) -> int:
        known = self._differences
        return 3 * known.values.nbytes + known.search.nbytes + known.sensor_search.nbytes

    def add(self, points: Floats, periods: Ints, bands: Bands) -> Floats:
        """Change the bands in place, and return the km to the nearest sensor."""
        (signal,) = self._differences.at(points, periods, self._fields)
        bands.update(fused(bands, signal, self._model.trust, self._model.shift))
        narrowing = self._model.narrowing ** bands.pop("sensor_share")
        bands["widening"] = narrowing * bands.get("widening", 1)
        return signal.km
