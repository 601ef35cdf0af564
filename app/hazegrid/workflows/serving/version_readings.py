"""The readings that a version answers from: as trained, or with what has changed since.

The trained ones stay compressed, and a question reads only the periods that it needs.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np
import polars as pl

from hazegrid.science.inputs.samples import NO_STATION, Readings
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.time.periods import Period
from hazegrid.workflows.catalogue.network import COLUMNS, KEY, Network
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest

_BLOCK_PERIODS = 32
_STATUS, _PLACE = pl.col("status"), ["station_id", "lon", "lat"]
_IS_PASSED = _STATUS == "passed"
_OF_CORRECTIONS = "counts", "old_lon", "old_lat"
"""Of a correction: whether it changes a value that estimates use, and where a passed one was."""


@dataclass(frozen=True, eq=False)
class TrainedTable:
    """A version's file of readings, with what every question needs to know of it."""

    parquet: bytes
    pollutant: PollutantName
    key: str
    """Its key in the cache."""
    digest: str
    """As `Network.digest`."""
    ordinals: frozenset[int]
    """Of the periods that it was trained on, and of those that it skipped."""

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.parquet).rename({self.pollutant: "value"})

    def rows(self, ordinals: Sequence[int]) -> pl.DataFrame:
        """Return the rows of a `Network`, for some periods."""
        within = pl.col("ordinal").is_between(min(ordinals, default=1), max(ordinals, default=0))
        return self.scan().filter(within, pl.col("ordinal").is_in(ordinals)).collect()

    @cached_property
    def places(self) -> pl.DataFrame:
        """Each station's places, and whether any value there `passed`, was `kept` or was whole."""
        any_row = {"passed": _IS_PASSED, "kept": pl.col("value").is_not_null()}
        any_row["whole"] = _STATUS != "incomplete"
        places = self.scan().group_by(_PLACE).agg(**{n: e.any() for n, e in any_row.items()})
        return places.collect(engine="streaming").sort(_PLACE)

    @cached_property
    def reporting(self) -> dict[int, int]:
        counts = self.scan().filter(_IS_PASSED).group_by("ordinal").len()
        return dict(counts.collect(engine="streaming").iter_rows())

    @cached_property
    def checked_station_ids(self) -> list[str]:
        """The stations that the quality checks compared."""
        return _ids(self.places)

    @cached_property
    def members(self) -> list[str]:
        """The stations that had readings enough for a value, even if it was set aside."""
        return _ids(self.places.filter("whole"))

    @cached_property
    def station_ids(self) -> list[str]:
        """The stations that were fitted, in the order of their numbers."""
        return _ids(self.places.filter("passed"))


def _ids(rows: pl.DataFrame) -> list[str]:
    return rows["station_id"].unique().sort().to_list()


