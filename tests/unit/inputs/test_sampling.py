import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from scipy.interpolate import RegularGridInterpolator

from hazegrid.science.geo.crs import WGS84
from hazegrid.science.geo.grid import Grid
from hazegrid.science.geo.sampling import Raster, sample


def raster(values, west=0, north=2, size=1):
    values = np.array(values, float)
    return Raster.of(Grid(WGS84, Affine(size, 0, west, 0, -size, north), *values.shape), values)


def at(source, lon, lat, **options):
    return sample(source, np.array([lon], float), np.array([lat], float), **options).item()


@given(st.integers(0, 1000))
def test_equals_scipy_across_tiles(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(300, 520))
    lon, lat = random.uniform([0.05, 0.05], [51.95, 29.95], (50, 2)).T
    axes = 29.95 - 0.1 * np.arange(300), 0.05 + 0.1 * np.arange(520)
    expected = RegularGridInterpolator(axes, values)((lat, lon))
    assert sample(raster(values, north=30, size=0.1), lon, lat) == pytest.approx(expected)


def test_only_valid_cells_count():
    source = raster([[10, np.nan], [30, 50]])
    assert at(source, 1, 1) == pytest.approx(30)
    assert np.isnan(at(source, 1.5, 1.5))
    assert np.isnan(at(source, 1.5 - 1e-12, 1.5))


def test_just_outside_is_absent_and_just_inside_is_the_edge():
    source = raster([[10, 20], [30, 40]])
    assert np.isnan(at(source, -0.001, 1.5))
    assert np.isnan(at(source, 1.5, 2.001))
    assert (at(source, 0.001, 1.5), at(source, 2, 0)) == (10, 40)


def test_classes_are_never_blended():
    assert at(raster([[1, 7], [1, 1]]), 1.1, 1.1, nearest=True) == 7


def test_a_global_raster_has_no_seam():
    source = raster([[10, 20, 30, 40]], west=0, north=45, size=90)
    assert [at(source, lon, 0) for lon in (-45, 0, 180, -180)] == [40, 25, 25, 25]


def test_a_projected_raster_is_sampled_in_its_own_crs():
    grid = Grid.covering("EPSG:32650", (400_000, 4_400_000, 500_000, 4_500_000), 10_000)
    eastings = np.tile(405_000.0 + 10_000 * np.arange(10), (10, 1))
    easting, _ = Transformer.from_crs(4326, 32650, always_xy=True).transform(116.4, 40.1)
    assert at(Raster.of(grid, eastings), 116.4, 40.1) == pytest.approx(easting)
