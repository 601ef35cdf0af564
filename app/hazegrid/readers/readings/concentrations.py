"""A pollutant's values in µg/m³, from whatever unit and reference temperature they come in."""

import re
from dataclasses import dataclass

import polars as pl

from hazegrid.errors import Invalid
from hazegrid.readers.readings.source import ReadingTable
from hazegrid.readers.tables import quantities
from hazegrid.readers.tables.numbers import SENTINELS, numbers
from hazegrid.readers.tables.table import Table
from hazegrid.science.pollutants import (
    CO,
    PM25,
    POLLUTANTS,
    UNIT,
    USUAL_CELSIUS,
    Celsius,
    Pollutant,
)
from hazegrid.science.variables import units

_CODES = [
    *SENTINELS,
    *(-float(number + n) for number in (990, 9990, 99_990) for n in range(9)),
    *(-float(str(digit) * length) for digit in range(1, 9) for length in (3, 4)),
    *(-6999.0, -7999.0, -32767.0, -32768.0, -999_999.0, 999_999.0),
]
_RARE = 0.1
"""If a larger share of the values is impossible, the unit or the column is wrong."""
_LEAST_CO, _LEAST_GAS = 20, 0.2
"""In µg/m³. Outdoor air has more, so values that nearly all lie below are in mg/m³ or ppm."""
_MOST_USUAL = 2000
"""In µg/m³. Only CO is usually above it."""


@dataclass(frozen=True)
class Concentrations:
    values: pl.Series
    """In µg/m³; null where a cell is empty."""
    celsius: pl.Expr
    """Each value's reference temperature, or null."""
    unusable: dict[str, pl.Series]
    """The rows whose number is no concentration, by reason."""


def concentrations(source: ReadingTable, set_aside: pl.Series | None) -> Concentrations:
    """Read the values. A row that is `set_aside` may hold anything."""
    table, pollutant = source.table, source.pollutant
    if quantities.is_index(header := table.headers.get(pollutant.name, "")):
        raise Invalid(f"The column {header} is an AQI, which is no concentration.")
    if set_aside is not None:
        texts = table.rows[pollutant.name]
        unread = set_aside & texts.is_not_null() & ~texts.str.contains(r"^-?\d+\.?\d*$")
        table = table.with_rows(table.rows.with_columns(texts.set(unread.fill_null(False), "0")))
    raw = numbers(table, pollutant.name, source.options.decimal)
    celsius = source.options.reference_celsius
    celsius = source.layout.celsius if celsius is None else celsius
    factor, is_share = _factors(source, raw, celsius)
    values, unusable = (raw * factor).round(10), {}
    usable = raw.is_not_null() if set_aside is None else raw.is_not_null() & ~set_aside
    if not raw.is_between(-98, 9998).all():
        unusable["a code for no value, such as -999"] = is_code = raw.is_in(_CODES)
        usable = usable & ~is_code
    _check_unit_is_plausible(source, values, usable)
    lowest, highest = pollutant.valid_range
    if (impossible := usable & ~values.is_between(lowest, highest)).any():
        outside = f"outside {lowest:,} to {highest:,} {UNIT}"
        is_users_own = source.is_essential and not source.layout.is_agency
        if is_users_own or impossible.sum() > max(1, _RARE * int(usable.sum())):
            table.refuse(impossible, pollutant.name, f"is {outside}.")
        unusable[f"{pollutant.label} {outside}"] = impossible
    reference = pl.lit(celsius if pollutant.is_gas else None, pl.Int8)
    if celsius is None and is_share.any():
        reference = pl.when(pl.lit(True) if len(is_share) == 1 else is_share).then(
            pl.lit(USUAL_CELSIUS, pl.Int8)
        )
    return Concentrations(values, reference, unusable)


def unit_of(source: ReadingTable) -> str:
    """Return the unit of the values, as it is written. Of a column of units it is the first."""
    rows = source.table.rows
    by_row = rows["unit"].drop_nulls().first() if _reads_unit_column(source) else None
    return str(_overriding_unit(source) or by_row or _usual_unit(source))


def _asked_unit(source: ReadingTable) -> str | None:
    """Return the request's unit for the pollutant. Among several, ppb is meant for the gases."""
    asked, pollutant = source.options.unit, source.pollutant
    if isinstance(asked, dict):
        return asked.get(pollutant.name)
    is_for_gases = asked and not (pollutant.is_gas or source.is_alone) and _is_share(asked)
    return None if is_for_gases else asked


def _overriding_unit(source: ReadingTable) -> str | None:
    """Return the request's unit if it is meant for this pollutant, whatever the file says."""
    is_own = isinstance(source.options.unit, dict) or source.is_alone or source.pollutant == PM25
    return _asked_unit(source) if is_own else None


def _stated_unit(source: ReadingTable) -> str | None:
    """Return the unit that a header, a row of units or the layout gives this very column."""
    table, name = source.table, source.pollutant.name
    below = table.units.get(name, "").strip("-\N{EM DASH}/()[] ")
    in_header = quantities.stated_unit(table.headers.get(name, ""))
    return below or in_header or source.layout.units.get(name)


