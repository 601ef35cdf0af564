"""Frames into the library and out of it."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hazegrid import fit
from hazegrid.errors import Invalid
from tests import world

FRAME = world.frame()
FORMS = [lambda frame: frame, lambda frame: frame.to_pandas(date_as_object=True)]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME.drop("lat"), "lacks the columns lat"),
        (FRAME.rename({"lon": "lat", "lat": "lon"}), "degrees of longitude"),
        (FRAME.with_columns(pm25=pl.lit("12,5")), "must be numbers"),
        (FRAME.with_columns(pm25=-999), "codes for no value"),
        (pl.concat([FRAME, FRAME[:1]]), "several rows for a period: S000"),
        (FRAME.with_columns(unit=pl.lit("mg/m3")), "has mg/m3. Convert"),
        (FRAME.with_columns(low_cost=pl.col("lon") > 105), "marks low-cost sensors"),
        (FRAME[:2], "Too few stations"),
        (FRAME[:0], "needs readings"),
    ],
)
@pytest.mark.parametrize("form", FORMS)
def test_a_faulty_frame_is_refused_with_its_cause(frame, cause, form):
    with pytest.raises(Invalid, match=cause):
        fit(form(frame), "idw")


def over_time(times):
    return pl.concat(
        FRAME[:20].with_columns(pl.col("pm25") + n, period=pl.lit(each))
        for n, each in enumerate(times)
    )


def periods(frame, **more):
    return list(map(str, fit(frame, "idw", validation=[], calibrate=False, **more).periods))


@pytest.mark.parametrize("zone", [None, UTC, ZoneInfo("Asia/Shanghai"), ZoneInfo("America/Denver")])
@pytest.mark.parametrize("form", FORMS)
def test_midnights_are_days(zone, form):
    midnights = [datetime(2019, 3, day, tzinfo=zone) for day in (1, 2)]
    model = fit(form(over_time(midnights)), "idw", validation=[])
    assert list(map(str, model.periods)) == ["2019-03-01", "2019-03-02"]
    first = model.predict(105, 35, "2019-03-01")["pm25"]
    for day in (
        midnights[0],
        date(2019, 3, 1),
        np.datetime64("2019-03-01"),
        pd.Period("2019-03-01"),
    ):
        assert model.predict(105, 35, day)["pm25"] == first != model.predict(105, 35)["pm25"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2019-03-01T00:00Z", "2019-03-01T01:00Z"], ["2019-03-01T00Z", "2019-03-01T01Z"]),
        (["2019-03-01T00Z", "2019-03-02T00Z"], ["2019-03-01T00Z", "2019-03-02T00Z"]),
        (
            [datetime(2019, 3, 1, hour, tzinfo=ZoneInfo("Asia/Shanghai")) for hour in (8, 9)],
            ["2019-03-01T00Z", "2019-03-01T01Z"],
        ),
        ([date(2019, 3, 1), date(2019, 4, 1)], ["2019-03", "2019-04"]),
        ([datetime(2019, 3, 31), datetime(2019, 4, 30)], ["2019-03", "2019-04"]),
        ([datetime(2018, 12, 31), datetime(2019, 12, 31)], ["2018", "2019"]),
        ([date(2019, 3, 31), date(2019, 4, 1)], ["2019-03-31", "2019-04-01"]),
        (["2019-03-01", "2019-04-01"], ["2019-03-01", "2019-04-01"]),
        ([2018.0, 2019.0], ["2018", "2019"]),
    ],
)
@pytest.mark.parametrize("form", FORMS)
def test_dates_and_times_show_their_length(times, expected, form):
    assert periods(form(over_time(times).rename({"period": "date"}))) == expected


def test_length_settles_what_dates_leave_open():
    for times, cause, length, expected in [
        (["2019-03-01T16:00Z", "2019-03-02T16:00Z"], "one time a day", "hour", "2019-03-01T16Z"),
        ([date(2019, 3, 1), date(2019, 6, 1)], "first or the last of a month", "month", "2019-03"),
    ]:
        with pytest.raises(Invalid, match=cause):
            periods(over_time(times))
        assert periods(over_time(times), length=length)[0] == expected
    assert periods(over_time(["2017-01-01"]), length="year") == ["2017"]
    with pytest.raises(Invalid, match="2017-01-15 is not one"):
        periods(over_time(["2017-01-15"]), length="month")
    with pytest.raises(Invalid, match="not an hour with its zone"):
        periods(over_time([datetime(2019, 3, 1, hour) for hour in (8, 9)]))
    months = over_time([date(2019, 3, 1)]).to_pandas()
    assert periods(months.assign(period=months["period"].dt.to_period("M"))) == ["2019-03"]


@pytest.fixture(scope="module")
def days():
    return fit(over_time(["2019-03-01", "2019-03-02"]), "idw", validation=[{"scheme": "station"}])


def test_a_frame_comes_back_with_the_bands_in_each_rows_period(days):
    when = pd.to_datetime(["2019-03-02", "2019-03-01", "2019-03-01"])
    places = {"lon": [105, 105, 0], "lat": [35, 35, 0], "date": when, "pm25": [1.0, 2, 3]}
    homes = pd.DataFrame(places, index=["c", "a", "a"])
    found = days.predict(homes, threshold=40)
    assert list(found.index) == ["c", "a", "a"]
    assert list(found["observed"]) == list(homes["pm25"]) == [1, 2, 3]
    first = days.predict(105, 35, "2019-03-01", threshold=40)
    assert found.iloc[1][list(first)].to_dict() == first
    assert found["pm25"].iloc[0] == pytest.approx(first["pm25"] + 1)
    assert "outside the network's reach" in found["reason"].iloc[2]
    in_polars = days.predict(pl.from_pandas(homes), threshold=40)
    assert in_polars["pm25"].to_list() == [*found["pm25"][:2], None]
    assert days.predict(homes[:0]).empty
    pd.testing.assert_frame_equal(days.predict(found, threshold=40), found)


def test_a_wide_frame_draws_no_warning_from_pandas(days):
    wide = pd.concat([pd.Series([35.0], name=name) for name in ("lat", *range(120))], axis=1)
    wide = pd.concat([wide, pd.Series([105.0], name="lon")], axis=1)
    assert days.predict(wide)["pm25"][0] == days.predict(105, 35)["pm25"]


def test_a_question_that_it_cannot_answer_is_refused(days):
    home = pl.DataFrame({"lon": [105.0], "lat": [35.0]})
    for arguments, cause in [
        ((105, 35, "2019-03-03"), "answers for 2019-03-01..2019-03-02, not 2019-03-03"),
        ((105, 35, "2019-03"), "takes 75% of its days"),
        ((105, 35, "2019-03-01T09Z"), "was trained on days"),
        ((105, 35, datetime(2019, 3, 1, 22, tzinfo=UTC)), "Give its local date"),
        ((105, 35, "2019-03-01..2019-03-02"), "Give one `period`"),
        ((105, 35, None, 90), "level"),
        ((35, 105), "degrees of longitude"),
        ((105,), "both `lon` and `lat`"),
        ((home, "2019-03-01"), "as `period=`"),
        ((home.with_columns(period=None),), "`period` is empty in row 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            days.predict(*arguments)


def test_a_model_prints_a_few_lines(days):
    assert len(repr(days)) < 500
    assert "2019-03-01..2019-03-02 (2 days)" in repr(days)
    assert f"RMSE {days.validated.headline.rmse:.2f}" in repr(days)


def test_what_the_model_does_not_use_is_named():
    frame = FRAME.with_columns(roads=1.5, unit=pl.lit("ug/m3"), low_cost=False)
    with pytest.warns(UserWarning, match="did not use: roads, unit, low_cost, haze") as said:
        model = fit(frame, "idw", {"haze": None}, validation=[])
    assert str(said[0].message) in model.validated.warnings


def test_importing_starts_nothing(tmp_path):
    code = """
