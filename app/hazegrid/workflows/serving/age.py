"""How old the period is that `latest` stands for."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science.time.periods import Period

LATEST = re.compile(r"\blatest([-+ ]\d{1,4})?\b")
"""The word in a request's periods. `latest-23` is 23 periods before it, and `latest+1` is the next.
In a URL, a plus sign stands for a space."""

PERIOD_END = "For a day or longer, the midnight in UTC"
OVERDUE = "The newest period ended more than three hours ago, and more than twice its length"

# Feeds publish an hour up to two hours after it has ended.
_LEAST_PATIENCE = timedelta(hours=3)


class Aged(BaseModel):
    """An answer has these fields only if its request uses `latest`."""

    period_end: datetime | None = Field(
        default=None, description=f"Only with `latest`. {PERIOD_END}", exclude_if=lambda x: not x
    )
    overdue: bool | None = Field(
        default=None, description=f"Only with `latest`. {OVERDUE}", exclude_if=lambda x: x is None
    )


@dataclass(frozen=True)
class Age:
    """When a period ended, and when it becomes overdue. Both stay right in a cache."""

    period_end: datetime
    overdue_after: datetime

    @classmethod
    def of(cls, period: Period, steps_back: int = 0) -> Self:
        """Return the age of a period that lies so many steps before the newest."""
        newest = period.shifted(steps_back)
        return cls(period.end, newest.end + max(_LEAST_PATIENCE, timedelta(hours=2 * newest.hours)))

    @property
    def is_overdue(self) -> bool:
        return datetime.now(UTC) > self.overdue_after

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of `Aged`, by the clock now."""
        return {"period_end": self.period_end, "overdue": self.is_overdue}


def steps(periods: str) -> list[int]:
    """Return how many periods after the newest each `latest` in a text is."""
    return [int(each or 0) for each in LATEST.findall(periods)]


def written_out(periods: str, newest: Period) -> str:
    """Return a text with each `latest` as a period."""

    def label(match: re.Match[str]) -> str:
        period = newest.shifted(int(match[1] or 0))
        if not 1 <= period.months[0][0] <= 9998:
            side = "before the year 1" if period.ordinal < newest.ordinal else "after the year 9998"
            raise Invalid(f"latest is {newest}, so {match[0]} lies {side}.")
        return str(period)

    return LATEST.sub(label, periods)


def seconds_since(period_end: datetime) -> int:
    """Return the age in seconds. It is 0 while the period lasts."""
    return max(round((datetime.now(UTC) - period_end).total_seconds()), 0)
