"""A delimited text file as people save it, as a table of text with its line numbers."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Annotated, Literal

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hazegrid import limits
from hazegrid.errors import Invalid, TooLarge, listing

LINE = "#line"

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_BATCH_ROWS = 100_000
_LONGEST_LINE = 2**22


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise Invalid(f"{name[:40]!r} is not a known text encoding.") from None
    return name


Encoding = Annotated[
    str, AfterValidator(_known_encoding), Field(description="The text's, such as gbk or cp1252")
]


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    encoding: Encoding = "utf-8"
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where the numbers leave it open"
    )


@dataclass(frozen=True)
class Columns:
    """The columns that a kind of table has."""

    spellings: Mapping[str, Sequence[str]]
    """For each column, the other headers that mean it, best first."""
    required: Sequence[Sequence[str]]
    """The table needs one column from each of these."""
    keep_others: bool

    def name(self, headers: Sequence[str]) -> list[str]:
        """Each header as our name for it, or else in lower case."""
        names = [column_name(header) for header in headers]
        keys = [header_key(header) for header in headers]
        for name, others in self.spellings.items():
            best = next((key for key in map(header_key, [name, *others]) if key in keys), None)
            names = [name if key == best else old for key, old in zip(keys, names, strict=True)]
        return names

    def missing(self, names: Sequence[str]) -> list[str]:
        return [" or ".join(choice) for choice in self.required if not set(choice) & set(names)]


@dataclass(frozen=True)
class Table:
    rows: pl.DataFrame
    """Trimmed text, null where a cell is empty, and the column LINE."""
    noun: str = "Line"
    """What LINE counts."""
    delimiter: str = ","

    def refuse(self, faulty: pl.Expr | pl.Series, column: str, fault: str) -> None:
        """Refuse the table at its first faulty row, if it has one."""
        found = self.rows.filter(faulty)
        if found.height:
            line, value = found[LINE][0], found[column][0]
            shown = "" if value is None else f" {str(value)[:60]!r}"
            others = f" {found.height - 1} more have that fault." if found.height > 1 else ""
            raise Invalid(f"{self.noun} {line}: {column}{shown} {fault}{others}", line=line)


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def header_key(header: str) -> str:
    """A header without its case, spacing and punctuation, and without µg/m³ or degrees."""
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())
    return re.sub(r"(?<=.)(in)?([uμ]gm3|degrees|deg)$", "", key)


def read_table(path: Path, columns: Columns, encoding: str) -> Table:
    try:
        with io.TextIOWrapper(_unpacked(path), encoding, newline="") as text:
            return _parse(_lines(text), columns)
    except UnicodeError:
        raise Invalid(
            f"The file is not {encoding} text. If it is a CSV file, give its `encoding` "
            "(such as gbk, cp1252 or utf-16), or save it as CSV UTF-8."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Invalid("The gzip file is cut short or damaged. Upload it again.") from None


def _unpacked(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if gzipped else path.open("rb")


def _lines(text: IO[str]) -> Iterator[str]:
    size = 0
    while line := text.readline(_LONGEST_LINE):
        if size == 0:
            line = line.removeprefix("\ufeff")
        size += len(line)
        if size > limits.UNPACKED_TABLE_BYTES or len(line) >= _LONGEST_LINE - 1:
            raise TooLarge(
                f"The table is over the limit of {limits.UNPACKED_TABLE_BYTES:,} bytes unpacked, "
                f"or {_LONGEST_LINE:,} on a line. Split it into several files."
            )
        if "\0" in line:
            raise UnicodeError
        yield line


def _find_header(head: Sequence[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The first line, under any delimiter, that names the required columns."""
    closest: tuple[list[str], list[str]] | None = None
    for index, line in enumerate(head):
        for delimiter in _DELIMITERS:
            try:
                headers = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            names = columns.name(headers)
            if not (missing := columns.missing(names)):
                return index, delimiter, names
            if any(names) and (
                not closest or (len(missing), -len(headers)) < (len(closest[0]), -len(closest[1]))
            ):
                closest = missing, headers
    if not closest:
        raise Invalid("The file is empty.")
    raise Invalid(
        f"The file has no column named {', '.join(closest[0])}. Its header seems to be: "
        f"{listing(header.strip() for header in closest[1])}."
    )


def _parse(lines: Iterator[str], columns: Columns) -> Table:
    head = list(islice(lines, _TITLE_LINES))
    index, delimiter, names = _find_header(head, columns)
    while not names[-1]:
        names.pop()
    kept = {
        position: name
        for position, name in enumerate(names)
        if name in columns.spellings or (columns.keep_others and name and name != LINE)
    }
    if twice := sorted({name for name in kept.values() if names.count(name) > 1}):
        raise Invalid(f"Line {index + 1}: several columns mean {listing(twice)}. Keep one of each.")

    records = _records(chain(head[index + 1 :], lines), delimiter, len(names), index + 1)
    batches = []
    while batch := list(islice(records, _BATCH_ROWS)):
        cells = {name: [row[position] for row in batch] for position, name in kept.items()}
        batches.append(text_frame(cells, [row[-1] for row in batch]))
    if not batches:
        raise Invalid("The file has a header but no rows.")
    return Table(pl.concat(batches), delimiter=delimiter)


def _records(lines: Iterable[str], delimiter: str, width: int, offset: int) -> Iterator[list[str]]:
    """Rows of the header's width, each followed by the number of the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = offset + 1
    try:
        for row in reader:
            line, start = start, offset + reader.line_num + 1
            if not "".join(row).strip():
                continue
            if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                raise Invalid(
                    f"Line {line}: the row has {len(row)} cells and the header {width}. "
                    f"Complete or remove it, and quote any cell that holds {delimiter!r}.",
                    line=line,
                )
            row.append(str(line))
            yield row
    except csv.Error as error:
        raise Invalid(f"Line {start}: a quote is misplaced ({error}).", line=start) from None


def text_frame(
    cells: Mapping[str, Sequence[str | None]], lines: Sequence[str | int]
) -> pl.DataFrame:
    columns = [pl.Series(name, values, pl.String) for name, values in cells.items()]
    trimmed = [column.str.strip_chars().replace("", None) for column in columns]
    return pl.DataFrame([*trimmed, pl.Series(LINE, lines).cast(pl.Int64)])
