import gzip
import tempfile
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid import limits
from hazegrid.errors import Invalid, TooLarge
from hazegrid.readers.readings.options import ReadingOptions
from hazegrid.readers.readings.parsing import parse
from hazegrid.readers.readings.upload import Upload
from hazegrid.readers.stations import read_stations
from hazegrid.readers.tables.places import PlaceOptions
from hazegrid.readers.tables.records import Records
from hazegrid.readers.tables.skipped import Skipping

KNOWN = pl.DataFrame(
    {"station_id": ["007", "B"], "station": [1, 2], "timezone": [None, "Asia/Tokyo"]}
)
CLEAN = "station_id,period,pm25\n007,2019-01-13,12.5\nB,2019-01-02,1234\n"


@pytest.fixture
def file(tmp_path):
    def write(content):
        (path := tmp_path / "upload").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return write


def readings(path, **fields):
    upload = Upload(path, ReadingOptions(**fields), {}, Skipping())
    return pl.concat(parse(table, KNOWN, Skipping()) for table in upload)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Exported, by the agency\n\n" + CLEAN.replace("\nB", "\n,,\n\nB"),
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        CLEAN.replace("1234", '"1,234"'),
        'PM2.5 (µg/m³),Date,Site ID,Note\n12.5,13/01/2019,007,"a\nb"\n1234,02/01/2019,B,\n',
        'station_id,period,pm25\n007,"Jan 13, 2019",12.5\nB,2019/1/2 00:00:00,1.234e3\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(file, content):
    assert readings(file(content)).select("station", "value", "period").rows() == [
        (1, 12.5, "2019-01-13"),
        (2, 1234, "2019-01-02"),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("007,2015,1\n007,2016,high", "Line 3: pm25 'high' is not a number"),
        ("007,2015,inf", "Line 2: pm25 'inf'"),
        ("007,2015,12,5", "Line 2: the row has 4 cells"),
        ("\n007,2015", "Line 3: the row has 2 cells"),
        ('007,2015,"1\n007,2016,2', "Line 2: a quote"),
        ("007,2015-13,1", "Line 2: period '2015-13' is not a period"),
        ("007,2015.1,1", "is not a period"),
        (",2015,1", "Line 2: station_id is empty"),
        ("007,01/02/2019,1", "date_order"),
        ('007,2015,"1,234"', "decimal"),
        ("007,2015,-300", "outside"),
        ("007,2019-01-01 05:00,1", "no time zone. Give `timezone`"),
        ("007,2019-01-01T05:00Z,1", "local day"),
        ("", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_line(file, rows, cause):
    with pytest.raises(Invalid, match=cause):
        readings(file(f"station_id,period,pm25\n{rows}\n"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("station_id,period,pm1.0\n007,2015,1", "no column named pm25"),
        ("station_id,period,pm25,PM2.5\n007,2015,1,2", "Several columns mean pm25"),
        ("station_id,period,pm25,note\n007,2015,1,北京".encode("gbk"), "encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
    ],
)
def test_a_file_that_is_no_such_table(file, content, cause):
    with pytest.raises(Invalid, match=cause):
        readings(file(content))


def test_unpacking_stops_at_the_limit(file, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(TooLarge, match="1,000"):
        readings(file(gzip.compress(CLEAN.encode() + b"\n" * 2000)))


def test_a_day_is_the_stations_local_day(file):
    stamps = "station_id,time,pm25\n007,2019-01-01T15:00Z,1\nB,2019-01-01T15:00Z,1\n"
    parsed = readings(file(stamps), timezone="Asia/Shanghai")
    assert parsed["day"].to_list() == [date(2019, 1, 1), date(2019, 1, 2)]


def test_a_date_and_an_hour_column_make_a_time(file):
    parsed = readings(file("station_id,date,hour,pm25\nB,20190101,0,1\nB,20190101,13,2\n"))
    assert (parsed["period"].count(), parsed["instant"].diff()[1]) == (0, 13 * 3600)


def test_clock_changes(file):
    twice = "station_id,time,pm25\n007,2019-10-27 02:00,1\n007,2019-10-27 02:00,2\n"
    parsed = readings(file(twice), timezone="Europe/Berlin")
    assert (parsed["instant"].diff()[1], parsed["day_hours"].to_list()) == (3600, [25, 25])
    with pytest.raises(Invalid, match=r"Line 2.*does not exist"):
        readings(file("station_id,time,pm25\n007,2019-03-31 02:30,1"), timezone="Europe/Berlin")


def timed(stamps):
    return "station_id,time,pm25\n" + "".join(f"007,{stamp},1\n" for stamp in stamps)


@pytest.mark.parametrize("minutes", [10, 15, 30, 60])
@pytest.mark.parametrize("written_in_utc", [False, True])
@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Asia/Shanghai", date(2019, 1, 1), 24),
        ("Asia/Kolkata", date(2019, 1, 1), 24),
        ("Asia/Kathmandu", date(2019, 1, 1), 24),
        ("Europe/Berlin", date(2019, 3, 31), 23),
        ("America/St_Johns", date(2019, 11, 3), 25),
    ],
)
def test_an_ending_time_is_placed_by_its_own_row(file, zone, day, hours, written_in_utc, minutes):
    midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    an_hour, clock = 60 // minutes, UTC if written_in_utc else ZoneInfo(zone)
    starts = [midnight + timedelta(minutes=minutes * n) for n in range(hours * an_hour)]
    ends = [(start + timedelta(minutes=minutes)).astimezone(clock).isoformat() for start in starts]

    whole = readings(file(timed(ends)), timezone=zone, stamps="ending")
    by_beginning = readings(file(timed(start.isoformat() for start in starts)), timezone=zone)
    assert whole["day"].unique().to_list() == [day]
    assert whole["hour"].to_list() == by_beginning["hour"].to_list()
    assert whole["instant"].sort().to_list() == by_beginning["instant"].to_list()
    for row in (0, an_hour - 1, an_hour, -1):
        alone = readings(file(timed([ends[row]])), timezone=zone, stamps="ending")
        assert alone["instant"].item() == whole["instant"][row]


def test_an_hour_can_end_as_the_clocks_go_forward(file):
    options = {"timezone": "Europe/Berlin", "stamps": "ending"}
    parsed = readings(file(timed(["2019-03-31 02:00", "2019-03-31 03:15"])), **options)
    assert parsed["instant"][0] == datetime(2019, 3, 31, tzinfo=UTC).timestamp()
    with pytest.raises(Invalid, match="does not exist"):
        readings(file(timed(["2019-03-31 02:15"])), **options)


def test_stations_with_decimal_commas_and_other_headers(file):
    content = "Site;Latitude;Longitude;City\n007;39,867;116,366;北京\n".encode("gbk")
    (site,), _ = read_stations(file(content), PlaceOptions(encoding="gbk"), Skipping())
    assert (site.station_id, site.lon, site.lat, site.attributes) == (
        "007",
        116.366,
        39.867,
        {"city": "北京"},
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A,39.9,116.4,", "swapped"),
        ("A,200,10,", "no longitude"),
        ("A,120,95,", "no latitude"),
        ("A,1,1,\nA,2,2,", "Line 3.*listed earlier"),
        ("A,1,1,Mars/Olympus", "not a time zone"),
    ],
)
def test_impossible_stations(file, rows, cause):
    with pytest.raises(Invalid, match=cause):
        read_stations(file(f"station_id,lon,lat,timezone\n{rows}"), PlaceOptions(), Skipping())


CELLS = st.text("ab1 .\t\u00a0北", max_size=3)


@given(
    st.lists(
        st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(0, 8),
)
def test_lines_read_at_once_equal_lines_read_one_by_one(rows, ending, cut):
    records, lines = Records(",", 3, {0: "a", 2: "c"}, None), [",".join(r) + ending for r in rows]

    def outcome(blocks):
        try:
            return [
                row for frame in records.frames(filter(None, blocks), 1) for row in frame.rows()
            ]
        except Invalid as error:
            return str(error)

    # A quote anywhere sends the whole text through the csv module.
    assert outcome(["".join(lines[:cut]), "".join(lines[cut:])]) == outcome(
        ["".join([*lines, '""'])]
    )


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 6),
    st.binary(max_size=6) | st.text(max_size=6).map(str.encode),
)
def test_any_damage_is_read_or_refused_with_a_cause(tmp_path_factory, place, lost, inserted):
    content = CLEAN.encode()
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(
        content[:place] + inserted + content[place + lost :]
    )
    with suppress(Invalid):
        assert readings(path)["value"].is_between(-50, 50_000).all()


def test_a_table_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_CELLS", 5)
    with pytest.raises(TooLarge, match="limit of 5 cells"):
        readings(file(CLEAN))


def test_a_refused_upload_is_cleared_away_while_its_error_is_still_held(
    file, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = file(gzip.compress(b"period,pm25\n2019-01-13,12.5\n"))
    with pytest.raises(Invalid, match="station_id") as refusal:
        list(Upload(path, ReadingOptions(), {}, Skipping()))
    assert refusal.tb
    assert list(tmp_path.glob("hazegrid-*")) == []
