"""Ozone's days from its hours, and every pollutant under the standards."""

import numpy as np
import pytest

from tests import gases

DAYS = np.arange("2019", "2020", dtype="datetime64[D]").astype(str)
SUMMER = (DAYS >= "2019-04") & (DAYS < "2019-10")


def judged(service, standard, pollutant="o3", period="2019"):
    query = {"pollutant": pollutant, "period": period, "standard": standard}
    (item,) = service.get("/v1/observations/days-above", **query)["items"]
    return item


def day_of(service, period, pollutant="o3"):
    query = {"pollutant": pollutant, "period": period, "incomplete": True}
    (item,) = service.get("/v1/observations", **query)["items"]
    return item[pollutant], item["completeness"]


def test_ozones_day_is_its_highest_8_hour_mean(loaded):
    hours = 20 + 10 * np.minimum(np.arange(24), 30 - np.arange(24)).astype(float)
    for pollutant in ("o3", "no2"):
        gases.add_hours(loaded, pollutant, "2019-07-01T00:00+08:00", hours, "Asia/Shanghai", 25)
    assert day_of(loaded, "2019-07-01") == (hours[11:19].mean(), 1)
    assert day_of(loaded, "2019-07-01", "no2") == (pytest.approx(hours.mean()), 1)

    # Without its first six hours it has 13 of its 17 means, and without seven too few.
    for day, missing in (("02", 6), ("03", 7)):
        late = np.where(np.arange(24) < missing, np.nan, hours)
        gases.add_hours(loaded, "o3", f"2019-07-{day}T00:00+08:00", late, "Asia/Shanghai")
    assert day_of(loaded, "2019-07-02") == (hours[11:19].mean(), pytest.approx(13 / 17))
    assert day_of(loaded, "2019-07-03") == (None, pytest.approx(12 / 17))

    loaded.post(
        "/v1/flags",
        station_id="S000",
        period="2019-07-01T15:00+08:00",
        pollutant="o3",
        verdict="bad",
    )
    spans = np.lib.stride_tricks.sliding_window_view(
        np.where(np.arange(24) == 15, np.nan, hours), 8
    )
    assert day_of(loaded, "2019-07-01")[0] == pytest.approx(np.nanmean(spans, axis=1).max())


def test_a_day_on_which_the_clocks_change_has_its_own_means(loaded):
    gases.add_hours(loaded, "o3", "2019-03-31T00:00+01:00", np.arange(23.0) + 30, "Europe/Paris")
    assert day_of(loaded, "2019-03-31") == (np.arange(45, 53).mean(), 1)


def test_each_standard_gives_a_nights_ozone_to_its_own_day(loaded):
    hours = 40 + np.arange(72) % 3.0
    hours[20:28] += 130  # from 20:00 to 04:00
    gases.add_hours(loaded, "o3", "2019-01-10T00:00Z", hours)
    assert [judged(loaded, id)["days_above"] for id in ("cn-2012-2", "us-2024", "eu-2030")] == [
        0,
        1,
        1,
    ]
    # Half of those hours lie inside each day, which is enough for the WHO's 100.
    assert judged(loaded, "who-2021")["days_above"] == 2


def test_a_short_day_counts_only_if_it_is_above_the_limit(loaded):
    for day, level in (("01", 100), ("05", 170)):
        gases.add_hours(loaded, "o3", f"2019-07-{day}T10:00Z", level + np.arange(8.0))
    found = judged(loaded, "cn-2012-2")
    assert (found["days"], found["days_above"]) == (1, 1)


def test_ozones_yearly_figure_follows_the_standard(loaded):
    days = np.where(SUMMER, 130, 60) + np.random.default_rng(0).uniform(-25, 25, 365).round(1)
    gases.add(loaded, "o3", DAYS, days, ids="S000")
    china, us, who = (judged(loaded, id) for id in ("cn-2012-2", "us-2024", "who-2021"))
    assert (china["percentile"], china["complies"]) == (
        pytest.approx(np.percentile(days, 90)),
        True,
    )
    assert (us["fourth_highest"], us["complies"]) == (np.sort(days)[-4], False)
    assert (who["peak_season"], who["peak_season_complies"]) == (
        pytest.approx(days[SUMMER].mean()),
        False,
    )
    assert (china["peak_season"], china["fourth_highest"]) == (None, None)


@pytest.mark.parametrize(("celsius", "above"), [(None, 0), (20, 0), (25, 365)])
def test_readings_are_judged_at_the_standards_reference(loaded, celsius, above):
    gases.add(loaded, "no2", DAYS, 49.8 + np.arange(365) % 5 / 10, celsius, "S000")
    assert judged(loaded, "eu-2030", "no2")["days_above"] == above


def test_china_judges_2018_at_0_celsius_until_september(loaded):
    days = np.arange("2018", "2019", dtype="datetime64[D]").astype(str)
    gases.add(loaded, "no2", days, 77 + np.arange(365) % 3, 25, "S000")
    assert judged(loaded, "cn-2012-2", "no2", "2018")["days_above"] == (days < "2018-09").sum()


def test_the_standards_are_listed_by_pollutant(service):
    listed = {
        pollutant["name"]: {
            e["id"]: e for e in service.get("/v1/standards", pollutant=pollutant["name"])["items"]
        }
        for pollutant in service.get("/v1/pollutants")["items"]
    }
    daily = {name: standards["who-2021"]["daily"] for name, standards in listed.items()}
    assert daily == {"pm25": 15, "pm10": 45, "no2": 25, "o3": 100, "so2": 40, "co": 4000}
