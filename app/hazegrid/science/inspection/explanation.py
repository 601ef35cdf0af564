"""What makes up one estimate: a baseline, each covariate, each nearby station, and the rest.

The covariates of the model's stations are changed to those of the place, one by one and in random
orders. The mean steps are the covariates' Shapley values. What the estimate has beyond them comes
from where the place is. A station's share of that is what would be lost if it read just what its
covariates suggest. For kriging, these are the terms of the drift and the weighted residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hazegrid.science.arrays import Floats, Ints, commonest
from hazegrid.science.fitting.means import Days
from hazegrid.science.fitting.prepared import PreparedModel
from hazegrid.science.geo.earth import chord_to_km, unit_vectors
from hazegrid.science.inputs.columns import CovariateReader
from hazegrid.science.inputs.samples import Places, Readings, evenly
from hazegrid.science.inspection.trials import Sample, as_given, columns_of, samples

STATIONS = 8

_ESTIMATES, _MOST_PLACES, _LEAST_PLACES = 24_000, 2000, 256
# The model is solved again for each station, and so on a smaller network.
_NEAR_STATIONS, _FAR_STATIONS, _PERIODS, _PERIODS_FOR_LEVELS = 250, 100, 92, 16
_ROUNDING = 1e-9


@dataclass(frozen=True)
class CovariatePart:
    name: str
    adds: float
    value: float | str
    """At the place, in the covariate's unit. Over several periods it is taken as `usual` is."""
    usual: float | str
    """The mean among the stations, taken after any transform, or the commonest class."""


@dataclass(frozen=True)
class StationPart:
    station: int
    """Its number in the readings."""
    adds: float
    km: float
    reading: float
    """NaN if it counts only through other periods."""
    expected: float
    """What its covariates suggest."""


@dataclass(frozen=True)
class Explanation:
    """The parts are in µg/m³, and sum to the estimate."""

    baseline: float
    """The mean estimate at the model's stations."""
    covariates: list[CovariatePart]
    """The largest first."""
    stations: list[StationPart]
    """The nearest first."""
    rest: float
    """From the other stations, and from the place's position itself."""
    additions: dict[str, float]
    """Those of `PreparedModel.additions` that are not zero, such as `sensors`."""


