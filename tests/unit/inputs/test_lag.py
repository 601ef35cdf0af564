import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from hazegrid.science.inputs import lag
from hazegrid.science.inputs.samples import Places
from tests.harness import SHARED, needs_shared
from tests.samples import readings
from tests.world import on_the_equator

SPHERE = Geod(a=6371008.8, f=0)


def at(lon, lat):
    return Places.at(np.array([lon], float), np.array([lat], float), 0)


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 30))
def test_equals_a_search_by_geodesics(seed, k, count):
    random = np.random.default_rng(seed)
    lon, lat = random.uniform([-180, -90], [180, 90], (count + 1, 2)).T
    pm25 = random.uniform(5, 100, count)
    km = SPHERE.inv(np.full(count, lon[0]), np.full(count, lat[0]), lon[1:], lat[1:])[2] / 1000
    nearest = np.argsort(km)[:k]
    known, place = readings(lon[1:], lat[1:], pm25), at(lon[0], lat[0])
    assert lag.slv(place, known, k) == pytest.approx(
        np.average(pm25[nearest], weights=1 / km[nearest])
    )
    assert lag.StationIndex(known).nearest_km(place) == pytest.approx(km.min())


@pytest.mark.parametrize("together", [1, 2, 3, 5])
def test_at_zero_distance_it_is_the_mean_of_the_stations_there(together):
    values = list(range(10, 10 + together))
    known = readings([5] * together + [5.001, 6], [5] * (together + 2), [*values, 500, 900])
    assert lag.slv(at(5, 5), known) == pytest.approx(np.mean(values))


def test_a_row_counts_neither_its_own_station_nor_another_period():
    known = readings(
        [0, 1, 0, 1], [0] * 4, [10, 20, 30, 40], period=[0, 0, 1, 1], station=[0, 1, 0, 1]
    )
    assert lag.slv(known, known).tolist() == [20, 10, 40, 30]


def test_a_twin_at_the_same_place_does_count():
    known = readings([0, 0, 1], [0, 0, 0], [10, 20, 90])
    assert lag.slv(known, known).tolist() == [20, 10, 15]


def test_a_lone_station_has_no_lag():
    known = readings([0], [0], [10])
    assert np.isnan(lag.slv(known, known)).all()


@needs_shared
def test_matches_gstat_on_meuse():
    points = pl.read_csv(SHARED / "reference/meuse.csv", null_values="NA")
    cells = pl.read_csv(SHARED / "reference/meuse_gstat_predictions.csv")

    def degrees(table):
        return on_the_equator(table["x"] - 180_000, table["y"] - 331_000)

    found = lag.slv(Places.at(*degrees(cells), 0), readings(*degrees(points), points["zinc"].log()))
    assert found == pytest.approx(cells["idw_p1_k3"].to_numpy(), abs=1e-6)
