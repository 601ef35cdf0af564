"""Covariates that places bring, or that are measured from features, in a simulated town."""

import io
import json

import numpy as np
import polars as pl
import pytest
import rasterio

from hazegrid.client import Client
from hazegrid.science.models import KINDS
from hazegrid.science.time.periods import Period
from hazegrid.workflows.alerts import watch
from tests.harness import KEY, csv, geotiff, refused
from tests.imports import READINGS, STATIONS
from tests.in_process import command, forget

COUNT = 60
IDS = [f"S{n:02}" for n in range(COUNT)]
RANDOM = np.random.default_rng(0)
LON, LAT = RANDOM.uniform([10.02, 50.02], [10.58, 50.38], (COUNT, 2)).round(4).T
TRAFFIC, IS_STREET = RANDOM.uniform(1, 10, COUNT).round(2), np.arange(COUNT) % 3 == 0
SITE = np.where(IS_STREET, "street", "park")
FOLDS = [{"scheme": "station", "folds": 3}]
PLACE, FIRST = (10.3125, 50.1875), Period.parse("2021-03-01")
VALUES = {"traffic": [2, 9, 9], "site": ["park", "park", "Street"]}
TRUE = np.array([14, 28, 34])
PARAMS = {"rf": {"trees": 20}, "sbpnn": {"optimiser": "lm"}, "bpnn": {"optimiser": "lm"}}


def add_stations(service, rows=slice(None), **columns):
    table = {"station_id": IDS, "lon": LON, "lat": LAT, "Traffic": TRAFFIC, "site": SITE} | columns
    service.upload(STATIONS, pl.DataFrame(table)[rows].write_csv().encode())


def swing(step):
    return 1 + 0.2 * np.sin(step / 2)


def add_readings(service, periods=("2021",), rows=slice(None), truth=None):
    truth = 10 + 2 * TRAFFIC + 6 * IS_STREET if truth is None else truth
    frames = [
        pl.DataFrame({"station_id": IDS, "period": str(period), "pm25": truth * swing(n) * noise})
        for n, period in enumerate(periods)
        for noise in [np.random.default_rng(n).lognormal(0, 0.01, COUNT)]
    ]
    table = pl.concat(each[rows] for each in frames)
    service.upload(READINGS, table.write_csv().encode(), timezone="UTC")


def train(service, name, **request):
    usual = {"periods": ["2021"], "covariates": ["traffic", "site"], "validation": FOLDS}
    return service.train(name, **usual | request)


def points(service, model, covariates=VALUES, period="2021", count=3, **more):
    asked = {"model": model, "period": period, "points": [PLACE] * count, "covariates": covariates}
    return service.post("/v1/predictions/points", **asked | more)


def cohort(service, model, **columns):
    table = {"id": ["a", "b", "c"], "lon": PLACE[0], "lat": PLACE[1], "period": "2021"} | columns
    done = service.upload("/v1/predictions/cohort", csv(**table), model=model)
    return done, pl.read_csv(service.http.get(done["download"]).content)


def at_stations(values, elsewhere):
    """A fine raster with each station's value in the cells around it."""
    cells = np.full((800, 1200), float(elsewhere))
    for lon, lat, value in zip(LON, LAT, values, strict=True):
        row, column = int((50.4 - lat) / 0.0005), int((lon - 10) / 0.0005)
        cells[row - 1 : row + 2, column - 1 : column + 2] = value
    return geotiff(cells, 10, 50.4, 0.0005)


@pytest.fixture
def town(service):
    add_stations(service)
    add_readings(service)
    return service


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"idw", "cnn", "lstm"}))
def test_every_kind_learns_from_attributes_with_gaps(service, name, kind):
    add_stations(
        service, Traffic=["NA", *(f"{each:.2f}".replace(".", ",") for each in TRAFFIC[1:])]
    )
    add_readings(service)
    manifest = train(service, name, kind=kind, params=PARAMS.get(kind, {}))
    assert "there is no value of traffic at 1." in " ".join(manifest["warnings"])
    assert points(service, name)["pm25"] == pytest.approx(TRUE, abs=4 if kind == "rf" else 1.5)
    gap = points(service, name, {"traffic": [None], "site": ["park"]}, count=1)
    if kind == "auto":
        assert gap["absent_covariates"] == [["traffic"]]
    else:
        assert gap["reason"] == ["No value here for traffic."]


