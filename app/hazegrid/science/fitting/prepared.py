"""A fitted model, prepared for some periods: estimates with intervals and applicability."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hazegrid.causes import Reason
from hazegrid.science.arrays import Bools, Floats, Ints, groups
from hazegrid.science.fitting import rises
from hazegrid.science.fitting.asked import Asked
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.fitting.rises import Rises
from hazegrid.science.forecasts.outlook import Outlook, StationForecasts
from hazegrid.science.inputs.columns import CovariateReader, Covariates
from hazegrid.science.inputs.lag import StationIndex
from hazegrid.science.inputs.samples import NO_STATION, Given, Places, Readings, evenly
from hazegrid.science.models.base import Bands, raise_to_zero
from hazegrid.science.pollutants import PollutantName
from hazegrid.science.sensors.correction import Corrected
from hazegrid.science.sensors.fusion import Differences, Fusion
from hazegrid.science.sensors.instruments import Monitors
from hazegrid.science.time.empty_days import EmptyDay
from hazegrid.science.uncertainty import intervals
from hazegrid.science.uncertainty.empty_days import EmptyDayPart
from hazegrid.science.uncertainty.reach import Reach
from hazegrid.science.uncertainty.spread import Spread

_CHECKED_STATIONS = 2000
_DEVIATIONS_IN_INTERVAL = 3.29
_NONE = np.empty(0)
_OF_EXCESS = "excess", "excess_below", "excess_above"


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
    """Where each covariate had no value, for those that an estimate did without."""
    empty_days: EmptyDayPart | None = None
    """What days without readings, or forecasts, add to the error scale."""
    places: Places | None = None
    """A row for each estimate, where `over` had to read each period's covariates."""
    sensor_km: Floats | None = None
    """To the nearest sensor or proxy that is used, if the model has any."""
    evidence_km: Floats | None = None
    """With sensors, the distance from a monitor at which the error would be the same without."""

    @property
    def error_km(self) -> Floats:
        """The distance that the error and the applicability follow."""
        return self.nearest_km if self.evidence_km is None else self.evidence_km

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
        empty: Mapping[int, EmptyDay] | None = None,
        sensors: tuple[Corrected, Monitors] | None = None,
        outlook: Outlook | None = None,
    ) -> None:
        """Do the costly work for some periods, which are ordinals. Only a pooled model has several.

        `readings` are those that the kind needs, and `unconfirmed` the periods' extremes, both
        without covariates. `sites` are where the model was trained. In each of the `untrained`
        periods, the intervals widen until they hold the period's readings. The periods in `empty`
        are days whose `readings` were filled in from the days around them. `sensors` has the
        periods' corrected readings of sensors, and the monitors beside them. With an `outlook`, all
        the periods are forecasts, and `readings` has its values for them.
        """
        self._needs, self._model = (needs := model.kind.needs), model
        self.errors, self._empty = model.errors, empty or {}
        self.covariates, self.reach, self._reader = covariates, reach, CovariateReader(covariates)
        is_given = np.full(len(readings), needs.readings)
        if "history" in model.state and not outlook:  # which holds the trained periods
            is_given = np.isin(readings.period, [*untrained, *self._empty])
        given = self._reader.added_to(readings[is_given])
        self._predictor = model.kind.prepare(model.state, given, periods)
        self.is_quick = self._predictor.is_quick
        self._nbytes = self._predictor.nbytes + self._reader.nbytes
        self._stations = self.sites = sites
        if needs.readings and not needs.shares_work:  # the others give the distance themselves
            self._stations = StationIndex(given)
            self._nbytes += 2 * self._stations.nbytes + 3 * given.covariates.nbytes
        self._fusion = self._with_sensors(*sensors, periods) if sensors else None
        self._nbytes += self._fusion.nbytes if self._fusion else 0
        self._holds = model.domain.tester(covariates.columns) if model.domain else None
        self._varying = [n for n, column in enumerate(covariates.columns) if column.varies]
        # Of a variable's columns, the last is its value at the place and in the period.
        self._at_place = {column.variable: n for n, column in enumerate(covariates.columns)}
        self._forecasts = outlook and StationForecasts(
            outlook, self._predictor.table(covariates, outlook.sites, outlook.periods)
        )
        self._nbytes += self._forecasts.nbytes if self._forecasts else 0
        self.lopsided = frozenset(periods) if outlook else self._predictor.with_excess
        """The periods whose intervals have a scale for each side."""
        measured = np.isin(readings.period, [each for each in periods if each not in self._empty])
        is_high = measured & (readings.value > self._predictor.peak)
        self._peaks = None if outlook else self._smoothed_peaks(readings, is_high)
        # A forecast cannot know the extremes.
        self._extremes = None if needs.lead else self._unconfirmed(unconfirmed, readings)
        self.extremes = self._extremes[0].periods if self._extremes else frozenset[int]()
        """The periods that have the band `unconfirmed`."""
        self._nbytes += sum(each.nbytes for each in (self._peaks, *(self._extremes or ())) if each)
        self._inflations = self._recalibrated(readings[np.isin(readings.period, untrained)])

    @property
    def nbytes(self) -> int:
        return self._nbytes + self._predictor.grown()

    def _with_sensors(
        self, corrected: Corrected, monitors: Monitors, periods: Sequence[int]
    ) -> Fusion | None:
        sensors, model = corrected.sensors, self._model.sensors
        wanted = np.isin(sensors.periods, [each for each in periods if each not in self._empty])
        if not (model and wanted.any()):
            return None
        estimates = self._predictor.table(self.covariates, sensors.places, sensors.periods[wanted])
        every = np.ones(len(sensors), bool)
        return Fusion(model, Differences.of(corrected, monitors, wanted, estimates, every))

    def _smoothed_peaks(self, readings: Readings, is_high: Bools) -> Rises | None:
        if not len(high := readings[is_high]):
            return None
        at = replace(self._reader.added_to(high), station=np.full(len(high), NO_STATION))
        height = rises.lost_to_smoothing(high.value, self._bare(at).bands["value"])
        if not len(high := high[height > 0]):
            return None
        km = StationIndex(readings[np.isin(readings.period, high.period)]).nearest_km(high)
        return Rises(high, height[height > 0], km.clip(*rises.PEAK_KM))

    def _unconfirmed(self, extremes: Readings, readings: Readings) -> tuple[Rises, Rises] | None:
        """Return what they add to the estimates, and to the intervals' upper ends."""
        if not len(extremes):
            return None
        places = self._places_of(extremes)
        value = self._bare(places).bands["value"]
        if self._peaks:
            self._peaks.add(places.points, places.period[:, None], value)
        height = np.nan_to_num(extremes.value - value).clip(0)
        km = StationIndex(readings[np.isin(readings.period, places.period)]).nearest_km(places)
        return (
            Rises(places, height, km.clip(*rises.UNCONFIRMED_KM)),
            Rises(places, height, km.clip(*rises.UNCONFIRMED_INTERVAL_KM)),
        )

    def _recalibrated(self, readings: Readings) -> dict[int, float]:
        """Return each period's factor on the error scale."""
        if not (len(readings) and (errors := self.errors)):
            return {}
        some = [rows[evenly(len(rows), _CHECKED_STATIONS)] for _, rows in groups(readings.period)]
        bands = self.at_stations(checked := readings[np.concatenate(some)])
        scale = np.where(checked.value > bands["value"], bands["above"], bands["below"])
        return {
            period: errors.inflation(checked.value[rows], bands["value"][rows], scale[rows])
            for period, rows in groups(checked.period)
        }

    def places(
        self,
        lon: Floats,
        lat: Floats,
        period: int | Ints,
        wait: bool = True,
        given: Given | None = None,
    ) -> Places:
        """Return places with their covariates. `wait` is as for a `Sampler`."""
        return self._reader.places(lon, lat, period, wait, given)

    def _places_of(self, stations: Places) -> Places:
        given = self.covariates.of_stations(stations)
        return self.places(stations.lon, stations.lat, stations.period, given=given)

    def estimate(
        self, places: Places, level: float = intervals.LEVEL, threshold: float | None = None
    ) -> Estimates:
        """Return each place's estimate in its own period.

        With a threshold, it has the probability of exceeding that.
        """
        varying = places.covariates[:, None, self._varying] if self._varying else None
        asked = Asked(places, places.period[:, None], varying)
        return self._finished(asked, self._bare(places), level, threshold)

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
        if not self._predictor.over:
            at = places[np.arange(len(places)).repeat(len(periods))]
            in_each = self.places(at.lon, at.lat, np.tile(periods, len(places)), given=at.given)
            return replace(self.estimate(in_each, level, threshold), places=in_each)
        varying = self._reader.varying(places.lon, places.lat, periods)
        asked = Asked(places, np.array([periods]), varying if self._varying else None)
        bands = self._predictor.over(places, asked.periods[0], varying)
        bare = self._within_reach(asked, bands, raise_to_zero(bands["value"]))
        return self._finished(asked, bare, level, threshold)

    def at_stations(self, stations: Places) -> Bands:
        """Return `value` and its `Interval` as trained, each without its station's own readings.

        They are without sensors too, since those were corrected by the station's readings.
        """
        places = self._places_of(stations)
        if self._needs.readings:
            places = replace(places, station=stations.station)
        bare = self._bare(places, with_sensors=False)
        value, inflation = bare.bands["value"], bare.bands.get("widening", _NONE)
        spread = self._spread(bare, inflation)
        return {"value": value, **(spread.around(value)._asdict() if spread else {})}

    @property
    def fitted(self) -> FittedModel:
        return self._model

    def by_kind(self, places: Places) -> Floats:
        """Return the kind's estimates, before `additions`. They may be negative."""
        usable = places.complete | self._needs.allows_missing_covariates
        values = np.full(len(places), np.nan)
        if usable.any():
            values[usable] = self._predictor.predict(places[usable])["value"]
        return values

    def additions(self, places: Places) -> dict[str, Floats]:
        """Return what each step adds on the way from `by_kind` to `estimate`, in order."""
        at = places.points, places.period[:, None]
        after = {"raised_to_zero": self._bare(places, with_sensors=False).bands["value"]}
        after["sensors"] = value = self._bare(places).bands["value"]
        after["peaks"] = value = self._peaks.add(*at, value.copy()) if self._peaks else value
        after["forecasts"] = value = value.copy()
        if self._forecasts:
            self._forecasts.add(*at, value)
        after["unconfirmed"] = self.estimate(places).bands["value"]
        steps = np.diff([self.by_kind(places), *after.values()], axis=0)
        return dict(zip(after, steps, strict=True))

    def _bare(self, places: Places, with_sensors: bool = True) -> Estimates:
        """Return the estimates before peaks, extremes and intervals are added."""
        predicted = self._predictor.estimate(places, self._needs.allows_missing_covariates)
        return self._within_reach(
            Asked(places, places.period[:, None], None), *predicted, with_sensors
        )

    def _spread(self, bare: Estimates, inflation: Floats) -> Spread | None:
        if not self.errors:
            return None
        sd, excess, below, above = (bare.bands.get(name, _NONE) for name in ("sd", *_OF_EXCESS))
        return Spread(self.errors, bare.error_km, sd, inflation, excess, below, above)

    def _within_reach(
        self, asked: Asked, bands: Bands, clipped: Bools, with_sensors: bool = True
    ) -> Estimates:
        """Return the kind's own bands and what sensors add, with NaN beyond the network's reach."""
        if (km := bands.pop("nearest_km", None)) is None:
            km = self._stations.nearest_km(asked.places, self._needs.lead)
        far, sensor_km, evidence_km = np.zeros(len(km), bool), None, None
        if self._fusion and with_sensors:
            bands["nearest_km"] = km
            sensor_km = self._fusion.add(asked.places.points, asked.periods, bands)
            km, evidence_km = bands.pop("nearest_km"), bands.pop("evidence_km")
        if self.reach and len(km) and km[km.argmax()] > self.reach.km:
            # A station that is silent in this period still belongs to the network.
            far = (km > self.reach.km) & asked.repeated(self.reach.excludes(asked.places.points))
            bands = {name: np.where(far, np.nan, band) for name, band in bands.items()}
            clipped &= ~far
        no_rise = np.zeros(len(km))
        return Estimates(
            bands, km, clipped, far, no_rise, {}, sensor_km=sensor_km, evidence_km=evidence_km
        )

    def _finished(
        self, asked: Asked, estimates: Estimates, level: float, threshold: float | None
    ) -> Estimates:
        """Add the peaks, the unconfirmed extremes, the intervals and the applicability."""
        of_kind, errors, at = estimates.bands, self.errors, (asked.places.points, asked.periods)
        value, inflation = of_kind.pop("value"), of_kind.pop("widening", _NONE)
        sd = of_kind.get("sd", _NONE)
        if self._peaks and asked.among(self._peaks.periods):
            self._peaks.add(*at, value)
        if len(inflation):
            estimates.absent = asked.absent(self._at_place, self._varying)
        for name, where in self.covariates.stood_in(asked.places.given).items():
            estimates.absent[name] = asked.repeated(where)
        if self._inflations:
            periods = asked.periods.ravel().tolist()
            factors = [self._inflations.get(period, 1.0) for period in periods]
            by_period = np.resize(factors, len(value))
            inflation = inflation * by_period if len(inflation) else by_period
        if empty := asked.among(self._empty):
            assert errors
            estimates.empty_days = part = self._empty_day_part(asked, empty, value)
            rows = np.flatnonzero(part.days)
            usual = errors.scale(value[rows], estimates.error_km[rows], sd[rows] if len(sd) else 0)
            inflation = inflation.copy() if len(inflation) else np.ones(len(value))
            inflation[rows] = np.hypot(inflation[rows], part.scale[rows] / usual)
        spread = self._spread(estimates, inflation)
        if self._forecasts:
            width = (ahead := self._forecasts.add(*at, value))[:, 0] + ahead[:, 1]
            spread = spread and replace(spread, ahead=ahead)
            # To a region, the coming weather is like an empty day's: the same error everywhere.
            unknown = width / max(-np.subtract(*errors.usual_ends), 1) if errors else width
            estimates.empty_days = EmptyDayPart(unknown, np.ones(len(value)))
            if len(sd):
                of_kind["sd"] = sd = np.hypot(sd, width / _DEVIATIONS_IN_INTERVAL)
        estimates.bands = bands = {"value": value}
        if extremes := asked.among(self.extremes) and self._extremes:
            bands["value"] = extremes[0].add(*at, value.copy())
            extremes[1].add(*at, estimates.possible_rise)
        if spread:
            rise = estimates.possible_rise
            of_kind["error_scale"] = spread.add_bands(bands, value, rise, level, threshold)
        if self._holds:
            bands["applicable"] = self._applicable(self._holds, asked, estimates)
        if "excess" in of_kind:
            _, below, above = map(of_kind.pop, _OF_EXCESS)
            of_kind["sd"] = np.sqrt(sd**2 + ((below + above) / _DEVIATIONS_IN_INTERVAL) ** 2)
        bands.update(of_kind)
        if extremes:
            bands["unconfirmed"] = bands["value"] - value
        return estimates

    def _empty_day_part(self, asked: Asked, days: Collection[int], value: Floats) -> EmptyDayPart:
        assert self._model.empty_day_errors
        part = EmptyDayPart(np.zeros(len(value)), np.zeros(len(value)))
        for day in days:
            rows, empty = asked.of(day), self._empty[day]
            part.scale[rows] = self._model.empty_day_errors.scale(empty, value[rows])
            part.days[rows] = empty.days
        return part

    def _applicable(
        self, holds: Callable[[Places], Floats], asked: Asked, estimates: Estimates
    ) -> Floats:
        domain = self._model.domain
        assert domain
        inside = asked.where_estimated(holds, estimates.bands["value"])
        if asked.varying is not None:
            inside *= domain.within_ranges(asked.varying).ravel()
        inside *= estimates.error_km <= domain.km
        return inside

    def reasons(self, places: Places, estimates: Estimates) -> list[Reason | None]:
        """Return for each estimate why it has no value, if it has none."""
        value = estimates.bands["value"]
        reasons: list[Reason | None] = [None] * len(value)
        if math.isfinite(value @ value):
            return reasons
        if not self._needs.allows_missing_covariates:
            reasons = self.covariates.reasons(estimates.places or places)
        if self.reach and len(far := np.flatnonzero(estimates.out_of_reach)):
            points = places.points[far * len(places) // len(value)]
            for row, km in zip(far, self.reach.distance_km(points), strict=True):
                reasons[row] = reasons[row] or Reason(
                    f"The place is outside the network's reach: it is {km:,.0f} km from the "
                    f"nearest station, and the version answers up to {self.reach.km:,.0f} km.",
                    "out_of_reach",
                )
        for row in np.flatnonzero(np.isnan(value)):
            reasons[row] = reasons[row] or Reason("No station has a value and every covariate.")
        return reasons
