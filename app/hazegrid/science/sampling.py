"""A raster's value at places: bilinear over valid cells, or nearest for classes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.grid import Grid, Window
from hazegrid.science.samples import groups

TILE = 256


@dataclass(frozen=True)
class Raster:
    grid: Grid
    read: Callable[[Window], Floats]
    """The cells of a window, NaN where there is no value."""

    @classmethod
    def of(cls, grid: Grid, values: Floats) -> "Raster":
        return cls(grid, lambda window: values[window.slices])

    @classmethod
    def at_centres(cls, grid: Grid, measure: Callable[[Floats, Floats], Floats]) -> "Raster":
        """A function of longitude and latitude, at each cell's centre."""

        def read(window: Window) -> Floats:
            lon, lat = grid.part(window).centres()
            values, on_globe = np.full(lon.shape, np.nan), np.isfinite(lon)
            values[on_globe] = measure(lon[on_globe], lat[on_globe])
            return values

        return cls(grid, read)

    def cells(self, row: Ints, column: Ints) -> Floats:
        """Single cells, read a tile at a time so that a huge raster is never read whole."""
        values = np.empty(len(row))
        across = self.grid.width // TILE + 1
        for tile, here in groups(row // TILE * across + column // TILE):
            top, left = tile // across * TILE, tile % across * TILE
            height, width = min(TILE, self.grid.height - top), min(TILE, self.grid.width - left)
            block = self.read(Window(top, left, height, width))
            values[here] = block[row[here] - top, column[here] - left]
        return values


def sample(raster: Raster, lon: Floats, lat: Floats, *, nearest: bool = False) -> Floats:
    """NaN outside the raster, and where no cell that would count has a value."""
    grid = raster.grid
    row, column = grid.locate(lon, lat)
    inside = np.isfinite(row)
    row, column = row[inside], column[inside]

    def cells(row: Floats, column: Floats) -> Floats:
        column = column % grid.width if grid.circles_the_globe else column
        rows, columns = np.clip(row, 0, grid.height - 1), np.clip(column, 0, grid.width - 1)
        flat = raster.cells(rows.astype(np.int64).ravel(), columns.astype(np.int64).ravel())
        return flat.reshape(row.shape)

    values = np.full(len(lon), np.nan)
    if nearest:
        values[inside] = cells(row, column)
        return values
    top, down = np.divmod(row - 0.5, 1)
    left, right = np.divmod(column - 0.5, 1)
    around = cells(np.stack([top, top, top + 1, top + 1]), np.stack([left, left + 1] * 2))
    weight = np.stack([1 - down, 1 - down, down, down]) * np.stack([1 - right, right] * 2)
    weight[np.isnan(around)] = 0
    with np.errstate(invalid="ignore"):
        values[inside] = (weight * np.nan_to_num(around)).sum(axis=0) / weight.sum(axis=0)
    return values
