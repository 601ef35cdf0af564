"""Tables that users will open in a spreadsheet."""

import polars as pl

_NUMBER = r"^[+-][\d.,]+([eE][+-]?\d+)?$"


def without_formulas(rows: pl.DataFrame, keep_numbers: bool = False) -> pl.DataFrame:
    """Put an apostrophe before any text that a spreadsheet would run as a formula.

    `keep_numbers` is for a table that was read as text, so that -73.9 stays a number.
    """
    text = pl.col(pl.String)
    safe = text.str.replace(r"^[=+\-@\t\r]", "'$0")
    if keep_numbers:
        safe = pl.when(text.str.contains(_NUMBER)).then(text).otherwise(safe)
    return rows.with_columns(safe)
