"""Importing several pollutants: each under its own name, in its own unit."""

import json

import pytest

from hazegrid.workflows.ingest.network import import_readings
from tests.harness import refused
from tests.imports import AT_25, READINGS, add_stations, reasons, stored, values, workbook, zipped

SIX = (
    "site,date,PM1.0,PM2.5,PM10 (µg/m³),NO2 [ppb],O3_8h,so2_ppm,CO (mg/m3),NO\n"
    "A,2019-01-13,1,12.5,30,10,80,0.002,0.9,4\n"
).encode()


@pytest.fixture
def service(service):
    add_stations(service, "A", timezone="UTC")
    return service


def send(service, text, **fields):
    fields = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in fields.items()}
    return service.upload(READINGS, text.encode() if isinstance(text, str) else text, **fields)


def first_values(service):
    rows = {name: stored(service, name) for name in ("pm25", "pm10", *AT_25)}
    return {name: own[0][2] for name, own in rows.items() if own}


def test_each_pollutant_is_stored_converted_and_counted(service):
    result = send(service, SIX)
    gases = {"no2": 10 * AT_25["no2"], "o3": 80, "so2": 2 * AT_25["so2"], "co": 900}
    assert first_values(service) == pytest.approx({"pm25": 12.5, "pm10": 30, **gases}, 1e-5)
    assert {name: own["reference_celsius"] for name, own in result["pollutants"].items()} == {
        **{name: [] for name in ("pm25", "pm10", "o3", "co")},
        **{"no2": [25], "so2": [25]},
    }
    assert result["passed_over"][0]["names"] == ["PM1.0", "NO"]
    again = send(service, SIX.replace(b",30,", b",31,"), dry_run=True)
    assert again["message"] == "0 new, 1 changed and 5 unchanged."
    assert again["pollutants"]["pm10"]["updated"] == 1


@pytest.mark.parametrize("pollutants", ["NO2,PM10", ["no2", "pm10"], '["no2", "pm10"]'])
def test_pollutants_narrows_an_import(service, pollutants):
    result = send(service, SIX, pollutants=pollutants, reference_celsius=20)
    assert first_values(service) == pytest.approx(
        {"pm10": 30, "no2": 19.125}, 1e-4
    )  # the EU's 1.9125
    assert (stored(service, "no2")[0][3], stored(service, "pm10")[0][3]) == (20, None)
    assert (result["inserted"], result["skipped"]) == (2, 0)


def test_a_column_that_is_given_for_one_pollutant_yields_no_other(service):
    send(service, "site,date,what,x\nA,2018,PM2.5,5\nA,2019,PM10,7", columns={"pm25": "x"})
    assert first_values(service) == {"pm25": 5}
    send(service, "site,date,Main pollutant,x\nA,2018,PM10,6", columns={"pm25": "x"})
    assert first_values(service) == {"pm25": 6}


