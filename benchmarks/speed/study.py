"""A health study's work on China's year of days: regional series, and a simulated cohort.

HAZEGRID_BENCH_PEOPLE changes the cohort's size from a million.
"""

import os

import numpy as np
import polars as pl

from benchmarks.speed.daily import YEAR, _days
from benchmarks.speed.measuring import duration

HEADERS = ["Work", "Time", "Peak MB"]
PEOPLE = int(os.environ.get("HAZEGRID_BENCH_PEOPLE", 1_000_000))


def regional_series(bench):
    stack = bench.client.make_map(_days(bench)[0], YEAR, "china")["stack"]
    query = {"regions": "provinces", "population": "population", "standard": "cn-2012-2"}
    out = bench.work / "provinces.csv"
    result = bench.timed(bench.client.save_regional_series, stack, out, **query)
    rows = pl.read_csv(out)["population_weighted_mean_upper"].count()
    work = f"A year of days by province, at 0.1°: {rows:,} rows with intervals"
    yield [work, duration(result.seconds), f"{result.mb:,.0f}"]


def simulated_cohort(stations, people):
    """Everyone spends 2019 at their own address, about 15 km from a monitor. A fifth move."""
    random, first = np.random.default_rng(0), np.datetime64("2019-01-01")
    person = np.append(np.arange(people), np.arange(people // 5))
    moves = first + random.integers(1, 364, people // 5)
    start, end = np.full(len(person), first), np.full(len(person), first + 364)
    end[: len(moves)] = start[people:] = moves
    near = pl.read_csv(stations).select("lon", "lat").to_numpy()
    lon, lat = (random.choice(near, len(person)) + random.normal(0, 0.12, (len(person), 2))).T
    conception = first + random.integers(0, 85, people)
    birth = conception + random.normal(272, 10, people).clip(200, 280).astype(int)
    dates = {"start": start, "end": end, "conception": conception[person], "birth": birth[person]}
    return pl.DataFrame({"id": person, "lon": lon.round(5), "lat": lat.round(5)} | dates)


COHORTS = {
    "each one's mean": {},
    "3 trimesters and 40 weeks each": {
        "relative_to": "conception",
        "until": "birth",
        "trimesters": True,
        "weeks": "1..40",
    },
    "every day of each": {"person_days": True},
}


def cohorts(bench):
    model, addresses, out = _days(bench)[0], bench.work / "cohort.csv", bench.work / "out.parquet"
    simulated_cohort(bench.data / "stations.csv", PEOPLE).write_csv(addresses)
    for work, fields in COHORTS.items():
        result = bench.timed(bench.client.cohort, model, addresses, out, **fields)
        rows, size = result.answer["rows"], out.stat().st_size / 1e9
        assert result.answer["estimated"] > 0.9 * rows
        out.unlink()
        work = f"{PEOPLE:,} people in 2019, {work}: {rows:,} rows, {size:.2g} GB as Parquet"
        yield [work, duration(result.seconds), f"{result.mb:,.0f}"]
