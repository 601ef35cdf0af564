from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cli.datasets import dataset
from hazegrid.cli.datasets.series import Series
from hazegrid.errors import Invalid

NOW = datetime(2024, 3, 1, 1, 30, tzinfo=UTC)


def read(tmp_path, text, **given):
    (path := tmp_path / "d.toml").write_text(text)
    return dataset.read(path, given)


def uploads(step):
    series = step.source.series
    return step.source.uploads(step.fields, series.times(series.first(NOW), NOW))


@pytest.mark.parametrize(
    ("pattern", "series", "names"),
    [
        ("%Y%m%d%H", 'from = "2 hours ago"', "2024022923 2024030100 2024030101"),
        ("%Y%m%d%H", "from = 2024-03-01T08:00:00+08:00", "2024030100 2024030101"),
        ("%Y%m%d%H", 'from = "2024-03-01T08", timezone = "Asia/Shanghai"', "2024030108 2024030109"),
        ("%y%m%d%H", 'from = "2024-02-29T22Z", to = 2024-02-29', "24022922 24022923"),
        ("%Y%j", "from = 2024-02-28", "2024059 2024060 2024061"),
        ("%Y%m%d", 'from = 2024-02-28, timezone = "America/Denver"', "20240228 20240229"),
        ("%Y%m%d", 'from = 2024-01-31, skip = ["2024-02"]', "20240131 20240301"),
        ("%Y-%m", 'from = "2023-12-31", to = 2024', "2023-12 2024-01 2024-02 2024-03"),
        ("%Y", "from = 2021, to = 2023", "2021 2022 2023"),
    ],
)
def test_a_pattern_gives_each_time_once(tmp_path, pattern, series, names):
    text = f'[[observations]]\nfile = "s3://b/a%20{{time:{pattern}}}"\nseries = {{ {series} }}'
    (step,) = read(tmp_path, text)
    places = [each.addresses[0].place for each in uploads(step)]
    assert places == [f"s3://b/a%20{name}" for name in names.split()]


@given(st.datetimes(datetime(1990, 1, 1), datetime(2020, 1, 1)), st.integers(0, 1500))
def test_no_month_is_left_out_or_repeated(start, days):
    now = (start + timedelta(days)).replace(tzinfo=UTC)
    series = Series(**{"step": "month", "from": start.isoformat()})
    months = [each.year * 12 + each.month for each in series.times(series.first(now), now)]
    assert months == list(range(start.year * 12 + start.month, now.year * 12 + now.month + 1))


def test_a_list_gives_files_of_readings_one_by_one_and_tiles_together(tmp_path):
    readings, layers = read(
        tmp_path,
        """[values]
        site = []
        land = "Ind"
        [[observations]]
        file = "https://a.example/{land:upper}/{site}-{time:%Y}.csv"
        series = { from = 2024 }
        station_id = "{land:lower}-{site}"
        [[layers]]
        variable = "aod"
        file = "{time:%Y}-{site}.tif"
        period = "{time:%Y}"
        series = { from = 2024 }
        """,
        site="7, 08",
    )
    assert [(each.addresses[0].place, each.fields) for each in uploads(readings)] == [
        ("https://a.example/IND/7-2024.csv", {"station_id": "ind-7"}),
        ("https://a.example/IND/08-2024.csv", {"station_id": "ind-08"}),
    ]
    (tiles,) = uploads(layers)
    assert [each.name for each in tiles.addresses] == ["2024-7.tif", "2024-08.tif"]
    assert tiles.fields == {"variable": "aod", "period": "2024"}


def test_braces_in_the_name_of_a_file_on_disk_are_no_pattern(tmp_path):
    (file := tmp_path / "{copy} 100%.csv").touch()
    (step,) = read(tmp_path, '[[stations]]\nfile = "{copy} 100%.csv"')
    assert step.source.uploads({})[0].addresses[0].place == str(file)


HOURS = '[[observations]]\nfile = "https://a.example/{time:%Y%m%d%H}"\n'
MODEL = '[[models]]\nname = "m"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HOURS, "needs both a time in its `file`"),
        (HOURS + "series = { to = 2020 }", "`from`: It is missing"),
        (HOURS + 'series = { from = "last week" }', "'last week' is not a time"),
        (HOURS + "series = { from = 2021, to = 2020 }", "`to` is before `from`"),
        (HOURS + "series = { from = 1950 }", "over the limit of 200,000 files"),
        (HOURS + "series = { from = 2026, until = 2026 }", "`until`: Unknown field"),
        (HOURS + "series = { from = 2026, revised_for = 72 }", "'72' is not a number and a unit"),
        (HOURS + 'series = { from = 2026, timezone = "Beijing" }', "not a time zone"),
        (HOURS.replace("%m", "%M") + "series = { from = 2026 }", "some of %H, %d"),
        (HOURS.replace("%m", "") + "series = { from = 2026 }", "the hour but not the month"),
        (HOURS.replace("time", "date"), r"has \{date:%Y%m%d%H\}. Known: time"),
        ("[values]\nsite = []\n" + HOURS, "needs `site`"),
        ('[[stations]]\nfile = "absent.csv"', "does not exist: .*absent.csv"),
        (MODEL, "either `periods`, or `last`"),
        (MODEL + 'last = "3 weeks"', "`last`: '3 weeks' is not"),
        (MODEL + 'periods = ["2020"]\nretrain = { every = "1 day" }', "`retrain` needs `last`"),
        ('[[maps]]\nmodel = "m"\ngrid = "g"\nperiod = "2020"\nkeep = 3', "`keep` is a count"),
    ],
)
def test_a_mistake_is_named_before_anything_is_fetched(tmp_path, text, cause):
    with pytest.raises(Invalid, match=cause):
        read(tmp_path, text)
