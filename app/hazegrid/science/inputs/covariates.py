"""Variables' values at places, from the layers that serve a period."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel

from hazegrid.science.arrays import FEW, Floats, Ints
from hazegrid.science.geo import earth
from hazegrid.science.geo.compositing import Aggregate
from hazegrid.science.geo.cubes import MOST_LAYERS, MOST_PLACES, Cube, CubeSampler, LayerStore
from hazegrid.science.geo.sampling import Raster, RasterSet
from hazegrid.science.inputs import aggregation
from hazegrid.science.inputs.samples import Column
from hazegrid.science.inputs.sources import Source
from hazegrid.science.time.rollup import REQUIRED_SHARE

Kind = Literal["continuous", "categorical"]
Transform = Literal["none", "log1p", "log", "sqrt"]
OpenRaster = Callable[[str], Raster]

TRANSFORMS: dict[Transform, Callable[[Floats], Floats]]
TRANSFORMS = {"none": np.asarray, "log1p": np.log1p, "log": np.log, "sqrt": np.sqrt}
INVERSES: dict[Transform, Callable[[Floats], Floats]]
INVERSES = {"none": np.asarray, "log1p": np.expm1, "log": np.exp, "sqrt": np.square}

_DISC_POINTS = 13
_BATCH_POINTS = 100_000
_MOST_LAYERS_APART = 12
"""A source with more is read from cubes, since their tiles would crowd the cache."""


class Variable(BaseModel, frozen=True):
    name: str
    unit: str | None = None
    kind: Kind = "continuous"
    transform: Transform = "none"
    aggregate: Aggregate = "mean"


class Sampler:
    """Gives some columns of covariates at any places."""

    def __init__(
        self,
        columns: Sequence[Column],
        inputs: Sequence[tuple[Variable, Source | None]],
        open_raster: OpenRaster,
    ) -> None:
        """`inputs` has each column's variable, and the layers that serve it, if any do."""
        radii = list(dict.fromkeys(column.radius_km for column in columns if column.radius_km))
        rasters: list[Raster] = []
        nearest, parts, sums, first_sum = [], [], 0, {}
        self._cubes: list[tuple[Cube, bool, Ints, Floats]] = []
        for variable, source in dict.fromkeys(inputs):
            first_sum[variable, source], categorical = sums, variable.kind == "categorical"
            layers, is_sum = source.parts if source else (), variable.aggregate == "sum"
            # Classes cannot be added up, so each of their layers keeps a sum of its own.
            rows = [
                (sums + n * categorical, layer.days, 1 / layer.layer_days if is_sum else 1)
                for n, layer in enumerate(layers)
            ]
            hashes = [layer.raster for layer in layers]
            if len(layers) > _MOST_LAYERS_APART and isinstance(open_raster, LayerStore):
                self._cubes += _in_cubes(open_raster, hashes, np.array(rows, float), categorical)
            else:
                rasters += map(open_raster, hashes)
                nearest += [categorical] * len(layers)
                parts += rows
            sums += len(layers) if source and categorical else 1
        first_point = {km: 1 + n * (_DISC_POINTS - 1) for n, km in enumerate(radii)}
        plan = [
            aggregation.ColumnPlan(
                first_sum=first_sum[variable, source],
                sums=len(source.parts) if source and column.categorical else 1,
                how=_how(variable, source),
                days=source.days if source else 1,
                least_days=REQUIRED_SHARE * source.days if source else 1,
                transform=get_args(Transform).index(variable.transform),
                first_point=first_point.get(column.radius_km, 0),
                points=_DISC_POINTS - 1 if column.radius_km else 0,
            )
            for column, (variable, source) in zip(columns, inputs, strict=True)
        ]
        self._rasters = RasterSet(rasters, nearest)
        self._radii, self._sums = np.array(radii, float), sums
        self._parts = np.array(parts, float).reshape(-1, 3)
        self._plan = np.array(plan, float).reshape(-1, len(aggregation.ColumnPlan._fields))
        self._points = 1 + len(radii) * (_DISC_POINTS - 1)

    @property
    def nbytes(self) -> int:
        return self._rasters.nbytes + 2000 * len(self._cubes)

    def __call__(self, lon: Floats, lat: Floats, wait: bool = True) -> Floats:
        """Return (places, columns), with NaN where a covariate is absent.

        Unless it may `wait`, it raises BlockingIOError in place of reading a file.
        """
        if len(lon) > (size := (MOST_PLACES if self._cubes else _BATCH_POINTS) // self._points):
            starts = range(0, len(lon), size)
            return np.vstack([self(lon[n : n + size], lat[n : n + size], wait) for n in starts])
        points = earth.discs(lon, lat, self._radii, _DISC_POINTS).reshape(2, -1)
        sums = np.zeros((self._sums, points.shape[1], 3))
        if len(lon) <= FEW and (values := self._rasters.in_memory(points)) is not None:
            aggregation.add(values, self._parts, sums)
        elif not wait:
            raise BlockingIOError
        else:
            for n in range(len(self._parts)):
                aggregation.add(self._rasters.read(n, points)[None], self._parts[n : n + 1], sums)
        if self._cubes:
            sample = CubeSampler(points[0], points[1], wait)
            for cube, nearest, layers, parts in self._cubes:
                aggregation.add(sample(cube, nearest).T.take(layers, 0), parts, sums)
        return aggregation.columns(sums, self._plan, self._points)


def _in_cubes(
    store: LayerStore, rasters: Sequence[str], parts: Floats, nearest: bool
) -> Iterator[tuple[Cube, bool, Ints, Floats]]:
    """Yield cubes for a source, each with its layers in the source's order and their `parts`."""
    for first in range(0, len(rasters), MOST_LAYERS):
        run = rasters[first : first + MOST_LAYERS]
        for cube in store.cubes(tuple(dict.fromkeys(run))):
            rows = [n for n, raster in enumerate(run) if raster in cube.layers]
            layers = np.array([cube.layers.index(run[n]) for n in rows])
            yield cube, nearest, layers, parts[first:][rows]


def _how(variable: Variable, source: Source | None) -> int:
    if source and len(source.parts) == 1 and variable.aggregate != "sum":
        return aggregation.MAX  # which leaves one layer's value exactly as it is
    if variable.kind == "categorical":
        return aggregation.COMMONEST
    ways = {"mean": aggregation.MEAN, "sum": aggregation.SUM, "max": aggregation.MAX}
    return ways[variable.aggregate]


def covariate(
    variable: Variable, source: Source, open_raster: OpenRaster, lon: Floats, lat: Floats
) -> Floats:
    """Return a variable in its own unit; NaN where it has values for under 75% of the days."""
    plain = variable.model_copy(update={"transform": "none"})
    column = Column(variable.name, variable.kind == "categorical")
    sampler = Sampler([column], [(plain, source)], open_raster)
    return sampler(np.array(lon, float), np.array(lat, float))[:, 0]
