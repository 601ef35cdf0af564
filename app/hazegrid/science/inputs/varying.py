"""Variables that change from period to period, read from cubes for many periods at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.geo.cubes import MOST_LAYERS, MOST_PLACES, Cube, CubeSampler, LayerStore
from hazegrid.science.inputs import aggregation
from hazegrid.science.inputs.covariates import Transform, Variable
from hazegrid.science.inputs.sources import Source, Sources

CUBE_PERIODS = MOST_LAYERS
"""A group of periods starts at a multiple of this, so all versions and questions share cubes."""


class _Served(NamedTuple):
    """What one cube gives to a group of periods."""

    cube: Cube
    column: int
    transform: int
    layers: Ints
    """For each period of the group, its layer in the cube, or -1."""
    factors: Floats


class _Group(NamedTuple):
    served: list[_Served]
    others: set[int]
    """The periods that its cubes do not serve."""


class VaryingReader:
    """Gives continuous variables' values in the periods for which each has one layer, or none."""

    def __init__(
        self, variables: Sequence[Variable], sources: Sources, trained: Sources, store: LayerStore
    ) -> None:
        self._variables, self._store = variables, store
        self._sources, self._trained = sources, trained
        self._groups: dict[int, _Group] = {}

    def fill(self, table: Floats, lon: Floats, lat: Floats, periods: Ints, wait: bool) -> list[int]:
        """Write into (variables, places, periods). Return the periods' indexes that it left out."""
        by_group: dict[int, list[int]] = {}
        for index, period in enumerate(ordinals := periods.tolist()):
            by_group.setdefault(period // CUBE_PERIODS, []).append(index)
        groups = [(self._group(n, wait), np.array(indexes)) for n, indexes in by_group.items()]
        for first in range(0, len(lon), MOST_PLACES):
            rows = slice(first, first + MOST_PLACES)
            sample = CubeSampler(lon[rows], lat[rows], wait)
            for group, indexes in groups:
                for cube, column, transform, layers, factors in group.served:
                    values, into = sample(cube), table[column, rows]
                    aggregation.of_one_layer(
                        values, transform, layers, factors, periods, indexes, into
                    )
        others = set().union(*(group.others for group, _ in groups))
        return [n for n, period in enumerate(ordinals) if period in others] if others else []

    def _group(self, number: int, wait: bool) -> _Group:
        if number not in self._groups:
            if not wait:  # making one may open its layers
                raise BlockingIOError
            first = number * CUBE_PERIODS
            self._groups[number] = self._new_group(range(first, first + CUBE_PERIODS))
        return self._groups[number]

    def _new_group(self, periods: range) -> _Group:
        """The trained layers have cubes of their own, which are the same for every question."""
        trained = self._with_one_layer(self._trained, periods)
        given = self._with_one_layer(self._sources, periods)
        as_trained = {period: each for period, each in given.items() if each == trained.get(period)}
        sets = [(trained, as_trained)] if as_trained else []
        # A live hour draws on the hours before it, and their cube would serve that hour alone.
        if len(self._sources) > CUBE_PERIODS:
            new = {period: each for period, each in given.items() if period not in as_trained}
            sets.append((new, new))
        served = [
            _served(cube, column, variable, wanted)
            for stored, wanted in sets
            for column, variable in enumerate(self._variables)
            for cube in self._cubes([each[variable.name] for each in stored.values()])
        ]
        return _Group(served, set(periods).difference(*(wanted for _, wanted in sets)))

    def _with_one_layer(self, sources: Sources, periods: range) -> Sources:
        names = [variable.name for variable in self._variables]
        return {
            period: {name: each[name] for name in names}
            for period in periods
            if (each := sources.get(period))
            and all(name in each and len(each[name].parts) <= 1 for name in names)
        }

    def _cubes(self, sources: Sequence[Source]) -> list[Cube]:
        rasters = tuple(dict.fromkeys(part.raster for each in sources for part in each.parts))
        return self._store.cubes(rasters) if rasters else []


def _served(
    cube: Cube, column: int, variable: Variable, sources: Mapping[int, Mapping[str, Source]]
) -> _Served:
    layers, factors = np.full(CUBE_PERIODS, -1), np.ones(CUBE_PERIODS)
    numbers = {raster: number for number, raster in enumerate(cube.layers)}
    for period, by_name in sources.items():
        for part in (source := by_name[variable.name]).parts:
            layers[period % CUBE_PERIODS] = numbers.get(part.raster, -1)
            if variable.aggregate == "sum":
                factors[period % CUBE_PERIODS] = source.days / part.layer_days
    return _Served(cube, column, get_args(Transform).index(variable.transform), layers, factors)
