"""What the quality checks have found, and what admins have ruled."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Annotated, Literal

import polars as pl
from pydantic import ConfigDict, Field

from hazegrid.errors import NotFound, listing
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.quality.checks import REASONS, Finding
from hazegrid.science.quality.rulings import Span, Verdict
from hazegrid.science.time.periods import OF_DAYS, Period
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.network import readings, rulings, stations
from hazegrid.store.network.rulings import StoredRuling
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.runtime.concentrations import AskedPollutant, NamedValue
from hazegrid.workflows.runtime.fields import Request

_PERIODS_AT_ONCE = 366

When = Annotated[
    str,
    Field(
        description="A period or an hour such as 2019-01-20T09Z, or a range of either. "
        "It covers every reading that lies wholly inside it.",
        examples=["2019-01-20"],
    ),
]


class Scope(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    station_id: str = Field(examples=["1001A"])
    period: When
    pollutant: AskedPollutant = "pm25"


class NewRuling(Scope):
    verdict: Verdict
    note: str | None = Field(None, max_length=2000, examples=["The inlet was blocked"])


class Flag(NamedValue[float]):
    """The pollutant's name is the key of the reading that a check has found."""

    station_id: str
    period: str
    pollutant: PollutantName
    source: Literal["check", "admin"]
    verdict: Verdict | None = Field(description="Null for a value that is not taken to be wrong")
    reason: str
    note: str | None = None
    created: datetime | None = Field(None, description="Of a ruling")

    @classmethod
    def of(cls, ruling: StoredRuling) -> "Flag":
        """Describe an admin's ruling as a flag."""
        fields = dict(ruling) | {ruling.pollutant: None}
        return cls(**fields, source="admin", reason=f"ruled {ruling.verdict} by an admin")


def rule(connection: Connection, request: NewRuling, december_before: bool) -> Flag:
    """Store an admin's ruling that a station's readings in a period are good or bad."""
    span = Span.parse(request.period, december_before)
    revisions.begin_change(connection, "readings")
    station = stations.get(connection, request.station_id).station
    ruling = rulings.add(
        connection, request.pollutant, station, span, december_before, request.verdict, request.note
    )
    return Flag.of(ruling)


def undo(connection: Connection, scope: Scope, december_before: bool) -> list[Flag]:
    """Remove the station's rulings that lie wholly inside the period, and return them."""
    span = Span.parse(scope.period, december_before)
    revisions.begin_change(connection, "readings")
    own = rulings.touching(
        connection, scope.pollutant, None, stations.get(connection, scope.station_id).station
    )
    if not (inside := [each for each in own if span.holds(each.ruling.span)]):
        raise NotFound(
            f"{scope.station_id} has no ruling inside {span.label}. Its rulings: "
            f"{listing(each.period for each in own)}. To overrule a check, rule the reading good."
        )
    rulings.remove(connection, scope.pollutant, [each.id for each in inside])
    return list(map(Flag.of, inside))


def rulings_on(
    connection: Connection, pollutant: PollutantName, station_id: str | None, span: Span | None
) -> list[Flag]:
    """Return the rulings that touch a span, newest first."""
    station = None if station_id is None else stations.get(connection, station_id).station
    stored = rulings.touching(connection, pollutant, span.ends if span else None, station)
    return [Flag.of(each) for each in stored[::-1] if not span or span.touches(each.ruling.span)]


def listed(
    connection: Connection,
    pollutant: PollutantName,
    station_id: str | None,
    period: str | None,
    verdict: Verdict | None,
    december_before: bool,
    part: slice,
) -> list[Flag]:
    """Return the rulings that touch the period, and then the findings inside it, newest first."""
    span = Span.parse(period, december_before) if period else None
    station = None if station_id is None else stations.get(connection, station_id).station
    ruled = rulings_on(connection, pollutant, station_id, span)
    labels = readings.labels(connection, pollutant, station)
    recorded = [Period.parse(label, december_before) for label in labels]
    findings = (
        _findings(connection, pollutant, recorded, span, station_id) if verdict != "good" else ()
    )
    wanted = (flag for flag in chain(ruled, findings) if verdict in (None, flag.verdict))
    return list(islice(wanted, part.start, part.stop))


def _findings(
    connection: Connection,
    pollutant: PollutantName,
    recorded: Sequence[Period],
    span: Span | None,
    station_id: str | None,
) -> Iterator[Flag]:
    """Yield the checks' findings. They are computed in batches, only as far as they are read."""
    nearby = (
        None if station_id is None else checked_readings.with_neighbours(connection, station_id)
    )
    hours = [str(Period("hour", hour)) for hour in span.hours] if span else []
    if span and hours:
        first, last = span.ends
        recorded = [p for p in recorded if p.length == "day" and first <= p.first <= last]
    elif span:
        recorded = [period for period in recorded if period.days <= span.days]
    for length in reversed(OF_DAYS):
        left = sorted((p for p in recorded if p.length == length), key=lambda p: p.ordinal)
        while left:
            left, periods = left[:-_PERIODS_AT_ONCE], left[-_PERIODS_AT_ONCE:]
            rows = checked_readings.findings(connection, pollutant, periods, nearby)
            rows = rows.filter(pl.col("finding") != Finding.RULED_BAD)
            if labels := hours or (length != "day" and list(map(str, periods))):
                rows = rows.filter(pl.col("period").is_in(labels))
            if station_id is not None:
                rows = rows.filter(station_id=station_id)
            rows = rows.sort("period", "station_id", descending=[True, False])
            for row in rows.rename({"value": pollutant}).iter_rows(named=True):
                verdict: Verdict | None = None if row["finding"] == Finding.UNCONFIRMED else "bad"
                reason = REASONS[row["finding"]]
                yield Flag(
                    **row, pollutant=pollutant, source="check", verdict=verdict, reason=reason
                )
