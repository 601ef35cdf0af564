"""Gases' conversions, ozone's daily and yearly figures, and each pollutant's checks and limits."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.errors import Invalid
from hazegrid.science import standards
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.pollutants import POLLUTANTS, Quantity
from hazegrid.science.quality import checks
from hazegrid.science.quality.checks import Finding
from hazegrid.science.standards import compliance
from hazegrid.science.time import eight_hours
from hazegrid.science.time.periods import Period
from tests import networks
from tests.harness import needs_shared

YEAR = Period.parse("2019")
MONTH = (
    np.arange("2019", "2020", dtype="datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1
)
PPB = POLLUTANTS["o3"].micrograms_per("ppb")


# The usual tables of µg/m³ for each ppb, at 20 °C (the EU) and 25 °C (the United States).
@pytest.mark.parametrize(
    ("name", "at_20", "at_25"),
    [("no2", 1.9125, 1.88), ("o3", 1.9957, 1.96), ("so2", 2.6609, 2.62), ("co", 1.1642, 1.145)],
)
def test_ppb_converts_as_the_agencies_do(name, at_20, at_25):
    gas = POLLUTANTS[name]
    assert gas.micrograms_per("ppb", 20) == pytest.approx(at_20, rel=1e-3)
    assert gas.micrograms_per("ppm", 25) == pytest.approx(1000 * at_25, rel=1e-3)
    assert gas.micrograms_per("ppb", 0) == pytest.approx(gas.molar_mass / 22.414, rel=1e-5)


@given(st.integers(0, 999), st.floats(0, 0.6), st.sampled_from([(0, 0), (-7, 0), (7, 7)]))
def test_the_highest_8_hour_mean_is_that_of_a_plain_loop(seed, gaps, window):
    random = np.random.default_rng(seed)
    values = np.where(random.random((2, 72)) < gaps, np.nan, random.uniform(0, 200, (2, 72)))
    station, hour = np.nonzero(np.isfinite(values))
    columns = {"station": station, "step": 1000 + 5 * station + hour, "day": hour // 24}
    hours = pl.DataFrame(
        columns | {"day_hours": 24, "hour_of_day": hour % 24, "value": values[station, hour]}
    )
    for day in eight_hours.highest(hours, eight_hours.Windows(*window)).iter_rows(named=True):
        starts = range(24 * day["day"] + window[0], 24 * day["day"] + window[1] + 17)
        spans = [values[day["station"], max(start, 0) : start + 8] for start in starts]
        means = [np.nanmean(span) for span in spans if np.isfinite(span).sum() >= 6]
        assert (day["means"], day["possible"]) == (len(means), len(starts))
        assert day["value"] == (pytest.approx(max(means)) if means else None)


def assess(standard, pollutant, days, **options):
    return compliance.assess(days[:, None], YEAR, standards.find(standard, pollutant), **options)


def test_the_peak_season_is_the_highest_six_months():
    days = np.where((MONTH >= 4) & (MONTH <= 9), 90.0, 40.0) + np.arange(365) % 5
    summer = days[(MONTH >= 4) & (MONTH <= 9)].mean()
    assert assess("who-2021", "o3", days).peak_season == pytest.approx([summer])
    winter_missing = np.where(MONTH <= 2, np.nan, days)
    assert np.isnan(assess("who-2021", "o3", winter_missing).peak_season)


def test_a_southern_peak_season_spans_the_new_year():
    days = np.where((MONTH >= 10) | (MONTH <= 3), 90.0, 40.0)
    north, south = (assess("who-2021", "o3", days, southern=np.array([s])) for s in (False, True))
    assert (north.peak_season.item(), south.peak_season.item()) == (65, 90)


@pytest.mark.parametrize(("ppb", "high_days", "complies"), [(70.9, 9, 1), (71, 3, 1), (71, 4, 0)])
def test_the_united_states_judges_ozone_by_its_fourth_highest_day(ppb, high_days, complies):
    days = np.full(365, 40 * PPB)
    days[200 : 200 + high_days] = ppb * PPB
    judged = assess("us-2024", "o3", days)
    assert judged.complies == complies
    assert judged.fourth_highest / PPB == pytest.approx(ppb if high_days > 3 else 40)
    summer_only = assess("us-2024", "o3", np.where((MONTH >= 4) & (MONTH <= 9), days, np.nan))
    assert summer_only.fourth_highest == judged.fourth_highest
    assert summer_only.complies == 0 if not complies else np.isnan(summer_only.complies)


@pytest.mark.parametrize(("pollutant", "percentile"), [("o3", 90), ("no2", 98), ("co", 95)])
def test_china_has_a_percentile_for_each_pollutant(pollutant, percentile):
    days = np.random.default_rng(0).lognormal(4.4, 0.4, 365)
    assert assess("cn-2012-2", pollutant, days).percentile == pytest.approx(
        np.percentile(days, percentile)
    )


@pytest.mark.parametrize(
    ("standard", "pollutant", "within", "above"),
    [
        ("us-2024", "pm10", 154.9, 155),
        ("cn-2012-2", "co", 4050, 4051),
        ("eu-2008", "pm10", 50.4, 50.5),
        ("who-2021", "no2", 25, 25.01),
    ],
)
def test_a_day_is_rounded_as_its_standard_says(standard, pollutant, within, above):
    found = compliance.is_above(np.array([within, above]), standards.find(standard, pollutant))
    assert found.tolist() == [False, True]


@pytest.mark.parametrize(
    ("standard", "year", "celsius", "limit"),
    [
        ("eu-2008", "2019", None, 40),
        ("eu-2008", "2019", 20, 40),
        ("eu-2008", "2019", 25, 39.33),
        ("cn-2012-2", "2017", 0, 40),
        ("cn-2012-2", "2017", 25, 36.65),
        ("cn-2012-2", "2019", 25, 40),
        ("who-2021", "2019", 0, 10),
        ("us-2024", "2019", 20, 53 * 1.9125),
    ],
)
def test_a_limit_is_stated_at_the_values_reference(standard, year, celsius, limit):
    quantity = Quantity(pollutant="no2", reference_celsius=celsius)
    assert standards.limit(standard, Period.parse(year), quantity) == pytest.approx(limit, abs=0.01)


@pytest.mark.parametrize(
    ("standard", "pollutant", "cause"),
    [("who-2021", "o3", "judges a year by its days"), ("who-2021-it4", "no2", "no limit for NO2")],
)
def test_another_limit_never_stands_in(standard, pollutant, cause):
    with pytest.raises(Invalid, match=cause):
        standards.limit(standard, YEAR, Quantity(pollutant=pollutant))


def town_findings(pollutant, rules, others, own):
    values = np.random.default_rng(0).lognormal(np.log(others), 0.1, (6, 30)).round(1)
    values[2] = own
    everywhere, town = (
        np.ones(values.shape, bool),
        unit_vectors(116 + np.arange(6) / 50, np.full(6, 40)),
    )
    return set(checks.check(values, town, everywhere, ~everywhere, rules.suiting(pollutant))[2])


@pytest.mark.parametrize("rules", [checks.HOURS, checks.DAYS, checks.LONGER])
@pytest.mark.parametrize(
    ("pollutant", "others", "own", "finding"),
    [
        ("no2", 40, 120, Finding.PASSED),  # a kerb in a city
        ("no2", 6, 60, Finding.PASSED),  # a motorway among rural stations
        ("no2", 70, 6, Finding.PASSED),  # a park
        ("no2", 30, 300, Finding.HIGH),
        ("o3", 8, 85, Finding.PASSED),  # a hill in winter
        ("o3", 60, 600, Finding.HIGH),
        ("so2", 4, 100, Finding.PASSED),  # a plume
        ("co", 500, 1900, Finding.PASSED),
        ("co", 800, 8000, Finding.HIGH),
    ],
)
def test_the_checks_suit_each_gas(rules, pollutant, others, own, finding):
    own = own * np.linspace(0.95, 1.05, 30)
    assert town_findings(pollutant, rules, others, own) == {finding}


@pytest.mark.parametrize(
    ("pollutant", "value", "finding"),
    [("so2", 2.6186, Finding.PASSED), ("co", 343.47, Finding.PASSED), ("o3", 70, Finding.FLAT)],
)
def test_a_gas_may_stay_at_its_lowest_steps(pollutant, value, finding):
    assert town_findings(pollutant, checks.HOURS, value, value) == {finding}


@needs_shared
@pytest.mark.parametrize(
    ("pollutant", "least_caught"), [("no2", 0.9), ("pm10", 0.95), ("o3", 0.95)]
)
def test_real_days_pass_and_tenfold_ones_do_not(pollutant, least_caught):
    panel = networks.daily("china", pollutant)
    assert (panel.findings() > Finding.UNCONFIRMED).sum() < 0.0001 * np.isfinite(panel.values).sum()
    assert panel.caught(lambda values: 10 * values) > least_caught


@needs_shared
@pytest.mark.parametrize("pollutant", ["no2", "pm10", "o3", "so2", "co"])
def test_real_hours_pass(pollutant):
    for panel in (networks.hourly(day, pollutant) for day in networks.HOURLY):
        assert (panel.findings() > Finding.UNCONFIRMED).sum() < 0.003 * np.isfinite(
            panel.values
        ).sum()
