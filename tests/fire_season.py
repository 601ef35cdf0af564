"""The real fire season in ../shared/episodes over HTTP, for the tests and for the manual."""

from functools import cache
from itertools import groupby

import numpy as np
import polars as pl

from hazegrid.science.standards.indexes import averages
from hazegrid.science.validation.contingency import contingency
from tests.harness import SHARED

FOLDER = SHARED / "episodes/northwest_2015"
OMAK, TEMPORARY = "decef259cdefa79f_530470013_04", "330c6bcaf70c9525_wrcc.1306"
CLEAN = {"hour": "2015-07-24T07Z..2015-07-30T23Z", "day": "2015-07-24..2015-07-30"}
SMOKE = {"hour": "2015-08-21T00Z..2015-08-27T23Z", "day": "2015-08-11..2015-08-30"}
SEASON = {"hour": "2015-07-31T00Z..2015-09-07T06Z", "day": "2015-07-31..2015-09-06"}
UNHEALTHY, HAZARDOUS = 55.5, 225.5


@cache
def stations():
    return pl.read_csv(FOLDER / "stations.csv")


def place(station_id):
    return stations().filter(station_id=station_id).select("lon", "lat").row(0, named=True)


def load(service):
    service.upload("/v1/stations/import", FOLDER / "stations.csv")
    service.upload("/v1/observations/import", FOLDER / "readings.csv.gz")
    return service


def readings(service, periods):
    """The stations' own figures, whatever the checks say of them."""
    rows, page = [], {"next": f"/v1/observations?period={periods}&limit=100000"}
    while page["next"]:
        rows += (page := service.get(page["next"]))["items"]
    columns = {"station_id": pl.String, "period": pl.String, "reported": pl.Float64}
    return pl.DataFrame(rows, schema=columns | {"flag": pl.String}).drop_nulls("reported")


def series(service, model, station_id, periods, **query):
    answer = service.get(
        "/v1/predictions/series", model=model, period=periods, **place(station_id), **query
    )
    return answer["items"]


def held_out(service, name, length, trained=CLEAN, folds=range(1, 6), **request):
    """The readings of the smoke, each estimated by a version that never knew its station."""
    rows, labels = [], stations()["fold"].unique().sort()
    for fold in folds:
        ids = stations().filter(fold=labels[fold - 1])["station_id"].to_list()
        own = {"periods": [trained[length]], "stations": {"exclude": ids}, "validation": []}
        version = service.train(name, **own, **request)["version"]
        for each in ids:
            steps = series(service, f"{name}@{version}", each, SMOKE[length], readings="current")
            rows += [step | {"station_id": each} for step in steps]
    columns = dict.fromkeys(["station_id", "period"], pl.String)
    estimates = pl.DataFrame(rows, columns | dict.fromkeys(["pm25", "lower", "upper"], pl.Float64))
    return estimates.join(readings(service, SMOKE[length]), on=list(columns)).drop_nulls("pm25")


def scores(rows):
    reading, estimate = pl.col("reported").clip(0), pl.col("pm25")
    above = contingency(rows["reported"].to_numpy(), rows["pm25"].to_numpy(), UNHEALTHY)
    inside = reading.is_between("lower", "upper")
    return rows.select(
        rmse=(estimate - reading).pow(2).mean().sqrt(),
        bias=estimate.mean() / reading.mean() - 1,
        caught=above.hit_rate,
        success=above.critical_success_index,
        below=(reading < pl.col("lower")).mean(),
        above=(reading > pl.col("upper")).mean(),
        highest_tenth=inside.filter(estimate > estimate.quantile(0.9)).mean(),
    ).row(0, named=True)


def in_hazardous_hours(service, model):
    """The index at the monitors, in the hours in which their own NowCast was Hazardous."""
    rows, indexes = pl.read_csv(FOLDER / "readings.csv.gz", infer_schema_length=None), []
    hour = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%MZ").dt.epoch("s") // 3600
    rows = rows.with_columns(hour=hour).filter(pl.max("pm25").over("station_id") >= HAZARDOUS)
    for (station_id,), own in rows.partition_by("station_id", as_dict=True).items():
        values = np.full(own["hour"].max() - (first := own["hour"].min() - 11) + 1, np.nan)
        values[own["hour"] - first] = own["pm25"]
        newest_first = values[(own["hour"] - first).to_numpy() - np.arange(12)[:, None]]
        wanted = own.filter(averages.NOWCAST.of(newest_first) >= HAZARDOUS)["time"]
        for _, hours in groupby(sorted(wanted.str.replace(":00", "")), lambda label: label[:9]):
            steps = series(service, model, station_id, ",".join(hours), index="us")
            indexes += [step["aqi"]["value"] for step in steps]
    return np.array(indexes)
