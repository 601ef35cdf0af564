"""An index on points, series and tiles, against the hours' estimates and the tables by hand."""

import io
import math

import numpy as np
import pytest
import rasterio

from hazegrid.science.time.periods import Period
from tests import gases, world
from tests.harness import csv, refused
from tests.integration.estimates.test_drawing import QUICK, tile_at
from tests.integration.estimates.test_hours import CENTRE, FOLDS, hour, send, simulated

PLACE = {"lon": CENTRE[0], "lat": CENTRE[1]}
# From hour to hour the air changes so much that each average has a category of its own.
HOURS = simulated(30) * np.array([3.0] * 26 + [3, 2, 1, 0.2])[:, None]
US = [(0, 9, 0, 50), (9.1, 35.4, 51, 100), (35.5, 55.4, 101, 150), (55.5, 125.4, 151, 200)]
US += [(125.5, 225.4, 201, 300), (225.5, 325.4, 301, 500)]
US_COLOURS = ["00e400", "ffff00", "ff7e00", "ff0000", "8f3f97", "7e0023"]


def us_by_hand(hours):
    """The index and the category's number, from hours with the newest last."""
    known = {age: value for age, value in enumerate(hours[::-1][:12]) if value is not None}
    weight = max(min(known.values()) / max(known.values()), 0.5)
    nowcast = np.average(list(known.values()), weights=[weight**age for age in known])
    value = math.floor(nowcast * 10) / 10
    number = next(n for n, band in enumerate(US) if value <= band[1])
    low, high, lowest, highest = US[number]
    return math.floor(lowest + (highest - lowest) * (value - low) / (high - low) + 0.5), number


def series(service, name, period, **query):
    return service.get("/v1/predictions/series", model=name, period=period, **PLACE, **query)[
        "items"
    ]


def point(service, name, period, **query):
    return service.get("/v1/predictions/point", model=name, period=period, **PLACE | query)


@pytest.fixture
def hourly(loaded, name):
    send(loaded, HOURS[:24])
    loaded.train(name, periods=[f"{hour(0)}..{hour(23)}"], **QUICK)
    send(loaded, HOURS[24:25], first=24)
    send(loaded, HOURS[26:], first=26)  # no station reports in hour 25
    return loaded


def test_each_index_takes_its_own_hours_from_the_default_model(loaded, name):
    send(loaded, HOURS[:24])
    loaded.train(name, periods=[f"{hour(0)}..{hour(23)}"], validation=FOLDS)
    send(loaded, HOURS[24:], first=24)
    values = [point(loaded, name, hour(n))["pm25"] for n in range(30)]
    now = {id: point(loaded, name, "latest", index=id) for id in ("us", "cn", "eu", "in")}
    assert now["us"]["aqi"]["value"] == us_by_hand(values)[0]
    assert now["us"]["aqi_basis"] == "US AQI of 2024, from the NowCast of 12 hours"
    assert now["cn"]["aqi"]["value"] == math.ceil(round(values[-1]) * 50 / 35)
    assert 5 < values[-1] <= 15
    assert now["eu"]["aqi"] == {"value": 2, "category": "Fair", "colour": "#50ccaa"}
    mean = round(np.mean(values[-24:]))
    assert 61 <= mean <= 120
    low, lowest = (61, 101) if mean <= 90 else (91, 201)
    assert now["in"]["aqi"]["value"] == round(lowest + 99 * (mean - low) / 29)
    report = loaded.http.get(f"/v1/models/{name}/versions/1/report").text
    assert "no estimate used a later hour" in report
    for id, answer in now.items():
        assert series(loaded, name, "latest-3..latest", index=id)[-1]["aqi"] == answer["aqi"]


def send_ozone(service, stations=30):
    """In ppb, 30 by day. The night into the 3rd has 80 from 22:00 to 06:00 in China."""
    hours = np.full(5 * 24, 30.0)
    hours[46:54] = 80
    times = (np.datetime64("2015-07-01T00:00") + np.arange(len(hours)) * 60).astype(str)
    values = hours + np.random.default_rng(0).uniform(0.2, 0.8, (stations, len(hours)))
    content = csv(
        station_id=np.repeat(world.IDS[:stations], len(hours)),
        time=np.tile(times, stations),
        o3=values.ravel().round(2),
    )
    service.upload("/v1/observations/import", content, timezone="+08:00", unit="ppb")