def _usual_unit(source: ReadingTable) -> str:
    titles = " ".join(cell for row in source.table.preamble for cell in row)
    in_titles = quantities.usual_units(titles) if source.is_alone and titles else []
    only_title = in_titles[0] if len(in_titles) == 1 and not source.layout.is_agency else None
    return _stated_unit(source) or _asked_unit(source) or only_title or UNIT


def _reads_unit_column(source: ReadingTable) -> bool:
    """A column of units that several pollutants share yields to a column's own header."""
    if "unit" not in source.table.rows or _overriding_unit(source):
        return False
    is_own = source.is_alone or source.layout.is_agency or "parameter" in source.table.rows
    return is_own or not _stated_unit(source)


def _known(text: str) -> units.Unit | None:
    # A "normal" cubic metre is one at reference conditions, as that of a gas always is.
    return units.MICROGRAMS if text == UNIT else units.known(text)


def _is_share(text: str) -> bool:
    unit = _known(text)
    return unit is not None and unit.quantity == "mole fraction"


def _factor(text: str, pollutant: Pollutant, celsius: Celsius | None) -> float | None:
    """Return the µg/m³ in one of the unit, or None if the pollutant has no such unit."""
    if (unit := _known(text)) and unit.quantity == units.MICROGRAMS.quantity:
        return float(unit.factor)
    if unit and pollutant.is_gas and _is_share(text):
        return unit.factor * pollutant.micrograms_per("ppb", celsius)
    return None


def _factors(
    source: ReadingTable, raw: pl.Series, celsius: Celsius | None
) -> tuple[pl.Series, pl.Series]:
    """Return the µg/m³ in each row's unit, and whether it is ppb or ppm. Both may be of one row."""
    table, pollutant = source.table, source.pollutant
    examples = f"{UNIT}, mg/m³, ppb or ppm" if pollutant.is_gas else f"{UNIT} or mg/m³"
    fault = f"is no unit of {pollutant.label} that we know, such as {examples}. Give `unit`."
    usual = _overriding_unit(source) or _usual_unit(source)
    if not _reads_unit_column(source):
        if (factor := _factor(usual, pollutant, celsius)) is None:
            raise Invalid(f"The unit {usual[:60]!r} {fault}")
        return pl.Series([factor]), pl.Series([_is_share(usual)])
    texts = table.rows["unit"].fill_null(usual)
    factors = {text: _factor(text, pollutant, celsius) for text in texts.unique()}
    by_row = texts.replace_strict(factors, return_dtype=pl.Float64)
    table.refuse(by_row.is_null() & raw.is_not_null(), "unit", fault)
    return by_row, texts.is_in([text for text in factors if _is_share(text)])


def _check_unit_is_plausible(source: ReadingTable, values: pl.Series, usable: pl.Series) -> None:
    """Refuse values that contradict a unit which was assumed, or given for several pollutants."""
    pollutant, asked = source.pollutant, _asked_unit(source)
    name, label = pollutant.name, pollutant.label
    is_shared = asked and isinstance(source.options.unit, str) and not source.is_alone
    if is_shared and pollutant != CO and not _is_share(str(asked)):
        middle = values.filter(usable).median()
        if isinstance(middle, float) and middle > _MOST_USUAL:
            raise Invalid(
                f"With `unit` as {asked}, {label} would mostly be {middle:,.0f} {UNIT}. If that "
                'unit is one pollutant\'s, give it as JSON: {"co": "mg/m3"}.'
            )
    if source.layout.is_agency or _overriding_unit(source) or _stated_unit(source):
        return
    if not asked and _is_index_download(source.table, values):
        raise Invalid(
            "The file looks like a download from aqicn.org: dates, and whole numbers without a "
            "unit. Those are an AQI, which is no concentration. If yours are, give their `unit`."
        )
    rows = source.table.rows
    if pollutant.is_gas and not ("unit" in rows and (source.is_alone or "parameter" in rows)):
        high = values.filter(usable).quantile(0.9) or 0
        if 0 < high < (_LEAST_CO if pollutant == CO else _LEAST_GAS):
            raise Invalid(
                f"The values of {label} are too low for {UNIT}, and seem to be in mg/m³ or ppm. "
                f'Give `unit` as {{"{name}": "mg/m3"}} or {{"{name}": "ppm"}}, as the source says.'
            )


def _is_index_download(table: Table, values: pl.Series) -> bool:
    """Return whether the table has the form of aqicn.org's: "date, pm25, pm10" and "2021/3/14"."""
    head = table.head
    if not head or head.headers[0] != "date" or not set(head.headers[1:]) <= {*POLLUTANTS, "aqi"}:
        return False
    signs = [
        ", " in head.lines[head.start],
        all(re.fullmatch(r"\d{4}/\d\d?/\d\d?", cell) for cell in head.sample(0)),
        len(head.headers) > 3,
    ]
    return sum(signs) > 1 and (values % 1 == 0).all() and bool((values <= 999).all())
