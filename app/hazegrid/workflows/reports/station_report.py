"""A station's or a network's report for a month or a year."""

from collections import Counter
from datetime import timedelta, timezone
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from hazegrid import limits, requester
from hazegrid.errors import Invalid
from hazegrid.science import standards
from hazegrid.science.pollutants import POLLUTANTS, USUAL_CELSIUS, Celsius, Quantity
from hazegrid.science.standards import Standard, compliance, design_values
from hazegrid.science.standards.indexes import INDEXES, IndexId
from hazegrid.science.time.periods import Period, with_article
from hazegrid.store import regions
from hazegrid.store.database import Connection
from hazegrid.store.network import stations
from hazegrid.store.network.stations import Station
from hazegrid.workflows.catalogue import checked_readings, particle_basis
from hazegrid.workflows.catalogue.temperatures import at_celsius
from hazegrid.workflows.exposure import station_days
from hazegrid.workflows.exposure.daily_values import as_judged
from hazegrid.workflows.exposure.station_days import StationDays
from hazegrid.workflows.reports import design, patterns
from hazegrid.workflows.reports.reported import Reported
from hazegrid.workflows.runtime.concentrations import AskedPollutant
from hazegrid.workflows.runtime.fields import Request

_MONTH = "(1[0-2]|0?[1-9])"
_LAST_ZONE = timezone(timedelta(hours=-12))


