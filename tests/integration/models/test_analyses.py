import numpy as np
import pytest

from tests import world
from tests.harness import geotiff, refused
from tests.integration.models.test_kinds import SMALL_CNN

DATA = {"periods": ["2015"], "covariates": ["haze"]}
FOLDS = [{"scheme": "attribute", "attribute": "group"}]


def test_screening(loaded):
    loaded.layer("twin", world.haze_layer(2))
    loaded.layer("side", geotiff(world.CELL_LON > 105, size=0.1), kind="categorical")
    found = loaded.post(
        "/v1/analyses/screening", periods=["2015"], covariates=["haze", "twin", "side"]
    )
    haze, twin, side = found["variables"]
    assert [each["selected"] for each in found["variables"]] == [True, False, True]
    assert (twin["vif"] > 1e6, side["pearson"], found["risk"]["side"]["strata"]) == (
        True,
        None,
        [0, 1],
    )
    assert haze["pearson"] == pytest.approx(
        np.corrcoef(world.haze(world.LON, world.LAT), world.pm25())[0, 1], abs=0.01
    )
    assert len(found["interaction"]) == len(found["ecological"]) == 3


def test_a_sweep_gives_what_training_each_value_would(loaded, name):
    table = loaded.post(
        "/v1/analyses/sweep",
        kind="idw",
        parameter="k",
        values=[1, 3, 30],
        periods=["2015"],
        validation=FOLDS,
    )
    assert [row["value"] for row in table["rows"]] == [1, 3, 30]
    trained = loaded.train(name, kind="idw", params={"k": 30}, periods=["2015"], validation=FOLDS)[
        "validation"
    ][0]
    swept = table["rows"][2]["validation"][0]
    assert (swept["rmse"], swept["fitting"]) == (trained["rmse"], trained["fitting"])
    assert table["best"] == "k = 3"
    with refused(422, "params.hidden"):
        loaded.post("/v1/analyses/sweep", kind="sbpnn", parameter="hidden", values=[7, 0], **DATA)


def test_a_comparison_scores_everyone_on_the_same_rows(loaded):
    loaded.layer("haze", geotiff(world.haze(world.CELL_LON, world.CELL_LAT)[:, :70], size=0.1))
    kinds = ["kriging", {"kind": "sar", "params": {"form": "ols"}, "name": "plain"}]
    table = loaded.post("/v1/analyses/comparison", kinds=kinds, validation=FOLDS, **DATA)
    assert [row["name"] for row in table["rows"]] == ["kriging", "plain", "idw"]
    scores = [row["validation"][0] for row in table["rows"]]
    assert {each["n"] for each in scores} == {(world.LON <= 107).sum()}
    assert {each["idw"]["rmse"] for each in scores} == {scores[2]["rmse"]}


def test_influence_ranks_the_factors_beside_the_baselines(loaded):
    loaded.layer(
        "satellite",
        geotiff(40 * world.haze(world.CELL_LON, world.CELL_LAT), size=0.1),
        period="2015",
    )
    loaded.layer("noise", geotiff(np.random.default_rng(0).normal(size=(100, 100)), size=0.1))
    table = loaded.post(
        "/v1/analyses/influence", periods=["2015"], covariates=["haze", "noise"], params=SMALL_CNN
    )
    rows = {row["name"]: row["validation"] for row in table["rows"]}
    assert list(rows) == ["cnn: haze + noise", "cnn: haze", "cnn: noise", "gwr: haze + noise"]
    for telling, idle in zip(rows["cnn: haze"], rows["cnn: noise"], strict=True):
        assert telling["accuracy"] > idle["accuracy"] + 0.3
        assert telling["interpolation_accuracy"] == idle["interpolation_accuracy"] > 0
