"""The rows that an import leaves out, and why."""

import polars as pl
from pydantic import BaseModel, Field

from hazegrid.readers.tables import LINE

_EXAMPLES = 20


class Skipped(BaseModel):
    reason: str
    count: int
    lines: list[int] = Field(description=f"The first {_EXAMPLES}")
    station_ids: list[str] = Field(description=f"The first {_EXAMPLES}")


class Skipping:
    def __init__(self) -> None:
        self.reasons: list[Skipped] = []

    def drop(self, rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        """The rows that do not meet the condition. Those that do are put on record."""
        meets = rows.select(condition.fill_null(False)).to_series()
        if not meets.any():
            return rows
        dropped = rows.filter(meets)
        lines = dropped[LINE].head(_EXAMPLES).to_list()
        ids = dropped["station_id"].drop_nulls().unique(maintain_order=True).head(_EXAMPLES)
        self.reasons.append(
            Skipped(reason=reason, count=dropped.height, lines=lines, station_ids=ids.to_list())
        )
        return rows.filter(~meets)
