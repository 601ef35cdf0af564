"""The values that a version leaves out. Among its own stations, they may not be those of all."""

from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from hazegrid.science.quality.rulings import Span, Verdict
from hazegrid.science.time.periods import Period
from hazegrid.store.database import Connection
from hazegrid.workflows.catalogue import flags
from hazegrid.workflows.catalogue.flags import Flag
from hazegrid.workflows.catalogue.network import Network, recorded_periods
from hazegrid.workflows.serving import training_inputs
from hazegrid.workflows.serving.binder import Choice

_PERIODS_AT_ONCE = 366


def listed(
    connection: Connection,
    choice: Choice,
    station_id: str | None,
    period: str | None,
    verdict: Verdict | None,
    part: slice,
) -> list[Flag]:
    """Return the rulings that touch the period, and then what the version leaves out of it.

    Without a period, they are those since its first trained one. The newest come first.
    """
    version, manifest = choice.version, choice.version.manifest
    span = Span.parse(period, manifest.december_before) if period else None
    first = None if span else version.periods_read[0]
    recorded = recorded_periods(
        connection, manifest.pollutant, version.length, manifest.december_before, first
    )
    periods = sorted({*recorded, *version.periods_read}, key=lambda each: each.ordinal)
    if span:
        periods = [each for each in periods if span.touches(Span.of(each))]
    ruled = flags.rulings_on(connection, manifest.pollutant, station_id, span)
    found = _flags(connection, choice, periods, station_id) if verdict != "good" else ()
    wanted = (flag for flag in chain(ruled, found) if verdict in (None, flag.verdict))
    return list(islice(wanted, part.start, part.stop))


def _flags(
    connection: Connection, choice: Choice, periods: list[Period], station_id: str | None
) -> Iterator[Flag]:
    pollutant = choice.version.manifest.pollutant
    while periods:
        periods, batch = periods[:-_PERIODS_AT_ONCE], periods[-_PERIODS_AT_ONCE:]
        rows = _network(connection, choice, batch).table.drop_nulls("reason")
        if station_id is not None:
            rows = rows.filter(station_id=station_id)
        rows = rows.sort("ordinal", "station_id", descending=[True, False])
        for row in rows.rename({"reading": pollutant}).drop("value").iter_rows(named=True):
            verdict: Verdict | None = "bad" if row["set_aside"] else None
            yield Flag(**row, pollutant=pollutant, source="check", verdict=verdict)


def _network(connection: Connection, choice: Choice, periods: list[Period]) -> Network:
    version, trained = choice.version, set(choice.version.periods_read)
    if choice.readings == "current":
        return training_inputs.current_network(connection, version, periods, True)
    tables = [version.network.of(periods).table]
    if choice.readings is None and (others := [each for each in periods if each not in trained]):
        tables.append(training_inputs.current_network(connection, version, others).table)
    return Network(pl.concat(tables))
