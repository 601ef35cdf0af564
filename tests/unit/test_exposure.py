import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from hazegrid.errors import Invalid
from hazegrid.science.crs import WGS84
from hazegrid.science.exposure import assess
from hazegrid.science.grid import Grid
from hazegrid.science.periods import Period
from hazegrid.science.population import Population, is_density
from hazegrid.science.sampling import Raster
from hazegrid.science.standards import limit

ALBERS = "+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +datum=WGS84"


def raster(values, west=100, north=32, size=1):
    values = np.array(values, float)
    return Raster.of(Grid(WGS84, Affine(size, 0, west, 0, -size, north), *values.shape), values)


def km2(shape):
    return abs(Geod(ellps="WGS84").geometry_area_perimeter(shape.segmentize(0.01))[0]) / 1e6


def test_areas_are_true_and_cells_are_split_at_a_border():
    triangle = shapely.Polygon([(100.25, 30), (102, 30.1), (101.5, 32)])
    (found,) = assess(raster([[50, 10], [50, 10]]), [triangle], 35)
    above = km2(triangle & shapely.box(100, 30, 101, 32))
    assert (found.area_km2, found.area_above_km2) == pytest.approx((km2(triangle), above), rel=2e-3)
    assert found.mean == pytest.approx(10 + 40 * found.area_share_above)
    assert found.sd == pytest.approx(
        40 * (found.area_share_above * (1 - found.area_share_above)) ** 0.5
    )
    assert (found.min, found.max, found.coverage) == (10, 50, 1)


def test_cells_shrink_towards_the_pole():
    (found,) = assess(raster([[50], [10]], north=80, size=40), [None], 35)
    assert found.area_above_km2 == pytest.approx(km2(shapely.box(100, 40, 140, 80)), rel=1e-6)


def test_an_equal_area_cell_has_its_nominal_area():
    grid = Grid.covering(ALBERS, (0, 3e6, 2e5, 3.2e6), 10_000)
    assert grid.areas_km2() == pytest.approx(100, rel=1e-5)


@pytest.mark.parametrize("threshold", [35, 12.1])
def test_a_value_equal_to_the_limit_complies(threshold):
    cells = np.float32([[threshold, threshold + 0.001]])
    (found,) = assess(raster(cells), [None], threshold, edges=[threshold])
    assert found.area_share_above == pytest.approx(0.5)
    assert [band.area_share for band in found.bands] == pytest.approx([0.5, 0.5])


def test_what_has_no_estimate_is_never_clean():
    people = Population(raster([[100, 300, 600, 1000]]), density=False)
    inside, over_the_edge, outside = (
        shapely.box(w, 31, e, 32) for w, e in [(100, 102), (100, 104), (103, 104)]
    )
    found = assess(raster([[50, np.nan]]), [inside, over_the_edge, outside], 35, population=people)
    assert [each.coverage for each in found] == pytest.approx([0.5, 0.25, 0])
    assert [each.area_share_above for each in found] == [1, 1, None]
    assert [each.population for each in found] == pytest.approx([400, 2000, 1000])
    assert [each.population_coverage for each in found] == pytest.approx([0.25, 0.05, 0])
    assert [each.population_above for each in found] == pytest.approx([100, 100, None])


def test_a_density_is_multiplied_by_area_and_a_count_is_not():
    estimates, box = raster([[50, 10]]), shapely.box(100, 31, 102, 32)
    for density, people in ((False, 4), (True, 2 * km2(box))):
        (found,) = assess(estimates, [box], 35, population=Population(raster([[3, 1]]), density))
        assert found.population == pytest.approx(people, rel=1e-6)
        assert (found.population_share_above, found.population_weighted_mean) == pytest.approx(
            (0.75, 40)
        )


def test_a_finer_population_decides_which_side_of_a_border_people_live_on():
    people = Population(raster([[0, 0, 0, 80]] * 4, size=0.25), density=False)
    halves = [shapely.box(100, 31, 100.5, 32), shapely.box(100.5, 31, 101, 32)]
    found = assess(raster([[50]]), halves, 35, population=people)
    assert [each.population_above for each in found] == pytest.approx([0, 320])


def test_a_population_layer_that_stops_short_says_so():
    people = Population(raster([[5]]), density=False)
    shapes = [shapely.box(100, 31, 102, 32), shapely.box(101, 31, 102, 32)]
    found = assess(raster([[50, 50]]), shapes, 35, population=people)
    assert [(each.population, each.population_layer_coverage) for each in found] == [
        (5, 0.5),
        (None, 0),
    ]


SOURCES = [
    Grid.covering(WGS84, (103, 30, 107, 34), 0.25),
    Grid.covering(WGS84, (103.01, 30, 107, 34), 0.03),
    Grid.covering(ALBERS, (-1e5, 3.2e6, 1e5, 3.5e6), 7000),
]
TARGETS = [
    Grid.covering(WGS84, (100, 27, 110, 37), 0.1),
    Grid.covering(WGS84, (100.3, 27, 110, 37), 0.7),
    Grid.covering(ALBERS, (-5e5, 2.8e6, 5e5, 4e6), 10_000),
]


@settings(max_examples=20)
@given(st.sampled_from(SOURCES), st.sampled_from(TARGETS), st.integers(0, 100))
def test_regridding_conserves_people(source, target, seed):
    people = np.random.default_rng(seed).lognormal(3, 2, (source.height, source.width))
    assert Population(Raster.of(source, people), False).on(target).sum() == pytest.approx(
        people.sum(), rel=1e-6
    )


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize("bounds", [(178, 0, 182, 2), (-2, 0, 2, 2)])
def test_grids_across_greenwich_and_the_antimeridian(west, bounds):
    people = Population(raster(np.ones((180, 360)), west=west, north=90), density=False)
    grid = Grid.covering(WGS84, bounds, 0.5)
    estimates = Raster.of(grid, np.where(grid.centres()[0] < 0, 50.0, 10.0))
    found = assess(estimates, [None, grid.envelope()], 35, population=people)
    for each in found:
        assert (each.population, each.population_above, each.coverage) == pytest.approx((8, 4, 1))


def test_the_unit_says_what_a_population_is():
    assert [is_density("p", u) for u in ("km-2", "persons/km²", "count")] == [True, True, False]
    for unit in (None, "1", "ha-1"):
        with pytest.raises(Invalid, match="km-2"):
            is_density("p", unit)


def test_the_limit_fits_the_period():
    assert [limit("cn-2012-2", Period.parse(p)) for p in ("2015", "2015-03-14")] == [35, 75]
    for standard, period in [
        ("who-2021", "2015-03"),
        ("who-2021", "2015-spring"),
        ("eu-2008", "2015-03-14"),
    ]:
        with pytest.raises(Invalid, match="threshold"):
            limit(standard, Period.parse(period))