@dataclass(frozen=True, eq=False)
class TrainedReadings:
    """The checked readings of the trained range."""

    table: TrainedTable
    corrections: pl.DataFrame | None = None
    """The rows that take the place of trained ones, or are new. One that has gone is incomplete."""

    def corrected(self, periods: Sequence[Period], now: Network) -> "TrainedReadings":
        """Return these readings, with those of some periods as they are now."""
        ordinals = [period.ordinal for period in periods]
        then = self.table.rows(ordinals).filter(pl.col("station_id").is_in(self.table.members))
        found = [_differences(then, now.table)]
        if self.corrections is not None:
            found.append(self.corrections.remove(pl.col("ordinal").is_in(ordinals)))
        return self._with(pl.concat(found).sort("ordinal", "station_id"))

    @cached_property
    def of_trained_stations(self) -> "TrainedReadings":
        """These readings without those of the stations that are new since the training."""
        if self.corrections is None:
            return self
        return self._with(self.corrections.filter(pl.col("station_id").is_in(self.table.members)))

    def _with(self, corrections: pl.DataFrame) -> "TrainedReadings":
        return TrainedReadings(self.table, corrections if corrections.height else None)

    @cached_property
    def key(self) -> object:
        """Its key in the cache. Unlike the `digest`, it also changes with what is left out."""
        return self.table.key, self.corrections is not None and digest(self.corrections.write_csv())

    def of(self, periods: Sequence[Period]) -> Network:
        """Return the readings of some periods, which are in order."""
        if len(periods) == 1:  # they are mostly asked for one after another
            first = periods[0].ordinal // _BLOCK_PERIODS * _BLOCK_PERIODS
            read = partial(self._read, list(range(first, first + _BLOCK_PERIODS)))
            return memory.cached((self.key, first), read, lambda block: block.nbytes).of(periods)
        if 0 < len(periods) < _BLOCK_PERIODS:
            return Network(pl.concat(self.of([each]).table for each in periods))
        return self._read([each.ordinal for each in periods])

    def _read(self, ordinals: list[int]) -> Network:
        rows = self.table.rows(ordinals)
        if self.corrections is None:
            return Network(rows)
        new = self.corrections.filter(pl.col("ordinal").is_in(ordinals)).drop(_OF_CORRECTIONS)
        return Network(pl.concat([rows.join(new, KEY, "anti"), new]).sort("ordinal", "station_id"))

    @cached_property
    def reporting(self) -> Counter[int]:
        """How many stations have a value that passed, by the period's ordinal."""
        counts = Counter(self.table.reporting)
        if self.corrections is not None:
            gained = _IS_PASSED.cast(int).sum() - pl.col("old_lon").count().cast(int)
            counts.update(dict(self.corrections.group_by("ordinal").agg(gained).iter_rows()))
        return +counts

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The corrections that change a value of a trained period."""
        if self.corrections is None:
            return pl.DataFrame()
        is_trained = pl.col("ordinal").is_in(list(self.table.reporting))
        return self.corrections.filter("counts", is_trained)

    @cached_property
    def digest(self) -> str:
        """A hash of the values of all the trained periods."""
        if self.changes.is_empty():
            return self.table.digest
        changed = self.changes.select(*COLUMNS, "status").write_csv(float_precision=8)
        return digest([self.table.digest, changed])

    def numbered(self, rows: pl.DataFrame, among: pl.DataFrame | None = None) -> Readings:
        """Return rows as arrays. A fitted station has the same number in every period.

        The others are numbered as they are `among` the rows of a prepared model.
        """
        ids = self.table.station_ids
        for later in (self.changes, rows if among is None else among):
            ids = [*ids, *sorted(set(_ids(later)).difference(ids))] if later.height else ids
        numbers = rows["station_id"].replace_strict(ids, range(len(ids)), default=NO_STATION)
        return Readings.of_rows(rows, np.array(numbers, int))

    @property
    def changed_values(self) -> Readings:
        """The `changes` for a kind's `history`: a NaN for each old value, then the new."""
        old = self.changes.drop_nulls("old_lon")
        gone = old.with_columns(lon="old_lon", lat="old_lat", value=math.nan)
        return self.numbered(pl.concat([gone, self.changes.filter(_IS_PASSED)]))

    @property
    def nbytes(self) -> int:
        return 0 if self.corrections is None else 3 * int(self.corrections.estimated_size())


@dataclass(frozen=True, eq=False)
class WiderReadings:
    """The readings of the trained range, and those of some periods outside it."""

    trained: TrainedReadings
    others: Network
    key: object

    def of(self, periods: Sequence[Period]) -> Network:
        """Return the readings of some periods, which are in order."""
        runs = groupby(periods, lambda period: period.ordinal in self.trained.table.ordinals)
        found = [(self.trained if inside else self.others).of(list(run)) for inside, run in runs]
        if len(found) == 1:
            return found[0]
        return Network(pl.concat([self.others.table.clear(), *(each.table for each in found)]))

    @cached_property
    def reporting(self) -> Counter[int]:
        return self.trained.reporting + Counter(self.others.reporting)

    @property
    def nbytes(self) -> int:
        return self.others.nbytes


VersionReadings = TrainedReadings | WiderReadings


def _differences(then: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """Return the corrections that turn one network's table into another."""
    both = now.join(then, KEY, "full", coalesce=True, suffix="_then")
    both = both.with_columns(
        *(pl.coalesce(name, f"{name}_then") for name in ("lon", "lat", "period")),
        _STATUS.fill_null("incomplete"),
        pl.col("set_aside").fill_null(0),
    )

    def differs(*names: str) -> pl.Expr:
        pairs = ((pl.col(n), pl.col(f"{n}_then"), now.schema[n].is_float()) for n in names)
        return pl.any_horizontal(
            a.round(8).ne_missing(b.round(8)) if is_float else a.ne_missing(b)
            for a, b, is_float in pairs
        )

    has_value = pl.col("value").is_not_null() | pl.col("value_then").is_not_null()
    was_passed = pl.col("status_then") == "passed"
    return both.filter(differs(*now.drop(KEY).columns)).select(
        *now.columns,
        counts=has_value & differs("value", "status", "lon", "lat"),
        old_lon=pl.when(was_passed).then("lon_then"),
        old_lat=pl.when(was_passed).then("lat_then"),
    )
