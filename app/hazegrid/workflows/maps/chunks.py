"""A map's cells, for one period or many, a window at a time and on any worker."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import shapely

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.fitting.prepared import Estimates
from hazegrid.science.geo.grid import Grid, Window, masked_cells
from hazegrid.store.files import pieces
from hazegrid.workflows.serving.inputs import Inputs

# Estimates at once. Their arrays then stay in the processor's cache.
_BATCH = 300_000
_SIDE, _SIDE_FOR_MANY_PERIODS = 256, 128


@dataclass(frozen=True)
class Work:
    """What every window of some maps is computed from."""

    inputs: Inputs
    level: float
    threshold: float | None
    grid: Grid
    mask: shapely.Geometry | None
    """In cell coordinates."""
    is_exact: bool
    """Whether the piece keeps float32."""

    @property
    def side(self) -> int:
        """Of a window, in cells."""
        return _SIDE if len(self.inputs.ordinals) <= 32 else _SIDE_FOR_MANY_PERIODS

    @cached_property
    def windows(self) -> list[Window]:
        """Those that the mask touches."""
        windows = list(self.grid.whole.tiles(self.side))
        if self.mask is None:
            return windows
        shapely.prepare(self.mask)
        return list(compress(windows, shapely.intersects(self.mask, [w.box for w in windows])))


@dataclass
class Tally:
    """What a map's description says of its cells. Each array has a number for each period."""

    cells: Ints
    clipped: Ints
    lowest: Floats
    highest: Floats
    in_mask: int = 0
    bands: list[list[str]] = field(default_factory=list)
    absent: dict[str, Ints] = field(default_factory=dict)

    @classmethod
    def empty(cls, periods: int) -> "Tally":
        """Return the tally of no cells."""
        return cls(*np.zeros((2, periods), np.int64), *np.full((2, periods), np.nan))

    @classmethod
    def of(cls, estimates: Estimates, bands: list[list[str]]) -> "Tally":
        """Count estimates, given each period's bands."""
        value = estimates.bands["value"].reshape(-1, len(bands))
        known = np.isfinite(value)

        def count(where: np.ndarray) -> Ints:
            return np.count_nonzero(where.reshape(value.shape), axis=0)  # type: ignore[no-any-return]

        return cls(
            np.full(len(bands), len(value)) if known.all() else count(known),
            count(estimates.clipped) if estimates.clipped.any() else np.zeros(len(bands), np.int64),
            np.fmin.reduce(value),
            np.fmax.reduce(value),
            len(value),
            bands if known.any() else [],
            {name: count(where & known.ravel()) for name, where in estimates.absent.items()},
        )

    def add(self, other: "Tally") -> None:
        """Take in further cells."""
        self.cells, self.clipped = self.cells + other.cells, self.clipped + other.clipped
        self.lowest = np.fmin(self.lowest, other.lowest)
        self.highest = np.fmax(self.highest, other.highest)
        self.in_mask, self.bands = self.in_mask + other.in_mask, self.bands or other.bands
        for name, cells in other.absent.items():
            self.absent[name] = self.absent.get(name, 0) + cells


def compute(work: Work, window: Window) -> tuple[Tally, pieces.Blocks]:
    """Compute one window of a piece, as its compressed blocks."""
    prepared, periods = work.inputs.prepared, work.inputs.ordinals
    tally, canvas = Tally.empty(len(periods)), pieces.Canvas(window, len(periods), work.is_exact)
    with_extremes = np.isin(periods, list(prepared.extremes))
    irregular = with_extremes | np.isin(periods, list(prepared.lopsided))
    storing = {"unconfirmed": with_extremes} | dict.fromkeys(pieces.BOUNDS, irregular)
    cells, lon, lat = masked_cells(work.grid, work.mask, window)
    if not len(cells):
        return tally, {}
    places = prepared.places(lon, lat, periods[0])
    for rows in np.array_split(np.arange(len(cells)), len(cells) * len(periods) // _BATCH + 1):
        estimates = prepared.over(places[rows], periods, work.level, work.threshold)
        bands = estimates.named(work.inputs.version.manifest.pollutant)
        ordinary = [name for name in bands if name != "unconfirmed"]
        names = [list(bands) if has_extremes else ordinary for has_extremes in with_extremes]
        tally.add(batch := Tally.of(estimates, names))
        for name, values in bands.items() if batch.cells.any() else ():
            slots = np.flatnonzero(storing[name]) if name in storing else np.arange(len(periods))
            if len(slots):
                canvas.put(name, cells[rows], values.reshape(len(rows), -1), slots)
    return tally, canvas.packed()
