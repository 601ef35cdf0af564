"""A model of days: days without readings, means of months and years, and changes."""

import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import rasterio

from hazegrid.workflows.serving.inputs import Inputs
from tests import world
from tests.harness import csv, refused

DAYS = [str(date(2015, 1, 1) + timedelta(n)) for n in range(90)]
SHORT, LONG = DAYS[14:17], DAYS[62:70]
FOLDS = [{"scheme": "station", "folds": 3}, {"scheme": "block", "folds": 2}]
TRAINED, CENTRE = 70, (104.125, 35.625)


def simulated():
    """As (days, stations). The weather lasts some days, and a station's own offset for ever."""
    random, weather = np.random.default_rng(4), np.zeros(len(DAYS))
    for day in range(1, len(DAYS)):
        weather[day] = 0.7 * weather[day - 1] + random.normal(0, 0.2)
    usual = world.truth(world.LON, world.LAT) + random.normal(0, 3, world.COUNT)
    noise = random.normal(0, 3, (len(DAYS), world.COUNT))
    return (np.exp(weather)[:, None] * usual + noise).clip(1).round(2)


VALUES = simulated()


def add(service, days):
    rows = [DAYS.index(day) for day in days]
    content = csv(
        station_id=world.IDS[:TRAINED] * len(days),
        period=np.repeat(days, TRAINED),
        pm25=VALUES[rows, :TRAINED].ravel(),
    )
    service.upload("/v1/observations/import", content)


def train(service, name, **request):
    add(service, [day for day in DAYS if day not in SHORT + LONG])
    asked = {"periods": [f"{DAYS[0]}..{DAYS[-1]}"], "validation": FOLDS} | request
    return service.post(f"/v1/models/{name}/versions", **asked)


@pytest.fixture
def daily(loaded, name):
    loaded.made = train(loaded, name, covariates=["haze"])
    return loaded


def series(service, name, period, place=CENTRE, **query):
    lon, lat = place
    path = "/v1/predictions/series"
    return service.get(path, model=name, period=period, lon=lon, lat=lat, **query)["items"]


def at_unused_stations(service, name, period):
    points = np.transpose([world.LON, world.LAT])[TRAINED:].tolist()
    return service.post("/v1/predictions/points", model=name, period=period, points=points)


def share_held(answer, observed):
    return np.mean((answer["lower"] <= observed) & (observed <= answer["upper"]))


def test_an_empty_day_does_not_divide_the_work_on_a_range_of_maps(daily, name):
    daily.post("/v1/grids", name="small", bounds=[104, 35, 105, 36], resolution=0.5)
    made = daily.post("/v1/maps", model=name, period=f"{DAYS[10]}..{DAYS[20]}", grid="small")
    assert set(SHORT) < set(made["maps"])
    assert daily.sql("SELECT count(DISTINCT folder) FROM maps") == [(1,)]


def test_a_range_skips_its_empty_days_and_a_retraining_takes_those_that_came(daily, name):
    manifest = daily.get(f"/v1/models/{name}/versions/1")
    assert daily.made["skipped_periods"] == manifest["skipped_periods"] == SHORT + LONG
    assert manifest["periods"] == [day for day in DAYS if day not in SHORT + LONG]
    assert f"{SHORT[0]}..{SHORT[-1]}, {LONG[0]}..{LONG[-1]}" in " ".join(manifest["warnings"])
    for periods in ([DAYS[0], SHORT[0]], [f"{SHORT[0]}..{SHORT[-1]}"]):
        with refused(422, f"no data for {SHORT[0]}"):
            daily.train(name, periods=periods)

    add(daily, SHORT)

    assert not daily.point(name, *CENTRE, SHORT[1])["without_readings"]
    assert series(daily, f"{name}@1", SHORT[1], readings="trained")[0]["without_readings"]
    again = daily.post(f"/v1/models/{name}/retrain", validation=[], calibrate=False)
    assert again["skipped_periods"] == LONG


