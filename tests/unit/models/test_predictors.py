"""What every predictor, and the sampling beneath it, must do for one place as for many."""

import gc

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science.arrays import FEW
from hazegrid.science.geo.grid import Grid
from hazegrid.science.geo.sampling import Raster, RasterSet, sample
from hazegrid.science.inputs.samples import Places
from hazegrid.science.models import KINDS, configure
from hazegrid.science.models.geostatistics.covariance import Covariance, Decay
from tests import samples as simulated
from tests import world

GRID = Grid("EPSG:4326", Affine(0.01, 0, 100, 0, -0.01, 40), 600, 512)
CELLS = np.random.default_rng(0).normal(size=(600, 512))
CELLS[CELLS > 1] = np.nan
QUICK = {
    "rf": {"trees": 5, "slv": True},
    "lstm": {"window": 1, "epochs": 2},
    "sar": {"form": "combined"},
}


def cached(tiles):
    return Raster(GRID, lambda window: tiles.setdefault(window, CELLS[window.slices].copy()))


@given(st.floats(99.9, 105.2), st.floats(33.9, 40.1), st.booleans())
def test_tiles_in_memory_give_what_reading_them_gives(lon, lat, nearest):
    raster, places = cached({}), np.array([[lon, 102.56], [lat, 37.44]])  # where four tiles meet
    rasters = RasterSet([raster], [nearest])
    assert rasters.in_memory(places) is None
    expected = sample(Raster.of(GRID, CELLS), *places, nearest=nearest)
    np.testing.assert_array_equal(rasters.read(0, places), expected)
    np.testing.assert_array_equal(rasters.in_memory(places), [expected])


def test_a_tile_that_leaves_the_cache_is_not_used_again():
    rasters, places = RasterSet([cached(tiles := {})], [False]), np.array([[101.0], [39.0]])
    rasters.read(0, places)
    assert rasters.in_memory(places) is not None
    tiles.clear()
    gc.collect()
    assert rasters.in_memory(places) is None


def test_the_compiled_decay_is_the_exponential():
    distance = np.geomspace(1e-9, 500, 999)
    covariance = Covariance(
        np.array([Decay.exponential]), np.ones(1), np.ones((1, 3)), np.ones(0), 0
    )
    between = covariance.between(np.zeros((1, 3)), np.array([distance, 0 * distance, 0 * distance]))
    np.testing.assert_allclose(between[0], np.exp(-distance), 1e-12, 1e-25)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "cnn"])
def test_one_place_equals_the_same_place_among_many_of_several_periods(kind):
    model = configure(kind, QUICK.get(kind, {}))
    readings = simulated.samples([1.0, 1.5])[np.arange(2 * world.COUNT) % 3 == 0]
    state, places = model.fit(readings, readings, 0), simulated.elsewhere(40)
    places.period[::2], places.covariates[3] = 1, np.nan
    many, _ = model.prepare(state, readings, [0, 1]).estimate(places)
    assert np.isnan(many["value"]).tolist() == [n == 3 for n in range(40)]
    for row in (0, 1, 17):
        predictor = model.prepare(state, readings, [places.period[row]])
        for band, one in predictor.estimate(places[row : row + 1])[0].items():
            assert one == pytest.approx(many[band][row : row + 1], rel=1e-9)

    places.period[:], predictor = 0, model.prepare(state, readings, [0])
    few, _ = predictor.estimate(places[:FEW])
    for row in range(FEW):
        for band, one in predictor.estimate(places[row : row + 1])[0].items():
            np.testing.assert_array_equal(one, few[band][row : row + 1])


@pytest.mark.parametrize("nugget", [0, 5])
def test_one_places_variance_holds_in_a_large_network(nugget):
    """There it is computed in float32, unless the system is too ill-conditioned for that."""
    lon, lat = np.random.default_rng(0).uniform([100, 30], [110, 40], (700, 2)).T
    readings = simulated.readings(lon, lat, world.truth(lon, lat))
    variogram = {"nugget": nugget, "partial_sill": 100, "range_km": 300}
    kind = configure("kriging", {"variogram": variogram})
    predictor = kind.prepare(kind.fit(readings, readings, 0), readings, [0])
    places = Places.at(lon[:20] + 1e-4, lat[:20], 0)
    alone = [predictor.predict(places[row : row + 1])["sd"].item() for row in range(20)]
    assert alone == pytest.approx(predictor.predict(places)["sd"], rel=1e-4)
    assert alone[:FEW] == predictor.predict(places[:FEW])["sd"].tolist()
