"""Checks on unseen readings, retraining on the last periods, and promotion on merit."""

import numpy as np
import pytest

from hazegrid.science import lag
from tests import world
from tests.harness import KEY, command, csv, refused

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
    others = lag.slv(*[world.readings(world.LON, world.LAT, values)] * 2)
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


def test_cron_can_repeat_the_command_without_piling_up_versions(years, name):
    years.train(name, kind="idw", periods=["2015"], params={"k": 40}, **QUICK)
    arguments = "retrain", name, "--last", 2, "--promote", "--set", 'params={"k": 3}'
    first, second = (command(*arguments, home=years.home, admin_key=KEY).stdout for _ in range(2))
    assert ("@2 was promoted" in first, "has the alias already" in second) == (True, True)
    assert years.get(f"/v1/models/{name}")["versions"] == [1, 2]
