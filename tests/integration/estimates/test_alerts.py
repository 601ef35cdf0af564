"""An alert opens once and closes once, whatever the feed does."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
import pytest
import shapely

from hazegrid import limits
from hazegrid.science.time.periods import Period
from hazegrid.store import alert_rules, alerts
from hazegrid.store.storage import Storage
from hazegrid.workflows.admin import backup
from hazegrid.workflows.alerts import targets, watch
from tests import world
from tests.harness import KEY, csv, geojson, refused, until
from tests.in_process import command, forget
from tests.integration.estimates.test_drawing import QUICK
from tests.integration.estimates.test_latest import scraped

NAME = '<b>"Town", 市</b>'
TOWN = {"name": NAME, "lon": world.LON[0], "lat": world.LAT[0]}
KM = 100 * np.hypot(world.LON - world.LON[0], world.LAT - world.LAT[0])


class Feed:
    """A model of hours, whose next hours are sent one at a time."""

    def __init__(self, service, name, hours_ago=40):
        self.service, self.name = service, name
        self.hour = Period.at(datetime.now(UTC), "hour").shifted(-hours_ago)
        self.send(self.hour, 20)
        service.train(name, periods=[str(self.hour)], **QUICK)

    def send(self, period, values, stations=slice(None)):
        ids, values = np.array(world.IDS)[stations], (values + 0 * KM)[stations]
        content = csv(station_id=ids, period=[str(period)] * len(ids), pm25=values)
        self.service.upload("/v1/observations/import", content, timezone="UTC")

    def rule(self, **fields):
        usual = {"model": self.name, "places": [TOWN], "threshold": 50}
        return self.service.put("/v1/alert-rules/smoke", **usual | fields)

    def alerts(self):
        watch.check_due(self.service.storage)
        return self.service.get("/v1/alerts")["items"]

    def hours(self, *values, stations=slice(None)):
        """Return after each hour how many alerts there have been, and how many are open."""
        counts = []
        for value in values:
            self.hour = self.hour.shifted(1)
            self.send(self.hour, value, stations)
            counts.append((len(found := self.alerts()), sum(not a["closed"] for a in found)))
        return counts


@pytest.fixture
def feed(loaded, name):
    (feed := Feed(loaded, name)).rule()
    return feed


def test_values_that_hover_at_the_limit_give_one_alert(feed):
    counts = feed.hours(49, 51, 48, 58, 40, 40, 47, 40, 40, 40, 49, 51)
    assert counts == [(0, 0), *[(1, 1)] * 8, (1, 0), (1, 0), (2, 1)]
    _, first = feed.alerts()
    assert (first["name"], first["status"], first["outcome"]) == (NAME, "closed", "cleared")
    assert [first[each]["value"] for each in ("first", "worst", "latest")] == [51, 58, 40]
    actions = [each["action"] for each in feed.service.get("/v1/audit")["items"]]
    assert [each for each in actions if "alert" in each][:4] == [
        *("open_alert", "close_alert", "open_alert", "set_alert_rule")
    ]


def test_air_just_under_the_limit_closes_it_after_twelve_hours(feed):
    assert feed.hours(51, *[49, 48, 47] * 4)[-2:] == [(1, 1), (1, 0)]


def test_corrections_neither_close_an_alert_nor_open_it_again(feed):
    feed.hours(60)
    for value in (20, 60, 20):
        feed.send(feed.hour, value)
        [alert] = feed.alerts()
        assert not alert["closed"]
        assert alert["latest"]["value"] == value
    assert feed.hours(20, 20, 20) == [(1, 1), (1, 1), (1, 0)]
    feed.send(feed.hour, 60)
    assert [each["status"] for each in feed.alerts()] == ["closed"]


def test_a_lower_limit_opens_one_in_the_period_that_cleared_the_last(feed):
    assert feed.hours(60, 40, 40, 40)[-1] == (1, 0)
    feed.rule(threshold=35)
    assert [each["status"] == "closed" for each in feed.alerts()] == [False, True]


def test_a_reading_that_comes_an_hour_late_opens_it(feed):
    feed.hours(20, 20, stations=KM > 150)
    feed.send(feed.hour.shifted(-1), np.where(KM <= 150, 60, 20))
    [alert] = feed.alerts()
    assert alert["first"]["period"] == alert["latest"]["period"] == str(feed.hour.shifted(-1))


def test_a_late_day_opens_it_unless_the_air_has_cleared_since(loaded, name):
    world.add_readings(loaded, "2015-01-01", world.pm25(2))
    world.add_readings(loaded, "2015-01-02", world.pm25(0.5))
    loaded.train(name, periods=["2015-01-01"], **QUICK)
    loaded.put("/v1/alert-rules/smoke", model=name, places=[TOWN], threshold=50)
    watch.check_due(loaded.storage)
    assert not loaded.get("/v1/alerts")["items"]

    ids, far = np.array(world.IDS)[KM > 150], world.pm25(0.5, 2)[KM > 150]
    for day in ("2015-01-03", "2015-01-04"):
        content = csv(station_id=ids, period=[day] * len(ids), pm25=far)
        loaded.upload("/v1/observations/import", content)
    world.add_readings(loaded, "2015-01-03", world.pm25(2, 3))
    watch.check_due(loaded.storage)
    assert [a["first"]["period"] for a in loaded.get("/v1/alerts")["items"]] == ["2015-01-03"]


def test_silent_stations_do_not_clear_the_air(loaded, name):
    (feed := Feed(loaded, name, hours_ago=300)).rule()
    feed.hours(np.where(KM <= 150, 60, 20))
    assert feed.hours(20, 20, 20, 20, stations=KM > 150) == [(1, 1)] * 4
    assert loaded.point(name, TOWN["lon"], TOWN["lat"], "latest")["pm25"] == pytest.approx(20)
    assert loaded.get("/v1/alert-rules/smoke")["last_check"]["without_estimate"] == [NAME]
    assert feed.alerts()[0]["latest"]["value"] == 60
    feed.hour = feed.hour.shifted(7 * 24)
    feed.hours(20, stations=KM > 150)
    assert [each["outcome"] for each in feed.alerts()] == ["no_data"]


def test_the_default_model_notices_silent_stations_too(loaded, name):
    (feed := Feed(loaded, name)).hours(*(world.pm25(0.5, seed) for seed in range(4)))
    hours = f"{feed.hour.shifted(-3)}..{feed.hour}"
    version = loaded.train(name, periods=[hours], validation=[], calibrate=False)["version"]
    feed.rule(model=f"{name}@{version}")
    feed.hours(world.pm25(0.5, 5) + 40 * (KM <= 150))
    assert feed.hours(*(world.pm25(0.5, n) for n in (6, 7, 8)), stations=KM > 150)[-1] == (1, 1)
    assert feed.hours(*(world.pm25(0.5, n) for n in (9, 10, 11)))[-2:] == [(1, 1), (1, 0)]


def test_an_alert_goes_stale_when_the_feed_stops_even_without_a_worker(loaded, name):
    (feed := Feed(loaded, name, hours_ago=3)).rule()

    def seen():
        [alert], gauges = loaded.get("/v1/alerts", open=True)["items"], scraped(loaded)
        labels = {"rule": "smoke", "model": name, "pollutant": "pm25", "target": NAME, "name": NAME}
        assert gauges["alert_open"] == [(labels, 1)]
        assert gauges["alert_rule_open"] == [({"rule": "smoke"}, 1)]
        return alert["status"], gauges["alert_stale"][0][1], gauges["alert_rule_current"][0][1]

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(hours=4)

    feed.hours(60)
    assert seen() == ("above", 0, 1)
    feed.hours(20)
    assert seen() == ("easing", 0, 1)
    with patch.object(alerts, "datetime", Later), patch.object(alert_rules, "datetime", Later):
        assert seen() == ("stale", 1, 0)


def test_a_promotion_a_restart_and_several_workers_keep_one_alert(feed, loaded, name):
    feed.send(feed.hour.shifted(1), 60)
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(watch.check_due, [loaded.storage] * 3))
    version = loaded.train(name, periods=[str(feed.hour.shifted(1))], **QUICK)["version"]
    loaded.put(f"/v1/models/{name}/aliases/production", version=version)
    forget()
    [alert] = feed.alerts()
    assert (alert["first"]["version"], alert["latest"]["version"]) == (version - 1, version)
    with patch.object(watch, "_checked") as checked, patch("time.time", return_value=1e9):
        checked.return_value = alert_rules.Check(time=datetime.now(UTC))
        watch.check_due(loaded.storage)
        checked.reset_mock()
        watch.check_due(loaded.storage)
    checked.assert_not_called()


def test_a_category_follows_the_index_of_a_point(feed, loaded, name):
    feed.rule(threshold=None, index="us", category="unhealthy")
    # The NowCast lags: 70 µg/m³ after clean hours is not yet Unhealthy, which begins at 55.5.
    assert feed.hours(20, 70, 70) == [(0, 0), (0, 0), (1, 1)]
    asked = {"model": name, "period": "latest", "lon": TOWN["lon"], "lat": TOWN["lat"]}
    point = loaded.get("/v1/predictions/point", index="us", **asked)
    assert feed.alerts()[0]["latest"]["aqi"] == point["aqi"]["value"] > 150


def test_a_region_is_above_when_a_share_of_its_area_is(feed, loaded):
    smoke = np.where(world.LON < 102.3, 60, 20)  # about 30% of the west, whose mean stays near 32
    feed.rule(places=None, regions="halves", share=0.5)
    assert feed.hours(smoke) == [(0, 0)]
    assert feed.rule(places=None, regions="halves")["share"] == 0.1
    [alert] = feed.alerts()
    assert alert["target"] == "west"
    assert 50 < alert["latest"]["value"] <= 60
    assert alert["latest"]["lon"] < 102.3
    feed.rule(places=None, regions="halves", region_ids=["west"])
    assert [each["closed"] for each in feed.alerts()] == [None]
    loaded.upload("/v1/regions", geojson(east=shapely.box(105.1, 31, 109, 39)), set="halves")
    assert [each["outcome"] for each in feed.alerts()] == ["rule_changed"]


def test_a_regions_points_stand_for_equal_areas():
    islands = shapely.union(shapely.box(175, 0, 180, 60), shapely.box(-180, 0, -175, 60))
    lon, lat = targets.even_points(islands).T
    assert 80 <= len(lon) <= 120
    assert shapely.contains_xy(islands, lon, lat).all()
    assert (lat < 30).mean() == pytest.approx(0.5 / np.sin(np.radians(60)), abs=0.04)
    assert len(targets.even_points(shapely.box(5, 50, 15, 50.000001))) >= 1


def test_a_forecast_that_is_issued_again_and_again_gives_one_alert(loaded, name):
    def send(days):
        """The air rises and falls in 20 days, and is at its worst on 1 March."""
        labels = (np.datetime64("2015-03-01") + np.array(days)).astype(str).repeat(world.COUNT)
        values = [world.pm25(0.8 + 0.6 * np.cos(day * np.pi / 10), 99 + day) for day in days]
        content = csv(station_id=world.IDS * len(days), period=labels, pm25=np.ravel(values))
        loaded.upload("/v1/observations/import", content)

    send(range(-59, 1))
    loaded.train(name, periods=["2015-01-01..2015-03-01"], horizon=3, validation=[])
    rule = {"model": name, "places": [TOWN], "within": 3, "probability": 0.3}
    with refused(422, "looks 4 days ahead.*forecasts 3"):
        loaded.put("/v1/alert-rules/soon", **rule | {"threshold": 50, "within": 4})
    asked = {"model": name, "period": "latest+1..latest+3", "lon": TOWN["lon"], "lat": TOWN["lat"]}
    series = loaded.get("/v1/predictions/series", threshold=35.5, **asked)["items"]
    assert series[0]["probability_above"] > 0.3
    loaded.put(
        "/v1/alert-rules/soon", index="us", category="Unhealthy for Sensitive Groups", **rule
    )
    loaded.put("/v1/alert-rules/never", threshold=500, **rule)
    for day in (1, 2, 3):
        watch.check_due(loaded.storage)
        send([day])
    [alert] = loaded.get("/v1/alerts", open=True)["items"]
    first = alert["first"]
    assert (first["period"], first["forecast_for"]) == ("2015-03-01", "2015-03-02")
    assert first["probability"] == pytest.approx(series[0]["probability_above"], abs=1e-3)
    assert alert["latest"]["period"] == "2015-03-03"
    for days in (range(4, 9), [9]):
        send(days)
        watch.check_due(loaded.storage)
    assert [each["outcome"] for each in loaded.get("/v1/alerts")["items"]] == ["cleared"]

    version = loaded.train(name, periods=["2015-03-01"], **QUICK)["version"]
    loaded.put(f"/v1/models/{name}/aliases/production", version=version)
    watch.check_due(loaded.storage)
    stored = loaded.get("/v1/alert-rules/soon")
    assert "Train it with a `horizon` of 3" in stored["last_check"]["fault"]
    assert not stored["current"]


def test_a_rule_keeps_what_it_needs_and_leaves_its_history(feed, loaded, name):
    loaded.upload("/v1/regions", geojson(all=shapely.box(101, 31, 109, 39)), set="whole")
    feed.rule(places=None, regions="whole")
    feed.hours(60)
    for path in ("regions/whole", f"models/{name}", f"models/{name}/aliases/production"):
        with refused(409, "needed by the alert rules smoke"):
            loaded.delete(f"/v1/{path}")
    feed.rule(places=None, regions="whole", threshold=55)
    assert [each["outcome"] for each in feed.alerts()] == [None, "rule_changed"]
    for path in ("alert-rules/smoke", "regions/whole", f"models/{name}"):
        loaded.delete(f"/v1/{path}")
    assert [each["outcome"] for each in feed.alerts()] == ["rule_deleted", "rule_changed"]


def test_a_restored_backup_goes_on_with_the_open_alert(feed, loaded, tmp_path):
    feed.hours(60)
    backup.back_up(loaded.storage, tmp_path / "backup.zip")
    feed.hours(20, 20, 20)
    with loaded.other_database("alerts_restored") as url:
        storage = Storage(loaded.storage.settings, url)
        backup.restore(storage, tmp_path / "backup.zip")
        with storage.database.writing() as connection:
            connection.exec_driver_sql("UPDATE alert_rules SET inputs = NULL")
        watch.check_due(storage)
        [rule], [alert] = storage.read(alert_rules.listed), storage.read(alerts.listed)
        storage.database.close()
    assert rule.last_check.period == alert.latest.period == str(feed.hour.shifted(-3))
    assert (alert.name, alert.closed, alert.latest.value) == (NAME, None, 60)


def test_bad_rules_are_refused_and_change_nothing(feed, loaded, monkeypatch):
    before = loaded.get("/v1/alert-rules")
    by_region = {"places": None, "regions": "halves"}
    for fields, cause in (
        ({"places": None}, "either `places` or `regions`"),
        ({"index": "us", "category": "Unhealthy"}, "either a `threshold`"),
        ({"threshold": None, "index": "us", "category": "Good"}, "one of: Moderate"),
        ({"probability": 0.4}, "Give `within`"),
        ({"within": 2}, "`horizon` of 2"),
        ({"unit": "ppb"}, "ppb"),
        ({"places": [TOWN | {"name": "a\0"}]}, ""),
        ({"places": [TOWN, TOWN]}, "Several places"),
        ({"places": [TOWN | {"lon": -105}]}, "so far from its stations"),
        (by_region | {"region_ids": ["north"]}, "no region with the id north"),
    ):
        with refused(422, cause):
            feed.rule(**fields)
    with refused(404, "no model"):
        feed.rule(model="other")
    monkeypatch.setattr(limits, "ALERT_TARGETS", 1)
    with refused(422, "2 places and regions"):
        feed.rule(**by_region)
    assert loaded.get("/v1/alert-rules") == before
    with loaded.open_to_public():
        paths = "/v1/alerts", "/v1/alert-rules"
        answers = [loaded.http.get(path, headers={"Authorization": ""}) for path in paths]
    assert [each.status_code for each in answers] == [200, 401]


def test_the_command_line_and_a_data_set_file(feed, loaded, name, tmp_path):
    def run(*arguments):
        done = command(*arguments, home=loaded.home, admin_key=KEY, key=KEY)
        assert not done.returncode, done.stderr
        return done.stdout

    run("alerts", "delete", "smoke")
    run("alerts", "add", "town", name, "--place", "[red]A, B,105,35", "--threshold", 50)
    table = f'[[alerts]]\nname = "area"\nmodel = "{name}"\nregions = "halves"\nthreshold = 70'
    (file := tmp_path / "set.toml").write_text(table)
    run("follow", file, "--once")
    feed.hours(60)
    assert "[red]A, B" in run("alerts", "list")
    assert "halves" in run("alerts", "rules")
    run("alerts", "delete", "area")
    run("load", file)
    assert [each["name"] for each in json.loads(run("alerts", "rules", "--json"))] == [
        "area",
        "town",
    ]


@pytest.mark.real_processes
def test_a_worker_checks_the_rules_by_itself(feed, loaded):
    feed.send(feed.hour.shifted(1), 60)
    [alert] = until(lambda: loaded.get("/v1/alerts")["items"])
    assert loaded.get(f"/v1/alerts/{alert['id']}")["first"]["value"] == 60
