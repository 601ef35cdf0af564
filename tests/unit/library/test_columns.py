"""Covariates that are columns of the frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hazegrid
from hazegrid.errors import Invalid
from tests import world
from tests.harness import geotiff

ZONE = np.array([10, 35, 20])[np.arange(world.COUNT) % 3]
SITES = (
    world.frame()
    .to_pandas()
    .assign(
        haze=world.haze(world.LON, world.LAT),
        zone=ZONE,
        pm25=30 * world.haze(world.LON, world.LAT) + 8 * (ZONE == 20),
    )
)
HOMES = pd.DataFrame({"lon": 105, "lat": 35, "haze": [0.8, 1.2, 1.2], "zone": [10, 35, 20]})
QUICK = {"kind": "kriging", "validation": [], "calibrate": False}


@pytest.fixture(scope="module")
def model():
    return hazegrid.fit(SITES, covariates=["haze", "zone"], categorical=["zone"], **QUICK)


def test_classes_are_declared_or_are_text_or_categories(model):
    assert list(model.predict(HOMES)["pm25"]) == pytest.approx([24, 36, 44], abs=0.5)
    for form in (
        lambda frame: frame.astype({"zone": "category"}),
        lambda frame: frame.assign(zone="z" + frame["zone"].astype(str)),
        lambda frame: pl.from_pandas(frame).with_columns(
            zone=pl.format("z{}", "zone").cast(pl.Categorical)
        ),
    ):
        other = hazegrid.fit(form(SITES), covariates=["haze", "zone"], **QUICK)
        assert list(other.predict(form(HOMES))["pm25"]) == pytest.approx([24, 36, 44], abs=0.5)


def test_what_places_lack_or_miswrite_is_refused(model):
    for arguments, cause in [
        ((105, 35), "Give a frame with `lon`, `lat`, haze, zone"),
        ((HOMES.drop(columns="zone"),), "lacks the columns zone"),
        ((HOMES.assign(zone=11),), "knows only 10, 20, 35"),
    ]:
        with pytest.raises(Invalid, match=cause):
            model.predict(*arguments)
    found = model.predict(HOMES.assign(haze=[None, 1, 1]))
    assert found["reason"][0] == "No value here for haze."


def test_a_column_must_describe_the_place():
    later = SITES.assign(period=2016, pm25=SITES["pm25"] + 1)
    with_gap = pd.concat([SITES.assign(haze=np.nan), later]).drop(columns="zone")
    assert hazegrid.fit(with_gap, covariates="haze", **QUICK).manifest.rows == 2 * world.COUNT
    for covariates, cause in [
        (["haze"], "haze changes from period to period"),
        (["pm25"], "pm25 cannot be a covariate"),
        (["hase"], "lacks the columns hase"),
        (["zone", "zone"], "zone more than once"),
    ]:
        with pytest.raises(Invalid, match=cause):
            hazegrid.fit(pd.concat([SITES, later.assign(haze=1)]), covariates=covariates, **QUICK)


def test_a_map_needs_a_raster_of_each_column(tmp_path):
    model = hazegrid.fit(SITES.drop(columns="zone"), covariates=["haze"], **QUICK)
    with pytest.raises(Invalid, match="a map needs a raster of haze"):
        model.map()
    (path := tmp_path / "haze.tif").write_bytes(world.haze_layer(1000))
    with pytest.raises(Invalid, match="times their attribute"):
        model.map(covariates={"haze": path})
    path.write_bytes(geotiff(world.haze(world.CELL_LON, world.CELL_LAT), size=0.1))
    cell = model.map((105, 35, 105.1, 35.1), 0.1, covariates={"haze": path})["pm25"]
    centre = HOMES[:1].assign(lon=105.05, lat=35.05, haze=world.haze(105.05, 35.05))
    assert cell.item() == pytest.approx(model.predict(centre)["pm25"][0])


def test_a_map_has_no_estimate_where_a_columns_raster_has_no_value(tmp_path):
    sites = SITES.drop(columns="zone").assign(haze=SITES["haze"].where(SITES.index % 8 > 0))
    model = hazegrid.fit(sites, covariates=["haze"], **QUICK)
    assert model.manifest.attributes[0].stand_in is not None
    western = np.where(world.CELL_LON < 105, world.haze(world.CELL_LON, world.CELL_LAT), np.nan)
    (path := tmp_path / "haze.tif").write_bytes(geotiff(western, size=0.1))
    cells = model.map((103, 35, 107, 36), 1, covariates={"haze": path})
    assert np.isfinite(cells["pm25"]).values.tolist() == [[True, True, False, False]]


def test_an_estimate_is_explained_and_the_effects_are_found(model):
    parts = model.explain(HOMES[2:])
    assert parts["adds"].sum() == pytest.approx(model.predict(HOMES)["pm25"][2])
    assert parts.set_index("name")["adds"]["zone"] == pytest.approx(8 * 2 / 3, abs=0.5)
    effects = model.effects()
    haze = effects[effects["covariate"] == "haze"]
    assert np.polyfit(haze["value"], haze["estimate"], 1)[0] == pytest.approx(30, abs=1)
    zones = effects.set_index("category")["estimate"]
    assert zones["20"] - zones["10"] == pytest.approx(8, abs=0.5)
    with pytest.raises(Invalid, match="one place to explain"):
        model.explain(HOMES)
