"""A time for each point, and several pollutants at once, against the single answers."""

import json

import numpy as np
import polars as pl
import pytest

from hazegrid.client import Client, results
from tests import gases, world
from tests.harness import KEY, csv, refused
from tests.in_process import command
from tests.integration.estimates.test_drawing import QUICK
from tests.integration.estimates.test_hours import CENTRE, FOLDS, hour, send
from tests.integration.estimates.test_served_indexes import HOURS, send_ozone

POINTS, POINT, SERIES = (f"/v1/predictions/{each}" for each in ("points", "point", "series"))
A, B, FAR = list(CENTRE), [106.3, 33.2], [10, 50]
AT_A = {"lon": A[0], "lat": A[1]}
DAYS = ["2015-01-01..2015-01-04"]
FIGURES = "lower", "upper", "applicable", "probability_above", "reason", "aqi", "aqi_reason"
FIGURES += ("aqi_reason_type",)


def assert_as_single(service, answer, points, **query):
    for n, ((lon, lat), period) in enumerate(zip(points, answer["periods"], strict=True)):
        one = service.get(POINT, lon=lon, lat=lat, period=period, **query)
        for field in one.keys() & {one["pollutant"], "nearest_station_km", *FIGURES}:
            single = pytest.approx(v, rel=1e-5) if isinstance(v := one[field], float) else v
            assert answer[field][n] == single, (n, field)
        assert answer["by_period"][period].items() <= one.items()


@pytest.fixture
def daily(loaded, name):
    """PM2.5 until the 6th, and NO2 until the 5th, which is the higher on the 2nd."""
    world.add_days(loaded, 6, stations=40)
    for day, factor in enumerate([0.1, 12, 0.1, 0.1, 0.1], start=1):
        gases.add(loaded, "no2", f"2015-01-0{day}", factor * gases.no2()[:40])
    loaded.train(name, periods=DAYS, **QUICK)
    gases.train(loaded, f"{name}-no2", periods=DAYS, **{"covariates": []} | QUICK)
    loaded.both = f"{name},{name}-no2"
    return loaded


@pytest.mark.parametrize("kind", ["idw", "auto"])
def test_each_hour_equals_its_single_point_with_its_index(loaded, name, kind):
    send(loaded, HOURS[:24])
    loaded.train(name, periods=[f"{hour(0)}..{hour(23)}"], kind=kind, validation=FOLDS)
    send(loaded, HOURS[24:], first=24)
    query = {"model": name, "index": "us", "threshold": 0.1, "unit": "mg/m3"}
    times = ["2015-03-02T13:59+08:00", "2015-03-01T00:10Z", "2015-03-01T20:00Z", hour(27), hour(3)]
    points = [A, B, A, B, FAR]
    answer = loaded.post(POINTS, points=points, times=times, **query)
    assert answer["periods"] == [hour(n) for n in (29, 0, 20, 27, 3)]
    assert [each is not None for each in answer["aqi"]] == [True, False, True, True, False]
    assert_as_single(loaded, answer, points, **query)

    # 20 minutes at A, 10 more in the next hour, an hour at B over two hours, and then a pause.
    times = [f"2015-03-01T{each}Z" for each in ("15:00", "10:10", "09:40", "10:10")]
    track = {"points": [A, B, A, B], "times": times, "mean": True}
    mean = loaded.post(POINTS, **track, **query)["mean"]
    spent = [(A, 9, 20), (A, 10, 10), (B, 10, 50), (B, 11, 10)]
    by_hand = sum(loaded.point(name, *at, hour(n))["pm25"] * time for at, n, time in spent) / 90
    assert mean["pm25"] == pytest.approx(by_hand / 1000, rel=1e-5)
    assert [mean["coverage"], mean["paused_hours"]] == pytest.approx([90 / 320, 230 / 60])
    mean = loaded.post(POINTS, **track | {"points": [A, FAR, A, FAR]}, **query)["mean"]
    assert (mean["pm25"], mean["hours_without_estimate"]) == (None, 1)
    assert "Under 75%" in mean["reason"]


