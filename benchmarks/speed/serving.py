"""Points over HTTP: their rate, their latency during a training, and the time to start."""

import hashlib
import http.client
import os
import pickle
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np

from benchmarks.speed import china
from benchmarks.speed.measuring import CORES, duration, family, peak_memory, ratio_row
from benchmarks.speed.models import grown_forest
from benchmarks.validation.study import COVARIATES
from hazegrid import lifetime
from hazegrid.store import rasters
from tests.harness import free_port

ROUNDS, SECONDS, CONNECTIONS = 5, 3, 16
SCRIPT = """
local paths, requests, n = {%s}, {}, 0
function init() for i, path in ipairs(paths) do requests[i] = wrk.format(nil, path) end end
function request() n = n %% #requests + 1; return requests[n] end
"""


def point_paths(bench):
    """At random places all over the map."""
    bench.forest()
    cells = china.joined(china.cells(china.training_data(bench.storage, "rf")))
    random = np.random.default_rng(0)
    some = cells[random.choice(len(cells), 2000)]
    places = np.column_stack([some.lon, some.lat]) + random.uniform(-0.04, 0.04, (len(some), 2))
    return [
        f"/v1/predictions/point?model=rf&period=2015&lon={x:.5f}&lat={y:.5f}" for x, y in places
    ]


def rate(bench, url, paths):
    (script := bench.work / "paths.lua").write_text(
        SCRIPT % ",".join(f'"{path}"' for path in paths)
    )
    header = f"Authorization: {bench.client.http.headers['Authorization']}"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-H", header, "-s", script, url]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


def wait_for(url):
    with httpx.Client(trust_env=False, timeout=60) as client:
        for _ in range(6000):
            with suppress(httpx.TransportError):
                return client.get(url)
            time.sleep(0.01)
    raise TimeoutError(url)


@contextmanager
def plain_service(bench):
    data = china.training_data(bench.storage, "rf")
    stored = (data.layers["2015"][name].parts[0].raster for name in COVARIATES)
    paths = [bench.storage.files.path(rasters.key(raster)) for raster in stored]
    logged = [variable.transform == "log1p" for variable in data.variables]
    key = hashlib.sha256(bench.client.http.headers["Authorization"].encode()).digest()
    (model := bench.work / "plain.pickle").write_bytes(
        pickle.dumps((grown_forest(bench.storage)[0], paths, logged, key))
    )
    command = [sys.executable, "-m", "uvicorn", "benchmarks.speed.plain_service:app"]
    command += [f"--port={(port := free_port())}", f"--workers={CORES}", "--log-level=error"]
    environment = os.environ | lifetime.NUMERIC_ENVIRONMENT | {"PLAIN_MODEL": str(model)}
    process = lifetime.spawn(command, signal.SIGTERM, env=environment)
    try:
        wait_for(url := f"http://127.0.0.1:{port}")
        yield url, process
    finally:
        lifetime.stop(process, signal.SIGTERM)


def points(bench):
    paths, ours = point_paths(bench), bench.client
    with plain_service(bench) as (url, plain):
        for path in paths[:100]:
            theirs = ours.http.get(url + path).raise_for_status().json()["pm25"]
            np.testing.assert_allclose(ours.get(path)["pm25"], theirs, rtol=1e-9)
        with peak_memory(bench.api) as our_peak, peak_memory(family(plain.pid)) as peak:
            rate(bench, ours.url, paths)
            rate(bench, url, paths)
        runs = [(ours.url, paths), (url, paths), (ours.url, ["/healthz"])]
        rates = np.array([[rate(bench, *run) for run in runs] for _ in range(ROUNDS)])
    for column, beside, targets, mb in (
        (1, "a plain FastAPI service", (20, 60), peak.mb),
        (2, "its own `/healthz`", (0.35, 0.8), our_peak.mb),
    ):
        figures = [f"{np.median(rates[:, each]):,.0f} a second" for each in (0, column)]
        ratio = np.median(rates[:, 0] / rates[:, column])
        yield ratio_row("Points over HTTP", beside, figures, ratio, targets, (our_peak.mb, mb))


def p99(bench, paths):
    """One request at a time, with pauses in which other work takes the cores."""
    connection, times = http.client.HTTPConnection(bench.client.url.removeprefix("http://")), []
    headers = {"Authorization": bench.client.http.headers["Authorization"]}
    for path in paths:
        time.sleep(0.002)
        start = time.perf_counter()
        connection.request("GET", path, headers=headers)
        (answer := connection.getresponse()).read()
        times.append(time.perf_counter() - start)
        assert answer.status == 200
    connection.close()
    return np.quantile(times, 0.99)


def latency(bench):
    paths, client, idle, busy = point_paths(bench), bench.client, [], []
    p99(bench, paths[:300])
    for _ in range(3):
        idle.append(p99(bench, paths))
        job = client.post("/v1/models/busy/versions", periods=["2015"], covariates=COVARIATES)
        while not client.get(path := f"/v1/jobs/{job['id']}")["message"].startswith("Validating"):
            time.sleep(0.2)
        busy.append(p99(bench, paths))
        client.delete(path)  # which is refused if the job has ended meanwhile
        time.sleep(1)
    idle, busy = statistics.median(idle), statistics.median(busy)
    measured = f"{duration(busy)}, and {duration(idle)} idle: {busy / idle:.1f}×"
    yield [
        "99th percentile of a point's latency, while `auto` trains",
        measured + missed(busy / idle, 5),
        "5×",
    ]


def missed(value, most):
    return " **missed**" if value > most else ""


def starting(bench):
    """For a home whose service is not running."""
    command, helps, starts, readies = [sys.executable, "-m", "hazegrid"], [], [], []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([*command, "--help"], capture_output=True, check=True)
        helps.append(time.perf_counter() - start)
        start, port = time.perf_counter(), free_port()
        service = lifetime.spawn(
            [*command, "serve", f"--port={port}"],
            signal.SIGTERM,
            env=os.environ | {"HAZEGRID_HOME": str(bench.storage.settings.home)},
            stderr=subprocess.DEVNULL,
        )
        wait_for(f"http://127.0.0.1:{port}/healthz").raise_for_status()
        starts.append(time.perf_counter() - start)
        wait_for(f"http://127.0.0.1:{port}/readyz").raise_for_status()
        readies.append(time.perf_counter() - start)
        lifetime.stop(service, signal.SIGTERM)
    for name, times, most in (
        ("`hazegrid --help`", helps, 0.5),
        ("From `hazegrid serve` to `/healthz`, with the private database's start", starts, 3),
    ):
        found = statistics.median(times)
        yield [name, duration(found) + missed(found, most), f"{most:g} s"]
    yield [
        "The same to `/readyz`; requests before then wait",
        duration(statistics.median(readies)),
        "",
    ]
