"""Stored readings as CSV or Parquet, in a form that an import reads again unchanged."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from hazegrid import limits, requester
from hazegrid.readers.stations import TIMEZONE
from hazegrid.readers.time.times import offset_name
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.quality import rulings as ruling_rules
from hazegrid.science.quality.rulings import Span
from hazegrid.science.time.periods import OF_DAYS, Period, in_order
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.network import readings, rulings, stations, stored_readings
from hazegrid.store.storage import Storage
from hazegrid.workflows.runtime.spreadsheets import without_formulas

_STATION_DAYS_AT_ONCE = 20_000


@dataclass(frozen=True)
class ReadingExport:
    """The readings that lie inside some periods, as they were given. No mean is made of them."""

    storage: Storage
    pollutant: PollutantName
    station_ids: list[str] | None
    labels: list[Period]
    """The periods that have a given value, and the days that may have a timed reading."""
    hours: list[int]
    """The ordinals of the hours, if hours were asked for."""

    @classmethod
    def of(
        cls,
        storage: Storage,
        pollutant: PollutantName,
        periods: Sequence[Period],
        station_id: str | None,
    ) -> "ReadingExport":
        """Find what there is to export; without periods, all."""
        ids, span = None if station_id is None else [station_id], periods and Span.of(*periods)
        with storage.database.reading() as connection:
            key = None if station_id is None else stations.get(connection, station_id).station
            texts = readings.labels(connection, pollutant, key)
            count = readings.sites(connection, ids).stations.height
        labels = [Period.parse(text, storage.settings.december_before) for text in texts]
        hours = [period.ordinal for period in periods if period.length == "hour"]
        if span and hours:
            first, last = span.ends
            labels = [p for p in labels if p.length == "day" and first <= p.first <= last]
        elif span:
            labels = [period for period in labels if period.days <= span.days]
        what, remedy = "stations times days", "Ask for one station, or for fewer periods."
        requester.check_public(count * len(labels), limits.PUBLIC_STATION_DAYS, what, remedy)
        return cls(storage, pollutant, ids, labels, hours)

    def as_csv(self) -> Iterator[bytes]:
        """Yield the pieces of a CSV file that is safe to open in a spreadsheet."""
        for number, rows in enumerate(self._tables()):
            text = without_formulas(rows).write_csv(
                include_header=not number, float_scientific=False
            )
            yield text.encode()

    def as_parquet(self) -> Iterator[bytes]:
        """Yield the pieces of a Parquet file."""
        from pyarrow import parquet  # it would slow every start

        tables, sink = self._tables(), io.BytesIO()
        with parquet.ParquetWriter(sink, next(tables).to_arrow().schema) as writer:
            for rows in tables:
                writer.write_table(rows.to_arrow())
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
        yield sink.getvalue()

    def _tables(self) -> Iterator[pl.DataFrame]:
        """Yield a table without rows, and then the readings in order."""
        with self.storage.database.reading() as connection:
            found = stations.find(connection, stations.Filter(station_ids=self.station_ids))
            rows = [(s.station, s.station_id, s.lon, s.attributes.get(TIMEZONE)) for s in found]
            schema = {"station": int, "station_id": str, "lon": float, "timezone": str}
            sites = pl.DataFrame(rows, schema, orient="row")
            yield self._table(connection, sites, [])
            size = max(_STATION_DAYS_AT_ONCE // max(sites.height, 1), 1)
            for length in OF_DAYS:
                periods = in_order(period for period in self.labels if period.length == length)
                for start in range(0, len(periods), size):
                    yield self._table(connection, sites, periods[start : start + size])

    def _table(
        self, connection: Connection, sites: pl.DataFrame, periods: list[Period]
    ) -> pl.DataFrame:
        pollutant, keys = self.pollutant, sites["station"].to_list()
        ruled = [each.ruling for each in rulings.touching(connection, pollutant, None)]
        given = stored_readings.given(connection, pollutant, [] if self.hours else periods, keys)
        steps = [(str(period), period.ordinal) for period in periods]
        given = given.join(
            pl.DataFrame(steps, {"period": str, "step": int}, orient="row"), "period"
        )
        days = [period.first for period in periods if period.length == "day"]
        timed = stored_readings.timed(connection, pollutant, days, keys).rename({"hour": "step"})
        timed = timed.filter(pl.col("step").is_in(self.hours)) if self.hours else timed
        key, hours = ["station", "step"], timed.select("station", "step", "day").unique()
        given = given.join(ruling_rules.on_periods(ruled, periods), on=key, how="left")
        timed = timed.join(ruling_rules.on_hours(ruled, hours), on=key, how="left")
        both = (
            given.join(sites.drop("timezone"), on="station"),
            _zoned(timed.join(sites, "station")),
        )
        further = [pl.col("celsius").alias("reference_celsius")] * POLLUTANTS[pollutant].is_gas
        if revisions.has_conditions(connection, pollutant):
            further += [pl.col("humidity"), pl.col("temperature")]
        return (
            pl.concat(both, how="diagonal_relaxed")
            .sort("step", "station_id", "instant")
            .select(
                "station_id",
                "period",
                pl.from_epoch("instant").dt.strftime("%Y-%m-%dT%H:%M:%SZ").alias("time"),
                pl.col("timezone").str.replace("^[+-]", "UTC$0"),  # or it looks like a formula
                pl.col("value").alias(pollutant),
                pl.lit("ug/m3").alias("unit"),
                *further,
                ruled_bad=pl.col("verdict").eq_missing("bad"),
            )
        )


def _zoned(timed: pl.DataFrame) -> pl.DataFrame:
    """Give each reading of a station without a zone an offset that keeps its local day and hour."""
    instant, day = pl.col("instant"), ["station", "day"]
    is_split = (instant // 3600 != pl.col("step")).any() | (instant % 3600 == 1800).all()
    half = is_split.over("station") / 2
    least = ((pl.col("midnight") - instant) / 3600 - half).ceil()
    timed = timed.with_columns(half=half, least=least, most=least + 23)
    usual = pl.min_horizontal((pl.col("lon") / 15).round(), pl.min("most").over(day))
    usual = pl.max_horizontal(usual, pl.max("least").over(day))
    hours = pl.min_horizontal(pl.coalesce(pl.col("least") + pl.col("hour_of_day"), usual), "most")
    timed = timed.with_columns(offset=hours + pl.col("half"))
    names = [(each, offset_name(each)) for each in timed["offset"].unique()]
    timed = timed.join(pl.DataFrame(names, {"offset": float, "name": str}, orient="row"), "offset")
    return timed.with_columns(pl.coalesce("timezone", "name"))
