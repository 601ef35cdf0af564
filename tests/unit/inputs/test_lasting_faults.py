import numpy as np

from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.quality import checks
from hazegrid.science.quality.checks import Finding

# Three monitors in a town, and two that are too far away to judge them.
PLACES = unit_vectors(np.array([116, 116.1, 116.2, 117.1, 117.2]), np.full(5, 40))


def too_high(own, neighbour):
    values = np.random.default_rng(0).normal(30, 2, (5, len(own)))
    values[:2] += np.array([own, neighbour]) - 30
    everywhere = np.ones(values.shape, bool)
    found = checks.check(values, PLACES, everywhere, ~everywhere, checks.HOURS)
    return list(found[0] == Finding.HIGH)


def test_a_monitor_stays_too_high_for_twelve_hours_while_its_neighbour_is_late():
    assert too_high([250] * 16, [np.nan, 30] + [np.nan] * 14) == [False] + [True] * 13 + [False] * 2


def test_it_passes_once_it_has_fallen_or_has_been_confirmed():
    assert too_high([250, 100], [30, np.nan]) == [True, False]
    assert too_high([250, 250, 250], [30, 200, np.nan]) == [True, False, False]