def test_a_reading_changes_the_empty_days_near_it_and_prepares_no_other(loaded, name, monkeypatch):
    add(loaded, [day for day in DAYS if day != DAYS[60]])
    loaded.train(name, kind="idw", periods=[f"{DAYS[0]}..{DAYS[44]}"], validation=FOLDS)
    days, place, prepared = [DAYS[50], DAYS[60]], (world.LON[3], world.LAT[3]), []
    before = [series(loaded, name, day, place)[0]["pm25"] for day in days]
    prepare = Inputs._prepare
    monkeypatch.setattr(
        Inputs, "_prepare", lambda i: prepared.append(i.about["period"]) or prepare(i)
    )

    item = {"station_id": world.IDS[3], "period": DAYS[72], "pm25": VALUES[72, 3] + 5}
    loaded.post("/v1/observations", items=[item])

    after = [series(loaded, name, day, place)[0]["pm25"] for day in days]
    assert prepared == [DAYS[60]]
    assert after[0] == before[0]
    assert after[1] > before[1]


def test_an_empty_day_of_idw_is_the_weighted_mean_of_the_days_around(loaded, name):
    train(loaded, name, kind="idw")
    day = DAYS.index(SHORT[1])
    others = [n for n in range(day - 14, day + 15) if DAYS[n] not in SHORT]
    by_hand = np.average(VALUES[others, 3], weights=np.abs(np.array(others) - day) ** -1.5)

    answer = loaded.point(name, world.LON[3], world.LAT[3], SHORT[1])

    assert answer["pm25"] == pytest.approx(by_hand, rel=1e-4)
    assert (answer["without_readings"], answer["stations_used"]) == (True, 0)
    january = loaded.point(name, *CENTRE, "2015-01")
    days = series(loaded, name, "2015-01-01..2015-01-31")
    assert january["pm25"] == pytest.approx(np.mean([day["pm25"] for day in days]))


def test_a_short_gap_is_marked_and_has_honest_intervals_and_a_long_one_is_refused(daily, name):
    steps = {step["period"]: step for step in series(daily, name, f"{DAYS[0]}..{DAYS[-1]}")}
    assert [day for day, step in steps.items() if step["without_readings"]] == SHORT
    assert [day for day, step in steps.items() if step["pm25"] is None] == LONG
    width = {day: (s["upper"] - s["lower"]) / s["pm25"] for day, s in steps.items() if s["pm25"]}
    assert width[SHORT[1]] > width[SHORT[0]] > 1.3 * width[DAYS[13]]
    assert daily.point(name, *CENTRE, SHORT[0])["upper"] == pytest.approx(
        steps[SHORT[0]]["upper"], 1e-4
    )
    scores = daily.get(f"/v1/models/{name}/versions/1")["empty_days"]
    assert [each["days"] for each in scores] == list(range(1, 8))
    assert all(0.84 < each["coverage"] < 0.96 for each in scores)
    assert scores[0]["rmse"] < scores[-1]["rmse"]
    assert daily.point(name, *CENTRE, "latest")["period"] == DAYS[-1]

    made = daily.post("/v1/maps", model=name, period=f"{DAYS[13]}..{SHORT[1]}", grid="land")["maps"]
    usual, empty = (
        daily.get(f"/v1/maps/{made[day]}/exceedance", threshold=35) for day in (DAYS[13], SHORT[1])
    )
    assert "No station has a reading for the day" in " ".join(empty["warnings"])
    # A region's mean averages out its places' errors, but not the unknown weather.
    widths = [
        np.ptp(each["total"]["mean_interval"]) / each["total"]["mean"] for each in (usual, empty)
    ]
    assert widths[1] > max(3 * widths[0], 0.5 * width[SHORT[1]])