def test_days_are_local_and_a_refused_one_is_null(daily, name):
    times = ["2015-01-01T16:00Z", "2015-01-01T15:59Z", "2015-01-06", "2016-05-05T09:00Z"]
    answer = daily.post(POINTS, model=name, points=[A, B, A, B], times=times, index="cn")
    assert answer["periods"] == ["2015-01-02", "2015-01-01", "2015-01-06", "2016-05-05"]
    assert (answer["pm25"][3], answer["aqi"][3]) == (None, None)
    assert "Too little data for 2016-05-05" in answer["reason"][3]
    first = answer | {"periods": answer["periods"][:3]}
    assert_as_single(daily, first, [A, B, A], model=name, index="cn")
    none = daily.post(POINTS, model=name, points=[A], times=times[3:], mean=True)
    assert (none["pm25"], none["nearest_station_km"], none["by_period"]) == ([None], [None], {})
    assert "lasts no time" in none["mean"]["reason"]
    latest = daily.post(POINTS, model=name, points=[A, A], periods=["latest", "latest-2"])
    assert (latest["periods"], latest["overdue"]) == (["2015-01-06", "2015-01-04"], True)
    for fields, cause in [
        ({}, "Give one of"),
        ({"period": "2015", "periods": ["2015"] * 2}, "Give one of"),
        ({"times": times}, "4 items for 2 points"),
        ({"periods": ["2015-01-01", "2015-01"]}, "mix lengths"),
        ({"periods": [hour(0)] * 2}, "was trained on days"),
        ({"periods": ["2015-01-01"] * 2, "mean": True}, "need `times`"),
    ]:
        with refused(422, cause):
            daily.post(POINTS, model=name, points=[A, B], **fields)


def test_forecasts_means_and_places_own_values(loaded, name):
    world.add_days(loaded, 70, stations=40)
    trained = {"periods": ["2015-01-01..2015-03-05"], "covariates": ["haze"], "horizon": 2}
    loaded.train(name, **trained, validation=FOLDS)
    query, days = (
        {"model": name, "issued": "2015-03-08"},
        ["2015-03-10", "2015-03-08", "2015-03-09"],
    )
    answer = loaded.post(POINTS, points=[A, B, A], times=days, **query)
    assert [answer["by_period"][day]["lead"] for day in days] == [2, None, 1]
    assert_as_single(loaded, answer, [A, B, A], **query)
    for periods in (["2015-03-09", "2015-01-04"], ["2015-02", "2015-01"]):
        brought = {"model": name, "points": [A, A], "covariates": {"haze": [0.2, 0.9]}}
        values = loaded.post(POINTS, periods=periods, **brought)["pm25"]
        each = [loaded.post(POINTS, period=period, **brought)["pm25"] for period in periods]
        assert values == pytest.approx([each[0][0], each[1][1]], rel=1e-5)
        assert each[0][0] != each[0][1]


def test_the_us_index_of_ozone_days_takes_the_means_from_seven(loaded, name):
    send_ozone(loaded)
    trained = {"periods": ["2015-07-01..2015-07-04"], "covariates": [], "validation": []}
    gases.train(loaded, name, "o3", kind="idw", calibrate=False, **trained)
    days = ["2015-07-03", "2015-07-02"]
    answer = loaded.post(POINTS, model=name, points=[A, A], periods=days, index="us", unit="ppb")
    assert [each["value"] for each in answer["aqi"]] == [28, 133]


def test_the_index_over_all_is_the_highest_and_null_if_one_lacks(daily, name):
    query = {"index": "cn", "unit": "ppb", **AT_A}
    series = daily.get(SERIES, model=daily.both, period="2015-01-01..2015-01-06", **query)
    assert series["units"] == {"pm25": "µg/m³", "no2": "ppb"}
    alone = daily.get(SERIES, model=f"{name}-no2", period="2015-01-01..2015-01-06", **query)
    assert series["models"]["no2"] == alone
    steps, particles = series["items"], series["models"]["pm25"]["items"]
    assert [step["dominant"] for step in steps] == ["pm25", "no2", "pm25", "pm25", "pm25", None]
    assert [steps[0]["aqi"], steps[1]["aqi"]] == [particles[0]["aqi"], alone["items"][1]["aqi"]]
    assert (steps[5]["aqi"], steps[5]["aqi_at_least"]) == (None, particles[5]["aqi"])
    assert "without PM10" in steps[0]["aqi_basis"]
    for step in steps[1], steps[5]:
        one = daily.get(POINT, model=daily.both, period=step["period"], **query)
        assert step.items() <= one.items()
    assert "Too little data" in one["refused"]["no2"]
    assert one["refused_types"] == {"no2": "too_few_readings"}
    many = {"model": daily.both, "points": [A, FAR], "index": "cn"}
    assert daily.post(POINTS, period="2015-01-02", **many)["aqi"] == [steps[1]["aqi"], None]
    assert daily.post(POINTS, period="2015-01-06", **many)["no2"] == [None, None]
    assert daily.post(POINTS, times=["2015-01-02"] * 2, **many)["dominant"] == ["no2", None]
    indian = daily.get(POINT, model=daily.both, period="2015-01-02", index="in", **AT_A)
    assert (indian["aqi"], indian["aqi_reason"]) == (None, "The index needs 3 pollutants.")
    causes = [each["aqi_reason_type"] for each in (indian, steps[5], steps[0])]
    assert causes == ["too_few_pollutants", "too_few_pollutants", None]
    assert len(daily.get(SERIES, model=daily.both, **AT_A)["items"]) == 4


