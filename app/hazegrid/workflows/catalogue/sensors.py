"""The stored readings of low-cost sensors and of proxies, as `instruments.ROWS`.

The monitors' quality checks are not applied to sensors, which have a record instead. Rulings are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from itertools import groupby

import numpy as np
import polars as pl

from hazegrid import limits
from hazegrid.errors import Invalid
from hazegrid.readers.stations import MAKE
from hazegrid.science.inputs import lag
from hazegrid.science.inputs.samples import NO_STATION, Readings
from hazegrid.science.pollutants import USUAL_CELSIUS, PollutantName, Quantity
from hazegrid.science.quality import checks
from hazegrid.science.quality.rulings import on_hours
from hazegrid.science.sensors import health, purpleair
from hazegrid.science.sensors.correction import Corrected, Correction
from hazegrid.science.sensors.instruments import PROXY, ROWS, Instruments
from hazegrid.science.time.periods import Period, in_order
from hazegrid.science.time.rollup import EPOCH_DAY, Sites
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.network import readings, rulings, sensor_conditions, stations
from hazegrid.store.network.station_filter import StationFilter
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.network import COLUMNS, Network
from hazegrid.workflows.catalogue.temperatures import at_celsius
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest

UNKNOWN_MAKE = "unknown"

_DESCRIBED = dict.fromkeys(["station_id", "make", "channel"], pl.String)
_CHUNK_PERIODS = 24
_CONFIRMING, _CLOSE_KM = 6, 1


@dataclass(frozen=True, eq=False)
class Chosen:
    """The stations that a request's `stations` passes."""

    monitors: list[str]
    sensors: pl.DataFrame
    """station_id, make, and the `channel` of readings that do not state theirs."""

    @classmethod
    def now(cls, connection: Connection, station_filter: StationFilter | None) -> "Chosen":
        """Return the stations that pass a filter now. Refuse a filter that passes none."""

        def find() -> Chosen:
            found = (station_filter or StationFilter()).passing(connection)
            monitors = [s.station_id for s in found if not s.is_low_cost]
            sensors = [_described(s) for s in found if s.is_low_cost]
            return cls(monitors, pl.DataFrame(sensors, _DESCRIBED, orient="row"))

        asked = station_filter and station_filter.model_dump_json()
        key = "chosen", connection.engine, asked, revisions.of_readings(connection, "pm25", [])
        return memory.cached(key, find, lambda c: 100 * (len(c.monitors) + c.sensors.height))

    @classmethod
    def none(cls) -> "Chosen":
        """Return no station."""
        return cls([], pl.DataFrame(schema=_DESCRIBED))

    @cached_property
    def key(self) -> str:
        return digest(self.sensors.write_csv())

    def check_size(self, periods: int, proxies: int) -> None:
        """Refuse more values than are corrected at once."""
        if (
            count := self.sensors.height + proxies * len(self.monitors)
        ) * periods > limits.SENSOR_VALUES:
            raise Invalid(
                f"{count:,} sensors and proxies in {periods:,} periods are over the limit of "
                f"{limits.SENSOR_VALUES:,} values. Name fewer periods, or fewer `stations`.",
                cause="over_limit",
            )


def _described(sensor: stations.Station) -> tuple[str, str, str | None]:
    channel = sensor.attributes.get("channel", "").lower()
    make = sensor.attributes.get(MAKE, "").removeprefix(PROXY) or UNKNOWN_MAKE
    return sensor.station_id, make, channel if channel in purpleair.CHANNELS else None


def with_memory(periods: Sequence[Period]) -> list[Period]:
    """Return some periods, and the earlier ones that sensors' records in them draw on."""
    back = range(periods[0].traits.memory + 1) if periods else ()
    ordinals = {period.ordinal - steps for period in periods for steps in back}
    return in_order(replace(periods[0], ordinal=ordinal) for ordinal in ordinals)


def labels_read(periods: Sequence[Period]) -> list[str]:
    """Return the periods and days whose stored readings the sensors' values depend on."""
    if periods[0].length != "hour":
        return checked_readings.labels_read(tuple(periods))
    return [date.fromordinal(day).isoformat() for day in _local_days(periods)]


def _local_days(hours: Sequence[Period]) -> range:
    first, last = (hours[0].ordinal - 13) // 24, (hours[-1].ordinal + 15) // 24
    return range(first + EPOCH_DAY, last + EPOCH_DAY + 1)


