"""What a version's estimates are made from, and the one model that is prepared from it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from hazegrid.causes import Reason
from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.fitting.means import MeanModel
from hazegrid.science.fitting.prepared import PreparedModel
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.inputs.attributes import Values
from hazegrid.science.inputs.columns import Covariates
from hazegrid.science.inputs.samples import Given, Readings
from hazegrid.science.inputs.sources import Source
from hazegrid.science.models.base import Bands
from hazegrid.science.time import empty_days
from hazegrid.science.time.empty_days import EmptyDay
from hazegrid.science.time.local_days import LocalDay
from hazegrid.science.time.periods import Period, in_order
from hazegrid.store.maps import WhichReadings
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving import current_attributes
from hazegrid.workflows.serving.age import Age
from hazegrid.workflows.serving.current_attributes import FOR_MAPS, FOR_POINTS, CurrentAttributes
from hazegrid.workflows.serving.issues import Issue
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.version_readings import TrainedReadings, VersionReadings
from hazegrid.workflows.serving.version_sensors import SensorReadings

_BATCH_PERIODS, _ESTIMATES_AT_ONCE = 750, 300_000


@dataclass(frozen=True, eq=False)
class PeriodInputs:
    """A version with the readings and layers of one period."""

    version: Version
    period: Period
    is_trained: bool
    which_readings: WhichReadings
    readings: VersionReadings | Issue
    """The readings of at least the periods that it draws on. An `Issue` makes it a forecast."""
    layers: dict[int, dict[str, Source]]
    """By period ordinal, and then by variable."""
    background: TrainedReadings | None = None
    """The readings of all the trained periods, if it draws on those."""
    empty: EmptyDay | None = None
    """For a day without readings, which is filled in from the days around it."""
    parts: tuple["PeriodInputs", ...] = ()
    """For a period that is longer than the version's: its days, or a day's hours."""
    is_provisional: bool = False
    sensors: SensorReadings | None = None
    """The readings of sensors and proxies, if the version has any. An empty day has none."""
    attributes: CurrentAttributes | None = None
    local_day: LocalDay | None = None
    """For a day that is made from hours."""

    @classmethod
    def trained(
        cls,
        version: Version,
        period: Period,
        current: TrainedReadings | None = None,
        sensors: SensorReadings | None = None,
    ) -> "PeriodInputs":
        """Return the inputs of a trained period: as they were, or with the `current` readings."""
        readings, read = current or version.readings, version.periods_read_for(period)
        layers = {each.ordinal: version.trained_layers[each.ordinal] for each in read}
        which: WhichReadings = "current" if current else "trained"
        background, sensors = readings if version.is_pooled else None, sensors or version.sensors
        return cls(version, period, True, which, readings, layers, background, sensors=sensors)

    @property
    def issue(self) -> Issue | None:
        return self.readings if isinstance(self.readings, Issue) else None

    @property
    def steps(self) -> list["PeriodInputs"]:
        """The periods of the version's length that it is made from."""
        return [step for part in self.parts for step in part.steps] or [self]

    @property
    def periods_read(self) -> list[Period]:
        """The periods whose readings it draws on, besides its background."""
        if self.empty:
            return empty_days.around([self.period])
        return self.version.periods_read_for(self.period)

    @property
    def network(self) -> Network:
        """The readings that it draws on, besides its background. A mean has the stations' means."""
        if not (self.empty or self.parts):
            return self.readings.of(self.periods_read)
        return self._summary[0]

    @property
    def left_out(self) -> Counter[str]:
        """`Network.left_out`, for the period itself."""
        if self.empty or self.parts:
            return self._summary[1]
        return self.readings.of([self.period]).left_out

    @cached_property
    def _summary(self) -> tuple[Network, Counter[str]]:
        measured = (step for part in self.parts for step in part.steps if not step.empty)
        runs = groupby(measured, lambda each: each.readings)
        by_source = [(readings, [each.period for each in run]) for readings, run in runs]

        def compute() -> tuple[Network, Counter[str]]:
            if self.empty:
                return self.readings.of(self.periods_read).filled_in(self.period), Counter()
            if self.parts[0].parts:
                days = Network(pl.concat(each.network.table for each in self.parts))
                return days.averaged(self.period), sum((p.left_out for p in self.parts), Counter())
            steps = Network(pl.concat(readings.of(run).table for readings, run in by_source))
            counted = steps.counted_in(self.local_day) if self.local_day else steps
            return counted.averaged(self.period), steps.left_out

        clocks = digest([p.local_day.identity for p in (self, *self.parts) if p.local_day])
        key = self.period, self.readings.key, clocks, *((s.key, *run) for s, run in by_source)
        return memory.cached(key, compute, lambda summary: summary[0].nbytes)

    @property
    def station_points(self) -> Floats:
        """The places on the unit sphere that its estimates' `nearest_km` is measured to."""
        if not (needs := self.version.kind.needs).readings:
            return self.version.station_points
        rows = self.network.rows.filter(ordinal=self.period.ordinal - needs.lead * (not self.parts))
        return unit_vectors(rows["lon"], rows["lat"])

    @cached_property
    def about(self) -> dict[str, Any]:
        """The fields of its answers, but for those that can change while the estimates do not."""
        manifest, needs = self.version.manifest, self.version.kind.needs
        stations = manifest.stations
        if needs.readings:
            reporting = self.network.reporting if self.parts else self.readings.reporting
            stations = reporting.get(self.period.ordinal - needs.lead * (not self.parts), 0)
        return {
            **manifest.quantity,
            "model": manifest.model,
            "version": manifest.version,
            "period": str(self.period),
            "period_trained": self.is_trained,
            "without_readings": self.empty is not None,
            "days_used": None if self.local_day else len(self.parts) or None,
            "hours_used": self.local_day
            and self.local_day.fewest_used([each.period.ordinal for each in self.parts]),
            "readings": self.which_readings,
            "stations_used": stations,
            "issued": self.issue and str(self.issue.issued),
            "lead": self.issue and self.period.ordinal - self.issue.issued.ordinal,
        }

    @cached_property
    def hashes(self) -> dict[str, Any]:
        """The hashes of its layers and readings, which tell maps and prepared models apart."""
        layers: dict[str, dict[str, str]] = {}
        for sources in self.layers.values():
            for name, source in sources.items():
                layers.setdefault(name, {}).update({p.layer: p.raster for p in source.parts})
        # In a period that was not trained on, they set the interval width of every kind.
        matter = self.version.kind.needs.readings or bool(self.parts) or not self.is_trained
        matter = matter or bool(self.sensors or self.network.unconfirmed.height)
        readings = self._readings_digest if matter else None
        if self.attributes:
            layers |= self.attributes.layer_hashes
            if matter and (new := self.attributes.digest_at(self._later_station_ids)):
                readings = digest([readings, new])
        return {"layers": layers, "readings": readings}

    @property
    def _later_station_ids(self) -> list[str]:
        """Its stations and sensors, if any may have come or moved since the training."""
        if self.which_readings == "trained":
            return []
        backgrounds = {each.background for each in self.steps if each.background}
        tables = [self.network.table, *(each.changes for each in backgrounds)]
        ids = [each for table in tables if table.height for each in table["station_id"].unique()]
        return ids + (self.attributes.sensor_ids if self.attributes else [])

    @property
    def _readings_digest(self) -> str:
        if self.issue:
            return digest([self._stations_digest, self.issue.key])
        if self.sensors:
            return digest([self._stations_digest, self.sensors.digest(self.period)])
        return self._stations_digest

    @property
    def _stations_digest(self) -> str:
        if self.parts:
            parts = [(str(each.period), each._readings_digest) for each in self.parts]
            return digest([parts, self.local_day.identity] if self.local_day else parts)
        if self.background:
            return digest(
                [self.background.digest, None if self.is_trained else self.network.digest]
            )
        if self.version.kind.needs.history:
            *earlier, last = (self.readings.of([p]) for p in self.periods_read)
            if earlier := [each for each in earlier if each.table.height]:
                return digest([each.digest for each in (*earlier, last)])
            return last.digest
        return self.network.digest

    @property
    def batch(self) -> object:
        """What is equal for periods that one prepared model can answer for."""
        version, needs = self.version, self.version.kind.needs
        if self.issue:
            return self.issue
        if self.background:
            # In a trained day, the sensors' records draw only on trained ones.
            is_apart = bool(self.sensors and not self.is_trained)
            return self.background.digest, version.block_of(self.period), is_apart
        if needs.shares_work:
            is_shared = version.shares_work
        else:
            is_shared = needs.batches_periods(self.is_trained, self.empty is not None)
        # Trained periods are apart, since a trained hour draws only on trained ones.
        return self.is_trained if is_shared and not self.parts else self