def test_a_kind_that_needs_every_value_fills_gaps_that_are_common(service, name):
    add_stations(service, Traffic=np.where(np.arange(COUNT) % 5, TRAFFIC, -9999))
    add_readings(service)
    manifest = train(service, name, kind="kriging")
    usual = np.median(TRAFFIC[np.arange(COUNT) % 5 > 0])
    assert (manifest["stations"], manifest["attributes"][0]["stand_in"]) == (COUNT, usual)
    found = points(service, name, {"traffic": [None, usual, 1], "site": ["park", "park", None]})
    assert found["pm25"][0] == found["pm25"][1]
    assert found["absent_covariates"] == [["traffic"], [], []]
    assert found["reason"][2] == "No value here for site."


def test_all_ways_of_asking_agree(town, name, tmp_path):
    train(town, name, covariates=["*"])
    expected = points(town, name)["pm25"]
    shuffled = cohort(town, name, first="Ann", SITE=VALUES["site"], traffic=["2,0", "9", "9"])[1]
    assert shuffled["pm25"].to_list() == pytest.approx(expected, abs=1e-3)
    with Client(town.url, KEY) as client:
        lon, lat = np.array([PLACE] * 3).T
        table = pl.DataFrame(VALUES).to_dict()
        assert client.predict_points(name, "2021", lon, lat, table)["pm25"] == expected
        for traffic, site, value in zip(*VALUES.values(), expected, strict=True):
            brought = {"covariates": {"traffic": traffic, "site": site}}
            assert client.predict(name, "2021", *PLACE, **brought)["pm25"] == pytest.approx(value)
        assert client.series(name, "2021", *PLACE, **brought)["items"][0]["pm25"] == pytest.approx(
            value
        )
        client.export_version(name, tmp_path / "version.zip")
        town.empty()
        client.import_version(f"{name}-copy", tmp_path / "version.zip")
    assert points(town, f"{name}-copy")["pm25"] == expected
    asked = (
        "--lon",
        PLACE[0],
        "--lat",
        PLACE[1],
        "--covariate",
        "traffic=9",
        "--covariate",
        "site=street",
    )
    ran = command(
        "predict",
        f"{name}-copy",
        "--period",
        "2021",
        *asked,
        "--json",
        home=tmp_path,
        url=town.url,
        api_key=KEY,
    )
    assert json.loads(ran.stdout)["pm25"] == pytest.approx(value)


def test_what_a_place_lacks_or_miswrites_is_refused(town, name):
    train(town, name)
    for covariates, cause in [
        (None, "no layer for traffic, site. Give each as `covariates`"),
        ({"traffic": [1, 2, 3]}, "no layer for site"),
        ({"trafic": [1, 2, 3]}, "no covariate 'trafic'. Did you mean traffic"),
        (VALUES | {"traffic": [1, 2]}, "2 of traffic for 3 points"),
        (VALUES | {"traffic": [1, "much", 2]}, "'much' at point 2"),
        (
            VALUES | {"site": ["park", "park", "roof"]},
            "'roof' at point 3, and the model knows only",
        ),
    ]:
        with refused(422, cause):
            points(town, name, covariates)
    for _ in range(2):  # the second takes the short way
        with refused(422, "no layer for traffic, site"):
            town.point(name, *PLACE, "2021")
    with refused(422, "no layer for site. Give each as a column"):
        cohort(town, name, traffic=1)
    with refused(422, "Line 4: site is no category that the model knows. Give one of park, street"):
        cohort(town, name, traffic=1, site=["park", "", "roof"])
    with refused(422, "Line 3: traffic is not a number"):
        cohort(town, name, traffic=["1", "much", ""], site="park")


