"""Wide tables: a row for each time, and a column for each station."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import polars as pl

from hazegrid.errors import Invalid
from hazegrid.readers.layouts import plain
from hazegrid.readers.layouts.base import SKIP, UNKNOWN_STATION, Layout, reason
from hazegrid.readers.tables import quantities
from hazegrid.readers.tables.columns import Columns
from hazegrid.readers.tables.headers import Head
from hazegrid.readers.tables.places import STATION_ID_SPELLINGS
from hazegrid.readers.tables.records import LINE
from hazegrid.readers.tables.table import Table
from hazegrid.readers.time import time_columns
from hazegrid.science.pollutants import PM25

_SPELLINGS = {
    "parameter": ["type", *plain.PARAMETER_SPELLINGS],
    "unit": ["units"],
    "value": [],
    "station_id": STATION_ID_SPELLINGS,
}


def layout(station_ids: Collection[str], pollutants: Sequence[str]) -> Layout:
    """Return the wide layout. A table has it only if a header is the id of a stored station."""
    return Layout(
        "wide", partial(_columns, station_ids), partial(_tidy, pollutants), is_agency=False
    )


def _columns(ids: Collection[str], head: Head, mapping: Mapping[str, str]) -> Columns | None:
    if not any(header in ids for header in head.headers):
        return None
    mapping = time_columns.without_ends(head, mapping)
    spellings = time_columns.spellings(head, mapping) | _SPELLINGS
    named = [header for header in head.headers if header not in ids]
    if mapping.keys() - spellings.keys() or quantities.value_columns(named, {}):
        return None
    return Columns(
        spellings,
        [plain.WHEN],
        keep_others=True,
        by_position={n: f"station {n}" for n, header in enumerate(head.headers) if header in ids},
        unless=("value", "station_id"),
        strict=("end",),
    ).mapped(mapping)


def _tidy(asked: Sequence[str], table: Table) -> pl.DataFrame:
    rows = by_station(table.with_rows(plain.with_clock(table)))
    # A column that is no station's may be one of notes, whose text must not refuse the table.
    unknown = pl.col("station_id").is_in([table.headers[name] for name in table.others])
    rows = rows.with_columns(reason(unknown, UNKNOWN_STATION).alias(SKIP))
    if "parameter" in rows:
        return rows
    titles = [table.name, *(cell for row in table.preamble for cell in row)]
    named = list(dict.fromkeys(name for title in titles for name in quantities.substances(title)))
    choice = named if len(named) == 1 else list(asked) or named or [PM25.name]
    if len(choice) > 1:
        raise Invalid(
            "A table with a column for each station holds one pollutant. Give it as `pollutants`."
        )
    return rows.with_columns(parameter=pl.lit(choice[0]))


def station_columns(table: Table) -> list[str]:
    """Return the columns that may each be a station's."""
    return [n for n in table.headers if n in table.others or n.startswith("station ")]


def by_station(table: Table) -> pl.DataFrame:
    """Return a row for each station's cell, with `station_id` and `value`."""
    stations = station_columns(table)
    shared = [name for name in table.rows.columns if name not in stations]
    rows = table.rows.unpivot(stations, index=shared, variable_name="station_id")
    if units := {
        name: unit for name in stations if (unit := table.units.get(name, "").strip("-()[]"))
    }:
        rows = rows.with_columns(unit=pl.col("station_id").replace_strict(units, default=None))
    ids = pl.col("station_id").replace_strict({name: table.headers[name] for name in stations})
    return rows.with_columns(ids).sort(LINE, maintain_order=True)