@dataclass(frozen=True, eq=False)
class Inputs:
    """A version with the readings and layers of some periods. `resolve` gives it.

    It holds no connection, and so can be sent to another machine.
    """

    version: Version
    periods: tuple[PeriodInputs, ...]
    """The periods that the version can answer, in order."""
    refused: dict[str, Reason] = field(default_factory=dict)
    """Why it cannot answer the others."""
    training_inputs_changed: bool | None = False
    age: Age | None = None
    """Of the newest period that was asked for by `latest`."""
    asked: tuple[WhichReadings | None, Period | None] = None, None
    """The `readings` and `issued` that it was resolved with."""

    @cached_property
    def ordinals(self) -> list[int]:
        return [each.period.ordinal for each in self.periods]

    @property
    def nbytes(self) -> int:
        sources = {each.readings for p in self.periods for each in p.steps}
        count = sum(bool(each.parts) + len(each.steps) for each in self.periods)
        sensors = {each.sensors for p in self.periods for each in p.steps if each.sensors}
        means = sum(300_000 for each in self.periods if each.parts or each.empty)
        return 4000 * count + means + sum(each.nbytes for each in (*sources, *sensors))

    @cached_property
    def about(self) -> dict[str, Any]:
        """The fields that all answers for its first period share."""
        first, changed = self.periods[0], {"training_inputs_changed": self.training_inputs_changed}
        return first.about | changed | {"provisional": first.is_provisional}

    def require_all(self) -> "Inputs":
        """Return these inputs, or refuse for the first period that has none."""
        if self.refused:
            first = next(iter(self.refused.values()))
            raise Invalid(first, cause=first.cause)
        return self

    def of(self, periods: Iterable[PeriodInputs]) -> "Inputs":
        """Return the inputs of some of the periods."""
        return replace(self, periods=tuple(periods), refused={})

    def split(self, most_periods: int) -> Iterator["Inputs"]:
        """Yield runs of about equal length, for each of which one model can be `prepared`."""
        for _, group in groupby(self.periods, lambda each: each.batch):
            run = tuple(group)
            size = -(-len(run) // -(-len(run) // most_periods))
            yield from (self.of(run[n : n + size]) for n in range(0, len(run), size))

    @cached_property
    def batches(self) -> list["Inputs"]:
        return list(self.split(_BATCH_PERIODS))

    def given(self, brought: Mapping[str, Values] | None, count: int) -> Given | None:
        """Return the values that so many points bring. Refuse if they lack some that they need.

        Cells bring None.
        """
        given = current_attributes.encoded(self.version, brought, count) if brought else None
        if self.periods and (attributes := self.periods[0].attributes):
            names = () if given is None else given.dtype.names or ()
            attributes.require(names, FOR_MAPS if brought is None else FOR_POINTS)
        return given

    def bands(
        self,
        points: Sequence[tuple[float, float]] | Floats,
        *names: str,
        brought: Mapping[str, Values] | None = None,
        threshold: float | None = None,
    ) -> dict[Period, Floats]:
        """Return for each period some bands at the points, as (bands, points).

        `nearest_km` and `sensor_km` count as bands. One that the model lacks is NaN.
        """
        given = self.given(brought, len(points))
        found, (lon, lat) = dict[Period, Floats](), np.array(points, float).T
        for batch in self.batches:
            prepared, count = batch.prepared, len(batch.periods)
            table = np.full((count, len(names), len(lon)), np.nan)
            size = _ESTIMATES_AT_ONCE // count
            for rows in (slice(n, n + size) for n in range(0, len(lon), size)):
                at = lon[rows].copy(), lat[rows].copy()
                values = None if given is None else given[rows]
                places = prepared.places(*at, batch.ordinals[0], given=values)
                made = prepared.over(places, batch.ordinals, threshold=threshold)
                bands = made.bands | {"nearest_km": made.nearest_km, "sensor_km": made.sensor_km}
                for number, name in enumerate(names):
                    if (band := bands.get(name)) is not None:
                        table[:, number, rows] = band.reshape(-1, count).T
            found.update(zip((each.period for each in batch.periods), table, strict=True))
        return found

    # The rest is for one batch.

    @cached_property
    def digest(self) -> str:
        """A hash of all that the batch's prepared model is made from."""
        block = None
        if self._has_block:
            block = self.periods[0].batch, self._sensors and self._sensors.trained_digest
        rest = [(str(each.period), each.empty, each.hashes) for each in self._apart]
        attributes = self.periods[0].attributes
        return digest([self.version.identity, block, rest, attributes and attributes.digest])

    @property
    def prepared(self) -> PreparedModel | MeanModel:
        """The model for all the periods. A longer period's is the mean over its parts' models."""
        if not self.periods[0].parts:
            return self.model()
        period, version = self.periods[0].period, self.version
        has_extremes = not version.kind.needs.lead and self.periods[0].left_out["unconfirmed"] > 0
        return MeanModel(
            [(partial(getattr, batch, "prepared"), batch.ordinals) for batch in self.model_batches],
            len(period.days),
            version.steps_in(period),
            version.errors_in(period),
            version.model.mean_errors,
            frozenset([period.ordinal] * has_extremes),
            self.periods[0].local_day,
        )

    @cached_property
    def model_batches(self) -> list["Inputs"]:
        """The batches whose models answer for this one: itself, or those of a mean's parts."""
        if not self.periods[0].parts:
            return [self]
        # Apart, since all months can then share the one model of the trained days.
        days = sorted(self.periods[0].parts, key=lambda day: not day.is_trained)
        kinds = (self.of(group) for _, group in groupby(days, lambda day: day.is_trained))
        return [batch for each in kinds for batch in each.batches]

    @property
    def model_at_hand(self) -> PreparedModel | None:
        """The prepared model, if that takes no work."""
        has_digest = self._has_block or "digest" in vars(self)
        return memory.peek(self.digest) if has_digest else None

    def model(self) -> PreparedModel:
        """Return the prepared model from the cache, where all with the same digest share it."""
        return memory.cached(self.digest, self._prepare, lambda model: model.nbytes, grows=True)

    @cached_property
    def _has_block(self) -> bool:
        """Whether one model serves a whole block of trained periods, whichever are asked for."""
        return any(each.background and each.is_trained for each in self.periods)

    @property
    def _sensors(self) -> SensorReadings | None:
        return next((each.sensors for each in self.periods if each.sensors), None)

    @property
    def _apart(self) -> list[PeriodInputs]:
        return [each for each in self.periods if not (each.background and each.is_trained)]

    @property
    def _block(self) -> list[Period]:
        version = self.version
        return version.blocks[version.block_of(self.periods[0].period)] if self._has_block else []

    @property
    def network(self) -> Network:
        """The readings that the batch draws on, besides the levels that a pooled version keeps."""
        first = self.periods[0]
        tables = [first.background.of(self._block).table] if first.background else []
        measured = (each for each in self._apart if not each.empty)
        for readings, group in groupby(measured, lambda each: each.readings):
            tables.append(readings.of(in_order(p for e in group for p in e.periods_read)).table)
        tables += [each.network.table for each in self._apart if each.empty]
        return Network(pl.concat(tables))

    @property
    def covariates(self) -> Covariates:
        layers = {p.ordinal: self.version.trained_layers[p.ordinal] for p in self._block}
        for each in self.periods:
            layers |= each.layers
        covariates = self.version.covariates(layers)
        if not (now := self.periods[0].attributes):
            return covariates
        return replace(covariates, stations=now.stations, attribute_layers=now.layers.sources)

    def at_stations(self, rows: pl.DataFrame) -> Bands:
        """Return `PreparedModel.at_stations` for a network's rows of the batch's periods."""
        numbering = self.periods[0].background or self.version.readings
        return self.model().at_stations(numbering.numbered(rows, among=self.network.rows))

    def _prepare(self) -> PreparedModel:
        version, network, first = self.version, self.network, self.periods[0]
        periods = sorted({*self.ordinals, *(each.ordinal for each in self._block)})
        sensors = None
        if self._sensors and (correction := version.model.sensors):
            measured = [each.period for each in self.periods if each.sensors]
            sensors = self._sensors.corrected(correction, self._block or measured)
        untrained = (e for e in self.periods if not (e.is_trained or e.empty or e.issue))
        return PreparedModel(
            version.model_with(first.background, (covariates := self.covariates).stations),
            covariates,
            periods,
            (first.background or version.readings).numbered(network.rows),
            Readings.of_rows(network.unconfirmed.filter(pl.col("ordinal").is_in(periods))),
            version.sites,
            version.reach,
            untrained=[each.period.ordinal for each in untrained],
            empty={each.period.ordinal: each.empty for each in self.periods if each.empty},
            sensors=sensors,
            outlook=first.issue.outlook.of(np.array(periods)) if first.issue else None,
        )

    def station_values(self) -> Readings:
        """Return the stations' values in the periods themselves, with their steady covariates."""
        tables = []
        # Many periods are read together, since singly they would fill the cache.
        for source, run in groupby(self.periods, lambda e: not (e.parts or e.empty) and e.readings):
            if source:
                tables.append(source.of([each.period for each in run]).table)
            else:
                tables += [each.network.of([each.period]).table for each in run]
        readings, first = Network(pl.concat(tables)).readings, self.periods[0]
        # Only the covariates that stay the same are wanted, so one period's layers serve.
        day = first.steps[0].period.ordinal
        in_first = replace(readings, period=np.full(len(readings), day))
        return replace(self.covariates.added_to(in_first), period=readings.period)
