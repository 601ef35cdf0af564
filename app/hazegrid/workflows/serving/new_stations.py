"""Stations that a version was not trained with. They fill the holes in its network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hazegrid.science.fitting.rises import UNCONFIRMED_KM
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.inputs import lag
from hazegrid.science.inputs.samples import NO_STATION, Readings
from hazegrid.science.quality import checks
from hazegrid.science.time.periods import Period
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.network import stations
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.network import BESIDE, Network
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving.loading import Version

_CROWD = 12
"""So many other new stations around one are no fire's temporary monitors, but a new network."""
_REASON = "a new station, beside stations that the version was trained with"


def joined(
    connection: Connection, version: Version, trained: Network, periods: Sequence[Period]
) -> Network:
    """Return the `trained` stations' network of some periods, with the stations that are new.

    New stations are checked among all, but never judge a trained one.
    """
    manifest, (new, everyone) = version.manifest, _stations(connection, version)
    # Most have no reading here, and that is quicker to see among them alone.
    if not (new and periods and Network.current(connection, manifest, periods, new).table.height):
        return trained
    rows = checked_readings.rolled_up(connection, manifest.pollutant, periods, everyone)
    rows = rows.filter(pl.col("station_id").is_in(new))
    table = version.on_its_basis(connection, Network.of_checked(rows, manifest), periods).table
    margin = checks.HOURS.suiting(manifest.pollutant).margin
    is_covered, may_be_plume = _among_trained(table, trained, margin)
    is_held = pl.col("value").is_not_null() & is_covered & ~rows["ruled_good"]
    is_beside, is_spot = is_held & ~may_be_plume, is_held & may_be_plume

    def where_held(name: str, beside: str, spot: str) -> pl.Expr:
        held = pl.when(is_beside).then(pl.lit(beside)).when(is_spot).then(pl.lit(spot))
        return held.otherwise(name).alias(name)

    table = table.with_columns(
        where_held("status", BESIDE, "unconfirmed"),
        where_held("reason", _REASON, checks.REASONS[checks.Finding.UNCONFIRMED]),
        reading=pl.when(is_held).then("value").otherwise("reading"),
        value=pl.when(~is_beside).then("value"),
    )
    return Network(pl.concat([trained.table, table]).sort("ordinal", "station_id"))


def _among_trained(
    new: pl.DataFrame, trained: Network, margin: float
) -> tuple[pl.Series, pl.Series]:
    """Return for each row whether trained stations speak for its air in its period.

    Also return whether it may show a plume that they miss, and can be shown without hiding them.
    """
    if not (new.height and trained.rows.height):
        return (pl.Series(np.zeros(new.height, bool)),) * 2
    rows = Readings.of_rows(new)
    is_crowd = lag.neighbours(rows, rows, _CROWD).distance_km[:, _CROWD - 1] <= checks.CLOSE_KM
    strangers = replace(rows, station=np.full(len(rows), NO_STATION))
    nearest = lag.neighbours(strangers, trained.readings, 2)
    first, second = nearest.distance_km[:, :2].T
    near_km = np.where(is_crowd, checks.CLOSE_KM, checks.NEXT_DOOR_KM)
    is_covered = (first <= near_km) | (second <= checks.SAME_AIR_KM)
    is_far_above = rows.value > 3 * trained.readings.value[nearest.row[:, 0]] + margin
    return pl.Series(is_covered), pl.Series(is_far_above & ~is_crowd & (first > UNCONFIRMED_KM[0]))


def checked(connection: Connection, version: Version) -> Sequence[str]:
    """Return the stations whose readings the version's current ones depend on."""
    return _stations(connection, version)[1] or version.readings.table.checked_station_ids


def _stations(connection: Connection, version: Version) -> tuple[list[str], tuple[str, ...]]:
    """Return the new stations that pass its filter and lie within its reach, and all to check."""

    def find() -> tuple[list[str], tuple[str, ...]]:
        if not (version.reach and version.kind.needs.readings):
            return [], ()
        allowed = version.chosen(connection).monitors
        others = sorted(set(allowed).difference(version.readings.table.members))
        found = stations.find(connection, stations.Filter(station_ids=others))
        points = unit_vectors(np.array([s.lon for s in found]), np.array([s.lat for s in found]))
        far = version.reach.excludes(points)
        new = [each.station_id for each, is_far in zip(found, far, strict=True) if not is_far]
        return new, tuple(sorted({*new, *version.readings.table.checked_station_ids}))

    key = "new stations", version
    revision = revisions.of_readings(connection, version.manifest.pollutant, [])
    return memory.cached((*key, revision), find, lambda ids: 100 * len(ids[1]))
