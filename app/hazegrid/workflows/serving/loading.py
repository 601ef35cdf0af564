"""Versions in memory. They never change, so a cached one is never stale."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import polars as pl

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.fitting.prepared import Estimates
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.inputs.attributes import StationValues
from hazegrid.science.inputs.columns import Covariates, TrainedLayers
from hazegrid.science.inputs.covariates import OpenRaster
from hazegrid.science.inputs.lag import StationIndex
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.inputs.sources import Source, coarseness
from hazegrid.science.inputs.surroundings import Surroundings
from hazegrid.science.models.base import ModelKind, State
from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.sensors.instruments import SITE
from hazegrid.science.time import eight_hours
from hazegrid.science.time.periods import LENGTHS, OF_DAYS, Length, Period, expand, in_order
from hazegrid.science.uncertainty.intervals import ErrorModel
from hazegrid.science.uncertainty.reach import Reach
from hazegrid.store.database import Connection
from hazegrid.store.models import version_files, versions
from hazegrid.store.models.manifest import Manifest
from hazegrid.store.older.versions import upgraded
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import attributes, particle_basis
from hazegrid.workflows.catalogue.network import COLUMNS, Network
from hazegrid.workflows.catalogue.sensors import Chosen
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving.version_readings import TrainedReadings, TrainedTable
from hazegrid.workflows.serving.version_sensors import SensorReadings

_BLOCK_PERIODS = 400


@dataclass(frozen=True, eq=False)
class Version:
    """A stored version in memory. Its readings stay compressed until they are asked for."""

    manifest: Manifest
    model: FittedModel
    parquet: bytes
    """What it was trained on: the stations' readings, or a layer's cells."""
    open_raster: OpenRaster
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The files that only some versions have: of sensors, attributes and features."""

    @classmethod
    def of(
        cls, manifest: Manifest, read: Callable[[str], bytes], open_raster: OpenRaster
    ) -> "Version":
        """Put a version together from its files, which `read` gives by name."""
        manifest, model, parquet = upgraded(manifest, read)
        optional = version_files.SENSORS, version_files.ATTRIBUTES, version_files.FEATURES
        files = {name: read(name) for name in version_files.names(manifest) if name in optional}
        if version_files.SENSORS in files:
            model = replace(model, sensors=manifest.sensors)
        return cls(manifest, model, parquet, open_raster, files)

    @property
    def sensor_parquet(self) -> bytes:
        """The readings of the sensors and proxies that it adds to the monitors."""
        return self.files.get(version_files.SENSORS, b"")

    @cached_property
    def attributes(self) -> pl.DataFrame:
        """The attributes' values at the places of its stations and sensors, if it has any."""
        return pl.read_parquet(self.files[version_files.ATTRIBUTES])

    @cached_property
    def _stations(self) -> StationValues | None:
        if not self.manifest.attributes:
            return None
        return attributes.by_place(self.attributes, self.readings.table.station_ids)

    @property
    def _surroundings(self) -> Surroundings | None:
        def index() -> Surroundings:
            sets = version_files.unpack_features(self.files[version_files.FEATURES])
            return Surroundings(self.manifest.proximities, sets)

        if not self.manifest.proximities:
            return None
        return memory.cached(("surroundings", self), index, lambda each: each.nbytes)

    @cached_property
    def identity(self) -> str:
        """A hash that is the same on every machine, and differs between any two versions."""
        return digest([self.manifest.reference, str(self.manifest.created), self.manifest.files])

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Version):
            return False
        return self.identity == other.identity and self.open_raster == other.open_raster

    @property
    def kind(self) -> ModelKind:
        return self.model.kind

    @cached_property
    def readings(self) -> TrainedReadings:
        """The readings that it was trained on. A version that learned from a layer has none."""
        manifest, parquet, ordinals = self.manifest, self.parquet, {p.ordinal for p in self.range}
        if manifest.target:
            none = pl.read_parquet(parquet, n_rows=0)
            parquet, ordinals = version_files.as_parquet(version_files.as_passed(none)), set()
        about = manifest.pollutant, self.identity, manifest.readings_digest or ""
        return TrainedReadings(TrainedTable(parquet, *about, frozenset(ordinals)))

    @cached_property
    def sensors(self) -> SensorReadings | None:
        """The sensors' and proxies' readings that it was trained on, if it has any."""
        ordinals = frozenset(self.trained_layers)
        return (
            SensorReadings(self.sensor_parquet, self.readings, ordinals)
            if self.model.sensors
            else None
        )

    @cached_property
    def sensor_sites(self) -> pl.DataFrame:
        return pl.scan_parquet(self.sensor_parquet).select(SITE).unique().collect()

    def distances(self, estimates: Estimates) -> tuple[Floats | None, Floats | None]:
        """Return the km to the nearest monitor and sensor, or None for a kind that it lacks."""
        if (sensors := self.manifest.sensors) and not sensors.has_monitors:
            return None, estimates.nearest_km
        return None if self.manifest.target else estimates.nearest_km, estimates.sensor_km

    def chosen(self, connection: Connection) -> Chosen:
        """Return the stations that its request passes now."""
        try:
            return Chosen.now(connection, self.manifest.station_filter)
        except Invalid:  # such as an imported version's region, which is not here
            return Chosen.none()

    @property
    def network(self) -> Network:
        """All the readings that it was trained on. They are read anew each time."""
        return Network(self.readings.table.scan().collect())

    @property
    def samples(self) -> Readings:
        """All the values that it was fitted to, without covariates."""
        if self.manifest.target:
            cells = pl.read_parquet(self.parquet)
            return Readings.of_rows(cells.rename({self.manifest.pollutant: "value"}))
        return self.network.readings

    @cached_property
    def values(self) -> int:
        """How many readings it was trained on."""
        return self.readings.reporting.total()

    @cached_property
    def places(self) -> pl.DataFrame:
        """The rows of `TrainedTable.places`, for its stations or its cells."""
        if not self.manifest.target:
            return self.readings.table.places
        cells = pl.scan_parquet(self.parquet).select(COLUMNS[:3]).unique().sort("station_id")
        return cells.with_columns(passed=True, kept=False).collect()

    @cached_property
    def nbytes(self) -> int:
        periods = len(self.periods_read) * (3000 + 1500 * len(self.manifest.variables))
        places = (StationIndex.BYTES_A_READING + 100) * self.places.height
        return (
            version_files.size(self.model.arrays)
            + len(self.parquet)
            + sum(map(len, self.files.values()))
            + periods
            + places
        )

    def covariates(self, layers: Mapping[int, Mapping[str, Source]]) -> Covariates:
        """Return its covariates, from these layers by period ordinal and variable."""
        grid = self.manifest.target.grid.cells if self.manifest.target else None
        return Covariates(
            self.manifest.all_variables,
            layers,
            self.open_raster,
            self.kind.needs,
            grid,
            self.trained_layers,
            stations=self._stations,
            surroundings=self._surroundings,
        )

    def model_with(
        self, background: TrainedReadings | None, stations: StationValues | None
    ) -> FittedModel:
        """Return its model, whose history has these readings of the trained periods."""
        state = self.model.state
        if not background or ("history" in state and background.changes.is_empty()):
            return self.model

        def history() -> State:
            if "history" in state:
                readings = background.changed_values
            else:
                readings = background.numbered(background.of(self.periods_read).rows)
            covariates = replace(self.covariates(self.trained_layers), stations=stations)
            return self.kind.history(state, covariates.added_to(readings))

        key = "history", self, background.digest, stations
        kept = memory.cached(key, history, version_files.size)
        return replace(self.model, state=state | {"history": kept})

    @cached_property
    def trained_layers(self) -> TrainedLayers:
        """The layers that it was trained on, by period ordinal and variable."""
        layers = self.manifest.layers
        return TrainedLayers({period.ordinal: layers[str(period)] for period in self.periods_read})

    @cached_property
    def varying(self) -> set[str]:
        """For a version that shares its work: the variables that differ between its periods."""
        return self.covariates({}).varying

    @cached_property
    def coarsest(self) -> dict[str, int]:
        """The `coarseness` of each variable's coarsest layer in the training."""
        trained, names = self.trained_layers.values(), [v.name for v in self.manifest.variables]
        return {name: max(coarseness(each[name].origin) for each in trained) for name in names}

    @cached_property
    def is_pooled(self) -> bool:
        """Whether every estimate draws on the readings of all its periods."""
        return self.kind.needs.all_periods and len(self.periods_read) > 1

    @cached_property
    def shares_work(self) -> bool:
        """Whether one prepared model can answer for many periods."""
        return self.kind.needs.shares_work and len(self.periods_read) > 1

    def block_of(self, period: Period) -> int:
        """Return the same number for the periods that are prepared together: about a year's."""
        is_short = len(self.range) <= _BLOCK_PERIODS
        in_one = is_short and self.range[0].ordinal <= period.ordinal <= self.range[-1].ordinal
        return period.first.year if period.length == "day" and not in_one else 0

    @cached_property
    def blocks(self) -> dict[int, list[Period]]:
        """Its `periods`, by `block_of`."""
        blocks: dict[int, list[Period]] = {}
        for period in self.periods:
            blocks.setdefault(self.block_of(period), []).append(period)
        return blocks

    @property
    def length(self) -> Length:
        """The length of the periods that it was trained on."""
        return self.periods_read[0].length

    def on_its_basis(
        self, connection: Connection, network: Network, periods: Sequence[Period]
    ) -> Network:
        """Return current readings with China's particles converted as the trained ones were."""
        pollutant, last = self.manifest.pollutant, self.periods_read[-1]
        return particle_basis.on_one_basis(connection, pollutant, network, periods, last)

    def errors_in(self, period: Period) -> ErrorModel | None:
        """Return the error model of its estimates for a period."""
        errors, of_means = self.model.errors, self.model.mean_errors
        if errors and of_means and period.length != self.length:
            return of_means.model(errors, self.steps_in(period))
        return errors

    def steps_in(self, period: Period) -> int:
        """Return how many of its own periods a period's value is the mean of."""
        if period.length == self.length:
            return 1
        if self.length == "day":
            return len(period.days)
        is_highest = POLLUTANTS[self.manifest.pollutant].is_of_eight_hours
        return eight_hours.HOURS * len(period.days) if is_highest else period.hours

    @cached_property
    def skipped(self) -> frozenset[Period]:
        """The periods of its training range that had no readings."""
        return frozenset(expand(self.manifest.skipped_periods, self.manifest.december_before))

    @cached_property
    def _answered(self) -> frozenset[Period]:
        return frozenset(self.periods)

    def was_trained_for(self, period: Period) -> bool:
        """Return whether the period is one of `periods`."""
        return period in self._answered

    @cached_property
    def periods(self) -> list[Period]:
        """The periods that it was trained to answer."""
        answerable = set(self.kind.needs.answerable(self.trained_layers))
        return [period for period in self.periods_read if period.ordinal in answerable]

    @cached_property
    def periods_read(self) -> list[Period]:
        """The periods that it was trained on, with the history that a kind may need."""
        return expand(self.manifest.periods, self.manifest.december_before)

    @cached_property
    def range(self) -> list[Period]:
        """The periods that it was trained on, and those that it skipped."""
        return in_order([*self.periods_read, *self.skipped])

    def periods_read_for(self, period: Period) -> list[Period]:
        """Return the periods whose readings an estimate of this one draws on, in order."""
        trained = self.trained_layers if self.was_trained_for(period) else None
        ordinals = self.kind.needs.periods_read(period.ordinal, trained)
        return [period.shifted(each - period.ordinal) for each in ordinals]

    @cached_property
    def usual_stations(self) -> float:
        """The median, over its periods, of the stations that had a value."""
        return statistics.median(each.stations for each in self.manifest.network)

    @cached_property
    def sites(self) -> StationIndex:
        """Every place that it was fitted at."""
        rows = self.places.filter("passed").with_columns(ordinal=0, value=0.0)
        return StationIndex(Readings.of_rows(rows), any_period=True)

    @cached_property
    def station_points(self) -> Floats:
        """Every place of its stations, on the unit sphere."""
        places = self.places.filter("kept").select("lon", "lat").unique().sort("lon", "lat")
        return unit_vectors(places["lon"], places["lat"])

    @cached_property
    def reach(self) -> Reach | None:
        """How far from its stations it estimates. None if it learned from a layer."""
        if self.manifest.target:
            return None
        if not self.sensors:
            return Reach.of(self.station_points)
        return Reach.of(
            self.station_points, unit_vectors(self.sensor_sites["lon"], self.sensor_sites["lat"])
        )


def answered_lengths(trained: Length) -> tuple[Length, ...]:
    """Return the lengths that a version answers for. Hours and days also give their means."""
    return {"hour": LENGTHS, "day": OF_DAYS}.get(trained, (trained,))


def load(storage: Storage, connection: Connection, reference: str) -> Version:
    """Return the version that `name`, `name@3` or `name@alias` means now."""
    return numbered(storage, connection, *versions.resolve(connection, reference))


def numbered(storage: Storage, connection: Connection, name: str, number: int) -> Version:
    """Return a version from the cache, or read it from its files."""

    def read() -> Version:
        manifest = versions.manifest(connection, name, number)
        files = partial(version_files.read, storage.models, manifest)
        return Version.of(manifest, files, storage.open_raster)

    return memory.cached((storage, name, number), read, lambda version: version.nbytes)