@pytest.mark.parametrize("kind", ["idw", "auto"])
def test_the_us_index_of_an_ozone_day_takes_the_means_from_seven(loaded, name, kind):
    send_ozone(loaded)
    trained = {"periods": ["2015-07-01..2015-07-04"], "covariates": [], "validation": []}
    gases.train(loaded, name, "o3", kind=kind, calibrate=False, **trained)
    steps = series(loaded, name, "2015-07-01..2015-07-05", index="us", unit="ppb")
    # Inside the days, the night gives 2 of its hours to the 2nd, and 6 to the 3rd.
    assert [step["o3"] for step in steps] == pytest.approx([30.5, 43, 68, 30.5, 30.5], abs=0.6)
    assert [step["aqi"]["value"] for step in steps] == [28, 133, 28, 28, 28]
    for step in steps:
        assert point(loaded, name, step["period"], index="us")["aqi"] == step["aqi"]
    many = {"model": name, "period": "2015-07-03", "index": "us", "points": [CENTRE]}
    assert loaded.post("/v1/predictions/points", **many)["aqi"] == [steps[2]["aqi"]]
    made = loaded.post("/v1/maps", model=name, period="2015-07-03", grid="land")["id"]
    for path in ("tilejson.json", "tiles/6/50/25.png", "download"):
        query = {"index": "us"} | ({"format": "png"} if path == "download" else {})
        with refused(422, "begins from 07:00 to 23:00"):
            loaded.get(f"/v1/maps/{made}/{path}", **query)
    assert loaded.http.get(f"/v1/maps/{made}/tiles/6/50/25.png?index=cn").is_success


def test_ozone_days_that_were_given_are_taken_as_they_are(loaded, name):
    gases.add(loaded, "o3", "2015-07-01", np.full(world.COUNT, 157.5))
    gases.train(loaded, name, "o3", periods=["2015-07-01"], **QUICK)
    assert point(loaded, name, "2015-07-01", index="us")["aqi"]["value"] == 133
    made = loaded.post("/v1/maps", model=name, period="2015-07-01", grid="land")["id"]
    assert loaded.http.get(f"/v1/maps/{made}/tiles/6/50/25.png?index=us").is_success


def test_a_kind_without_readings_cannot_form_the_us_day(loaded, name):
    send_ozone(loaded)
    trained = {"periods": ["2015-07-03"], "validation": [], "calibrate": False}
    gases.train(loaded, name, "o3", kind="bpnn", **trained)
    with refused(422, "uses no readings"):
        point(loaded, name, "2015-07-03", index="us")


def test_a_series_follows_the_rules_for_missing_hours(hourly, name):
    steps = series(hourly, name, f"{hour(0)}..{hour(30)}", index="us")
    values = [step["pm25"] for step in steps]
    for n, step in enumerate(steps):
        if n in (0, 25, 30):
            assert (step["aqi"], bool(step["aqi_reason"])) == (None, True)
        else:
            assert (step["aqi"]["value"], step["aqi_reason"]) == (
                us_by_hand(values[: n + 1])[0],
                None,
            )
    assert steps[0]["aqi_reason"].endswith("2 of the last 3 hours, and there are estimates for 1.")
    assert [steps[n]["aqi_reason_type"] for n in (0, -1)] == ["too_few_hours", "no_concentration"]
    indian = series(hourly, name, f"{hour(14)},{hour(15)}", index="in")
    assert [step["aqi"] is None for step in indian] == [True, False]


def test_an_index_is_only_there_when_asked_for_and_never_dropped(hourly, name):
    assert "aqi" not in series(hourly, name, hour(29))[0]
    for _ in range(3):  # the later ones find the model at hand, and would take the short way
        assert not [field for field in point(hourly, name, hour(29)) if "aqi" in field]
        assert (one := point(hourly, name, hour(29), index="us", unit="mg/m3"))["aqi"]
    points = [[0, 0], CENTRE]
    many = hourly.post(
        "/v1/predictions/points", model=name, period=hour(29), index="us", points=points
    )
    assert many["aqi"] == [None, one["aqi"]]
    assert many["aqi_reason"] == ["The period has no estimate here.", None]
    assert many["aqi_reason_type"] == ["no_concentration", None]
    with refused(422, "Unknown query field: index"):
        hourly.get(
            "/v1/predictions/change", model=name, period=hour(1), to=hour(2), index="us", **PLACE
        )
    with refused(422, "earlier hours, over the limit"):
        series(hourly, name, ",".join(map(hour, range(0, 1000, 50))), index="in")


