"""Monitors' readings as an agency reports them: only an admin's ruling of bad removes one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hazegrid.science.pollutants import Celsius, PollutantName
from hazegrid.science.quality import rulings as ruling_rules
from hazegrid.science.time.periods import Period
from hazegrid.science.time.rollup import in_standard_time
from hazegrid.store.database import Connection
from hazegrid.store.network import readings, rulings
from hazegrid.store.network.stations import Station
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.checked_readings import DayRule
from hazegrid.workflows.catalogue.temperatures import at_celsius

_FEW_STATIONS = 100
"""Below this, the stations are read alone. From here on, the network's stored days are quicker."""


@dataclass(frozen=True)
class Reported:
    """Reads the days and hours of some monitors."""

    connection: Connection
    pollutant: PollutantName
    stations: Sequence[Station]
    celsius: Celsius | None
    """The reference temperature that gases are converted to."""

    @cached_property
    def ids(self) -> list[str]:
        return [each.station_id for each in self.stations]

    def values(self, periods: Sequence[Period], rule: DayRule) -> pl.DataFrame:
        """Return station_id, ordinal, value, completeness and celsius, for days or longer."""
        if len(self.ids) < _FEW_STATIONS:
            unchecked = DayRule(rule.standard_time, rule.windows, "none")
            rows = checked_readings.rolled_up(
                self.connection, self.pollutant, periods, tuple(self.ids), unchecked
            )
        else:
            rows = checked_readings.by_kind(
                self.connection, self.pollutant, periods, None, rule, False
            )
        return rows.filter(pl.col("station_id").is_in(self.ids)).select(
            "station_id",
            "ordinal",
            value=at_celsius("reported", self.celsius),
            completeness="reported_completeness",
            celsius=self._stated,
        )

    def hours(self, period: Period, days_before: int = 0) -> Iterator[pl.DataFrame]:
        """Yield each month's hours: station_id, ordinal, value, celsius, day and hour_of_day.

        The last two are in standard time. `earlier` marks the rows of the days before the month.
        """
        connection, pollutant = self.connection, self.pollutant
        sites = readings.sites(connection, self.ids)
        offsets = readings.standard_offsets(connection, pollutant, period.first, period.last)
        ruled = [each.ruling for each in rulings.touching(connection, pollutant, None)]
        for month in period.each_month:
            first, last = min(month.days), max(month.days)
            read = range(first - days_before - 1, last + 2)
            timed = in_standard_time(readings.timed_in(connection, pollutant, read, sites), offsets)
            hours = timed.group_by("station", step="hour").agg(
                pl.mean("value"), pl.max("day", "counted_day", "hour_of_day", "celsius")
            )
            bad = ruling_rules.on_hours(ruled, hours).filter(verdict="bad")
            yield (
                hours.join(bad, on=["station", "step"], how="anti")
                .filter(pl.col("counted_day").is_between(first - days_before, last))
                .join(sites.stations, on="station")
                .select(
                    "station_id",
                    "hour_of_day",
                    at_celsius("value", self.celsius),
                    celsius=self._stated,
                    ordinal="step",
                    day="counted_day",
                    earlier=pl.col("counted_day") < first,
                )
            )

    @cached_property
    def events(self) -> pl.DataFrame:
        """The station_id and `ordinal` of each day that is marked as an exceptional event."""
        marks = rulings.touching(self.connection, self.pollutant, None, with_events=True)
        days = {
            (each.station_id, day)
            for each in marks
            if each.verdict == "exceptional" and each.station_id in self.ids
            for day in each.ruling.span.days
        }
        return pl.DataFrame(list(days), {"station_id": str, "ordinal": int}, orient="row")

    def marked(self, days: pl.DataFrame) -> pl.DataFrame:
        """Add `exceptional` to rows of station_id and a day's ordinal."""
        events = self.events.with_columns(exceptional=True)
        days = days.join(events, on=["station_id", "ordinal"], how="left", maintain_order="left")
        return days.with_columns(pl.col("exceptional").fill_null(False))

    @property
    def _stated(self) -> pl.Expr:
        target = pl.when(pl.col("celsius").is_not_null()).then(pl.lit(self.celsius, pl.Int64))
        return pl.coalesce(target, "celsius")