def test_an_alert_needs_a_layer_of_each(town, name):
    rule = {"places": [{"name": "Square", "lon": PLACE[0], "lat": PLACE[1]}], "threshold": 25}
    train(town, name, covariates=[])
    town.put("/v1/alert-rules/smoke", model=name, **rule)
    train(town, name, covariates=["traffic"])
    with refused(422, "no layer for traffic. An alert"):
        town.put("/v1/alert-rules/other", model=f"{name}@2", **rule)
    town.put(f"/v1/models/{name}/aliases/production", version=2)
    watch.check_due(town.storage)
    assert "no layer for traffic" in town.get("/v1/alert-rules/smoke")["last_check"]["fault"]

    town.layer("traffic", at_stations(TRAFFIC, elsewhere=9.5))
    watch.check_due(town.storage)
    [alert] = town.get("/v1/alerts")["items"]
    assert alert["latest"]["value"] == pytest.approx(town.point(name, *PLACE, "2021")["pm25"], 1e-4)


def test_a_training_refuses_unclear_attributes(town, name):
    zones = np.array([10, 20, 35])[np.arange(COUNT) % 3]
    add_stations(town, width=["closed", *map(str, range(1, COUNT))], zone=zones)
    for covariates, cause in [
        (["width"], "width is 'closed' at station S00"),
        (["trafic"], "Unknown covariate: trafic. Did you mean traffic"),
        (["road_*"], "No station's attribute matches road_"),
        (["*", "!wdth"], "!wdth leaves out nothing"),
        (["traffic", "Traffic"], "traffic more than once"),
    ]:
        with refused(422, cause):
            train(town, name, covariates=covariates)
    asked = {"kind": "kriging", "covariates": ["*", "!width", "!site"]}
    assert "list the attribute in `categorical`" in str(train(town, name, **asked)["warnings"])
    assert train(town, name, categorical=["zone"], **asked)["covariates"] == ["traffic", "zone"]
    found = points(town, f"{name}@2", {"traffic": [2, 9, 9], "zone": [20, "35", 10.0]})
    assert found["pm25"] == pytest.approx(TRUE, abs=0.5)


def test_a_map_needs_a_layer_of_each_that_agrees_with_the_stations(town, name):
    train(town, name)
    before = points(town, name)["pm25"]
    town.post("/v1/grids", name="town", bounds=[10.25, 50.125, 10.375, 50.25], resolution=0.125)
    asked = {"model": name, "period": "2021", "grid": "town"}
    with refused(422, "no layer for traffic, site. A map needs a layer of each"):
        town.post("/v1/maps", **asked)
    with refused(422, "no layer for traffic, site. A map needs"):
        town.get("/v1/predictions/box", model=name, period="2021", bbox="10,50,10.2,50.2")
    with refused(400, "no layer for traffic, site"):
        town.get(f"/v1/edr/collections/{name}/position", coords="POINT(10.3 50.2)")
    town.layer("traffic", at_stations(1000 * TRAFFIC, 9000))
    town.layer("site", at_stations(2 - IS_STREET, 1), kind="categorical")
    with refused(422, "about 1e.03 times their attribute.* use 1 for park, 2 for street"):
        town.post("/v1/maps", **asked)
    town.layer("traffic", at_stations(TRAFFIC, 9))
    town.layer("site", at_stations(1 + IS_STREET, 1), kind="categorical")
    made = town.post("/v1/maps", **asked)["maps"]["2021"]
    with rasterio.open(io.BytesIO(town.download(made, "tif"))) as file:
        assert file.read(1).item() == pytest.approx(before[1], rel=1e-5)
    assert points(town, name)["pm25"] == before
    assert points(town, name, {"traffic": [2, None, None]})["pm25"] == [*before[:2], before[1]]
    done, rows = cohort(town, name, site=VALUES["site"])
    assert done["from_layers"] == ["traffic"]
    assert rows["pm25"].to_list() == pytest.approx([before[1], *before[1:]], abs=1e-3)
    add_stations(town, slice(1), station_id=[f"new {each}" for each in IDS])
    assert town.get(f"/v1/maps/{made}")["stale"] is False
    town.layer("traffic", at_stations(TRAFFIC, 2))
    assert town.get(f"/v1/maps/{made}")["stale"] is True

    # The model's next version keeps to the attributes, and a new model takes the layers.
    assert train(town, name, kind="kriging")["from_stations"] == ["traffic", "site"]
    other = train(town, f"{name}-new", kind="kriging")
    assert [each["name"] for each in other["variables"]] == ["traffic", "site"]
    assert "list them in `from_stations`" in str(other["warnings"])
    found = points(town, f"{name}-new", {"traffic": [None, 9, 9], "site": [1, 1, 2]})
    assert found["pm25"] == pytest.approx(TRUE, abs=0.5)


