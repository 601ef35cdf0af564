"""The monitoring network's values for periods: listed, summarised, and as SLVs."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from hazegrid.errors import Invalid, listing
from hazegrid.readers.tables.columns import column_name
from hazegrid.science.arrays import Floats
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.pollutants import POLLUTANTS, USUAL_CELSIUS, PollutantName, Quantity
from hazegrid.science.quality.checks import REASONS, Checking, Finding
from hazegrid.science.time import empty_days
from hazegrid.science.time.local_days import LocalDay
from hazegrid.science.time.periods import OF_DAYS, Length, Period, as_ranges, in_order
from hazegrid.science.time.rollup import EPOCH_DAY
from hazegrid.science.validation.metrics import NetworkStatistics, network_statistics
from hazegrid.store.database import Connection
from hazegrid.store.models import version_files
from hazegrid.store.network import readings, station_filter, stations
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.temperatures import at_celsius

COLUMNS = ["station_id", "lon", "lat", "period", "ordinal", "value"]
KEY = ["station_id", "ordinal"]

BESIDE = "beside trained stations"

_STATUS = pl.col("status")


@dataclass(frozen=True, eq=False)
class Network:
    """The stations that have any reading, a row for each station and period."""

    table: pl.DataFrame
    """`COLUMNS`; `set_aside`, a count of readings; and `status`, which is passed, unconfirmed,
    flagged, incomplete or `BESIDE`. The last three have no `value`. Where anything is left out,
    `reason` says why, and `reading` is the value of all the readings."""

    @classmethod
    def current(
        cls,
        connection: Connection,
        quantity: Quantity,
        periods: Sequence[Period],
        station_ids: Sequence[str] | None = None,
        checking: Checking = "all",
    ) -> "Network":
        """Read, check and roll up the readings of these stations, as the quantity.

        By default the stations are all but the low-cost ones.
        """
        if station_ids is None:
            station_ids = station_filter.usual_ids(connection)
        chosen = None if station_ids is None else tuple(station_ids)
        rule = checked_readings.DayRule(checking=checking)
        rows = checked_readings.rolled_up(connection, quantity.pollutant, periods, chosen, rule)
        return cls.of_checked(rows, quantity)

    @classmethod
    def of_checked(cls, rows: pl.DataFrame, quantity: Quantity) -> "Network":
        """Return the rows of `checked_readings.rolled_up`, in their order, as the quantity."""
        status = (
            pl.when(pl.col("flag").is_not_null())
            .then(pl.lit("flagged"))
            .when(pl.col("value").is_null())
            .then(pl.lit("incomplete"))
            .when("unconfirmed")
            .then(pl.lit("unconfirmed"))
            .otherwise(pl.lit("passed"))
        )
        stated = quantity.reference_celsius
        celsius = USUAL_CELSIUS if stated is None else stated
        rows = rows.with_columns(at_celsius(name, celsius) for name in ("value", "stored"))
        set_aside = (pl.col("flagged") + pl.col("ruled_bad")).cast(pl.Int64)
        reason = pl.coalesce(
            "flag",
            pl.when("unconfirmed").then(pl.lit(REASONS[Finding.UNCONFIRMED])),
            pl.when(set_aside > 0).then("some of its readings: " + pl.col("cause")),
        )
        about = {"reason": reason, "reading": pl.when(reason.is_not_null()).then("stored")}
        return cls(rows.select(*COLUMNS, status=status, set_aside=set_aside, **about))

    def of(self, periods: Sequence[Period]) -> "Network":
        """Return the readings of some periods."""
        if len(periods) == 1:
            return self._by_period.get(periods[0].ordinal) or Network(self.table.clear())
        return Network(self.table.filter(pl.col("ordinal").is_in([p.ordinal for p in periods])))

    @cached_property
    def _by_period(self) -> dict[int, "Network"]:
        return {rows["ordinal"][0]: Network(rows) for rows in self.table.partition_by("ordinal")}

    def filled_in(self, day: Period) -> "Network":
        """Return for an empty day each station's weighted mean of its values on the days around."""
        away = pl.col("ordinal") - day.ordinal
        near = Network(self.table.filter(away.abs().is_between(1, empty_days.REACH)))
        return near.averaged(day, empty_days.weights(near.rows.select(away).to_series().to_numpy()))

    def averaged(self, period: Period, weight: Floats | float = 1.0) -> "Network":
        """Return each station's mean over all the `rows`, as its value for another period."""
        mean = (pl.col("value").dot("weight") / pl.sum("weight")).round(8)
        by_station = self.rows.with_columns(weight=weight).group_by("station_id")
        means = by_station.agg(pl.last("lon", "lat"), mean).sort("station_id")
        when = {"period": pl.lit(str(period)), "ordinal": pl.lit(period.ordinal, pl.Int64)}
        return Network(version_files.as_passed(means.with_columns(**when).select(COLUMNS)))

    def counted_in(self, day: LocalDay) -> "Network":
        """Return those of its hours that make up the stations' values for a day.

        If no station has enough of them, it returns all.
        """
        rows = self.table.filter(_STATUS == "passed")
        _, first, station = np.unique(rows["station_id"], return_index=True, return_inverse=True)
        hour = np.searchsorted(day.hours, rows["ordinal"])
        values = np.full((len(first), len(day.hours)), np.nan)
        values[station, hour] = rows["value"]
        clocks = day.clocks_at(unit_vectors(rows["lon"], rows["lat"])[first])
        counted = day.counted(clocks, day.hours, values)[station, hour]
        return Network(rows.filter(counted)) if counted.any() else self

    def only(self, station_ids: Sequence[str]) -> "Network":
        """Return the readings of some stations."""
        return Network(self.table.filter(pl.col("station_id").is_in(station_ids)))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The values that models are fitted to and given."""
        return self.table.filter(_STATUS == "passed").select(COLUMNS)

    @cached_property
    def reporting(self) -> dict[int, int]:
        """How many stations have such a value, by the period's ordinal."""
        return dict(self.rows["ordinal"].value_counts().iter_rows())

    @cached_property
    def unconfirmed(self) -> pl.DataFrame:
        return self.table.filter(_STATUS == "unconfirmed").select(COLUMNS)

    @cached_property
    def kept(self) -> pl.DataFrame:
        """Every value that was not set aside, and whether it is `unconfirmed`."""
        return self.table.drop_nulls("value").select(*COLUMNS, unconfirmed=_STATUS == "unconfirmed")

    @property
    def left_out(self) -> Counter[str]:
        """How many readings are flagged, and how many values are unconfirmed or `BESIDE`."""
        counts = {status: _STATUS.eq(status).sum() for status in ("unconfirmed", BESIDE)}
        return Counter(self.table.select(flagged=pl.sum("set_aside"), **counts).row(0, named=True))

    @cached_property
    def checked_station_ids(self) -> list[str]:
        """The stations that the quality checks compared."""
        return self.table["station_id"].unique().sort().to_list()

    @property
    def nbytes(self) -> int:
        """In bytes, with the arrays and search trees that are made of it."""
        return 4 * int(self.table.estimated_size())

    @cached_property
    def station_ids(self) -> list[str]:
        """Sorted. `readings` numbers the stations by it, whatever order they were stored in."""
        return self.rows["station_id"].unique().sort().to_list()

    @cached_property
    def readings(self) -> Readings:
        return Readings.of_rows(self.rows)

    @cached_property
    def digest(self) -> str:
        return version_files.values_digest(self.table)

    def statistics(self, periods: Sequence[Period]) -> list[NetworkStatistics]:
        """Summarise each period's unflagged readings."""
        return statistics(self.kept, periods)


