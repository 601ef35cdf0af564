"""Each cell's days above a standard's daily limit, from a year's daily maps."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.jobs.handler import Download, Handler, Run
from hazegrid.science.exposure.exceedance import Exposure, assess
from hazegrid.science.exposure.overlaps import Overlaps
from hazegrid.science.geo.sampling import Raster
from hazegrid.science.pollutants import UNIT, Celsius, reference_factor
from hazegrid.science.standards import Standard, compliance
from hazegrid.science.standards.smoothing import Smoothing, smoothing
from hazegrid.science.time.periods import Period
from hazegrid.science.validation import scheme_scores
from hazegrid.science.variables.units import MICROGRAMS
from hazegrid.store import maps
from hazegrid.store.database import EVERYTHING
from hazegrid.store.files import rasters
from hazegrid.store.models import version_files
from hazegrid.store.models.manifest import Manifest
from hazegrid.store.storage import Storage
from hazegrid.workflows.exposure.daily_values import as_judged, by_day, year_and_days
from hazegrid.workflows.exposure.regional import RegionalMap, RegionName, RegionsQuery
from hazegrid.workflows.maps import map_state
from hazegrid.workflows.maps.stored_maps import MapReader
from hazegrid.workflows.runtime.fields import Name
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.questions import Reference

_BAND_UNITS = {"days_above": "day", "percentile": MICROGRAMS.name, "breach": "1", "days": "day"}
_TILE = 128


class CellDaysRequest(RegionsQuery):
    model: Reference
    grid: Name
    period: str = Field(description="A year", examples=["2019"])
    standard: str = Field(examples=["cn-2012-2"])


class Days(BaseModel):
    """Over the cells that have enough days for a year's figures."""

    coverage: float
    days_above: float | None = Field(description="The mean by area")
    population_weighted_days_above: float | None
    percentile: float | None = Field(description="The mean by area")
    fourth_highest: float | None = Field(
        None, description="The mean by area, if the standard has it"
    )
    peak_season: float | None = Field(None, description="The same")
    population_weighted_peak_season: float | None = None
    area_share_above_peak_season: float | None = Field(None, description="Above that limit")
    population_share_above_peak_season: float | None = None
    area_share_in_breach: float | None = Field(description="Null if no cell has a verdict")
    population_share_in_breach: float | None
    area_share_undecided: float | None = Field(
        description="Without a verdict. The share in breach may be higher by this much."
    )
    population_share_undecided: float | None

    @classmethod
    def of(cls, bands: Mapping[str, Exposure]) -> "Days":
        """Combine a region's statistics of each band."""
        above, breach, season = bands["days_above"], bands["breach"], bands.get("peak_season")
        fourth = bands.get("fourth_highest")
        area, area_undecided = _shares(breach.mean, breach.coverage, above.coverage)
        people, people_undecided = _shares(
            breach.population_weighted_mean, breach.population_coverage, above.population_coverage
        )
        return cls(
            coverage=above.coverage,
            days_above=above.mean,
            population_weighted_days_above=above.population_weighted_mean,
            percentile=bands["percentile"].mean,
            fourth_highest=fourth.mean if fourth else None,
            peak_season=season.mean if season else None,
            population_weighted_peak_season=season.population_weighted_mean if season else None,
            area_share_above_peak_season=season.area_share_above if season else None,
            population_share_above_peak_season=season.population_share_above if season else None,
            area_share_in_breach=area,
            population_share_in_breach=people,
            area_share_undecided=area_undecided,
            population_share_undecided=people_undecided,
        )


def _shares(
    breach: float | None, with_verdict: float | None, with_figures: float | None
) -> tuple[float | None, float | None]:
    """Return the shares in breach and undecided, among the cells that have figures.

    A year with gaps can fail but not pass, so a share of the verdicts alone would read 100%.
    """
    if not with_figures:
        return None, None
    decided = min((with_verdict or 0) / with_figures, 1)
    return None if breach is None else breach * decided, 1 - decided


class RegionDays(Days, RegionName):
    """One region's days above the limit."""


class CellDays(Download):
    """The download is a GeoTIFF of `days_above`, `percentile`, `breach` and `days`.

    For ozone, `fourth_highest` or `peak_season` follows if the standard has it.
    """

    standard: Standard
    maps: int
    reason: str | None = Field(description="Why a cell has figures and no verdict, if any has")
    warnings: list[str]
    validation: Smoothing | None
    total: Days
    regions: list[RegionDays]


def _band_units(standard: Standard) -> dict[str, str]:
    judged = [name for name in ("fourth_highest", "peak_season") if getattr(standard, name)]
    return _BAND_UNITS | dict.fromkeys(judged, MICROGRAMS.name)


def _current_maps(
    storage: Storage, manifest: Manifest, grid: str, year: Period, standard: Standard
) -> list[MapReader | None]:
    """Return each day's newest map that is not stale, or None. Refuse a year with too few."""
    days = list(map(str, year.each_day))
    newest: dict[str, MapReader | None] = dict.fromkeys(days)
    with storage.database.reading() as connection:
        ours = {"model": manifest.model, "version": manifest.version, "grid": grid}
        made = [m for m in maps.listed(connection, EVERYTHING, None, **ours) if m.period in newest]
        states = map_state.describe_all(storage, connection, made)
        for each in maps.get_all(connection, [m.id for m in states[::-1] if m.stale is False]):
            newest[each.description.period] = MapReader(storage, each)
    present = np.array([[0 if reader else np.nan] for reader in newest.values()])
    if not compliance.assess(present, year, standard).representative.item():
        raise Invalid(
            f"{manifest.reference} has current maps on {grid} for {np.isfinite(present).sum()} "
            f"days of {year}, too few for a year's figures. First POST /v1/maps with the `period` "
            f"{days[0]}..{days[-1]}."
        )
    return list(newest.values())


