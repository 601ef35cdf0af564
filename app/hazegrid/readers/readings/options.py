"""What a request can say of a file of readings."""

import json
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from hazegrid.errors import Invalid
from hazegrid.readers.layouts import plain
from hazegrid.readers.tables import quantities
from hazegrid.readers.tables.columns import check_names
from hazegrid.readers.tables.headers import header_key
from hazegrid.readers.tables.quantities import VALUE_COLUMNS
from hazegrid.readers.tables.table import TableOptions
from hazegrid.readers.time import times
from hazegrid.science.pollutants import UNIT, Celsius, PollutantName


def _decoded(text: object) -> object:
    """Decode a form's field if it is a JSON list or object."""
    if not (isinstance(text, str) and text.lstrip().startswith(("[", "{"))):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Invalid("It starts as JSON does, but is not JSON.") from None


def _listed(given: object) -> object:
    """Split a form's list, whether it is `a,b`, JSON, or the field repeated."""
    if given is None:
        return []
    items = map(_decoded, given if isinstance(given, list) else [given])
    parts = (item if isinstance(item, list) else str(item).split(",") for item in items)
    return [text for part in parts for each in part if (text := str(each).strip())]


def _by_our_name(text: object) -> object:
    return (isinstance(text, str) and quantities.name_of(text)) or text


def _whole(text: object) -> object:
    return (
        int(text) if isinstance(text, str) and text.strip().isdecimal() and len(text) < 9 else text
    )


_Pollutant = Annotated[PollutantName, BeforeValidator(_by_our_name)]
Units = Annotated[str | dict[_Pollutant, str], BeforeValidator(_decoded)]
ReferenceCelsius = Annotated[Celsius, BeforeValidator(_whole)]


class ReadingOptions(TableOptions):
    """How to read a file of readings. An option that is given overrides the file and layout."""

    pollutants: Annotated[list[_Pollutant], BeforeValidator(_listed)] = Field(
        [], description="Store only these; by default, all that the file holds"
    )
    timezone: times.ZoneName | None = Field(
        None,
        description="The zone of times that state none, and of the days of stations that have none",
        examples=["Asia/Shanghai"],
    )
    stamps: times.Stamps | None = Field(
        None, description="A time is its hour's `beginning` (as usual) or `ending`, or a `day`"
    )
    station_id: str | None = Field(
        None, description="The station, if the file is of one and has not its id"
    )
    date_order: times.DateOrder | None = Field(None, description="For dates like 01/02/2019")
    unit: Units | None = Field(
        None,
        description=f"If the file states none, it is {UNIT}. Give one unit, or each pollutant's "
        'as JSON: `{"no2": "ppb", "co": "mg/m3"}`',
        examples=[None],
    )
    reference_celsius: ReferenceCelsius | None = Field(
        None,
        description="The temperature at which the source reports gases by mass, or at which to "
        "convert ppb and ppm. By default the agency's own; else ppb is converted at 25",
        examples=[None],
    )
    valid: Annotated[list[str], BeforeValidator(_listed)] = Field(
        [], description="The codes that mean valid in a column of flags. Others are skipped"
    )
    incomplete: bool = Field(False, description="Keep means that the agency marks incomplete")

    @model_validator(mode="after")
    def _gives_no_pollutant_the_column_of_another(self) -> Self:
        mapping = self.columns or {}
        check_names(mapping, plain.NAMES)
        given = {
            name: header for name, header in mapping.items() if name in VALUE_COLUMNS and header
        }
        for name, header in given.items():
            if others := set(quantities.substances(header)) - {VALUE_COLUMNS[name].name}:
                raise Invalid(
                    f"`columns` gives {header!r} for {name}, but that header says "
                    f"{quantities.labels(sorted(others))}."
                )
        if len({header_key(header) for header in given.values()}) < len(given):
            raise Invalid("`columns` gives one column for two pollutants.")
        return self
