"""A column that bears on a value is used, or the import asks."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.errors import Invalid
from hazegrid.readers.readings.options import ReadingOptions
from hazegrid.readers.readings.parsing import parse, settled
from hazegrid.readers.readings.upload import Upload
from hazegrid.readers.tables.skipped import Skipping
from hazegrid.readers.time import spans, times
from hazegrid.science.time.periods import Period

STATION = pl.DataFrame({"station_id": ["A"], "station": [1], "timezone": ["+08:00"]})


@pytest.fixture
def read(tmp_path):
    def read(content, **fields):
        """Each reading's period or UTC time, and its value."""
        (path := tmp_path / "upload").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        source = next(iter(Upload(path, ReadingOptions(station_id="A", **fields), {}, Skipping())))
        rows = settled(parse(source, STATION, Skipping()), Skipping())
        time = pl.from_epoch("instant").dt.strftime("%Y-%m-%d %H:%M")
        return dict(rows.select(pl.coalesce("period", time), "value").iter_rows())

    return read


@pytest.mark.parametrize(
    ("header", "good", "bad", "fields"),
    [
        ("QC Name", "Valid", "Invalid", {}),
        ("validity", "1", "-1", {}),
        ("is_valid", "True", "False", {}),
        ("invalid", "0", "1", {}),
        ("pm25_flag", "", "calibration", {}),
        ("flag", "0", "1", {"valid": "0"}),
        ("Status", "A", "N", {"valid": "A,R"}),
        ("Prüfung", "j", "n", {"valid": "j", "columns": {"flag": "Prüfung"}}),
    ],
)
def test_a_flag_sets_its_row_aside(read, header, good, bad, fields):
    content = f"date,pm25,{header}\n2018,5,{good}\n2019,985,{bad}\n2020,off,{bad}"
    assert read(content, **fields) == {"2018": 5}


def test_flags_of_unknown_meaning_are_asked_about(read):
    content = "date,pm25,flag\n2018,5,0\n2019,6,1"
    with pytest.raises(Invalid, match=r"Line 2.*'flag'.*codes 0, 1.*`valid`"):
        read(content)
    assert read(content, columns={"flag": ""}) == {"2018": 5, "2019": 6}


@pytest.mark.parametrize(
    "content",
    [
        "date,pm25,wind,wind_flag\n2018,5,1,bad",
        "date,NOx,Status,pm25,Status,no2,Status\n2018,1,bad,5,ok,1,bad",
        "date,pm25,pm25_unit,no2,no2_unit\n2018,0.005,mg/m3,1,ppb",
        "date,pm25,state,country\n2018,5,CO,NO",
        "year,pm25,start date,Data\n2018,5,2001-05-05,17",
        "date,pm25\n,(mg/m3)\n2018,0.005",
        "Values in mg/m³\ndate,pm25\n2018,0.005",
        'A "stray title\ndate,pm25\n2018,5',
        "date,PM2.5 (µg/Nm3)\n2018,5",
        "date,pm25,what,value\n2018,5,NO2,9",
        "date,pm25,POC\n2018,4,1\n2018,6,2",
    ],
)
def test_a_column_bears_only_on_its_own_values(read, content):
    assert read(content) == {"2018": 5}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("start_date,end_date", "2019-01-01,2019-12-31", "2019"),
        ("date,end date", "2019-01-01,2019-02-01", "2019-01"),
        ("From,To", "13/01/2019 00:00,14/01/2019 00:00", "2019-01-13"),
        ("From,To", "2019-01-13 09:00,2019-01-13 10:00", "2019-01-13 01:00"),
        ("date,start time,end time", "2019-01-13,23:00,00:00", "2019-01-13 15:00"),
        ("start,end", "2019-01-01,2019-01-14", None),
        ("time,duration", "2019-01-13 00:00,24 HOUR", "2019-01-13"),
        ("time,duration", "2019-01-13 00:00,3 h", None),
        ("End Time", "2019-01-13 10:00", "2019-01-13 01:00"),
        ("date,hour ending", "2019-01-13,24", "2019-01-13 15:00"),
        ("Date GMT,Time GMT", "2019-01-13,09:00", "2019-01-13 09:00"),
        (
            "Date Local,Time Local,Date GMT,Time GMT",
            "2019-01-14,01:00,2019-01-13,18:00",
            "2019-01-13 18:00",
        ),
        ("Timestamp (UTC+2)", "2019-01-13 09:00", "2019-01-13 07:00"),
        ("time,timezone", "2019-01-13 09:00,Europe/Paris", "2019-01-13 08:00"),
        ("time,utc_offset", "2019-01-13 09:00,5.5", "2019-01-13 03:30"),
        ("time,hour", "2019-01-13,9", "2019-01-13 01:00"),
        ("year,month,day,hour,minute", "2019,1,13,9,5", "2019-01-13 01:05"),
        ("Datum,Uhrzeit", "13.01.2019,09:00", "2019-01-13 01:00"),
        ("Date (dd/mm/yy)", "01/02/19", "2019-02-01"),
        ("time", "201901130905", "2019-01-13 01:05"),
        ("time", "43478.375", "2019-01-13 01:00"),
        ("time", "1547370000", "2019-01-13 09:00"),
    ],
)
def test_the_columns_that_say_when(read, header, cells, expected):
    assert list(read(f"{header},pm25\n{cells},5")) == [expected] * bool(expected)


