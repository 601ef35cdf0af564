"""Query and body fields that several routes share."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BeforeValidator, Field

from hazegrid import limits
from hazegrid.workflows.fields import NAME_PATTERN, Latitude, Longitude, split_commas

NameInPath = Annotated[str, Path(pattern=NAME_PATTERN)]

Periods = Annotated[
    list[str],
    BeforeValidator(split_commas),
    Query(description="Periods and ranges of one length", examples=[["2014..2019"]]),
]

Points = Annotated[
    list[tuple[Longitude, Latitude]],
    Field(
        min_length=1,
        max_length=limits.POINTS,
        description="Longitude and latitude",
        examples=[[[116.4, 39.9], [121.5, 31.2]]],
    ),
]
