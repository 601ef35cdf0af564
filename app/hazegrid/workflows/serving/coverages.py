"""Estimates as CoverageJSON, for OGC API EDR."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any

import numpy as np
import shapely

from hazegrid import limits
from hazegrid.errors import Invalid, listing
from hazegrid.readers.time import times
from hazegrid.science.arrays import Floats
from hazegrid.science.geo.grid import Bounds
from hazegrid.science.pollutants import UNIT, Quantity, UnitName
from hazegrid.science.time.periods import Period, in_order
from hazegrid.store.maps import WhichReadings
from hazegrid.store.storage import Storage
from hazegrid.workflows.serving import boxes, issues
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.point_times import zone_name_at
from hazegrid.workflows.serving.predict import listed
from hazegrid.workflows.serving.resolving import When, resolve, with_latest

Json = dict[str, Any]
Place = tuple[float, float]

CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"

_LABELS = {"lower": "Lower end of the 90% interval", "upper": "Upper end of the 90% interval"}
_UCUM = {"µg/m³": "ug/m3", "mg/m³": "mg/m3", "ppb": "[ppb]", "ppm": "[ppm]"}
_REFERENCING = [
    {"coordinates": ["x", "y"], "system": {"type": "GeographicCRS", "id": CRS84}},
    {"coordinates": ["t"], "system": {"type": "TemporalRS", "calendar": "Gregorian"}},
]


@dataclass(frozen=True)
class Wanted:
    """The values that a query asks for, and their unit."""

    names: Sequence[str]
    unit: UnitName = UNIT
    readings: WhichReadings | None = None
    issued: str | None = None


def parameter_names(quantity: Quantity) -> list[str]:
    """Return the names of all the values that a collection has."""
    return [quantity.pollutant, *_LABELS]


def parameters(quantity: Quantity, wanted: Wanted | None = None) -> Json:
    """Describe the wanted values for CoverageJSON, or else all of them for EDR's metadata."""
    labels = {quantity.pollutant: quantity.label, **_LABELS}
    names, symbol = (wanted.names, wanted.unit) if wanted else (list(labels), UNIT)

    def label(text: str) -> object:
        return {"en": text} if wanted else text

    if unknown := [name for name in names if name not in labels]:
        raise Invalid(f"Unknown parameter: {listing(unknown)}. Known: {listing(labels)}.")
    unit = {
        "label": label(symbol),
        "symbol": {"value": _UCUM[symbol], "type": "http://www.opengis.net/def/uom/UCUM/"},
    }
    return {
        name: {
            "type": "Parameter",
            "observedProperty": {"label": label(labels[name])},
            "unit": unit,
        }
        for name in names
    }


def instant(moment: datetime) -> str:
    """Return a moment in UTC as an RFC 3339 time."""
    return f"{moment:%Y-%m-%dT%H:%M:%S}Z"


def _periods_at(
    version: Version, text: str | None, places: Sequence[Place], issued: Period | None
) -> list[Period]:
    """Return the periods that an EDR `datetime` touches; else the last trained or coming ones."""
    usual = issues.coming(version, issued) if issued else [version.periods[-1]]
    if not text:
        return usual
    zones = [times.zone(name) for name in {zone_name_at(*place) for place in places}]
    periods: set[Period] = set()
    count = 0
    for part in text.split(","):
        periods |= (touched := _touched(version.periods[0], usual[-1], part, zones))
        if (count := count + len(touched)) > limits.SERIES_PERIODS + 1:
            raise Invalid(
                f"`datetime` may name at most {limits.SERIES_PERIODS} periods.", cause="over_limit"
            )
    return sorted(periods, key=lambda period: period.start)


