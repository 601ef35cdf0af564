"""A version, bound to the inputs of one period and ready to estimate anywhere."""

import statistics
from dataclasses import dataclass
from datetime import UTC, datetime

from hazegrid.errors import Invalid, listing
from hazegrid.science import sources
from hazegrid.science.arrays import Floats
from hazegrid.science.features import FeatureBuilder, OpenRaster
from hazegrid.science.models.base import Bands
from hazegrid.science.periods import Period, as_ranges
from hazegrid.science.samples import Places
from hazegrid.science.sources import Source
from hazegrid.store import layers, readings
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates
from hazegrid.workflows.loading import Version, load
from hazegrid.workflows.network import Network, periods_holding

LATEST = "latest"


@dataclass(frozen=True)
class Estimator:
    version: Version
    period: Period
    period_trained: bool
    network: Network
    """The period's readings or, where the kind uses none, those that it was trained on."""
    sources: dict[str, Source]
    open_raster: OpenRaster

    @property
    def provisional(self) -> bool:
        return datetime.now(UTC).date() <= self.period.last

    @property
    def stations_used(self) -> int:
        return len(self.network.station_ids)

    @property
    def features(self) -> FeatureBuilder:
        by_period = {self.period.ordinal: self.sources}
        return FeatureBuilder(self.version.manifest.variables, by_period, self.open_raster)

    def places(self, lon: Floats, lat: Floats) -> Places:
        return self.features(Places.at(lon, lat, self.period.ordinal))

    def estimate(self, places: Places) -> tuple[Bands, int]:
        """The bands, and how many estimates were raised to zero."""
        return self.version.kind.estimate(self.version.state, places, self.network.readings)


def bind(storage: Storage, connection: Connection, reference: str, period: str) -> Estimator:
    """Refuses a period for which the version would give a plausible wrong answer."""
    version = load(storage, connection, reference)
    if period != LATEST:
        return _bind(
            storage, connection, version, Period.parse(period, version.manifest.december_before)
        )
    for candidate in reversed(_later_periods(connection, version)):
        try:
            return _bind(storage, connection, version, candidate)
        except Invalid:
            continue
    return _bind(storage, connection, version, version.periods[-1])


def _later_periods(connection: Connection, version: Version) -> list[Period]:
    """Those after the last trained one for which any input has arrived."""
    if version.kind.uses_readings:
        labels = readings.labels(connection)
    else:
        catalogue = layers.catalogue(connection, [v.name for v in version.manifest.variables])
        labels = [label for each in catalogue.values() for label in each if sources.is_dated(label)]
    last = version.periods[-1]
    found = periods_holding(labels, last.length, last.december_before)
    return [period for period in found if period.ordinal > last.ordinal]


def _bind(storage: Storage, connection: Connection, version: Version, period: Period) -> Estimator:
    manifest, length = version.manifest, version.periods[0].length
    if period.length != length:
        raise Invalid(
            f"{manifest.reference} was trained on {length}s, and {period} is a {period.length}. "
            f"Ask for a {length}, or train a model on {period.length}s."
        )
    network, trained = version.network, str(period) in manifest.layers
    if trained:
        found = manifest.layers[str(period)]
        network = network.of(period) if version.kind.uses_readings else network
    else:
        if version.kind.uses_readings:
            network = _current_network(connection, version, period)
        found = _current_sources(connection, version, period)
    return Estimator(version, period, trained, network, found, storage.open_raster)


def _current_network(connection: Connection, version: Version, period: Period) -> Network:
    network = Network.current(connection, [period])
    usual = statistics.median(each.stations for each in version.manifest.network)
    reported = len(set(network.station_ids) & set(version.network.station_ids))
    if reported < usual / 2:
        raise Invalid(
            f"Too little data for {period}: {reported} of the stations of "
            f"{version.manifest.reference} have a value, under half its usual {usual:g}. "
            "Import the period's readings, or retrain on the network as it is now."
        )
    return network


def _current_sources(connection: Connection, version: Version, period: Period) -> dict[str, Source]:
    manifest = version.manifest
    names, trained = [variable.name for variable in manifest.variables], manifest.layers.values()
    static = all(source.origin == "timeless" for each in trained for source in each.values())
    found = {}
    if version.kind.uses_readings or not static:
        found = covariates.resolve(connection, names, [period])[str(period)]
    # Without a reading, an input that is the same layers as before gives the same map as before.
    repeats = any(
        all(s.layers == each[name].layers for name, s in found.items()) for each in trained
    )
    if repeats and not version.kind.uses_readings:
        raise Invalid(
            f"None of the inputs of {manifest.reference} varies by period, so for {period} it "
            f"would repeat its answer for {listing(as_ranges(version.periods))}. Retrain it on "
            f"{period}, or with the SLV or a dated covariate."
        )
    for then, now in zip(manifest.variables, covariates.variables(connection, names), strict=True):
        if then.kind != now.kind or then.unit not in (None, now.unit):
            raise Invalid(
                f"{manifest.reference} was trained on {then.name} as {then.kind} in {then.unit}, "
                f"and it is now {now.kind} in {now.unit}. Retrain the model."
            )
        coarsest = max((each[then.name].origin for each in trained), key=sources.coarseness)
        if sources.coarseness(found[then.name].origin) > sources.coarseness(coarsest):
            raise Invalid(
                f"For {period}, {then.name} has only {listing(found[then.name].layers)}, which is "
                f"coarser than what {manifest.reference} was trained on. Upload it for {period}."
            )
    return found
