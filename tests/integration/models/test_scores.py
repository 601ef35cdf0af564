"""What a version says of its own skill, whichever release stored it."""

import json

import numpy as np
import pytest

from tests import world

BY_TIME = [{"scheme": "time"}]


def without_r2_within(stored):
    if isinstance(stored, dict):
        return {key: without_r2_within(each) for key, each in stored.items() if key != "r2_within"}
    return [without_r2_within(each) for each in stored] if isinstance(stored, list) else stored


@pytest.mark.parametrize("validation", [BY_TIME, [{"scheme": "block", "holdout": 0.3}]])
def test_a_version_that_only_tells_periods_apart_says_so(loaded, name, validation):
    noise = np.random.default_rng(0).normal(0, 3, (2, world.COUNT))
    world.add_readings(loaded, 2016, 20 + noise[0])
    world.add_readings(loaded, 2017, 60 + noise[1])
    made = loaded.train(name, kind="idw", periods=["2016", "2017"], validation=validation)
    headline = made["headline"]
    assert headline["r2"] > 0.9
    assert headline["r2_within"] == headline["idw"]["r2_within"] < 0
    assert made["warnings"][0].startswith("Within a period, the version is no better than a const")
    assert any("same period" in each for each in made["warnings"]) == (validation == BY_TIME)

    older = without_r2_within(made) | {"warnings": []}
    loaded.sql("UPDATE versions SET manifest = %s", json.dumps(older))
    read = loaded.get(f"/v1/models/{name}/versions/1")
    (listed,) = loaded.get(f"/v1/models/{name}/versions")["items"]
    assert (listed["headline"], listed["warnings"]) == (read["headline"], read["warnings"])
    assert read["warnings"] == made["warnings"]
    for then, now in ((headline, read["headline"]), (made["validation"][0], read["validation"][0])):
        assert now["r2_within"] == pytest.approx(then["r2_within"])
        assert now["idw"]["r2_within"] == pytest.approx(then["idw"]["r2_within"])


def test_only_a_version_that_is_no_better_than_a_constant_says_so(loaded, name):
    world.add_readings(loaded, 2016, np.random.default_rng(0).normal(30, 3, world.COUNT))
    skilled = loaded.train(name, kind="kriging", periods=["2015"], covariates=["haze"])
    unskilled = loaded.train(name, kind="idw", periods=["2016"])
    assert (skilled["headline"]["r2_within"], skilled["warnings"]) == (None, [])
    assert unskilled["warnings"][0].startswith("The version is no better than a constant")


def test_a_version_whose_intervals_fall_short_says_so(loaded, name):
    noise = np.random.default_rng(0).normal(0, 8, world.COUNT)
    world.add_readings(loaded, 2016, world.pm25() + 20 + noise)
    made = loaded.train(
        name, kind="kriging", periods=["2015", "2016"], covariates=["haze"], validation=BY_TIME
    )
    short = f"held only {made['validation'][0]['coverage']:.0%} of the readings held out by time"
    assert any(short in warning for warning in made["warnings"])
