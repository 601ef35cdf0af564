import io

import numpy as np
import pytest
import rasterio

from tests import world
from tests.harness import geotiff, refused

KRIGING = {"kind": "kriging", "periods": ["2015"]}


def test_intervals_widen_with_distance_and_with_their_level(loaded, name):
    manifest = loaded.train(name, kind="idw", periods=["2015"])
    assert manifest["headline"]["coverage"] == pytest.approx(0.9, abs=0.06)
    assert sum(band["n"] for band in manifest["by_distance"]) == 2 * world.COUNT
    rows = loaded.held_out(manifest, validation=1)
    assert (
        rows["observed"].is_between(rows["lower"], rows["upper"]).mean()
        == manifest["validation"][1]["coverage"]
    )

    def ask(lon, **query):
        return loaded.get(
            "/v1/predictions/point", model=name, period=2015, lon=lon, lat=world.LAT[0], **query
        )

    near, far = ask(world.LON[0]), ask(115)
    assert (far["upper"] - far["lower"]) / (near["upper"] - near["lower"]) > 2
    assert (near["applicable"], far["applicable"]) == (True, False)
    assert ask(115, level=0.5)["upper"] < far["upper"]
    assert ask(115, threshold=far["upper"])["probability_above"] == pytest.approx(0.05)
    assert ask(115, standard="cn-2012-2")["threshold"] == 35


def test_without_calibration_there_are_no_intervals_and_the_version_says_so(loaded, name):
    manifest = loaded.train(name, **KRIGING, validation=[], calibrate=False)
    assert "no intervals" in manifest["warnings"][1]
    assert loaded.point(name, 105, 35, "2015")["lower"] is None


def test_intervals_stretch_in_a_period_that_is_harder(loaded, name):
    loaded.train(name, **KRIGING)
    world.add_readings(loaded, 2016, world.pm25(seed=2))
    world.add_readings(
        loaded, 2017, world.pm25() + np.random.default_rng(0).choice([-15, 15], world.COUNT) + 10
    )
    usual, alike, harder = (
        p["upper"] - p["lower"]
        for p in (loaded.point(name, 105, 35, y) for y in (2015, 2016, 2017))
    )
    assert alike == pytest.approx(usual, rel=0.2)
    assert harder > 2.5 * usual


def test_unfamiliar_covariates_are_marked_and_counted(loaded, name):
    haze = world.haze(world.CELL_LON, world.CELL_LAT)
    loaded.layer("haze", geotiff(np.hstack([haze, haze + 10]), size=0.1))
    loaded.layer("people", geotiff([[3, 1]], size=10), unit="count")
    loaded.layer("noise", geotiff(np.random.default_rng(0).normal(size=(10, 20))))
    manifest = loaded.train(name, **KRIGING, covariates=["noise", "haze"], grid="land")
    assert (manifest["headline"]["scheme"], len(manifest["validation"])) == ("map", 3)
    first, second = manifest["importance"]
    assert (first["name"], first["rmse_increase"] > 5 > second["rmse_increase"]) == ("haze", True)
    loaded.post("/v1/grids", name="wide", bounds=[100, 30, 115, 40], resolution=0.5)
    made = loaded.post("/v1/maps", model=name, period="2015", grid="wide")
    total = loaded.get(f"/v1/maps/{made['id']}/exceedance", threshold=35, population="people")[
        "total"
    ]
    assert (
        total["area_share_inapplicable"],
        total["population_share_inapplicable"],
    ) == pytest.approx((0.4, 0.23), abs=0.08)


def test_regional_intervals_know_that_errors_are_shared(loaded, name):
    loaded.layer("people", geotiff(np.full((10, 10), 100)), unit="count")
    world.add_readings(loaded, 2016, world.pm25()[:50])
    loaded.train(name, kind="kriging", periods=["2016"])
    made = loaded.post("/v1/maps", model=name, period="2016", grid="land", threshold=35)
    with rasterio.open(io.BytesIO(loaded.download(made["id"], "tif"))) as file:
        bands = {
            band: cells[np.isfinite(cells)]
            for band, cells in zip(file.descriptions, file.read(), strict=True)
        }
    assert (bands["probability_above"][bands["lower"] > 35] > 0.95).all()
    found = loaded.get(
        f"/v1/maps/{made['id']}/exceedance", threshold=35, regions="halves", population="people"
    )
    total, inside = found["total"], (abs(world.CELL_LON - 105) < 4) & (abs(world.CELL_LAT - 35) < 4)
    truth = world.truth(world.CELL_LON, world.CELL_LAT)[inside]
    for figure, true in (("mean", truth.mean()), ("population_share_above", (truth > 35).mean())):
        low, high = total[f"{figure}_interval"]
        assert low < total[f"{figure}_expected"] < high
        assert abs(true - total[f"{figure}_expected"]) < high - low
    width, cell_width = np.ptp(total["mean_interval"]), (bands["upper"] - bands["lower"]).mean()
    assert 3 * cell_width / len(bands["pm25"]) ** 0.5 < width < cell_width / 2
    assert all(np.ptp(region["mean_interval"]) > width for region in found["regions"])


def test_new_monitors_go_where_people_are_and_stations_are_not(loaded, name):
    in_the_west = [
        {"station_id": s, "period": 2016, "pm25": v}
        for s, lon, v in zip(world.IDS, world.LON, world.pm25(), strict=True)
        if lon < 105
    ]
    loaded.post("/v1/observations", items=in_the_west)
    loaded.layer(
        "people",
        geotiff([[1000], [1]], transform=rasterio.Affine(10, 0, 100, 0, -5, 40)),
        unit="count",
    )
    loaded.train(name, kind="kriging", periods=["2016"])
    made = loaded.post("/v1/maps", model=name, period="2016", grid="land")
    sites = loaded.post("/v1/analyses/sites", map=made["id"], population="people", count=3)["sites"]
    assert all(site["lon"] > 105 and site["lat"] > 35 for site in sites)
    assert (
        0.1
        < sites[0]["variance_removed"]
        < sites[1]["variance_removed"]
        < sites[2]["variance_removed"]
        < 1
    )
    with refused(404, "no map"):
        loaded.post("/v1/analyses/sites", map="none")
