"""A year's days and their values, laid out for a standard's daily rule."""

import numpy as np
import polars as pl

from hazegrid.errors import Invalid
from hazegrid.science import standards
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import PollutantName, Quantity
from hazegrid.science.standards import Standard
from hazegrid.science.time.periods import Period
from hazegrid.workflows.catalogue.temperatures import at_celsius


def year_and_days(
    text: str, standard_id: str, pollutant: PollutantName
) -> tuple[Period, list[Period], Standard]:
    """Return the year, its days and the standard. Refuse a standard without a daily limit."""
    if not (year := Period.parse(text)).traits.is_long_term:
        raise Invalid(f"A standard's daily rule is for a year, and {year} is a {year.length}.")
    days = year.each_day
    standards.limit(standard_id, days[0], Quantity(pollutant=pollutant))
    return year, days, standards.find(standard_id, pollutant)


def as_judged(column: str, days: list[Period], standard: Standard) -> pl.Expr:
    """Convert a column of rows with `celsius` and a day's `ordinal` to the standard's reference."""
    first, last = (standard.celsius_on(days[end].first) for end in (0, -1))
    earlier = [day.ordinal for day in days if standard.celsius_on(day.first) == first]
    is_earlier = pl.col("ordinal").is_in(earlier)
    return pl.when(is_earlier).then(at_celsius(column, first)).otherwise(at_celsius(column, last))


def by_day(rows: pl.DataFrame, column: str, days: list[Period]) -> tuple[list[str], Floats]:
    """Return the station ids, and `column` as an array (days, stations) with NaN gaps."""
    ids, station = np.unique(rows["station_id"].to_numpy(), return_inverse=True)
    values = np.full((len(days), len(ids)), np.nan)
    values[rows["ordinal"].to_numpy() - days[0].ordinal, station] = rows[column].to_numpy()
    return ids.tolist(), values
