"""What answers each period, or why nothing does.

There is one rule each for a trained period, a new one, an empty day, a mean and a forecast.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from hazegrid.causes import Reason
from hazegrid.errors import Invalid, listing
from hazegrid.science.forecasts.past import TIMESCALES
from hazegrid.science.time import empty_days, quorum
from hazegrid.science.time.empty_days import EmptyDay
from hazegrid.science.time.local_days import LocalDay
from hazegrid.science.time.periods import Period, as_ranges, in_order, with_article
from hazegrid.science.time.rollup import REQUIRED_SHARE
from hazegrid.store import revisions
from hazegrid.store.database import Connection
from hazegrid.store.maps import WhichReadings
from hazegrid.workflows.catalogue import particle_basis
from hazegrid.workflows.catalogue.covariates import Catalogue
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import (
    current_readings,
    current_sensors,
    issues,
)
from hazegrid.workflows.serving.current_attributes import CurrentAttributes
from hazegrid.workflows.serving.current_layers import CurrentLayers
from hazegrid.workflows.serving.inputs import PeriodInputs
from hazegrid.workflows.serving.issues import Issue
from hazegrid.workflows.serving.loading import Version, answered_lengths
from hazegrid.workflows.serving.version_readings import TrainedReadings, VersionReadings
from hazegrid.workflows.serving.version_sensors import SensorReadings


def check_length(version: Version, period: Period) -> None:
    """Refuse a period of a length that the version does not answer for."""
    if period.length not in answered_lengths(version.length):
        raise Invalid(
            f"{version.manifest.reference} was trained on {version.length}s, and {period} is "
            f"{with_article(period.length)}. Ask for {with_article(version.length)}, or train a "
            f"model on {period.length}s.",
            cause="wrong_period_length",
        )


@dataclass(frozen=True)
class Resolver:
    """Finds the inputs of some periods, and reads what they need only once.

    Without a database, its `source` is a catalogue of layers, and it has only trained readings.
    """

    source: Connection | Catalogue
    version: Version
    periods: Sequence[Period]
    asked: WhichReadings | None
    with_new_stations: bool
    issued: Period | None
    local_day: Callable[[Period], LocalDay]

    @property
    def connection(self) -> Connection:
        assert not isinstance(self.source, Mapping), "trained readings need no database"
        return self.source

    def each(self, periods: Sequence[Period]) -> tuple[list[PeriodInputs], dict[Period, Reason]]:
        """Return the inputs of those periods that have an answer, and why the others have none."""
        found, refused, attributes = [], {}, None
        if not isinstance(self.source, Mapping):
            attributes = CurrentAttributes.of(self.source, self.version)
        for period in periods:
            try:
                one = self._one(period)
                found.append(replace(one, attributes=attributes) if attributes else one)
            except Invalid as error:
                refused[period] = Reason(str(error), error.cause)
        return found, refused

    def _one(self, period: Period) -> PeriodInputs:
        check_length(self.version, period)
        if self.issued and self._steps(period)[-1].end > self.issued.end:
            return self._forecast(period, self.issued)
        if period.length != self.version.length:
            return self._mean(period)
        if self.version.was_trained_for(period):
            return self._trained(period)
        return self._empty_day(period) or self._untrained(period)

    def _trained(self, period: Period) -> PeriodInputs:
        version = self.version
        now = self._corrected if self.asked == "current" else None
        if now and now.corrections is not None and version.kind.needs.readings:
            as_trained, remedy = version.readings.reporting, "ask with `readings` as trained"
            self._check_quorum(now, period, lambda each: as_trained.get(each.ordinal, 0), remedy)
        return PeriodInputs.trained(version, period, now, self._trained_sensors if now else None)

    def _require_current(self, period: Period) -> None:
        version = self.version
        if self.asked == "trained":
            raise Invalid(
                f"{version.manifest.reference} has no trained readings for {period}, only for "
                f"{listing(as_ranges(version.periods))}. Leave out `readings`, or give it as "
                "current.",
                cause="untrained_period",
            )

    def _untrained(self, period: Period) -> PeriodInputs:
        version, needs = self.version, self.version.kind.needs
        self._require_current(period)
        if needs.readings:
            self._check_quorum(self._now, period, self._usual_stations)
        read = version.periods_read_for(period)
        with_layers = read if needs.history else [period.shifted(-back) for back in needs.lags]
        found = {each.ordinal: self._layers.sources(each) for each in with_layers}
        known = self._now, found, self._background
        return PeriodInputs(version, period, False, "current", *known, sensors=self._sensors)

    def _forecast(self, period: Period, issued: Period) -> PeriodInputs:
        """Return a forecast's inputs. Its background is as trained: later readings sway checks."""
        version = self.version
        issues.check(version, issued, period)
        self._require_current(period)
        if isinstance(issue := self._issue, Invalid):
            raise issue
        layers = {
            each.ordinal: issue.layers[each.ordinal] for each in version.periods_read_for(period)
        }
        background = version.readings if version.is_pooled else None
        return PeriodInputs(version, period, False, "current", issue, layers, background)

    @cached_property
    def _issue(self) -> Issue | Invalid:
        assert self.issued
        key = "issue", self.version, self.issued, revisions.of_everything(self.connection)
        read = partial(Issue.read, self.connection, self.version, self.issued)
        try:
            return memory.cached(key, read, lambda issue: issue.nbytes)
        except Invalid as refusal:
            return refusal

    def _empty_day(self, day: Period) -> PeriodInputs | None:
        """Return inputs from the days around, if the day lies in a short run of empty ones."""
        version, asked = self.version, self.asked
        if not version.model.empty_day_errors or (
            asked != "trained" and day.ordinal in self._now.reporting
        ):
            return None
        # A version that was imported without its readings has only the trained ones.
        as_trained = day in version.skipped and not (asked == "current" and self._corrected)
        if asked == "trained" and not as_trained:
            return None
        around = version.readings if as_trained else self._around
        if not (empty := EmptyDay.around(day.ordinal, around.reporting)):
            return None
        if day not in version.skipped:
            particle_basis.check_period(self._now.of([day]), day, version.periods[-1])
        usual = quorum.usual_stations(
            day.shifted(-empty.before), around.reporting, version.usual_stations
        )
        fullest = max(around.reporting.get(each.ordinal, 0) for each in empty_days.around([day]))
        if fullest < usual / 2:
            raise _too_little(version, day, fullest, usual)
        trained = version.readings if version.is_pooled else None
        background = trained if as_trained else self._background
        which: WhichReadings = "trained" if as_trained else "current"
        found = {day.ordinal: self._layers.sources(day)}
        return PeriodInputs(version, day, False, which, around, found, background, empty)

    def _parts(self, period: Period) -> list[Period]:
        """Return a longer period's days, or the hours that a day has at any station."""
        if period.length != "day":
            return period.each_day
        return [Period("hour", n, period.december_before) for n in self.local_day(period).hours]

    def _steps(self, period: Period) -> list[Period]:
        """Return the periods of the version's own length that make up a period."""
        if period.length == self.version.length:
            return [period]
        return [step for part in self._parts(period) for step in self._steps(part)]

    def _mean(self, period: Period) -> PeriodInputs:
        """Return the inputs of a period that is longer than the version's: those of its parts."""
        version, steps = self.version, self._steps(period)
        in_training = all(version.was_trained_for(p) or p in version.skipped for p in steps)
        found, refused = self._of_parts[in_training].each(self._parts(period))
        if local_day := self.local_day(period) if period.length == "day" else None:
            _check_enough_hours(version, period, local_day, refused)
        else:
            _check_enough_days(version, period, refused)
        is_current = any(part.which_readings == "current" for part in found)
        return PeriodInputs(
            version,
            period,
            in_training,
            "current" if is_current else "trained",
            found[0].readings,
            {ordinal: each for part in found for ordinal, each in part.layers.items()},
            parts=tuple(found),
            local_day=local_day,
        )

    @cached_property
    def _of_parts(self) -> dict[bool, "Resolver"]:
        """A resolver for the parts of means, by whether a mean lies wholly within the training."""
        defaults: dict[bool, WhichReadings] = {True: "trained", False: "current"}
        parts = in_order(part for period in self.periods for part in self._parts(period))
        return {
            within: replace(self, periods=parts, asked=self.asked or default)
            for within, default in defaults.items()
        }

    def _check_quorum(
        self,
        readings: VersionReadings,
        target: Period,
        usual_in: Callable[[Period], float],
        *remedy: str,
    ) -> None:
        """Refuse a period in which under half the usual stations have a value."""
        for period in (target.shifted(-back) for back in self.version.kind.needs.lags):
            if (reported := readings.reporting.get(period.ordinal, 0)) < usual_in(period) / 2:
                particle_basis.check_period(readings.of([period]), period, self.version.periods[-1])
                raise _too_little(self.version, period, reported, usual_in(period), *remedy)

    def _usual_stations(self, period: Period) -> float:
        """Return how many stations usually report. Only a thin period needs those around it."""
        trained = self.version.usual_stations
        if not 0 < self._now.reporting.get(period.ordinal, 0) < trained / 2:
            return trained
        return quorum.usual_stations(period, self._around.reporting, trained)

    @cached_property
    def _corrected(self) -> TrainedReadings | None:
        now = current_readings.corrected(self.connection, self.version)
        return now and (now if self.with_new_stations else now.of_trained_stations)

    @cached_property
    def _trained_sensors(self) -> SensorReadings | None:
        return current_sensors.of_trained(self.connection, self.version, self.with_new_stations)

    @cached_property
    def _sensors(self) -> SensorReadings | None:
        """The sensors' readings in the periods that were not trained on. New sensors count."""
        return current_sensors.of_others(
            self.connection, self.version, self._untrained_periods, self.with_new_stations
        )

    @cached_property
    def _background(self) -> TrainedReadings | None:
        """The trained periods as corrected since, unless most of their readings have gone."""
        if not self.version.is_pooled:
            return None
        now, then = self._corrected, self.version.readings
        return now if now and 2 * now.reporting.total() >= self.version.values else then

    @cached_property
    def _untrained_periods(self) -> list[Period]:
        """The periods that were not trained on, and are no forecasts."""
        past = (p for p in self.periods if not self.issued or p.end <= self.issued.end)
        return [period for period in past if not self.version.was_trained_for(period)]

    @cached_property
    def _untrained_read(self) -> list[Period]:
        return in_order(
            p for each in self._untrained_periods for p in self.version.periods_read_for(each)
        )

    @cached_property
    def _now(self) -> VersionReadings:
        """The current readings that the periods draw on."""
        return self._current(self._untrained_read)

    @cached_property
    def _around(self) -> VersionReadings:
        """The current readings around the periods that have few, and the days that have none."""
        counts = {p: self._now.reporting.get(p.ordinal, 0) for p in self._untrained_read}
        thin = (p for p, count in counts.items() if 0 < count < self.version.usual_stations / 2)
        fills_in = self.version.model.empty_day_errors
        empty = [p for p, count in counts.items() if fills_in and not count]
        around_thin = (each for period in thin for each in quorum.periods_around(period))
        return self._current(in_order([*around_thin, *empty_days.around(empty)]))

    def _current(self, periods: Sequence[Period]) -> VersionReadings:
        return current_readings.of(self.connection, self.version, periods, self.with_new_stations)

    @cached_property
    def _layers(self) -> CurrentLayers:
        return CurrentLayers(self.version, self.source)