class ReportQuery(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    period: str = Field(description="A month or a year", examples=["2019"])
    station: str | None = Field(None, description="By default, all the monitors", examples=[None])
    region: str | None = Field(None, description="Only the monitors in it", examples=[None])
    pollutant: AskedPollutant = "pm25"
    standard: str = Field(design_values.STANDARD, description="One of GET /v1/standards")
    index: IndexId = Field("us", description="Of the calendar")
    ozone_season: str = Field(
        "1-12",
        pattern=f"^{_MONTH}-{_MONTH}$",
        description="The months in which a design value needs ozone's days, such as 3-10",
    )


class StationFigures(BaseModel):
    station_id: str
    name: str | None
    mean: float | None = Field(description="Null with under 75% of the days, or of a quarter's")
    completeness: float = Field(description="Share of the scheduled days that count")
    hourly_completeness: float | None = Field(description="Share of the hours, if it has any")
    days: int = Field(description="That count under the standard")
    highest: float | None = Field(description="Of those days")
    days_above: int | None = Field(description="Null if the standard has no daily limit")
    days_above_without_exceptional: int | None
    exceptional_days: int
    flagged: int = Field(description="Readings that a check doubts. They count here all the same.")
    ruled_bad: int = Field(description="Readings that an admin has ruled bad, which do not count")
    year: StationDays | None = Field(description="For a year, by the standard's daily rule")
    design_values: list[design.BothWays] = Field(description="For a year, under us-2024")


class Report(Quantity, title="MonitorReport"):
    period: str
    station: str | None
    region: str | None
    provisional: bool = Field(description="The period has not ended everywhere")
    standard: str
    daily_limit: float | None
    days_above: int | None = Field(description="On which any of the stations is above the limit")
    days_above_without_exceptional: int | None
    stations: list[StationFigures] = Field(description="Those with any reading in the period")
    index: IndexId
    aqi_basis: str | None
    calendar: list[patterns.CalendarDay] = Field(
        description="Empty if the index lacks the pollutant"
    )
    days_by_category: dict[str, int]
    daily_cycle: list[patterns.Mean] = Field(description="By hour of local standard time")
    weekly_cycle: list[patterns.Mean]
    trend: patterns.Trend
    warnings: list[str]


def report(connection: Connection, query: ReportQuery) -> Report:
    """Report the readings as the agency does: flagged ones count, and those ruled bad do not."""
    if (period := Period.parse(query.period)).length not in ("month", "year"):
        raise Invalid(
            f"A report is for a month or a year, and {period} is {with_article(period.length)}."
        )
    pollutant, index = query.pollutant, INDEXES[query.index]
    standard = standards.find(query.standard, pollutant)
    chosen = _stations(connection, query)
    what, remedy = "stations times days", "Ask for a station, a region or a month."
    requester.check_public(len(chosen) * len(period.days), limits.PUBLIC_STATION_DAYS, what, remedy)
    rule = station_days.day_rule(standard)
    checked = checked_readings.of_one_or_all(
        connection, pollutant, period.each_day, query.station, False, rule
    ).filter(pl.col("station_id").is_in([each.station_id for each in chosen]))
    celsius = standard.celsius_on(period.last)
    if celsius is None and POLLUTANTS[pollutant].is_gas:
        celsius = USUAL_CELSIUS
    whole = Reported(connection, pollutant, chosen, celsius).values([period], rule)
    present = {*checked["station_id"], *whole["station_id"]}
    if not (chosen := [each for each in chosen if each.station_id in present]):
        raise Invalid(
            f"{query.station or 'No monitor'} has {'no' if query.station else 'a'} reading of "
            f"{POLLUTANTS[pollutant].label} in {period}. GET /v1/availability lists the periods."
        )
    reported = Reported(connection, pollutant, chosen, celsius)
    days = reported.marked(_days(checked, period, standard, celsius))
    hours = pl.concat(
        month.group_by("station_id", "hour_of_day").agg(total=pl.sum("value"), values=pl.len())
        for month in reported.hours(period)
    )
    calendar, basis = list[patterns.CalendarDay](), None
    if any(each.pollutant == pollutant for each in index.rules):
        calendar, basis = patterns.calendar(reported, period, index)
    counts = Counter(day.aqi.category for day in calendar if day.aqi)
    trend = patterns.trend(reported, period)
    by_station = _Figures(query, reported, period, standard, checked, days, hours, whole)
    return Report(
        pollutant=pollutant,
        reference_celsius=celsius,
        period=str(period),
        **query.model_dump(include={"station", "region", "standard", "index"}),
        provisional=not period.has_ended(_LAST_ZONE),
        daily_limit=standard.daily,
        **_days_above(days, standard),
        stations=list(map(by_station, chosen)),
        aqi_basis=basis,
        calendar=calendar,
        days_by_category={each.name: counts[each.name] for each in index.categories},
        daily_cycle=patterns.daily_cycle(hours),
        weekly_cycle=patterns.weekly_cycle(days),
        trend=trend,
        warnings=_warnings(reported, period, trend),
    )


def _stations(connection: Connection, query: ReportQuery) -> list[Station]:
    if query.station is None:
        region = regions.identify(connection, query.region) if query.region else None
        found = stations.find(connection, stations.Filter(region=region))
        return [each for each in found if not each.is_low_cost]
    if query.region:
        raise Invalid("Give either `station` or `region`, and not both.")
    if (station := stations.get(connection, query.station)).is_low_cost:
        raise Invalid(
            f"{query.station} is a low-cost sensor, and a report is of monitors. A version that "
            "uses it gives its corrected readings."
        )
    return [station]


def _days(
    checked: pl.DataFrame, period: Period, standard: Standard, celsius: Celsius | None
) -> pl.DataFrame:
    """Return the days that count, with their `value` and whether it is `above` the limit."""
    rows = station_days.counting(checked, standard)
    judged = rows.select(as_judged("reported", period.each_day, standard)).to_series().to_numpy()
    above = pl.Series(compliance.is_above(judged, standard), dtype=pl.Boolean)
    return rows.select("station_id", "ordinal", value=at_celsius("reported", celsius), above=above)


def _days_above(days: pl.DataFrame, standard: Standard) -> dict[str, Any]:
    above = days.filter("above")
    both = {"days_above": above, "days_above_without_exceptional": above.remove("exceptional")}
    return {name: standard.daily and rows["ordinal"].n_unique() for name, rows in both.items()}


class _Figures:
    """Gives each station's figures, from the tables of them all."""

    def __init__(
        self,
        query: ReportQuery,
        reported: Reported,
        period: Period,
        standard: Standard,
        checked: pl.DataFrame,
        days: pl.DataFrame,
        hours: pl.DataFrame,
        whole: pl.DataFrame,
    ) -> None:
        self.period, self.standard, self.days = period, standard, days
        self.means = whole.rows_by_key("station_id", named=True, unique=True)
        self.hours = dict(hours.group_by("station_id").agg(pl.sum("values")).iter_rows())
        set_aside = checked.group_by("station_id").agg(pl.sum("flagged", "ruled_bad"))
        self.set_aside = set_aside.rows_by_key("station_id", named=True, unique=True)
        self.years: dict[str, StationDays] = {}
        self.design: dict[str, list[design.BothWays]] = {}
        if period.length == "year" and standard.daily:
            judged = station_days.judged(reported.connection, checked, period, standard)
            self.years = {each.station_id: each for each in judged}
        if period.length == "year" and standard.id == design_values.STANDARD:
            first, last = map(int, query.ozone_season.split("-"))
            season = [(first + n - 1) % 12 + 1 for n in range((last - first) % 12 + 1)]
            self.design = design.of_stations(reported, period, season)

    def __call__(self, station: Station) -> StationFigures:
        id, period = station.station_id, self.period
        days, hours = self.days.filter(station_id=id), self.hours.get(id)
        whole = self.means.get(id, {"value": None, "completeness": 0})
        return StationFigures(
            station_id=id,
            name=station.attributes.get("name"),
            mean=whole["value"],
            completeness=whole["completeness"],
            hourly_completeness=hours and hours / period.hours,
            days=days.height,
            highest=days["value"].max(),
            **_days_above(days, self.standard),
            exceptional_days=days["exceptional"].sum(),
            **self.set_aside.get(id, {"flagged": 0, "ruled_bad": 0}),
            year=self.years.get(id),
            design_values=self.design.get(id, []),
        )


def _warnings(reported: Reported, period: Period, trend: patterns.Trend) -> list[str]:
    first = Period.parse(trend.items[0].label) if trend.items else period
    spans_change = (
        particle_basis.began_before(first) and particle_basis.reported_in(period) == "ambient"
    )
    if spans_change and particle_basis.concerned(
        reported.connection, reported.pollutant, reported.ids
    ):
        return [
            "Until September 2018, China reported particles at 0 °C, and since then at the air's "
            "temperature. The figures are as reported, so a part of any fall is that change."
        ]
    return []