def _write_counts(
    run: Run,
    draft: rasters.Draft,
    daily: Sequence[Raster | None],
    celsius: Celsius | None,
    year: Period,
    standard: Standard,
) -> str | None:
    """Write the bands. If a cell has figures but no verdict, return the first such reason."""
    grid = next(filter(None, daily)).grid
    windows, reason = list(grid.whole.tiles(_TILE)), None
    days = map(date.fromordinal, sorted(year.days))
    factors = np.array([[reference_factor(celsius, standard.celsius_on(day))] for day in days])
    for done, window in enumerate(windows):
        run.progress(0.1 + 0.8 * done / len(windows), "Counting days")
        nothing = np.full((window.height, window.width), np.nan)
        values = np.array([each.read(window) if each else nothing for each in daily])
        southern = grid.part(window).centres()[1].ravel() < 0
        assessed = compliance.assess(
            values.reshape(len(daily), -1) * factors, year, standard, None, southern
        )
        for number, name in enumerate(_band_units(standard), start=1):
            band = 1 - assessed.complies if name == "breach" else getattr(assessed, name)
            shown = np.where(assessed.representative, band, np.nan)
            draft.write(window, shown.reshape(nothing.shape), number)
        undecided = assessed.representative & np.isnan(assessed.complies)
        if not reason and undecided.any():
            reason = assessed.reason(int(undecided.argmax()))
    return reason


def _by_region(path: Path, regional: RegionalMap, standard: Standard) -> list[Days]:
    """Summarise the written bands for the total, and then for each region."""
    limit, people = standard.peak_season or 0, regional.population
    overlaps = Overlaps(rasters.open_raster(path).grid, regional.shapes, people)
    by_band = {
        name: assess(rasters.open_raster(path, number), overlaps, limit)
        for number, name in enumerate(_band_units(standard), start=1)
        if name != "days"
    }
    regions = range(len(regional.shapes))
    return [Days.of({name: parts[n] for name, parts in by_band.items()}) for n in regions]


def count_days(run: Run, request: CellDaysRequest) -> CellDays:
    """Judge each cell's daily maps of a year by a standard, and sum the result by region."""
    run.progress(0, "Finding the daily maps")
    storage = run.storage
    with storage.database.reading() as connection:
        manifest = load(storage, connection, request.model).manifest
    year, days, standard = year_and_days(request.period, request.standard, manifest.pollutant)
    readers = _current_maps(storage, manifest, request.grid, year, standard)
    current = [each.made for each in readers if each]
    daily = [each.band() if each else None for each in readers]
    path, units = run.scratch / f"days-above-{year}.tif", _band_units(standard)
    tags = {"model": manifest.reference, "standard": standard.id, "pollutant": standard.pollutant}
    with rasters.writing(path, current[0].cells_grid, len(units)) as draft:
        draft.describe(list(units), list(units.values()), **tags)
        reason = _write_counts(run, draft, daily, manifest.reference_celsius, year, standard)

    regional = RegionalMap.load(storage, current[0].id, request)
    total, *parts = _by_region(path, regional, standard)
    validation = _smoothing(storage, manifest, standard)
    warnings = [_warning(validation, standard)]
    if missing := len(days) - len(current):
        warnings.append(f"Days without a current map are not counted: {missing} of {len(days)}.")
    if reason and total.area_share_in_breach is not None:
        warnings.append("Some cells have no verdict, so the shares in breach are lower bounds.")
    if standard.standard_time:
        warnings.append("The maps' days are those of the readings, which may follow summer time.")
    return CellDays(
        **dict(run.offer(path)),
        standard=standard,
        maps=len(current),
        reason=reason,
        warnings=warnings,
        validation=validation,
        total=total,
        regions=regional.named(parts),
    )


def _smoothing(storage: Storage, manifest: Manifest, standard: Standard) -> Smoothing | None:
    """Compare estimates with readings in the headline validation scheme, if there is one."""
    headline_index = scheme_scores.headline(each.scheme for each in manifest.validation)
    if headline_index is None or not manifest.stations:
        return None
    held_out = version_files.held_out(storage.models, manifest)
    rows = held_out.filter(validation=headline_index).drop_nulls("predicted").collect()
    ordinals = {label: Period.parse(label).ordinal for label in manifest.periods}
    rows = rows.with_columns(ordinal=pl.col("period").replace_strict(ordinals))
    days = [Period("day", day) for day in range(min(ordinals.values()), max(ordinals.values()) + 1)]
    rows = rows.with_columns(celsius=pl.lit(manifest.reference_celsius, pl.Int64))
    observed, estimated = (
        by_day(rows.with_columns(as_judged(column, days, standard)), column, days)[1]
        for column in ("observed", "predicted")
    )
    return smoothing(manifest.validation[headline_index].scheme, observed, estimated, standard)


def _warning(held_out: Smoothing | None, standard: Standard) -> str:
    text = "Estimates are smoother than readings, and so understate peaks."
    if not held_out:
        return f"{text} This version has no held-out readings to say by how much."
    text += (
        f" Held out by {held_out.scheme}, a station read above the limit on "
        f"{held_out.days_above_observed:.1f} of the trained days on average, and was estimated "
        f"above it on {held_out.days_above_estimated:.1f}."
    )
    if held_out.percentile_observed and held_out.percentile_estimated:
        text += (
            f" Its percentile {standard.percentile:g} was {held_out.percentile_observed:.1f} "
            f"{UNIT}, and was estimated as {held_out.percentile_estimated:.1f}."
        )
    return text


HANDLER = Handler("days_above", "maps", CellDaysRequest, count_days)
