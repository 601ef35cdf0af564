"""The answers that programs use most. `/docs` on the service describes each field."""

from typing import Any, Literal, NotRequired, TypedDict

Readings = Literal["current", "trained"]


class Trained(TypedDict):
    model: str
    version: int
    reused: bool
    skipped_periods: list[str]


class Aged(TypedDict, total=False):
    """An answer has these if its request uses `latest`."""

    period_end: str
    overdue: bool


class MapMade(Aged):
    id: str
    reused: bool
    computed: int
    maps: dict[str, str]
    stack: str | None
    issued: str | None
    refused: dict[str, str]
    refused_ranges: dict[str, str]


class NamedValue(TypedDict, total=False):
    """An answer has one of these: the name of its pollutant."""

    pm25: float | None
    pm10: float | None
    no2: float | None
    o3: float | None
    so2: float | None
    co: float | None


class Quantity(TypedDict):
    pollutant: str
    unit: str
    reference_celsius: int | None


class OfVersion(Quantity):
    model: str
    version: int
    level: float
    training_inputs_changed: bool | None


class Aqi(TypedDict):
    value: int
    category: str
    colour: str


class Step(NamedValue):
    period: str
    lower: float | None
    upper: float | None
    applicable: bool | None
    probability_above: float | None
    period_trained: bool
    without_readings: bool
    days_used: int | None
    hours_used: int | None
    issued: str | None
    """Only a forecast has this and `lead`, which counts the periods since."""
    lead: int | None
    readings: Readings | None
    provisional: bool | None
    reason: str | None
    reason_type: str | None
    absent_covariates: list[str]
    aqi: NotRequired[Aqi | None]
    aqi_basis: NotRequired[str]
    aqi_reason: NotRequired[str | None]
    aqi_reason_type: NotRequired[str | None]


class PointEstimate(Step, OfVersion, Aged):
    threshold: float | None
    nearest_station_km: float | None
    nearest_sensor_km: float | None
    stations_used: int
    bands: dict[str, float | None]


class Series(OfVersion, Aged):
    items: list[Step]


class NamedValues(TypedDict, total=False):
    """As `NamedValue`, with an item for each point."""

    pm25: list[float | None]
    pm10: list[float | None]
    no2: list[float | None]
    o3: list[float | None]
    so2: list[float | None]
    co: list[float | None]
    aqi: list[Aqi | None]
    aqi_basis: str
    aqi_reason: list[str | None]
    aqi_reason_type: list[str | None]


class _AtPoints(NamedValues, OfVersion, Aged):
    lower: list[float | None]
    upper: list[float | None]
    applicable: list[bool | None]
    probability_above: list[float | None]
    nearest_station_km: list[float | None]
    nearest_sensor_km: list[float | None]
    reason: list[str | None]
    reason_type: list[str | None]
    absent_covariates: list[list[str]]
    bands: dict[str, list[float | None]]


class AboutPeriod(TypedDict):
    period_trained: bool
    without_readings: bool
    days_used: int | None
    hours_used: int | None
    issued: str | None
    lead: int | None
    readings: Readings
    stations_used: int
    provisional: bool
    threshold: float | None


class PointEstimates(_AtPoints, AboutPeriod):
    period: str


class Box(PointEstimates):
    lon: list[float]
    lat: list[float]


class TrackMean(NamedValue):
    hours: float
    coverage: float
    paused_hours: float
    hours_without_estimate: float
    applicable_share: float | None
    reason: str | None
    reason_type: str | None


class TrackEstimates(_AtPoints):
    periods: list[str]
    by_period: dict[str, AboutPeriod]
    mean: TrackMean | None


class _OfModels(Aged):
    units: dict[str, str]
    refused: dict[str, str]
    refused_types: dict[str, str]


class _Overall(NamedValue, total=False):
    aqi: Aqi | None
    aqi_basis: str
    aqi_reason: str | None
    aqi_reason_type: str | None
    aqi_at_least: Aqi | None
    dominant: str | None
    tied: list[str]


class _OverallAtPoints(NamedValues, total=False):
    aqi_at_least: list[Aqi | None]
    dominant: list[str | None]
    tied: list[list[str]]


class PollutantsStep(_Overall):
    period: str


class PollutantsAtPoint(PollutantsStep, _OfModels):
    models: dict[str, PointEstimate]


class PollutantsSeries(_OfModels):
    items: list[PollutantsStep]
    models: dict[str, Series]


class PollutantsAtPoints(_OverallAtPoints, _OfModels):
    period: str
    models: dict[str, PointEstimates]


class PollutantsOnTrack(_OverallAtPoints, _OfModels):
    periods: list[str]
    models: dict[str, TrackEstimates]


class Grid(TypedDict):
    name: str
    crs: str
    bounds: list[float]
    resolution: float
    mask: str | None
    width: int
    height: int


class Exceedance(OfVersion):
    map: str
    period: str
    stale: bool | None
    provisional: bool
    without_readings: bool
    readings: Readings
    warnings: list[str]
    standard: str | None
    threshold: float
    total: dict[str, Any]
    regions: list[dict[str, Any]]


class Sensor(TypedDict):
    station_id: str
    make: str | None
    proxy: str | None
    lon: float
    lat: float
    last_period: str
    health: str
    weight: float
    correction: str
    readings: int
    set_aside: int
    fault: str | None
    mean_weight: float
    reported_mean: float
    corrected_mean: float
    factor: float | None
    error: float | None


class Overlap(TypedDict):
    id: int
    period: str
    wholly: bool


class Flag(NamedValue):
    station_id: str
    period: str
    pollutant: str
    source: Literal["check", "admin"]
    verdict: Literal["bad", "good", "exceptional"] | None
    reason: str
    note: str | None
    created: str | None
    id: int | None
    alone: bool | None
    overrule: bool | None
    overridden_by: list[Overlap]
    overrides: list[Overlap]


class RulingMade(Flag):
    replaced: Flag | None
