"""The answers that programs use most. `/docs` on the service describes each field."""

from typing import Any, TypedDict


class Trained(TypedDict):
    model: str
    version: int
    reused: bool


class MapMade(TypedDict):
    id: str
    reused: bool
    maps: dict[str, str]
    refused: dict[str, str]


class Step(TypedDict):
    period: str
    pm25: float | None
    lower: float | None
    upper: float | None
    applicable: bool | None
    probability_above: float | None
    period_trained: bool
    provisional: bool | None
    reason: str | None


class PointEstimate(Step):
    model: str
    version: int
    level: float
    threshold: float | None
    nearest_station_km: float | None
    stations_used: int
    bands: dict[str, float | None]


class Series(TypedDict):
    model: str
    version: int
    level: float
    items: list[Step]


class Exceedance(TypedDict):
    map: str
    model: str
    version: int
    period: str
    stale: bool
    provisional: bool
    standard: str | None
    threshold: float
    level: float
    total: dict[str, Any]
    regions: list[dict[str, Any]]
