"""Single points over HTTP: each kind beside `/healthz`, and a forest beside a plain service."""

import hashlib
import os
import pickle
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.speed import china
from benchmarks.speed.measuring import CORES, family, peak_memory, ratio_row
from benchmarks.speed.models import grown_forest
from benchmarks.speed.serving import point_paths, wait_for
from benchmarks.validation.study import COVARIATES
from hazegrid import lifetime
from hazegrid.store.files import rasters
from tests.harness import free_port

ROUNDS, SECONDS, CONNECTIONS = 5, 2, 16
SCRIPT = """
local paths, requests, n = {%s}, {}, 0
function init() for i, path in ipairs(paths) do requests[i] = wrk.format(nil, path) end end
function request() n = n %% #requests + 1; return requests[n] end
"""


def rate(bench, url, paths):
    (script := bench.work / "paths.lua").write_text(
        SCRIPT % ",".join(f'"{path}"' for path in paths)
    )
    header = f"Authorization: {bench.client.http.headers['Authorization']}"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-H", header, "-s", script, url]
    report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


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


HEADERS = ["Model", "Points a second", "`/healthz` a second", "Ratio"]
PIECED = [
    "aod_by_month",
    "elevation_by_tile",
    *(n for n in COVARIATES if n not in ("aod", "elevation")),
]
MODELS = {
    "`auto`, the default": {"kind": "auto"},
    "`auto`, with an aggregate and a mosaic": {"kind": "auto", "covariates": PIECED},
    "`rf`": {"kind": "rf"},
    "`rf`, with an aggregate and a mosaic": {"kind": "rf", "covariates": PIECED},
    "`rf` with the SLV": {"kind": "rf", "params": {"slv": True}},
    **{f"`{kind}`": {"kind": kind} for kind in ("sbpnn", "idw", "gp", "kriging", "gwr", "sar")},
    "`lstm`": {"kind": "lstm", "periods": ["2014..2015"], "params": {"window": 2}},
}
# Enough for intervals and applicability, whose cost does not depend on the number of folds.
VALIDATION = [{"scheme": "station", "folds": 3}, {"scheme": "block", "folds": 3}]


def add_pieced_layers(bench):
    """Import 2015's AOD as twelve simulated months, and the elevation as two tiles."""
    layers = china.training_data(bench.storage, "rf").layers["2015"]

    def upload(name, variable, window=None, factor=1, **fields):
        with rasterio.open(
            bench.storage.files.path(rasters.key(layers[name].parts[0].raster))
        ) as whole:
            window = window(whole) if window else Window(0, 0, whole.width, whole.height)
            values = factor * whole.read(1, window=window, masked=True).astype("float32").filled(
                np.nan
            )
            grid = {"crs": whole.crs, "transform": whole.window_transform(window)}
        path, shape = bench.work / "piece.tif", values.shape[::-1]
        with rasterio.open(
            path, "w", "GTiff", *shape, 1, dtype="float32", nodata=np.nan, **grid
        ) as piece:
            piece.write(values, 1)
        bench.client.import_files("layers", path, variable=variable, **fields)

    for month in range(1, 13):
        factor = 1 + 0.3 * np.cos(month * np.pi / 6)
        upload("aod", PIECED[0], factor=factor, period=f"2015-{month:02}")
    upload("elevation", PIECED[1], lambda r: Window(0, 0, r.width, 150), mosaic=True)
    upload("elevation", PIECED[1], lambda r: Window(0, 150, r.width, r.height - 150), mosaic=True)


def medians(bench, runs):
    """Return the median rate of each run, and that of the first one's ratio to the second."""
    rates = np.array([[rate(bench, *run) for run in runs] for _ in range(ROUNDS)])
    return [f"{each:,.0f}" for each in np.median(rates, axis=0)], np.median(
        rates[:, 0] / rates[:, 1]
    )


def kinds(bench):
    add_pieced_layers(bench)
    client = bench.client
    for label, own in MODELS.items():
        request = {"periods": ["2015"], "covariates": COVARIATES, "validation": VALIDATION} | own
        version = client.train("points", **request, reuse=True)["version"]
        client.promote("points", version)
        paths = point_paths(bench, "points")
        answers = [client.get(path) for path in paths[:200]]
        assert sum(a["upper"] is not None and a["applicable"] is not None for a in answers) > 190
        rate(bench, client.url, paths)
        figures, ratio = medians(bench, [(client.url, paths), (client.url, ["/healthz"])])
        yield [label, *figures, f"{ratio:.2f}"]


def plain(bench):
    paths, ours = point_paths(bench, bench.forest()), bench.client
    with plain_service(bench) as (url, peer):
        for path in paths[:100]:
            theirs = ours.http.get(url + path).raise_for_status().json()["pm25"]
            np.testing.assert_allclose(ours.get(path)["pm25"], theirs, rtol=1e-9)
        with peak_memory(bench.api) as our_peak, peak_memory(family(peer.pid)) as peak:
            rate(bench, ours.url, paths)
            rate(bench, url, paths)
        figures, ratio = medians(bench, [(ours.url, paths), (url, paths)])
    figures = [f"{each} a second" for each in figures]
    yield ratio_row(
        "Forest, points over HTTP",
        "a plain FastAPI service",
        figures,
        ratio,
        (our_peak.mb, peak.mb),
    )
