"""Every kind through the same routes, and what is particular to some."""

import html
import io
import re

import numpy as np
import pytest
import rasterio

from hazegrid.science.models import KINDS
from tests import world
from tests.harness import ROOT, SHARED, geotiff, needs_shared, refused

ON_A_LAYER = {"target": "satellite", "grid": "land"}
SMALL_CNN = ON_A_LAYER | {
    "n": 2,
    "channels": [8, 8, 8, 8],
    "hidden": 16,
    "steps": 80,
    "tiles": 4,
    "learning_rate": 0.03,
}
PARAMS = {
    "cnn": SMALL_CNN,
    "lstm": {"window": 1, "batch": 16, "epochs": 20},
    "rf": {"trees": 10},
    "sbpnn": {"optimiser": "lm"},
    "bpnn": {"optimiser": "lm"},
}
# The highest RMSE in held-out blocks, and of the map against the true field. No constant does
# better than 8.1 in either. Nor does idw in blocks, since half of the network is then hidden.
MOST_RMSE = {
    "auto": (0.8, 0.4),
    "gp": (0.8, 0.4),
    "kriging": (1.4, 0.6),
    "sbpnn": (3, 0.6),
    "bpnn": (2, 0.6),
    "gwr": (3, 0.8),
    "sar": (6.5, 3),
    "lstm": (7.5, 4),
    "cnn": (6.5, 5),
    "rf": (6.5, 5.5),
    "idw": (11, 4.2),
}
METHODS = {
    "auto": "was a Gaussian process on a logarithmic scale",
    "gp": "was a Gaussian process over space and covariates",
    "kriging": "was kriging (Matheron 1963) with a variogram of exponential shape.",
    "sbpnn": "neural network with a spatial lag of the readings (Wang et al. 2019).",
    "bpnn": "was a back-propagation neural network (Wang et al. 2019).",
    "gwr": "was geographically weighted regression",
    "sar": "was a spatial regression in its lag form",
    "lstm": "was a long short-term memory network",
    "cnn": "was a convolutional neural network",
    "rf": "was a random forest of 10 trees (Yang et al. 2024).",
    "idw": "of the nearest stations (k = 3).",
}


def methods_paragraph(service, manifest):
    """From the version's report, which must list just the works that the paragraph cites."""
    path = f"/v1/models/{manifest['model']}/versions/{manifest['version']}/report"
    report = html.unescape(service.http.get(path).raise_for_status().text)
    paragraph = re.search("Methods</h2>\n<p>(.*)</p>", report)[1]
    listed = re.findall(r"<li><small>(\w+).*?\((\d{4})\)", report)
    assert sorted(listed) == sorted(set(re.findall(r"\(([A-Z]\w+)[^()]* (\d{4})\)", paragraph)))
    return paragraph


@pytest.fixture
def satellite(loaded):
    cells = geotiff(world.truth(world.CELL_LON, world.CELL_LAT), size=0.1)
    loaded.layer("satellite", cells, period="2015", unit="µg/m³")
    return loaded


@pytest.mark.parametrize("kind", KINDS)
def test_trains_and_maps_with_intervals(satellite, name, kind):
    request = {
        "kind": kind,
        "periods": ["2015"],
        "covariates": ["haze"],
        "params": PARAMS.get(kind, {}),
    }
    manifest = satellite.train(name, **request, validation=[{"scheme": "block", "folds": 2}])
    most_held_out, most_mapped = MOST_RMSE[kind]
    assert manifest["validation"][0]["rmse"] < most_held_out
    made = satellite.post("/v1/maps", model=name, period="2015", grid="land")
    with rasterio.open(io.BytesIO(satellite.download(made["id"], "tif"))) as file:
        cell = dict(zip(file.descriptions, next(file.sample([(104.125, 35.625)])), strict=True))
        mapped = file.read(1)
        truth = world.truth(*map(np.array, file.xy(*np.nonzero(np.isfinite(mapped)))))
    errors, best_constant = mapped[np.isfinite(mapped)] - truth, truth.std()
    assert np.sqrt(np.mean(errors**2)) < most_mapped < best_constant
    point = satellite.point(name, 104.125, 35.625, "2015")
    assert list(cell)[:4] == ["pm25", "lower", "upper", "applicable"]
    found = point | point["bands"] | {"error_scale": cell["error_scale"]}
    assert cell == pytest.approx({band: float(found[band]) for band in cell}, rel=1e-5)
    assert point["lower"] < point["pm25"] < point["upper"]
    assert METHODS[kind] in methods_paragraph(satellite, manifest)


def test_the_kind_in_the_manual_has_a_report(loaded, name, monkeypatch):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/contributing.md").read_text(), re.S
    )
    exec(code, module := {"__name__": __name__})
    monkeypatch.setitem(KINDS, "offset", module["Offset"])
    manifest = loaded.train(name, kind="offset", periods=["2015"])
    assert "was the SLV of 3 stations (Shepard 1968), plus" in methods_paragraph(loaded, manifest)
    monkeypatch.delattr(module["Offset"], "method")
    assert "The method was Hazegrid's model kind offset." in methods_paragraph(loaded, manifest)


@needs_shared
@pytest.mark.parametrize("kind", ["auto", "gp"])
def test_the_best_kinds_explain_north_china_far_from_its_stations(service, name, kind):
    service.upload("/v1/stations/import", SHARED / "china/stations.csv")
    service.upload("/v1/observations/import", SHARED / "china/pm25_annual.csv")
    for variable in (covariates := ["aod", "elevation"]):
        service.layer(variable, SHARED / f"china/layers/{variable}.tif")
    (scores,) = service.train(
        name,
        kind=kind,
        periods=["2015"],
        covariates=covariates,
        stations={"attributes": {"division": "North"}},
        validation=[{"scheme": "block", "folds": 3}],
        calibrate=False,
    )["validation"]
    # Both reach 0.63. A constant has 0 at best, and so has idw.
    assert scores["n"] == 153
    assert scores["r2"] > 0.58


