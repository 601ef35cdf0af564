"""Flagged readings over HTTP: kept and shown, left out of models, and ruled on by admins."""

import io

import numpy as np
import pytest
import rasterio

from tests.harness import csv, refused

IDS = [f"T{number}" for number in range(6)]
DAY = "2019-01-20"


@pytest.fixture
def town(service):
    """Six monitors 2 km apart, which read about 10 on each day of January."""
    lon, zone = 116 + np.arange(6) / 50, ["Asia/Shanghai"] * 6
    service.upload("/v1/stations/import", csv(station_id=IDS, lon=lon, lat=[40] * 6, timezone=zone))
    days = np.arange("2019-01-01", "2019-02-01", dtype="datetime64[D]").astype(str)
    service.days = np.random.default_rng(0).uniform(8, 12, (31, 6)).round(2)
    content = csv(station_id=IDS * 31, period=days.repeat(6), pm25=service.days.ravel())
    service.upload("/v1/observations/import", content)
    return service


def post(service, station, value, period=DAY):
    item = {"station_id": station, "period": period, "pm25": value}
    return service.post("/v1/observations", items=[item])


def post_hours(service, station, values, day="2019-02-01"):
    items = [
        {"station_id": station, "time": f"{day}T{hour:02}:00+08:00", "pm25": float(value)}
        for hour, value in enumerate(values)
    ]
    service.post("/v1/observations", items=items)


def shown(service, period=DAY, station="T0"):
    query = {"period": period, "incomplete": True}
    (own,) = service.get("/v1/observations", station=station, **query)["items"]
    assert own in service.get("/v1/observations", **query)["items"]
    return own


def flags(service, **query):
    items = service.get("/v1/flags", **query)["items"]
    return [(each["station_id"], each["period"], each["reason"]) for each in items]


def slv(service, period=DAY):
    return service.get("/v1/slv", lon=116, lat=40, period=period)["slv"]


@pytest.mark.parametrize(("value", "reason"), [(985, "code"), (100, "far above")])
def test_a_faulty_day_is_kept_and_shown_but_no_model_uses_it(town, name, value, reason):
    post(town, "T0", value)
    day, month = shown(town), shown(town, "2019-01")
    assert (day["pm25"], day["reported"], reason in day["flag"]) == (value, value, True)
    others = np.delete(town.days[:, 0], 19)
    assert (month["pm25"], month["flag"], month["flagged"]) == (
        pytest.approx(others.mean()),
        None,
        1,
    )
    assert month["reported"] == pytest.approx(np.append(others, value).mean())
    assert town.get("/v1/stations/T0", period=DAY)["properties"]["flag"] == day["flag"]
    assert flags(town) == flags(town, period="2019", station_id="T0") == [("T0", DAY, day["flag"])]
    assert flags(town, period="2019-02") == flags(town, station_id="T1") == []
    assert slv(town) < 12

    made = town.train(name, kind="idw", periods=[DAY], validation=[{"scheme": "station"}])
    assert (made["quality"], made["headline"]["n"]) == ({"flagged": 1, "unconfirmed": 0}, 5)
    assert any("neither fitted nor scored: 1" in warning for warning in made["warnings"])
    assert town.point(name, 116, 40, DAY)["pm25"] < 12


def test_faulty_hours_are_left_out_of_their_day(town):
    hours = np.random.default_rng(1).uniform(8, 12, (6, 24)).round(1)
    hours[0], hours[1, 5], hours[2, 4:14] = 985, 300, 11.3
    for station, values in zip(IDS, hours, strict=True):
        post_hours(town, station, values)
    stuck, spiked, flat = (shown(town, "2019-02-01", station) for station in IDS[:3])
    assert (stuck["pm25"], stuck["flag"], stuck["flagged"]) == (985, "instrument code", 24)
    assert (spiked["pm25"], spiked["flag"]) == (pytest.approx(np.delete(hours[1], 5).mean()), None)
    assert (flat["flag"], flat["flagged"]) == ("flat line", 10)
    assert town.get("/v1/slv", lon=116, lat=40, period="2019-02-01")["stations_used"] == 4

    hour = "2019-01-31T21Z"
    assert flags(town, station_id="T1", period=hour) == [("T1", hour, "far above its neighbours")]
    town.post("/v1/flags", station_id="T1", period="2019-02-01T05:00+08:00", verdict="good")
    assert shown(town, "2019-02-01", "T1")["pm25"] == pytest.approx(hours[1].mean())


