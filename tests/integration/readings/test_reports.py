"""What an agency reports: monitors' indexes, files of readings, and reports on stations."""

import io
import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from hazegrid.client import reports
from tests.harness import KEY, csv, refused
from tests.in_process import command

IMPORT, REPORT = "/v1/observations/import", "/v1/observations/report"
FALLING = [50, 80, 75, 90, 82, 53, 64, 74, 21, 10, 16, 13]
"""One of the EPA's examples, the oldest hour first."""


@pytest.fixture
def network(service):
    places = {"lon": [-120.0, -110.0, 77.2], "lat": [45.0, 40.0, 28.6]}
    zones = {"timezone": ["America/Los_Angeles", "-07:00", ""], "name": ["<b>Omak</b>", "", ""]}
    service.upload("/v1/stations/import", csv(station_id=["A", "=B", "C"], **places, **zones))
    return service


def send_hours(service, station, start, values, pollutant="pm25", **fields):
    times = [str(datetime.fromisoformat(start) + timedelta(hours=n)) for n in range(len(values))]
    rows = csv(station_id=[station] * len(times), time=times, **{pollutant: values})
    return service.upload(IMPORT, rows, **fields)


def send_days(service, station, first, values):
    days = [str(date.fromisoformat(first) + timedelta(n)) for n in range(len(values))]
    service.upload(IMPORT, csv(station_id=[station] * len(days), period=days, pm25=values))


def file(service, format, **query):
    response = service.http.get("/v1/observations", params={"format": format, **query})
    assert response.status_code == 200, response.text
    return response.content


def test_a_monitor_has_the_nowcast_of_the_epas_examples(network):
    with_a_gap = [34.9, 43, 50, 64.9, 69.2, 66.2, 53.7, 48.6, 49.2, 35, 500, 21]
    send_hours(network, "A", "2021-07-01 00:00", FALLING, timezone="UTC")
    send_hours(network, "=B", "2021-07-01 00:00", with_a_gap, timezone="UTC")
    network.post("/v1/flags", station_id="=B", period="2021-07-01T10Z", verdict="bad")

    items = network.get("/v1/observations", period="2021-07-01T11Z", index="us")["items"]

    assert [each["nowcast"] for each in items] == pytest.approx([28.409801, 17.413919])
    assert [each["aqi"]["value"] for each in items] == [87, 66]
    asked = {"station": "=B", "period": "2021-07-01T00Z,2021-07-01T10Z"}
    first, ruled = network.get("/v1/observations", **asked, index="us")["items"]
    assert (first["aqi"], ruled["aqi"], ruled["nowcast"]) == (None, None, None)
    assert "needs 2 of the last 3 hours" in first["aqi_reason"]
    assert [e["aqi_reason_type"] for e in (first, ruled)] == ["too_few_hours", "no_concentration"]
    assert "aqi" not in network.get("/v1/observations", **asked)["items"][0]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_file_of_readings_imports_again_unchanged(network, format):
    values = (np.arange(60) * 1.37 + 0.00001).tolist()
    send_hours(network, "A", "2021-11-06 00:00", values, "o3", timezone="-08:00", unit="ppb")
    send_hours(network, "=B", "2021-11-06 05:00", values, "o3", reference_celsius=20)
    send_hours(network, "C", "2021-11-06 09:00", values, "o3", timezone="Asia/Kolkata")
    send_hours(network, "C", "2021-11-06 09:00", values, timezone="Asia/Kolkata")
    network.upload(IMPORT, csv(station_id=["A", "=B"], period=["2020", "2021-03-04"], o3=[7, 8]))
    network.post("/v1/flags", station_id="A", period="2020", verdict="bad", pollutant="o3")

    ozone, particles = file(network, format, pollutant="o3"), file(network, format)
    annual = file(network, format, pollutant="o3", period="2020")

    for content, count in ((ozone, 182), (particles, 60), (annual, 1)):
        counts = network.upload(IMPORT, content)
        assert [counts[n] for n in ("unchanged", "updated", "inserted", "skipped")] == [
            count,
            0,
            0,
            0,
        ]
    read = pl.read_csv if format == "csv" else pl.read_parquet
    rows = read(io.BytesIO(ozone))
    assert set(rows["station_id"]) == {"A", "'=B" if format == "csv" else "=B", "C"}
    assert rows["ruled_bad"].sum() == 1
    for period, count in (("2021-11-07", 25), ("2021-11-07T03Z", 1), ("2019", 0)):
        content = file(network, format, pollutant="o3", period=period, station="A")
        assert read(io.BytesIO(content)).height == count


def test_a_reference_temperature_that_no_agency_uses_is_refused(network):
    rows = csv(station_id=["A"], period=["2020"], no2=[30], reference_celsius=[18])
    with refused(422, "is not 0, 20 or 25"):
        network.upload(IMPORT, rows)


