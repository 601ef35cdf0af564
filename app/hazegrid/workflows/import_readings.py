"""Adding readings, from a file or from a request."""

from typing import Self

import polars as pl
from pydantic import ConfigDict, Field, model_validator

from hazegrid import limits
from hazegrid.jobs.handler import Handler, Run
from hazegrid.readers.readings import ReadingOptions, parse, read_file
from hazegrid.readers.skipped import Skipping
from hazegrid.readers.stations import TIMEZONE
from hazegrid.readers.tables import Table, text_frame
from hazegrid.readers.times import ZoneName
from hazegrid.store import readings, revisions, stations, tables
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows.fields import Request
from hazegrid.workflows.imports import ImportCounts


class Item(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    station_id: str = Field(examples=["1001A"])
    period: str | None = Field(None, examples=["2019-03-14"])
    time: str | None = Field(None, description="The beginning of the hour", examples=[None])
    pm25: float | None = Field(strict=True, description="Null retracts", examples=[41.5])

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.period is None) == (self.time is None):
            raise ValueError("give either `period` or `time`")
        return self


class Items(Request):
    items: list[Item] = Field(min_length=1, max_length=limits.POINTS)
    timezone: ZoneName | None = Field(None, description="As for an import")


def import_readings(run: Run, request: ReadingOptions) -> ImportCounts:
    run.progress(0, "Reading the file")
    table = read_file(run.uploads[0], request)
    run.progress(0.4, f"Storing {table.rows.height:,} rows")
    return _store(run.connection, table, request, null_retracts=False)


def add_readings(storage: Storage, request: Items) -> ImportCounts:
    items = request.items
    cells: dict[str, list[str | None]] = {
        "station_id": [item.station_id for item in items],
        "time": [item.period or item.time for item in items],
        "pm25": [None if item.pm25 is None else repr(item.pm25) for item in items],
    }
    if not any(item.time for item in items):
        cells["period"] = cells.pop("time")
    table = Table(text_frame(cells, range(1, len(items) + 1)), noun="Item")
    with storage.database.writing() as connection:
        return _store(connection, table, ReadingOptions(timezone=request.timezone), True)


def _store(
    connection: Connection, table: Table, options: ReadingOptions, null_retracts: bool
) -> ImportCounts:
    revisions.begin_change(connection, "readings")
    ids = table.rows["station_id"].drop_nulls().unique().to_list()
    known = pl.DataFrame(
        [
            (station.station_id, station.station, station.attributes.get(TIMEZONE))
            for station in stations.find(connection, stations.Filter(station_ids=ids))
        ],
        schema={"station_id": pl.String, "station": pl.Int64, "timezone": pl.String},
        orient="row",
    )
    skipping = Skipping()
    parsed = parse(table, options, known, skipping, null_retracts=null_retracts)
    count = inserted = updated = 0
    for target, rows in (
        (tables.readings, parsed.for_periods),
        (tables.hourly_readings, parsed.at_times),
    ):
        new, changed = readings.upsert(connection, target, rows.drop_nulls("pm25"))
        retracted = readings.retract(connection, target, rows.filter(pl.col("pm25").is_null()))
        count, inserted, updated = (
            count + rows.height,
            inserted + new,
            updated + changed + retracted,
        )
    return ImportCounts.of(count, inserted, updated, skipping)


HANDLER = Handler("import_observations", "imports", ReadingOptions, import_readings)
