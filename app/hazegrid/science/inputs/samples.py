"""What a model is given: places to fit or predict at, and the readings that it may use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazegrid.science.arrays import Bools, Floats, Ints, groups
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.geo.grid import Grid, Window

NO_STATION = -1

PlacesT = TypeVar("PlacesT", bound="Places")

Given = NDArray[np.void]
"""The values that places bring: a record for each, by covariate, with NaN where it brings none."""

_NOT_GIVEN = np.empty((0, 3))


@dataclass(frozen=True)
class Column:
    """The label of one column of covariates."""

    variable: str
    categorical: bool = False
    lag: int = 0
    """How many periods before the place's period the value is from."""
    radius_km: float = 0
    """The value is the mean within this distance. With 0, it is the value at the place."""
    varies: bool = False
    """For a kind that takes all periods: the variable differs between them."""
    usual: bool = False
    """The value is such a variable's mean over the trained periods."""
    categories: tuple[str, ...] = ()
    """The names of the codes 1, 2 and so on, if they stand for text."""


@dataclass(frozen=True)
class Scene:
    """The covariates on a grid and around it, for a kind that looks at a cell's neighbours."""

    grid: Grid
    read: Callable[[int, Window], Floats]
    """Return (rows, columns, covariates) for a period and a window, which may overhang the grid."""


@dataclass
class Places:
    """Places in periods, with their covariates. Every array has a row for each place."""

    lon: Floats
    lat: Floats
    period: Ints
    """Period ordinals."""
    station: Ints
    """The station that stands at each place, whose own readings it never sees, or NO_STATION."""
    covariates: Floats
    """(places, columns): transformed but not scaled, and NaN where absent."""
    columns: tuple[Column, ...] = field(default=(), kw_only=True)
    scene: Scene | None = field(default=None, kw_only=True)
    points: Floats = field(default_factory=lambda: _NOT_GIVEN, kw_only=True)
    """(places, 3), on the unit sphere."""
    given: Given | None = field(default=None, kw_only=True)
    """What they brought, which `covariates` has in place of the layers' values."""

    def __post_init__(self) -> None:
        if self.points is _NOT_GIVEN:
            # As arrays of one layout, since each other one would be compiled for again.
            self.lon, self.lat = np.array(self.lon, float), np.array(self.lat, float)
            self.period, self.station = np.array(self.period, int), np.array(self.station, int)
            self.points = unit_vectors(self.lon, self.lat)

    @staticmethod
    def at(lon: Floats, lat: Floats, period: int) -> "Places":
        """Return places without stations or covariates."""
        periods, stations = np.full(len(lon), period), np.full(len(lon), NO_STATION)
        return Places(lon, lat, periods, stations, np.empty((len(lon), 0)))

    def __len__(self) -> int:
        return len(self.lon)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        """Return some rows. If a mask keeps them all, nothing is copied."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.sum() == len(self):
            return self
        arrays: dict[str, Any] = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))

    @property
    def complete(self) -> Bools:
        """Where no covariate is absent."""
        return np.asarray(np.isfinite(self.covariates).all(axis=1))

    @property
    def has_stations(self) -> bool:
        return bool(self.station.max(initial=NO_STATION) != NO_STATION)

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(column.variable for column in self.columns))

    @property
    def classes(self) -> set[str]:
        """The variables that hold class codes."""
        return {column.variable for column in self.columns if column.categorical}

    def by_period(self) -> Iterator[tuple[int, Ints | slice, Self]]:
        """Yield each period, with the rows that are in it and those places."""
        if len(self) == 1 or (len(self) and self.period.min() == self.period.max()):
            yield self.period.item(0), slice(None), self
        else:
            yield from ((period, rows, self[rows]) for period, rows in groups(self.period))

    def selecting(self, wanted: Callable[[Column], bool]) -> Self:
        """Return the places with only the wanted columns."""
        kept = [number for number, column in enumerate(self.columns) if wanted(column)]
        if len(kept) == len(self.columns):
            return self
        whole = self.scene
        scene = whole and Scene(whole.grid, lambda *where: whole.read(*where)[..., kept])
        columns = tuple(self.columns[number] for number in kept)
        return replace(self, covariates=self.covariates.take(kept, 1), columns=columns, scene=scene)

    def keeping(self, variables: Sequence[str]) -> Self:
        """Return the places with only these variables' columns."""
        return self.selecting(lambda column: column.variable in variables)


@dataclass
class Readings(Places):
    """Places with their concentrations in µg/m³: at most one for a station and period."""

    value: Floats

    @classmethod
    def of_rows(cls, rows: pl.DataFrame, station: Ints | None = None) -> "Readings":
        """Turn rows of lon, lat, ordinal and value into arrays.

        Unless their numbers are given, the stations are numbered in the order of `station_id`.
        """
        lon, lat, ordinal, value = (rows[n].to_numpy() for n in ("lon", "lat", "ordinal", "value"))
        if station is None:
            station = rows["station_id"].rank("dense").cast(pl.Int64).to_numpy() - 1
        return cls(lon, lat, ordinal, station, np.empty((rows.height, 0)), value)

    @classmethod
    def of_table(cls, sites: Places, periods: Ints, table: Floats) -> "Readings":
        """Return the values in a table of (sites, periods), period by period, without its gaps."""
        column, site = np.nonzero(np.isfinite(table).T)
        at = sites[site]
        return cls(at.lon, at.lat, periods[column], at.station, at.covariates, table[site, column])


def thinned(period: Ints, most: int) -> Ints:
    """Return at most about so many rows, spread evenly. Periods are kept whole where they fit."""
    if len(period) <= most:
        return np.arange(len(period))
    periods = np.unique(period)
    count = max(min(len(periods), 4), len(periods) * most // len(period))
    kept = periods[evenly(len(periods), count)]
    rows = np.flatnonzero(np.isin(period, kept))
    return rows[evenly(len(rows), most)]


def evenly(count: int, most: int) -> Ints:
    """Return at most so many of the indexes below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
