"""Asking a model what it would estimate at its stations, if they had other covariates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
from scipy.spatial import KDTree

from hazegrid.science.arrays import GOLDEN_RATIO, Bools, Floats, Ints
from hazegrid.science.fitting.means import Days
from hazegrid.science.fitting.prepared import PreparedModel
from hazegrid.science.geo.grid import Window
from hazegrid.science.inputs.attributes import Attribute
from hazegrid.science.inputs.covariates import INVERSES, Variable
from hazegrid.science.inputs.samples import Places, Scene, evenly

# A kind that looks at a cell's neighbours works through a whole tile for each trial.
_COST_OF_A_SCENE = 60


@dataclass(frozen=True)
class Sample:
    """Places where a model was trained, each in one period, with its kind's estimates there."""

    model: PreparedModel
    places: Places
    values: Floats

    def swapped(self, other: Places, taken: Bools) -> Floats:
        """Return the estimates if each place had some columns of the same row of `other`.

        `taken` is (trials, places, columns), and the result is (trials, places).
        """
        tables = np.where(taken, other.covariates, self.places.covariates)
        if not (scene := self.places.scene):
            return self._together(tables)
        here, there = (np.array(scene.grid.cell_of(p.lon, p.lat)).T for p in (self.places, other))

        def read(trial: int, row: int, period: int, window: Window) -> Floats:
            down, across = (there[row] - here[row]).astype(int).tolist()
            moved = Window(window.row + down, window.column + across, window.height, window.width)
            return np.where(taken[trial, row], *(scene.read(period, w) for w in (moved, window)))

        return self._singly(tables, read)

    def changed(self, tables: Floats) -> Floats:
        """Return the estimates for other covariates, given as (trials, places, columns).

        The cells around a place change by as much as it does.
        """
        if not (scene := self.places.scene):
            return self._together(tables)
        is_class = np.array([column.categorical for column in self.places.columns])

        def read(trial: int, row: int, period: int, window: Window) -> Floats:
            cells, new = scene.read(period, window), tables[trial, row]
            old = self.places.covariates[row]
            return np.where(is_class, np.where(cells == old, new, cells), cells + new - old)

        return self._singly(tables, read)

    def _together(self, tables: Floats) -> Floats:
        trials, count, columns = tables.shape
        rows = self.places[np.tile(np.arange(count), trials)]
        rows = replace(rows, covariates=tables.reshape(trials * count, columns))
        return self.model.by_kind(rows).reshape(trials, count)

    def _singly(self, tables: Floats, read: Callable[[int, int, int, Window], Floats]) -> Floats:
        assert self.places.scene
        values = np.empty(tables.shape[:2])
        for trial, row in np.ndindex(values.shape):
            scene = Scene(self.places.scene.grid, partial(read, trial, row))
            place = replace(self.places[row : row + 1], covariates=tables[trial, row, None])
            values[trial, row] = self.model.by_kind(replace(place, scene=scene)).item()
        return values


def samples(parts: Sequence[Days], budget: int, least: int = 1) -> Iterator[Sample]:
    """Yield at most `budget` places, spread over the network and over the periods.

    A small network is repeated, in further periods if there are any, until there are `least`.
    """
    first = parts[0][0]()
    if first.covariates.scene:
        budget, least = max(budget // _COST_OF_A_SCENE, 8), 1
    sites = first.sites.places
    site = KDTree(sites.points).indices[evenly(len(sites), budget)]
    site = np.tile(site, max(min(least, budget) // len(site), 1))
    when = [(n, period) for n, (_, periods) in enumerate(parts) for period in periods]
    # Even steps would give each season to one corner of the network.
    turn = np.argsort(np.arange(len(site)) * GOLDEN_RATIO % 1)
    pairs = zip(turn, (when[n * len(when) // len(site)] for n in range(len(site))), strict=True)
    for part, group in groupby(pairs, lambda pair: pair[1][0]):
        rows, periods = np.array([(site[n], period) for n, (_, period) in group]).T
        model = parts[part][0]()
        at = sites[rows]
        places = model.places(at.lon, at.lat, periods, given=model.covariates.of_stations(at))
        if (known := np.isfinite(values := model.by_kind(places))).any():
            yield Sample(model, places[known], values[known])


def columns_of(places: Places) -> dict[str, Ints]:
    """Return each variable's columns. The last is its value at the place and in the period."""
    names = np.array([column.variable for column in places.columns])
    return {name: np.flatnonzero(names == name) for name in places.variables}


def as_given(variable: Variable, values: Floats) -> list[float | str]:
    """Return a column's values in the variable's unit, or as the names of its categories."""
    categories = variable.categories if isinstance(variable, Attribute) else {}
    names = {code: name for name, code in categories.items()}
    return [names.get(each, each) for each in INVERSES[variable.transform](values).tolist()]
