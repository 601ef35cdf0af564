"""The correction of sensors, their record, and the kriging of what they show. All is simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.science.geo.earth import RADIUS_KM, unit_vectors
from hazegrid.science.sensors import health, purpleair
from hazegrid.science.sensors.correction import Correction
from hazegrid.science.sensors.instruments import ROWS, Instruments, Monitors
from hazegrid.science.sensors.kriging import Residuals
from hazegrid.science.sensors.reporting import NearestReporting
from hazegrid.science.time.periods import TRAITS

HOURS, SENSORS, MONITORS = 96, 150, 12


@pytest.mark.parametrize(
    ("channel", "value", "humidity", "expected"),
    [
        ("cf_1", 20, 60, 11.058),
        ("cf_1", 500, 30, 265.164),
        ("cf_1", 1000, 30, 816.44),
        ("cf_1", 0, 100, 0),
        ("atm", 20, 60, 11.058),
        ("atm", 40, 50, 27.64),
        ("atm", 100, 60, 79.178),
        ("atm", 235, 40, 200.4736),
        ("atm", 300, 30, 289.526),
        ("atm", 100, np.nan, 80.04),
    ],
)
def test_the_epa_corrections_are_the_published_ones(channel, value, humidity, expected):
    found = purpleair.corrected(channel, np.array([value], float), np.array([humidity], float))
    assert found.item() == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 1000), st.floats(0.02, 1))
def test_the_nearest_reporting_sites_are_those_of_a_full_search(seed, share):
    random = np.random.default_rng(seed)
    sites, points = (unit_vectors(*random.uniform(0, 2, (2, count))) for count in (80, 7))
    present = random.random((80, 9)) < share
    near = NearestReporting(sites, present, 4, 120).nearest(points, np.arange(9)[None])
    km = RADIUS_KM * np.linalg.norm(points[:, None] - sites, axis=2)
    for point, period in np.ndindex(7, 9):
        found = [n for n in np.argsort(km[point]) if present[n, period] and km[point, n] < 120]
        assert near[point, period].tolist() == [*found, -1, -1, -1, -1][:4]


def test_kriging_solves_its_system_and_leaves_no_edges():
    random = np.random.default_rng(0)
    sites = unit_vectors(*random.uniform(0, 0.3, (2, 60)))
    values, noise = random.normal(size=(60, 1)), random.uniform(0.05, 0.5, (60, 1))
    field, period = Residuals(sites, values, noise, 40, 300), np.zeros((1, 1), int)

    def at(points, count):
        near = NearestReporting(sites, np.ones((60, 1), bool), count, 300).nearest(points, period)
        return field.at(points, near, period).mean[:, 0]

    def correlation(a, b):
        ranges = RADIUS_KM * np.linalg.norm(a[:, None] - b, axis=2) / 40
        return 0.85 / (1 + ranges) + 0.15 / (1 + 30 * ranges)

    line = unit_vectors(np.linspace(0, 0.3, 30_001), 0.15)
    weights = np.linalg.solve(correlation(sites, sites) + np.diag(noise[:, 0]), values[:, 0])
    assert at(line[::1000], 61) == pytest.approx(correlation(line[::1000], sites) @ weights)
    assert np.abs(np.diff(at(line, 9))).max() < 0.02


class Town:
    """Sensors read high, more so in damp air, and they level off in smoke. None is at a monitor."""

    def __init__(self, hours=HOURS, smoke=1):
        random = np.random.default_rng(1)
        self.lon, self.lat = random.uniform(0, 0.2, (2, SENSORS + MONITORS))
        time = np.arange(hours)
        level = 12 * np.exp(np.sin(time / 5)) * np.where(time % 48 > 36, smoke, 1)
        self.truth = level * np.exp(0.2 * np.sin(30 * self.lon[:, None] + time / 7))
        self.humidity = 60 + 30 * np.sin(time / 3.82) + random.normal(0, 3, (SENSORS, hours))
        linear = 1.5 * self.truth[:SENSORS] * (1 + (self.humidity / 100) ** 3)
        self.value = linear / (1 + linear / 2000) * random.lognormal(0, 0.05, linear.shape)

    def laid_out(self, hours=slice(None), **columns):
        periods = np.arange(self.value.shape[1])[hours]
        site, hour = np.nonzero(np.isfinite(self.value[:, hours]))
        at = site, periods[hour]
        rows = pl.DataFrame({"station_id": [f"{n:03}" for n in site], "ordinal": at[1]})
        named = {"make": pl.lit("one"), "temperature": None, "channel": None} | columns
        rows = rows.with_columns(
            lon=self.lon[site], lat=self.lat[site], value=self.value[at], humidity=self.humidity[at]
        )
        sensors = Instruments.of(rows.with_columns(**named).cast(ROWS), periods)
        points = unit_vectors(self.lon[SENSORS:], self.lat[SENSORS:])
        return sensors, Monitors(points, self.truth[SENSORS:, hours])

    def corrected(self, **columns):
        tables = self.laid_out(**columns)
        return Correction.fit(*tables)(*tables, TRAITS["hour"])


def test_sensors_are_corrected_for_their_gain_the_humidity_and_smoke():
    town = Town(smoke=20)
    ratio = town.corrected().value / town.truth[:SENSORS]
    for where in (town.humidity > 85, town.humidity < 35, town.truth[:SENSORS] > 300):
        assert ratio[where].mean() == pytest.approx(1, abs=0.04)
    assert ratio.std() < 0.08


def test_a_response_serves_while_the_monitors_are_silent():
    town = Town()
    town.truth[SENSORS:, 48:] = np.nan
    ratio = (town.corrected().value / town.truth[:SENSORS])[:, 48:]
    assert ratio[town.humidity[:, 48:] > 85].mean() == pytest.approx(1, abs=0.06)
    assert ratio[town.humidity[:, 48:] < 35].mean() == pytest.approx(1, abs=0.06)


def test_each_make_has_a_correction_of_its_own():
    town = Town()
    town.value[:75] *= 0.3
    make = pl.when(pl.col("station_id") < "075").then(pl.lit("low")).otherwise(pl.lit("high"))
    corrected = town.corrected(make=make)
    ratio = corrected.value / town.truth[:SENSORS]
    assert [ratio[:75].mean(), ratio[75:].mean()] == pytest.approx([1, 1], abs=0.03)
    assert (corrected.record.weight > 0).all()


def test_faulty_sensors_lose_their_say_and_sound_ones_keep_it():
    town, random = Town(), np.random.default_rng(2)
    town.value[0] *= 0.2
    town.value[1, 30:] = np.where(random.random(HOURS - 30) < 0.1, np.nan, 17.3)
    town.value[1, -1] = 17.3
    town.value[2] *= np.linspace(1, 4, HOURS)
    town.value[3] *= random.lognormal(0, 1.2, HOURS)
    town.value[4, -1] = 3333
    town.value[5] = 0
    rows = health.readings(town.corrected(), [HOURS - 1])
    assert rows["weight"][:6].max() < 0.15
    found = rows["health"][:6].to_list()
    assert found[:3] + found[5:] == ["reads low", "stuck", "reads high", "stuck"]
    assert "good" not in found
    assert set(rows["health"][6:]) == {"good"}
    assert rows["weight"][6:].min() > 0.8


def test_a_new_sensor_earns_its_say_and_a_mended_one_regains_it():
    town = Town()
    town.value[0, :60], town.value[1, :40] = np.nan, 900 + np.arange(40)
    weight = town.corrected().record.weight
    assert 0.5 < weight[0, 60] < 0.7 < weight[0, 65] < weight[0, -1]
    assert weight[1, 39] == 0 < weight[1, 60] < weight[1, -1] > 0.9


def test_a_plume_that_several_sensors_see_is_kept():
    town = Town()
    near = np.argsort(np.hypot(town.lon[:SENSORS] - 0.1, town.lat[:SENSORS] - 0.1))[:8]
    town.value[near, 70:76] *= 6
    assert (town.corrected().record.weight[near[:4], 70:76] > 0.5).all()


def test_an_hour_depends_on_no_later_one_and_on_no_more_than_its_memory():
    town = Town()
    town.value[np.random.default_rng(3).random(town.value.shape) < 0.3] = np.nan
    town.value[0, 20:40] = 50
    model = Correction.fit(*town.laid_out())
    whole = model(*town.laid_out(), TRAITS["hour"])
    for hour in (55, 72, 80):
        part = model(*town.laid_out(slice(hour - TRAITS["hour"].memory, hour + 1)), TRAITS["hour"])
        np.testing.assert_allclose(part.logs[:, -1], whole.logs[:, hour], atol=1e-6)
        np.testing.assert_allclose(
            part.record.weight[:, -1], whole.record.weight[:, hour], atol=1e-6
        )


def test_one_hour_is_enough_to_correct_sensors_and_find_the_broken():
    town = Town(hours=1)
    town.value[:10] = 999.9
    corrected = town.corrected()
    assert (corrected.record.weight[:10] == 0).all()
    assert (corrected.value / town.truth[:SENSORS])[10:].mean() == pytest.approx(1, abs=0.05)
