"""Shapes cut along a map's cells: each fragment's area, and its people."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import shapely
from shapely.affinity import translate

from hazegrid.science.arrays import GOLDEN_RATIO, Floats, Ints
from hazegrid.science.exposure.population import Population
from hazegrid.science.geo import earth
from hazegrid.science.geo.grid import Grid, Window, covered

Outline: TypeAlias = shapely.Geometry | None
"""A WGS 84 shape, or None for the whole grid."""
_TILE = 1024
_MOST_REFINED_CELLS = 4_000_000
_SAMPLED_CELLS, _SAMPLED_CELLS_A_FRAGMENT = 30_000, (32, 1000)


@dataclass(frozen=True)
class Fragment:
    """The part of one shape that lies in one tile of a map."""

    shape: int
    cell: Ints
    """Flat indexes into the tile."""
    km2: Floats
    people: Floats


class SampledCells(NamedTuple):
    """Cells that stand for the area and the people of some shapes."""

    shape: Ints
    points: Floats
    """On the unit sphere."""
    weights: Floats
    """The km² and the people, as (2, cells)."""


def _sampled(grid: Grid, tile: Window, fragment: Fragment, count: int) -> SampledCells:
    weights = np.array([fragment.km2, fragment.people])
    if len(fragment.cell) > 2 * count:
        # Even steps could fall into one column of the tile.
        steps = (np.arange(count) + np.arange(1, count + 1) * GOLDEN_RATIO % 1) / count
        for row in weights:
            hits = np.searchsorted(sums := row.cumsum(), steps * sums[-1])
            row[:] = np.bincount(hits, minlength=len(row)) * sums[-1] / count
    kept = np.flatnonzero(weights.any(axis=0))
    down, across = np.divmod(fragment.cell[kept], tile.width)
    points = earth.unit_vectors(*grid.centre_of(down + tile.row, across + tile.column))
    known = np.isfinite(points[:, 0])
    return SampledCells(
        np.full(known.sum(), fragment.shape), points[known], weights[:, kept[known]]
    )


def fragments(
    grid: Grid, shapes: Sequence[shapely.Geometry], population: Population | None
) -> Iterator[tuple[Window, list[Fragment]]]:
    """Yield each tile of the grid with the shapes' fragments in it. Shapes are from `to_cells`."""
    factor = population.refinement(grid, _MOST_REFINED_CELLS) if population else 1
    fine_shapes = [shapely.transform(shape, lambda points: points * factor) for shape in shapes]
    tree = shapely.STRtree(shapes)
    for tile in grid.whole.tiles(max(1, _TILE // factor)):
        if not len(near := np.sort(tree.query(tile.box))):
            continue
        fine = grid.part(tile).refined(factor)
        km2 = fine.areas_km2()
        people = population.on(fine) if population else np.zeros_like(km2)
        in_tile = []
        for number in near.tolist():
            shape = translate(fine_shapes[number], -tile.column * factor, -tile.row * factor)
            window = fine.window_around(shape)
            index, share = covered(shape, window)
            row, column = np.divmod(index, max(window.width, 1))
            row, column = row + window.row, column + window.column
            coarse = row // factor * tile.width + column // factor
            cell, part = np.unique(coarse, return_inverse=True)
            weights = (values[row, column] * share for values in (km2, people))
            sums = (np.bincount(part, each).astype(float) for each in weights)
            in_tile.append(Fragment(number, cell, *sums))
        yield tile, in_tile


class Overlaps:
    """Shapes on a grid, with all that their statistics need besides a map.

    Each array has one entry for each shape.
    """

    def __init__(
        self,
        grid: Grid,
        shapes: Sequence[Outline],
        population: Population | None = None,
        keep: bool = False,
    ) -> None:
        """With `keep`, the fragments are cut once and stay in memory, for use on many maps."""
        self.grid, self.population = grid, population
        self._cells = [grid.whole.box if each is None else grid.to_cells(each) for each in shapes]
        self._sample: SampledCells | None = None
        self._kept = list(self._cut()) if keep else None
        self.overhanging_km2 = np.zeros(len(shapes))
        """The area of a shape that reaches beyond the grid, and 0 for the others."""
        self.people, self.populated_km2 = np.full((2, len(shapes)), np.nan)
        """A shape's people, and its area where their layer has values. NaN for the whole grid."""
        for n, (shape, cells) in enumerate(zip(shapes, self._cells, strict=True)):
            if shape is None:
                continue
            if not (grid.whole.box.covers(cells) and grid.surroundings.covers(shape)):
                self.overhanging_km2[n] = earth.shape_km2(shape)
            if population:
                # On the layer's own cells, so that they do not depend on the map's grid.
                self.people[n], self.populated_km2[n] = population.within(shape)

    def __len__(self) -> int:
        return len(self._cells)

    def tiles(self) -> Iterable[tuple[Window, list[Fragment]]]:
        """Return each tile of the grid, with the shapes' fragments in it."""
        return self._cut() if self._kept is None else self._kept

    @property
    def sample(self) -> SampledCells:
        """It is taken on the way through the tiles, so ask for it after those."""
        if not self._sample:
            deque(self._cut(), maxlen=0)
        assert self._sample
        return self._sample

    def _cut(self) -> Iterator[tuple[Window, list[Fragment]]]:
        count = int(np.clip(_SAMPLED_CELLS // max(len(self), 1), *_SAMPLED_CELLS_A_FRAGMENT))
        samples = [SampledCells(np.empty(0, np.int64), np.empty((0, 3)), np.empty((2, 0)))]
        for tile, cut in fragments(self.grid, self._cells, self.population):
            samples += [_sampled(self.grid, tile, fragment, count) for fragment in cut]
            yield tile, cut
        shape, points, weights = zip(*samples, strict=True)
        self._sample = SampledCells(np.hstack(shape), np.vstack(points), np.hstack(weights))

    @property
    def nbytes(self) -> int:
        kept = sum(24 * len(fragment.cell) + 500 for _, cut in self._kept or () for fragment in cut)
        kept += sum(each.nbytes for each in self._sample or ())
        return kept + 24 * int(shapely.get_num_coordinates(self._cells).sum())
