"""The stations' forecasts for some periods, and what they add to a model's estimates from them."""

from dataclasses import dataclass, replace

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Floats, Ints, Table
from hazegrid.science.forecasts.forecaster import Forecast, Forecaster
from hazegrid.science.forecasts.past import Past
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.models.auto.loops import nearest_sites

_STATION_KM = 1.0
"""Within about this distance, a place takes its station's forecast."""
_AROUND_KM, _NETWORK_KM = 10.0, 300.0
"""An interval is as wide as at the stations around, or far from them as in the whole network."""


@dataclass(frozen=True, eq=False)
class Outlook:
    sites: Places
    periods: Ints
    """Sorted ordinals."""
    forecast: Forecast
    """Its tables are (sites, periods)."""
    shift: float

    @classmethod
    def issued(cls, forecaster: Forecaster, past: Past, issues: Ints) -> list["Outlook"]:
        """Return an outlook for each issue time, with all the leads."""
        tables = np.stack(list(forecaster(past, issues)), axis=-1)
        leads = np.arange(forecaster.horizon) + 1
        return [
            cls(past.sites, issue + leads, Forecast(*tables[:, :, n]), forecaster.shift)
            for n, issue in enumerate(issues.tolist())
        ]

    @property
    def readings(self) -> Readings:
        """The forecasts, in the form of readings without covariates."""
        return Readings.of_table(self.sites, self.periods, self.forecast.value)

    def of(self, periods: Ints) -> "Outlook":
        """Return some of its periods, for the stations that have a forecast in any of them."""
        tables = np.array(self.forecast)[:, :, np.searchsorted(self.periods, periods)]
        kept = np.isfinite(tables[0]).any(axis=1)
        return replace(
            self, sites=self.sites[kept], periods=periods, forecast=Forecast(*tables[:, kept])
        )


class StationForecasts:
    """Keeps each station's forecast at its own place, and carries its interval to other places."""

    def __init__(self, outlook: Outlook, estimates: Table) -> None:
        """`estimates` are the model's at the outlook's sites and periods, from its forecasts."""
        value, lower, upper = np.array(outlook.forecast) + outlook.shift
        smoothed = np.nan_to_num(value - outlook.shift - estimates) + 0 * value
        self._tables = np.stack([smoothed, 1 - lower / value, upper / value - 1], axis=-1)
        self._usual = np.nanmean(self._tables, axis=0)
        self._axes = outlook.sites.points.T.copy()
        self._periods, self._shift = outlook.periods, outlook.shift
        self.nbytes = self._tables.nbytes

    def add(self, points: Floats, periods: Ints, values: Floats) -> Floats:
        """Change the estimates in place. `periods` has a row for each point, or one for all.

        Return for each the two sides of the stations' 90% intervals, and how far the error in space
        counts, which is 0 at a station and 1 elsewhere.
        """
        near, columns = nearest_sites(self._axes, points), np.searchsorted(self._periods, periods)
        table = values.reshape(len(points), periods.shape[1])
        known = self._axes, self._tables, self._usual, self._shift
        columns = columns.clip(max=len(self._periods) - 1)
        return _add(*known, points, near, columns, table).reshape(-1, 3)


@compiled.loop
def _add(
    axes: Floats,
    tables: Floats,
    usual: Floats,
    shift: float,
    points: Floats,
    near: Ints,
    columns: Ints,
    values: Floats,
) -> Floats:
    sides = np.empty((*values.shape, 3))
    at_site, around = np.empty((2, near.shape[1]))
    for place in range(len(points)):
        for rank, site in enumerate(near[place]):
            square = 0.0
            for axis in range(3):
                square += (RADIUS_KM * (axes[axis, site] - points[place, axis])) ** 2
            at_site[rank] = 1 / (1e-3 + (square / _STATION_KM**2) ** 2)
            around[rank] = _NETWORK_KM**2 / (square + _AROUND_KM**2)
        for n, column in enumerate(columns[place % len(columns)]):
            change, count, below, above, total = 0.0, 1.0, usual[column, 1], usual[column, 2], 1.0
            for rank, site in enumerate(near[place]):
                if not np.isnan(tables[site, column, 0]):
                    change += at_site[rank] * tables[site, column, 0]
                    count += at_site[rank]
                    below += around[rank] * tables[site, column, 1]
                    above += around[rank] * tables[site, column, 2]
                    total += around[rank]
            value = values[place, n] + change / count
            values[place, n] = value = 0.0 if value < 0 else value
            sides[place, n, 0] = min(below / total * (value + shift), value)
            sides[place, n, 1], sides[place, n, 2] = above / total * (value + shift), 1 / count
    return sides