def _touched(earliest: Period, like: Period, text: str, zones: Sequence[tzinfo]) -> set[Period]:
    """Return the periods that one instant or interval touches. An open one ends with `like`."""
    ends = text.split("/")
    if not text:
        raise Invalid("`datetime` has an empty item in its list.")
    step = timedelta(hours=min(like.hours, 24))
    open_ends = earliest.start, like.end - step
    try:
        first, last = (
            bound if end in ("", "..") else _moment(end, like, zones)
            for end, bound in zip(ends * 2 if len(ends) == 1 else ends, open_ends, strict=True)
        )
    except Invalid:
        raise
    except (ValueError, OverflowError):
        raise Invalid(
            "`datetime` must be like 2015-06-01T00:00:00Z, or two of them around a slash."
        ) from None
    if not timedelta() <= last - first <= limits.SERIES_PERIODS * timedelta(hours=like.hours):
        raise Invalid(
            f"`datetime` must run forwards, over at most {limits.SERIES_PERIODS} periods."
        )
    moments = (first + n * step for n in range((last - first) // step + 1))
    return {Period.at(moment, like.length, like.december_before) for moment in moments}


def _moment(text: str, like: Period, zones: Sequence[tzinfo]) -> datetime:
    """Return the start of the hour, or for longer periods the UTC midnight of the local date."""
    # A plus sign that is not escaped in an address arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:\d\d$)", "+", text.upper()))
    if like.length == "hour" and len(text) > 10:
        if not moment.tzinfo:
            raise ValueError
        return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    days = {moment.date()}
    # The time axis labels a day with its UTC midnight, and clients end it at 23:59:59.
    is_label = not moment.utcoffset() and f"{moment:%H:%M:%S}" in ("00:00:00", "23:59:59")
    if moment.tzinfo and not is_label:
        days = {moment.astimezone(zone).date() for zone in zones}
        if len({Period.containing(day, like.length, like.december_before) for day in days}) > 1:
            raise Invalid(
                f"{moment.isoformat()} lies in two {like.length}s, since the places have several "
                "time zones. Give `datetime` as a date."
            )
    return datetime.combine(min(days), time(), UTC)


def _coverage(
    inputs: Inputs, wanted: Wanted, bands: Floats, axes: Json, shape: dict[str, int]
) -> Json:
    """`bands` are (periods, the wanted names, points)."""
    periods = [each.period for each in inputs.periods]
    ranges = {
        name: {
            "type": "NdArray",
            "dataType": "float",
            "axisNames": ["t", *shape],
            "shape": [len(periods), *shape.values()],
            "values": listed(bands[:, number].ravel()),
        }
        for number, name in enumerate(wanted.names)
    }
    time_axis = {
        "values": [instant(p.start) for p in periods],
        "bounds": [instant(moment) for p in periods for moment in (p.start, p.end)],
    }
    domain = {
        "type": "Domain",
        "domainType": "Grid" if shape else "PointSeries",
        "axes": {name: {"values": values} for name, values in axes.items()} | {"t": time_axis},
        "referencing": _REFERENCING,
    }
    forecast: Json = {}
    if issued := inputs.periods[-1].about["issued"]:
        forecast = {"issued": issued, "lead": [each.about["lead"] for each in inputs.periods]}
    if inputs.age:
        forecast["overdue"] = inputs.age.is_overdue
    return {
        "type": "Coverage",
        "domain": domain,
        "parameters": parameters(inputs.version.manifest, wanted),
        "ranges": ranges,
        "hazegrid:readings": [each.which_readings for each in inputs.periods],
        "hazegrid:training_inputs_changed": inputs.training_inputs_changed,
        **{f"hazegrid:{name}": value for name, value in forecast.items()},
    }


def _issue(storage: Storage, version: Version, wanted: Wanted) -> When:
    return storage.read(with_latest, version, "", wanted.readings, wanted.issued)


def _estimated(
    storage: Storage,
    version: Version,
    periods: Sequence[Period],
    wanted: Wanted,
    issue: When,
    points: Sequence[Place],
) -> tuple[Inputs, Floats]:
    """Return the inputs in the order of the periods' starts, and the bands for `_coverage`."""
    manifest = version.manifest
    parameters(manifest, wanted)
    inputs = storage.read(resolve, version, in_order(periods), wanted.readings, issue.issued)
    inputs = replace(inputs.require_all(), age=issue.age)
    found = inputs.bands(points, *("value" if n == manifest.pollutant else n for n in wanted.names))
    bands = np.array([found[period] for period in periods]) / manifest.micrograms_per(wanted.unit)
    return inputs.of(sorted(inputs.periods, key=lambda each: each.period.start)), bands


def at_positions(
    storage: Storage, version: Version, when: str | None, wanted: Wanted, where: shapely.Geometry
) -> Json:
    """Return a series for a point, or a collection of them for several."""
    points = shapely.get_coordinates(where).tolist()
    issue = _issue(storage, version, wanted)
    periods = _periods_at(version, when, points, issue.issued)
    if len(points) * len(periods) > limits.SERIES_PERIODS:
        raise Invalid(
            f"Points times periods is over the limit of {limits.SERIES_PERIODS}.",
            cause="over_limit",
        )
    inputs, bands = _estimated(storage, version, periods, wanted, issue, points)
    coverages = [
        _coverage(inputs, wanted, bands[..., n], {"x": [x], "y": [y]}, {})
        for n, (x, y) in enumerate(points)
    ]
    if where.geom_type == "Point":
        return coverages[0]
    return {"type": "CoverageCollection", "coverages": coverages}


def on_cells(
    storage: Storage,
    version: Version,
    when: str | None,
    wanted: Wanted,
    bounds: Bounds,
    columns: int,
    rows: int,
    area: shapely.Geometry | None = None,
) -> Json:
    """Return a grid of cells, with null off `area`.

    Where `columns` or `rows` is 0, the cells are square. If both are, the longer side has 50.
    """
    width, height = (bounds[2] - bounds[0]) % 360 or 360, bounds[3] - bounds[1]
    middle = (bounds[0] + width / 2 + 180) % 360 - 180, bounds[1] + height / 2
    issue = _issue(storage, version, wanted)
    periods = _periods_at(version, when, [middle], issue.issued)
    size = width / columns if columns else height / rows if rows else max(width, height) / 50
    grid = boxes.box_cells(bounds, size, len(periods), rows if columns else 0)
    points = boxes.centres(grid)
    inputs, bands = _estimated(storage, version, periods, wanted, issue, points)
    if area:
        bands[..., ~shapely.intersects_xy(area, points)] = np.nan
    # Rising even across the antimeridian, as an axis must.
    x = [round(grid.transform.c + grid.transform.a * (n + 0.5), 10) for n in range(grid.width)]
    axes = {"x": x, "y": [lat for _, lat in points[:: grid.width]]}
    return _coverage(inputs, wanted, bands, axes, {"y": grid.height, "x": grid.width})
