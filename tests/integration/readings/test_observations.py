from datetime import date, timedelta

import pytest

from tests.harness import csv, refused

IMPORT = "/v1/observations/import"


@pytest.fixture
def service(service):
    service.upload(
        "/v1/stations/import",
        b"station_id,lon,lat,sampling_interval_days\nA,100,30,\nB,101,30,\nThird,102,30,3\n",
    )
    return service


def days(first, last, step=1):
    start, end = date.fromisoformat(first), date.fromisoformat(last)
    return [str(start + timedelta(n)) for n in range(0, (end - start).days + 1, step)]


def add(service, station, periods, pm25=10.0):
    items = [{"station_id": station, "period": period, "pm25": pm25} for period in periods]
    return service.post("/v1/observations", items=items)


def hours(service, station, day, count, pm25=10.0, **fields):
    stamps = [f"{day} {hour:02}:00" for hour in range(count)]
    service.upload(
        IMPORT,
        csv(time=stamps, pm25=[pm25] * count),
        station_id=station,
        timezone="Asia/Shanghai",
        **fields,
    )


def test_a_later_value_replaces_and_nothing_doubles(service):
    content = b"station_id,period,pm25\nA,2015,1\nA,2015,20\n"
    content += b"B,2015,-0.25\nB,2016,-999\nB,2017,NA\nZ,2015,5\n"
    first, second = service.upload(IMPORT, content), service.upload(IMPORT, content)
    assert (first["inserted"], first["skipped"], second["inserted"], second["unchanged"]) == (
        2,
        4,
        0,
        2,
    )
    assert {reason["reason"]: reason["lines"] for reason in first["reasons"]} == {
        "replaced by a later row": [2],
        "a code for no value, such as -999": [5],
        "no value": [6],
        "unknown station": [7],
    }
    assert service.values("2015") == {"A": 20, "B": -0.25}
    assert add(service, "A", ["2015"], 30)["updated"] == 1
    assert service.values("2015", station="A") == {"A": 30}


def test_null_retracts_in_a_request_and_an_empty_cell_in_a_file_does_not(service):
    add(service, "A", ["2015"])
    service.upload(IMPORT, b"station_id,period,pm25\nA,2015,\n")
    assert service.values("2015") == {"A": 10}
    assert add(service, "A", ["2015", "2016"], None)["updated"] == 1
    assert service.values("2015") == {}


def test_a_malformed_row_changes_nothing(service):
    with refused(422, "Line 3"):
        service.upload(IMPORT, b"station_id,period,pm25\nA,2015,1\nA,last year,2\n")
    with refused(422, "Item 2"):
        add(service, "A", ["2015", "2015-02-30"])
    assert service.values("2015") == {}


def test_a_day_needs_18_hours(service):
    hours(service, "A", "2019-01-01", 18)
    hours(service, "B", "2019-01-01", 17)
    listed = service.get("/v1/observations", period="2019-01-01", incomplete=True)["items"]
    assert [(item["pm25"], item["completeness"]) for item in listed] == [
        (10, 0.75),
        (None, 17 / 24),
    ]
    assert service.values("2019-01-01") == {"A": 10}
    service.post(
        "/v1/observations",
        items=[{"station_id": "A", "time": "2019-01-01T00:00+08:00", "pm25": None}],
    )
    assert service.values("2019-01-01") == {}


def test_many_readings_in_an_hour_are_one_hour(service):
    stamps = [
        f"2019-01-01 {hour:02}:{minute:02}" for hour in range(6) for minute in (0, 15, 30, 45)
    ]
    service.upload(IMPORT, csv(time=stamps, pm25=[5] * 24), station_id="A", timezone="Asia/Kolkata")
    assert (
        service.get("/v1/observations", period="2019-01-01", incomplete=True)["items"][0][
            "completeness"
        ]
        == 0.25
    )


