"""`load` and `follow`, on days of the small simulated network that a local host publishes."""

import signal
import subprocess
import sys
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from hazegrid.cli.datasets import dataset
from hazegrid.cli.following.follower import Follower
from hazegrid.settings import Settings
from tests import world
from tests.harness import KEY, csv, environment, free_port, geotiff, until
from tests.hosts import Host
from tests.in_process import command

COUNT = 40
FIRST = date(2015, 1, 1)
STATIONS = """
[[stations]]
file = "{url}/stations.csv"
"""
READINGS = """
[[observations]]
file = "{url}/{{time:%Y/%m-%d}}.csv"
series = {{ from = 2015-01-01, to = 2015-01-20, revised_for = "3 days" }}
"""
MODEL = """
[[grids]]
name = "land"
bounds = [100, 30, 110, 40]
resolution = 0.5
[[models]]
name = "{name}"
kind = "idw"
last = "3 days"
validation = []
calibrate = false
retrain = {{ every = "2 days", keep = 1 }}
[[maps]]
model = "{name}"
period = "latest"
grid = "land"
keep = 2
"""


def day(number):
    return str(FIRST + timedelta(number))


class Agency:
    """Publishes the days, and knows what a service that follows it must hold."""

    def __init__(self, host, service, folder, name):
        self.host, self.service, self.folder, self.name = host, service, folder, name
        self.values, self.now = {}, datetime(2015, 2, 1, tzinfo=UTC)
        self.list_stations(COUNT)

    def list_stations(self, count):
        places = {"lon": world.LON[:count], "lat": world.LAT[:count]}
        self.host.files["/stations.csv"] = csv(station_id=world.IDS[:count], **places)

    def path(self, number):
        return f"/2015/{day(number)[5:]}.csv"

    def publish(self, *numbers, seed=0, without=()):
        for number in numbers:
            values = world.pm25(1 + number / 10, 100 * seed + number)[:COUNT]
            own = {id: v for id, v in zip(world.IDS, values, strict=False) if id not in without}
            self.values[day(number)] = own
            rows = {"station_id": list(own), "period": [day(number)] * len(own)}
            self.host.files[self.path(number)] = csv(**rows, pm25=list(own.values()))

    def describe(self, text):
        self.file = self.folder / "feed.toml"
        self.file.write_text(text.format(url=self.host.url, name=self.name))

    @property
    def access(self):
        return {"home": self.folder / "home", "url": self.service.url, "api_key": KEY}

    def run(self, *arguments, **settings):
        access = self.access | {"cache": self.folder / "cache"} | settings
        return command(arguments[0], self.file, *arguments[1:], **access)

    def follower(self):
        return Follower(Settings(**self.access), self.file, dataset.read(self.file), {}, self.clock)

    def clock(self):
        return self.now

    def follow(self, **later):
        """As a run from cron, some time later. Return its faults."""
        self.now += timedelta(**later)
        with self.follower() as follower:
            return follower.run(timedelta(minutes=5), once=True)

    def is_stored(self):
        rows = "SELECT period, station_id, value FROM readings JOIN stations USING (station)"
        wanted = {(p, id, value) for p, own in self.values.items() for id, value in own.items()}
        return set(self.service.sql(rows)) == wanted

    def jobs(self):
        return self.service.sql("SELECT count(*) FROM jobs")[0][0]

    def maps(self):
        return self.service.get("/v1/maps", model=self.name)["items"]

    def model(self):
        return self.service.get(f"/v1/models/{self.name}")


@pytest.fixture
def agency(service, tmp_path, name):
    with Host() as host:
        (agency := Agency(host, service, tmp_path, name)).describe(STATIONS + READINGS)
        yield agency


def test_load_fetches_a_series_once_and_sends_it_as_one_job(agency):
    agency.publish(0, 1, 3)
    agency.host.files[agency.path(4)] = b"station_id,period,pm25\n"
    agency.describe(STATIONS + READINGS + MODEL)
    done = agency.run("load")
    assert done.returncode == 0, done.stderr
    assert "16 of 20 files are not published: 01-03.csv, 01-06.csv" in done.stdout
    assert "120 inserted, from 3 files" in done.stdout
    assert agency.is_stored()
    assert [each["period"] for each in agency.maps()] == [day(3)]
    agency.host.requests.clear()
    assert "skipped: same as version" in agency.run("load").stdout
    assert set(agency.host.statuses) == {304, 404}


