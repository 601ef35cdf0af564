"""Splitting a table by pollutant, and what each part's header says of its values."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from hazegrid.readers.layouts.base import OTHER_PARAMETERS, Layout
from hazegrid.readers.tables import quantities
from hazegrid.readers.tables.headers import header_key
from hazegrid.readers.tables.quantities import OZONE_8H, VALUE_COLUMNS, Statistic
from hazegrid.readers.tables.skipped import Skipping
from hazegrid.readers.tables.table import Table
from hazegrid.science.pollutants import O3


def split(table: Table, skipping: Skipping) -> tuple[dict[str, Table], list[str]]:
    """Return a table for each key of VALUE_COLUMNS that has rows, and the other parameters."""
    rows = table.rows
    columns = [name for name in VALUE_COLUMNS if name in rows]
    if "parameter" not in rows or len(columns) > 1:
        return {name: _of_column(table, name, name) for name in columns}, []
    texts = rows["parameter"].drop_nulls().unique(maintain_order=True)
    names = {text: quantities.name_of(text) for text in texts}
    parts, taken, left = {}, [], rows.height
    for name in columns or VALUE_COLUMNS:
        alike = (name, VALUE_COLUMNS[name].name) if columns else (name,)
        if spellings := [text for text, each in names.items() if each in alike]:
            chosen = table.with_rows(rows.filter(pl.col("parameter").is_in(spellings)))
            if len(set(map(header_key, spellings))) > 1:  # such as PM10-81102 and PM10-85101
                series = ["parameter", *["instrument"] * ("instrument" in rows)]
                instrument = pl.concat_str(series, separator=" ", ignore_nulls=True)
                chosen = chosen.with_rows(chosen.rows.with_columns(instrument=instrument))
            parts[name] = _of_column(chosen, name if columns else "value", name)
            taken += spellings
            left -= chosen.rows.height
    others = [text for text in names if text not in taken]
    skipping.pass_over(OTHER_PARAMETERS, left, others)
    return parts, others


def has_several(part: Table, layout: Layout) -> bool:
    """Return whether the long table has rows of several pollutants, whichever this part has."""
    names = {quantities.name_of(text) for text in part.parameters} & VALUE_COLUMNS.keys()
    return len(names or (part.parameters if layout.is_agency else ())) > 1


def _of_column(table: Table, column: str, name: str) -> Table:
    """Return the table with one column of values, and with that column's own unit and flags."""
    pollutant = VALUE_COLUMNS[name].name
    renamed = {column: pollutant, f"{name} unit": "unit"}
    renamed |= {
        n: n.removeprefix(f"{name} ") for n in table.rows.columns if n.startswith(f"{name} flag")
    }
    renamed = {old: new for old, new in renamed.items() if old in table.rows}
    others = [n for n in table.rows.columns if n.partition(" ")[0] in VALUE_COLUMNS]
    dropped = {*others, *renamed.values()} - renamed.keys()

    def named(about: Mapping[str, str]) -> dict[str, str]:
        return {renamed.get(n, n): text for n, text in about.items() if n not in dropped}

    rows = table.rows.drop(dropped, strict=False).rename(renamed)
    return replace(table, rows=rows, headers=named(table.headers), units=named(table.units))


def statistic(name: str, parts: Mapping[str, Table], layout: Layout) -> Statistic | None:
    """Return what one part's values are, if its header, the layout or the other parts say."""
    stated = quantities.statistic_of(parts[name].headers.get(VALUE_COLUMNS[name].name, ""))
    if name == OZONE_8H and stated != "other":
        return "8h"
    is_mean = layout.is_agency or (name == O3.name and OZONE_8H in parts)
    return stated or ("mean" if is_mean else None)


def other_pollutant(table: Table, name: str, layout: Layout) -> str | None:
    """Return a fault if the values' header names another pollutant, or else the titles do."""
    pollutant = VALUE_COLUMNS[name]
    header = table.headers.get(pollutant.name, "")
    if others := [each for each in quantities.substances(header) if each != pollutant.name]:
        return f"The column {header!r} is of {quantities.labels(others)}, not {pollutant.label}."
    is_named = quantities.substances(header) or quantities.name_of(header)
    if layout.is_agency or "parameter" in table.rows or is_named:
        return None
    titles = [table.name, *(cell for row in table.preamble for cell in row)]
    named = list(dict.fromkeys(each for title in titles for each in quantities.substances(title)))
    if not named or pollutant.name in named:
        return None
    return (
        f"The table's title says {quantities.labels(named)}, so its column {header!r} is not "
        f"read as {pollutant.label}. If the title is wrong, name the column {pollutant.name}."
    )
