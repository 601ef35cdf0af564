"""Binding a version to a period, or refusing one for which it would be plausibly wrong."""

import statistics
from collections.abc import Sequence

from hazegrid.errors import Invalid, listing
from hazegrid.science import sources
from hazegrid.science.periods import Period, as_ranges
from hazegrid.science.sources import Source
from hazegrid.store import layers, readings, revisions
from hazegrid.store.database import Connection
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates, memory
from hazegrid.workflows.estimator import Estimator
from hazegrid.workflows.loading import Version, load, numbered
from hazegrid.workflows.network import Network, periods_holding

LATEST = "latest"


def bind(storage: Storage, connection: Connection, reference: str, period: str) -> Estimator:
    version = load(storage, connection, reference)
    when = None if period == LATEST else Period.parse(period, version.manifest.december_before)
    key: tuple[object, ...] = storage, version.manifest.reference, when
    if when not in version.periods:
        key += revisions.current(connection, "readings"), revisions.current(connection, "layers")
    estimator = memory.remembered(
        key,
        lambda: (
            bound(storage, connection, version, when)
            if when
            else _latest(storage, connection, version)
        ),
        lambda estimator: estimator.size,
    )
    # Used again, so that the cache drops the version only after the estimators that hold it.
    numbered(storage, connection, version.manifest.model, version.manifest.version)
    return estimator


def _latest(storage: Storage, connection: Connection, version: Version) -> Estimator:
    """Of the periods for which any input has arrived, the newest that can be answered."""
    if version.kind.uses_readings:
        labels = readings.labels(connection)
    else:
        catalogue = layers.catalogue(connection, [v.name for v in version.manifest.variables])
        labels = [label for each in catalogue.values() for label in each if sources.is_dated(label)]
    last = version.periods[-1]
    for arrived in reversed(periods_holding(labels, last.length, last.december_before)):
        if (candidate := arrived.shifted(version.kind.lags[-1])).ordinal > last.ordinal:
            try:
                return bound(storage, connection, version, candidate)
            except Invalid:
                continue
    return bound(storage, connection, version, last)


def bound(storage: Storage, connection: Connection, version: Version, period: Period) -> Estimator:
    manifest, kind, length = version.manifest, version.kind, version.periods[0].length
    if period.length != length:
        raise Invalid(
            f"{manifest.reference} was trained on {length}s, and {period} is a {period.length}. "
            f"Ask for a {length}, or train a model on {period.length}s."
        )
    needed = [period.shifted(-back) for back in kind.lags]
    if trained := period in version.periods:
        near = [period.shifted(step) for step in range(-kind.reach, kind.reach + 1)]
        used = [each for each in {*needed, *near} if str(each) in manifest.layers]
        network, found = (
            version.network.of(used),
            {p.ordinal: manifest.layers[str(p)] for p in used},
        )
    else:
        network = Network.current(connection, sorted({*needed, period}, key=lambda p: p.ordinal))
        if kind.uses_readings:
            _check_enough_have_reported(version, network, needed)
        found = {each.ordinal: _current_sources(connection, version, each) for each in needed}
    return Estimator(version, period, trained, network, found, storage.open_raster)


def _check_enough_have_reported(
    version: Version, network: Network, periods: Sequence[Period]
) -> None:
    usual = statistics.median(each.stations for each in version.manifest.network)
    for period in periods:
        reported = len(set(network.of([period]).station_ids) & set(version.network.station_ids))
        if reported < usual / 2:
            raise Invalid(
                f"Too little data for {period}: {reported} of the stations of "
                f"{version.manifest.reference} have a value, under half its usual {usual:g}. "
                "Import the period's readings, or retrain on the network as it is now."
            )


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