def test_models_share_their_latest_or_are_refused_together(daily, name):
    answer = daily.get(POINT, model=daily.both, period="latest", **AT_A)
    assert (answer["period"], answer["overdue"]) == ("2015-01-05", True)
    assert {each["period"] for each in answer["models"].values()} == {"2015-01-05"}
    assert "dominant" not in answer
    daily.train(f"{name}-year", periods=["2015"], **QUICK)
    for fields, cause in [
        ({"model": f"{name},{name}-year"}, "the same pollutant"),
        ({"model": f"{name}-year,{name}-no2"}, "periods differ"),
        ({"model": f"{name},"}, "a comma between two"),
        ({"threshold": 35}, "for one pollutant"),
        ({"period": "2016-05-05"}, "Too little data"),
        ({"index": "us"}, "Use a model of hours"),
    ]:
        with refused(422, cause):
            daily.get(POINT, **{"model": daily.both, "period": "latest"} | fields, **AT_A)


def test_the_clients_types_name_the_answers_fields(daily, name):
    day, both, lon, lat = "2015-01-02", daily.both.split(","), np.array([A[0]] * 2), [A[1]] * 2
    when = {"times": np.array([f"{day}T01:00", f"{day}T01:30"], "M8[ns]"), "timezone": "UTC"}
    with Client(daily.url, KEY) as client:
        answers = {
            results.PointEstimates: client.predict_points(name, day, lon, lat, index="cn"),
            results.TrackEstimates: (track := client.predict_track(name, lon, lat, **when, mean=1)),
            results.TrackMean: track["mean"],
            results.AboutPeriod: track["by_period"][day],
            results.Box: client.predict_box(name, day, [104, 35, 105, 36], 0.5),
            results.PollutantsAtPoint: client.pollutants(both, "latest", *A, index="cn"),
            results.PollutantsSeries: client.pollutants_series(both, DAYS[0], *A),
            results.PollutantsAtPoints: client.pollutants_at_points(both, day, lon, lat),
            results.PollutantsOnTrack: client.pollutants_on_track(
                both, lon, lat, **when, index="cn"
            ),
            results.Grid: (grid := client.create_grid(name, mask="halves", resolution=1)),
        }
        assert grid == client.describe_grid(name) in list(client.grids())
        client.delete_grid(name)
        assert grid not in list(client.grids())
    for kind, answer in answers.items():
        assert kind.__required_keys__ <= answer.keys() <= kind.__annotations__.keys(), kind


def test_the_command_takes_a_file_with_times(daily, name, tmp_path):
    def run(*arguments):
        done = command("predict", *arguments, home=tmp_path, url=daily.url, api_key=KEY)
        assert done.returncode == 0, done.stderr
        return done.stdout

    times, file, out = (
        ["2015-01-01T15:30Z", "2015-01-01T16:30Z"],
        tmp_path / "t.csv",
        tmp_path / "o",
    )
    places = {"Longitude": [A[0]] * 2, "Latitude": [A[1]] * 2}
    file.write_bytes(csv(Id=["007", "008"], **places, Timestamp=times, pm25=[1, 2]))
    values = [daily.point(name, *A, day)["pm25"] for day in ("2015-01-01", "2015-01-02")]
    printed = run(daily.both, file, "--out", out, "--mean", "--set", "index=cn")
    assert f"mean is {np.mean(values):.4g}" in printed
    rows = pl.read_csv(out, schema_overrides={"Id": pl.String})
    assert rows.select("Id", "pm25", "dominant").rows() == [("007", 1, "pm25"), ("008", 2, "no2")]
    assert rows["pm25_of_estimate"].to_list() == pytest.approx(values)
    file.write_bytes(csv(**places, date=["01/01/2015", "02/01/2015"], time=["23:30", "0:30"]))
    answer = json.loads(run(name, file, "--json", "--set", "date_order=dmy"))
    assert answer["pm25"] == pytest.approx(values)
    place = "--lon", A[0], "--lat", A[1]
    assert "Dominant" in run(daily.both, "--period", "latest", *place, "--set", "index=cn")
    file.write_bytes(csv(**places, note=["=1+1", "-2+3"], depth=["-1,5", "+2e3"]))
    rows = pl.read_csv(run(name, file, "--period", "2015-01-01").encode(), infer_schema=False)
    assert rows.select("note", "depth").rows() == [("'=1+1", "-1,5"), ("'-2+3", "+2e3")]
