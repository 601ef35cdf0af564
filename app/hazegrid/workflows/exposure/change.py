"""The change from one map to another, by region."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science.exposure.exceedance import Exposure, Interval, assess
from hazegrid.science.geo.sampling import Raster
from hazegrid.science.pollutants import Quantity, reference_factor
from hazegrid.science.time.periods import Period
from hazegrid.science.uncertainty import changes
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import credits
from hazegrid.workflows.exposure.regional import RegionalMap, RegionName, RegionsQuery
from hazegrid.workflows.maps.map_errors import stored_draws
from hazegrid.workflows.maps.map_notices import MapSource, notices
from hazegrid.workflows.runtime.fields import Name
from hazegrid.workflows.serving import point_change
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.questions import Limit


class ChangeQuery(RegionsQuery, Limit):
    to: Name = Field(description="The id of the later map")


class Figure(BaseModel):
    before: float
    after: float
    change: float
    interval: Interval | None = Field(None, description="Of the change of an `_expected` figure")


class Change(BaseModel, title="MapChange"):
    """Over the cells that have an estimate in both maps, with the same people in both.

    An `_expected` figure is the mean of the possible maps, and null unless both maps have draws.
    """

    coverage: float
    mean_expected: Figure | None
    mean: Figure | None
    population_weighted_mean_expected: Figure | None
    population_weighted_mean: Figure | None
    area_share_above_expected: Figure | None
    area_share_above: Figure | None
    population_share_above_expected: Figure | None
    population_share_above: Figure | None


class RegionChange(Change, RegionName, title="RegionChange"):
    """One region's change."""


class Changes(Quantity):
    before: str = Field(examples=["china@1, 2015"])
    after: str
    before_map: MapSource
    after_map: MapSource
    threshold: float | None
    level: float | None = Field(description="Of the intervals")
    error_correlation: float | None = Field(description=point_change.CORRELATION)
    warnings: list[str]
    total: Change
    regions: list[RegionChange]


class _Assessed(NamedTuple):
    whole: Exposure
    lasting: Exposure
    """Without the unknown weather of empty days, which no other period shares."""

    def lasting_share(self, interval: str) -> float:
        whole, lasting = (np.ptp(getattr(each, interval)) for each in self)
        return min(lasting / whole, 1) if whole else 1


def change(storage: Storage, map_id: str, query: ChangeQuery) -> Changes:
    """Compare two maps on one grid, over the cells that have an estimate in both."""
    first = RegionalMap.load(storage, map_id, query)
    second = RegionalMap.load(storage, query.to, RegionsQuery())
    old, new = first.described(), second.described()
    periods = [Period.parse(each.period, storage.settings.december_before) for each in (old, new)]
    if old.pollutant != new.pollutant:
        raise Invalid(
            f"One map is of {old.label} and the other of {new.label}. Compare two maps of one "
            "pollutant."
        )
    if old.cells_grid != new.cells_grid:
        raise Invalid(
            f"The maps are on the grids {old.grid} and {new.grid}. Make both on one grid."
        )
    point_change.check_alike(*periods)
    names, warnings, correlation = [old.reference, new.reference], [], None
    with storage.database.reading() as connection:
        versions = [load(storage, connection, name) for name in names]
        point_change.check_one_basis(connection, list(zip(versions, periods, strict=True)))
    threshold = query.limit_for(periods[1], new)
    # The figures are at the later map's reference temperature.
    factor = reference_factor(old.reference_celsius, new.reference_celsius)
    overlaps = first.overlaps()

    def on_shared_cells(one: RegionalMap, other: Raster, limit: float) -> list[_Assessed]:
        band = one.band()
        both = Raster(band.grid, lambda w: np.where(np.isnan(other.read(w)), np.nan, band.read(w)))
        by = partial(assess, both, overlaps, limit)
        draws = stored_draws(one)
        draws = draws and replace(draws, level=new.level)
        whole = lasting = by(error_draws=draws)
        if draws and draws.lasting:
            lasting = by(error_draws=replace(draws, draws=draws.lasting()))
        return list(map(_Assessed, whole, lasting))

    earlier_parts = on_shared_cells(first, second.band(), (threshold or 0) / factor)
    pairs = zip(earlier_parts, on_shared_cells(second, first.band(), threshold or 0), strict=True)
    if names[0] == names[1]:
        correlation = point_change.error_correlation(
            storage, versions[0], periods[:1], periods[1:], regional=True
        )
    else:
        warnings.append(
            "The maps are from different versions, so some of the change may be the models'."
        )
    total, *parts = (_change(a, b, threshold, factor, correlation or 0) for a, b in pairs)
    if not (has_draws := old.regional_intervals and new.regional_intervals):
        warnings.append("The change has no interval, since one of the maps has none.")
    elif correlation is None:
        warnings.append(
            "The intervals are wide: how far the two maps' errors cancel is known only for one "
            "version that was trained on both periods, and validated by enough blocks."
        )
    if factor != 1:
        warnings.append(f"The earlier map was converted from {old.reference_celsius} °C.")
    earlier, later = notices(old), notices(new)
    warnings += [notice for notice in earlier if notice in later]
    warnings += [f"Before: {notice}" for notice in earlier if notice not in later]
    warnings += [f"After: {notice}" for notice in later if notice not in earlier]
    return Changes(
        **new.quantity,
        before=f"{names[0]}, {old.when}",
        after=f"{names[1]}, {new.when}",
        before_map=MapSource.of(old, attribution=credits.attribution(storage, old, query.credited)),
        after_map=MapSource.of(new, attribution=credits.attribution(storage, new, query.credited)),
        threshold=threshold,
        level=new.level if has_draws else None,
        error_correlation=correlation,
        warnings=warnings,
        total=total,
        regions=first.named(parts),
    )


def _change(
    earlier: _Assessed, later: _Assessed, threshold: float | None, factor: float, correlation: float
) -> Change:
    before, after = earlier.whole, later.whole

    def figure(name: str) -> Figure | None:
        a, b = getattr(before, name), getattr(after, name)
        if a is None or b is None or (threshold is None and "above" in name):
            return None
        a *= (scale := factor if "mean" in name else 1)
        if not name.endswith("_expected"):
            return Figure(before=a, after=b, change=b - a)
        ends = name.replace("_expected", "_interval")
        low, high = getattr(before, ends)
        shared = correlation * earlier.lasting_share(ends) * later.lasting_share(ends)
        interval = changes.interval(a, (scale * low, scale * high), b, getattr(after, ends), shared)
        return Figure(before=a, after=b, change=b - a, interval=interval)

    figures = {name: figure(name) for name in Change.model_fields if name != "coverage"}
    return Change(coverage=before.coverage, **figures)