@pytest.mark.parametrize("arguments", [["load"], ["follow", "--once"]])
def test_late_files_are_no_fault_but_a_wrong_address_or_key_is(agency, arguments):
    host = agency.host
    done = agency.run(*arguments)
    assert done.returncode == 1
    assert "None of the series' 20 files is published. Check its address" in done.stderr
    host.absent = 403, {"x-amz-request-id": "1"}
    assert "403 Forbidden. Check the address and the credentials" in agency.run(*arguments).stderr
    agency.publish(0)
    done = agency.run(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert agency.is_stored()
    host.absent = 403, {}
    assert agency.run(*arguments).returncode == 1


def test_only_what_is_new_or_revised_is_imported(agency):
    agency.publish(0, 1, 2)
    assert not agency.follow()
    jobs = agency.jobs()
    assert not agency.follow(minutes=5)
    assert agency.jobs() == jobs
    agency.publish(1, seed=1, without=["S003"])
    agency.publish(4)
    assert not agency.follow(minutes=5)
    assert agency.jobs() == jobs + 2
    agency.publish(3)  # late
    assert not agency.follow(days=30)
    assert agency.is_stored()


def test_old_files_are_forgotten_but_not_one_that_had_a_fault(agency):
    agency.publish(*range(12))
    good = agency.host.files[agency.path(2)]
    agency.host.files[agency.path(2)] = b"<html><body>Back soon</body></html>"
    agency.host.script[agency.path(3)] += [(500, {"Retry-After": "0"})] * 5
    first, second = agency.follow()
    assert f"{agency.host.url}/2015/01-04.csv: the host answered 500" in first
    assert f"{agency.host.url}/2015/01-03.csv: The file has no column" in second
    assert len(agency.service.values(day(11))) == COUNT
    agency.host.files[agency.path(2)] = good
    assert not agency.follow()
    assert agency.is_stored()
    agency.host.requests.clear()
    assert not agency.follow()
    assert min(path for path, *_ in agency.host.requests) == agency.path(8)
    assert len(list(agency.follower().folder.rglob("*.csv"))) == 4 + 1


def test_a_refused_file_is_reported_each_round_and_sent_each_hour(agency):
    agency.host.files[agency.path(0)] = b"station_id,period,pm25\nS000,2015-01-01,many\n"
    with agency.follower() as follower:
        jobs = []
        for minutes in (0, 5, 60):
            agency.now += timedelta(minutes=minutes)
            assert len(follower.run(timedelta(1), once=True)) == 1
            jobs.append(agency.jobs())
    assert list(np.diff(jobs)) == [0, 1]


def test_readings_wait_for_their_stations(agency):
    agency.publish(0, 1)
    del agency.host.files["/stations.csv"]
    assert "404" in agency.follow()[0]
    agency.list_stations(COUNT - 5)
    assert not agency.follow()
    assert len(agency.service.values(day(0))) == COUNT - 5
    agency.list_stations(COUNT)
    assert not agency.follow()
    assert agency.is_stored()


def test_a_file_at_one_address_keeps_the_rows_that_roll_out_of_it(agency):
    agency.describe(STATIONS + '[[observations]]\nfile = "latest.csv"')
    for rows in ("S000,2015-01-01,5\nS001,2015-01-01,6\nS002,2015-01-01,7", "S001,2015-01-01,"):
        (agency.folder / "latest.csv").write_text(f"station_id,period,pm25\n{rows}\n")
        assert not agency.follow()
    assert agency.service.values(day(0)) == {"S000": 5, "S002": 7}


def test_a_series_of_layers_needs_a_period_for_each(agency):
    agency.host.files |= {f"/{n}.tif": geotiff(np.full((4, 4), n - 2000)) for n in (2015, 2016)}
    table = '[[layers]]\nvariable = "haze"\nfile = "{url}/{{time:%Y}}.tif"\nunit = "1"\n'
    agency.describe(table := table + "series = {{ from = 2015, to = 2016 }}\n")
    assert "each of the series would replace the one before" in agency.run("load").stderr
    agency.describe(table + 'period = "{{time:%Y}}"')
    assert agency.run("follow", "--once").returncode == 0
    assert agency.service.sql("SELECT period FROM layers ORDER BY 1") == [("2015",), ("2016",)]


def test_maps_follow_the_data_and_old_ones_go_unless_they_are_anothers(agency):
    agency.describe(STATIONS + READINGS + MODEL)
    agency.publish(0, 1, 2)
    assert not agency.follow()
    assert {each["period"] for each in agency.maps()} == {day(1), day(2)}
    jobs = agency.jobs()
    assert not agency.follow(minutes=5)
    assert agency.jobs() == jobs

    agency.publish(3)
    agency.service.upload("/v1/observations/import", agency.host.files[agency.path(3)])
    theirs = agency.service.post("/v1/maps", model=agency.name, period=day(3), grid="land")["id"]
    agency.publish(2, seed=1)
    assert not agency.follow(minutes=5)
    assert sum(each["stale"] for each in agency.maps()) == 1  # for pages that still show it
    assert not agency.follow(minutes=15)
    assert {(m["period"], m["stale"]) for m in agency.maps()} == {(day(2), False), (day(3), False)}

    agency.publish(4, 5)
    agency.service.post("/v1/flags", station_id="S001", period=day(4), verdict="bad")
    assert not agency.follow(minutes=5) + agency.follow(minutes=15)
    assert {m["id"] for m in agency.maps() if m["period"] < day(4)} == {theirs}
    agency.service.delete("/v1/flags", station_id="S001", period=day(4))
    assert not agency.follow(minutes=5) + agency.follow(minutes=15)
    assert [m["stale"] for m in agency.maps()] == [False] * 3


def test_a_model_is_retrained_on_its_schedule_and_promoted_only_if_better(agency, capsys):
    agency.describe(STATIONS + READINGS + MODEL.replace("validation", "params.k = 1\nvalidation"))
    agency.publish(0, 1, 2)
    assert not agency.follow()
    agency.publish(3, 4)
    assert not agency.follow(days=1)
    assert agency.model()["versions"] == [1]
    assert not agency.follow(days=1)
    assert "@2 was not promoted. Its RMSE" in capsys.readouterr().out  # idw learns nothing
    assert agency.service.get(f"/v1/models/{agency.name}/versions/2")["periods"][-1] == day(3)

    agency.describe(STATIONS + READINGS + MODEL.replace("validation", "params.k = 4\nvalidation"))
    assert not agency.follow(minutes=5) + agency.follow(days=2)
    assert agency.model()["aliases"] == {"production": 3}
    judged = agency.service.sql("SELECT max(created) FROM jobs WHERE kind = 'promotion'")[0][0]
    made = agency.service.get(f"/v1/models/{agency.name}/latest")
    assert (made["version"], datetime.fromisoformat(made["created"]) < judged) == (3, True)
    assert {m["period"] for m in agency.maps() if m["version"] == 3} == {day(3), day(4)}
    assert not agency.follow(minutes=15) + agency.follow(minutes=5)
    assert agency.model()["versions"] == [1, 3]  # production would roll back to the first


def test_an_older_version_is_not_challenged_again(agency, capsys):
    schedule = 'every = "1 day", hold_back = 2'
    agency.describe(STATIONS + READINGS + MODEL.replace('every = "2 days", keep = 1', schedule))
    agency.publish(*range(5))
    assert not agency.follow()
    agency.publish(5)
    assert not agency.follow(days=1)
    agency.service.put(f"/v1/models/{agency.name}/aliases/production", version=2)
    assert "@2 was not promoted" in capsys.readouterr().out
    agency.publish(6)  # without the two held back, the last days are now those of version 1
    assert not agency.follow(days=1)
    said = capsys.readouterr().out
    assert (f"the same as {agency.name}@1." in said, "promoted" in said) == (True, False)
    assert agency.model()["aliases"] == {"production": 2}


def test_a_service_that_has_lost_the_data_gets_it_again(agency):
    agency.describe((STATIONS + READINGS).replace("from = 2015-01-01", 'from = "31 days ago"'))
    agency.file.write_text(agency.file.read_text().replace("to = 2015-01-20,", ""))
    agency.publish(*range(8))
    assert not agency.follow()
    agency.service.empty()
    agency.service.sql("UPDATE jobs SET status = 'failed'")
    assert not agency.follow(days=3)
    assert agency.is_stored()


def test_exit_codes_for_cron(agency):
    agency.publish(0)
    done = agency.run("follow", "--once")
    assert (done.returncode, done.stderr) == (0, "")
    assert "not yet published: 2015-01-18, 2015-01-19, 2015-01-20, and earlier" in done.stdout
    with agency.follower():
        done = agency.run("follow", "--once")
    assert (done.returncode, "Another process is following" in done.stderr) == (3, True)
    done = agency.run("follow", "--once", url=f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, "No service answers" in done.stderr) == (1, True)
    assert agency.run("follow", "--once", api_key="wrong").returncode == 1


def started(agency, *options):
    arguments = [sys.executable, "-m", "hazegrid", "follow", agency.file, *options]
    return subprocess.Popen(arguments, env=environment(**agency.access), stdout=subprocess.DEVNULL)


def test_killed_at_any_point_it_loses_and_doubles_nothing(agency):
    """Each kill comes in a download, or when a job exists that `follow` may know nothing of."""
    agency.describe(STATIONS + READINGS + MODEL)
    agency.publish(0, 1, 2)
    agency.host.on_request = lambda path: path == agency.path(1) and process.kill()
    assert (process := started(agency, "--once")).wait() == -signal.SIGKILL
    agency.host.on_request = lambda path: None

    kinds = []
    for attempt in range(30):
        # What the service got just before a kill is withdrawn, so `follow` must know that it did.
        if attempt < 4:
            agency.publish(1, seed=attempt + 1, without=[world.IDS[attempt]])
        is_resent = kinds[-1:] == ["import_observations"]
        wanted, process = agency.jobs() + 1 + is_resent, started(agency, "--once")
        while process.poll() is None and agency.jobs() < wanted:
            time.sleep(0.005)
        process.kill()
        if process.wait() == 0:
            break
        kinds += agency.service.sql("SELECT kind FROM jobs ORDER BY created DESC LIMIT 1")[0]
    assert process.returncode == 0
    assert {"import_observations", "train", "map"} <= set(kinds)
    assert agency.is_stored()
    assert agency.model()["versions"] == [1]
    assert sorted((m["period"], m["stale"]) for m in agency.maps()) == [
        (day(1), False),
        (day(2), False),
    ]
    jobs = "SELECT count(*) FROM jobs WHERE kind = 'train' AND request ->> 'model' = %s"
    assert agency.service.sql(jobs, agency.name) == [(1,)]
    agency.publish(3, 4)
    assert not agency.follow() + agency.follow(minutes=15)
    assert {m["period"] for m in agency.maps()} == {day(3), day(4)}


def test_without_once_it_outlasts_a_host_that_is_down(agency):
    agency.host.down = True
    with started(agency, "--every", "1 second") as process:
        try:
            until(lambda: len(agency.host.requests) > 5)
            agency.publish(0, 1)
            agency.host.down = False
            until(agency.is_stored)
            assert process.poll() is None
        finally:
            process.terminate()


def test_forecasts_are_issued_after_each_day_and_never_stand_for_it(agency):
    def forecasts(issued):
        made = agency.service.get("/v1/maps", model=agency.name, issued=issued)["items"]
        return sorted((each["period"], each["stale"]) for each in made)

    model = MODEL.replace('last = "3 days"', 'last = "6 days"\nhorizon = 2')
    agency.describe(STATIONS + READINGS + model)
    agency.publish(*range(6))
    assert not agency.follow()
    assert forecasts(day(5)) == [(day(6), False), (day(7), False)]
    jobs = agency.jobs()
    assert not agency.follow(minutes=5)
    assert agency.jobs() == jobs
    agency.publish(5, seed=1)
    assert not agency.follow(minutes=5)
    assert not agency.follow(minutes=20)
    assert forecasts(day(5)) == [(day(6), False), (day(7), False)]
    agency.publish(6)
    assert not agency.follow(minutes=5)
    assert not agency.follow(minutes=20)
    assert forecasts("latest") == [(day(7), False), (day(8), False)]
    assert len(forecasts(day(5))) == 2  # the service decides how long these stay
    assert sorted(each["period"] for each in agency.maps()) == [day(5), day(6)]
    assert "and its forecasts as" in agency.run("load").stdout
    agency.describe(
        STATIONS + READINGS + model.replace('"latest"', '"latest+1"').replace("keep = 2", "")
    )
    agency.publish(7)
    assert not agency.follow(minutes=5)
    assert forecasts("latest") == [(day(8), False)]