import sys, hazegrid
assert "numpy" not in sys.modules
import psutil, threading
hazegrid.fit
process = psutil.Process()
assert (process.children(), process.net_connections(), threading.active_count()) == ([], [], 1)
assert not {"torch", "sklearn", "fastapi", "matplotlib"} & set(sys.modules)
"""
    home = {"HAZEGRID_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | home)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["Date", "DATE", "datetime", "Timestamp", "day"])
@pytest.mark.parametrize("form", FORMS)
def test_each_rows_period_counts_under_its_other_names(days, name, form):
    visits = pl.DataFrame({"lon": 105.0, "lat": 35.0, name: [date(2019, 3, 1), date(2019, 3, 2)]})
    expected = [days.predict(105, 35, day)["pm25"] for day in ("2019-03-01", "2019-03-02")]
    assert list(days.predict(form(visits))["pm25"]) == expected


def test_a_model_of_years_takes_each_rows_year():
    years = fit(over_time(["2015", "2016"]), "idw", validation=[], calibrate=False)
    homes = pd.DataFrame({"lon": 105, "lat": 35, "year": [2015, 2016]})
    first = years.predict(105, 35, 2015)["pm25"].item()
    assert list(years.predict(homes)["pm25"]) == pytest.approx([first, first + 1])
    # With one period there is nothing to choose, and the column may be anything, such as a birth.
    one = fit(over_time(["2015"]), "idw", validation=[], calibrate=False)
    assert list(one.predict(homes.assign(year=1970))["pm25"]) == pytest.approx([first, first])


@pytest.mark.parametrize("form", FORMS)
def test_an_earlier_result_leaves_no_readings_and_no_bands_behind(days, form):
    homes = form(pl.DataFrame({"lon": [105.0], "lat": [35.0]}))
    again = days.predict(days.predict(homes, period="2019-03-01", threshold=40))
    fresh = days.predict(homes)
    assert list(again.columns) == list(fresh.columns)
    assert again["pm25"][0] == fresh["pm25"][0]
