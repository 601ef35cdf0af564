"""A cohort: who lived where, and when."""

from itertools import groupby
from pathlib import Path

import polars as pl

from hazegrid import limits
from hazegrid.errors import Invalid, TooLarge
from hazegrid.readers import times
from hazegrid.readers.records import LINE
from hazegrid.readers.stations import PLACE, coordinates
from hazegrid.readers.tables import Columns, Table, TableOptions, read_tables, within
from hazegrid.science.periods import Period, expand

_COLUMNS = Columns(
    {
        "id": ["person_id", "participant_id", "subject_id", "person", "participant", "subject"],
        **PLACE,
        "period": ["year", "date"],
        "start": ["start_date", "from", "date_from"],
        "end": ["end_date", "to", "date_to"],
    },
    [["id"], ["lon"], ["lat"], ["period", "start"]],
)


class CohortOptions(TableOptions):
    date_order: times.DateOrder | None = None


def read_cohort(path: Path, options: CohortOptions, december_before: bool) -> pl.DataFrame:
    """id, lon, lat, and the `first` and `last` day as ordinals. A stay without a place has NaN."""
    frames = []
    for table in read_tables(path, [_COLUMNS.mapped(options.columns)], options.encoding):
        with within(table.name):
            frames.append(_stays(table, options, december_before))
        if sum(map(len, frames)) > limits.COHORT_ROWS:
            raise TooLarge(
                f"The cohort is over the limit of {limits.COHORT_ROWS:,} rows. Split it."
            )
    rows = pl.concat(frames).with_row_index().sort("id", "first")
    following = pl.when(pl.col("id") == pl.col("id").shift(-1)).then(pl.col("first").shift(-1))
    # The day of a move is often given for both addresses. It counts for the new one.
    moved = (pl.col("last") == following) & (pl.col("first") < following)
    rows = rows.with_columns(last=pl.col("last") - moved.fill_null(False).cast(pl.Int64))
    fault = "has another row for some of these days. Give each day one address."
    Table(rows).refuse(pl.col("last") >= following, "id", fault)
    return rows.sort("index").select("id", "lon", "lat", "first", "last")


def _stays(table: Table, options: CohortOptions, december_before: bool) -> pl.DataFrame:
    table.refuse(pl.col("id").is_null(), "id", "is empty.")
    lon, lat = coordinates(table, options.decimal)
    absent = {
        name: pl.lit(None, pl.String)
        for name in ("period", "start", "end")
        if name not in table.rows
    }
    rows = table.rows.with_columns(
        **absent, lon=lon.fill_null(float("nan")), lat=lat.fill_null(float("nan"))
    )
    table, ranged = (
        table.with_rows(rows),
        pl.col("start").is_not_null() | pl.col("end").is_not_null(),
    )
    for name in ("start", "end"):
        table.refuse(
            pl.col(name).is_null() & (ranged | pl.col("period").is_null()),
            name,
            "is empty, and a row needs both ends or a period.",
        )
    texts = pl.concat([rows["period"], rows["start"], rows["end"]]).drop_nulls().unique()
    order = times.evident_order(texts) or options.date_order

    def spans(column: str, part: pl.DataFrame) -> pl.DataFrame:
        found = []
        for text in part[column].unique(maintain_order=True):
            try:
                found += [(text, *span) for span in _runs(text, order, december_before)]
            except ValueError as error:
                table.refuse(
                    pl.col(column) == text,
                    column,
                    "is no range of periods." if isinstance(error, Invalid) else str(error),
                )
        return pl.DataFrame(
            found, schema={column: pl.String, "first": pl.Int64, "last": pl.Int64}, orient="row"
        )

    dated, whole = rows.filter(ranged), rows.filter(~ranged)
    dated = dated.join(spans("start", dated).group_by("start").agg(pl.min("first")), on="start")
    dated = dated.join(spans("end", dated).group_by("end").agg(pl.max("last")), on="end").sort(LINE)
    table.with_rows(dated).refuse(pl.col("last") < pl.col("first"), "end", "is before the start.")
    both = pl.concat([dated, whole.join(spans("period", whole), on="period")])
    return both.sort(LINE, "first").select(LINE, "id", "lon", "lat", "first", "last")


def _runs(text: str, order: times.DateOrder | None, december_before: bool) -> list[tuple[int, int]]:
    """The first and last day of each unbroken run of a period's, or a range's, days."""
    if ".." not in text:
        when = times.parse(text, order)
        text = str(when) if isinstance(when, Period) else when.date().isoformat()
    days = sorted(day for period in expand([text], december_before) for day in period.days)
    runs = (
        [day for _, day in run]
        for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0])
    )
    return [(run[0], run[-1]) for run in runs]
