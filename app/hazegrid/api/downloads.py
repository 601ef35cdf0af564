"""Files for users to save."""

import polars as pl


def attachment(name: str) -> dict[str, str]:
    """`name` must be made of names and periods, which are safe in a header."""
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def spreadsheet_safe(rows: pl.DataFrame) -> str:
    """CSV in which no text is taken for a formula."""
    return rows.with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0")).write_csv()
