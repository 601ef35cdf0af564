"""The spatial lag value (SLV): the nearest stations' mean, weighted by 1/distance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.science import compiled
from hazegrid.science.arrays import FEW, Floats, Ints, distinct_places, groups
from hazegrid.science.geo.earth import RADIUS_KM
from hazegrid.science.geo.nearest import nearest_other_km
from hazegrid.science.inputs.samples import Places, Readings

DEFAULT_K = 3

# A millimetre: below it, a distance is rounding.
_SAME_PLACE_KM = 1e-6
# For a few places, looking at each of so many stations is quicker than asking a tree.
_FEW_STATIONS = 20_000
# Validation searches each period of ten years once, and their trees would fill the memory.
_KEPT_PERIODS = 800


@dataclass
class Neighbours:
    """Each place's readings, the nearest first, as (places, k). Padding is infinitely far."""

    row: Ints
    distance_km: Floats
    weight: Floats
    """Sums to 1 over a place's neighbours, or is 0 throughout if it has none."""

    def mean(self, values: Floats) -> Floats:
        """Return each place's weighted mean of the readings' values; NaN without a neighbour."""
        return _weighted_means(self.row, self.weight, values)

    @property
    def equal_weight(self) -> Floats:
        counted = np.isfinite(self.distance_km)
        return np.asarray(counted / np.maximum(counted.sum(axis=1, keepdims=True), 1))


class _Period:
    def __init__(self, readings: Readings, rows: Ints) -> None:
        self.rows, self.station = rows, readings.station[rows]
        self.tree = cKDTree(points := readings.points[rows], leafsize=10)
        self.axes = points.T.copy()


class StationIndex:
    """Finds the nearest stations of a place's period, other than the place's own."""

    BYTES_A_READING = 150

    def __init__(self, readings: Readings, any_period: bool = False) -> None:
        """With `any_period`, every place where a station has ever stood counts."""
        self._readings = sites_of(readings) if any_period else readings
        self._any_period, self._values = any_period, np.array(self._readings.value, float)
        self._rows = dict(groups(self._readings.period))
        self._periods: dict[int, _Period] = {}
        # A station that has moved is among its own nearest once for each of its places.
        self._spares = int(np.bincount(self._readings.station).max(initial=1)) if any_period else 1

    @property
    def nbytes(self) -> int:
        return self.BYTES_A_READING * len(self._readings)

    @property
    def places(self) -> Places:
        return self._readings

    def neighbours(self, places: Places, k: int = DEFAULT_K, lag: int = 0) -> Neighbours:
        """Return the k nearest, or all that stand on the place, from `lag` periods before."""
        neighbours, crowded = self._search(places, k, k, lag)
        if crowded:
            counts = (
                stations.tree.query_ball_point(
                    here.points, _SAME_PLACE_KM / RADIUS_KM, return_length=True
                ).max()
                for period, _, here in places.by_period()
                if (stations := self._period(period - lag))
            )
            neighbours, _ = self._search(places, k, max(k, *counts), lag)
        return neighbours

    def slv(self, places: Places, k: int = DEFAULT_K, lag: int = 0) -> Floats:
        """Return the SLV in µg/m³; NaN where no other station has a value."""
        return self.neighbours(places, k, lag).mean(self._values)

    def nearest_km(self, places: Places, lag: int = 0) -> Floats:
        """Return the distance to the nearest other station; infinity if there is none."""
        periods = set(places.period.tolist()) if len(places) <= FEW else set()
        stations = self._period(periods.pop() - lag) if len(periods) == 1 else None
        if stations and len(stations.rows) <= _FEW_STATIONS:
            return nearest_other_km(stations.axes, stations.station, places.points, places.station)
        return self._search(places, 1, 1, lag)[0].distance_km.ravel()

    def _period(self, period: int) -> _Period | None:
        period = 0 if self._any_period else period
        if period in self._periods or period not in self._rows:
            return self._periods.get(period)
        stations = _Period(self._readings, self._rows[period])
        if len(self._periods) < _KEPT_PERIODS:
            self._periods[period] = stations
        return stations

    def _search(self, places: Places, k: int, width: int, lag: int) -> tuple[Neighbours, bool]:
        wanted = width + self._spares
        chord, row = np.empty((len(places), wanted)), np.zeros((len(places), wanted), np.int64)
        for period, rows, here in places.by_period():
            if stations := self._period(period - lag):
                chord[rows], index = stations.tree.query(here.points, wanted)
                row[rows] = stations.rows.take(index, mode="clip")
            else:
                chord[rows] = np.inf
        station = self._readings.station
        row, km, weight, crowded = _weighted(chord, row, station, places.station, k, width)
        return Neighbours(row, km, weight), crowded


@compiled.loop
def _weighted(
    chord: Floats, candidates: Ints, station: Ints, left_out: Ints, k: int, width: int
) -> tuple[Ints, Floats, Floats, bool]:
    """Return the arrays of `Neighbours`, and whether all k of any place stand on that place."""
    row, km = np.zeros((len(chord), width), np.int64), np.full((len(chord), width), np.inf)
    weight, crowded = np.zeros((len(chord), width)), False
    for n in range(len(chord)):
        count, total = 0, 0.0
        for rank in range(chord.shape[1]):
            if count == width or chord[n, rank] == np.inf:
                break
            apart = 2 * RADIUS_KM * np.arcsin(min(chord[n, rank] / 2, 1.0))
            on_place = apart < _SAME_PLACE_KM
            if station[candidates[n, rank]] != left_out[n] and (count < k or on_place):
                row[n, count], km[n, count] = candidates[n, rank], apart
                weight[n, count] = on_place if km[n, 0] < _SAME_PLACE_KM else 1 / apart
                total += weight[n, count]
                count += 1
        weight[n, :count] /= total
        crowded |= km[n, k - 1] < _SAME_PLACE_KM
    return row, km, weight, crowded


@compiled.loop
def _weighted_means(row: Ints, weight: Floats, values: Floats) -> Floats:
    means = np.full(len(row), np.nan)
    for n in range(len(row)):
        if weight[n, 0]:
            # Summing offsets from the nearest value keeps a mean of equal values exact.
            nearest, offset = values[row[n, 0]], 0.0
            for rank in range(1, row.shape[1]):
                if weight[n, rank]:
                    offset += weight[n, rank] * (values[row[n, rank]] - nearest)
            means[n] = nearest + offset
    return means


def neighbours(places: Places, readings: Readings, k: int = DEFAULT_K) -> Neighbours:
    """Return `StationIndex.neighbours`, for readings that are searched only once."""
    return StationIndex(readings).neighbours(places, k)


def slv(places: Places, readings: Readings, k: int = DEFAULT_K) -> Floats:
    """Return `StationIndex.slv`, for readings that are searched only once."""
    return StationIndex(readings).slv(places, k)


def sites_of(readings: Readings) -> Readings:
    """Return one row for each place at which a station has stood, all in period 0."""
    _, place = distinct_places(readings.lon, readings.lat)
    _, first = np.unique(readings.station * (place.max(initial=0) + 1) + place, return_index=True)
    return replace(readings[first], period=np.zeros_like(first))
