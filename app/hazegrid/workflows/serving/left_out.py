"""The values that a version leaves out. It checks only among its stations, so they may differ."""

from collections.abc import Iterator

import polars as pl

from hazegrid.science.quality.rulings import Span, Verdict
from hazegrid.science.time.periods import Period, in_order
from hazegrid.store.database import Connection
from hazegrid.store.maps import WhichReadings
from hazegrid.workflows.catalogue.flags import Flag
from hazegrid.workflows.catalogue.network import Network, recorded_periods
from hazegrid.workflows.serving import current_readings
from hazegrid.workflows.serving.loading import Version

_PERIODS_AT_ONCE = 366


def findings(
    connection: Connection,
    version: Version,
    readings: WhichReadings | None,
    station_id: str | None,
    span: Span | None,
) -> Iterator[Flag]:
    """Yield what it leaves out of a span, or else since its first trained period, newest first."""
    manifest, first = version.manifest, None if span else version.periods_read[0]
    pollutant, december_before = manifest.pollutant, manifest.december_before
    recorded = recorded_periods(connection, pollutant, version.length, december_before, first)
    periods = in_order([*recorded, *version.periods_read])
    if span:
        periods = [each for each in periods if span.touches(Span.of(each))]
    while periods:
        periods, batch = periods[:-_PERIODS_AT_ONCE], periods[-_PERIODS_AT_ONCE:]
        rows = _network(connection, version, readings, batch).table.drop_nulls("reason")
        if station_id is not None:
            rows = rows.filter(station_id=station_id)
        rows = rows.sort("ordinal", "station_id", descending=[True, False])
        for row in rows.rename({"reading": pollutant}).drop("value").iter_rows(named=True):
            verdict: Verdict | None = "bad" if row["set_aside"] else None
            yield Flag(**row, pollutant=pollutant, source="check", verdict=verdict)


def _network(
    connection: Connection, version: Version, readings: WhichReadings | None, periods: list[Period]
) -> Network:
    if readings == "current":
        return current_readings.of(connection, version, periods, with_new=True).of(periods)
    tables = [version.readings.of(periods).table]
    others = [p for p in periods if p.ordinal not in version.trained_layers]
    if readings is None and others:
        tables.append(current_readings.of(connection, version, others, False).of(others).table)
    return Network(pl.concat(tables))