def test_a_day_has_an_index_and_a_year_has_none(loaded, name):
    world.add_readings(loaded, "2015-01-01", [35.45] * 20)
    loaded.train(name, periods=["2015-01-01"], **QUICK)
    place = {"lon": world.LON[0], "lat": world.LAT[0]}
    answer = point(loaded, name, "2015-01-01", index="us", **place)
    assert answer["aqi"] == {"value": 100, "category": "Moderate", "colour": "#ffff00"}
    year = world.add_map(loaded, other := f"y{name}")
    for ask in (point, series):
        with refused(422, "no meaning for a year"):
            ask(loaded, other, "2015", index="us")
    with refused(422, "no meaning for a year"):
        loaded.get(f"/v1/maps/{year}/tiles/0/0/0.png", index="cn")


def test_chinas_edition_changes_at_midnight_in_beijing(loaded, name):
    last = Period.parse("2026-02-28T15Z")
    hours = [str(last), str(last.shifted(1))]
    content = csv(station_id=world.IDS[:60] * 2, period=np.repeat(hours, 60), pm25=[75.0] * 120)
    loaded.upload("/v1/observations/import", content, timezone="UTC")
    loaded.train(name, periods=hours, **QUICK)
    assert [step["aqi"]["value"] for step in series(loaded, name, "", index="cn")] == [100, 114]


def test_a_tile_waits_for_the_maps_of_its_hours_and_then_shows_the_nowcast(hourly, name):
    def make(period):
        return hourly.post("/v1/maps", model=name, period=period, grid="land")["maps"]

    made = make(hour(29)) | make(hour(28)) | make(hour(27))
    path = f"/v1/maps/{made[hour(29)]}/tilejson.json"
    assert hourly.get(path, index="eu")["scale"]["stops"][0] == {"value": 1, "colour": "#50f0e6"}
    refusal = hourly.http.get(path, params={"index": "us"})
    assert refusal.status_code == 409
    assert f"no maps yet of {hour(18)}..{hour(24)}, {hour(26)}." in refusal.json()["detail"]
    made |= hourly.post("/v1/maps", **refusal.json()["maps_needed"])["maps"]

    pixels, lon, lat = tile_at(hourly, made[hour(29)], 6, *CENTRE, index="us", hatch=False)
    cells = {}
    for period, map_id in made.items():
        with rasterio.open(io.BytesIO(hourly.download(map_id, "tif"))) as file:
            cells[period] = file.read(1).astype(float)
    seen = set()
    for row, column in np.random.default_rng(0).integers(0, 256, (300, 2)):
        cell = (40 - lat[row, column]) * 4, (lon[row, column] - 100) * 4
        if pixels[row, column, 3] and all(0.1 < each % 1 < 0.9 for each in cell):
            at = int(cell[0]), int(cell[1])
            values = [cells[hour(n)][at] if n != 25 else None for n in range(18, 30)]
            seen.add(colour := US_COLOURS[us_by_hand(values)[1]])
            assert bytes(pixels[row, column, :3]).hex() == colour
    assert len(seen) > 1
    with refused(409, "needs 2 of the last 3 hours"):
        hourly.get(f"/v1/maps/{make(hour(0))[hour(0)]}/tilejson.json", index="us")
    with refused(422, "own colours"):
        hourly.get(path, index="us", view="width")


def test_the_list_of_indexes_can_be_narrowed_to_a_pollutant(service):
    us, *others = service.get("/v1/indexes")["items"]
    assert [each["id"] for each in (us, *others)] == ["us", "cn", "eu", "in"]
    assert [each["colour"][1:] for each in us["categories"]] == US_COLOURS
    assert [tuple(band.values()) for band in us["rules"][0]["scale"]["bands"]] == US
    of_co = service.get("/v1/indexes", pollutant="co")["items"]
    assert [each["id"] for each in of_co] == ["us", "cn", "in"]
    assert [rule["scale"]["average"]["periods"] for rule in of_co[0]["rules"]] == [8]