def test_means_go_through_daily_means(service):
    add(service, "A", days("2019-02-03", "2019-02-21"))
    hours(service, "A", "2019-02-01", 24, 52.0)
    assert service.values("2019-02") == {}  # 20 of 28 days
    hours(service, "A", "2019-02-02", 18, 31.0)
    assert service.values("2019-02") == {"A": pytest.approx(13)}


def test_a_year_needs_every_quarter(service):
    add(service, "A", days("2019-04-01", "2019-12-31"))
    add(service, "B", days("2019-01-23", "2019-12-31"))
    assert service.values("2019") == {"B": 10}
    add(service, "B", ["2019-01-23"], None)  # 67 of 90 days
    assert service.values("2019") == {}
    assert service.values("2019-summer") == {"A": 10, "B": 10}


def test_winter_is_january_february_and_december_of_one_year(service):
    add(service, "A", days("2018-12-01", "2018-12-31"), 500)
    add(service, "A", days("2019-01-01", "2019-02-28"), 10)
    add(service, "A", days("2019-12-01", "2019-12-31"), 100)
    assert service.values("2019-winter") == {"A": pytest.approx((590 + 3100) / 90)}


def test_completeness_follows_the_sampling_schedule(service):
    for station in ("A", "Third"):
        add(service, station, days("2019-01-01", "2019-12-31", step=3))
    assert service.values("2019") == service.values("2019-02") == {"Third": 10}


def test_a_value_given_for_the_period_wins(service):
    add(service, "A", days("2019-01-01", "2019-12-31"))
    add(service, "A", ["2019-03"], 50)
    assert (service.values("2019-03"), service.values("2019")) == ({"A": 50}, {"A": 10})
    add(service, "A", ["2019"], 70)
    hours(service, "A", "2019-05-01", 24, 99.0)
    assert (service.values("2019"), service.values("2019-05-01")) == ({"A": 70}, {"A": 10})


def test_monthly_values_stand_in_for_their_days(service):
    add(service, "A", ["2019-01", "2019-12"], 10)
    add(service, "A", ["2019-02"], 40)
    assert service.values("2019-winter") == {"A": pytest.approx((620 + 1120) / 90)}


def test_a_new_time_zone_moves_a_stations_days(service):
    hours(service, "A", "2019-01-02", 24)
    service.upload("/v1/stations/import", b"station_id,lon,lat,timezone\nA,100,30,UTC\n")
    listed = service.get("/v1/observations", station="A", incomplete=True)["items"]
    assert [(i["period"], i["completeness"] * 24) for i in listed] == [
        ("2019-01-01", 8),
        ("2019-01-02", 16),
    ]


def test_network_statistics(service):
    for station, pm25 in (("A", 10), ("B", 20), ("Third", 60)):
        add(service, station, ["2015"], pm25)
    full, empty = service.get("/v1/observations/statistics", period="2015..2016")["items"]
    expected = {
        "period": "2015",
        "stations": 3,
        "mean": 30,
        "median": 20,
        "sd": 700**0.5,
        "min": 10,
        "max": 60,
    }
    assert (full, empty["stations"]) == (pytest.approx(expected), 0)


def test_slv_with_its_neighbours(service):
    for station, pm25 in (("A", 10), ("B", 20), ("Third", 60)):
        add(service, station, ["2015"], pm25)
    found = service.get("/v1/slv", lon=100.25, lat=30, period="2015", k=2)
    assert found["slv"] == pytest.approx(12.5, abs=1e-4)
    assert [(n["station_id"], round(n["weight"], 4)) for n in found["neighbours"]] == [
        ("A", 0.75),
        ("B", 0.25),
    ]
    assert service.post("/v1/slv", period="2015", points=[[102, 30], [100, 30]], k=9)["slv"] == [
        60,
        10,
    ]
    with refused(422, "no data for 2016.*2015"):
        service.get("/v1/slv", lon=100, lat=30, period="2016")