def read(
    connection: Connection,
    quantity: Quantity,
    periods: Sequence[Period],
    chosen: Chosen,
    proxies: Sequence[PollutantName] = (),
) -> pl.DataFrame:
    """Return the sensors' and the proxies' rows for some periods, which are in order."""
    frames = [pl.DataFrame(schema=ROWS)]
    runs = groupby(periods, lambda period: period.ordinal // _CHUNK_PERIODS)
    for run in (list(group) for _, group in runs if chosen.sensors.height):
        revision = revisions.of_readings(connection, quantity.pollutant, labels_read(run))
        key = "sensors", connection.engine, str(quantity.quantity), chosen.key, *run, revision
        stored = partial(_of_sensors, connection, quantity, run, chosen)
        frames.append(memory.cached(key, stored, lambda rows: int(rows.estimated_size())))
    for proxy in proxies if periods else ():
        rows = Network.current(connection, Quantity(pollutant=proxy), periods, chosen.monitors).rows
        frames.append(rows.drop("period").with_columns(make=pl.lit(PROXY + proxy)))
    return pl.concat(frames, how="diagonal_relaxed").cast(ROWS)


def _of_sensors(
    connection: Connection, quantity: Quantity, periods: Sequence[Period], chosen: Chosen
) -> pl.DataFrame:
    pollutant, ids = quantity.pollutant, tuple(chosen.sensors["station_id"])
    sites = readings.sites(connection, ids)
    if periods[0].length == "hour":
        rows = _hours(connection, pollutant, periods, sites)
    else:
        rule = checked_readings.DayRule(checking="none")
        rows = checked_readings.rolled_up(connection, pollutant, periods, ids, rule)
    stated = quantity.reference_celsius
    rows = rows.with_columns(at_celsius("value", USUAL_CELSIUS if stated is None else stated))
    about = sites.stations.select("station", "station_id").join(chosen.sensors, "station_id")
    conditions = sensor_conditions.of(connection, pollutant, periods, sites)
    rows = (
        rows.drop_nulls("value")
        .select("station", "ordinal", "lon", "lat", "value")
        .join(conditions, ["station", "ordinal"], "left")
        .join(about, "station")
    )
    channel = pl.coalesce("channel", "channel_right") if pollutant == "pm25" else None
    return rows.with_columns(channel=channel).select(ROWS.names()).cast(ROWS)


def _hours(
    connection: Connection, pollutant: PollutantName, hours: Sequence[Period], sites: Sites
) -> pl.DataFrame:
    """Return station, ordinal, lon, lat, value and celsius."""
    days = _local_days(hours)
    timed = readings.in_hours(connection, pollutant, days, [h.ordinal for h in hours], sites)
    rows = timed.rename({"hour": "step"})
    ends = date.fromordinal(days[0]), date.fromordinal(days[-1])
    if ruled := [each.ruling for each in rulings.touching(connection, pollutant, ends)]:
        rows = rows.join(on_hours(ruled, rows).filter(verdict="bad"), ["station", "step"], "anti")
    site, lon, lat = sites.places_on(*(rows[n].to_numpy() for n in ("station", "day", "step")))
    return rows.with_columns(lon=lon[site], lat=lat[site], ordinal="step")


def confirming(
    connection: Connection,
    quantity: Quantity,
    network: Network,
    periods: Sequence[Period],
    chosen: Chosen,
) -> Network:
    """Return the monitors' network, in which those extremes have passed that sensors confirm.

    It takes two of the nearest sensors, or one beside the monitor, that read half as much.
    """
    ordinals = set((extremes := network.unconfirmed)["ordinal"])
    rows = read(connection, quantity, [p for p in periods if p.ordinal in ordinals], chosen)
    if rows.is_empty():
        return network
    sensors = Readings.of_rows(rows.cast({"value": pl.Float64}))
    places = Readings.of_rows(extremes, np.full(extremes.height, NO_STATION))
    near = lag.neighbours(places, sensors, _CONFIRMING)
    agrees = sensors.value[near.row] >= places.value[:, None] / 2
    votes = sum(agrees & (near.distance_km <= km) for km in (_CLOSE_KM, checks.SAME_AIR_KM))
    passed = extremes.filter(np.sum(votes, axis=1) >= 2).select(
        "station_id", "ordinal", status=pl.lit("passed"), reason=None, reading=None
    )
    passed = passed.cast({"reason": pl.String, "reading": pl.Float64})
    return Network(network.table.update(passed, ["station_id", "ordinal"], include_nulls=True))


def without_monitors(
    connection: Connection,
    quantity: Quantity,
    periods: Sequence[Period],
    chosen: Chosen,
    correction: Correction,
) -> Corrected:
    """Return the sensors of some periods, compared only with each other."""
    known = with_memory(periods)
    sensors = Instruments.of(read(connection, quantity, known, chosen), (p.ordinal for p in known))
    return correction(sensors, sensors.beside(None), periods[0].traits)


def as_stations(
    connection: Connection,
    quantity: Quantity,
    periods: Sequence[Period],
    chosen: Chosen,
    correction: Correction,
) -> Network:
    """Return the corrected sensors as a network, for a version that has no monitor at all."""
    labels = {period.ordinal: str(period) for period in periods}
    corrected = without_monitors(connection, quantity, periods, chosen, correction)
    rows, is_used = health.readings(corrected, list(labels)), pl.col("weight") > 0
    value = pl.col("value").cast(pl.Float64).round(4)
    return Network(
        rows.with_columns(
            period=pl.col("ordinal").replace_strict(labels, return_dtype=pl.String),
            value=pl.when(is_used).then(value),
            status=pl.when(is_used).then(pl.lit("passed")).otherwise(pl.lit("flagged")),
            set_aside=(~is_used).cast(pl.Int64),
            reason=pl.when(~is_used).then(
                "the sensor's health: " + pl.col("health").cast(pl.String)
            ),
            reading=pl.when(~is_used).then(value),
        ).select(*COLUMNS, "status", "set_aside", "reason", "reading")
    )
