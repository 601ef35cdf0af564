"""Each station's days above a standard's daily limit, under that standard's own completeness."""

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from hazegrid.readers.stations import SAMPLING_INTERVAL
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.standards import Standard, compliance
from hazegrid.science.time.periods import Period
from hazegrid.store.database import Connection
from hazegrid.store.network import stations
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.checked_readings import DayRule
from hazegrid.workflows.exposure.daily_values import as_judged, by_day, year_and_days


class StationDays(BaseModel):
    station_id: str
    days: int = Field(description="That count under the standard")
    complete: bool | None = Field(description="Null if the standard has no confirmed rule for it")
    days_above: int = Field(description="Among those days, after the standard's rounding")
    percentile: float | None = Field(
        description="Not rounded. Null for a year with too few days, or if the standard has none"
    )
    fourth_highest: float | None = Field(
        description="Of the days that it has, where the standard judges by it. Not rounded."
    )
    peak_season: float | None = Field(
        description="The highest mean of six consecutive months, where the standard limits it"
    )
    peak_season_complies: bool | None
    complies: bool | None = Field(description="With the daily rule; null where that cannot be told")
    reason: str | None = Field(description="Why `complies` is null")
    flagged: int = Field(description="Readings that a check doubts. They count here all the same.")
    ruled_bad: int = Field(description="Readings that an admin has ruled bad, which do not count")


def station_days(
    storage: Storage, pollutant: PollutantName, period: str, standard_id: str
) -> list[StationDays]:
    """Judge each station's readings in a year by a standard's daily rule."""
    year, days, standard = year_and_days(period, standard_id, pollutant)
    with storage.database.reading() as connection:
        rows = checked_readings.by_kind(connection, pollutant, days, day_rule=day_rule(standard))
        return judged(connection, rows, year, standard)


def day_rule(standard: Standard) -> DayRule:
    """Return how a standard forms a day from hours."""
    if POLLUTANTS[standard.pollutant].is_of_eight_hours:
        return DayRule(standard.standard_time, standard.windows)
    return DayRule(standard.standard_time)


def counting(rows: pl.DataFrame, standard: Standard) -> pl.DataFrame:
    """Return those of the checked days that count under a standard."""
    # Flagged readings count: only an admin's ruling may remove a day above the limit.
    is_complete = pl.col("reported_completeness") >= standard.share_of_a_day - 1e-9
    return rows.filter(is_complete).drop_nulls("reported")


def judged(
    connection: Connection, rows: pl.DataFrame, year: Period, standard: Standard
) -> list[StationDays]:
    """Return `station_days` for a year's checked days."""
    days = year.each_day
    flag_counts = rows.group_by("station_id").agg(pl.sum("flagged", "ruled_bad"))
    rows = counting(rows, standard).with_columns(as_judged("reported", days, standard))
    ids, values = by_day(rows, "reported", days)
    listed = stations.find(connection, stations.Filter(station_ids=ids))
    known = {each.station_id: each for each in listed}
    intervals = np.array([int(known[id].attributes.get(SAMPLING_INTERVAL, 1)) for id in ids], int)
    southern = np.array([known[id].lat < 0 for id in ids], bool)
    assessed = compliance.assess(values, year, standard, intervals, southern)
    seasons = [_known(each) for each in assessed.peak_season]
    counts = flag_counts.rows_by_key("station_id", named=True, unique=True)
    return [
        StationDays(
            **counts[station_id],
            station_id=station_id,
            days=assessed.days[n],
            complete=None if assessed.complete is None else assessed.complete[n],
            days_above=assessed.days_above[n],
            percentile=_known(assessed.percentile[n]),
            fourth_highest=_known(assessed.fourth_highest[n]),
            peak_season=season,
            peak_season_complies=None if season is None else season <= (standard.peak_season or 0),
            complies=None if np.isnan(assessed.complies[n]) else bool(assessed.complies[n]),
            reason=assessed.reason(n),
        )
        for n, (station_id, season) in enumerate(zip(ids, seasons, strict=True))
    ]


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
