"""The real networks in ../shared as panels of readings, and faults to put into them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.quality import checks
from hazegrid.science.quality.checks import Finding
from hazegrid.science.quality.neighbours import nearest_readings
from tests.harness import SHARED

DAILY = ["china", "europe", "germany", "piemonte", "southeast_us"]
ANNUAL = ["china", "australia", "brazil", "canada", "chile", "india", "japan"]
PM10_ONLY = ["europe", "germany", "piemonte"]
HOURLY = ["20170101", "20190101"]


@dataclass(frozen=True)
class Panel:
    ids: list
    points: np.ndarray
    first: int
    values: np.ndarray
    rules: checks.CheckSettings

    @classmethod
    def of(cls, readings, stations, step, rules):
        rows = readings.select("station_id", step=step, value=pl.last().cast(pl.Float64))
        rows = rows.drop_nulls().join(stations, on="station_id")
        ids, site = np.unique(rows["station_id"].to_numpy(), return_inverse=True)
        step, points = (rows["step"] - rows["step"].min()).to_numpy(), np.zeros((len(ids), 3))
        values = np.full((len(ids), step.max() + 1), np.nan)
        values[site, step], points[site] = rows["value"], unit_vectors(rows["lon"], rows["lat"])
        return cls(ids.tolist(), points, rows["step"].min(), values, rules)

    def findings(self, values=None):
        values = self.values if values is None else values
        everywhere = np.ones(values.shape, bool)
        return checks.check(values, self.points, everywhere, ~everywhere, self.rules)

    def caught(self, fault, rounds=1, km=(0, checks.SAME_AIR_KM), least=Finding.FLAT):
        """The share of random faults that have at least this finding; NaN if none can be tried.

        They replace 1% of the readings of 5 µg/m³ or more whose second neighbour is so far away.
        """
        site, step = np.nonzero(self.values >= 5)
        second = nearest_readings(self.values, self.points, site, step)[1][:, 1]
        judged, found = np.flatnonzero((km[0] <= second) & (second <= km[1])), []
        for seed in range(rounds if len(judged) else 0):
            count = max(len(judged) // 100, 1)
            some = np.random.default_rng(seed).choice(judged, count, replace=False)
            values, where = self.values.copy(), (site[some], step[some])
            values[where] = fault(values[where])
            found += list(self.findings(values)[where] >= least)
        return np.mean(found) if found else np.nan

    def only(self, chosen):
        ids = np.array(self.ids)[chosen].tolist()
        return replace(self, ids=ids, points=self.points[chosen], values=self.values[chosen])

    def by_day(self, utc_offset):
        """The means of the local days that have 18 hours."""
        before = (self.first + utc_offset) % 24
        padding = [(0, 0), (before, -(before + self.values.shape[1]) % 24)]
        hours = np.pad(self.values, padding, constant_values=np.nan).reshape(len(self.ids), -1, 24)
        count = np.isfinite(hours).sum(axis=2)
        means = np.nansum(hours, axis=2) / np.where(count >= 18, count, np.nan)
        return replace(self, first=(self.first + utc_offset) // 24, values=means, rules=checks.DAYS)

    def during(self, first, last):
        """Whether each step lies between two days or hours, in the file's own time."""
        ends = [np.datetime64(each).astype(int) - self.first for each in (first, last)]
        steps = np.arange(self.values.shape[1])
        return (ends[0] <= steps) & (steps <= ends[1])


def _read(path):
    return pl.read_csv(SHARED / path, infer_schema_length=None)


def daily(name, pollutant="pm25"):
    folder = "china" if name == "china" else f"daily/{name}"
    if name in PM10_ONLY:
        pollutant = "pm10"
    file = f"{pollutant}_daily_2019.csv.gz" if name == "china" else "readings.csv.gz"
    day = pl.col("period").str.to_date().cast(pl.Int64)
    return Panel.of(
        _read(f"{folder}/{file}"),
        _read(f"{folder}/stations.csv"),
        day,
        checks.DAYS.suiting(pollutant),
    )


def of_folder(folder):
    """The PM2.5 of a folder whose readings have a `time` or a `period`."""
    rows, stations = _read(f"{folder}/readings.csv.gz"), _read(f"{folder}/stations.csv")
    rows = rows.select(*rows.columns[:2], "pm25")
    if "period" in rows.columns:
        return Panel.of(rows, stations, pl.col("period").str.to_date().cast(pl.Int64), checks.DAYS)
    hour = (pl.col("time").str.head(13).str.replace(" ", "T") + ":00").str.to_datetime()
    return Panel.of(rows, stations, hour.dt.epoch("s") // 3600, checks.HOURS)


def monitors(panel, folder):
    """Which of a panel's stations are not low-cost sensors."""
    return np.isin(panel.ids, _read(f"{folder}/stations.csv").filter(~pl.col("low_cost"))[:, 0])


def gross_hours_of_antwerp():
    """The findings of the hours that are over five times the monitors' median, plus 50."""
    panel = of_folder("sensors/antwerp")
    typical = np.ma.median(
        np.ma.masked_invalid(panel.values[monitors(panel, "sensors/antwerp")]), 0
    )
    return panel.findings()[panel.values > 5 * typical.filled(np.inf) + 50]


def annual(name):
    if name == "china":
        rows, stations = _read("china/pm25_annual.csv"), _read("china/stations.csv")
    else:
        rows = stations = _read(f"annual/{name}.csv")
    readings = rows.select("station_id", "period", "pm25")
    return Panel.of(readings, stations, "period", checks.LONGER)


def hourly(day, pollutant="pm25"):
    rows = _read(f"formats/stations/china_sites_{day}.csv").filter(type=POLLUTANTS[pollutant].label)
    rows = rows.drop("date", "type").unpivot(index="hour", variable_name="station_id")
    if pollutant == "co":  # in mg/m³
        rows = rows.with_columns((1000 * pl.col("value").cast(pl.Float64)).round())
    return Panel.of(rows, _read("china/stations.csv"), "hour", checks.HOURS.suiting(pollutant))