def test_a_version_keeps_its_stations_values_and_reads_those_of_new_ones(service, name):
    days = [FIRST.shifted(n) for n in range(8)]
    lon, lat = [*LON[:-1], 11.1], [*LAT[:-1], 50.5]
    add_stations(service, slice(-1))
    add_readings(service, days, slice(-1))
    train(service, name, periods=[f"{days[0]}..{days[5]}"])
    for step in (2, 7):
        found = points(service, name, period=str(days[step]))
        assert found["pm25"] == pytest.approx(TRUE * swing(step), rel=0.06)
    assert found["training_inputs_changed"] is False

    add_stations(service, lon=lon, lat=lat)
    add_readings(service, days)
    checked = service.post(f"/v1/models/{name}/versions/1/check", periods=[str(days[2])])
    assert checked["rmse"] < 1
    there = {"covariates": VALUES, "period": str(days[7]), "points": [(11.1, 50.5)] * 3}
    with_new = points(service, name, **there)
    assert with_new["stations_used"] == COUNT
    assert with_new["pm25"] == pytest.approx(TRUE * swing(7), rel=0.06)

    add_stations(service, lon=lon, lat=lat, Traffic=[5.0, *TRAFFIC[1:]])
    after = points(service, name, **there)
    assert (after["pm25"], after["training_inputs_changed"]) == (with_new["pm25"], True)


def test_means_indexes_forecasts_and_sensors_use_the_values(service, name):
    days = [FIRST.shifted(n) for n in range(31)]
    add_stations(service, low_cost=np.arange(COUNT) >= 45)
    add_readings(service, days)
    asked = {"periods": [f"{days[0]}..{days[-1]}"], "stations": {"low_cost": True}, "horizon": 1}
    manifest = train(service, name, **asked)
    held_out = manifest["forecasts"]["by_lead"][0]["held_out"]
    assert held_out["rmse"] < 3  # the stations differ by 6
    mean = points(service, name, period="2021-03")["pm25"]
    assert mean == pytest.approx(TRUE * swing(np.arange(31)).mean(), rel=0.05)
    ahead = np.array(points(service, name, period="latest+1")["pm25"])
    assert ahead / ahead[0] == pytest.approx(TRUE / TRUE[0], rel=0.12)
    indexed = points(service, name, period=str(days[3]), index="us")
    assert indexed["aqi"][0]["value"] < indexed["aqi"][2]["value"]


def test_hours_beside_a_raster_with_sensors_that_have_no_attributes(service, name):
    hours = [Period.parse("2021-03-01T00Z").shifted(n) for n in range(8)]
    is_sensor = np.arange(COUNT) >= 50
    traffic = pl.Series(np.where(is_sensor, np.nan, TRAFFIC)).fill_nan(None)
    add_stations(service, low_cost=is_sensor, Traffic=traffic)
    add_readings(service, hours)
    service.layer("height", geotiff(RANDOM.uniform(0, 9, (20, 20)), 9.8, 50.7, 0.05))
    asked = {"covariates": ["traffic", "height", "site"], "stations": {"low_cost": True}}
    train(service, name, periods=[f"{hours[0]}..{hours[5]}"], **asked)
    for step in (3, 7):
        found = points(service, name, period=str(hours[step]))
        assert found["pm25"] == pytest.approx(TRUE * swing(step), rel=0.12)
    service.train(name, kind="idw", periods=[f"{hours[0]}..{hours[5]}"], validation=FOLDS)
    assert service.post(f"/v1/models/{name}/promotions", version=2)["promoted"] is False


