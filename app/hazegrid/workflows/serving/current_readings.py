"""A version's readings as they are now. Only what a change has touched is read again."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from hazegrid.science.time.periods import Period
from hazegrid.store import faults, revisions
from hazegrid.store.database import Connection
from hazegrid.store.models import corrections
from hazegrid.workflows.catalogue import checked_readings, sensors
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import new_stations
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.version_readings import (
    TrainedReadings,
    VersionReadings,
    WiderReadings,
)

_COMPARED_AT_ONCE = 366


def of(
    connection: Connection, version: Version, periods: Sequence[Period], with_new: bool
) -> VersionReadings:
    """Return the current readings of the trained range and of some other periods."""
    now = _corrected(connection, version)
    now = now if with_new else now.of_trained_stations
    if not (others := [p for p in periods if p.ordinal not in now.table.ordinals]):
        return now
    revision = checked_readings.revision(connection, version.manifest.pollutant, others)
    key = "current readings", version, tuple(others), with_new, revision
    read = partial(_read, connection, version, others, with_new)
    network = memory.cached(key, read, lambda each: each.nbytes)
    return WiderReadings(now, network, (key, now.key))


def corrected(connection: Connection, version: Version) -> TrainedReadings | None:
    """Return those of the trained range; None if the version was imported without them."""
    now = _corrected(connection, version)
    if not version.manifest.imported_from:
        return now
    return now if 2 * now.of_trained_stations.reporting.total() >= version.values else None


def _read(
    connection: Connection, version: Version, periods: Sequence[Period], with_new: bool
) -> Network:
    if version.manifest.target:
        return Network.current(connection, version.manifest, periods)
    manifest, trained = version.manifest, version.readings.table
    if (model := manifest.sensors) and not model.has_monitors:
        network = sensors.as_stations(
            connection, manifest, periods, version.chosen(connection), model
        )
        return network if with_new else network.only(trained.members)
    checked = Network.current(connection, manifest, periods, trained.checked_station_ids)
    if model:
        checked = sensors.confirming(
            connection, manifest, checked, periods, version.chosen(connection)
        )
    network = version.on_its_basis(connection, checked.only(trained.members), periods)
    return new_stations.joined(connection, version, network, periods) if with_new else network


def _corrected(connection: Connection, version: Version) -> TrainedReadings:
    if not version.manifest.stations:
        return version.readings
    revision = revisions.current(connection, "readings")
    update = partial(_brought_up_to_date, connection, version, revision)
    return memory.cached(("corrected", version, revision), update, lambda _: 0)


def _brought_up_to_date(connection: Connection, version: Version, revision: int) -> TrainedReadings:
    manifest, since = version.manifest, corrections.revision(connection, version.manifest)

    def stored() -> TrainedReadings:
        rows = None if since is None else corrections.get(connection, manifest)
        return version.readings if rows is None else TrainedReadings(version.readings.table, rows)

    now = memory.cached(("corrections", version, since), stored, lambda each: each.nbytes)
    if not (periods := _touched(connection, version, since)):
        return now
    for first in range(0, len(periods), _COMPARED_AT_ONCE):
        some = periods[first : first + _COMPARED_AT_ONCE]
        now = now.corrected(some, _read(connection, version, some, with_new=True))
    now = version.readings if now.corrections is None else now

    def store() -> None:
        with connection.engine.begin() as writing:
            corrections.put(writing, manifest, revision, now.corrections)

    faults.try_upkeep(store)
    return memory.cached(("corrections", version, revision), lambda: now, lambda each: each.nbytes)


def _touched(connection: Connection, version: Version, since: int | None) -> list[Period]:
    """Return the periods of the trained range whose checked values may differ since a revision."""
    if since is None:
        return version.range
    changes = revisions.since(connection, version.manifest.pollutant, since)
    if changes.everything or changes.stations & set(new_stations.checked(connection, version)):
        return version.range
    touched: list[Period] = []
    for _, group in groupby(version.range * bool(changes.labels), lambda p: p.ordinal // 16):
        if not changes.labels.isdisjoint(checked_readings.labels_read(run := tuple(group))):
            touched += run
    return touched
