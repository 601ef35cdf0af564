"""The unit of a pollutant's values: what the request or the file says, or else µg/m³."""

import re
from typing import Literal

import polars as pl

from hazegrid.errors import Invalid
from hazegrid.readers.readings.source import ReadingTable
from hazegrid.readers.tables import quantities
from hazegrid.science.pollutants import PM25, UNIT, Celsius, Pollutant
from hazegrid.science.variables import units

Authority = Literal["request", "file", "assumed"]

_METHOD = re.compile(r" \(?(as NO ?2$|ref|grav|TEOM|FDMS|BAM).*", re.IGNORECASE)
"""What may follow a unit and leaves it the same, as in "ug m-3 reference equiv by VCM"."""


def authority(source: ReadingTable) -> Authority:
    """Return where the unit comes from."""
    if overriding_unit(source):
        return "request"
    in_column = _reads_unit_column(source) and source.table.rows["unit"].count()
    if in_column or stated_unit(source) or (source.layout.is_agency and not asked_unit(source)):
        return "file"
    return "request" if asked_unit(source) else "assumed"


def units_by_row(source: ReadingTable) -> pl.Series:
    """Return each row's unit as it is written, or one for all the rows."""
    usual = overriding_unit(source) or _usual_unit(source)
    if _reads_unit_column(source):
        return source.table.rows["unit"].fill_null(usual)
    return pl.Series("unit", [usual])


def asked_unit(source: ReadingTable) -> str | None:
    """Return the request's unit for the pollutant. Among several, ppb is meant for the gases."""
    asked, pollutant = source.options.unit, source.pollutant
    if isinstance(asked, dict):
        return asked.get(pollutant.name)
    is_for_gases = asked and not (pollutant.is_gas or source.is_alone) and is_share(asked)
    return None if is_for_gases else asked


def overriding_unit(source: ReadingTable) -> str | None:
    """Return the request's unit if it is meant for this pollutant, whatever the file says."""
    is_meant = isinstance(source.options.unit, dict) or source.is_alone or source.pollutant == PM25
    return asked_unit(source) if is_meant else None


def stated_unit(source: ReadingTable) -> str | None:
    """Return the unit that a header, a row of units or the layout gives this very column."""
    table, name = source.table, source.pollutant.name
    below = table.units.get(name, "").strip("-\N{EM DASH}/()[] ")
    in_header = quantities.stated_unit(table.headers.get(name, ""))
    return below or in_header or source.layout.units.get(name)


def _usual_unit(source: ReadingTable) -> str:
    titles = " ".join(cell for row in source.table.preamble for cell in row)
    in_titles = quantities.usual_units(titles) if source.is_alone and titles else []
    only_title = in_titles[0] if len(in_titles) == 1 and not source.layout.is_agency else None
    return stated_unit(source) or asked_unit(source) or only_title or UNIT


def _reads_unit_column(source: ReadingTable) -> bool:
    """Return whether `unit` counts. If pollutants share it, a unit in their header wins."""
    if "unit" not in source.table.rows or overriding_unit(source):
        return False
    is_unshared = source.is_alone or source.layout.is_agency or "parameter" in source.table.rows
    return is_unshared or not stated_unit(source)


def _known(text: str) -> units.Unit | None:
    return units.MICROGRAMS if text == UNIT else units.known(_METHOD.sub("", text))


def is_share(text: str) -> bool:
    unit = _known(text)
    return unit is not None and unit.quantity == "mole fraction"


def factor_of(text: str, pollutant: Pollutant, celsius: Celsius | None) -> float | None:
    """Return the µg/m³ in one of the unit, or None if the pollutant has no such unit."""
    if (unit := _known(text)) and unit.quantity == units.MICROGRAMS.quantity:
        return float(unit.factor)
    if unit and pollutant.is_gas and is_share(text):
        return unit.factor * pollutant.micrograms_per("ppb", celsius)
    return None


def factors(
    source: ReadingTable, raw: pl.Series, celsius: Celsius | None
) -> tuple[pl.Series, pl.Series]:
    """Return the µg/m³ in each row's unit, and whether it is ppb or ppm. Both may be of one row."""
    table, pollutant = source.table, source.pollutant
    examples = f"{UNIT}, mg/m³, ppb or ppm" if pollutant.is_gas else f"{UNIT} or mg/m³"
    fault = f"is no unit of {pollutant.label} that we know, such as {examples}. Give `unit`."
    texts = units_by_row(source)
    if not _reads_unit_column(source):
        if (factor := factor_of(texts[0], pollutant, celsius)) is None:
            raise Invalid(f"The unit {texts[0][:60]!r} {fault}")
        return pl.Series([factor]), pl.Series([is_share(texts[0])])
    by_text = {text: factor_of(text, pollutant, celsius) for text in texts.unique()}
    by_row = texts.replace_strict(by_text, return_dtype=pl.Float64)
    table.refuse(by_row.is_null() & raw.is_not_null(), "unit", fault)
    return by_row, texts.is_in([text for text in by_text if is_share(text)])
