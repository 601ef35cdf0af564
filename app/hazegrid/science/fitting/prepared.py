"""A fitted model, prepared for some periods: estimates with intervals and applicability."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.inputs.columns import CovariateReader, Covariates
from hazegrid.science.inputs.lag import StationIndex
from hazegrid.science.inputs.samples import Places, Readings, evenly, groups
from hazegrid.science.models.base import Bands, raise_to_zero
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.quality.unconfirmed import Extremes
from hazegrid.science.time.empty_days import Gap
from hazegrid.science.uncertainty import intervals
from hazegrid.science.uncertainty.empty_days import GapPart
from hazegrid.science.uncertainty.reach import Reach

_CHECKED_STATIONS = 2000
_NONE = np.empty(0)


def is_concentration(band: str) -> bool:
    """Return whether a band is in µg/m³, or in µg/m³ for each unit of a covariate."""
    return band not in ("applicable", "probability_above", "class")


@dataclass
class Estimates:
    """Each array has one number for each place, or for each place and period."""

    bands: Bands
    """`value`; its interval and applicability, if the model has them; then the kind's own."""
    nearest_km: Floats
    clipped: Bools
    """Where an estimate was raised to zero."""
    out_of_reach: Bools
    """Where a place is too far from every station of the model to have an estimate."""
    possible_rise: Floats
    """What unconfirmed extremes add to each interval's upper end, in µg/m³."""
    absent: dict[str, Bools]
    """Where each covariate had no value, for those that had a gap and were done without."""
    empty_days: GapPart | None = None
    """What days without readings add to the error scale, if any is among the periods."""

    def named(self, pollutant: PollutantName) -> Bands:
        """Return the bands, with the value under the pollutant's name."""
        return {pollutant if n == "value" else n: band for n, band in self.bands.items()}


