"""Monitors that open and close, what a version leaves out, and smoke in a version's new days."""

import io

import numpy as np
import pytest
import rasterio
import shapely

from tests import world
from tests.harness import csv, geojson, refused

TRAINED, NEW = "2015-01-01..2015-01-20", "2015-01-21"
QUICK = {"periods": [TRAINED], "validation": [{"scheme": "block", "folds": 2}]}
HOLE = 111.5, 35.0
FIRST = float(world.LON[0]), float(world.LAT[0])


@pytest.fixture
def days(loaded):
    loaded.days = world.add_days(loaded, 21)
    return loaded


def add(service, station, place, value, period=NEW, **attributes):
    about = {name: [each] for name, each in attributes.items()}
    content = csv(station_id=[station], lon=[place[0]], lat=[place[1]], **about)
    service.upload("/v1/stations/import", content)
    send(service, station, value, period)


def send(service, station, value, period=NEW):
    items = [{"station_id": station, "period": period, "pm25": value}]
    service.post("/v1/observations", items=items)


def left_out(service, model, **query):
    items = service.get("/v1/flags", model=model, **query)["items"]
    return [(each["station_id"], each["period"], each["pm25"], each["reason"]) for each in items]


def map_of(service, model, period=NEW):
    made = service.post("/v1/maps", model=model, period=period, grid="land")
    return service.get(f"/v1/maps/{made['id']}")


@pytest.mark.parametrize("kind", ["auto", "idw", "kriging"])
@pytest.mark.parametrize(("period", "value"), [(NEW, 110), (NEW, 676), ("2015-01-10", 110)])
def test_an_alias_takes_a_new_monitor_from_its_first_reading_and_a_number_does_not(
    days, name, kind, period, value
):
    days.train(name, kind=kind, periods=[TRAINED], validation=[], calibrate=False)
    before = days.point(f"{name}@1", *HOLE, period)
    add(days, "temporary", HOLE, value, period)
    now = days.point(name, *HOLE, period)
    assert now["pm25"] == pytest.approx(value, rel=0.25)
    assert before["pm25"] < 0.7 * value
    assert now["training_inputs_changed"] is False
    assert days.point(f"{name}@1", *HOLE, period) == before


def test_a_new_station_must_pass_the_filter_and_be_within_reach(days, name):
    days.train(name, kind="idw", **QUICK, stations={"attributes": {"group": ["g0", "g1"]}})
    before = days.point(name, *HOLE, NEW)
    add(days, "other group", HOLE, 90, group="g2")
    add(days, "sensor", HOLE, 90, group="g0", low_cost="true")
    add(days, "abroad", (10, 50), 90, group="g0")
    assert days.point(name, *HOLE, NEW) == before
    add(days, "welcome", HOLE, 90, group="g0")
    assert days.point(name, *HOLE, NEW)["stations_used"] == before["stations_used"] + 1


def test_a_new_station_beside_a_trained_one_waits_for_a_ruling_or_for_it_to_fall_silent(days, name):
    days.train(name, kind="idw", **QUICK)
    beside, value = (FIRST[0] + 0.02, FIRST[1]), round(2 * days.days[20, 0])
    before = days.point(name, *beside, NEW)
    add(days, "new", beside, value)
    assert days.point(name, *beside, NEW) == before
    ((*listed, reason),) = left_out(days, name)
    assert (listed, "beside" in reason) == (["new", NEW, value], True)
    assert left_out(days, f"{name}@1") == []
    assert "beside trained ones" in map_of(days, name)["warnings"][-1]

    days.post("/v1/flags", station_id="new", period=NEW, verdict="good")
    assert days.point(name, *beside, NEW)["pm25"] == value
    days.delete("/v1/flags", station_id="new", period=NEW)
    assert days.point(name, *beside, NEW) == before
    send(days, "S000", None)
    assert days.point(name, *beside, NEW)["pm25"] == value


def test_a_new_station_shows_a_plume_that_misses_a_trained_one_but_never_hides_that(days, name):
    days.train(name, kind="idw", **QUICK)
    before, places = days.point(name, *FIRST, NEW), [(FIRST[0], FIRST[1] + y) for y in (0.01, 0.08)]
    for number, place in enumerate(places):
        add(days, f"new {number}", place, 676)
    assert days.point(name, *places[1], NEW)["pm25"] == pytest.approx(676)
    assert days.point(name, *FIRST, NEW)["pm25"] == before["pm25"]


def test_a_new_monitor_makes_the_aliass_map_stale_and_not_the_numbers(days, name):
    days.train(name, kind="idw", **QUICK)
    made = [map_of(days, model)["id"] for model in (name, f"{name}@1")]
    add(days, "temporary", HOLE, 90)
    assert [days.get(f"/v1/maps/{each}")["stale"] for each in made] == [True, False]
    assert map_of(days, f"{name}@1")["id"] == made[1]
    assert map_of(days, name)["stale"] is False