def test_a_row_for_each_pollutant(service):
    rows = ["PM2.5,12,ug/m3", "no2,10,ppb", "Ozone,0.04,ppm", "Co,3,ng/m3", "NOx,7,ppb"]
    send(service, "site,date,parameter,value,unit\n" + "".join(f"A,2019,{r}\n" for r in rows))
    expected = {"pm25": 12, "no2": 10 * AT_25["no2"], "o3": 40 * AT_25["o3"]}
    assert first_values(service) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        ("site,date,PM10\nA,2019,5", {"columns": {"pm25": "PM10"}}, "that header says PM10"),
        ("site,date,PM1.0\nA,2019,5", {"columns": {"pm10": "PM1.0"}}, "says PM1"),
        ("site,date,NOx as NO2\nA,2019,5", {"columns": {"no2": "NOx as NO2"}}, "says NOx"),
        ("site,date,x\nA,2019,5", {"columns": {"pm25": "x", "pm10": "x"}}, "two pollutants"),
        ("site,date,what,x\nA,2019,PM10,5", {"columns": {"pm25": "x"}}, "holds no PM2.5"),
        ("site,date,what,x\nA,2019,NOx,5", {"columns": {"no2": "x"}}, "holds no NO2"),
        ("site,date,what,value\nA,2019,SO2,5", {"pollutants": "pm25"}, "holds no PM2.5"),
        ("site,date,pollutant,pm25\nA,2019,NO2,5", {}, "Its rows are of: NO2"),
        (
            "site,date,parameter,x\nA,2019,PM10,5",
            {"columns": {"pm25": "x", "parameter": ""}},
            "cannot turn `parameter` off",
        ),
        ("Yearly NO2\nsite,date,x\nA,2019,5", {"columns": {"pm25": "x"}}, "title says NO2"),
        (
            "site,date,PM10\nA,2019,5",
            {"columns": {"value": "PM10"}, "pollutants": "pm25"},
            "of PM10",
        ),
        ("site,date,meanPM10conc\nA,2019,5", {"columns": {"pm25": "meanPM10conc"}}, "says PM10"),
        (
            "site,date,pollutant,x\nA,2019,PM10,5",
            {"columns": {"pm25": "x", "instrument": "pollutant"}},
            "says which pollutant",
        ),
        ("site,date,value\nA,2019,5", {}, "give that as `pollutants`"),
        ("site,date,pm25\nA,2019,5", {"unit": "ppb"}, "no unit of PM2.5"),
        ("site,date,PM2.5 (grains/ft3)\nA,2019,5", {}, "'grains/ft3' is no unit of PM2.5"),
        ("site,date,co\nA,2019,0.9", {}, "too low for µg/m³"),
        ("site,date,pm25,co\nA,2019,35,0.9", {"unit": "mg/m3"}, "one pollutant's"),
        ("site,date,pm25,no2\nA,2019,35,high", {"pollutants": "pm25,no2"}, "no2 'high'"),
        ("site,date,so2,no2\nA,2019,35,high", {}, "no2 'high'"),
    ],
)
def test_values_are_never_stored_as_what_they_are_not(service, content, fields, cause):
    with refused(422, cause):
        send(service, content, **fields)
    assert first_values(service) == {}


@pytest.mark.parametrize(
    ("columns", "cells", "cause"),
    [
        ("no2", "high", "NO2 was left out. Line 2: no2 'high' is not a number"),
        ("no2", "-300", "NO2 outside -50 to 10,000"),
        ("NO2 (pphm)", "3", "'pphm' is no unit"),
        ("no2,NO2", "3,4", "Several columns mean no2"),
        ("no2,no2_flag", "3,X", "seems to flag values"),
        ("co", "0.9", "too low"),
    ],
)
def test_a_fault_in_another_pollutant_does_not_lose_pm25(service, columns, cells, cause):
    result = send(service, f"site,date,pm25,{columns}\nA,2019,12,{cells}")
    assert (first_values(service), result["skipped"]) == ({"pm25": 12}, 1)
    assert cause in reasons(result)


