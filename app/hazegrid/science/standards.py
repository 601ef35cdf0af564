"""Air quality standards for PM2.5, in µg/m³. docs/concepts.md says how far to trust the list."""

from pydantic import BaseModel, Field

from hazegrid.errors import Invalid
from hazegrid.science.periods import Period


class Standard(BaseModel):
    id: str
    name: str
    annual: float
    daily: float | None
    percentile: float | None = Field(
        None, description="Of a year's days, which must be within `daily`"
    )
    days_allowed: int | None = Field(
        None, description="Above `daily` in a year, where that is the rule"
    )
    hours_a_day: int = Field(18, description="That a day needs, to count")
    days_a_year: int | None = Field(None, description="That a year needs; else 75% of each quarter")


_CHINA = {"hours_a_day": 20, "days_a_year": 324}

STANDARDS = {
    id: Standard(id=id, name=name, annual=annual, daily=daily, **rule)
    for id, name, annual, daily, rule in [
        ("cn-2012-1", "China GB 3095-2012, Level 1", 15, 35, _CHINA | {"percentile": 95}),
        ("cn-2012-2", "China GB 3095-2012, Level 2", 35, 75, _CHINA | {"percentile": 95}),
        ("cn-2026-2", "China GB 3095-2026, Level 2, March 2026 to 2030", 30, 60, _CHINA),
        ("cn-2031-1", "China GB 3095-2026, Level 1, from 2031", 10, 25, _CHINA),
        ("cn-2031-2", "China GB 3095-2026, Level 2, from 2031", 25, 50, _CHINA),
        ("who-2021", "WHO 2021 guideline", 5, 15, {"percentile": 99}),
        ("who-2021-it1", "WHO 2021 interim target 1", 35, 75, {"percentile": 99}),
        ("who-2021-it2", "WHO 2021 interim target 2", 25, 50, {"percentile": 99}),
        ("who-2021-it3", "WHO 2021 interim target 3", 15, 37.5, {"percentile": 99}),
        ("who-2021-it4", "WHO 2021 interim target 4", 10, 25, {"percentile": 99}),
        ("us-2024", "United States, 2024", 9, 35, {"percentile": 98}),
        ("eu-2008", "European Union, 2008", 25, None, {}),
        ("eu-2030", "European Union, from 2030", 10, 25, {"days_allowed": 18}),
        ("in-2009", "India, 2009", 40, 60, {"percentile": 98}),
    ]
}


def limit(standard_id: str, period: Period) -> float:
    """The limit that fits the period: annual for a year, 24-hour for a day."""
    if standard_id not in STANDARDS:
        raise Invalid(f"Unknown standard {standard_id!r}. Known: {', '.join(STANDARDS)}.")
    standard = STANDARDS[standard_id]
    value = {"year": standard.annual, "day": standard.daily}.get(period.length)
    if value is None:
        raise Invalid(
            f"{standard_id} sets no limit for a {period.length} such as {period}. "
            "Give a `threshold` instead."
        )
    return value
