"""The share of each cell under a shape, against GEOS's own intersections."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science.geo.grid import Window, covered, polygonal


@given(st.integers(0, 10_000), st.sampled_from([1, 0.5, 1e-9]), st.sampled_from([0, 30_000]))
def test_shares_equal_the_areas_of_intersections(seed, step, origin):
    # Crossing rings make holes and islands. Coarse steps put edges on cells' sides and corners.
    points = np.round(np.random.default_rng(seed).uniform(-2, 12, (12, 2)) / step) * step
    shape = polygonal(shapely.make_valid(shapely.Polygon(points + origin)))
    window = Window(origin + 1, origin, 7, 9)
    row, column = np.divmod(np.arange(window.size), window.width)
    x, y = column + window.column, row + window.row
    areas = shapely.area(shapely.intersection(shape, shapely.box(x, y, x + 1, y + 1)))

    index, share = covered(shape, window)
    assert np.bincount(index, share, window.size) == pytest.approx(areas, abs=1e-9)
    assert index.tolist() == np.flatnonzero(areas > 1e-12).tolist()


def test_a_shape_far_smaller_than_a_cell_touches_it():
    index, share = covered(shapely.box(1.5, 1.5, 1.50001, 1.50001), Window(0, 0, 3, 3))
    assert (index.tolist(), share.tolist()) == ([4], [pytest.approx(1e-10, rel=1e-4, abs=0)])
