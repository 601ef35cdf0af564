"""Importing stations, without letting one drift from under its readings."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from typing import Literal

from pydantic import Field

from hazegrid.errors import Conflict, listing
from hazegrid.jobs.handler import Handler, Run
from hazegrid.readers.skipped import Skipping
from hazegrid.readers.stations import MOVE_KM, TIMEZONE, Site, distinct, read_stations
from hazegrid.readers.tables import TableOptions
from hazegrid.readers.when import in_zone
from hazegrid.science.earth import distance_km
from hazegrid.store import readings, revisions, stations, tables
from hazegrid.store.database import Connection
from hazegrid.workflows.imports import PREVIEW_ROWS, DryRun, ImportCounts, ImportReport

OnMove = Literal["correction"] | date | None


class Moves(DryRun):
    on_move: OnMove = Field(
        None,
        description="For a station that shifts by over 100 m: `correction` if its old coordinates "
        "were wrong, or the first day at the new place if it moved",
    )


class StationImport(TableOptions, Moves):
    pass


def import_stations(run: Run, request: StationImport) -> ImportReport:
    run.progress(0, "Reading the file")
    skipping = Skipping()
    sites, headers = read_stations(run.uploads[0], request, skipping)
    run.progress(0.5, "Storing the stations")
    with request.changes(run.connection):
        revisions.begin_change(run.connection, "readings")
        inserted, updated = store_sites(run.connection, once := distinct(sites), request.on_move)
    updated += len(sites) - len(once)  # a station's second row updates its first
    return ImportReport(
        **dict(ImportCounts.of(len(sites), inserted, updated, skipping)),
        dry_run=request.dry_run,
        understood={"columns": headers},
        preview=[asdict(site) for site in sites[:PREVIEW_ROWS]],
    )


def store_sites(connection: Connection, sites: Sequence[Site], on_move: OnMove) -> tuple[int, int]:
    """Count those inserted and updated. Attributes that a site leaves out are kept."""
    named = stations.Filter(station_ids=[site.station_id for site in sites])
    known = {station.station_id: station for station in stations.find(connection, named)}
    _record_moves(
        connection, [(s, known[s.station_id]) for s in sites if s.station_id in known], on_move
    )
    changes = []
    for site in sites:
        old = known.get(site.station_id)
        attributes = old.attributes | site.attributes if old else site.attributes
        if old and (old.lon, old.lat, old.attributes) == (site.lon, site.lat, attributes):
            continue
        place = {"lon": site.lon, "lat": site.lat}
        changes.append({"station_id": site.station_id, **place, "attributes": attributes})
        if old and attributes.get(TIMEZONE) != old.attributes.get(TIMEZONE):
            timed = in_zone(readings.timed(connection, old.station), attributes[TIMEZONE])
            readings.upsert(connection, tables.hourly_readings, timed)
    stations.upsert(connection, changes)
    inserted = len(sites) - len(known)
    return inserted, len(changes) - inserted


def _record_moves(
    connection: Connection, pairs: Sequence[tuple[Site, stations.Station]], on_move: OnMove
) -> None:
    shifts = (
        (new, old, float(distance_km(new.lon, new.lat, old.lon, old.lat))) for new, old in pairs
    )
    moves = [(new, old, km) for new, old, km in shifts if km > MOVE_KM]
    if moves and on_move is None:
        which = listing(f"{new.station_id} ({km:.2f} km, line {new.line})" for new, _, km in moves)
        raise Conflict(
            f"{len(moves)} of the stations would shift by over 100 m: {which}. Give `on_move` as "
            "correction if the old coordinates were wrong, or as the date of a real move."
        )
    if not isinstance(on_move, date):
        return
    for _, old, _ in moves:
        if old.former_places and (last := old.former_places[-1]["until"]) >= str(on_move):
            raise Conflict(f"{old.station_id} last moved on {last}; `on_move` must be later.")
        stations.record_move(connection, old, on_move)


HANDLER = Handler("import_stations", "imports", StationImport, import_stations)