def usual_quantity(
    connection: Connection,
    pollutant: PollutantName,
    periods: Sequence[Period],
    station_ids: Sequence[str] | None = None,
) -> Quantity:
    """Return the pollutant at the reference temperature that most of the monitors' values have.

    If there are none, the sensors among `station_ids` decide.
    """
    if not POLLUTANTS[pollutant].is_gas:
        return Quantity(pollutant=pollutant)
    read = partial(checked_readings.by_kind, connection, pollutant, periods, station_ids)
    if (rows := read(low_cost=False)).is_empty() and station_ids:
        rows = read(low_cost=True)
    commonest = rows.drop_nulls("value").select(pl.col("celsius").mode().max()).item()
    return Quantity(pollutant=pollutant, reference_celsius=commonest)


def statistics(rows: pl.DataFrame, periods: Sequence[Period]) -> list[NetworkStatistics]:
    """Summarise each period's values, of rows that have `ordinal` and `value`."""
    values = rows.select("ordinal", "value").partition_by("ordinal", as_dict=True)
    return [
        network_statistics(str(p), values.get((p.ordinal,), rows.clear())["value"].to_numpy())
        for p in periods
    ]


def recorded_periods(
    connection: Connection,
    pollutant: PollutantName,
    length: Length,
    december_before: bool,
    since: Period | None = None,
) -> list[Period]:
    """Return the periods of a length in which there is any reading, in order.

    Of hours, it returns all from the first to the last that are near a day with a reading.
    `since` is the earliest that is wanted.
    """
    labels = readings.labels(connection, pollutant)
    if length != "hour":
        periods = periods_holding(labels, length, december_before)
        return [period for period in periods if not since or period.ordinal >= since.ordinal]
    timed = readings.timed_hours(connection, pollutant)
    timed = range(max(timed.start, since.ordinal), timed.stop) if since else timed
    days = (day.ordinal - EPOCH_DAY for day in periods_holding(labels, "day", december_before))
    spans = (range(max(24 * day - 14, timed.start), min(24 * day + 36, timed.stop)) for day in days)
    near = set().union(*spans)
    return [Period("hour", hour, december_before) for hour in sorted(near)]


