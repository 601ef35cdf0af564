"""Points and `/readyz` under a live feed, an import, a training, a year of maps and downloads."""

import itertools
import multiprocessing
import os
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import httpx
import numpy as np
import psycopg

from benchmarks.speed import daily, importing, serving
from benchmarks.speed.measuring import duration
from hazegrid.client import Client

HEADERS = ["What", "Measured"]
SECONDS = float(os.environ.get("HAZEGRID_BENCH_SECONDS", 90))
IMPORTED_ROWS, POSTS_A_SECOND, FEEDERS = 4_200_000, 5, 45
MODEL, DAY = "mixed", "2019-03-01"


class Load:
    """Repeats each kind of work until the time is up. It has a process of its own."""

    def __init__(self, url, key, file, training, map_id, stations):
        self.client, self.url = Client(url, key), url
        self.file, self.training, self.map_id, self.stations = file, training, map_id, stations
        self.done, self.counts, self.numbers = threading.Event(), Counter(), itertools.count()

    def job(self, answer, what):
        """Wait for a job, and cancel it if the time is up first."""
        path = f"/v1/jobs/{answer.raise_for_status().json()['id']}"
        while not (job := self.client.get(path))["finished"]:
            if self.done.wait(1):
                self.client.http.delete(path)
                self.counts[what] += job["progress"]
                return
        assert job["status"] == "successful", job
        self.counts[what] += 1

    def imports(self):
        with self.file.open("rb") as file:
            request = {"files": {"file": file}, "data": {"timezone": "UTC"}}
            answer = self.client.http.post("/v1/observations/import", **request)
        self.job(answer, "imports")

    def trainings(self):
        self.job(self.client.http.post("/v1/models/busy/versions", json=self.training), "trainings")

    def maps(self):
        request = {"model": MODEL, "period": daily.YEAR, "grid": "china"}
        request["threshold"] = 35 + next(self.numbers)  # so that no map is reused
        self.job(self.client.http.post("/v1/maps", json=request), "years of maps")

    def download(self, format):
        path = f"/v1/maps/{self.map_id}/download"
        with self.client.http.stream("GET", path, params={"format": format}) as answer:
            for _ in answer.raise_for_status().iter_raw(2**20):
                if self.done.is_set():
                    return
        self.counts["downloads"] += 1

    def feed(self):
        if self.done.wait(np.random.default_rng().exponential(FEEDERS / POSTS_A_SECOND)):
            return
        hour, station = divmod(next(self.numbers), len(self.stations))
        item = {"station_id": self.stations[station], "time": f"2023-01-01T{hour:02}:00+08:00"}
        request = {"items": [item | {"pm25": 40.0}]}
        answer = self.client.http.post("/v1/observations", json=request, timeout=600)
        self.counts["posted readings"] += answer.raise_for_status().json()["inserted"]

    def readiness(self):
        self.counts["ready"] += httpx.get(f"{self.url}/readyz", trust_env=False).is_success
        self.counts["asked"] += 1
        self.done.wait(0.5)

    def run(self):
        def repeat(work, *arguments):
            while not self.done.is_set():
                work(*arguments)

        tasks = [[self.imports], [self.trainings], [self.maps], [self.readiness]]
        tasks += [[self.download, "nc"], [self.download, "csv"], *[[self.feed]] * FEEDERS]
        with ThreadPoolExecutor(len(tasks)) as threads:
            running = [threads.submit(repeat, *task) for task in tasks]
            time.sleep(SECONDS)
            self.done.set()
        for each in running:
            each.result()
        return self.counts


def _start():
    """Leave the measuring client's session, which Linux may give one share of the processor."""
    os.setsid()


def _load(*arguments):
    return Load(*arguments).run()


def _latencies(bench, paths, seconds):
    end, times = time.monotonic() + seconds, []
    for start in itertools.cycle(range(0, len(paths), 100)):
        times += serving.latencies(bench, paths[start : start + 100])
        if time.monotonic() > end:
            return np.array(times)
    return None


def mixed(bench):
    client, training = bench.client, daily._training(bench)
    version = client.train(MODEL, **training, validation=daily.FEW_FOLDS, reuse=True)["version"]
    client.promote(MODEL, version)
    client.post("/v1/grids", name="mixed", bounds=[100, 25, 120, 40], **daily.KM)
    map_id = client.make_map(MODEL, DAY, "mixed")["id"]
    paths = [
        path.replace("period=2015", f"period={DAY}") for path in serving.point_paths(bench, MODEL)
    ]
    serving.latencies(bench, paths)
    idle = _latencies(bench, paths, SECONDS / 4)

    with psycopg.connect(bench.storage.database.url, autocommit=True) as connection:
        file, _ = importing.hourly_files(bench, connection, IMPORTED_ROWS)
        stations = [row[0] for row in connection.execute("SELECT station_id FROM stations")]
        key = client.http.headers["Authorization"].removeprefix("Bearer ")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_start).result()
            load = pool.submit(_load, client.url, key, file, training, map_id, stations)
            busy = _latencies(bench, paths, SECONDS)
            counts = load.result()
        importing.emptied(connection)

    for name, share in (("median", 0.5), ("99th percentile", 0.99), ("slowest", 1)):
        under_load, at_rest = np.quantile(busy, share), np.quantile(idle, share)
        figures = f"{duration(under_load)}, and {duration(at_rest)} idle"
        yield [f"A point's latency: {name}", f"{figures}: {under_load / at_rest:.1f}×"]
    asked, ready = counts.pop("asked"), counts.pop("ready")
    yield ["`/readyz`", f"{asked - ready} of {asked} failed"]
    done = ", ".join(f"{round(count, 1):,g} {what}" for what, count in sorted(counts.items()))
    yield [f"Done meanwhile, in {SECONDS:g} s", f"{len(busy):,} points, {done}"]