def test_an_annual_mean_is_checked_against_its_neighbours(town):
    content = csv(station_id=IDS, period=[2018] * 6, pm25=[500, 48, 52, 50, 47, 55])
    town.upload("/v1/observations/import", content)
    assert flags(town) == [("T0", "2018", "far above its neighbours")]
    assert slv(town, "2018") < 55


def test_a_finding_does_not_depend_on_the_periods_asked_with_it(town):
    for day in range(18, 23):
        assert flags(town) == []
        post(town, "T0", 9.87, f"2019-01-{day}")
    assert shown(town, "2019-01-18")["flag"] == "flat line"
    assert len(flags(town)) == shown(town, "2019-01")["flagged"] == 5


def test_an_admin_rules_and_undoes(town):
    post(town, "T0", 100)
    ruling = {"station_id": "T0", "period": DAY, "verdict": "good", "note": "A fire"}
    for role in ("reader", "ingest"):
        assert town.http.post("/v1/flags", json=ruling, headers=town.key(role)).status_code == 403
    assert town.post("/v1/flags", **ruling)["note"] == "A fire"
    assert (shown(town)["flag"], slv(town)) == (None, 100)

    week = "2019-01-15..2019-01-21"
    town.post("/v1/flags", station_id="T0", period=week, verdict="bad")
    day, month = shown(town), shown(town, "2019-01")
    assert (day["pm25"], day["reported"], day["flag"]) == (100, None, "ruled bad by an admin")
    rest = pytest.approx(np.delete(town.days[:, 0], range(14, 21)).mean())
    assert (month["pm25"], month["reported"], month["ruled_bad"]) == (rest, rest, 7)
    assert flags(town, verdict="bad") == [("T0", week, "ruled bad by an admin")]

    with refused(404, f"no ruling inside 2019-01-16.*{week}"):
        town.delete("/v1/flags", station_id="T0", period="2019-01-16")
    town.delete("/v1/flags", station_id="T0", period="2019-01")
    assert flags(town) == [("T0", DAY, "far above its neighbours")]
    undone = town.get("/v1/audit", action="delete")["items"][:2]
    assert {entry["details"]["verdict"] for entry in undone} == {"good", "bad"}
    with refused(422, "not an hour with its zone"):
        town.post("/v1/flags", station_id="T0", period="2019-01-20T09:00", verdict="bad")


def test_retracting_a_day_retracts_its_hours(town):
    post_hours(town, "T0", range(24))
    assert post(town, "T0", None, "2019-02-01")["updated"] == 1
    assert town.values("2019-02-01", incomplete=True) == {}
    assert post(town, "T0", None, "2019-02-01")["unchanged"] == 1


@pytest.mark.parametrize("kind", ["auto", "kriging", "idw"])
def test_a_lone_extreme_raises_only_its_own_surroundings(service, name, kind):
    lon, lat = (each.ravel() for each in np.meshgrid(np.arange(100, 116, 2), np.arange(30, 40, 2)))
    values = np.random.default_rng(0).uniform(19, 40, 40).round(1)
    values[19] = 9000
    content = csv(station_id=range(40), lon=lon, lat=lat, period=[2015] * 40, pm25=values)
    service.upload("/v1/observations/import", content)
    assert shown(service, "2015", "19").items() >= {"flag": None, "unconfirmed": True}.items()
    assert service.get("/v1/slv", lon=106, lat=34, period=2015)["slv"] == 9000
    folds = [{"scheme": scheme, "folds": 2} for scheme in ("station", "block")]
    made = service.train(name, kind=kind, periods=["2015"], validation=folds)
    assert made["quality"] == {"flagged": 0, "unconfirmed": 1}

    there, near, far = (service.point(name, x, 34, "2015") for x in (106, 106.8, 111))
    assert there["lower"] < 30 < there["pm25"] == pytest.approx(9000)
    assert near["lower"] < near["pm25"] < 45 < 1000 < near["upper"]
    assert far["upper"] < 70

    service.post("/v1/grids", name=name, bounds=[100, 30, 114, 38], resolution=0.125)
    map_id = service.post("/v1/maps", model=name, period="2015", grid=name)["id"]
    assert "unconfirmed" in service.get(f"/v1/maps/{map_id}")["warnings"][-1]
    with rasterio.open(io.BytesIO(service.download(map_id, "tif"))) as file:
        assert np.quantile(file.read(1), 0.99) < 45
