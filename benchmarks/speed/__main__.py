"""Measure speed beside peers: `python -m benchmarks.speed ../shared/china/dataset.toml`.

It runs a service of its own under build/, needs `wrk`, and takes about an hour on two cores.
It rewrites each table of docs/reference/performance.md whose parts have all been run.
"""

import argparse
import platform
import re
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed import (
    daily,
    daily_layers,
    decade,
    forecasts,
    growth,
    hours,
    importing,
    mixed,
    models,
    points,
    sensors,
    serving,
    study,
)
from benchmarks.speed.measuring import CORES, RATIO_HEADERS, Result, peak_memory
from benchmarks.validation.study import COVARIATES, publish, table
from hazegrid.cli.datasets import dataset, loading
from hazegrid.cli.demos.demo import own_service
from hazegrid.client import Client
from hazegrid.settings import Settings
from hazegrid.store.postgres.cluster import Cluster
from hazegrid.store.storage import Storage

ROOT = Path(__file__).parents[2]
WORK, PAGE = ROOT / "build/speed", ROOT / "docs/reference/performance.md"

TABLES = {
    "points": (points.HEADERS, [points.kinds, daily.daily_points]),
    "daily": (
        daily.HEADERS,
        [
            daily.daily_training,
            daily.daily_series,
            daily.daily_tracks,
            daily.daily_maps,
            daily.daily_kilometres,
            daily.annual_kilometres,
        ],
    ),
    "daily_layers": (daily_layers.HEADERS, [daily_layers.daily_layers]),
    "decade": (decade.HEADERS, [decade.decade]),
    "study": (study.HEADERS, [study.regional_series, study.cohorts]),
    "hours": (["What", "Measured"], [hours.live_hours]),
    "forecasts": (["What", "Measured"], [forecasts.forecasts]),
    "ratios": (
        RATIO_HEADERS,
        [
            models.forest,
            models.gwr,
            models.kriging,
            models.cnn,
            models.sbpnn,
            points.plain,
            importing.readings,
        ],
    ),
    "bounds": (["What", "Measured"], [serving.latency, serving.starting]),
    "mixed": (mixed.HEADERS, [mixed.mixed]),
    "growth": (
        growth.HEADERS,
        [growth.default_model, growth.imports, growth.maps, growth.training],
    ),
    # Last, since it leaves its stations behind.
    "sensors": (["What", "Measured"], [sensors.many_sensors]),
}
PARTS = {part.__name__: part for _, parts in TABLES.values() for part in parts}


@dataclass(eq=False)
class Bench:
    client: Client
    storage: Storage
    service: psutil.Process
    data: Path
    entries: list
    work: Path = WORK

    def api(self):
        return [self.service]

    def processes(self):
        """The API, the worker and its jobs, without the database."""
        processes = self.api()
        for child in self.service.children(recursive=True):
            with suppress(psutil.Error):
                processes += [] if child.name().startswith("postgres") else [child]
        return processes

    def timed(self, call, *arguments, **fields):
        with peak_memory(self.processes) as peak:
            start = time.perf_counter()
            answer = call(*arguments, **fields)
            seconds = time.perf_counter() - start
        return Result(answer, seconds, peak.mb)

    def forest(self):
        self.client.train("rf", ["2015"], kind="rf", covariates=COVARIATES, reuse=True)
        return "rf"


def hardware():
    name = platform.processor()
    with suppress(OSError, TypeError):
        name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    memory = psutil.virtual_memory().total / 2**30
    return f"Measured on {CORES} cores ({name}) with {memory:.0f} GiB, on {platform.system()}.\n"


def _publish(results):
    blocks = {"hardware": hardware()}
    for name, (headers, parts) in TABLES.items():
        if all(part in results for part in parts):
            blocks[name] = table(headers, [row for part in parts for row in results[part]])
    publish(PAGE, blocks)


def run(part, bench, results):
    rows = results[part] = []
    for row in part(bench):
        print(" | ".join(row), flush=True)
        rows.append(row)
    _publish(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), help="just these parts"
    )
    arguments = parser.parse_args()
    if not shutil.which("wrk") and {
        "kinds",
        "plain",
        "daily_points",
        "daily_layers",
        "many_sensors",
        "forecasts",
    } & set(arguments.only):
        sys.exit("The HTTP rates need wrk: `apt install wrk`, or `brew install wrk`.")

    results = {}
    settings = Settings(home=WORK / "home", models_store=None, file_store=None)
    shutil.rmtree(settings.home, ignore_errors=True)
    entries = [e for e in dataset.read(arguments.dataset) if e.section not in ("models", "maps")]
    with own_service(settings, port=0) as (client, service):
        loading.load(client, entries)
        storage = Storage(settings, Cluster(settings.home, settings.cache).url)
        bench = Bench(
            client, storage, psutil.Process(service.pid), arguments.dataset.parent, entries
        )
        for name in arguments.only:
            if PARTS[name] is not serving.starting:
                run(PARTS[name], bench, results)
    if "starting" in arguments.only:
        run(serving.starting, bench, results)


if __name__ == "__main__":
    main()
