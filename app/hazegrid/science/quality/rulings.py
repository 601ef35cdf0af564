"""An admin's rulings on a station's readings. They win over the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import polars as pl

from hazegrid.science.time.periods import Period, as_ranges, expand
from hazegrid.science.time.rollup import EPOCH_DAY

Verdict = Literal["bad", "good"]

_SCHEMA = {"station": pl.Int64, "step": pl.Int64, "ruling": pl.Int64, "verdict": pl.String}


@dataclass(frozen=True)
class Span:
    """The time that a ruling covers: a set of days, or a range of hours."""

    label: str
    days: frozenset[int] = frozenset()
    hours: range = range(0)
    """Counted from 1970, in UTC."""

    @classmethod
    def parse(cls, text: str, december_before: bool = False) -> "Span":
        """Read a period or a range."""
        return cls.of(*expand([text], december_before))

    @classmethod
    def of(cls, *periods: Period) -> "Span":
        """Return the span of consecutive periods."""
        label = as_ranges(periods)[0]
        if periods[0].length == "hour":
            return cls(label, hours=range(periods[0].ordinal, periods[-1].ordinal + 1))
        return cls(label, frozenset().union(*(each.days for each in periods)))

    @property
    def ends(self) -> tuple[date, date]:
        """The first and last local day that it can touch."""
        if self.days:
            return date.fromordinal(min(self.days)), date.fromordinal(max(self.days))
        first, last = (Period("hour", self.hours[end]).first for end in (0, -1))
        return first - timedelta(1), last + timedelta(1)

    def holds(self, other: "Span") -> bool:
        """Return whether the other span lies wholly inside this one."""
        ours, theirs = self._comparable(other)
        return theirs <= ours and bool(self.days or other.hours)

    def touches(self, other: "Span") -> bool:
        """Return whether the two spans overlap."""
        ours, theirs = self._comparable(other)
        return not ours.isdisjoint(theirs)

    def _comparable(self, other: "Span") -> list[frozenset[int]]:
        """Return both spans as hours if both are hours, and otherwise as days in UTC."""
        if self.hours and other.hours:
            return [frozenset(self.hours), frozenset(other.hours)]
        return [
            span.days or frozenset(EPOCH_DAY + hour // 24 for hour in span.hours)
            for span in (self, other)
        ]


@dataclass(frozen=True)
class Ruling:
    """An admin's verdict on a station's readings. Of overlapping ones, the highest number wins."""

    number: int
    station: int
    span: Span
    verdict: Verdict


def on_periods(rulings: Sequence[Ruling], periods: Sequence[Period]) -> pl.DataFrame:
    """Return station, step, ruling and verdict, for each period that lies wholly in a ruling."""
    covered = [
        (ruling.station, period.ordinal, ruling.number, ruling.verdict)
        for ruling in rulings
        for period in periods
        if period.days <= ruling.span.days
    ]
    return _latest(pl.DataFrame(covered, schema=_SCHEMA, orient="row"))


def on_hours(rulings: Sequence[Ruling], hours: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `on_periods` for `hours`, which has station, step and local day."""
    days = [Period("day", day) for day in hours["day"].unique()]
    by_day = on_periods(rulings, days).rename({"step": "day"}).join(hours, on=["station", "day"])
    by_hour = [
        (ruling.station, hour, ruling.number, ruling.verdict)
        for ruling in rulings
        for hour in ruling.span.hours
    ]
    own = pl.DataFrame(by_hour, schema=_SCHEMA, orient="row")
    return _latest(pl.concat([by_day.select(list(_SCHEMA)), own]))


def _latest(verdicts: pl.DataFrame) -> pl.DataFrame:
    return verdicts.sort("ruling").unique(["station", "step"], keep="last")
