import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests import world
from tests.harness import geotiff, refused

QUICK = {"periods": ["2015"], "covariates": ["haze"], "validation": [], "calibrate": False}
FOREST = {"kind": "rf", "params": {"trees": 10}, **QUICK}


def test_the_default_validation_and_what_a_version_holds(loaded, name):
    manifest = loaded.train(
        name, kind="sbpnn", periods=["2015"], covariates=["haze"], params={"optimiser": "lm"}
    )
    station, block = manifest["validation"]
    assert (station["scheme"], block["scheme"], manifest["headline"]["scheme"]) == (
        "station",
        "block",
        "block",
    )
    assert (block["n"], len(block["by_fold"]), manifest["warnings"]) == (world.COUNT, 10, [])
    assert block["r2"] > 0.9 > block["idw"]["r2"]
    rows = loaded.held_out(manifest, validation=1)
    assert ((rows["predicted"] - rows["observed"]) ** 2).mean() ** 0.5 == pytest.approx(
        block["rmse"]
    )
    assert sorted(rows["station_id"]) == world.IDS
    folder = loaded.home / "models_store" / name / "1"
    assert json.loads((folder / "manifest.json").read_text()) == manifest
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors", ".parquet"}


def test_every_scheme_in_the_order_asked(loaded, name):
    world.add_readings(loaded, 2016, world.pm25(1.5))
    schemes = [
        {"scheme": "time"},
        {"scheme": "attribute", "attribute": "group"},
        {"scheme": "buffer", "folds": 5},
        {"scheme": "sample", "holdout": 0.1},
    ]
    manifest = loaded.train(name, kind="idw", periods=["2015..2016"], validation=schemes)
    found = [(each["scheme"], each["n"], len(each["by_fold"])) for each in manifest["validation"]]
    assert found == [("time", 240, 2), ("attribute", 240, 4), ("buffer", 240, 5), ("sample", 24, 1)]
    assert manifest["headline"]["scheme"] == "block"  # from the calibration
    assert [each["stations"] for each in manifest["network"]] == [120, 120]


def test_a_version_that_loses_to_idw_says_so(loaded, name):
    loaded.layer("noise", geotiff(np.random.default_rng(0).normal(size=(100, 100)), size=0.1))
    manifest = loaded.train(
        name, kind="rf", periods=["2015"], covariates=["noise"], params={"trees": 10}
    )
    assert manifest["headline"]["loses_to_idw"]
    assert any("loses to idw by block" in warning for warning in manifest["warnings"])


def test_aliases_and_retraining(loaded, name):
    loaded.train(name, **FOREST | {"seed": 5})
    assert loaded.post(f"/v1/models/{name}/retrain", params={"slv": True})["version"] == 2
    second = loaded.get(f"/v1/models/{name}/versions/2")
    assert (second["seed"], second["params"]["trees"], second["params"]["slv"]) == (5, 10, True)
    assert loaded.point(name, 105, 35, "2015")["version"] == 1
    loaded.put(f"/v1/models/{name}/aliases/production", version=2)
    assert [
        loaded.point(name + at, 105, 35, "2015")["version"] for at in ("", "@1", "@production")
    ] == [2, 1, 2]
    with refused(404, "no version or alias '9'"):
        loaded.put(f"/v1/models/{name}/aliases/production", version=9)
    with refused(409, "is production"):
        loaded.delete(f"/v1/models/{name}/versions/2")
    loaded.delete(f"/v1/models/{name}/versions/1")
    assert [each["version"] for each in loaded.get(f"/v1/models/{name}/versions")["items"]] == [2]
    loaded.delete(f"/v1/models/{name}")
    assert (
        loaded.train(name, **FOREST)["version"]
        == loaded.point(name, 105, 35, "2015")["version"]
        == 3
    )


def test_reuse_needs_the_same_request_and_inputs(loaded, name):
    def version(**changes):
        return loaded.post(f"/v1/models/{name}/versions", reuse=True, **FOREST | changes)["version"]

    assert [version(), version(), version(seed=1)] == [1, 1, 2]
    world.add_readings(loaded, 2016, world.pm25())
    loaded.layer("haze", world.haze_layer())
    assert version() == 1
    world.add_readings(loaded, 2015, [99.0])
    assert version() == 3
    loaded.layer("haze", world.haze_layer(2))
    assert version() == 4


