"""Sensors' readings, as tables of sites by periods."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hazegrid.science.arrays import Bools, Floats, Ints, Table, distinct_places
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.sensors import purpleair

SITE = ["station_id", "make", "lon", "lat"]
"""A sensor that has moved is a site for each of its places."""
ROWS = pl.Schema(
    {
        **dict.fromkeys(SITE[:2], pl.String),
        **dict.fromkeys(SITE[2:], pl.Float64),
        "ordinal": pl.Int64,
        **dict.fromkeys(["value", "humidity", "temperature"], pl.Float32),
        "channel": pl.String,
    }
)
"""The `make` of a proxy is its pollutant's name, after `PROXY`."""
PROXY = "proxy: "

_TABLES = "value", "humidity", "temperature", "channel"


@dataclass(frozen=True)
class Monitors:
    points: Floats
    value: Table


@dataclass(frozen=True, eq=False)
class Instruments:
    sites: pl.DataFrame
    """The columns of `SITE`, sorted by them."""
    periods: Ints
    """Sorted ordinals."""
    value: Table
    """As reported."""
    humidity: Table
    temperature: Table
    channel: Table
    """A position in `purpleair.CHANNELS`, or -1."""

    @classmethod
    def of(cls, rows: pl.DataFrame, periods: Iterable[int]) -> "Instruments":
        """Return the tables for rows with the columns of `ROWS`, which are of these periods."""
        ordinals = np.array(sorted(periods), np.int64)
        sites = rows.select(SITE).unique().sort(SITE)
        site = rows.select(SITE).join(sites.with_row_index(), SITE, maintain_order="left")["index"]
        at = site.to_numpy(), np.searchsorted(ordinals, rows["ordinal"].to_numpy())

        def table(column: pl.Series, gap: Any) -> Table:
            if column.null_count() == len(column):  # so that it takes no memory
                return np.broadcast_to(gap, (len(sites), len(ordinals)))
            (filled := np.full((len(sites), len(ordinals)), gap))[at] = column.fill_null(gap)
            return filled

        numbers = {name: n for n, name in enumerate(purpleair.CHANNELS)}
        channel = rows["channel"].replace_strict(numbers, default=None, return_dtype=pl.Int8)
        value, humidity, temperature = (table(rows[n], np.float32("nan")) for n in _TABLES[:3])
        tables = np.array(value), humidity, temperature, table(channel, np.int8(-1))
        return cls(sites, ordinals, *tables)

    def __len__(self) -> int:
        return self.sites.height

    @cached_property
    def places(self) -> Places:
        return Places.at(self.sites["lon"].to_numpy(), self.sites["lat"].to_numpy(), 0)

    @property
    def points(self) -> Floats:
        return self.places.points

    @cached_property
    def makes(self) -> dict[str, Ints]:
        """Each make's sites."""
        by_make = self.sites.with_row_index().group_by("make").agg("index").sort("make")
        return {make: np.array(rows, np.int64) for make, rows in by_make.iter_rows()}

    @cached_property
    def published(self) -> Table:
        """The values, with the EPA's correction where one holds."""
        value = self.value.clip(0)
        for number, channel in enumerate(purpleair.CHANNELS):
            at = self.channel == number
            value[at] = purpleair.corrected(channel, value[at], self.humidity[at])
        return np.asarray(value)

    def beside(self, readings: Readings | None) -> Monitors:
        """Return the monitors' readings as a table with the same periods as the sensors'."""
        if not readings:
            return Monitors(np.empty((0, 3)), np.empty((0, len(self.periods))))
        _, place = distinct_places(readings.lon, readings.lat)
        _, first, site = np.unique(
            place * (readings.station.max() + 1) + readings.station, True, True
        )
        value = np.full((len(first), len(self.periods)), np.nan)
        value[site, np.searchsorted(self.periods, readings.period)] = readings.value.clip(0)
        return Monitors(readings.points[first], value)

    def only(self, sites: Bools) -> "Instruments":
        """Return some of the sites."""
        if sites.all():
            return self
        tables = {name: getattr(self, name)[sites] for name in _TABLES}
        return replace(self, sites=self.sites.filter(sites), **tables)
