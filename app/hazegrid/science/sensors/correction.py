"""Correcting sensors' readings to what a monitor would read. No period draws on a later one."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science.arrays import Bools, Floats, Ints, Table
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.sensors.instruments import Instruments, Monitors
from hazegrid.science.sensors.kriging import Residuals
from hazegrid.science.sensors.record import Record
from hazegrid.science.sensors.reporting import NearestReporting
from hazegrid.science.sensors.response import REACH_KM, Response
from hazegrid.science.time.periods import Traits

_SHIFT_SHARE = 0.4
_PAIRED, _MONITORS = 6, 8
# A make's remaining difference from the monitors is smooth in space. A monitor's measure of it is
# noisier if the sensors are further away.
_RANGE_KM, _REACH_KM, _NOISE, _NOISIER_KM = 250, 300, 0.25, 5


@dataclass(frozen=True)
class Corrected:
    sensors: Instruments
    shift: float
    logs: Table
    """The logarithms of the corrected readings, above the shift."""
    record: Record
    by_monitors: Bools
    """Where monitors have had a part in the correction."""

    @property
    def value(self) -> Table:
        return np.asarray((np.exp(self.logs) - self.shift).clip(0))


class Correction(BaseModel, frozen=True):
    shift: float = Field(gt=0, description="In µg/m³. Readings are compared as logarithms above it")
    responses: dict[str, Response] = Field(description="By make, for those with a monitor in reach")

    @classmethod
    def fit(cls, sensors: Instruments, monitors: Monitors) -> "Correction":
        """Fit each make's response."""
        if len(monitors.points):
            usual = float(np.nanmean(monitors.value))
        else:  # a median, since a mean would follow broken sensors
            usual = float(np.nanmedian(sensors.published)) if len(sensors) else 0
        shift = _SHIFT_SHARE * usual or 1.0
        fitted = {m: Response.fit(sensors, s, monitors, shift) for m, s in sensors.makes.items()}
        return cls(shift=shift, responses={make: each for make, each in fitted.items() if each})

    def __call__(self, sensors: Instruments, monitors: Monitors, traits: Traits) -> Corrected:
        """Correct by the make's response, a sensor's record, and then the monitors around."""
        logs, truth = np.log(sensors.published + self.shift), np.log(monitors.value + self.shift)
        by_monitors = np.zeros(logs.shape, bool)
        is_correctable = ~_keeps_epa_correction(sensors, monitors)
        for make, sites in sensors.makes.items():
            if response := self.responses.get(make):
                by_response = response(sensors, sites, self.shift)
                logs[sites] = np.where(is_correctable[sites], by_response, logs[sites])
                by_monitors[sites] = True
        points, both = np.vstack([sensors.points, monitors.points]), np.vstack([logs, truth])
        record = Record.of(points, both.astype(np.float32), sensors.value, sensors.periods, traits)
        logs -= record.bias * is_correctable
        every = np.arange(len(sensors.periods))[None]
        for sites in sensors.makes.values() if len(truth) else ():
            points, weight = sensors.points[sites], record.weight[sites]
            residuals = _residuals_at_monitors(points, logs[sites], weight, monitors, truth)
            present = np.isfinite(residuals.values)
            search = NearestReporting(monitors.points, present, _MONITORS + 1, _REACH_KM)
            for rows, near in search.in_all_periods(points):
                change = residuals.at(points[rows], near, every).mean
                logs[sites[rows]] += change * is_correctable[sites[rows]]
                by_monitors[sites[rows]] |= near[..., 0] >= 0
        return Corrected(sensors, self.shift, logs, record, by_monitors & is_correctable)


def _keeps_epa_correction(sensors: Instruments, monitors: Monitors) -> Bools:
    """Return where a reading has the EPA's correction, and no monitor within reach reports."""
    is_kept = sensors.channel >= 0
    sites: Ints = np.flatnonzero(is_kept.any(axis=1))
    search = NearestReporting(monitors.points, np.isfinite(monitors.value), 1, REACH_KM)
    for rows, near in search.in_all_periods(sensors.points[sites]):
        is_kept[sites[rows]] &= near[..., 0] < 0
    return np.asarray(is_kept)


def _residuals_at_monitors(
    points: Floats, logs: Table, weight: Table, monitors: Monitors, truth: Table
) -> Residuals:
    """Return how much more each monitor reads than the sensors around it, which are of one make."""
    left, away = np.empty((2, *truth.shape), np.float32)
    search = NearestReporting(points, weight > 0, _PAIRED, REACH_KM)
    for rows, near in search.in_all_periods(monitors.points):
        at = near, np.arange(near.shape[1])[:, None]
        offsets = (
            points[near, axis] - monitors.points[rows, axis, None, None] for axis in range(3)
        )
        km = RADIUS_KM * np.sqrt(sum(each**2 for each in offsets))
        shares = np.where(near >= 0, weight[at] / (km + 1) ** 2, 0)
        total = np.where(near[..., 0] >= 0, shares.sum(axis=2), np.nan)
        left[rows] = truth[rows] - (shares * np.nan_to_num(logs[at])).sum(axis=2) / total
        away[rows] = total**-0.5
    return Residuals(monitors.points, left, _NOISE * (1 + away / _NOISIER_KM), _RANGE_KM, _REACH_KM)
