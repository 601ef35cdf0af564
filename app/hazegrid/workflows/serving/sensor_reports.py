"""Each sensor's correction, error and health, and its corrected readings."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import polars as pl
from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.sensors import health
from hazegrid.science.sensors.correction import Corrected
from hazegrid.science.sensors.health import Health, Method
from hazegrid.science.sensors.instruments import PROXY
from hazegrid.science.time.periods import Period, expand
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.workflows.catalogue import sensors
from hazegrid.workflows.catalogue.network import recorded_periods
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import current_sensors
from hazegrid.workflows.serving.age import LATEST, written_out
from hazegrid.workflows.serving.loading import Version

_AT_ONCE = 500


class Sensor(BaseModel):
    """A sensor, or a station's proxy, in some periods. Concentrations are in µg/m³."""

    station_id: str
    make: str | None = Field(description="Null for a proxy")
    proxy: PollutantName | None = Field(description="The pollutant that it measures, for a proxy")
    lon: float
    lat: float
    last_period: str = Field(description="Of its readings among the periods")
    health: Health = Field(description="At that reading")
    weight: float = Field(description="At that reading: from 1, a full say, to 0")
    correction: Method = Field(
        description="Of that reading. `epa` is for PurpleAir, where no monitor is in reach."
    )
    readings: int
    set_aside: int = Field(description="The readings that had no weight")
    fault: Health | None = Field(description="Its commonest health in those")
    mean_weight: float
    reported_mean: float
    corrected_mean: float
    factor: float | None = Field(description="The corrected mean over the reported one")
    error: float | None = Field(description="The RMS difference from its neighbours, as corrected")


def corrected_readings(connection: Connection, version: Version, asked: str | None) -> pl.DataFrame:
    """Return a row for each reading of the version's sensors and proxies, as they are now."""
    manifest = version.manifest
    if not manifest.sensors:
        raise Invalid(
            f"{manifest.reference} corrects no sensors. Train with `stations` as "
            '{"low_cost": true}, or with `proxies`.'
        )
    periods = _periods(connection, version, asked)
    version.chosen(connection).check_size(len(periods), len(manifest.proxies))

    def compute() -> pl.DataFrame:
        parts = _corrected(connection, version, periods)
        rows = pl.concat(health.readings(each, [p.ordinal for p in run]) for run, each in parts)
        labels, make = {period.ordinal: str(period) for period in periods}, pl.col("make")
        return rows.select(
            "station_id",
            make=pl.when(~make.str.starts_with(PROXY)).then(make),
            proxy=pl.when(make.str.starts_with(PROXY)).then(make.str.strip_prefix(PROXY)),
            lon="lon",
            lat="lat",
            period=pl.col("ordinal").replace_strict(labels, return_dtype=pl.String),
            reported="reported",
            **{manifest.pollutant: "value"},
            **{name: name for name in ("expected", "weight", "health", "correction")},
        )

    key = "corrected sensors", version, tuple(periods), revisions.current(connection, "readings")
    return memory.cached(key, compute, lambda rows: 100 * rows.height)


def summaries(rows: pl.DataFrame, pollutant: PollutantName) -> pl.DataFrame:
    """Return the fields of a `Sensor` for each one among `corrected_readings`."""
    is_aside, value = pl.col("weight") == 0, pl.col(pollutant)
    by_sensor = rows.group_by("station_id", "make", "proxy").agg(
        pl.last("lon", "lat", "health", "weight", "correction"),
        last_period=pl.last("period"),
        readings=pl.len(),
        set_aside=is_aside.sum(),
        fault=pl.col("health").filter(is_aside).mode().max(),
        mean_weight=pl.mean("weight"),
        reported_mean=pl.mean("reported"),
        corrected_mean=value.mean(),
        factor=pl.when(pl.mean("reported") > 0).then(value.mean() / pl.mean("reported")),
        error=((value - pl.col("expected")) ** 2).mean().sqrt(),
    )
    rounded = pl.col(pl.Float32).cast(pl.Float64).round(3)
    return by_sensor.with_columns(rounded).sort("station_id", "proxy")


def _periods(connection: Connection, version: Version, text: str | None) -> list[Period]:
    """Return the periods asked for. `latest` is the newest with any reading, however few."""
    if not text:
        return version.periods_read
    manifest, last = version.manifest, version.periods_read[-1]
    if LATEST.search(text):
        about = manifest.pollutant, last.length, last.december_before
        newest = [last, *recorded_periods(connection, *about, last)][-1]
        text = written_out(text, newest)
    periods = expand(text.split(","), manifest.december_before)
    if periods[0].length != last.length:
        if last.length == "day" and periods[0].traits.has_many_days:
            return [day for period in periods for day in period.each_day]
        raise Invalid(
            f"{manifest.reference} corrects {last.length}s, so name those, as in "
            f"{version.periods_read[0]}..{last}."
        )
    return periods


def _corrected(
    connection: Connection, version: Version, periods: Sequence[Period]
) -> Iterator[tuple[Sequence[Period], Corrected]]:
    model, trained = version.manifest.sensors, version.trained_layers
    assert model
    for (is_trained, _), group in groupby(
        periods, lambda p: (p.ordinal in trained, p.ordinal // _AT_ONCE)
    ):
        run = list(group)
        if is_trained:
            source = current_sensors.of_trained(connection, version, with_new=True)
        else:
            source = current_sensors.of_others(connection, version, run, with_new=True)
        if source:
            yield run, source.corrected(model, run)[0]
        else:
            chosen = version.chosen(connection)
            yield run, sensors.without_monitors(connection, version.manifest, run, chosen, model)
