"""Instants in a cohort's tables. Each stands for its local day at the person's address."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time

import polars as pl

from hazegrid.errors import Message
from hazegrid.readers.tables.records import LINE
from hazegrid.readers.tables.table import Table
from hazegrid.readers.time import times

_PERSON = pl.col("id").str.normalize("NFC").alias("person")
_HAS_PLACE = pl.col("lon").is_finite() & pl.col("lat").is_finite()
_HAS_PLACE &= (pl.col("lon") != 0) | (pl.col("lat") != 0)
_MIDNIGHTS = Message(
    "is a midnight like all the column's times, so it may be a date. But it is an instant of "
    "another day at the address. For dates, remove the times, or give their own zone as "
    "`timezone`, such as UTC. For instants, give the addresses' zone."
)


@dataclass(frozen=True)
class LocalDays:
    """Finds the time zone of each row of a table, and with it the day of the row's instant."""

    zone: str | None
    """The one that the request gives for all rows."""
    stays: pl.DataFrame | None = None
    """`id`, `lon`, `lat` and the `first` day. Without them, each row has its own place."""

    def written_in(self, table: Table, column: str, order: times.DateOrder | None) -> pl.Series:
        """Return a column's texts, with a date in the place of each time that has a zone."""
        texts = table.rows[column]
        if not texts.str.contains("..", literal=True).any():
            return self._dates(table, texts, order)
        ends = texts.str.splitn("..", 2).struct.unnest()
        dates = (pl.lit(self._dates(table, end.alias(column), order)) for end in ends)
        joined = pl.concat_str(dates, separator="..", ignore_nulls=True).replace("", None)
        return pl.select(joined).to_series()

    def _dates(self, table: Table, texts: pl.Series, order: times.DateOrder | None) -> pl.Series:
        if not (instants := _instants(texts, order)):
            return texts
        rows = table.rows.with_columns(text=texts)
        rows = rows.with_columns(zone=pl.lit(self.zone or self._zones(rows, instants)))
        pairs = rows.filter(pl.col("text").is_in(list(instants))).select("text", "zone").unique()
        days = [instants[text].astimezone(times.zone(zone)).date() for text, zone in pairs.rows()]
        pairs = pairs.with_columns(day=pl.Series(days))
        day = rows.join(pairs, on=["text", "zone"], how="left", maintain_order="left")["day"]
        if not self.zone and all(each.time() == time() for each in instants.values()):
            written = {text: each.date() for text, each in instants.items()}
            moved = day != texts.replace_strict(written, default=None)
            table.refuse(moved, texts.name, _MIDNIGHTS)
        return day.cast(pl.String).fill_null(texts).alias(texts.name)

    def _zones(self, rows: pl.DataFrame, instants: dict[str, datetime]) -> pl.Series:
        """A row without a place has the zone of the person's other addresses, or else UTC."""
        if self.stays is None:
            zone = pl.col("zone").forward_fill().backward_fill().over("person")
            return _with_zones(rows).with_columns(_PERSON).select(zone)["zone"].fill_null("UTC")
        stays = _with_zones(self.stays).drop_nulls("zone").select(_PERSON, "first", "zone")
        # The first address also holds for the days before it.
        first = pl.when(pl.col("first") > pl.min("first").over("person")).then("first")
        stays = stays.with_columns(first=first.otherwise(0)).sort("first")
        days = {text: each.astimezone(UTC).toordinal() for text, each in instants.items()}
        asked = rows.select(_PERSON, first=pl.col("text").replace_strict(days, default=0))
        found = asked.with_row_index(LINE).sort("first")
        found = found.join_asof(stays, on="first", by="person", check_sortedness=False)
        return found.sort(LINE)["zone"].fill_null("UTC")


def _instants(texts: pl.Series, order: times.DateOrder | None) -> dict[str, datetime]:
    instants = {}
    for text in texts.drop_nulls().unique():
        with suppress(ValueError):  # it is refused later, with its line
            if isinstance(when := times.parse(text, order), datetime) and when.tzinfo:
                instants[text] = when
    return instants


def _with_zones(rows: pl.DataFrame) -> pl.DataFrame:
    places = rows.filter(_HAS_PLACE).select("lon", "lat").unique()
    zones = pl.Series(
        "zone", [times.zone_name_at(*place) for place in places.iter_rows()], pl.String
    )
    return rows.join(places.with_columns(zones), ["lon", "lat"], "left", maintain_order="left")
