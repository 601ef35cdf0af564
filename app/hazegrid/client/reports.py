"""The answers about monitors' readings. `/docs` on the service describes each field."""

from typing import Any, NotRequired, TypedDict

from hazegrid.client.results import Aqi, NamedValue, Quantity


class Observation(Quantity, NamedValue):
    station_id: str
    period: str
    flag: str | None
    flagged: int
    ruled_bad: int
    reported: float | None
    unconfirmed: bool
    completeness: float
    source: str
    nowcast: NotRequired[float | None]
    aqi: NotRequired[Aqi | None]
    aqi_basis: NotRequired[str]
    aqi_reason: NotRequired[str | None]
    aqi_reason_type: NotRequired[str | None]


class DesignValue(TypedDict):
    name: str
    form: str
    unit: str
    level: float
    by_year: dict[str, float | None]
    value: float | None
    complies: bool | None
    reason: str | None
    without_exceptional: NotRequired["DesignValue | None"]


class StationFigures(TypedDict):
    station_id: str
    name: str | None
    mean: float | None
    completeness: float
    hourly_completeness: float | None
    days: int
    highest: float | None
    days_above: int | None
    days_above_without_exceptional: int | None
    exceptional_days: int
    flagged: int
    ruled_bad: int
    year: dict[str, Any] | None
    design_values: list[DesignValue]


class CalendarDay(TypedDict):
    day: str
    aqi: Aqi | None
    station_id: str | None
    stations: int
    exceptional: bool


class Mean(TypedDict):
    label: str
    mean: float | None
    count: int


class Trend(TypedDict):
    items: list[Mean]
    slope: float | None
    lower: float | None
    upper: float | None
    level: float


class Report(Quantity):
    period: str
    station: str | None
    region: str | None
    provisional: bool
    standard: str
    daily_limit: float | None
    days_above: int | None
    days_above_without_exceptional: int | None
    stations: list[StationFigures]
    index: str
    aqi_basis: str | None
    calendar: list[CalendarDay]
    days_by_category: dict[str, int]
    daily_cycle: list[Mean]
    weekly_cycle: list[Mean]
    trend: Trend
    warnings: list[str]
