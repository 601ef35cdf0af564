"""Readings of any pollutant for the small simulated network, with a reference temperature."""

from datetime import datetime

import numpy as np
import polars as pl

from hazegrid.readers.time.when import in_zone
from hazegrid.store import revisions, tables
from hazegrid.store.database import Database
from hazegrid.store.network import reading_changes
from tests import world


def field(lon, lat):
    """Unlike PM2.5, it falls towards the east."""
    return 20 * world.haze(lon, lat) + 2 * (110 - lon)


def no2(seed=3):
    return (
        field(world.LON, world.LAT) + np.random.default_rng(seed).normal(0, 0.5, world.COUNT)
    ).round(2)


def add(service, pollutant, period, values, celsius=None, ids=None):
    """`period` and `ids` are one for all the values, or one for each."""
    ids = world.IDS[: len(values)] if ids is None else ids
    rows = pl.DataFrame({"value": values, "period": period, "station_id": ids})
    _store(service, tables.readings, rows, pollutant, celsius)


def add_hours(service, pollutant, first, values, zone="UTC", celsius=None, station_id="S000"):
    """Consecutive hours from the ISO time `first`. NaN is a gap."""
    instants = int(datetime.fromisoformat(first).timestamp()) + 3600 * np.arange(len(values))
    rows = pl.DataFrame({"value": np.array(values, float), "instant": instants})
    rows = in_zone(rows.drop_nans(), zone).with_columns(station_id=pl.lit(station_id))
    _store(service, tables.hourly_readings, rows, pollutant, celsius)


def _store(service, table, rows, pollutant, celsius):
    numbers = dict(service.sql("SELECT station_id, station FROM stations"))
    rows = rows.with_columns(
        pl.col("value").cast(pl.Float64),
        station=pl.col("station_id").replace_strict(numbers),
        celsius=pl.lit(celsius, pl.Int64),
    )
    with (database := Database(service.database_url)).writing() as connection:
        revisions.begin_change(connection, "readings")
        reading_changes.upsert(connection, table, pollutant, rows)
    database.close()


def train(service, name, pollutant="no2", **request):
    usual = {"kind": "sar", "periods": ["2015"], "covariates": ["haze"]}
    request = usual | {"validation": [{"scheme": "station"}]} | request
    return service.train(name, pollutant=pollutant, **request)
