"""A version, bound to the inputs of one period and ready to estimate anywhere."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hazegrid.science import intervals
from hazegrid.science.arrays import Floats
from hazegrid.science.features import FeatureBuilder, OpenRaster
from hazegrid.science.models.base import Bands
from hazegrid.science.periods import Period
from hazegrid.science.samples import NO_STATION, Places, Readings, evenly
from hazegrid.science.sources import Source
from hazegrid.workflows.loading import Version
from hazegrid.workflows.network import Network

_CHECKED_STATIONS = 2000


@dataclass(frozen=True)
class Estimates:
    bands: Bands
    """`pm25`; the interval and the like, if the version has them; then the kind's own."""
    nearest_km: Floats
    clipped: int
    """How many estimates were raised to zero."""


@dataclass(frozen=True, eq=False)
class Estimator:
    version: Version
    period: Period
    period_trained: bool
    network: Network
    """The readings that the kind uses for the period, and those of the period itself."""
    sources: dict[int, dict[str, Source]]
    open_raster: OpenRaster

    @cached_property
    def about(self) -> dict[str, Any]:
        """What every answer of its says, besides whether it is provisional."""
        manifest = self.version.manifest
        return {
            "model": manifest.model,
            "version": manifest.version,
            "period": str(self.period),
            "period_trained": self.period_trained,
            "stations_used": self.stations_used,
        }

    @property
    def size(self) -> int:
        """The bytes that it can come to hold, besides its version's."""
        kind, rows = self.version.kind, self.network.rows
        columns = len(self.version.manifest.variables) * (
            len(kind.lags) + len(kind.surroundings_km)
        )
        parts = sum(len(s.parts) for found in self.sources.values() for s in found.values())
        sites = 24 * self.version.manifest.stations
        tables = self.network.size + sites + 3 * 8 * columns * rows.height + 2000 * parts
        return tables + kind.working_bytes(rows["station_id"].n_unique())

    @cached_property
    def stations_used(self) -> int:
        if not self.version.kind.uses_readings:
            return self.version.manifest.stations
        return int((self.readings.period == self.period.ordinal - self.version.kind.lags[-1]).sum())

    @cached_property
    def features(self) -> FeatureBuilder:
        manifest, kind = self.version.manifest, self.version.kind
        grid = manifest.target.grid.cells if manifest.target else None
        return FeatureBuilder(manifest.variables, self.sources, self.open_raster, kind, grid)

    @cached_property
    def readings(self) -> Readings:
        """What the kind is given: those it uses, or else those that it was trained on."""
        if self.version.kind.uses_readings:
            return self.features(self.network.readings)
        return self.version.network.readings

    def places(self, lon: Floats, lat: Floats) -> Places:
        return self.features(Places.at(lon, lat, self.period.ordinal))

    def estimate(
        self, places: Places, level: float = intervals.LEVEL, threshold: float | None = None
    ) -> Estimates:
        found = self._unstretched(places)
        own, errors, domain = dict(found.bands), self.version.errors, self.version.domain
        pm25, scale = own.pop("pm25"), own.pop("error_scale", None)
        bands = {"pm25": pm25}
        if errors and scale is not None:
            scale = scale * self.stretch
            bands["lower"], bands["upper"] = errors.bounds(pm25, scale, level)
            if threshold is not None:
                bands["probability_above"] = errors.probability_above(pm25, scale, threshold)
            own["error_scale"] = scale
        if domain:
            known = np.isfinite(pm25)
            bands["applicable"] = np.full(len(pm25), np.nan)
            bands["applicable"][known] = domain.holds(places[known])
        return Estimates(bands | own, found.nearest_km, found.clipped)

    def _unstretched(self, places: Places) -> Estimates:
        kind, errors = self.version.kind, self.version.errors
        bands, clipped = kind.estimate(self.version.state.get("model", {}), places, self.readings)
        km = kind.nearest_km(places, self.readings)
        if errors:
            bands["error_scale"] = errors.scale(bands["pm25"], km, bands.get("sd", 0))
        return Estimates(bands, km, clipped)

    def at_stations(self, rows: pl.DataFrame) -> Bands:
        """For a network's rows of the period, each without its own readings, and unstretched."""
        places = self.places(rows["lon"].to_numpy(), rows["lat"].to_numpy())
        if self.version.kind.uses_readings:
            ids = self.network.station_ids
            own = rows["station_id"].replace_strict(ids, range(len(ids)), default=NO_STATION)
            places = replace(places, station=own.cast(pl.Int64).to_numpy())
        return self._unstretched(places).bands

    @cached_property
    def stretch(self) -> float:
        """In another period, how much wider the intervals must be to hold its readings."""
        errors, own = self.version.errors, self.network.of([self.period]).rows
        if self.period_trained or not errors or own.height < intervals.FEWEST_RESIDUALS:
            return 1
        own = own[evenly(own.height, _CHECKED_STATIONS)]
        bands = self.at_stations(own)
        return errors.stretch(own["pm25"].to_numpy(), bands["pm25"], bands["error_scale"])
