"""Covariates from a table: stations have them as attributes, and other places bring them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from hazegrid.errors import Invalid, listing
from hazegrid.science.arrays import Floats, Ints, commonest
from hazegrid.science.inputs.covariates import Variable
from hazegrid.science.inputs.samples import Given, Places

Values = Sequence[Any] | pl.Series
"""A column of numbers, text or both, with None for a gap."""
Describe = Callable[[int], str]
"""Names a row in a message, such as "station A1"."""

MOST_CATEGORIES = 50

_COMMON_GAPS = 0.05
_GAP_WORDS = ["", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<null>", "<na>", "-", "--", "."]
_NODATA = [-999, -9999, -99999, -999999, -32768, -2147483648]
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+"


def _row(number: int) -> str:
    return f"row {number + 1}"


class Attribute(Variable, frozen=True):
    """A covariate that is a column of the stations' table."""

    categories: dict[str, float] = Field({}, description="Each one's code, as a layer must have it")
    stand_in: float | None = Field(
        None, description="If gaps are common: what fills them, for a kind that needs every value"
    )

    def __hash__(self) -> int:
        return hash(self.name)

    @classmethod
    def of(
        cls, name: str, values: Values, categorical: bool = False, where: Describe = _row
    ) -> Self:
        """Describe the stations' values. Text is categorical, and numbers only if so declared."""
        text = _text(values)
        words = text.filter(~_is_gap(text))
        if words.is_empty():
            raise Invalid(f"None of the training's stations has a value for {name}. Leave it out.")
        is_number = words.str.replace_all(",", "").cast(pl.Float64, strict=False).is_not_null()
        is_code = words.str.contains(r"^0\d+$").any()
        if not (categorical or is_code) and 2 * is_number.sum() >= len(words):
            remedy = " If its values are classes, list it in `categorical`."
            return cls(name=name)._with_stand_in(numbers(name, values, where, remedy))
        if words.str.contains("^[A-Z]{2}$").all():  # North America, or Namibia
            words = pl.concat([words, text.filter(text == "NA")])
        spelling = dict(sorted(zip(_keys(words), words, strict=True), reverse=True))
        if len(spelling) > min(MOST_CATEGORIES, max(len(words) // 2, 5)):
            raise Invalid(
                f"{name} has {len(spelling):,} categories at {len(words):,} stations, such as "
                f"{words[0]!r}. That is too many to learn from: leave it out, or group them."
            )
        if all(re.fullmatch(r"-?\d{1,15}", key) for key in spelling):
            codes = {key: float(key) for key in sorted(spelling, key=int)}
        else:
            codes = {spelling[key]: float(n) for n, key in enumerate(sorted(spelling), 1)}
        attribute = cls(name=name, kind="categorical", categories=codes)
        return attribute._with_stand_in(attribute.encoded(values))

    def _with_stand_in(self, values: Floats) -> Self:
        """Add a stand-in if gaps are common. With few, validation could not measure its error."""
        known = values[np.isfinite(values)]
        if not 0 < len(known) <= (1 - _COMMON_GAPS) * len(values):
            return self
        usual = commonest(known) if self.categories else np.median(known)
        return self.model_copy(update={"stand_in": float(usual)})

    def encoded(self, values: Values, where: Describe = _row) -> Floats:
        """Return numbers, or the categories' codes, with NaN for a gap. Refuse anything else."""
        if self.kind == "continuous":
            return numbers(self.name, values, where)
        codes, is_unknown = self.codes(text := _text(values))
        if len(unknown := is_unknown.arg_true()):
            raise Invalid(
                f"{self.name} is {text[unknown[0]]!r} at {where(unknown[0])}, and the model knows "
                f"only {listing(self.categories, MOST_CATEGORIES)}. Give one of those, or no value."
            )
        return codes

    def codes(self, values: Values) -> tuple[Floats, pl.Series]:
        """Return the categories' codes or NaN, and where the text is no category and no gap."""
        text, known = _text(values), _keys(pl.Series(list(self.categories), dtype=pl.String))
        codes = _keys(text).replace_strict(known, list(self.categories.values()), default=None)
        return np.array(codes.cast(pl.Float64), float), codes.is_null() & ~_is_gap(text)

    def readable(self, values: Values) -> Floats:
        """Return `encoded`, with a gap in place of each value that it would refuse."""
        return self.codes(values)[0] if self.categories else _parsed(values)[0]


def numbers(name: str, values: Values, where: Describe = _row, remedy: str = "") -> Floats:
    """Return a column as numbers, with NaN for a gap or a GIS's mark for no data."""
    found, unreadable = _parsed(values)
    if unreadable:
        is_unclear = re.fullmatch(_THOUSANDS, word := _text(values)[unreadable[0]])
        why = "whose comma may mark thousands or decimals" if is_unclear else "which is no number"
        raise Invalid(
            f"{name} is {word!r} at {where(unreadable[0])}, {why}. Write a plain number there, or "
            f"NA.{remedy}"
        )
    return found


def _parsed(values: Values) -> tuple[Floats, list[int]]:
    """Return the numbers, and the rows that hold neither a number nor a gap."""
    unreadable = []
    if isinstance(values, pl.Series) and values.dtype.is_numeric():
        found = np.array(values.cast(pl.Float64), float)
    elif not isinstance(values, pl.Series) and set(map(type, values)) <= {float, int, type(None)}:
        found = np.array(values, float)
    else:
        plain = text = _text(values).str.replace("\N{MINUS SIGN}", "-")
        commas = text.filter(text.str.contains(",", literal=True))
        if text.str.contains(r"\d\.\d").any():
            is_grouped = text.str.contains(_THOUSANDS + r"(\.\d+)?$")
            plain = text.str.replace_all(",", "").zip_with(is_grouped, text)
        elif not commas.str.contains(_THOUSANDS + "$").all():
            plain = text.str.replace(",", ".")
        parsed = plain.cast(pl.Float64, strict=False)
        unreadable = (parsed.is_null() & ~_is_gap(text) & (text != "None")).arg_true().to_list()
        found = np.array(parsed, float)
    return np.where(np.isin(found, _NODATA) | ~(np.abs(found) < 1e38), np.nan, found), unreadable


def _text(values: Values) -> pl.Series:
    if not isinstance(values, pl.Series):
        values = pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)
    return values.cast(pl.String).fill_null("").str.strip_chars()


def _is_gap(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(_GAP_WORDS)


def _keys(text: pl.Series) -> pl.Series:
    """Return what is equal for two spellings of a category: 3 and 03, or Urban and urban."""
    return text.str.to_lowercase().str.replace(r"^(-?)0*(\d+?)(\.0*)?$", "${1}${2}")


def given(columns: Mapping[str, Floats]) -> Given | None:
    """Return columns of numbers, by covariate, as the values that places bring."""
    if not columns:
        return None
    table = np.column_stack(list(columns.values())).astype(float, order="C")
    return table.view([(name, float) for name in columns])[:, 0]


@dataclass(frozen=True, eq=False)
class StationValues:
    """The attributes of a model's stations and sensors, with a row for each place of each."""

    lon: Floats
    lat: Floats
    station: Ints
    """Its number in the readings, which tells apart the stations of one place."""
    columns: Mapping[str, Floats]
    """From `Attribute.encoded`."""

    @cached_property
    def _table(self) -> Given | None:
        """A gap is infinite here, so that no layer fills what the model was fitted without."""
        columns = {n: np.where(np.isnan(each), np.inf, each) for n, each in self.columns.items()}
        return given({name: np.append(each, np.nan) for name, each in columns.items()})

    def at(self, places: Places) -> Given | None:
        """Return the values of the station at each place, and NaN where there is none."""
        order = np.argsort(known := self.lon + 1j * self.lat, kind="stable")
        first, last = (
            np.searchsorted(known[order], places.lon + 1j * places.lat, side)
            for side in ("left", "right")
        )
        row = np.append(order, len(order))[np.where(last > first, first, -1)]
        for step in range(1, (last - first).max(initial=0)):
            shared = np.flatnonzero(first + step < last)
            other = order[first[shared] + step]
            row[shared] = np.where(
                self.station[other] == places.station[shared], other, row[shared]
            )
        return None if self._table is None else self._table[row]