def test_a_month_is_the_mean_of_its_days_for_points_series_and_maps(daily, name):
    days = series(daily, name, "2015-01-01..2015-01-31")
    month = daily.point(name, *CENTRE, "2015-01")
    assert month["pm25"] == pytest.approx(np.mean([day["pm25"] for day in days]), rel=1e-5)
    assert (month["days_used"], month["period_trained"]) == (31, True)
    daily_width = np.mean([day["upper"] - day["lower"] for day in days])
    assert daily_width / 31**0.5 < month["upper"] - month["lower"] < 0.9 * daily_width
    february = at_unused_stations(daily, name, "2015-02")
    assert share_held(february, VALUES[31:59, TRAINED:].mean(axis=0)) > 0.8

    months = series(daily, name, "2015-01..2015-03")
    assert months[0]["upper"] == pytest.approx(month["upper"])
    assert "75% of its days" in months[2]["reason"]
    with refused(422, "75% of each quarter's days"):
        daily.point(name, *CENTRE, "2015")

    single = daily.post("/v1/maps", model=name, period="2015-01", grid="land", level=0.8)
    stack = daily.post("/v1/maps", model=name, period="2015-01..2015-03", grid="land")
    assert list(stack["refused"]) == ["2015-03"]
    daily.post("/v1/maps", model=name, period=DAYS[0], grid="land")
    assert not any(each["stale"] for each in daily.get("/v1/maps", model=name)["items"])
    for map_id, level in ((single["id"], 0.8), (stack["id"], 0.9)):
        with rasterio.open(io.BytesIO(daily.download(map_id, "tif"))) as file:
            cell = dict(zip(file.descriptions, next(file.sample([CENTRE])), strict=True))
        [point] = series(daily, name, "2015-01", level=level)
        for band in ("pm25", "lower", "upper"):
            assert cell[band] == pytest.approx(point[band], abs=0.06)
    daily.post("/v1/observations", items=[{"station_id": "S001", "period": DAYS[5], "pm25": 40}])
    assert daily.get(f"/v1/maps/{single['id']}")["stale"]


def test_the_weather_of_empty_days_does_not_cancel_in_a_change(daily, name):
    """The same months, with and without January's three days."""
    asked = {"period": "2015-01", "to": "2015-02", "lon": CENTRE[0], "lat": CENTRE[1]}

    def widths(model):
        maps = daily.post("/v1/maps", model=model, period="2015-01..2015-02", grid="land")["maps"]
        region = daily.get(f"/v1/maps/{maps['2015-01']}/change", to=maps["2015-02"])["total"]
        point = daily.get("/v1/predictions/change", model=model, **asked)
        return np.array(
            [point["upper"] - point["lower"], np.ptp(region["mean_expected"]["interval"])]
        )

    with_gap = widths(f"{name}@1")
    day = daily.point(f"{name}@1", *CENTRE, SHORT[1])
    add(daily, SHORT)
    daily.post(f"/v1/models/{name}/retrain")

    added = np.sqrt(with_gap**2 - widths(f"{name}@2") ** 2)
    assert added == pytest.approx(len(SHORT) / 31 * (day["upper"] - day["lower"]), rel=0.4)


def test_a_change_has_an_interval_in_which_lasting_errors_cancel(daily, name):
    observed = VALUES[31:59, TRAINED:].mean(axis=0) - VALUES[:31, TRAINED:].mean(axis=0)
    asked = {"model": name, "period": "2015-01", "to": "2015-02"}
    places = zip(world.LON[TRAINED:], world.LAT[TRAINED:], strict=True)

    answers = [daily.get("/v1/predictions/change", **asked, lon=x, lat=y) for x, y in places]

    table, one = pl.DataFrame(answers), answers[0]
    assert share_held({end: table[end].to_numpy() for end in ("lower", "upper")}, observed) > 0.8
    a, b, r = one["before"], one["after"], one["error_correlation"]
    assert r > 0.7
    assert one["change"] == pytest.approx(b["pm25"] - a["pm25"])
    up, down = b["upper"] - b["pm25"], a["pm25"] - a["lower"]
    assert one["upper"] - one["change"] == pytest.approx(
        (up**2 + down**2 - 2 * r * up * down) ** 0.5
    )
    with refused(422, "like with like"):
        daily.get("/v1/predictions/change", **asked | {"to": DAYS[3]}, lon=104, lat=35)

    maps = daily.post("/v1/maps", model=name, period="2015-01..2015-02", grid="land")["maps"]
    change = daily.get(f"/v1/maps/{maps['2015-01']}/change", to=maps["2015-02"], regions="halves")
    assert change["level"] == 0.9
    assert change["error_correlation"] < r  # what lasts here is each monitor's own offset
    for region in change["regions"]:
        low, high = region["mean_expected"]["interval"]
        assert low < region["mean_expected"]["change"] < high
        assert high - low < (table["upper"] - table["lower"]).mean()