def _too_little(
    version: Version,
    period: Period,
    reported: int,
    usual: float,
    remedy: str = "retrain on the network as it is",
) -> Invalid:
    ahead = ""
    if (
        not reported
        and period.ordinal > version.periods[-1].ordinal
        and period.length in TIMESCALES
    ):
        ahead = " For a forecast, " + (
            "give `issued`." if version.manifest.horizon else "train with a `horizon`."
        )
    return Invalid(
        f"Too little data for {period}: {reported} of the stations of "
        f"{version.manifest.reference} have a value that passed, under half its usual "
        f"{usual:g}. Import the period's readings, see GET /v1/flags, or {remedy}.{ahead}",
        cause="too_few_readings",
    )


def _check_enough_hours(
    version: Version, day: Period, local_day: LocalDay, refused: dict[Period, Reason]
) -> None:
    """As for a station's day, 75% of the hours are needed, or of the 8-hour means."""
    lacking = {hour.ordinal for hour in refused}
    if not local_day.fewest_used([hour for hour in local_day.hours if hour not in lacking]):
        needs = "8-hour means" if local_day.windows else "hours"
        why = next(iter(refused.values())).partition(" For a forecast")[0]
        raise Invalid(
            f"{version.manifest.reference} makes {day} from its hours, which takes 75% of the "
            f"local day's {needs}. It has no estimate for {listing(as_ranges(list(refused)))}. "
            + why,
            cause="low_coverage",
        )


def _check_enough_days(version: Version, period: Period, refused: dict[Period, Reason]) -> None:
    """As for a station's mean, 75% of the days are needed, and for a year in each quarter."""
    size = len(period.months) // period.traits.parts
    for first in range(0, len(period.months) * bool(refused), size):
        months = period.months[first : first + size]
        days = [day for day in period.each_day if day.months[0] in months]
        lacking = [day for day in days if day in refused]
        if len(days) - len(lacking) < REQUIRED_SHARE * len(days):
            part = "each quarter's" if period.traits.parts > 1 else "its"
            raise Invalid(
                f"{version.manifest.reference} gives {period} as the mean of its days, which takes "
                f"75% of {part} days. It has no estimate for {listing(as_ranges(list(refused)))}. "
                f"{refused[lacking[0]]}",
                cause="low_coverage",
            )