def test_a_fault_in_another_pollutants_file_or_place_does_not_lose_pm25(service):
    header = "site,lon,lat,date,parameter,value\n"
    files = {"a.csv": f"{header}A,5,5,2019,no2,1", "b.csv": f"{header}A,100,30,2019,pm25,2"}
    assert "In a.csv: 1 of the stations would shift" in reasons(send(service, zipped(files)))
    assert first_values(service) == {"pm25": 2}


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("ppb", {"pm25": 12, "no2": 10 * AT_25["no2"], "co": 900}),
        ("ug/m3", {"pm25": 12, "no2": 10, "co": 900}),
        (
            {"NO2": "ppb", "co": "ppm"},
            {"pm25": 12, "no2": 10 * AT_25["no2"], "co": 900 * AT_25["co"]},
        ),
    ],
)
def test_the_requests_unit_among_several_pollutants(service, unit, expected):
    send(service, "site,date,pm25,no2,CO (mg/m³)\nA,2019,12,10,0.9", unit=unit)
    assert first_values(service) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("header", "row", "kept"),
    [
        ("date,o3", "2019-01-13,80", [80]),
        ("date,O3,O3_8h", "2019-01-13,50,80", [80]),
        ("time,O3,O3_8h", "2019-01-13 09:00,50,80", [50]),
        ("date,O3 mean", "2019-01-13,50", []),
        ("time,MDA8", "2019-01-13 09:00,80", []),
        ("date,o3,statistic", "2019-01-13,50,Daily mean", []),
        ("time,o3,duration", "2019-01-13 09:00,80,8-HR RUN AVG BEGIN HOUR", []),
        ("start,end,o3", "2019-01-13 00:00,2019-01-14 00:00,50", []),
        ("start,end,o3_8h", "2019-01-13 00:00,2019-01-14 00:00,80", [80]),
    ],
)
def test_ozone_is_stored_as_hours_or_as_the_highest_8_hour_mean(service, header, row, kept):
    result = send(service, f"{header}\n{row}", station_id="A")
    assert [row[2] for row in stored(service, "o3")] == kept
    assert kept or result["skipped"] == 1


def test_a_day_of_ozone_hours_gives_its_highest_8_hour_mean(service):
    rows = (f"2019-07-01 {hour:02}:00,{100 if 10 <= hour < 18 else 20}\n" for hour in range(24))
    send(service, "time,o3\n" + "".join(rows), station_id="A")
    assert values(service, "2019-07-01", "o3") == {"A": 100}


def test_posted_items_hold_any_pollutants(service):
    def post(*items, **fields):
        items = [{"station_id": "A", "period": "2019"} | item for item in items]
        return service.post("/v1/observations", items=items, **fields)

    result = post({"pm25": 12, "no2": 10}, {"co": 0.5}, unit={"no2": "ppb"})
    assert first_values(service) == pytest.approx(
        {"pm25": 12, "no2": 10 * AT_25["no2"], "co": 0.5}, 1e-5
    )
    assert (result["inserted"], result["pollutants"]["no2"]["reference_celsius"]) == (3, [25])
    assert post({"no2": None, "pm25": 12, "co": None})["updated"] == 2
    assert post({"pm25": 12, "so2": 1}, unit="ppb")["unchanged"] == 1
    with refused(422, "one or more of pm25"):
        post({})
    with refused(422, "Item 2: no2 '-300.0' is outside"):
        post({"pm25": 99}, {"no2": -300})
    assert first_values(service) == pytest.approx({"pm25": 12, "so2": AT_25["so2"]}, 1e-5)


def test_a_long_upload_is_stored_in_pieces_and_still_all_or_nothing(service, monkeypatch):
    monkeypatch.setattr(import_readings, "_WAITING_ROWS", 0)
    files = {f"{year}.csv": f"site,year,pm25\nA,{year},5" for year in (2017, 2018, 2019)}
    with refused(422, "In 2020.csv"):
        send(service, zipped(files | {"2020.csv": "site,year,pm25\nA,2020,high"}))
    assert first_values(service) == {}
    understood = send(service, zipped(files))["understood"]
    assert (understood["first"], understood["last"], len(stored(service, "pm25"))) == (
        "2017",
        "2019",
        3,
    )


def test_nothing_in_an_upload_is_passed_over_uncounted(service):
    table = "site,date,pm25\nA,2019,5"
    book = workbook(["Old"], Data=table, Old=table, Notes="Hello", Wind="site,date,wind\nA,2019,3")
    result = send(service, zipped({"a.xlsx": book, "b.xls": "", "c.csv": "site,date,pm25"}))
    assert (result["skipped"], result["reasons"][0]["file"]) == (1, "a.xlsx sheet Wind")
    assert [each["names"] for each in result["passed_over"]] == [
        ["sheet Old", "b.xls"],
        ["a.xlsx sheet Notes", "a.xlsx sheet Wind", "c.csv"],
    ]