def test_a_kind_that_looks_back_has_the_values_in_each_period(service, name):
    days = [FIRST.shifted(n) for n in range(6)]
    add_stations(service)
    add_readings(service, days)
    params = {"window": 2, "batch": 16, "epochs": 30}
    train(service, name, kind="lstm", params=params, periods=[f"{days[0]}..{days[-1]}"])
    low, middle, high = points(service, name, period=str(days[-1]))["pm25"]
    assert low + 8 < middle < high


def test_screening_and_comparing_take_attributes(town, name):
    add_stations(town, twice=2 * TRAFFIC)
    asked = {"periods": ["2021"], "covariates": ["*"]}
    screened = town.post("/v1/analyses/screening", **asked)
    assert {each["name"] for each in screened["variables"]} == {"site", "traffic", "twice"}
    asked |= {"covariates": ["tr*", "site"], "validation": FOLDS}
    rows = town.post("/v1/analyses/comparison", kinds=["kriging"], **asked)["rows"]
    assert [each["validation"][0]["rmse"] < 1 for each in rows] == [True, False]
    manifest = train(town, name, kind="kriging", covariates=["*"], screen=True)
    assert len(manifest["attributes"]) < 3
    found = points(town, name, VALUES | {"twice": [4, 18, 18]})["pm25"]
    assert found[1] - found[0] == pytest.approx(14, abs=2)


def roads(*longitudes):
    lines = [{"type": "LineString", "coordinates": [[x, 49], [x, 51]]} for x in longitudes]
    members = [{"type": "Feature", "geometry": each, "properties": {"lanes": 2}} for each in lines]
    return json.dumps({"type": "FeatureCollection", "features": members}).encode()


def test_a_model_measures_features_by_itself_and_keeps_them(service, name, tmp_path):
    km_a_degree = 71.4  # along the parallel 50.19
    add_stations(service)
    add_readings(service, truth=40 - np.abs(LON - 10.25) * km_a_degree)
    service.upload("/v1/features", roads(10.25), set="roads")
    names = ["roads.distance", "roads.length_2_30km", "roads.lanes_500km"]
    manifest = train(service, name, kind="kriging", covariates=names)
    assert manifest["covariates"][1:3] == ["roads.length_2km", "roads.length_30km"]
    value = service.point(name, *PLACE, "2021")["pm25"]
    assert value == pytest.approx(40 - 0.0625 * km_a_degree, abs=0.3)
    assert cohort(service, name)[1]["pm25"].to_list() == pytest.approx([value] * 3, abs=1e-3)
    service.post("/v1/grids", name="town", bounds=[10.25, 50.125, 10.375, 50.25], resolution=0.125)
    made = service.post("/v1/maps", model=name, period="2021", grid="town")["maps"]["2021"]
    with rasterio.open(io.BytesIO(service.download(made, "tif"))) as file:
        assert file.read(1).item() == pytest.approx(value, rel=1e-5)
    with refused(422, "finds roads.distance at each place itself"):
        points(service, name, {"roads.distance": [1, 2, 3]})
    for covariate, cause in [
        ("rails.distance", "no feature set"),
        ("roads.cars_1km", "no property"),
    ]:
        with refused(422, cause):
            train(service, name, covariates=[covariate])

    assert points(service, name, None)["training_inputs_changed"] is False
    service.upload("/v1/features", roads(10.5), set="roads")
    found = points(service, name, None)
    assert (found["pm25"][0], found["training_inputs_changed"]) == (pytest.approx(value), True)
    exported = service.http.get(f"/v1/models/{name}/versions/1/export").content
    service.empty()
    forget()
    service.upload(f"/v1/models/{name}-copy/import", exported)
    assert service.point(f"{name}-copy", *PLACE, "2021")["pm25"] == pytest.approx(value)
