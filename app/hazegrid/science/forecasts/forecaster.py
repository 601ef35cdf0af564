"""One ridge regression for each lead, shared by all stations, and one for the size of its error.

Each is fitted with the stations alone, and again with the forecast runs. A forecast takes the
fit with the most runs that have its period, so a late run only widens the interval.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hazegrid.science.arrays import Bools, Floats, Ints, Table, some_periods
from hazegrid.science.forecasts.past import Past
from hazegrid.science.forecasts.terms import Run, Term, Terms
from hazegrid.science.inputs.covariates import Variable
from hazegrid.science.models.base import State
from hazegrid.science.pollutants import UNIT

_MOST_ROWS, _FEWEST_ISSUES = 2_000_000, 150
"""Of all leads together. A lead gets at least so many issue times, if there are that many."""
_RIDGE, _SPREAD_RIDGE, _ROUNDS = 30, 30, 6
_NORMAL_ENDS = 1.645 / 0.8 * np.array([-1, 1])
"""A normal error's 5th and 95th percentiles, in multiples of its mean absolute size."""
_DAYS_TO_TRUST = 15
"""With so many days, an interval's ends are halfway from those to the ones found in training."""


class Forecast(NamedTuple):
    """In µg/m³, as (stations, issue times), with NaN where a station has none."""

    value: Floats
    lower: Floats
    """Of the 90% interval."""
    upper: Floats


@dataclass(frozen=True)
class Forecaster:
    shift: float
    """In µg/m³. It is added before a logarithm is taken."""
    usual_level: float
    """The training's mean of those logarithms."""
    runs: Sequence[Run]
    fits: Sequence[State]
    """For each of `_choices`, by lead: its `slopes`, `spread_slopes` and `ends`."""

    @property
    def horizon(self) -> int:
        return len(self.fits[0]["slopes"])

    @classmethod
    def fit(cls, past: Past, horizon: int, variables: Sequence[Variable]) -> "Forecaster":
        """Learn from each issue time's readings and runs, and from the readings that followed."""
        shift = float(np.nanmean(past.value)) or 1.0
        level = float(np.nanmean(np.log(past.value + shift)))
        issues = issue_times(past, horizon)
        all_terms = Terms(past, issues, shift, level)
        runs, fits = _runs(past, issues, variables, shift), []
        for chosen in _choices(runs):
            by_lead = [_fit_lead(all_terms, chosen, lead) for lead in range(1, horizon + 1)]
            fits.append({name: np.array([each[name] for each in by_lead]) for name in by_lead[0]})
        return cls(shift, level, runs, fits)

    def __call__(self, past: Past, issues: Ints) -> Iterator[Forecast]:
        """Yield the forecasts for each lead, from 1 on."""
        all_terms = Terms(past, issues, self.shift, self.usual_level)
        for lead in range(1, self.horizon + 1):
            logs = np.full((3, *all_terms.mean.shape), np.nan)
            for chosen, fit in zip(_choices(self.runs), self.fits, strict=True):
                terms, has_runs = _chosen_terms(all_terms, chosen, lead)
                departure = _sum(terms, fit["slopes"][lead - 1])
                spread = _sum(
                    all_terms.of_spread(lead, departure, chosen), fit["spread_slopes"][lead - 1]
                )
                ends = np.append(0, fit["ends"][lead - 1])[:, None, None] * np.exp(spread)
                logs = np.where(has_runs, all_terms.mean + departure + ends, logs)
            yield Forecast(*(np.exp(logs) - self.shift).clip(0))

    @property
    def state(self) -> State:
        numbers = {"shift": np.array([self.shift]), "usual_level": np.array([self.usual_level])}
        runs = {"runs": np.array([run[1:] for run in self.runs], float).reshape(-1, 3)}
        return numbers | runs | {"fits": {str(n): fit for n, fit in enumerate(self.fits)}}

    @classmethod
    def of(cls, state: State, names: Sequence[str]) -> "Forecaster":
        """Rebuild it from its `state`, and the names of its runs' variables."""
        numbers = zip(names, state["runs"].tolist(), strict=True)
        runs = [Run(name, shift, spread, bool(flag)) for name, (shift, spread, flag) in numbers]
        fits = [state["fits"][str(n)] for n in range(len(state["fits"]))]
        return cls(state["shift"].item(), state["usual_level"].item(), runs, fits)


