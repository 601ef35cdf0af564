from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.errors import Invalid
from hazegrid.science.time.periods import OF_DAYS, Period, as_ranges, expand


@pytest.mark.parametrize(
    ("label", "december_before", "months", "days"),
    [
        ("2015-spring", False, [(2015, 3), (2015, 4), (2015, 5)], 92),
        ("2016-winter", False, [(2016, 1), (2016, 2), (2016, 12)], 91),
        ("2016-winter", True, [(2015, 12), (2016, 1), (2016, 2)], 91),
        ("2015-autumn", True, [(2015, 9), (2015, 10), (2015, 11)], 91),
        ("2015-02", False, [(2015, 2)], 28),
        ("2015-03-14", False, [(2015, 3)], 1),
    ],
)
def test_what_a_period_spans(label, december_before, months, days):
    period = Period.parse(label, december_before)
    assert (str(period), list(period.months), len(period.days)) == (label, months, days)


@given(st.dates(date(1901, 1, 1), date(2198, 1, 1)), st.sampled_from(OF_DAYS), st.booleans())
def test_a_day_is_in_exactly_the_period_that_contains_it(day, length, december_before):
    period = Period.containing(day, length, december_before)
    assert day.toordinal() in period.days
    assert not period.days & (period.shifted(1).days | period.shifted(-1).days)
    assert Period.parse(str(period), december_before) == period


def test_ranges_expand_and_contract():
    periods = expand(["2019", "2014..2016", "2015"])
    assert list(map(str, periods)) == ["2014", "2015", "2016", "2019"]
    assert as_ranges(periods) == ["2014..2016", "2019"]
    assert len(expand(["2019-spring..2019-winter"])) == 4


@pytest.mark.parametrize(
    "texts",
    [["15"], ["2015-13"], ["2015-02-30"], ["2015-monsoon"], ["2016..2015"], ["2015..2015-03"],
     ["2015", "2015-03"], ["1990-01-01..2020-01-01"], ["2015.."]],
)  # fmt: skip
def test_what_is_no_list_of_periods(texts):
    with pytest.raises(Invalid):
        expand(texts)


@given(st.datetimes(datetime(1901, 1, 1), datetime(2198, 1, 1), timezones=st.just(UTC)))
def test_a_moment_is_in_exactly_one_hour_whose_label_reads_back(moment):
    hour = Period.at(moment, "hour")
    assert hour.start <= moment < hour.end == hour.shifted(1).start
    assert str(hour) == f"{moment:%Y-%m-%dT%H}Z"
    assert Period.parse(str(hour)) == Period.parse(str(hour).lower()) == hour
    assert Period.parse(moment.astimezone(timezone(timedelta(hours=8))).isoformat()) == hour
