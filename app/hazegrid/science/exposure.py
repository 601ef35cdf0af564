"""Exceedance: the area and people above a limit, with cells split where a border crosses them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import shapely
from pydantic import BaseModel, Field

from hazegrid.science import earth
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.grid import Window
from hazegrid.science.lattice import Lattice
from hazegrid.science.pieces import in_cells, pieces
from hazegrid.science.population import Population
from hazegrid.science.sampling import Raster

BAND_EDGES = (5.0, 10.0, 15.0, 25.0, 35.0, 50.0, 75.0)

Interval = tuple[float, float]

_DRAWN_CELLS = 20_000


class Band(BaseModel):
    lower: float = Field(description="Excluded, except for 0")
    upper: float | None = Field(description="Included")
    area_km2: float
    area_share: float | None
    population: float | None


class Exposure(BaseModel):
    """Means and shares are over the area or people that have an estimate; null if none has."""

    mean: float | None = Field(description="Weighted by area, as is `sd`")
    sd: float | None
    min: float | None
    max: float | None
    area_km2: float = Field(description="Of the whole region")
    area_above_km2: float | None
    area_share_above: float | None
    coverage: float = Field(description="Share of the region's area that has an estimate")
    population: float | None = Field(None, description="Of the whole region")
    population_above: float | None = None
    population_share_above: float | None = None
    population_weighted_mean: float | None = None
    population_coverage: float | None = Field(
        None, description="Share of the region's people who have an estimate"
    )
    population_layer_coverage: float | None = Field(
        None, description="Share of the region's area for which the population layer has a value"
    )
    area_share_inapplicable: float | None = Field(
        None, description="Outside the area of applicability"
    )
    population_share_inapplicable: float | None = None
    mean_interval: Interval | None = None
    area_share_above_interval: Interval | None = None
    population_above_interval: Interval | None = None
    population_share_above_interval: Interval | None = None
    population_weighted_mean_interval: Interval | None = None
    bands: list[Band]


@dataclass(frozen=True)
class Doubt:
    """Possible errors of a map, correlated in space."""

    scale: Raster
    lattice: Lattice
    draws: Floats
    """In scales: a row for each block, and a column for each draw."""
    level: float

    def values(self, tile: Window, pm25: Floats, scale: Floats, cell: Ints, chosen: Ints) -> Floats:
        """For chosen ones of a tile's cells."""
        cell = cell[chosen]
        row, column = np.divmod(cell, tile.width)
        draws = self.draws[self.lattice.position(row + tile.row, column + tile.column)]
        return np.maximum(pm25[cell, None] + scale[cell, None] * draws, 0)

    def interval(self, estimate: float | None, drawn: Floats) -> Interval | None:
        """It always holds the estimate, which a smooth map can put outside the draws' range."""
        if estimate is None:
            return None
        low, high = np.quantile(
            drawn, [(1 - self.level) / 2, (1 + self.level) / 2], method="weibull"
        )
        return min(float(low), estimate), max(float(high), estimate)


def weighted_sample(weight: Floats) -> tuple[Ints, Floats]:
    """The cells that have weight, with it. Of very many, a sample that stands for them all."""
    cells = np.flatnonzero(weight)
    if len(cells) <= _DRAWN_CELLS:
        return cells, weight[cells]
    marks = (np.arange(_DRAWN_CELLS) + 0.5) / _DRAWN_CELLS * weight.sum()
    cells, hits = np.unique(np.searchsorted(weight.cumsum(), marks), return_counts=True)
    return cells, hits * weight.sum() / _DRAWN_CELLS


class _Tally:
    """Weighted sums of one region's estimates, by area or by people."""

    def __init__(self, bands: int) -> None:
        self.all = self.estimated = self.above = self.first = self.second = 0.0
        self.by_band = np.zeros(bands)
        self.inapplicable = 0.0
        self.drawn = np.zeros((2, 1))
        """For each draw, the weight above the limit, and the weighted sum."""

    def add(self, weight: Floats, pm25: Floats, threshold: float, edges: Floats) -> None:
        known = np.isfinite(pm25)
        self.all += weight.sum()
        weight, pm25 = weight[known], pm25[known]
        self.estimated += weight.sum()
        self.above += weight[pm25 > threshold].sum()
        self.first += float(weight @ pm25)
        self.second += float(weight @ pm25**2)
        self.by_band += np.bincount(np.searchsorted(edges, pm25), weight, len(self.by_band))

    def add_draws(self, weight: Floats, draw: Callable[[Ints], Floats], threshold: float) -> None:
        """`draw` gives cells' possible values."""
        cells, share = weighted_sample(weight)
        values = draw(cells)
        self.drawn = self.drawn + np.array([share @ (values > threshold), share @ values])

    def intervals(self, doubt: Doubt) -> tuple[Interval | None, Interval | None]:
        """Of the share above the limit, and of the mean."""
        above, mean = self.drawn / (self.estimated or 1)
        return doubt.interval(self.share(self.above), above.round(6).clip(0, 1)), doubt.interval(
            self.share(self.first), mean
        )

    def share(self, amount: float) -> float | None:
        return float(amount / self.estimated) if self.estimated else None


