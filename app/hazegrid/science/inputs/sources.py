"""Choosing the layers that give a variable's values in a period."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, get_args

from pydantic import BaseModel

from hazegrid.errors import Invalid
from hazegrid.science.time.periods import OF_DAYS, Period
from hazegrid.science.time.rollup import REQUIRED_SHARE

TIMELESS = "timeless"
NO_RUN = ""
"""In place of the run of a layer that belongs to no forecast."""

Origin = Literal["period", "day", "month", "season", "year", "climatology", "timeless"]
"""From fine to coarse. `period` is the period's own layer, or finer ones that cover it."""

_CLIMATOLOGY = re.compile(r"month-(0[1-9]|1[0-2])")


class UsedLayer(BaseModel, frozen=True):
    """One layer of a source."""

    layer: str
    """The layer's period, as `layer_period` spells it."""
    raster: str
    """The hash of its file."""
    days: int
    """How many of the period's days it stands for."""
    layer_days: int
    """How many days the layer spans, by which a sum is shared out. For an hour, both are hours."""


class Source(BaseModel, frozen=True):
    """The layers that give a variable's values in one period."""

    origin: Origin
    days: int
    parts: tuple[UsedLayer, ...]

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(part.layer for part in self.parts)


Sources = Mapping[int, Mapping[str, Source]]
"""By period ordinal, then by variable."""

NO_LAYER = Source(origin="period", days=1, parts=())
"""Of a day for which a variable has no layer, as when a satellite saw nothing."""


def coarseness(origin: Origin) -> int:
    """Return a rank that is higher for a coarser origin."""
    return get_args(Origin).index(origin)


def layer_period(text: str | None) -> str:
    """Return the standard spelling of a layer's period: a period, `month-03` or `timeless`."""
    text = (text or TIMELESS).strip().lower()
    if not is_dated(text):
        return text
    try:
        return str(Period.parse(text))
    except Invalid as error:
        raise Invalid(
            f"{error} A layer may also be month-01 to month-12 of a climatology, or timeless."
        ) from None


def run_label(text: str) -> str:
    """Return the standard spelling of a forecast run: its day or its hour, or `NO_RUN` for none."""
    if text.strip().lower() == "none":
        return NO_RUN
    try:
        if not (run := Period.parse(text)).traits.has_many_days:
            return str(run)
    except Invalid:
        pass
    raise Invalid(
        f"{text[:40]!r} is not a run. Write its day, such as 2022-01-01, or its hour with the "
        "zone, such as 2022-01-01T00Z."
    )


def is_dated(layer: str) -> bool:
    """Return whether a layer's period is a real one, and not a climatology or timeless."""
    return layer != TIMELESS and not _CLIMATOLOGY.fullmatch(layer)


def resolve(layers: Mapping[str, str], period: Period, utc_offset: int = 0) -> Source | None:
    """Return the finest source for a period, if any. `layers` maps periods to raster hashes.

    An hour without a layer of its own takes that of its local day, `utc_offset` hours ahead of UTC.
    """
    if period.length == "hour":
        return _of_hour(layers, period, utc_offset)
    days = len(period.days)

    def source(origin: Origin, parts: list[tuple[str, int, int]]) -> Source:
        typed = (UsedLayer(layer=n, raster=layers[n], days=d, layer_days=s) for n, d, s in parts)
        return Source(origin=origin, days=days, parts=tuple(typed))

    def covers(parts: list[tuple[str, int, int]]) -> bool:
        return sum(part[1] for part in parts) >= REQUIRED_SHARE * days

    # Longer layers are tried first, so the period's own layer wins over finer ones.
    uncovered, within = set(period.days), []
    for label, span in _periods_within(period):
        if label in layers and span <= uncovered:
            uncovered -= span
            within.append((label, len(span), len(span)))
    if covers(within):
        return source("period", within)

    for length in OF_DAYS[OF_DAYS.index(period.length) + 1 :]:
        outer = Period.containing(period.first, length, period.december_before)
        if length != "hour" and str(outer) in layers and period.days <= outer.days:
            return source(length, [(str(outer), days, len(outer.days))])

    months = []
    for month in period.each_month:
        if (label := f"month-{month.first:%m}") in layers:
            months.append((label, len(month.days & period.days), len(month.days)))
    if covers(months):
        return source("climatology", months)
    return source("timeless", [(TIMELESS, days, days)]) if TIMELESS in layers else None


def _of_hour(layers: Mapping[str, str], hour: Period, utc_offset: int) -> Source | None:
    if (label := str(hour)) in layers:
        part = UsedLayer(layer=label, raster=layers[label], days=1, layer_days=1)
        return Source(origin="period", days=1, parts=(part,))
    day = Period.containing(hour.shifted(utc_offset).first, "day", hour.december_before)
    if not (source := resolve(layers, day)):
        return None
    parts = tuple(p.model_copy(update={"layer_days": 24 * p.layer_days}) for p in source.parts)
    return Source(origin="day" if source.origin == "period" else source.origin, days=1, parts=parts)


@lru_cache(maxsize=256)
def _periods_within(period: Period) -> list[tuple[str, frozenset[int]]]:
    """Return the label and days of the period and of each shorter one in it, longest first."""
    inside = []
    for length in reversed(OF_DAYS[: OF_DAYS.index(period.length) + 1]):
        first = Period.containing(period.first, length, period.december_before)
        last = Period.containing(period.last, length, period.december_before)
        # A year's first day falls in its last season, when winter lies within the year.
        steps = range(-3, 4) if length == "season" else range(last.ordinal - first.ordinal + 1)
        inner = (first.shifted(step) for step in steps)
        inside += [(str(each), each.days) for each in inner if each.days <= period.days]
    return inside
