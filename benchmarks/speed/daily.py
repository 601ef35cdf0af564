"""China's 351 days of 2019 with the default model, beside a bare matrix product."""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.speed import points
from benchmarks.speed.measuring import CORES, duration
from benchmarks.speed.serving import point_paths
from benchmarks.validation.networks import days_of
from benchmarks.validation.study import COVARIATES

HEADERS = ["Work", "Hazegrid", "Peak MB", "Bare product", "Times that"]
YEAR, HALF_YEAR = "2019-01-01..2019-12-31", "2019-07-01..2019-12-31"
FEW_FOLDS = [{"scheme": "station", "folds": 3}, {"scheme": "block", "folds": 3}]
BEIJING = {"lon": 116.4, "lat": 39.9}
KM = {"resolution": 0.01, "mask": "provinces"}


def _timed(call, *arguments, **fields):
    start = time.perf_counter()
    return call(*arguments, **fields), time.perf_counter() - start


def _training(bench):
    periods = days_of(bench.data / "pm25_daily_2019.csv.gz")
    return {"periods": periods, "covariates": COVARIATES}


def _product(stations, days):
    """The seconds for one cell's row, of (cells × stations) @ (stations × days) in float32."""
    random = np.random.default_rng(0)
    left, right = (random.random(s, np.float32) for s in ((50_000, stations), (stations, days)))
    return min(_timed(np.matmul, left, right)[1] for _ in range(9)) / len(left)


def _bare_product(stations, days):
    threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(CORES))
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, threads), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(_product, stations, days).result()


def _row(work, seconds, mb=None, bare=None):
    limit = [duration(bare), f"{seconds / bare:.1f}×"] if bare else ["", ""]
    return [work, duration(seconds), f"{mb:,.0f}" if mb else "", *limit]


def _days(bench):
    """Return the default model's reference, and its number of stations."""
    version = bench.client.train("days", **_training(bench), reuse=True)["version"]
    bench.client.promote("days", version)
    return "days", bench.client.get(f"/v1/models/days/versions/{version}")["stations"]


def daily_training(bench):
    whole = bench.timed(bench.client.train, "days", **_training(bench))
    yield _row("Training, with its 20 folds", whole.seconds, whole.mb)
    few = bench.timed(bench.client.train, "few", **_training(bench), validation=FEW_FOLDS)
    yield _row("Training, with 6 folds", few.seconds, few.mb)


def daily_series(bench):
    query = {"model": _days(bench)[0], "period": HALF_YEAR}
    times = []
    for n in range(41):
        place = {"lon": 105 + n / 4, "lat": 28 + n / 4}
        series, seconds = _timed(bench.client.get, "/v1/predictions/series", **query, **place)
        times.append(seconds)
    steps = sum(item["upper"] is not None for item in series["items"])
    yield _row(f"A place's series of {steps} days", statistics.median(times[1:]))
    yield _row("The first such series, which prepares the model", times[0])


def _visits(bench, count=100_000):
    """Distinct places within 20 km of China's stations, at random instants of 2019."""
    random = np.random.default_rng(0)
    stations = pl.read_csv(bench.data / "stations.csv", columns=["lon", "lat"]).to_numpy()
    places = random.choice(stations, count) + random.uniform(-0.15, 0.15, (count, 2))
    instants = np.datetime64("2019-01-01T00:00:00") + random.integers(364 * 86_400, size=count)
    return {"points": places.round(5).tolist(), "times": [f"{each}Z" for each in instants]}


def daily_tracks(bench):
    request = {"model": _days(bench)[0], "mean": True} | _visits(bench)
    runs = [_timed(bench.client.post, "/v1/predictions/points", **request) for _ in range(4)]
    assert runs[0][0]["upper"].count(None) < 10_000
    seconds = statistics.median(seconds for _, seconds in runs[1:])
    yield _row("100,000 points at their own times in 2019, with the client's JSON", seconds)


def daily_points(bench):
    (model, _), client = _days(bench), bench.client
    series = client.get("/v1/predictions/series", model=model, **BEIJING)
    days = np.random.default_rng(0).choice([item["period"] for item in series["items"]], 2000)
    paths = [
        path.replace("period=2015", f"period={day}")
        for path, day in zip(point_paths(bench, model), days, strict=False)
    ]
    assert sum(client.get(path)["upper"] is not None for path in paths[:200]) > 190
    points.rate(bench, client.url, paths)
    figures, ratio = points.medians(bench, [(client.url, paths), (client.url, ["/healthz"])])
    yield ["`auto` by day, on random days of 2019", *figures, f"{ratio:.2f}"]


def _year_of_maps(bench, work, grid):
    model, stations = _days(bench)
    before = _stored_gb(bench)
    result = bench.timed(bench.client.make_map, model, YEAR, grid)
    assert not result.answer["reused"]
    cells, days = bench.client.describe_map(result.answer["id"])["cells"], result.answer["computed"]
    work = f"{days} maps {work}: {cells:,} cells, {_stored_gb(bench) - before:.2g} GB"
    bare = cells * _bare_product(stations, days)
    return _row(work, result.seconds, result.mb, bare)


def _stored_gb(bench):
    files = (bench.storage.files.path("maps")).rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e9


def daily_maps(bench):
    yield _year_of_maps(bench, "at 0.1°", "china")


def _kilometres(bench):
    bench.client.post("/v1/grids", name="china-0.01", bounds=[73, 17.5, 136, 54], **KM)
    return "china-0.01"


def daily_kilometres(bench):
    yield _year_of_maps(bench, "at 1 km", _kilometres(bench))


def annual_kilometres(bench):
    version = bench.client.train("auto", ["2015"], covariates=COVARIATES, reuse=True)["version"]
    result = bench.timed(bench.client.make_map, f"auto@{version}", "2015", _kilometres(bench))
    assert not result.answer["reused"]
    yield _row("2015's one map at 1 km", result.seconds, result.mb)