class PreparedModel:
    """Estimates at one place or a million. Points, series, cohorts and maps all come through it."""

    def __init__(
        self,
        model: FittedModel,
        covariates: Covariates,
        periods: Sequence[int],
        readings: Readings,
        unconfirmed: Readings,
        sites: StationIndex,
        reach: Reach | None,
        untrained: Sequence[int] = (),
        gaps: Mapping[int, Gap] | None = None,
    ) -> None:
        """Do the costly work for some periods, which are ordinals. Only a pooled model has several.

        `readings` are those that the kind needs, and `unconfirmed` the periods' extremes, both
        without covariates. `sites` are where the model was trained. In each of the `untrained`
        periods, the intervals widen until they hold the period's readings. The periods in `gaps`
        are days whose `readings` were filled in from the days around them.
        """
        self._needs, self._model = (needs := model.kind.needs), model
        self.errors, self._gaps = model.errors, gaps or {}
        self.covariates, self.reach, self._reader = covariates, reach, CovariateReader(covariates)
        given = self._reader.added_to(readings if needs.readings else readings[:0])
        self._predictor = model.kind.prepare(model.state, given, periods)
        self.is_quick = self._predictor.is_quick
        self.nbytes = self._predictor.nbytes + self._reader.nbytes
        self._stations = sites
        if needs.readings and not needs.shares_work:  # the others give the distance themselves
            self._stations = StationIndex(given)
            self.nbytes += 2 * self._stations.nbytes + 3 * given.covariates.nbytes
        self._holds = model.domain.tester(covariates.columns) if model.domain else None
        self._ends = lru_cache(16)(model.errors.ends) if model.errors else None
        self._varying = [n for n, column in enumerate(covariates.columns) if column.varies]
        # Of a variable's columns, the last is its value at the place and in the period.
        self._own_columns = {column.variable: n for n, column in enumerate(covariates.columns)}
        self._inflations: dict[int, float] = {}
        self.extremes: dict[int, Extremes] = {}
        if not needs.lead:  # a forecast cannot know them
            self.extremes = self._extremes(unconfirmed, readings)
        self._inflations = self._recalibrated(readings[np.isin(readings.period, untrained)])

    def _extremes(self, unconfirmed: Readings, readings: Readings) -> dict[int, Extremes]:
        if not len(unconfirmed):
            return {}
        places = self.places(unconfirmed.lon, unconfirmed.lat, unconfirmed.period)
        excess = np.nan_to_num(unconfirmed.value - self.estimate(places).bands["value"]).clip(0)
        km = StationIndex(readings[np.isin(readings.period, places.period)]).nearest_km(places)
        return {
            period: Extremes(places.points[rows], excess[rows], km[rows])
            for period, rows in groups(places.period)
        }

    def _recalibrated(self, readings: Readings) -> dict[int, float]:
        """Return each period's factor on the error scale."""
        if not (len(readings) and (errors := self.errors)):
            return {}
        some = [rows[evenly(len(rows), _CHECKED_STATIONS)] for _, rows in groups(readings.period)]
        bands = self.at_stations(checked := readings[np.concatenate(some)])
        return {
            period: errors.inflation(
                checked.value[rows], bands["value"][rows], bands["error_scale"][rows]
            )
            for period, rows in groups(checked.period)
        }

    def places(self, lon: Floats, lat: Floats, period: int | Ints, wait: bool = True) -> Places:
        """Return places with their covariates. `wait` is as for a `Sampler`."""
        return self._reader.places(lon, lat, period, wait)

    def estimate(
        self, places: Places, level: float = intervals.LEVEL, threshold: float | None = None
    ) -> Estimates:
        """Return each place's estimate in its own period.

        With a threshold, it has the probability of exceeding that.
        """
        varying = places.covariates[:, None, self._varying] if self._varying else None
        asked = _Asked(places, places.period[:, None], varying)
        own = self._predictor.estimate(places, self._needs.allows_gaps)
        return self._finished(asked, self._within_reach(asked, *own), level, threshold)

    def over(
        self,
        places: Places,
        periods: Sequence[int],
        level: float = intervals.LEVEL,
        threshold: float | None = None,
    ) -> Estimates:
        """Return `estimate` for the first place in each period, then for the second, and so on.

        The places are those of the first period.
        """
        if len(periods) == 1:
            return self.estimate(places, level, threshold)
        assert self._predictor.over
        varying = self._reader.varying(places.lon, places.lat, periods)
        asked = _Asked(places, np.array([periods]), varying if self._varying else None)
        own = self._predictor.over(places, asked.periods[0], varying)
        bare = self._within_reach(asked, own, raise_to_zero(own["value"]))
        return self._finished(asked, bare, level, threshold)

    def at_stations(self, stations: Places) -> Bands:
        """Return `value` and `error_scale` as trained, each without its station's own readings."""
        places = self.places(stations.lon, stations.lat, stations.period)
        if self._needs.readings:
            places = replace(places, station=stations.station)
        own = self._predictor.estimate(places, self._needs.allows_gaps)
        bare = self._within_reach(_Asked(places, places.period[:, None], None), *own)
        if errors := self.errors:
            scale = errors.scale(bare.bands["value"], bare.nearest_km, bare.bands.get("sd", 0))
            bare.bands["error_scale"] = scale * bare.bands.get("widening", 1)
        return bare.bands

    def _within_reach(self, asked: "_Asked", bands: Bands, clipped: Bools) -> Estimates:
        """Return the kind's own bands, with NaN beyond the network's reach."""
        if (km := bands.pop("nearest_km", None)) is None:
            km = self._stations.nearest_km(asked.places, self._needs.lead)
        far = np.zeros(len(km), bool)
        if self.reach and len(km) and km[km.argmax()] > self.reach.km:
            # A station that is silent in this period still belongs to the network.
            far = (km > self.reach.km) & asked.spread(self.reach.excludes(asked.places.points))
            bands = {name: np.where(far, np.nan, band) for name, band in bands.items()}
            clipped &= ~far
        return Estimates(bands, km, clipped, far, np.zeros(len(km)), {})

    def _finished(
        self, asked: "_Asked", estimates: Estimates, level: float, threshold: float | None
    ) -> Estimates:
        """Add the unconfirmed extremes, the intervals and the applicability."""
        own, errors = estimates.bands, self.errors
        value, sd, inflation = own.pop("value"), own.get("sd", _NONE), own.pop("widening", _NONE)
        estimates.bands = bands = {"value": value}
        if len(inflation):
            estimates.absent = self._absent(asked)
        if self._inflations:
            factors = [
                self._inflations.get(period, 1.0) for period in asked.periods.ravel().tolist()
            ]
            by_period = np.resize(factors, len(value))
            inflation = inflation * by_period if len(inflation) else by_period
        if gaps := asked.among(self._gaps):
            assert errors
            estimates.empty_days = part = self._gap_part(asked, gaps, value)
            rows = np.flatnonzero(part.days)
            usual = errors.scale(
                value[rows], estimates.nearest_km[rows], sd[rows] if len(sd) else 0
            )
            inflation = inflation.copy() if len(inflation) else np.ones(len(value))
            inflation[rows] = np.hypot(inflation[rows], part.scale[rows] / usual)
        extreme = [(self.extremes[p], *asked.of(p)) for p in asked.among(self.extremes)]
        if extreme:
            bands["value"] = value.copy()
        for extremes, rows, points in extreme:
            rise, estimates.possible_rise[rows] = extremes.rise(points)
            bands["value"][rows] += rise
        if errors and self._ends:
            arguments = estimates.nearest_km, sd, inflation
            ranges = errors.intervals(value, *arguments, self._ends(level))
            own["error_scale"], bands["lower"], bands["upper"] = ranges[0], ranges[1], ranges[2]
            if threshold is not None:
                bands["probability_above"] = errors.probability_above(value, ranges[0], threshold)
            for _, rows, _ in extreme:
                highest = value[rows] + estimates.possible_rise[rows]
                km, own_sd, factor = (each[rows] if len(each) else each for each in arguments)
                ends = self._ends(level)
                scale, _, bands["upper"][rows] = errors.intervals(highest, km, own_sd, factor, ends)
                if threshold is not None:  # an extreme is as likely true as false
                    if_true = errors.probability_above(bands["value"][rows], scale, threshold)
                    bands["probability_above"][rows] += (
                        if_true - bands["probability_above"][rows]
                    ) / 2
        if self._holds:
            bands["applicable"] = self._applicable(self._holds, asked, value)
        bands.update(own)
        if extreme:
            bands["unconfirmed"] = bands["value"] - value
        return estimates

    def _gap_part(self, asked: "_Asked", days: Collection[int], value: Floats) -> GapPart:
        assert self._model.gap_errors
        part = GapPart(np.zeros(len(value)), np.zeros(len(value)))
        for day in days:
            rows, gap = asked.of(day)[0], self._gaps[day]
            part.scale[rows] = self._model.gap_errors.scale(gap, value[rows])
            part.days[rows] = gap.days
        return part

    def _applicable(
        self, holds: Callable[[Places], Floats], asked: "_Asked", value: Floats
    ) -> Floats:
        if math.isfinite(value @ value):
            inside = asked.spread(holds(asked.places))
        else:
            known = np.isfinite(value)
            wanted, by_place = (
                known.reshape(len(asked.places), -1).any(axis=1),
                np.zeros(len(asked.places)),
            )
            by_place[wanted] = holds(asked.places[np.flatnonzero(wanted)])
            inside = np.where(known, asked.spread(by_place), np.nan)
        if asked.varying is not None and self._model.domain:
            inside *= self._model.domain.within_ranges(asked.varying).ravel()
        return inside

    def _absent(self, asked: "_Asked") -> dict[str, Bools]:
        absent = {}
        for name, column in self._own_columns.items():
            if column in self._varying and asked.varying is not None:
                gaps = np.isnan(asked.varying[..., self._varying.index(column)]).ravel()
            else:
                gaps = asked.spread(np.isnan(asked.places.covariates[:, column]))
            if gaps.any():
                absent[name] = gaps
        return absent

    def reasons(self, places: Places, estimates: Estimates) -> list[str | None]:
        """Return for each estimate why it has no value, if it has none."""
        value = estimates.bands["value"]
        reasons: list[str | None] = [None] * len(value)
        if math.isfinite(value @ value):
            return reasons
        if not self._needs.allows_gaps:
            reasons = self.covariates.reasons(places)
        if self.reach and len(far := np.flatnonzero(estimates.out_of_reach)):
            points = places.points[far * len(places) // len(value)]
            for row, km in zip(far, self.reach.distance_km(points), strict=True):
                reasons[row] = reasons[row] or (
                    f"The place is outside the network's reach: it is {km:,.0f} km from the "
                    f"nearest station, and the version answers up to {self.reach.km:,.0f} km."
                )
        for row in np.flatnonzero(np.isnan(value)):
            reasons[row] = reasons[row] or "No station has a value and every covariate."
        return reasons


class _Asked(NamedTuple):
    """Places in periods. Their estimates run through one place's periods, and then the next's."""

    places: Places
    periods: Ints
    """A column with each place's own period, or one row of periods for all places."""
    varying: Floats | None
    """The columns that vary, as (places, periods, columns), if there are any."""

    def spread(self, by_place: NDArray[Any]) -> NDArray[Any]:
        """Repeat each place's number for each of its periods."""
        return by_place if self.periods.shape[1] == 1 else by_place.repeat(self.periods.shape[1])

    def among(self, periods: Collection[int]) -> set[int]:
        """Return those of some periods that are asked for."""
        return set(self.periods.ravel().tolist()).intersection(periods) if periods else set()

    def of(self, period: int) -> tuple[Ints, Floats]:
        """Return the positions of a period's estimates, and their places on the unit sphere."""
        if (width := self.periods.shape[1]) == 1:
            rows = np.flatnonzero(self.periods == period)
            return rows, self.places.points[rows]
        first = np.flatnonzero(self.periods == period)[0]
        return np.arange(first, width * len(self.places), width), self.places.points
