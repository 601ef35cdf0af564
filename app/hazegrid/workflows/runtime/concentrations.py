"""The fields with which requests and answers name a pollutant and a unit."""

from typing import Annotated, Generic, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    model_serializer,
)

from hazegrid.science.pollutants import POLLUTANTS, UNIT, PollutantName, UnitName

Number = TypeVar("Number")

_OF_AN_INDEX = "aqi", "aqi_basis", "aqi_reason", "aqi_reason_type", "nowcast"
_ONLY_IF_SET = {*POLLUTANTS, *_OF_AN_INDEX, "aqi_at_least", "dominant", "tied"}
_SPELLINGS = dict.fromkeys(["ug/m3", "µg/m3", "μg/m3", "μg/m³", "ug/m³"], UNIT) | {"mg/m3": "mg/m³"}


def _spelled(text: object) -> object:
    return _SPELLINGS.get(text.lower(), text.lower()) if isinstance(text, str) else text


AskedPollutant = Annotated[PollutantName, Field(description="By default PM2.5", examples=["pm25"])]
AskedUnit = Annotated[
    UnitName,
    BeforeValidator(_spelled),
    WithJsonSchema({"type": "string", "enum": [*get_args(UnitName), *_SPELLINGS]}, "validation"),
    Field(description="In upper or lower case. Only gases have ppb and ppm.", examples=[UNIT]),
]


class NamedValue(BaseModel, Generic[Number]):
    """An answer whose concentration has its pollutant's name. The other five names are absent."""

    pm25: Number | None = None
    pm10: Number | None = None
    no2: Number | None = None
    o3: Number | None = None
    so2: Number | None = None
    co: Number | None = None

    @model_serializer(mode="wrap")
    def _without_the_others(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # With a return type, the OpenAPI document would lose the model's fields.
        others = _ONLY_IF_SET - self.model_fields_set
        return {name: value for name, value in handler(self).items() if name not in others}
