import gzip
import io
from datetime import UTC, date, datetime, timedelta

import openpyxl
import polars as pl
import pytest

from tests.harness import csv, refused
from tests.imports import zipped

IMPORT = "/v1/observations/import"
CLEAN = b"station_id,period,pm25\n007,2019-01-13,12.5\n"


@pytest.fixture
def service(service):
    service.upload("/v1/stations/import", b"station_id,lon,lat\n007,100,30\n")
    return service


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["Site", "Date", "PM2.5", "Remark"], [7, date(2019, 1, 13), 12.5]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


PARQUET = parquet(station_id=["007"], date=[date(2019, 1, 13)], pm25=[12.5])


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (workbook(), {}),
        (PARQUET, {}),
        (gzip.compress(PARQUET, mtime=0), {}),
        (
            zipped(
                {
                    "../a.csv.gz": gzip.compress(CLEAN, mtime=0),
                    "README.txt": "Hello",
                    "__MACOSX/._a.csv": "\0",
                    "a.pdf": "%PDF",
                }
            ),
            {},
        ),
        (zipped({"a.xlsx": workbook()}), {}),
        (b"station_id,period,PM2.5 (mg/m3)\n007,2019-01-13,0.0125\n", {}),
        (b"station_id,period,pm25,unit\n007,2019-01-13,0.0125,mg/m3\n", {}),
        (CLEAN.replace(b"12.5", b"0.0125"), {"unit": "mg/m³"}),
        (b"site,date,parameter,value\n007,2019-01-13,PM2.5,12.5\n007,2019-01-13,NOx,80\n", {}),
        (b"site,year,month,day,pm25\n007,2019,1,13,12.5\n", {}),
        (b"site,time,pm25\n007,2019-01-13 00:00,12.5\n", {"stamps": "day"}),
        (
            b"id,Monitor,Tag,Feinstaub,pm25\n1,007,13.01.2019,12.5,99\n",
            {"columns": '{"station_id": "monitor", "period": "Tag", "pm25": "Feinstaub"}'},
        ),
        (
            "station_id,period,pm25,注\n007,2019-01-13,12.5,北京\n".encode("gbk"),
            {"encoding": "gbk"},
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else "-".join(value),
)
def test_reads_like_a_clean_file(service, content, fields):
    assert service.upload(IMPORT, content, **fields)["inserted"] == 1
    assert service.values("2019-01-13") == {"007": 12.5}


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (b"station_id,period,AQI\n007,2019,50\n", {}, "AQI is no concentration"),
        (
            b"station_id,period,PM2.5 AQI\n007,2019,50\n",
            {"columns": '{"pm25": "PM2.5 AQI"}'},
            "is an AQI",
        ),
        (b"station_id,period,pm25,unit\n007,2019,50,AQI\n", {}, "Line 2: unit 'AQI'"),
        (CLEAN, {"columns": '{"pm25": "Dust"}'}, "no column named 'Dust'"),
        (CLEAN, {"columns": '{"Dust": "pm25"}'}, "keys are our names"),
        (b"site,date,hour,pm25\n007,20190113,24,5\n", {"timezone": "UTC"}, "`stamps` as ending"),
        (
            zipped({"a.csv": CLEAN, "b.csv": CLEAN.replace(b"12.5", b"high")}),
            {},
            "In b.csv: Line 2",
        ),
        (zipped({"a.csv": CLEAN})[:-30], {}, "damaged"),
        (PARQUET[:-9], {}, "Parquet"),
        (b"site,lon,lat,date,pm25\nNew,1,2,2019,5\nNew,1,2,never,5\n", {}, "Line 3"),
        (b"site,lon,lat,date,pm25\nNew,39.9,116.4,2019,5\n", {}, "swapped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_file_leaves_nothing(service, content, fields, cause):
    with refused(422, cause):
        service.upload(IMPORT, content, **fields)
    assert service.get("/v1/observations", station="007")["items"] == []
    assert len(service.get("/v1/stations")["features"]) == 1


def test_a_zip_of_daily_files(service):
    def one_day(day):
        return "date,hour,type,007\n" + "".join(
            f"201902{day:02},{h},{t},{v}\n"
            for h in range(1, 25)
            for t, v in (("AQI", 99), ("PM2.5", day))
        )

    found = service.upload(
        IMPORT, zipped({f"china_sites_{day}.csv": one_day(day) for day in range(1, 29)})
    )
    assert (found["inserted"], found["understood"]["files"]) == (28 * 24, 28)
    assert service.values("2019-02") == {"007": 14.5}


def test_an_hour_that_ends_at_midnight_is_the_day_before(service):
    stamp = datetime(2019, 1, 13, 16, tzinfo=UTC)
    found = service.upload(
        IMPORT,
        parquet(site=["007"], time=[stamp], pm25=[5]),
        timezone="Asia/Shanghai",
        stamps="ending",
    )
    assert (found["preview"][0]["local_day"], found["preview"][0]["time"]) == (
        "2019-01-13",
        "2019-01-13T15:00:00Z",
    )


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "Asia/Kolkata"])
def test_a_correction_sent_alone_replaces_an_hour_ending_reading(service, zone):
    service.upload("/v1/stations/import", b"station_id,lon,lat\nB,101,30\n")

    def send(stations, minutes, values):
        stamps = [str(datetime(2019, 1, 13) + timedelta(minutes=each)) for each in minutes]
        content = csv(station_id=stations, time=stamps, pm25=values)
        report = service.upload(IMPORT, content, timezone=zone, stamps="ending")
        return report["inserted"], report["updated"]

    minutes = [*range(60, 1441, 60), *range(15, 1441, 15)]
    assert send(["007"] * 24 + ["B"] * 96, minutes, [10] * 120) == (120, 0)
    assert send(["007"], [60], [58]) == send(["B"], [60], [106]) == (0, 1)
    assert send(["B"], [75], [202]) == (0, 1)
    assert service.values("2019-01-13") == {"007": 10 + 48 / 24, "B": 10 + (96 + 192) / 96}

    by_beginning = {"station_id": "007", "time": "2019-01-13T00:00", "pm25": 34}
    assert service.post("/v1/observations", items=[by_beginning], timezone=zone)["updated"] == 1
    assert service.values("2019-01-13")["007"] == 11


def test_a_dry_run_reports_as_a_real_one_and_stores_nothing(service):
    content = b"site,lon,lat,date,pm25\nNew,1,2,2019,5\nNew,1,2,2020,-999\n"
    dry = service.upload(IMPORT, content, dry_run=True)
    assert (dry["understood"]["columns"]["station_id"], dry["understood"]["stations_created"]) == (
        "site",
        1,
    )
    assert (service.values("2019"), len(service.get("/v1/stations")["features"])) == ({}, 1)
    assert service.upload(IMPORT, content) == dry | {"dry_run": False}
    with refused(409, "on_move"):
        service.upload(IMPORT, content.replace(b",1,2,", b",1,3,"))


def test_a_lone_midnight_is_an_hour_if_the_request_says_so(loaded):
    content = b"station_id,date,pm25\nS000,2019-01-01 00:00,7\n"
    for fields, key in (({}, "period"), ({"stamps": "beginning"}, "time")):
        report = loaded.upload("/v1/observations/import", content, timezone="UTC", **fields)
        assert report["preview"][0][key].startswith("2019-01-01")
