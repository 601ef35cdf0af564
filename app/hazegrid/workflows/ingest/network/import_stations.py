"""Importing stations from a file."""

from dataclasses import asdict

from hazegrid.jobs.handler import Handler, Run
from hazegrid.readers.stations import distinct, read_stations
from hazegrid.readers.tables.places import PlaceOptions
from hazegrid.readers.tables.skipped import Skipping
from hazegrid.store import revisions
from hazegrid.workflows.ingest.imports import PREVIEW_ROWS, ImportCounts, ImportReport
from hazegrid.workflows.ingest.network.store_stations import MoveOptions, store_sites


class StationImport(PlaceOptions, MoveOptions):
    """The options of an import of stations."""


def import_stations(run: Run, request: StationImport) -> ImportReport:
    """Read the uploaded file, and insert or update its stations."""
    run.progress(0, "Reading the file")
    skipping = Skipping()
    sites, headers = read_stations(run.uploads[0], request, skipping)
    run.progress(0.5, "Storing the stations")
    with request.changes(run.connection):
        revisions.begin_change(run.connection, "readings")
        inserted, updated = store_sites(run, once := distinct(sites), request.on_move)
    updated += len(sites) - len(once)  # a station's second row updates its first
    return ImportReport(
        **dict(ImportCounts.of(len(sites), inserted, updated, skipping)),
        dry_run=request.dry_run,
        passed_over=skipping.passed_over,
        understood={"columns": headers},
        preview=[asdict(site) for site in sites[:PREVIEW_ROWS]],
    )


HANDLER = Handler("import_stations", "imports", StationImport, import_stations)
