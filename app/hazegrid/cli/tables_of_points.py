"""`hazegrid predict` for a file of places, which may each have a time."""

import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from hazegrid.cli import report
from hazegrid.client import Client, Json
from hazegrid.errors import Invalid, in_words
from hazegrid.readers.tables.columns import Columns, column_name
from hazegrid.readers.tables.numbers import numbers
from hazegrid.readers.tables.places import PlaceOptions, coordinates
from hazegrid.readers.tables.records import LINE
from hazegrid.readers.tables.table import Table, read_tables
from hazegrid.readers.time import times
from hazegrid.science.time.periods import Period
from hazegrid.workflows.runtime.spreadsheets import without_formulas

_WHEN = {
    "time": ["datetime", "date_time", "timestamp", "time_utc", "datetime_utc", "timestamp_utc"],
    "date": ["day", "visit_date", "admission_date"],
    "period": [],
}
_COLUMNS = Columns(_WHEN, [["lon"], ["lat"]], keep_others=True)
_FIGURES = "lower", "upper", "applicable", "nearest_station_km", "reason"
_OF_INDEX = "aqi", "aqi_at_least", "dominant", "aqi_reason"


class _Options(PlaceOptions):
    date_order: times.DateOrder | None = None


def predict(
    client: Client, model: str, file: Path, period: str | None, fields: Json
) -> tuple[Json, pl.DataFrame]:
    """Return the service's answer, and the file's rows with their estimates."""
    try:
        options = _Options(**{name: fields[name] for name in _Options.model_fields & fields.keys()})
    except ValidationError as error:
        raise Invalid(" ".join(f"{n}: {t}" for n, t in in_words(error.errors()).items())) from None
    fields = {name: v for name, v in fields.items() if name not in _Options.model_fields}
    table, *others = read_tables(file, [options.with_places(_COLUMNS)], options.encoding)
    if others or table.rows.is_empty():
        raise Invalid(f"{file.name} must have one table, with a row for each point.")
    lon, lat = coordinates(table, options.decimal, options.crs)
    for name, degrees in (("lon", lon), ("lat", lat)):
        table.refuse(degrees.is_null(), name, "is empty.")
    fields["covariates"] = dict(_covariates(client, model, table, options.decimal)) or None
    answer: Json
    if period:
        if _WHEN.keys() & set(table.rows.columns):
            raise Invalid(
                f"{file.name} has a time for each row, so leave out --period. Or turn that column "
                """off, as with --set 'columns={"time": ""}'."""
            )
        answer = dict(client.predict_points(model, period, lon, lat, **fields))
    else:
        when = _when(table, options.date_order)
        answer = dict(client.predict_track(model, lon, lat, **when | fields))
    rows = table.rows.drop(LINE).rename(dict(table.headers), strict=False)
    for name, values in _estimates(answer, rows.height):
        column = f"{name}_of_estimate" if name in map(column_name, rows.columns) else name
        rows = rows.with_columns(pl.Series(column, values, strict=False))
    return answer, rows


def save(rows: pl.DataFrame, out: Path | None) -> None:
    """Write the rows as CSV, unless `out` ends in .parquet. Without `out`, print them."""
    if out and out.suffix.lower() == ".parquet":
        rows.write_parquet(out)
        return
    rows = without_formulas(rows, keep_numbers=True)
    rows.write_csv(out) if out else sys.stdout.write(rows.write_csv())


def remarks(answer: Json) -> Iterator[str]:
    """Yield each model's unit, how many points lack an estimate, and the track's mean."""
    for each in report.of_each_model(answer):
        name, unit = each["pollutant"], each["unit"]
        lacking = f"{each[name].count(None):,} of {len(each[name]):,} points have no estimate"
        yield f"{name} is from {each['model']}@{each['version']}, in {unit}. {lacking}."
        if (mean := each.get("mean")) and mean["reason"]:
            yield f"There is no mean. {mean['reason']}"
        elif mean:
            covered = f"{mean['coverage']:.0%} of {mean['hours']:.3g} hours"
            yield f"The time-weighted mean is {mean[name]:.4g} {unit}, over {covered}."
    yield from answer.get("refused", {}).values()


def forecasts(answer: Json) -> dict[str, Json]:
    """Return by period what the answer says of its forecasts, such as `issued` and `lead`."""
    found: dict[str, Json] = {}
    for each in report.of_each_model(answer):
        by_period = each["by_period"] if "periods" in each else {each["period"]: each}
        found |= {label: about for label, about in by_period.items() if about["lead"]}
    return found


def _covariates(
    client: Client, models: str, table: Table, decimal: str | None
) -> Iterator[tuple[str, pl.Series]]:
    """Yield the columns that are named as the attributes of a model."""
    for model in models.split(","):
        for attribute in client.describe_version(model.strip())["attributes"]:
            if (column := column_name(name := attribute["name"])) in table.rows:
                is_number = attribute["kind"] == "continuous"
                yield name, numbers(table, column, decimal) if is_number else table.rows[column]


def _when(table: Table, order: times.DateOrder | None) -> Json:
    """Return the request's `times` or `periods`."""
    if not (names := [name for name in _WHEN if name in table.rows]):
        raise Invalid("The file has no column `time`, `date` or `period`. Add one, or --period.")
    texts = table.rows[column := names[0]]
    table.refuse(texts.is_null(), column, "is empty.")
    if names[:2] == ["time", "date"] and texts.str.contains(r"^\d\d?:\d\d").all():
        table.refuse(pl.col("date").is_null(), "date", "is empty.")
        texts = table.rows["date"] + " " + texts
    distinct = texts.unique(maintain_order=True).to_list()
    order, parsed = order or times.evident_order(distinct), dict[str, Period | datetime]()
    for text in distinct:
        try:
            parsed[text] = times.parse(text, order)
        except ValueError as fault:
            table.refuse(texts == text, column, str(fault))
    if all(isinstance(each, Period) for each in parsed.values()):
        return {"periods": [parsed[text] for text in texts]}
    in_utc = column_name(table.headers[column]).endswith("utc")
    return {"times": [parsed[text] for text in texts]} | ({"timezone": "UTC"} if in_utc else {})


def _estimates(answer: Json, count: int) -> Iterator[tuple[str, list[Any]]]:
    """Yield the columns to add. With several models, their names begin with the pollutant's."""
    periods = answer.get("periods") or [answer["period"]] * count
    yield "period", periods
    if ahead := forecasts(answer):
        for name in ("issued", "lead"):
            yield name, [ahead[label][name] if label in ahead else None for label in periods]
    for each in report.of_each_model(answer):
        yield (name := each["pollutant"]), each[name]
        chance = ["probability_above"] * any(p is not None for p in each["probability_above"])
        for figure in (*_FIGURES, *chance):
            yield figure if each is answer else f"{name}_{figure}", each[figure]
    for name in (name for name in _OF_INDEX if name in answer):
        yield name, [item["value"] if isinstance(item, dict) else item for item in answer[name]]
