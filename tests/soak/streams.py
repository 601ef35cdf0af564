"""The kinds of work in a soak. What each request writes can be told from its number."""

import hashlib
import io
import time
from contextlib import suppress
from datetime import date, timedelta

import httpx
import numpy as np
import psycopg
import pytest
import rasterio

from hazegrid.science.time.periods import Period
from tests import damage, world
from tests.harness import Api, csv, geotiff

FOREST = {"kind": "rf", "periods": ["2015"], "covariates": ["haze"], "params": {"trees": 10}}
FOREST |= {"validation": [{"scheme": "station", "folds": 3}], "calibrate": False}
PLAIN = {"kind": "idw", "validation": [], "calibrate": False}
DAYS, STACKED = "2015-01-01..2015-01-16", "2015-01-03..2015-01-05"
FEW = world.IDS[:30]


def day(number, year):
    return str(date(year, 1, 1) + timedelta(number))


def prepare(service):
    """Load what the streams share."""
    world.load(service).train("first", **FOREST)
    service.post("/v1/grids", name="fine", bounds=[101, 31, 109, 39], resolution=0.1)
    world.add_days(service, 16, stations=len(FEW))
    service.train("days", periods=[DAYS], **PLAIN)
    service.train("pooled", periods=[DAYS], **PLAIN | {"kind": "auto"})


class Patient(httpx.Client):
    """Repeats a request until the service is there to answer it."""

    def request(self, *arguments, **options):
        while True:
            with suppress(httpx.TransportError):
                if (answer := super().request(*arguments, **options)).status_code != 503:
                    return answer
            time.sleep(0.3)


class Stream(Api):
    """One kind of request. `send` gives its result, or None if its job was killed too often."""

    def __init__(self, service):
        self.home, self.database_url = service.home, service.database_url
        options = {"headers": service.http.headers, "timeout": 120, "trust_env": False}
        self.http, self.name = Patient(base_url=service.url, **options), type(self).__name__.lower()
        self.results, self.jobs = {}, 0
        self.prepare()

    def prepare(self):
        """Before the first kill."""

    def once(self, number, path, **options):
        headers = {"Idempotency-Key": f"{self.name}-{path}-{number}"}
        answer = self.http.post(path, headers=headers, **options)
        if answer.status_code != 202:
            time.sleep(2)
            return self.result(answer)
        self.jobs += 1
        return self.outcome(answer)

    def outcome(self, answer):
        while not (job := self.get(f"/v1/jobs/{answer.json()['id']}"))["finished"]:
            time.sleep(0.3)
        assert job["status"] == "successful" or "ended abruptly" in job["error"]["detail"], job
        return job["result"]

    def check(self, number, result):
        """All that one request wrote is there, or without a result none of it."""

    def check_list(self, done):
        """A list has what these results, by number, have made, and nothing else."""

    def items(self, path, **query):
        return self.get(path, limit=100_000, **query)["items"]

    def estimates(self, map_id):
        with rasterio.open(io.BytesIO(self.download(map_id, "tif"))) as file:
            return file.read(1)


class Readings(Stream):
    year = 2020

    def rows(self, number):
        periods, values = [day(number, self.year)] * world.COUNT, [number % 300] * world.COUNT
        return {"station_id": world.IDS, "period": periods, "pm25": values}

    def send(self, number):
        files = {"file": csv(**self.rows(number))}
        return self.once(number, "/v1/observations/import", files=files)

    def check(self, number, result):
        expected = dict.fromkeys(world.IDS, number % 300) if result else {}
        assert self.values(day(number, self.year)) == expected


class Items(Readings):
    year = 2050

    def send(self, number):
        rows = self.rows(number)
        items = [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]
        return self.once(number, "/v1/observations", json={"items": items})


class Rulings(Stream):
    def scope(self, number):
        return {"station_id": world.IDS[number % world.COUNT], "period": day(number, 2080)}

    def send(self, number):
        ruling = self.scope(number) | {"verdict": "bad", "note": str(number)}
        return self.once(number, "/v1/flags", json=ruling)

    def check(self, number, result):
        notes = {each["note"] for each in self.items("/v1/flags", **self.scope(number))}
        assert notes == {str(number)}


class Layers(Stream):
    def send(self, number):
        files = {"file": geotiff(np.full((300, 300), number), size=0.01)}
        data = {"variable": "x", "period": day(number, 2020)}
        return self.once(number, "/v1/layers", files=files, data=data)

    def check(self, number, result):
        if result:
            query = {"lon": 102.99, "lat": 37.01, "period": day(number, 2020)}
            assert self.get("/v1/layers/x/sample", **query)["value"] == number

    def check_list(self, done):
        stored = [each["period"] for each in self.items("/v1/layers") if each["variable"] == "x"]
        assert stored == [day(number, 2020) for number in done]


class Versions(Stream):
    def send(self, number):
        return self.once(number, "/v1/models/soak/versions", json=FOREST | {"seed": number})

    def check(self, number, result):
        if result:
            manifest = self.get(f"/v1/models/soak/versions/{result['version']}")
            assert (manifest["seed"], self.held_out(manifest).height) == (number, world.COUNT)
            assert self.point(f"soak@{result['version']}", 105, 35, "2015")["pm25"] > 0

    def check_list(self, done):
        assert self.get("/v1/models/soak")["versions"] == [m["version"] for m in done.values()]


