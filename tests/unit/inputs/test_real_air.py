"""The checks keep smoke, dust and fireworks, and an instrument's ceiling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.quality import checks
from hazegrid.science.quality.checks import Finding
from tests import networks
from tests.harness import needs_shared


def findings(own, km, others=10, rules=checks.HOURS):
    """Of a monitor that has neighbours so many km away, after eight ordinary readings."""
    random = np.random.default_rng(0)
    values = random.normal(1, 0.03, (1 + len(km), 8 + len(own))) * np.r_[others]
    values[0, 8:], everywhere = own, np.ones(values.shape, bool)
    points = unit_vectors(np.array([0, *km]) / 111.2, np.zeros(len(values)))
    return checks.check(values, points, everywhere, ~everywhere, rules)[0, 8:]


def is_kept(*arguments, **options):
    return (findings(*arguments, **options) <= Finding.UNCONFIRMED).tolist()


@given(st.lists(st.floats(1, 5000), min_size=1, max_size=20, unique=True), st.floats(1, 24))
def test_one_close_monitor_never_sets_a_reading_aside(own, km):
    own = [each + 0.01 for each in own if round(each + 0.01, 4) not in checks.CODES]
    for rules in (checks.HOURS, checks.DAYS):
        assert all(is_kept(own, [km, -26, 30, 40], rules=rules))


@pytest.mark.parametrize("km", [[30, 40, 60], [12, 20, 60]])
@pytest.mark.parametrize("top", [[995] * 3, [985] * 10, [1000] * 10])
def test_a_ceiling_that_the_series_climbs_to_is_kept(km, top):
    # Two monitors within 25 km leave only a few hours' grace, so these share the smoke.
    own = [28, 80, 235, 701, *top, 831, 580]
    others = 10 if km[1] > 25 else np.r_[[10] * 8, own].clip(0, 400)
    assert all(is_kept(own, km, others))


def test_a_monitor_at_its_ceiling_confirms_its_neighbour():
    values = np.random.default_rng(0).normal(20, 1, (4, 12))
    values[0, 8:], values[1, 9:] = [701, 995, 995, 995], [900, 920, 880]
    points, everywhere = unit_vectors([0, 0.02, 0.2, 0.21], np.zeros(4)), np.ones((4, 12), bool)
    assert not checks.check(values, points, everywhere, ~everywhere, checks.HOURS)[1].any()


def test_a_ceiling_passes_as_it_arrives_and_a_sudden_one_once_the_series_falls_from_it():
    assert is_kept([200, 995], [30, 40]) == [True, True]
    assert is_kept([995, 995], [30, 40]) == [False, False]
    assert is_kept([995, 995, 831], [30, 40]) == [True, True, True]


@pytest.mark.parametrize("km", [[5, 10], [30, 40], [400, 500]])
def test_a_code_or_a_stuck_value_out_of_clean_air_is_set_aside_anywhere(km):
    assert findings([985, 11], km).tolist() == [Finding.CODE, Finding.PASSED]
    assert set(findings([640] * 8, km)) == {Finding.FLAT}
    assert set(findings([14, 20] + [23.4] * 8, km)[2:]) == {Finding.FLAT}


def test_a_plume_that_builds_is_kept_but_a_jump_or_a_lasting_difference_is_not():
    assert all(is_kept([25, 70, 180, 150, 60], [15, 20]))
    assert is_kept([180, 190, 185], [15, 20]) == [False] * 3
    assert is_kept([25, 70, 180, 150], [3, 5]) == [True, False, False, False]
    assert is_kept([25, 70, *range(180, 188)], [15, 20]) == [True] * 7 + [False] * 3


def test_a_front_may_clear_the_neighbours_first():
    assert all(is_kept([290, 240, 220, 40], [4, 7], np.r_[[300] * 9, 40, 30, 20]))


def test_a_lasting_extreme_is_confirmed_by_a_smoky_region_and_not_by_a_clean_one():
    km, own = [140, 180, 190], [300, 620, 700]
    assert findings(own, km, 95, checks.DAYS).tolist() == [Finding.PASSED] * 3
    assert findings(own, km, 15, checks.DAYS).tolist() == [Finding.UNCONFIRMED] * 3


@needs_shared
def test_real_smoke_is_kept_by_hour_and_by_day_and_faults_among_it_are_not():
    hours, california = map(networks.of_folder, ["episodes/northwest_2015", "sensors/california"])
    days = hours.by_day(-7)
    for panel in (
        hours,
        days,
        california.only(networks.monitors(california, "sensors/california")),
    ):
        assert (panel.findings()[panel.values > 250] > Finding.UNCONFIRMED).mean() <= 0.02
    for panel, rounds in ((hours, 4), (days, 40)):
        assert panel.caught(lambda values: 10 * values, rounds) > 0.95
        assert panel.caught(lambda _: 985, rounds) > 0.95


@needs_shared
def test_antwerps_broken_sensors_are_caught():
    found = networks.gross_hours_of_antwerp()
    assert len(found) == 478
    assert (found > Finding.UNCONFIRMED).sum() >= 476


@needs_shared
def test_chinas_fireworks_and_dust_storms_are_kept():
    beijing = networks.of_folder("forecasts/beijing")
    for panel, first, last in (
        (beijing, "2016-02-07T18", "2016-02-08T08"),
        (beijing, "2017-01-27T18", "2017-01-28T08"),
        (networks.daily("china"), "2019-02-04", "2019-02-05"),
        (networks.daily("china", "pm10"), "2019-03-15", "2019-05-31"),
    ):
        peaks = (panel.values > 250) & panel.during(first, last)
        assert peaks.any()
        assert (panel.findings()[peaks] > Finding.UNCONFIRMED).mean() < 0.001
