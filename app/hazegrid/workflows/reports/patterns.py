"""The monitors' calendar of indexes, their daily and weekly cycles, and their trend."""

from calendar import day_name
from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from hazegrid.science.exposure import trends
from hazegrid.science.standards.indexes import Index, Rule
from hazegrid.science.time.periods import Period
from hazegrid.science.uncertainty.intervals import LEVEL
from hazegrid.workflows.catalogue.checked_readings import DayRule
from hazegrid.workflows.catalogue.network import recorded_periods
from hazegrid.workflows.reports.reported import Reported
from hazegrid.workflows.serving import station_indexes
from hazegrid.workflows.serving.indexes import Aqi

TREND_YEARS = 10
_FEWEST_HOURS = 18
_KEY = ["station_id", "ordinal"]


class CalendarDay(BaseModel):
    day: str
    aqi: Aqi | None = Field(None, description="The highest among the stations")
    station_id: str | None = Field(None, description="That has it")
    stations: int = Field(0, description="That have an index")
    exceptional: bool = Field(False, description="That station's day is an exceptional event")


class Mean(BaseModel, title="ReportedMean"):
    label: str
    mean: float | None
    count: int = Field(description="Of the values that it is the mean of")


class Trend(BaseModel, title="ReportedTrend"):
    """Over the years, or over the same month in each year."""

    items: list[Mean] = Field(description="Of the stations that have a value in every one of them")
    slope: float | None = Field(None, description="µg/m³ a year. It needs three years.")
    lower: float | None = None
    upper: float | None = None
    level: float = LEVEL


def calendar(reported: Reported, period: Period, index: Index) -> tuple[list[CalendarDay], str]:
    """Return each day's index, and its basis. Without a rule for days, it is the highest hour's."""
    pollutant, days = reported.pollutant, period.each_day
    if any((rule.pollutant, rule.length) == (pollutant, "day") for rule in index.rules):
        rules = [index.rule_for(pollutant, day) for day in days]
        rows = reported.values(days, station_indexes.day_rule(rules[-1]))
        found, basis = _indexed(rows, rows["ordinal"], days, rules), rules[-1].basis
    else:
        rules = [index.rule_for(pollutant, Period.at(day.start, "hour")) for day in days]
        hourly = pl.concat(
            _indexed(rows, rows["day"], days, rules).remove("earlier")
            for rows in reported.hours(period, days_before=1)
        )
        by_day = hourly.group_by("station_id", ordinal="day").agg(pl.max("aqi"), hours=pl.len())
        # The hours that are missing may have been the worst, unless the day is bad already.
        is_bad = pl.col("aqi") >= index.categories[2].lowest
        found = by_day.filter((pl.col("hours") >= _FEWEST_HOURS) | is_bad)
        basis = f"{rules[-1].basis}: the day's highest"
    ordered = reported.marked(found).sort("aqi", "station_id", descending=[True, False])
    worst = ordered.group_by("ordinal").agg(
        pl.first("aqi", "station_id", "exceptional"), stations=pl.len()
    )
    known = worst.rows_by_key("ordinal", named=True, unique=True)
    for row in known.values():
        category = index.categories[int(index.category_numbers(row["aqi"]))]
        row["aqi"] = Aqi(value=int(row["aqi"]), category=category.name, colour=category.colour)
    return [CalendarDay(day=str(day), **known.get(day.ordinal, {})) for day in days], basis


def _indexed(
    rows: pl.DataFrame, day: pl.Series, days: Sequence[Period], rules: Sequence[Rule]
) -> pl.DataFrame:
    """Return the rows that have an `aqi`, by the rule of their day."""
    parts = []
    for rule in {id(rule): rule for rule in rules}.values():
        under = [each.ordinal for each, its in zip(days, rules, strict=True) if its is rule]
        some = rows.filter(day.is_in(under))
        values = rule.values_now(*station_indexes.windows(rule, rows, some.select(_KEY)))
        parts.append(some.with_columns(aqi=values).drop_nans("aqi"))
    return pl.concat(parts)


def daily_cycle(hours: pl.DataFrame) -> list[Mean]:
    """Return the mean of each hour of the day, from rows of hour_of_day, total and values."""
    sums = hours.group_by(key="hour_of_day").agg(pl.sum("total", "values"))
    return _means(sums, [f"{hour:02}:00" for hour in range(24)])


def weekly_cycle(days: pl.DataFrame) -> list[Mean]:
    """Return the mean of each day of the week."""
    sums = days.group_by(key=(pl.col("ordinal") - 1) % 7).agg(
        total=pl.sum("value"), values=pl.len()
    )
    return _means(sums, list(day_name))


def _means(sums: pl.DataFrame, labels: Sequence[str]) -> list[Mean]:
    known = {key: (round(total / n, 6), n) for key, total, n in sums.iter_rows()}
    pairs = ((label, *known.get(key, (None, 0))) for key, label in enumerate(labels))
    return [Mean(label=label, mean=mean, count=n) for label, mean, n in pairs] if known else []


def trend(reported: Reported, period: Period) -> Trend:
    """Fit a line to the means of the stations that have every year.

    Stations that come and go would show a trend where there is none. So, going back, a year is left
    out if it would leave under half of the stations that the period itself has.
    """
    step = 1 if period.length == "year" else 12
    recorded = recorded_periods(reported.connection, reported.pollutant, period.length, False)
    earlier = [period.shifted(-step * back) for back in range(TREND_YEARS)]
    periods = [each for each in earlier[::-1] if each in recorded] or [period]
    rows = reported.values(periods, DayRule()).drop_nulls("value")
    kept, panel, least = list[Period](), set(reported.ids), 1.0
    for each in periods[::-1]:
        if (
            len(both := panel.intersection(rows.filter(ordinal=each.ordinal)["station_id"]))
            >= least
        ):
            least = least if kept else len(both) / 2
            kept, panel = [each, *kept], both
    rows = rows.filter(pl.col("station_id").is_in(list(panel)))
    means = [rows.filter(ordinal=each.ordinal)["value"].to_numpy().mean() for each in kept]
    items = [
        Mean(label=str(each), mean=round(mean, 6), count=len(panel))
        for each, mean in zip(kept, means, strict=True)
    ]
    if len(kept) < trends.FEWEST_YEARS:
        return Trend(items=items)
    years = [trends.Year(each.first.year, [[n]]) for n, each in enumerate(kept)]
    line = trends.trend(years, lambda n: np.array([means[n]]), LEVEL, None)
    slope, lower, upper = (round(each.item(), 6) for each in line[:3])
    return Trend(items=items, slope=slope, lower=lower, upper=upper)
