"""Retracting the readings that a revised file withdraws."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from hazegrid.errors import Invalid
from hazegrid.readers.readings.options import ReadingOptions
from hazegrid.readers.readings.parsing import parse, settled
from hazegrid.readers.readings.upload import Upload
from hazegrid.readers.stations import TIMEZONE
from hazegrid.readers.tables.skipped import Skipping
from hazegrid.readers.time.when import DAY_OF_PERIOD, KEY
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.time.periods import Period
from hazegrid.store.database import Connection
from hazegrid.store.network import reading_changes, readings
from hazegrid.store.network.stations import Station
from hazegrid.workflows.ingest.network.store_readings import as_frame

_MOST_ABSENT = 0.5
"""A revision that lacks a larger share of the readings is more likely cut short than corrected."""


def withdraw(
    connection: Connection,
    files: tuple[Path, Path],
    options: ReadingOptions,
    stations: Mapping[str, Station],
    complete: bool,
) -> int:
    """Retract what the second file gave and the first, its revision, does not. Return the count.

    A row that has lost its valid value withdraws it. If the file is `complete`, so does a row that
    is gone, between the revision's first time and its last. A value that has since been replaced
    from elsewhere stays.
    """
    revised, previous = (_rows(path, options, stations) for path in files)
    count = 0
    for name in revised.keys() & previous.keys():
        named, before = revised[name], _valid(previous[name])
        lost = before.join(_valid(named), on=KEY, how="anti", nulls_equal=True)
        gone = lost.join(named, on=KEY, how="semi", nulls_equal=True)
        if complete:
            absent = _within(lost.join(named, on=KEY, how="anti", nulls_equal=True), named)
            if absent.height > _MOST_ABSENT * before.height:
                raise Invalid(
                    f"The revision lacks {absent.height:,} of the {before.height:,} readings of "
                    f"{POLLUTANTS[name].label} that the file had, so it may be cut short. To "
                    "import it and keep those readings, give `complete` as false."
                )
            gone = pl.concat([gone, absent])
        gone = _still_stored(connection, name, gone)
        count += reading_changes.retract(connection, name, gone, with_hours=False)
    return count


def _rows(
    path: Path, options: ReadingOptions, stations: Mapping[str, Station]
) -> dict[PollutantName, pl.DataFrame]:
    """Return each pollutant's rows, with a null value where a row is skipped."""
    attributes = {id: station.attributes for id, station in stations.items()}
    parts, faulty = defaultdict(list), set()
    for source in Upload(path, options, attributes, Skipping()):
        try:
            zones = {site.station_id: site.attributes.get(TIMEZONE) for site in source.sites}
            rows = parse(source, as_frame(stations.values(), zones), Skipping(), keeps_skipped=True)
            parts[source.pollutant.name].append(rows)
        except Invalid:
            faulty.add(source.pollutant.name)
    return {
        n: pl.concat(own, how="diagonal_relaxed") for n, own in parts.items() if n not in faulty
    }


def _valid(rows: pl.DataFrame) -> pl.DataFrame:
    return settled(rows.drop_nulls("value"), Skipping())


def _within(rows: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows between the first and the last time that are named."""
    inside = pl.col("period").is_in(named["period"].drop_nulls().implode())
    for time in (pl.col("instant"), DAY_OF_PERIOD):
        first, last = named.select(first=time.min(), last=time.max()).row(0)
        inside |= time.is_between(first, last) if first is not None else False
    return rows.filter(inside)


def _still_stored(connection: Connection, name: PollutantName, rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    sites, kept = readings.sites(connection, rows["station_id"].unique().to_list()), []
    if periods := [Period.parse(label) for label in rows["period"].drop_nulls().unique()]:
        stored = readings.given(connection, name, periods, sites)
        kept.append(rows.join(stored, on=["station", "period", "value"], how="semi"))
    if days := [day.toordinal() for day in rows["day"].drop_nulls().unique()]:
        stored = readings.timed_in(connection, name, range(min(days), max(days) + 1), sites)
        kept.append(rows.join(stored, on=["station", "instant", "value"], how="semi"))
    return pl.concat(kept)