def utc_offset(
    connection: Connection, pollutant: PollutantName, hours: Sequence[Period], network: Network
) -> int:
    """Return the hours by which most of a network's clocks are ahead of UTC, in winter.

    The local days of its readings show that. Without a midnight among them, the sun decides.
    """
    days = hours[0].shifted(-24).first, hours[-1].shifted(24).first
    sites = readings.sites(connection, network.checked_station_ids)
    least, most = readings.utc_offset_bounds(connection, pollutant, days, sites)
    solar = float(np.median(sites.stations["lon"].to_numpy())) / 15
    return math.ceil(min(max(round(solar), least), most))


def attribute(connection: Connection, ids: Sequence[str], name: str, which: str) -> dict[str, str]:
    """Return an attribute's values by station id. Refuse it if no such station has it."""
    named, column = stations.find(connection, stations.Filter(station_ids=ids)), column_name(name)
    if values := {s.station_id: s.attributes[column] for s in named if column in s.attributes}:
        return values
    known = listing(sorted({key for station in named for key in station.attributes}), 40)
    raise Invalid(f"No {which} has the attribute {name!r}. They have: {known}.")


def periods_holding(labels: Sequence[str], length: Length, december_before: bool) -> list[Period]:
    """Return the periods of a length that hold any of the labelled ones, in order."""
    given = (Period.parse(label, december_before) for label in labels)
    if length == "hour":
        return in_order(period for period in given if period.length == "hour")
    days = {p.last for p in given if p.length in OF_DAYS[: OF_DAYS.index(length) + 1]}
    return in_order(Period.containing(day, length, december_before) for day in days)


def require_readings(
    connection: Connection,
    quantity: Quantity,
    network: Network,
    periods: Sequence[Period],
    optional: Collection[Period] = (),
    is_usual: bool = True,
) -> Network:
    """Return a network, provided that it has a value in each period but the optional ones."""
    present = set(network.rows["ordinal"].unique())
    empty = [period for period in periods if period.ordinal not in present]
    if empty := [period for period in empty if not present or period not in optional]:
        length, december_before = periods[0].length, periods[0].december_before
        usable = [period for period in periods if period.ordinal in present]
        others = usable or [
            p
            for p in recorded_periods(connection, quantity.pollutant, length, december_before)
            if p not in empty
        ]
        if set_aside := network.of(empty).table["set_aside"].sum():
            raise Invalid(
                f"No value is left for {listing(as_ranges(empty))}: {set_aside:,} readings are "
                "flagged or ruled bad. GET /v1/flags says why, and an admin can rule them good."
            )
        hint = station_filter.low_cost_hint(connection) if is_usual else ""
        raise Invalid(
            f"There is no data for {listing(as_ranges(empty))}: no station has a value of "
            f"{quantity.label}, or enough readings for one. "
            f"Periods with readings: {listing(as_ranges(others), 40)}.{hint}"
        )
    return network
