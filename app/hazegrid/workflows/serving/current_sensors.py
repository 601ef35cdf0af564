"""A version's sensors and proxies as they are now. Only what a change has touched is read again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl

from hazegrid.science.time.periods import Period, in_order
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.workflows.catalogue import checked_readings, sensors
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import current_readings
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.version_sensors import SensorReadings, hashes

_AT_ONCE = 12


def of_trained(connection: Connection, version: Version, with_new: bool) -> SensorReadings | None:
    """Return the sensors' readings for the trained periods; None if the version has none."""
    if not (trained := version.sensors):
        return None
    if not (now := current_readings.corrected(connection, version)):
        return trained
    monitors = now if with_new else now.of_trained_stations
    return replace(_changes(connection, version, trained)[0], monitors=monitors)


def of_others(
    connection: Connection, version: Version, periods: Sequence[Period], with_new: bool
) -> SensorReadings | None:
    """Return the sensors' readings for some periods that were not trained on."""
    if not (trained := of_trained(connection, version, with_new)):
        return None
    known = sensors.with_memory(periods)
    others = [each for each in known if each.ordinal not in version.trained_layers]
    rows = _read(connection, version, others)
    monitors = current_readings.of(connection, version, known, with_new)
    current, changed = pl.concat([trained.current, rows]), trained.changed | hashes(rows)
    return SensorReadings(trained.parquet, monitors, None, current, changed)


def have_changed(connection: Connection, version: Version) -> bool:
    """Return whether a reading of a sensor that the version was trained with has changed."""
    return bool(version.sensors and _changes(connection, version, version.sensors)[1])


def _read(connection: Connection, version: Version, periods: Sequence[Period]) -> pl.DataFrame:
    chosen, manifest = version.chosen(connection), version.manifest
    return sensors.read(connection, manifest, periods, chosen, manifest.proxies)


def _changes(
    connection: Connection, version: Version, trained: SensorReadings
) -> tuple[SensorReadings, bool]:
    def compare() -> tuple[SensorReadings, bool]:
        periods = _touched(connection, version)
        now, then = (
            _read(connection, version, periods),
            trained.trained([p.ordinal for p in periods]),
        )
        new, old = hashes(now), hashes(then)
        changed = {n: new.get(n, 0) for n in new.keys() | old.keys() if new.get(n) != old.get(n)}
        now, then = (rows.filter(pl.col("ordinal").is_in(list(changed))) for rows in (now, then))
        of_trained = now.join(version.sensor_sites, ["station_id", "make"], "semi")
        return replace(trained, current=now, changed=changed), hashes(of_trained) != hashes(then)

    key = "sensor changes", version, revisions.current(connection, "readings")
    return memory.cached(key, compare, lambda found: found[0].nbytes)


def _touched(connection: Connection, version: Version) -> list[Period]:
    """Return the trained periods whose sensors or proxies may differ since the training."""
    manifest, periods, touched = version.manifest, version.periods_read, set[Period]()
    assert manifest.sensors
    for pollutant in (manifest.pollutant, *manifest.proxies):
        changes = revisions.since(connection, pollutant, manifest.sensors.revision)
        if manifest.imported_from or changes.everything or changes.stations:
            return periods
        of_sensors = pollutant == manifest.pollutant
        labels_read = sensors.labels_read if of_sensors else checked_readings.labels_read
        for _, group in groupby(periods * bool(changes.labels), lambda p: p.ordinal // _AT_ONCE):
            if not changes.labels.isdisjoint(labels_read(run := tuple(group))):
                touched.update(run)
    return in_order(touched)