def test_points_in_order_with_reasons(loaded, name):
    loaded.train(name, **FOREST)
    found = loaded.post(
        "/v1/predictions/points", model=name, period="2015", points=[[0, 0], [105, 35]]
    )
    single = loaded.point(name, 105, 35, "2015")
    assert found["pm25"] == [None, single["pm25"]]
    assert found["reason"] == ["No value here for haze.", None]
    assert (
        found["nearest_station_km"][1]
        == loaded.get("/v1/slv", lon=105, lat=35, period=2015)["neighbours"][0]["distance_km"]
    )


def test_other_periods_use_current_data(loaded, name):
    loaded.train(name, kind="idw", **QUICK)
    this_year = str((datetime.now(UTC) + timedelta(2)).year)  # not ended in any zone
    world.add_readings(loaded, 2016, [20.0] * 60)
    world.add_readings(loaded, this_year, [30.0] * 59)
    found = loaded.point(name, 105, 35, "latest")
    assert [
        found[k] for k in ("period", "pm25", "period_trained", "stations_used", "provisional")
    ] == ["2016", 20, False, 60, False]
    with refused(422, "59 of the stations.*half its usual 120"):
        loaded.point(name, 105, 35, this_year)
    world.add_readings(loaded, this_year, [40.0] * 61)
    found = loaded.point(name, 105, 35, "latest")
    assert (found["period"], found["pm25"], found["provisional"]) == (this_year, 40, True)
    with refused(422, "trained on years, and 2015-03 is a month"):
        loaded.point(name, 105, 35, "2015-03")


def test_a_model_without_a_dated_input_has_one_period(loaded, name):
    world.add_readings(loaded, 2016, world.pm25(0.7))
    loaded.train(name, **FOREST)
    with refused(422, "varies by period"):
        loaded.point(name, 105, 35, "2016")
    assert loaded.point(name, 105, 35, "latest")["period"] == "2015"
    with refused(422, "varies by period"):
        loaded.train(name, **FOREST | {"periods": ["2015", "2016"]})


def test_prediction_never_falls_back_to_a_coarser_source(loaded, name):
    loaded.layer("haze", world.haze_layer(), period="2015")
    loaded.train(name, **FOREST)
    with refused(422, "haze has only timeless, which is coarser"):
        loaded.point(name, 105, 35, "2016")
    loaded.layer("haze", world.haze_layer(0.7), period="2016")
    assert (
        loaded.point(name, 106, 35, "latest")["pm25"] < loaded.point(name, 106, 35, "2015")["pm25"]
    )
    with refused(409, f"needed by {name}@1"):
        loaded.delete("/v1/layers/haze", period="2015")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"covariates": ["aod"]}, "Unknown covariate: aod.*haze"),
        ({"periods": ["2015", "2016", "2017"]}, r"no data for 2017"),
        ({"periods": ["2016"]}, "Too few stations.*there are 4"),
        ({"kind": "magic"}, "Unknown model kind"),
        ({"params": {"tress": 3}}, "params.tress"),
        ({"covariates": []}, "no inputs"),
        ({"validation": [{"scheme": "attribute", "attribute": "zone"}]}, "attribute 'zone'.*group"),
        ({"validation": [{"scheme": "time"}]}, "two or more periods"),
        ({"covariate": []}, "covariate: Unknown field"),
    ],
)
def test_a_refused_training_leaves_no_model(loaded, changes, cause):
    world.add_readings(loaded, 2016, [20.0] * 4)
    with refused(422, cause):
        loaded.train("never", **FOREST | changes)
    assert loaded.get("/v1/models")["items"] == []
    assert not (loaded.home / "models_store/never").exists()


def test_a_damaged_file_is_never_served(loaded, name):
    loaded.train(name, **FOREST)
    path = loaded.home / "models_store" / name / "1/state.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    with refused(500, "damaged"):
        loaded.point(name, 105, 35, "2015")


def test_a_station_id_is_no_formula_in_a_download(loaded, name):
    loaded.upload("/v1/stations/import", b"station_id,lon,lat\n=1+1,105,35\n")
    loaded.post("/v1/observations", items=[{"station_id": "=1+1", "period": "2015", "pm25": 30}])
    assert (
        "'=1+1" in loaded.held_out(loaded.train(name, kind="idw", periods=["2015"]))["station_id"]
    )
