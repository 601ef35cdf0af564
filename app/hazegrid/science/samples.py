"""What a model is given: places to fit or predict at, and the readings that it may use."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.earth import unit_vectors

NO_STATION = -1


@dataclass(frozen=True)
class Places:
    lon: Floats
    lat: Floats
    period: Ints
    """Period ordinals."""
    station: Ints
    """The station that stands at each place, whose own readings it never sees, or NO_STATION."""
    covariates: Floats
    """One column a covariate: transformed but unscaled, NaN where absent."""
    categorical: Bools
    """For each column, whether it holds class codes."""

    @classmethod
    def at(cls, lon: Floats, lat: Floats, period: int) -> "Places":
        """Places without stations or covariates."""
        count = len(lon)
        periods, stations = np.full(count, period), np.full(count, NO_STATION)
        return cls(lon, lat, periods, stations, np.empty((count, 0)), np.empty(0, bool))

    @classmethod
    def of(cls, readings: "Readings") -> "Places":
        """The readings' own places, without covariates."""
        bare = cls.at(readings.lon, readings.lat, 0)
        return replace(bare, period=readings.period, station=readings.station)

    def __len__(self) -> int:
        return len(self.lon)

    def __getitem__(self, rows: Bools | Ints) -> "Places":
        columns = self.lon, self.lat, self.period, self.station, self.covariates
        lon, lat, period, station, covariates = columns
        return Places(
            lon[rows], lat[rows], period[rows], station[rows], covariates[rows], self.categorical
        )

    @property
    def complete(self) -> Bools:
        """Where no covariate is absent."""
        return np.asarray(np.isfinite(self.covariates).all(axis=1))


@dataclass(frozen=True)
class Readings:
    """At most one value a station and period."""

    lon: Floats
    lat: Floats
    period: Ints
    station: Ints
    pm25: Floats
    _trees: dict[int, tuple[Ints, KDTree]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.lon)

    def __getitem__(self, rows: Bools | Ints) -> "Readings":
        return Readings(
            self.lon[rows], self.lat[rows], self.period[rows], self.station[rows], self.pm25[rows]
        )

    def of_period(self, period: int) -> tuple[Ints, KDTree]:
        """The period's rows, and a tree of their places on the unit sphere."""
        if period not in self._trees:
            rows = np.flatnonzero(self.period == period)
            self._trees[period] = rows, KDTree(unit_vectors(self.lon[rows], self.lat[rows]))
        return self._trees[period]


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct label, in order, with the rows that carry it."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