def issue_times(past: Past, horizon: int, first: int | None = None) -> Ints:
    """Return the periods with readings, from the first on, or enough of them if they are many."""
    periods = past.periods[
        np.isfinite(past.value).any(axis=0) & (past.periods >= (first or past.first))
    ]
    most = max(_MOST_ROWS // (horizon * len(past.value)), _FEWEST_ISSUES)
    return some_periods(periods, most)


def _runs(past: Past, issues: Ints, variables: Sequence[Variable], shift: float) -> list[Run]:
    """Scale each variable. The concentration that follows the readings best is the pollutant."""
    runs, likeness = [], {}
    for variable in variables:
        values, readings = past.of_run(variable.name, issues, 0), past.at(issues)
        values = np.where(np.isnan(values), past.of_run(variable.name, issues - 1, 1), values)
        if (known := np.isfinite(values + readings)).sum() < 3:
            continue
        values, readings = values[known], readings[known]
        above = float(values.mean()) / 2 if values.min() >= 0 else 0
        spread = float((np.log(values + above) if above else values).std())
        runs.append(Run(variable.name, above, spread or 1, False))
        if (
            variable.unit in (None, UNIT)
            and readings.mean() / 5 < values.mean() < 5 * readings.mean()
        ):
            logs = np.log(np.array([values.clip(0), readings]) + shift)
            likeness[len(runs) - 1] = np.nan_to_num(np.corrcoef(logs)[0, 1])
    if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] > 0.2:
        runs[best] = runs[best]._replace(shift=shift, is_pollutant=True)
    return runs


def _choices(runs: Sequence[Run]) -> list[tuple[Run, ...]]:
    """Return the runs of each fit: none, that of the pollutant, and all."""
    return list(dict.fromkeys([(), tuple(run for run in runs if run.is_pollutant), tuple(runs)]))


def _chosen_terms(all_terms: Terms, runs: Sequence[Run], lead: int) -> tuple[list[Term], Bools]:
    """Return the terms of a fit with these runs, and where all of them have the period."""
    terms = all_terms.of_readings(lead, runs)
    has_runs = np.isfinite(all_terms.mean)
    for run in runs:
        more, is_known = all_terms.of_run(run, lead)
        terms, has_runs = terms + more, has_runs & is_known
    return terms, has_runs


def _sum(terms: Sequence[Term], slopes: Floats) -> Table:
    pairs = zip(slopes.tolist(), terms, strict=True)
    return np.asarray(sum(slope * np.nan_to_num(term.values) for slope, term in pairs))


def _fit_lead(all_terms: Terms, runs: Sequence[Run], lead: int) -> State:
    """Fit one lead's departure, the size of its error, and the ends of its interval."""
    past = all_terms.past
    terms, rows = _chosen_terms(all_terms, runs, lead)
    observed = past.at(all_terms.issues + lead) + all_terms.shift
    rows &= np.isfinite(observed)
    # Stations are not independent of each other, and nor are the hours of a day.
    days = len(np.unique(all_terms.issues[rows.any(axis=0)] // past.timescales.per_day))
    independent = max(days, 1) * min(len(observed), 100) * past.timescales.per_day**0.65
    weight = min(independent / max(rows.sum(), 1), 1)
    ratio = observed[rows] / np.exp(all_terms.mean[rows])
    # Days ahead, little is left to find, and an episode fills several days' rows.
    ridge = _RIDGE * max(4 * lead / past.timescales.per_day - 3, 1)
    slopes = _fit_mean(terms, rows, ratio, ridge / weight)
    departure = _sum(terms, slopes)
    errors = np.log(ratio) - departure[rows]
    of_spread = all_terms.of_spread(lead, departure, runs)
    spread_slopes = _fit_mean(of_spread, rows, np.abs(errors), _SPREAD_RIDGE / weight)
    ends = _NORMAL_ENDS
    if len(errors):
        found = np.quantile(errors / np.exp(_sum(of_spread, spread_slopes)[rows]), [0.05, 0.95])
        ends = ends + (found - ends) * days / (days + _DAYS_TO_TRUST)
    # A fit's errors are smaller than its forecasts', most of all where a few weeks decide it.
    margin = 1.05 + 5 * days / (days + 15) ** 2
    return {"slopes": slopes, "spread_slopes": spread_slopes, "ends": ends * margin}


def _fit_mean(terms: Sequence[Term], rows: Bools, values: Floats, ridge: float) -> Floats:
    """Return the slopes for the logarithm of the values' mean, by a ridge towards their priors."""
    inputs = np.empty((len(terms), len(values)), np.float32)
    for line, term in zip(inputs, terms, strict=True):
        line[:] = np.nan_to_num(np.broadcast_to(term.values, rows.shape)[rows], copy=False)
    slopes = prior = np.array([term.prior for term in terms], float)
    normal = inputs @ inputs.T + ridge * np.eye(len(terms))
    for _ in range(_ROUNDS):
        # The clip limits the influence of one wild reading.
        misfit = (values / np.exp(slopes.astype(np.float32) @ inputs) - 1).clip(max=3)
        slopes = slopes + np.linalg.solve(
            normal, inputs @ misfit.astype("f4") - ridge * (slopes - prior)
        )
    return np.asarray(slopes)