def test_a_title_that_says_how_times_are_written(read):
    assert read("All times GMT, hour ending\ntime,pm25\n2019-01-13 09:00,5") == {
        "2019-01-13 08:00": 5
    }


def test_an_end_given_as_the_date_does_not_make_a_year_its_last_day(read):
    assert read("begin,end,pm25\n2019-01-01,2019-12-31,5", columns={"period": "end"}) == {"2019": 5}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Date Local,Time GMT,pm25\n2019-01-13,09:00,5", "not in one time zone"),
        ("date,pm25,quality\n2018,5,Good\n2019,99,Bad", "seems to flag values"),
        ("time,duration,pm25\n2019-01-13 09:00,7,5", "duration '7' is not a duration"),
        ("time,timezone,pm25\n2019-01-13 09:00,Mars,5", "timezone 'Mars' is not a time zone"),
        ("Début;Fin;Polluant;Valeur\n2019;2019;PM2.5;5", "seems to be: Début, Fin"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0", "binary data"),
        ("date,pm25\n" + "2019,5\n" * 5 + "\0\0\n", "Line 7 holds a NUL"),
        ("date,pm25,note\n2018,5,\n2019,5,café".encode("cp1252"), "Line 3 is not utf-8"),
    ],
)
def test_a_refusal_names_what_was_seen(read, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.sampled_from(["day", "month", "year"]))
def test_a_period_is_known_however_its_end_is_written(day, length):
    period = Period.containing(day, length)
    after = period.last + timedelta(1)
    for start in (f"{period.first}", f"{period.first} 00:00"):
        for end in (
            f"{period.last} 23:59:59",
            f"{after} 00:00",
            f"{after}",
            f"{period.last} 24:00",
        ):
            assert spans.between(times.parse(start, None), times.parse(end, None, True)) == period


@given(st.datetimes(datetime(2002, 1, 1), datetime(2030, 1, 1)))
def test_times_that_are_only_digits(moment):
    moment = moment.replace(microsecond=0)
    serial = (moment - datetime(1899, 12, 30)) / timedelta(days=1)
    assert (
        times.parse(f"{serial:.8f}", None) == times.parse(f"{moment:%Y%m%d%H%M%S}", None) == moment
    )
    universal = moment.replace(tzinfo=UTC)
    assert times.parse(str(int(universal.timestamp())), None) == universal
