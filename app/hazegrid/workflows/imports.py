"""What an import of stations or readings reports."""

from pydantic import BaseModel, Field

from hazegrid.readers.skipped import Skipped, Skipping


class ImportCounts(BaseModel):
    inserted: int
    updated: int = Field(description="Retracted readings count here")
    unchanged: int
    skipped: int
    reasons: list[Skipped] = Field(description="Why rows were skipped")

    @classmethod
    def of(cls, rows: int, inserted: int, updated: int, skipping: Skipping) -> "ImportCounts":
        return cls(
            inserted=inserted,
            updated=updated,
            unchanged=rows - inserted - updated,
            skipped=sum(reason.count for reason in skipping.reasons),
            reasons=skipping.reasons,
        )
