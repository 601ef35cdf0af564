"""A version, bound to the inputs of one period and ready to estimate anywhere."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from hazegrid.science import intervals
from hazegrid.science.arrays import Floats
from hazegrid.science.features import FeatureBuilder, OpenRaster
from hazegrid.science.models.base import Bands
from hazegrid.science.periods import Period
from hazegrid.science.samples import Places, Readings, thinned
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


@dataclass(frozen=True)
class Estimator:
    version: Version
    period: Period
    period_trained: bool
    network: Network
    """The readings that the kind uses for the period, and those of the period itself."""
    sources: dict[int, dict[str, Source]]
    open_raster: OpenRaster

    @property
    def provisional(self) -> bool:
        return datetime.now(UTC).date() <= self.period.last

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
            scale = scale * self._stretch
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

    @cached_property
    def _stretch(self) -> float:
        """In another period, how much wider the intervals must be to hold its readings."""
        errors, own = self.version.errors, self.network.of([self.period]).readings
        if self.period_trained or not errors or len(own) < intervals.FEWEST_RESIDUALS:
            return 1
        # A kind that uses readings must know which of them is the station's own.
        numbered = self.readings if self.version.kind.uses_readings else self.features(own)
        rows = numbered[numbered.period == self.period.ordinal]
        rows = rows[thinned(rows.period, _CHECKED_STATIONS)]
        bands = self._unstretched(rows).bands
        return errors.stretch(rows.pm25, bands["pm25"], bands["error_scale"])