def test_a_version_lists_what_only_it_leaves_out_and_a_map_counts_its_own(days, name):
    day = "2015-01-10"
    add(days, "partner", (FIRST[0] + 0.3, FIRST[1]), 2000, day)
    send(days, "S000", 2200, day)
    send(days, "S001", -20, day)
    days.train(name, kind="idw", **QUICK, stations={"exclude": ["partner"]})
    assert [each["station_id"] for each in days.get("/v1/flags")["items"]] == ["S001"]
    expected = [
        ("S000", day, 2200, "extreme, and no neighbour can confirm it"),
        ("S001", day, -20, "instrument code"),
    ]
    assert left_out(days, name) == left_out(days, f"{name}@1", period="2015-01") == expected
    assert left_out(days, name, verdict="bad") == left_out(days, name, station_id="S001")
    assert left_out(days, name, period=NEW) == []

    def counts(period):
        return [each for each in map_of(days, name, period)["warnings"] if "/v1/flags" in each]

    assert counts("2015-01-11") == []
    assert [": 1. " in each for each in counts(day)] == [True, True]

    days.post("/v1/flags", station_id="S000", period=day, verdict="good")
    assert left_out(days, name)[1:] == expected[1:]
    assert left_out(days, f"{name}@1")[1:] == expected
    with refused(404, "no model"):
        left_out(days, "unknown")


def test_a_network_that_shrinks_is_answered_from_its_third_day_and_can_be_retrained(days, name):
    days.train(name, kind="idw", **QUICK)

    def latest_after(first, count, stations):
        world.add_days(days, count, stations=stations, first=first)
        return days.point(name, *FIRST, "latest")["period"]

    assert latest_after("2015-01-22", 2, 48) == NEW
    assert latest_after("2015-01-24", 1, 48) == "2015-01-24"
    assert days.point(name, *FIRST, "2015-01-22")["stations_used"] == 48
    assert latest_after("2015-01-25", 1, 15) == "2015-01-24"  # still coming in
    with refused(422, "15 of the stations .* usual 48"):
        days.point(name, *FIRST, "2015-01-25")
    days.post(f"/v1/models/{name}/retrain", last=3)
    assert days.get(f"/v1/models/{name}/versions/2")["periods"][-1] == "2015-01-24"
    assert latest_after("2015-01-25", 5, 5) == "2015-01-25"


def test_smoke_reaches_points_stacks_and_regions_alike(days, name):
    days.train(name, **QUICK)
    middle = np.hypot(world.LON - 104, world.LAT - 35).argmin()
    lon, lat = world.LON[middle], world.LAT[middle]
    km = 100 * np.hypot(world.LON - lon, world.LAT - lat)
    world.add_readings(days, "2015-01-22", (40 + 900 * np.exp(-((km / 180) ** 2))).round(1))
    days.upload("/v1/regions", geojson(town=shapely.Point(lon, lat).buffer(0.2)), set="towns")
    made = days.post("/v1/maps", model=name, period=f"{NEW}..2015-01-22", grid="land")["maps"]
    for day, map_id in made.items():
        bands = days.get(f"/v1/maps/{map_id}")["bands"]
        with rasterio.open(io.BytesIO(days.download(map_id, "tif"))) as file:
            cell = dict(zip(bands, next(file.sample([(105.625, 35.125)])), strict=True))
        point = days.point(name, 105.625, 35.125, day)
        for band in ("pm25", "lower", "upper"):
            assert cell[band] == pytest.approx(point[band], abs=0.1)
    query = {"model": name, "period": day, "lon": 105.625, "lat": 35.125}
    for end, chance in (("lower", 0.95), ("upper", 0.05)):
        answer = days.get("/v1/predictions/point", **query, threshold=point[end])
        assert answer["probability_above"] == pytest.approx(chance, abs=0.002)
    (town,) = days.get(f"/v1/maps/{map_id}/exceedance", threshold=225, regions="towns")["regions"]
    assert town["mean"] == pytest.approx(920, rel=0.1)
    assert town["area_share_above_expected"] > 0.95


def test_a_trained_peak_is_not_smoothed_away_at_its_station(days, name):
    """Its neighbour confirms it, but the other days have taught that such differences are noise."""
    nearest = int(np.argsort(np.hypot(world.LON - FIRST[0], world.LAT - FIRST[1]))[1])
    send(days, "S000", 480, "2015-01-10")
    send(days, world.IDS[nearest], 170, "2015-01-10")
    assert days.train(name, **QUICK)["quality"] == {"flagged": 0, "unconfirmed": 0}
    point = days.point(name, *FIRST, "2015-01-10")
    assert point["pm25"] == pytest.approx(480, rel=0.05)
    assert point["lower"] < 480 < point["upper"]
