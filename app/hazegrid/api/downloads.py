"""Files for users to save."""

import polars as pl
from fastapi import Response

from hazegrid.workflows.spreadsheets import without_formulas


def attachment(name: str) -> dict[str, str]:
    """`name` must be made of names and periods, which are safe in a header."""
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def as_csv(rows: pl.DataFrame, name: str) -> Response:
    return Response(
        without_formulas(rows).write_csv(), media_type="text/csv", headers=attachment(name)
    )
