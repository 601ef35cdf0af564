"""Checking units against the values. One false unit puts those of a station's gases in doubt."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from hazegrid.errors import Invalid, listing
from hazegrid.readers.layouts.base import SKIP
from hazegrid.readers.readings import stated_units
from hazegrid.readers.readings.concentrations import CODES, unit_of
from hazegrid.readers.readings.source import ReadingTable
from hazegrid.readers.tables.numbers import numbers

_LARGE_UNIT = 100
"""In µg/m³. A larger unit is false if the values are too high, and a smaller one if too low."""
_FEW, _MANY = 6, 500
"""Fewer values may be an accident. Many are no episode, so they get a third of the limit."""


@dataclass(frozen=True)
class _Contradiction:
    """Stations whose values of one pollutant cannot be in the unit that is claimed for them."""

    claim: ReadingTable
    station_ids: list[str]
    unit: str
    is_low: bool
    remedy: str | None = None
    """The unit that the request gives in its place."""

    def __str__(self) -> str:
        side = "low" if self.is_low else "high"
        return f"{self.claim.pollutant.label} is too {side} for {self.unit}"

    def puts_in_doubt(self, source: ReadingTable) -> bool:
        """Return whether the source's unit is in doubt at these stations."""
        if source.pollutant == self.claim.pollutant:
            return not self.remedy
        said, unit = stated_units.authority(source), unit_of(source)
        if said == "request" or said not in ("assumed", stated_units.authority(self.claim)):
            return False
        if self.remedy:  # CO in mg/m³ is usual beside gases in µg/m³, and CO in ppm is not
            is_alike = stated_units.is_share(self.remedy) == stated_units.is_share(unit)
            return source.pollutant.is_gas and not is_alike
        both_gases = source.pollutant.is_gas and self.claim.pollutant.is_gas
        return both_gases or (unit == self.unit and not self.is_low)


def with_units_checked(sources: Sequence[ReadingTable]) -> list[ReadingTable]:
    """Take the pollutants of one table, and set aside the values whose unit is in doubt.

    If that is so at all its stations, the pollutant has a fault. Else those stations are skipped.
    """
    checked = list(sources)
    for found in (each for source in sources for each in _contradictions(source)):
        doubted = [n for n, source in enumerate(sources) if found.puts_in_doubt(source)]
        is_all = all(_are_all(found.station_ids, sources[n]) for n in doubted)
        example = {
            found.claim.pollutant.name: found.remedy or ("mg/m3" if found.is_low else "ug/m3")
        }
        fault = (
            f"{found} at {listing(found.station_ids, 3)}, which leaves the unit in doubt for "
            f"{listing(dict.fromkeys(sources[n].pollutant.name for n in doubted))}. Find out from "
            f"the source if each is in ug/m3, mg/m3, ppb or ppm, and give them all in `unit`, "
            f"such as {json.dumps(example, ensure_ascii=False)}."
        )
        reason = f"a unit in doubt, since {found}; import that station alone, with `unit`"
        for n in doubted:
            if is_all and not sources[n].table.part:
                checked[n] = replace(checked[n], fault=checked[n].fault or fault)
            else:
                checked[n] = checked[n].without(found.station_ids, reason)
    return checked


def _are_all(station_ids: list[str], source: ReadingTable) -> bool:
    rows = source.table.rows.select("station_id", source.pollutant.name).drop_nulls()
    return rows["station_id"].is_in(station_ids).all()


def _contradictions(source: ReadingTable) -> list[_Contradiction]:
    """Judge the file's unit, also where the request corrects it. The request's own is trusted."""
    if remedy := stated_units.overriding_unit(source):
        source = replace(source, options=source.options.model_copy(update={"unit": None}))
    units, pollutant = stated_units.units_by_row(source), source.pollutant
    is_stated = stated_units.authority(source) == "file"
    found, values = [], None
    for unit in units.unique(maintain_order=True):
        factor = stated_units.factor_of(unit, pollutant, None)
        is_low = factor is not None and factor < _LARGE_UNIT
        can_be_low = pollutant.usual_range[0] or (pollutant.is_gas and not is_stated)
        if factor is None or source.fault or (is_low and not can_be_low):
            continue
        values = _values(source) if values is None else values
        rows = source.table.rows.select("station_id", value=values * factor)
        rows = (rows if len(units) == 1 else rows.filter(units == unit)).drop_nulls()
        if ids := _too_low(rows, source, is_stated) if is_low else _too_high(rows, source):
            found.append(_Contradiction(source, ids, unit, is_low, remedy))
    return found


def _values(source: ReadingTable) -> pl.Series:
    """Return the numbers that count, and null in the other rows."""
    table, name = source.table, source.pollutant.name
    values = table.rows[name].cast(pl.Float64, strict=False)
    if source.options.decimal == "," or values.count() < table.rows[name].count():
        written = pl.when(pl.col(name).str.contains(r"^[\d.,]+$")).then(name)
        try:
            values = numbers(
                table.with_rows(table.rows.with_columns(written)), name, source.options.decimal
            )
        except Invalid:  # which reading the values will report
            return values.clear(len(values))
    counts = values.is_between(0, 9998) | ((values > 0) & ~values.is_in(CODES))
    counts = counts & table.rows[SKIP].is_null() if SKIP in table.rows else counts
    return values.set(~counts.fill_null(False), None)


def _too_low(rows: pl.DataFrame, source: ReadingTable, is_stated: bool) -> list[str]:
    """Return the stations whose values nearly all lie below those of the cleanest air."""
    pollutant, value = source.pollutant, pl.col("value")
    if not is_stated and 0 < (rows["value"].quantile(0.9) or 0) < pollutant.lowest_level:
        return source.table.rows["station_id"].drop_nulls().unique(maintain_order=True).to_list()
    is_below = value.is_between(0, pollutant.usual_range[0], closed="none")
    levels = _levels(rows, is_below, value.quantile(0.9)).filter(is_below)
    return _unless_few(levels, 1 if pollutant.has_background else _FEW)


def _too_high(rows: pl.DataFrame, source: ReadingTable) -> list[str]:
    """Return the stations whose values mostly lie above those of the worst episodes."""
    highest, value = source.pollutant.usual_range[1], pl.col("value")
    levels = _levels(rows, value > highest / 3, value.median())
    limit = pl.when(pl.col("count") < _MANY).then(highest).otherwise(highest / 3)
    return _unless_few(levels.filter(value > limit), _FEW)


def _levels(rows: pl.DataFrame, is_odd: pl.Expr, level: pl.Expr) -> pl.DataFrame:
    """Return the level and the count of the values, at each station that has an odd one."""
    suspects = rows.filter(is_odd)["station_id"].unique()
    rows = (
        rows.filter(pl.col("station_id").is_in(suspects.implode()))
        if len(suspects)
        else rows.clear()
    )
    return rows.group_by("station_id", maintain_order=True).agg(level, count=pl.len())


def _unless_few(levels: pl.DataFrame, least: int) -> list[str]:
    """Return the stations, if together they have enough values. A live file has one for each."""
    return levels["station_id"].to_list() if levels["count"].sum() >= least else []
