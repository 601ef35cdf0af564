"""Hits, misses and false alarms, and the limits at which they are usually counted."""

import numpy as np
import pytest

from hazegrid.science.pollutants import POLLUTANTS, Quantity
from hazegrid.science.standards import usual_limits
from hazegrid.science.validation.contingency import contingency


def test_a_value_at_the_limit_is_not_above_it_and_a_row_without_an_estimate_does_not_count():
    observed = np.array([60, 70, 80, 90, 99, 50, 10, 100.0])
    predicted = np.array([55, 51, 90, 50, 20, 60, 10, np.nan])
    assert dict(contingency(observed, predicted, 50)) == {
        "hits": 3,
        "misses": 2,
        "false_alarms": 1,
        "hit_rate": 3 / 5,
        "false_alarm_ratio": 1 / 4,
        "critical_success_index": 3 / 6,
    }


def test_a_ratio_of_nothing_is_null():
    clean = contingency(np.array([1.0]), np.array([2.0]), 50)
    assert (clean.hit_rate, clean.false_alarm_ratio, clean.critical_success_index) == (None,) * 3
    missed = contingency(np.array([60.0]), np.array([2.0]), 50)
    assert (missed.hit_rate, missed.false_alarm_ratio) == (0, None)


@pytest.mark.parametrize(
    ("pollutant", "length", "limits"),
    [
        ("pm25", "hour", [35.4, 55.4]),
        ("pm25", "day", [35.4, 55.4]),
        ("pm10", "day", [154, 254]),
        ("o3", "day", [137.3, 166.8]),  # 70 and 85 ppb
        ("co", "hour", [10_762, 14_197]),  # 9.4 and 12.4 ppm
        ("no2", "day", POLLUTANTS["no2"].band_edges),
        ("pm25", "year", POLLUTANTS["pm25"].band_edges),
    ],
)
def test_the_usual_limits(pollutant, length, limits):
    assert usual_limits(length, Quantity(pollutant=pollutant)) == pytest.approx(limits, rel=1e-3)
