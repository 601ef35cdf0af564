"""Checks on unseen readings, retraining on the last periods, and promotion on merit."""

import re

import numpy as np
import pytest

from hazegrid.science.inputs import lag
from hazegrid.science.validation.metrics import score
from tests import samples, world
from tests.harness import KEY, csv, refused
from tests.in_process import command
from tests.migration.freeze import FROZEN

QUICK = {"covariates": ["haze"], "validation": [], "calibrate": False}


@pytest.fixture
def years(loaded):
    for seed, year in enumerate((2016, 2017, 2018), start=2):
        world.add_readings(loaded, year, world.pm25(seed=seed))
    world.add_readings(loaded, 2019, world.pm25()[:20])  # still coming in
    return loaded


def test_a_check_predicts_each_new_reading_without_it(loaded, name):
    loaded.train(name, kind="idw", periods=["2015"], validation=[{"scheme": "station", "folds": 3}])
    path = f"/v1/models/{name}/versions/1/check"
    with refused(422, "no reading that is new to it"):
        loaded.post(path)
    world.add_readings(loaded, 2016, values := world.pm25(1.2))
    world.add_readings(loaded, 2017, values[:5])
    expected = loaded.point(name, 105, 35, "2015")["pm25"] - 50
    loaded.upload(
        "/v1/observations/import",
        csv(station_id=["New"], lon=[105], lat=[35], period=[2015], pm25=[50]),
    )
    found = loaded.post(path)
    late, later = found["by_period"]
    assert (late["period"], late["n"], late["bias"]) == ("2015", 1, pytest.approx(expected))
    others = lag.slv(*[samples.readings(world.LON, world.LAT, values)] * 2)
    assert (later["n"], later["rmse"]) == (
        120,
        pytest.approx(np.sqrt(np.mean((others - values) ** 2))),
    )
    assert "Too little data" in found["refused"]["2017"]
    assert 0.7 < found["coverage"] < 1
    assert "never saw" in command("check", name, home=loaded.home, admin_key=KEY).stdout


def test_retraining_takes_the_last_periods_that_have_their_stations(years, name):
    years.train(name, kind="idw", periods=["2015"], **QUICK)
    made = years.post(f"/v1/models/{name}/retrain", last=2)
    assert years.get(f"/v1/models/{name}/versions/{made['version']}")["periods"] == ["2017", "2018"]
    assert (made["promotion"], years.get(f"/v1/models/{name}")["aliases"]) == (
        None,
        {"production": 1},
    )
    with refused(422, "4 have ended"):
        years.post(f"/v1/models/{name}/retrain", last=5)


def test_only_a_version_that_wins_on_readings_that_neither_saw_is_promoted(years, name):
    def retrain(**request):
        return years.post(f"/v1/models/{name}/retrain", promote=True, **request)["promotion"]

    years.train(name, kind="idw", periods=["2015"], **QUICK)
    worse = retrain(last=1, params={"k": 40})
    assert (worse["promoted"], worse["scores"]["n"]) == (False, 240)  # 2016 and 2018
    assert years.get(f"/v1/models/{name}/versions/2")["periods"] == ["2017"]
    better = retrain(kind="kriging", last=1, hold_back=0)
    assert (better["promoted"], better["scores"]["n"]) == (True, 240)
    rollback = years.post(f"/v1/models/{name}/promotions", version=1, periods=["2018"])
    assert (rollback["promoted"], rollback["scores"]["n"]) == (False, 0)
    assert years.point(name, 105, 35, "2018")["version"] == 3
    (entry,) = [e for e in years.get("/v1/audit", action="promote")["items"] if name in e["target"]]
    assert (entry["details"], entry["key_name"]) == (
        {"version": 3, "previous_version": 1},
        "first admin key",
    )


def test_a_tie_keeps_production(years, name):
    def challenge(version):
        return years.post(f"/v1/models/{name}/promotions", version=version)

    for k in (39, 40, 4):
        years.train(name, kind="idw", periods=["2015"], params={"k": k}, **QUICK)
    tie = challenge(2)
    assert 0.99 < tie["scores"]["rmse"] / tie["previous_scores"]["rmse"] < 1
    assert not tie["promoted"]
    assert re.search(r"a tie: it is 0\.\d\d% lower, .* at least 1% lower", tie["message"])
    assert re.search(r"was promoted.* That is \d+\.\d\d% lower\.$", challenge(3)["message"])
    assert "That is no lower" in challenge(1)["message"]
    assert years.get(f"/v1/models/{name}")["aliases"] == {"production": 3}


