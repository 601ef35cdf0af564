"""Validating forecasts by replaying history.

All is fitted to the first half of the periods. Each issue time of the second half then gets only
the readings and the runs that it had, and goes through the same steps as a forecast that is served.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hazegrid.science.arrays import Bools, Floats, Ints, some_periods
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.fitting.prepared import PreparedModel
from hazegrid.science.forecasts import skill
from hazegrid.science.forecasts.forecaster import Forecast, Forecaster, issue_times
from hazegrid.science.forecasts.outlook import Outlook
from hazegrid.science.forecasts.past import Past
from hazegrid.science.forecasts.skill import LeadSkill, Skill
from hazegrid.science.inputs import lag
from hazegrid.science.inputs.columns import Covariates
from hazegrid.science.inputs.covariates import Variable
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.inputs.sources import Source
from hazegrid.science.validation.training import Training

_FEWEST_DAYS = 4
_FOLDS, _HELD_OUT_SHARE, _FEWEST_STATIONS = 4, 1 / 8, 3
_MOST_VALUES, _MOST_PERIODS = 700_000, 12_000
"""Of the stations and periods that one fold estimates from."""


@dataclass(frozen=True)
class Replay:
    training: Training
    past: Past
    """Its stations are numbered as the training's."""
    horizon: int
    with_runs: Sequence[Variable]
    covariates: Covariates
    layers: Callable[[int, int], dict[str, Source]]
    """Gives the covariates' sources for a period's ordinal, as they were at an issue time's."""
    threshold: float

    @property
    def last_fitted(self) -> int | None:
        """The end of the first half; None if the periods are too few to divide."""
        periods = np.unique(self.training.readings.period)
        is_enough = len(periods) >= _FEWEST_DAYS * self.past.timescales.per_day
        return int(periods[len(periods) // 2]) if is_enough else None

    def by_lead(self, model: FittedModel, progress: Callable[[float], None]) -> list[LeadSkill]:
        """Score each lead. The held-out intervals take their error in space from the `model`."""
        if (last := self.last_fitted) is None:
            return []
        past, issues = self.past, issue_times(self.past, self.horizon, last)
        forecaster = Forecaster.fit(past.until(last), self.horizon, self.with_runs)
        runs, simpler = forecaster.runs, skill.simpler_forecasts(past, issues)
        held_out = []
        for number, held in enumerate(self._folds()):
            progress(number / _FOLDS)
            held_out.append(self._held_out(model, forecaster, last, issues, held))

        def scored(lead: int, forecast: Forecast) -> LeadSkill:
            baselines = simpler | skill.raw_layer(past, runs, issues, lead)
            at_stations = Skill.of(past.at(issues + lead), forecast, baselines, self.threshold)
            if not held_out:
                return LeadSkill(lead=lead, at_stations=at_stations, held_out=None)
            tables = {
                n: np.vstack([fold[n][..., lead - 1] for fold in held_out]) for n in held_out[0]
            }
            observed, *bands = (tables.pop(name) for name in ("observed", *Forecast._fields))
            elsewhere = Skill.of(observed, Forecast(*bands), tables, self.threshold)
            return LeadSkill(lead=lead, at_stations=at_stations, held_out=elsewhere)

        return [scored(*each) for each in enumerate(forecaster(past, issues), 1)]

    def _folds(self) -> Iterator[Bools]:
        """Yield the stations that each fold holds out."""
        count = len(self.past.sites)
        rank = np.random.default_rng(self.training.seed).permutation(count)
        for fold in range(min(_FOLDS, count) if count >= _FEWEST_STATIONS else 0):
            yield rank // max(int(count * _HELD_OUT_SHARE), 1) == fold

    def _held_out(
        self, model: FittedModel, forecaster: Forecaster, last: int, issues: Ints, held: Bools
    ) -> dict[str, Floats]:
        """Return the `held` stations' readings, forecasts and baselines, by issue time and lead."""
        others, sites = self.past.only(~held), self.past.only(held)
        readings = self.training.readings
        most = min(_MOST_VALUES // len(held), _MOST_PERIODS) // self._span
        issues = some_periods(issues, max(most, 2))
        allowed = (readings.period <= last) & np.isin(readings.station, others.sites.station)
        fit = self.training.fit(allowed)
        state = fit.state
        if fit.kind.needs.all_periods:
            state = state | {
                "history": fit.kind.history(state, readings[allowed].keeping(fit.variables))
            }
        used = [each for each in self.covariates.variables if each.name in fit.variables]
        fitted = FittedModel(fit.kind, state, model.errors)
        prepared, periods = self._prepared(fitted, used, forecaster, others, issues)
        at, given = sites.sites, self.covariates.of_stations(sites.sites)
        bands = prepared.over(
            prepared.places(at.lon, at.lat, periods[0], given=given), periods
        ).bands
        shape, leads = (len(sites.sites), len(issues), self.horizon), range(1, self.horizon + 1)
        tables = {
            name: bands.get(name, np.nan * bands["value"]).reshape(shape)
            for name in Forecast._fields
        }
        tables["observed"] = np.stack([sites.at(issues + lead) for lead in leads], axis=-1)
        for name, table in skill.simpler_forecasts(others, issues).items():
            tables[name] = np.broadcast_to(
                _interpolated(table, others.sites, sites.sites)[..., None], shape
            )
        raw = [skill.raw_layer(sites, forecaster.runs, issues, lead) for lead in leads]
        return tables | {name: np.stack([each[name] for each in raw], axis=-1) for name in raw[0]}

    @property
    def _span(self) -> int:
        return self.training.kind.needs.history + self.horizon

    def _prepared(
        self,
        model: FittedModel,
        used: Sequence[Variable],
        forecaster: Forecaster,
        past: Past,
        issues: Ints,
    ) -> tuple[PreparedModel, list[int]]:
        """Return one model for all the issue times, and its periods.

        Their periods overlap. So each issue time's get new ordinals, after those of the one before.
        """
        steps = np.arange(self._span) - self.training.kind.needs.history + 1
        true = issues[:, None] + steps
        new = self.past.periods[-1] + self._span + np.arange(true.size).reshape(true.shape)
        forecast = np.concatenate(
            [each.forecast for each in Outlook.issued(forecaster, past, issues)], axis=2
        )
        values = past.at(true.ravel())
        values[:, np.tile(steps > 0, len(issues))] = forecast[0]
        given = Readings.of_table(past.sites, new.ravel(), values)
        outlook = Outlook(
            past.sites, new[:, steps > 0].ravel(), Forecast(*forecast), forecaster.shift
        )
        layers = {
            ordinal: self.layers(period, issue) if used else {}
            for issue, ordinals, periods in zip(
                issues.tolist(), new.tolist(), true.tolist(), strict=True
            )
            for ordinal, period in zip(ordinals, periods, strict=True)
        }
        # Not the store itself, which would make cubes for the new ordinals.
        open_raster = self.covariates.open_raster.__call__  # type: ignore[operator]
        covariates = replace(
            self.covariates, variables=used, sources=layers, open_raster=open_raster
        )
        periods, none = outlook.periods.tolist(), given[:0]
        index = lag.StationIndex(given[given.period == given.period[0]], any_period=True)
        return PreparedModel(
            model, covariates, periods, given, none, index, None, outlook=outlook
        ), periods


def _interpolated(table: Floats, sites: Places, places: Places) -> Floats:
    """Return each column of the sites' table at other places, by inverse distance."""
    columns = np.arange(table.shape[1])
    known = Readings.of_table(sites, columns, table)
    rows = np.arange(len(places)).repeat(len(columns))
    asked = replace(places[rows], period=np.tile(columns, len(places)))
    return lag.slv(asked, known).reshape(len(places), -1)
