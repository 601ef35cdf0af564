"""How forecasts compare with the readings that followed, and with simpler forecasts."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, Field

from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.forecasts.forecaster import Forecast
from hazegrid.science.forecasts.past import Past
from hazegrid.science.forecasts.terms import Run
from hazegrid.science.validation.contingency import Contingency, contingency
from hazegrid.science.validation.metrics import Scores, score


class Scored(Scores):
    above_limit: Contingency


class Skill(Scored):
    """All its scores are on the readings whose station also had one at the issue time."""

    coverage: float | None = Field(description="Of the 90% intervals")
    persistence: Scored = Field(description="The reading at the issue time")
    recent_mean: Scored = Field(description="Of the last 30 days, or the last week of hours")
    raw_layer: Scored | None = Field(description="The run of the pollutant, where it has one")
    beats: list[str] = Field(description="Those of the three whose RMSE is higher, on their rows")

    @classmethod
    def of(
        cls, observed: Floats, forecast: Forecast, baselines: Mapping[str, Floats], threshold: float
    ) -> "Skill":
        """Score tables of one shape."""
        rows = np.isfinite(observed + forecast.value + baselines["persistence"])
        truth, (value, lower, upper) = observed[rows], (each[rows] for each in forecast)

        def scored(estimate: Floats) -> Scored:
            return Scored(
                **dict(score(truth, estimate)), above_limit=contingency(truth, estimate, threshold)
            )

        others = {name: scored(table[rows]) for name, table in baselines.items()}
        ours = {
            name: score(truth, value + 0 * table[rows]).rmse for name, table in baselines.items()
        }
        has_bounds = rows.any() and np.isfinite(upper).all()
        return cls(
            **dict(scored(value)),
            **{"raw_layer": None} | others,
            coverage=float(((lower <= truth) & (truth <= upper)).mean()) if has_bounds else None,
            beats=[name for name, each in others.items() if (ours[name] or 0) < (each.rmse or 0)],
        )


class LeadSkill(BaseModel):
    lead: int
    at_stations: Skill
    held_out: Skill | None = Field(
        description="At stations that the model never knew. Their persistence and recent mean are "
        "the other stations', by inverse distance."
    )


def simpler_forecasts(past: Past, issues: Ints) -> dict[str, Floats]:
    """Return persistence and the recent mean, as (stations, issue times)."""
    stop = issues - past.first + 1
    start = (stop - past.timescales.baseline).clip(0)
    sums = np.pad(
        [np.nan_to_num(past.value), np.isfinite(past.value)], [(0, 0), (0, 0), (1, 0)]
    ).cumsum(axis=2)
    total, count = sums[:, :, stop] - sums[:, :, start]
    return {"persistence": past.at(issues), "recent_mean": total / np.where(count, count, np.nan)}


def raw_layer(past: Past, runs: Sequence[Run], issues: Ints, lead: int) -> dict[str, Floats]:
    """Return the run of the pollutant as it is, if there is one."""
    name = next((run.name for run in runs if run.is_pollutant), None)
    return {"raw_layer": past.of_run(name, issues, lead)} if name else {}