def assess(
    estimates: Raster,
    shapes: Sequence[shapely.Geometry | None],
    threshold: float,
    edges: Sequence[float] = BAND_EDGES,
    population: Population | None = None,
    applicable: Raster | None = None,
    doubt: Doubt | None = None,
) -> list[Exposure]:
    """One result for each WGS 84 shape. None stands for the whole grid."""
    grid = estimates.grid
    frame = shapely.box(0, 0, grid.width, grid.height)
    cells = in_cells(grid, shapes)
    # Maps hold float32, in which an estimate equal to the limit must still compare as equal.
    limit, stored_edges = (
        float(np.float32(threshold)),
        np.array(edges, np.float32).astype(np.float64),
    )
    areas, people = ([_Tally(len(edges) + 1) for _ in shapes] for _ in range(2))
    lowest, highest = np.full(len(shapes), np.nan), np.full(len(shapes), np.nan)
    for tile, found in pieces(grid, cells, population):
        values = estimates.read(tile).ravel()
        outside = applicable.read(tile).ravel() == 0 if applicable else np.zeros(tile.size, bool)
        scale = doubt.scale.read(tile).ravel() if doubt else values
        for piece in found:
            pm25, n = values[piece.cell], piece.shape
            areas[n].add(piece.km2, pm25, limit, stored_edges)
            people[n].add(piece.people, pm25, limit, stored_edges)
            lowest[n] = np.fmin.reduce(pm25, initial=lowest[n])
            highest[n] = np.fmax.reduce(pm25, initial=highest[n])
            known = np.isfinite(pm25)
            cell, weights = piece.cell[known], (piece.km2[known], piece.people[known])
            for tally, weight in zip((areas[n], people[n]), weights, strict=True):
                tally.inapplicable += weight[outside[cell]].sum()
                if doubt:
                    tally.add_draws(weight, partial(doubt.values, tile, values, scale, cell), limit)

    results = []
    for n, shape in enumerate(shapes):
        beyond = None
        if shape is not None and not (grid.surroundings.covers(shape) and frame.covers(cells[n])):
            beyond = shape
        result = _by_area(areas[n], beyond, edges, lowest[n], highest[n])
        if population:
            _add_people(result, people[n], population, shape, overhangs=beyond is not None)
        if applicable:
            result.area_share_inapplicable = areas[n].share(areas[n].inapplicable)
            result.population_share_inapplicable = people[n].share(people[n].inapplicable)
        if doubt:
            _add_intervals(result, areas[n], people[n], doubt)
        results.append(result)
    return results


def _add_intervals(result: Exposure, area: _Tally, people: _Tally, doubt: Doubt) -> None:
    result.area_share_above_interval, result.mean_interval = area.intervals(doubt)
    shares, result.population_weighted_mean_interval = people.intervals(doubt)
    result.population_share_above_interval = shares
    if shares and result.population and result.population_coverage:
        counted = result.population * result.population_coverage
        result.population_above_interval = shares[0] * counted, shares[1] * counted


def _by_area(
    area: _Tally,
    overhanging: shapely.Geometry | None,
    edges: Sequence[float],
    lowest: float,
    highest: float,
) -> Exposure:
    whole_km2 = area.all if overhanging is None else max(area.all, earth.shape_km2(overhanging))
    mean, square = area.share(area.first), area.share(area.second)
    known = mean is not None and square is not None
    return Exposure(
        mean=mean,
        sd=None if mean is None or square is None else max(square - mean**2, 0) ** 0.5,
        min=lowest if known else None,
        max=highest if known else None,
        area_km2=whole_km2,
        area_above_km2=area.above if known else None,
        area_share_above=area.share(area.above),
        coverage=area.estimated / whole_km2 if whole_km2 else 0,
        bands=[
            Band(
                lower=lower or 0,
                upper=upper,
                area_km2=km2,
                area_share=area.share(km2),
                population=None,
            )
            for (lower, upper), km2 in zip(
                pairwise([None, *edges, None]), area.by_band, strict=True
            )
        ],
    )


def _add_people(
    result: Exposure,
    people: _Tally,
    population: Population,
    shape: shapely.Geometry | None,
    overhangs: bool,
) -> None:
    # Counted on the layer's own cells, so that a region's people do not depend on the map's grid.
    everyone, known_km2 = (people.all, None) if shape is None else population.within(shape)
    if known_km2 is not None and result.area_km2:
        result.population_layer_coverage = min(round(known_km2 / result.area_km2, 4), 1)
    if known_km2 == 0:
        return
    scale = everyone / people.all if people.all else 0
    scale = min(scale, 1) if overhangs else scale
    result.population = everyone
    result.population_above = people.above * scale if result.coverage else None
    result.population_share_above = people.share(people.above)
    result.population_weighted_mean = people.share(people.first)
    result.population_coverage = min(people.estimated * scale / everyone, 1) if everyone else None
    for band, count in zip(result.bands, people.by_band, strict=True):
        band.population = float(count * scale)