def test_auto_is_the_default_and_needs_30_stations_and_no_covariate(loaded, name):
    world.add_readings(loaded, 2016, world.pm25()[:30])
    manifest = loaded.train(name, periods=["2016"])
    candidates = manifest["fitted"]["candidates"]
    assert (manifest["kind"], manifest["stations"]) == ("auto", 30)
    assert sum(each["weight"] for each in candidates) == pytest.approx(1)
    assert loaded.point(name, 105, 35, "2016")["upper"] > 0


def test_a_grid_kind_answers_with_its_cell_and_reports_accuracy(satellite, name):
    manifest = satellite.train(
        name, kind="cnn", periods=["2015"], covariates=["haze"], params=SMALL_CNN
    )
    random, block = manifest["validation"]
    assert [(each["scheme"], each["holdout"]) for each in (random, block)] == [
        ("sample", 0.1),
        ("block", 0.1),
    ]
    matrix = np.array(random["confusion_matrix"])
    assert (matrix.shape, matrix.sum(), random["accuracy"]) == ((11, 11), 102, matrix.trace() / 102)
    assert random["accuracy"] > random["majority_accuracy"]
    points = [[104.01, 35.51], [104.24, 35.74], [104.26, 35.74], [99, 35]]
    found = satellite.post("/v1/predictions/points", model=name, period="2015", points=points)
    first, same_cell, next_cell, outside = found["pm25"]
    assert (first == same_cell != next_cell, outside) == (True, None)
    assert "outside the grid" in found["reason"][3]
    assert found["bands"]["class"][0] == first // 10 + 1


@pytest.mark.parametrize("kind", ["gwr", "rf"])
def test_a_layer_as_the_target_of_a_station_kind(satellite, name, kind):
    request = {
        "kind": kind,
        "periods": ["2015"],
        "covariates": ["haze"],
        "validation": [{"scheme": "sample", "holdout": 0.2}],
    }
    manifest = satellite.train(name, **request, params=PARAMS.get(kind, {}) | ON_A_LAYER)
    assert (manifest["rows"], manifest["stations"]) == (32 * 32, 0)
    assert (
        manifest["validation"][0]["accuracy"] > 1.3 * manifest["validation"][0]["majority_accuracy"]
    )
    assert satellite.point(name, 105, 35, "2015")["nearest_station_km"] is None
    for params, cause in (
        ({"target": "haze", "grid": "land"}, "cannot be a covariate"),
        ({"target": "satellite"}, "go together"),
    ):
        with refused(422, cause):
            satellite.train(name, **request, params=params)


def test_an_lstm_sees_a_window_and_with_a_lead_forecasts(loaded, name):
    for year in (2016, 2017, 2019):
        world.add_readings(loaded, year, world.pm25(seed=year))
    request = {
        "kind": "lstm",
        "covariates": ["haze"],
        "validation": [{"scheme": "station", "folds": 2}],
        "calibrate": False,
    }
    with refused(422, "window of 3 consecutive periods"):
        loaded.train(name, **request, periods=["2016", "2017", "2019"])
    params = {"window": 2, "lead": 1, "epochs": 5}
    manifest = loaded.train(name, **request, periods=["2015..2017", "2019"], params=params)
    assert set(loaded.held_out(manifest)["period"]) == {2017}
    forecast = loaded.point(name, 105, 35, "latest")
    assert (forecast["period"], forecast["period_trained"], forecast["stations_used"]) == (
        "2018",
        False,
        120,
    )
    with refused(422, "Too little data for 2018"):
        loaded.point(name, 105, 35, "2019")


def test_screening_leaves_a_covariate_out_of_the_version(loaded, name):
    loaded.layer("noise", geotiff(np.random.default_rng(0).normal(size=(100, 90)), size=0.1))
    manifest = loaded.train(
        name, kind="sar", periods=["2015"], covariates=["noise", "haze"], screen=True
    )
    assert {each["name"]: each["selected"] for each in manifest["screening"]} == {
        "noise": False,
        "haze": True,
    }
    assert list(manifest["fitted"]["coefficients"]) == ["haze", "intercept"]
    assert loaded.point(name, 109.5, 35, "2015")["pm25"] > 0  # beyond the noise


@pytest.mark.parametrize("kind", ["kriging", "gp", "sar", "idw"])
def test_a_series_equals_its_points(loaded, name, kind):
    world.add_days(loaded, 14, first="2015-03-01")
    request = {"covariates": ["haze"], "validation": [{"scheme": "station", "folds": 2}]}
    loaded.train(name, kind=kind, periods=["2015-03-01..2015-03-11"], **request)
    place = {"model": name, "lon": 104.3, "lat": 35.2}
    steps = loaded.get("/v1/predictions/series", **place, period="2015-03-01..2015-03-14")["items"]
    assert [step["period_trained"] for step in steps] == [True] * 11 + [False] * 3
    for step in steps:
        point = loaded.point(name, 104.3, 35.2, step["period"])
        for band in ("pm25", "lower", "upper", "applicable"):
            assert step[band] == pytest.approx(point[band], abs=1e-4)
    if kind != "idw":  # beyond the covariate
        outside = loaded.get("/v1/predictions/series", **place | {"lon": 80})["items"]
        assert {step["reason"] for step in outside} == {"No value here for haze."}
