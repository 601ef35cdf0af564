"""The nearest sites that have a value, for places in many periods."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from hazegrid.science import compiled
from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.geo.earth import RADIUS_KM

Near = NDArray[np.int32]
"""(places, periods, count): sites' numbers, the nearest first, and then -1 for each that lacks."""

_AT_ONCE = 200_000


class NearestReporting:
    """Finds the nearest sites with a value. A period's result does not depend on the others."""

    def __init__(self, points: Floats, present: Bools, count: int, reach_km: float) -> None:
        """`present` is (sites, periods)."""
        self._points, self._present = points, np.ascontiguousarray(present)
        self._count, self._reach = count, reach_km / RADIUS_KM
        self._trees: dict[tuple[int, int], tuple[cKDTree, Ints]] = {}
        self._tree(0, present.shape[1])

    @property
    def nbytes(self) -> int:
        return self._present.nbytes + sum(60 * len(s) for _, s in list(self._trees.values()))

    def nearest(self, points: Floats, periods: Ints) -> Near:
        """`periods` has their indexes: a row for each point, or one for all."""
        near = np.empty((len(points), periods.shape[1], self._count), np.int32)
        pending = [(np.arange(len(points)), 0, self._present.shape[1])]
        # One search serves all periods. Where too many that it finds are silent, each half of
        # the periods gets a search among its own sites.
        while pending:
            rows, first, stop = pending.pop()
            tree, sites = self._tree(first, stop)
            wanted = self._count * (1 if stop - first == 1 else 3)
            found = tree.query(points[rows], wanted, distance_upper_bound=self._reach)[1]
            found = sites[found.reshape(len(rows), wanted)]
            if len(short := _pick(found, self._present, periods, rows, first, stop, near)):
                middle = (first + stop) // 2
                pending += [(short, first, middle), (short, middle, stop)]
        return near

    def in_all_periods(self, points: Floats) -> Iterator[tuple[slice, Near]]:
        """Yield the points in batches, with their nearest sites in each period."""
        periods = np.arange(self._present.shape[1])[None]
        size = max(_AT_ONCE // max(periods.size, 1), 1)
        for rows in (slice(n, n + size) for n in range(0, len(points), size)):
            yield rows, self.nearest(points[rows], periods)

    def _tree(self, first: int, stop: int) -> tuple[cKDTree, Ints]:
        if (first, stop) in self._trees:
            return self._trees[first, stop]
        sites = np.flatnonzero(self._present[:, first:stop].any(axis=1))
        found = cKDTree(self._points[sites], balanced_tree=False), np.append(sites, -1)
        return self._trees.setdefault((first, stop), found)


@compiled.loop
def _pick(
    found: Ints, present: Any, periods: Ints, rows: Ints, first: int, stop: int, near: Near
) -> Ints:
    """Fill `near` for the periods from `first` to `stop`. Return the rows that need more sites."""
    is_short, count = np.zeros(len(rows), np.bool_), near.shape[2]
    for n, row in enumerate(rows):
        for column, period in enumerate(periods[row % len(periods)]):
            if not first <= period < stop:
                continue
            taken = 0
            for site in found[n]:
                if site < 0 or taken == count:
                    break
                near[row, column, taken] = site
                taken += present[site, period]
            is_short[n] |= taken < count and found[n, -1] >= 0
            near[row, column, taken:] = -1
    return rows[is_short]
