"""The quality checks, on simulated panels and on the real networks."""

from datetime import date

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science.geo.earth import chord_to_km, unit_vectors
from hazegrid.science.quality import checks
from hazegrid.science.quality.checks import Finding
from hazegrid.science.quality.neighbours import COUNT, nearest_readings
from hazegrid.science.quality.rulings import Span
from hazegrid.science.uncertainty.reach import Reach
from tests import networks
from tests.harness import SHARED, needs_shared

TOWN = unit_vectors(116 + np.arange(6) / 50, np.full(6, 40))


def town(steps=30, level=30):
    return np.random.default_rng(0).normal(level, level / 10, (len(TOWN), steps)).round(1)


def findings(values, rules=checks.DAYS, points=TOWN):
    everywhere = np.ones(values.shape, bool)
    return checks.check(values, points, everywhere, ~everywhere, rules)


@given(st.integers(0, 10_000), st.integers(1, 300), st.floats(0, 0.99))
def test_the_nearest_readings_are_those_of_a_full_search(seed, sites, gaps):
    random = np.random.default_rng(seed)
    points = unit_vectors(*random.uniform(0, 10, (2, sites)))
    values = np.where(random.random((sites, 3)) < gaps, np.nan, random.random((sites, 3)))
    near, km = nearest_readings(values, points, np.zeros(3, int), np.arange(3))
    apart = chord_to_km(np.linalg.norm(points - points[0], axis=1))
    for step in range(3):
        others = [n for n in np.argsort(apart)[1:] if np.isfinite(values[n, step])][:COUNT]
        assert near[step][np.isfinite(near[step])].tolist() == values[others, step].tolist()
        assert km[step, : len(others)] == pytest.approx(apart[others])


@pytest.mark.parametrize("rules", [checks.HOURS, checks.DAYS, checks.LONGER])
@pytest.mark.parametrize(
    ("value", "finding"),
    [(985, Finding.CODE), (-15, Finding.CODE), (900, Finding.HIGH), (1, Finding.LOW)],
)
def test_one_fault_is_found_and_its_neighbours_pass(rules, value, finding):
    values = town(level=90)
    values[2, 20] = value
    expected = np.zeros(values.shape)
    expected[2, 20] = finding
    assert (findings(values, rules) == expected).all()


@pytest.mark.parametrize(
    ("rules", "value", "needed"),
    [(checks.HOURS, 31.4, 6), (checks.HOURS, 31, 12), (checks.DAYS, 31, 5), (checks.LONGER, 31, 5)],
)
def test_a_flat_line_is_flagged_whole_across_a_gap(rules, value, needed):
    for length in (needed - 1, needed):
        values = town()
        values[0, 3 : 4 + length], values[0, 5] = value, np.nan
        assert (findings(values, rules) == Finding.FLAT).sum() == (length == needed) * length


def test_clean_air_may_stay_at_the_detection_limit_but_not_at_zero():
    values = town(level=4)
    values[0, :20], values[1, :20] = 3, 0
    assert (findings(values, checks.HOURS) == Finding.FLAT).sum(axis=1).tolist()[:2] == [0, 20]


def test_a_fault_that_lasts_does_not_become_the_usual():
    values = town()
    values[0, 5:] *= 10
    assert (findings(values)[0, 5:] == Finding.HIGH).all()


def test_two_faulty_monitors_with_one_code_do_not_confirm_each_other():
    values = town()
    values[:2, 9] = 985
    assert findings(values)[:, 9].tolist() == [Finding.CODE] * 2 + [Finding.PASSED] * 4


def test_a_storm_passes_even_at_a_codes_value():
    values = town()
    values[:, 9] = [985, 1010, 870, 1200, 940, 999]
    assert not findings(values).any()


def test_a_lone_extreme_is_unconfirmed_until_a_neighbour_agrees():
    points = unit_vectors(np.append(np.arange(9) * 4, 0.1), np.zeros(10))
    values = np.append(np.linspace(19, 40, 9), np.nan)[:, None]
    values[0] = 9000
    assert findings(values, points=points).ravel().tolist() == [Finding.UNCONFIRMED] + [0] * 9
    values[9] = 7000
    assert not findings(values, points=points).any()


@needs_shared
@pytest.mark.parametrize("name", networks.DAILY)
def test_real_days_pass_and_injected_faults_do_not(name):
    panel = networks.daily(name)
    findings, count = panel.findings(), np.isfinite(panel.values).sum()
    assert (findings > Finding.UNCONFIRMED).sum() < 0.0005 * count
    rounds = 1 + 100_000 // count
    assert panel.caught(lambda _: 985, rounds, km=(0, 50)) > 0.95
    if name != "germany":  # none of whose stations has two others within 25 km
        assert panel.caught(lambda values: 10 * values, rounds) > 0.95
    # Further from others, a fault could be real. It is shown, but kept from the model.
    assert panel.caught(lambda values: 10 * values, rounds, (25, 50), Finding.UNCONFIRMED) > 0.85
    if name == "china":
        day = (date(2019, 3, 21) - date(1970, 1, 1)).days - panel.first
        hotan = panel.values[:, day] > 1300
        assert findings[hotan, day].tolist() == [Finding.PASSED] * 2


@needs_shared
@pytest.mark.parametrize("name", networks.ANNUAL)
def test_real_annual_means_pass(name):
    assert not networks.annual(name).findings().any()


@needs_shared
def test_all_of_china_is_within_reach_even_of_its_first_network():
    panel = networks.annual("china")
    reach = Reach.of(panel.points[np.isfinite(panel.values[:, 0])])
    china = shapely.from_geojson((SHARED / "china/provinces.geojson").read_text())
    lon, lat = np.meshgrid(np.arange(73, 136, 0.5), np.arange(17.5, 54, 0.5))
    inside = shapely.contains_xy(shapely.union_all(china.geoms), lon, lat)
    places = np.vstack(
        [shapely.get_coordinates(china), np.column_stack([lon[inside], lat[inside]])]
    )
    assert not reach.excludes(unit_vectors(*places.T)).any()
    assert reach.excludes(unit_vectors([0, 39.9], [0, 80])).all()


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("2019-1-20", "2019-01-20"),
        ("2019-01..2019-03", "2019-01..2019-03"),
        ("2019-01-20T17:00+08:00", "2019-01-20T09Z"),
        ("2019-01-20T09:45+05:30", "2019-01-20T03Z"),
        ("2019-01-20T09Z..2019-01-21t01z", "2019-01-20T09Z..2019-01-21T01Z"),
    ],
)
def test_a_ruling_names_periods_or_hours(text, label):
    assert Span.parse(text).label == label
    assert Span.parse(label) == Span.parse(text)