def explain(
    parts: Sequence[Days], place: Places, readings: Readings, stations: int = STATIONS
) -> Explanation | None:
    """Explain the estimate at one place, or its mean over several periods. None if it has none.

    A part is what returns a prepared model, and its periods. `readings` are those that the models
    were prepared from. `stations` is how many of the nearest get a part each.
    """
    answered, steps, tables = [], [], []
    for prepare, periods in parts:
        here = _in_periods(model := prepare(), place, np.array(periods))
        added = {"kind": model.by_kind(here), **model.additions(here)}
        if (known := np.isfinite(added["unconfirmed"])).any():
            answered.append((prepare, here.period[known].tolist()))
            steps.append(np.array(list(added.values()))[:, known])
            tables.append(here.covariates[known])
    if not answered:
        return None
    totals = dict(zip(added, np.hstack(steps).mean(axis=1).tolist(), strict=True))
    columns = columns_of(here)
    trials = len(columns) + stations + 1 if columns else 1
    some = list(samples(answered, min(_ESTIMATES // trials, _MOST_PLACES), _LEAST_PLACES))
    *by_covariate, position = np.hstack([_steps(each, place) for each in some]).mean(axis=1)
    baseline = totals.pop("kind") - sum(by_covariate) - position

    both = np.vstack(tables), np.vstack([each.places.covariates for each in some])
    variables, covariates = {each.name: each for each in model.covariates.variables}, []
    for (name, numbers), adds in zip(columns.items(), by_covariate, strict=True):
        usual_of = commonest if name in here.classes else _mean
        usual = [usual_of(table[:, numbers[-1]]) for table in both]
        value, among = as_given(variables[name], np.array(usual))
        covariates.append(CovariatePart(name, float(adds), value, among))
    near = []
    if model.fitted.kind.needs.readings and stations:
        near = _stations(answered, some, place, readings, stations, baseline)
    return Explanation(
        float(baseline),
        sorted(covariates, key=lambda part: -abs(part.adds)),
        near,
        float(position - sum(part.adds for part in near)),
        {name: adds for name, adds in totals.items() if abs(adds) > _ROUNDING},
    )


def _in_periods(model: PreparedModel, place: Places, periods: Ints) -> Places:
    at = place[np.zeros(len(periods), int)]
    return model.places(at.lon, at.lat, periods, given=at.given)


def _mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def _steps(sample: Sample, place: Places) -> Floats:
    """Return what each variable, and then the move to the place, adds: (steps, sample's places)."""
    there, count = _in_periods(sample.model, place, sample.places.period), len(sample.values)
    names = there.variables
    turn = np.random.default_rng(0).random((count, len(names))).argsort(axis=1)
    turn[1::2] = len(names) - 1 - turn[: count - 1 : 2]  # each order is also taken backwards
    of_column = turn[:, [names.index(column.variable) for column in there.columns]]
    on_the_way = sample.swapped(there, of_column <= np.arange(len(names))[:, None, None])
    steps = np.diff([sample.values, *on_the_way, sample.model.by_kind(there)], axis=0)
    return np.vstack([np.take_along_axis(steps, turn.T, axis=0), steps[-1]])


def _stations(
    parts: Sequence[Days],
    some: Sequence[Sample],
    place: Places,
    readings: Readings,
    count: int,
    baseline: float,
) -> list[StationPart]:
    """Return the parts of the nearest stations that change the estimate."""
    model, asked = some[0].model, np.array([period for _, each in parts for period in each])
    kind, periods = model.fitted.kind, np.sort(asked)[evenly(len(asked), _PERIODS)]
    present = np.unique(readings.period)
    read = [n for p in periods.tolist() for n in kind.needs.periods_read(p, {*present.tolist()})]
    if kind.needs.all_periods:
        read += present[evenly(len(present), _PERIODS_FOR_LEVELS)].tolist()
    if not len(rows := readings[np.isin(readings.period, read)]):
        return []
    chord = np.linalg.norm(rows.points - unit_vectors(place.lon, place.lat), axis=1)
    order = np.argsort(chord, kind="stable")
    first = order[np.sort(np.unique(rows.station[order], return_index=True)[1])]
    near, far = np.split(rows.station[first], [_NEAR_STATIONS])
    sites, km = rows[first[:count]], chord_to_km(chord[first[:count]])

    sites = replace(sites, given=model.covariates.of_stations(sites))
    expected = baseline + np.array([_rise(some, sites[n : n + 1]) for n in range(len(sites))])
    # In each period, a station is expected to follow the mean of the network.
    period = np.searchsorted(present, readings.period)
    means = np.bincount(period, readings.value) / np.bincount(period)
    usual = means[is_asked].mean() if (is_asked := np.isin(present, asked)).any() else baseline
    level = means / usual if usual > 0 else np.ones(len(means))
    kept = np.isin(rows.station, [*near, *far[evenly(len(far), _FAR_STATIONS)]])
    layers = {n: each for prepare, _ in parts for n, each in prepare().covariates.sources.items()}
    covariates = replace(model.covariates, sources=layers)
    rows = covariates.added_to(rows[kept])
    state = {name: each for name, each in model.fitted.state.items() if name != "history"}
    at = place[np.zeros(len(periods), int)]
    here = CovariateReader(covariates).places(at.lon, at.lat, periods, given=at.given)

    def estimate(silenced: Sequence[int]) -> float:
        """Return the estimate if these stations read just what is expected of them."""
        value = rows.value.copy()
        for n in silenced:
            of_station = rows.station == sites.station[n]
            in_period = level[np.searchsorted(present, rows.period[of_station])]
            value[of_station] = expected[n] * in_period
        predictor = kind.prepare(state, replace(rows, value=value), periods.tolist())
        return float(np.nanmean(predictor.predict(here)["value"]))

    every, whole = np.flatnonzero(np.isfinite(expected)).tolist(), estimate([])
    adds = np.array([whole - estimate([n]) for n in every])
    if total := np.abs(adds).sum():  # where they act on each other, each has its share of that
        adds += (whole - estimate(every) - adds.sum()) * np.abs(adds) / total
    in_asked, found = np.isin(readings.period, asked), []
    for n, part in zip(every, adds.tolist(), strict=True):
        reading = _mean(readings.value[in_asked & (readings.station == sites.station[n])])
        found.append(
            StationPart(sites.station.item(n), part, km.item(n), reading, expected.item(n))
        )
    return [part for part in found if abs(part.adds) > _ROUNDING]


def _rise(some: Sequence[Sample], site: Places) -> float:
    """Return what all the covariates of a site add to the baseline. NaN if it lacks one."""
    if not some[0].places.columns:
        return 0
    rises = []
    for each in some:
        there = _in_periods(each.model, site, each.places.period)
        rises.append(each.swapped(there, np.ones((1, *there.covariates.shape), bool)) - each.values)
    return _mean(np.hstack(rises))