def test_a_report_of_a_month_has_the_calendar_and_the_cycles(network):
    by_hour = np.tile(np.arange(24.0), 31) + np.arange(31).repeat(24) / 100
    by_hour[24 * 4 : 24 * 5] += 50  # Monday the 5th
    send_hours(network, "A", "2021-07-01 00:00", by_hour.round(2), timezone="-08:00")
    send_days(network, "=B", "2021-07-01", [5.0 + n / 10 for n in range(10)])

    report = network.get(REPORT, period="2021-07")

    few, full = report["stations"]
    assert (few["mean"], few["completeness"], few["hourly_completeness"]) == (None, 10 / 31, None)
    assert full["mean"] == pytest.approx(by_hour.mean())
    assert (full["days"], full["hourly_completeness"], full["days_above"]) == (31, 1, 1)
    cycle = [each["mean"] for each in report["daily_cycle"]]
    assert cycle == pytest.approx(by_hour.reshape(31, 24).mean(axis=0))
    assert max(report["weekly_cycle"], key=lambda each: each["mean"])["label"] == "Monday"
    monday = report["calendar"][4]
    assert (monday["day"], monday["station_id"], monday["stations"]) == ("2021-07-05", "A", 2)
    assert monday["aqi"]["category"] == "Unhealthy"
    assert report["days_by_category"]["Moderate"] == 30
    page = network.http.get(REPORT, params={"period": "2021-07", "station": "A", "format": "html"})
    assert "&lt;b&gt;Omak" in page.text
    assert "daily limit of 35 µg/m³" in page.text
    assert "<b>Omak" not in page.text
    with refused(422, "a month or a year"):
        network.get(REPORT, period="2021-07-05")
    with refused(422, "C has no reading"):
        network.get(REPORT, period="2021-07", station_id="C")


def test_a_gas_without_a_daily_index_takes_its_highest_hour(network):
    ppb = np.arange(48.0) % 7 + 10
    ppb[30] = 100
    send_hours(network, "=B", "2021-07-01 00:00", ppb, "no2", unit="ppb")

    report = network.get(REPORT, period="2021", pollutant="no2")

    assert [day["aqi"]["value"] for day in report["calendar"] if day["aqi"]] == [15, 100]
    annual, _ = report["stations"][0]["design_values"]
    assert (annual["value"], annual["complies"], report["days_above"]) == (15, None, None)


def test_an_exceptional_event_is_shown_both_ways_and_stays_in_the_air(network):
    days = np.repeat([9.0, 8.0, 7.0], 365) + np.arange(3 * 365) % 2 / 10
    days[-130:-120] = 120 + np.arange(10)
    send_days(network, "A", "2021-01-01", days)
    send_days(network, "=B", "2023-01-01", 30 + np.arange(365) % 3)
    before = network.get("/v1/observations", period="2023-08-24..2023-09-02")
    event = {"station_id": "A", "period": "2023-08-24..2023-09-02"}
    network.post("/v1/flags", **event, verdict="good")

    mark = network.post("/v1/flags", **event, verdict="exceptional", note="Wildfire")

    assert (mark["replaced"], mark["overrides"]) == (None, [])
    assert network.get("/v1/observations", period=event["period"]) == before
    assert [f["id"] for f in network.get("/v1/flags", verdict="exceptional")["items"]] == [
        mark["id"]
    ]
    report = network.get(REPORT, period="2023")
    _, daily = report["stations"][1]["design_values"]
    assert daily["by_year"] == {"2021": 9.1, "2022": 8.1, "2023": 122}
    assert (daily["value"], daily["complies"]) == (46, False)
    assert [daily["without_exceptional"][n] for n in ("value", "complies")] == [8, True]
    assert (report["days_above"], report["days_above_without_exceptional"]) == (10, 0)
    assert sum(day["exceptional"] for day in report["calendar"]) == 10
    # The new station would make a rise of its own.
    assert [each["count"] for each in report["trend"]["items"]] == [1, 1, 1]
    assert report["trend"]["slope"] == pytest.approx((days[730:].mean() - days[:365].mean()) / 2)
    page = network.http.get(REPORT, params={"period": "2023", "format": "html"}).text
    assert "Without exceptional events" in page
    with refused(422, "whole days"):
        network.post("/v1/flags", station_id="A", period="2023-08-24T03Z", verdict="exceptional")
    network.delete(f"/v1/flags/{mark['id']}")
    assert network.get(REPORT, period="2023")["days_above_without_exceptional"] == 10


def test_the_commands_save_readings_and_reports(network, tmp_path):
    send_hours(network, "A", "2021-07-01 00:00", FALLING * 2)

    def run(*arguments):
        done = command(*arguments, home=tmp_path, url=network.url, api_key=KEY)
        assert done.returncode == 0, done.stderr
        return done

    run("readings", tmp_path / "all.parquet")
    run("report", "2021-07", "--out", tmp_path / "report.html")
    printed = run("report", "2021", "--station", "A", "--standard", "who-2021")

    assert pl.read_parquet(tmp_path / "all.parquet")["pm25"].to_list() == FALLING * 2
    assert "Calendar" in (tmp_path / "report.html").read_text()
    assert json.loads(printed.stdout)["days_above"] == 1
    assert set(json.loads(printed.stdout)) == reports.Report.__required_keys__