class Maps(Stream):
    def request(self, threshold):
        return {"model": "first@1", "period": "2015", "grid": "fine", "threshold": threshold}

    def prepare(self):
        self.first = self.post("/v1/maps", **self.request(None))["id"]
        self.expected = self.estimates(self.first)

    def send(self, number):
        return self.once(number, "/v1/maps", json=self.request(number))

    def check(self, number, result):
        if result:
            np.testing.assert_array_equal(self.estimates(result["id"]), self.expected)

    def check_list(self, done):
        stored = {each["id"] for each in self.items("/v1/maps", model="first", grid="fine")}
        assert stored == {self.first, *(made["id"] for made in done.values())}


class Hours(Stream):
    """A live feed: an hour's readings, and then the map of `latest`."""

    def hour(self, number):
        return str(Period.parse("2016-03-01T00Z").shifted(number))

    def readings(self, number):
        values = world.pm25(1 + 0.2 * np.sin(number / 4), seed=number + 10).tolist()
        return dict(zip(FEW, values, strict=False))

    def body(self, *numbers):
        items = [
            {"station_id": station, "period": self.hour(number), "pm25": value}
            for number in numbers
            for station, value in self.readings(number).items()
        ]
        return {"items": items, "timezone": "Asia/Shanghai"}

    def prepare(self):
        self.post("/v1/observations", **self.body(-2, -1))
        self.train("live", periods=[self.hour(-2), self.hour(-1)], **PLAIN)

    def send(self, number):
        self.once(number, "/v1/observations", json=self.body(number))
        request = {"model": "live", "period": "latest", "grid": "land"}
        if result := self.once(number, "/v1/maps", json=request):
            assert self.get("/v1/models/live/latest")["id"] == result["id"]
        return result

    def check(self, number, result):
        assert self.values(self.hour(number)) == pytest.approx(self.readings(number))
        if result:
            assert list(result["maps"]) == [self.hour(number)]
            point = self.point("live", 104.125, 35.625, self.hour(number))["pm25"]
            assert self.estimates(result["id"])[17, 16] == pytest.approx(point, rel=1e-5)

    def check_list(self, done):
        stored = {each["id"] for each in self.items("/v1/maps", model="live")}
        assert stored == {made["id"] for made in done.values()}


class Stacks(Stream):
    """In turn, a piece for each day, and one that the days share."""

    models = "days@1", "pooled@1"

    def request(self, number, threshold):
        model = self.models[number % 2]
        return {"model": model, "period": STACKED, "grid": "land", "threshold": threshold}

    def means(self, stack):
        rows = self.get(f"/v1/stacks/{stack}/regions", regions="halves")["items"]
        return [row["mean"] for row in rows]

    def prepare(self):
        self.first = [self.post("/v1/maps", **self.request(n, None))["stack"] for n in (0, 1)]
        self.expected = list(map(self.means, self.first))

    def send(self, number):
        return self.once(number, "/v1/maps", json=self.request(number, number))

    def check(self, number, result):
        if result:
            assert self.means(result["stack"]) == pytest.approx(self.expected[number % 2])

    def check_list(self, done):
        stored = {each["id"] for each in self.items("/v1/stacks")}
        assert stored == {*self.first, *(made["stack"] for made in done.values())}


class Cohorts(Stream):
    """With windows. Every second result is deleted again."""

    def options(self, person):
        rows = "id,lon,lat,start,end,onset\n"
        rows += f"{person},103,33,2014-06-01,2015-01-06,2015-01-02\n"
        rows += f"{person},107,36,2015-01-06,2015-02-01,2015-01-02\n"
        data = {"model": "days@1", "relative_to": "onset", "weeks": "1..2"}
        return {"files": {"file": rows.encode()}, "data": data}

    def prepare(self):
        answer = self.http.post("/v1/predictions/cohort", **self.options("somebody"))
        self.expected = self.http.get(self.result(answer)["download"]).text
        assert self.expected.count("somebody") == 2

    def send(self, number):
        result = self.once(number, "/v1/predictions/cohort", **self.options(f"p{number}"))
        if result and number % 2:
            assert self.http.delete(result["download"]).status_code in (204, 404)  # if repeated
        return result

    def check(self, number, result):
        if result:
            answer = self.http.get(result["download"])
            assert answer.status_code == (404 if number % 2 else 200)
        if result and answer.is_success:
            assert answer.text == self.expected.replace("somebody", f"p{number}")
            assert hashlib.sha256(answer.content).hexdigest() == result["sha256"]


class Mending(Stream):
    """Damages a map of its own, and has it made again. No other file may be found faulty."""

    def prepare(self):
        self.map_id = self.post("/v1/maps", model="first@1", period="2015", grid="land")["id"]
        self.expected = self.estimates(self.map_id)

    def file(self):
        while True:
            with suppress(psycopg.OperationalError):
                return damage.folder_of(self, self.map_id) / "cells.bin"
            time.sleep(0.3)

    def send(self, number):
        damage.halve(path := self.file())
        own = [damage.name_of(self, path)]
        request = {"mend": True, "files": own if number % 3 else None}
        if result := self.once(number, "/v1/verify", json=request):
            assert result["faults"] == []
            # An attempt that was killed may have mended it.
            assert [each["file"] for each in result["mended"]] in (own, [])
            np.testing.assert_array_equal(self.estimates(self.map_id), self.expected)
        return result


STREAMS = Readings, Items, Rulings, Layers, Versions, Maps, Hours, Stacks, Cohorts, Mending