def test_cron_can_repeat_the_command_without_piling_up_versions(years, name):
    years.train(name, kind="idw", periods=["2015"], params={"k": 40}, **QUICK)
    arguments = "retrain", name, "--last", 2, "--promote", "--set", 'params={"k": 3}'
    first, second = (command(*arguments, home=years.home, admin_key=KEY).stdout for _ in range(2))
    assert ("@2 was promoted" in first, "has the alias already" in second) == (True, True)
    assert years.get(f"/v1/models/{name}")["versions"] == [1, 2]


def test_a_forest_that_has_memorised_its_sites_does_not_replace_a_better_map(loaded, name):
    lasting = np.random.default_rng(0).normal(0, 5, world.COUNT)  # as beside a road
    for seed, year in enumerate(range(2016, 2020)):
        world.add_readings(loaded, year, world.pm25(seed=seed) + lasting + 10)
    loaded.train(name, kind="gp", periods=["2016", "2017", "2018"], **QUICK)
    forest = {"kind": "rf", "params": {"trees": 20, "slv": True, "coordinates": True}}
    refused_forest = loaded.post(
        f"/v1/models/{name}/retrain", promote=True, periods=["2016", "2017", "2018"], **forest
    )["promotion"]

    places = samples.elsewhere()
    points = np.column_stack([places.lon, places.lat]).tolist()
    at_stations, on_the_map = [], []
    for version in (1, 2):
        check = loaded.post(f"/v1/models/{name}/versions/{version}/check")
        at_stations.append(check["rmse"])
        request = {"model": f"{name}@{version}", "period": "2019", "points": points}
        found = loaded.post("/v1/predictions/points", **request)["pm25"]
        on_the_map.append(score(world.truth(places.lon, places.lat) + 10, np.array(found)).rmse)
    assert at_stations[1] < at_stations[0]
    assert on_the_map[0] < on_the_map[1]
    assert (refused_forest["promoted"], refused_forest["scores"]["n"]) == (False, world.COUNT)
    loaded.put(f"/v1/models/{name}/aliases/production", version=2)
    assert loaded.post(f"/v1/models/{name}/promotions", version=1)["promoted"]


def test_a_promotion_hides_whole_towns_from_both_versions(service, name):
    town = np.arange(world.COUNT) // 4
    lon, lat = np.random.default_rng(0).normal([world.LON[town], world.LAT[town]], 0.02)
    service.upload("/v1/stations/import", csv(station_id=world.IDS, lon=lon, lat=lat))
    for year in range(2015, 2019):
        world.add_readings(service, year, world.pm25(seed=year)[town])
    for year in ("2015", "2016"):
        service.train(name, kind="idw", periods=[year], validation=[], calibrate=False)
    found = service.post(f"/v1/models/{name}/promotions", version=2)
    assert (found["promoted"], found["scores"]) == (False, found["previous_scores"])
    assert (found["scores"]["n"], found["scores"]["r2_within"] is None) == (240, False)
    beside_neighbours = service.post(f"/v1/models/{name}/versions/2/check")
    assert found["scores"]["rmse"] > 5 > 1 > beside_neighbours["rmse"]


def test_only_stations_that_the_versions_allow_are_scored(years, name):
    without_g0, west = {"attributes": {"group": ["g1", "g2", "g3"]}}, {"bbox": [100, 30, 105, 40]}
    years.train(name, kind="idw", periods=["2015"], stations=without_g0, **QUICK)
    years.train(name, kind="kriging", periods=["2016"], stations=west, **QUICK)
    assert years.post(f"/v1/models/{name}/versions/1/check", periods=["2015", "2018"])["n"] == 90
    found = years.post(f"/v1/models/{name}/promotions", version=2, periods=["2018"])
    in_both = (np.arange(world.COUNT) % 4 > 0) & (world.LON < 105)
    assert (found["promoted"], found["scores"]["n"]) == (True, in_both.sum())


def test_a_version_that_the_release_stored_is_judged_from_its_own_files(loaded, name):
    loaded.upload(f"/v1/models/{name}/import", min(FROZEN.iterdir()) / "rf.zip")
    world.add_readings(loaded, 2016, world.pm25(0.9)[:100])
    loaded.train(name, kind="kriging", periods=["2016"], **QUICK)
    late = samples.elsewhere(20)
    values = 0.9 * world.truth(late.lon, late.lat)
    stations = {"station_id": [f"Late{n}" for n in range(20)], "lon": late.lon, "lat": late.lat}
    loaded.upload("/v1/stations/import", csv(**stations))
    content = csv(station_id=stations["station_id"], period=[2016] * 20, pm25=values)
    loaded.upload("/v1/observations/import", content)
    found = loaded.post(f"/v1/models/{name}/promotions", version=2)
    assert (found["promoted"], found["scores"]["n"]) == (True, 20)
