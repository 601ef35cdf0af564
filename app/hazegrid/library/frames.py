"""Users' data frames, in pandas or Polars: their columns, their readings, and results as such."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas
import polars as pl
from numpy.typing import ArrayLike

from hazegrid.errors import Invalid, listing, refusing
from hazegrid.library import times
from hazegrid.readers.tables.columns import column_name
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.pollutants import UNIT, Pollutant
from hazegrid.science.time.periods import Length, Period, expand
from hazegrid.science.variables import units

_NAMES_OF_PERIOD = "period", "date", "time", "datetime", "timestamp"
_BANDS = "lower", "upper", "probability_above", "applicable", "error_scale", "sd", "unconfirmed"


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def find_column(frame: Any, name: str) -> str | None:
    """Return the column that has this name, in any case and with spaces for underscores."""
    if name in frame.columns:
        return name
    return next((each for each in frame.columns if column_name(str(each)) == name), None)


def period_column(frame: Any, *other_names: str) -> str | None:
    """Return the name of the column that says when."""
    found = (find_column(frame, name) for name in (*_NAMES_OF_PERIOD, *other_names))
    return next(filter(None, found), None)


def require(frame: Any, names: Iterable[str]) -> None:
    """Refuse a frame that lacks any of these columns."""
    if not is_frame(frame):
        raise Invalid(f"Give a pandas or Polars data frame, and not a {type(frame).__name__}.")
    if absent := [name for name in names if name not in frame.columns]:
        raise Invalid(
            f"The frame lacks the columns {listing(absent)}. It has {listing(frame.columns, 20)}."
        )


def column(frame: Any, name: str) -> pl.Series:
    """Return a column in Polars, with null for a gap."""
    if not isinstance(cells := frame[name], pl.Series):
        is_typed = cells.dtype.kind in "biufM" or pandas.api.types.infer_dtype(cells) == "date"
        cells = pl.from_pandas(cells if is_typed else cells.astype("string"))
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        cells = cells.cast(pl.String)
    return pl.Series(cells.fill_nan(None) if cells.dtype.is_float() else cells)


def numbers(frame: Any, name: str) -> pl.Series:
    """Return a column that must hold numbers."""
    with refusing(f"`{name}` must be numbers.", pl.exceptions.PolarsError):
        return column(frame, name).cast(pl.Float64).fill_nan(None)


def periods(
    cells: pl.Series, length: Length | None, december_before: bool
) -> tuple[list[Period], Ints]:
    """Return a column's different periods in order, and each cell's as its ordinal."""
    if cells.has_nulls():
        raise Invalid(f"`{cells.name}` is empty in row {cells.is_null().arg_max()}, from 0.")
    by_cell = times.periods_of(distinct := cells.unique(), length, december_before)
    ordinals = cells.replace_strict(distinct, [by_cell[cell].ordinal for cell in distinct])
    return expand(map(str, by_cell.values()), december_before), ordinals.to_numpy()


def is_categorical(frame: Any, name: str) -> bool:
    """Return whether a column of numbers is declared as classes, which only pandas can do."""
    return isinstance(frame[name].dtype, pandas.CategoricalDtype)


def check_places(lon: ArrayLike, lat: ArrayLike) -> None:
    if not (np.all(np.abs(lon) <= 180) and np.all(np.abs(lat) <= 90)):
        raise Invalid(
            "Each place needs degrees of longitude (±180) and latitude (±90), and none is empty."
        )


def readings(frame: Any, pollutant: Pollutant) -> pl.DataFrame:
    """Return station_id, lon, lat, period (as given), value and `row`, where there is a value."""
    when = (is_frame(frame) and period_column(frame)) or "period"
    require(frame, ["station_id", "lon", "lat", when, pollutant.name])
    _check_other_columns(frame)
    rows = pl.DataFrame([numbers(frame, "lon"), numbers(frame, "lat")]).with_columns(
        station_id=column(frame, "station_id").cast(pl.String),
        period=column(frame, when),
        value=numbers(frame, pollutant.name).round(10),  # as the service stores it
    )
    rows = rows.with_row_index("row").drop_nulls("value")
    if rows.is_empty() or rows.drop_nulls().height < rows.height:
        raise Invalid("The frame needs readings, each with its station, place and period.")
    check_places(rows["lon"].to_numpy(), rows["lat"].to_numpy())
    if not rows["value"].is_between(*pollutant.valid_range).all():
        raise Invalid(
            "A value is outside {:,} to {:,} {}. Make codes for no value, such as -999, "
            "empty.".format(*pollutant.valid_range, UNIT)
        )
    return rows


def _check_other_columns(frame: Any) -> None:
    """Refuse a column that the service would heed, if it would change the numbers."""
    for name in frame.columns:
        if (key := str(name).lower()) not in ("unit", "units", "low_cost"):
            continue
        cells = set(column(frame, name).cast(pl.String).drop_nulls().unique()) - {""}
        if key == "low_cost":
            if {each.lower() for each in cells} & {"true", "yes", "1", "1.0"}:
                raise Invalid(
                    f"`{name}` marks low-cost sensors, which the service leaves out. Remove their "
                    "rows, or drop the column to use them as monitors."
                )
        elif others := sorted(each for each in cells if units.known(each) != units.MICROGRAMS):
            raise Invalid(f"`{name}` has {listing(others)}. Convert the values to µg/m³.")


def with_columns(
    frame: Any, bands: Mapping[str, Floats], notes: Mapping[str, Any], pollutant: str
) -> Any:
    """Return a copy of a frame with estimates. Any readings that it has become `observed`.

    If the frame is an earlier result, its estimates are no readings, and its bands are replaced.
    """
    is_result = all(name in frame.columns for name in notes)
    renamed = {} if is_result or "observed" in frame.columns else {pollutant: "observed"}
    outdated = [
        name for name in _BANDS if is_result and name in frame.columns and name not in bands
    ]
    if not isinstance(frame, pl.DataFrame):
        # A copy joins its columns' blocks. With a hundred of those, pandas warns at each new one.
        return frame.drop(columns=outdated).rename(columns=renamed).copy().assign(**bands, **notes)
    return (
        frame.drop(outdated)
        .rename(renamed, strict=False)
        .with_columns(
            *(pl.Series(name, band, nan_to_null=True) for name, band in bands.items()),
            *(pl.Series(name, texts, pl.String) for name, texts in notes.items()),
        )
    )


def like(frame: Any, table: pl.DataFrame) -> Any:
    """Return a table as a pandas or a Polars frame, whichever `frame` is."""
    return table if isinstance(frame, pl.DataFrame) else table.to_pandas()
