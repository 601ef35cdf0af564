"""The default model in the real smoke of 2015, and among unmarked sensors in Beijing."""

import numpy as np
import polars as pl
import pytest

from tests import fire_season
from tests.fire_season import CLEAN, OMAK
from tests.harness import SHARED, csv, needs_shared

pytestmark = needs_shared


@pytest.fixture
def season(service):
    return fire_season.load(service)


def test_a_version_of_a_clean_week_shows_hazardous_air_at_its_monitors_and_at_new_ones(season):
    season.train("clean-hours", periods=[CLEAN["hour"]], validation=[], calibrate=False)
    indexes = fire_season.in_hazardous_hours(season, "clean-hours")
    assert len(indexes) > 300
    assert (indexes > 200).mean() >= 0.97
    alias, number = (
        fire_season.series(season, model, fire_season.TEMPORARY, "2015-08-31T19Z")[0]["pm25"]
        for model in ("clean-hours", "clean-hours@1")
    )
    assert alias == pytest.approx(676, rel=0.05)
    assert number < 20


@pytest.mark.parametrize("trained", [CLEAN["day"], "2015-07-24..2015-09-06"])
def test_omaks_days_and_its_month_are_those_of_its_monitor(season, name, trained):
    season.train(name, periods=[trained], validation=[], calibrate=False)
    for period, reading in (("2015-08-24", 480), ("2015-08-27", 218), ("2015-08", 97.8)):
        (step,) = fire_season.series(season, name, OMAK, period)
        assert step["pm25"] == pytest.approx(reading, rel=0.06)


@pytest.mark.parametrize("length", ["hour", "day"])
def test_a_version_of_a_clean_week_beats_idw_in_smoke_with_honest_intervals(season, name, length):
    auto, idw = (
        fire_season.scores(fire_season.held_out(season, f"{name}-{kind}", length, **request))
        for kind, request in (("a", {}), ("i", {"kind": "idw", "calibrate": False}))
    )
    assert auto["rmse"] < 0.98 * idw["rmse"]
    assert auto["success"] > idw["success"]
    assert abs(auto["bias"]) < 0.1
    assert (auto["below"], auto["above"]) == pytest.approx((0.05, 0.05), abs=0.02)
    assert auto["highest_tenth"] >= 0.85


def test_thirty_unmarked_sensors_among_beijings_monitors_move_no_estimate_there(service, name):
    sites = pl.read_csv(SHARED / "china/stations.csv").filter(pl.col("lat") > 38)
    service.upload("/v1/stations/import", sites.write_csv().encode())
    service.upload("/v1/observations/import", SHARED / "china/pm25_annual.csv")
    service.train(name, periods=["2015"], validation=[], calibrate=False)
    lon, lat = np.random.default_rng(0).uniform([116.1, 39.7], [116.7, 40.1], (30, 2)).T
    points = [[116.4, 39.9], *zip(lon, lat, strict=True)]

    def estimates():
        asked = ({"model": name, "period": year, "points": points} for year in ("2015", "2016"))
        return np.array([service.post("/v1/predictions/points", **each)["pm25"] for each in asked])

    before = estimates()
    for year in (2015, 2016):
        sensors = {"station_id": range(30), "lon": lon, "lat": lat, "pm25": 200 + np.arange(30)}
        service.upload("/v1/observations/import", csv(**sensors, period=[year] * 30))
    assert estimates() == pytest.approx(before, rel=0.02)
