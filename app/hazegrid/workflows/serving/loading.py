"""Versions in memory. They never change, so a cached one is never stale."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from hazegrid.science import models
from hazegrid.science.fitting.model import FittedModel
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.science.inputs.columns import Covariates
from hazegrid.science.inputs.covariates import OpenRaster
from hazegrid.science.inputs.lag import StationIndex
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.inputs.sources import Source
from hazegrid.science.models.auto import older
from hazegrid.science.models.auto.kind import Auto
from hazegrid.science.models.base import ModelKind, State
from hazegrid.science.time.periods import OF_DAYS, Length, Period, expand
from hazegrid.science.uncertainty.intervals import ErrorModel
from hazegrid.science.uncertainty.reach import Reach
from hazegrid.store.database import Connection
from hazegrid.store.models import version_files, versions
from hazegrid.store.models.manifest import Manifest
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.catalogue.target_cells import TargetCells
from hazegrid.workflows.runtime import memory


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    model: FittedModel
    network: Network
    """What it was trained on. It is empty if the version learned from a layer's `cells`."""
    cells: TargetCells | None

    @classmethod
    def of(cls, manifest: Manifest, arrays: State, table: pl.DataFrame) -> "Version":
        """Put a version together from the contents of its files."""
        model = FittedModel.from_arrays(models.configure(manifest.kind, manifest.params), arrays)
        rows = table.rename({manifest.pollutant: "value"})
        if manifest.target:
            return cls(
                manifest, model, Network.unchecked(rows.clear()), TargetCells.from_labelled(rows)
            )
        if manifest.format >= 5:
            return cls(manifest, model, Network(rows), None)
        network = Network.unexplained(rows) if manifest.format > 1 else Network.unchecked(rows)
        if isinstance(model.kind, Auto):
            model = replace(model, state=older.completed(model.state, network.readings))
        return cls(manifest, model, network, None)

    @property
    def kind(self) -> ModelKind:
        return self.model.kind

    @property
    def samples(self) -> Readings:
        """The values that it was fitted to, without covariates."""
        return (self.cells or self.network).readings

    @property
    def nbytes(self) -> int:
        about = 8 * len(self.manifest.model_dump_json())  # parsed, it is several times its text
        return version_files.size(self.model.arrays) + (self.cells or self.network).nbytes + about

    def covariates(
        self, sources: Mapping[int, Mapping[str, Source]], open_raster: OpenRaster
    ) -> Covariates:
        """Return its covariates, from these layers by period ordinal and variable."""
        grid = self.manifest.target.grid.cells if self.manifest.target else None
        variables, needs = self.manifest.variables, self.kind.needs
        return Covariates(variables, sources, open_raster, needs, grid, self.trained_sources)

    @cached_property
    def trained_sources(self) -> dict[int, dict[str, Source]]:
        """The layers that it was trained on, by period ordinal and variable."""
        return {period.ordinal: self.manifest.layers[str(period)] for period in self.periods_read}

    @property
    def is_pooled(self) -> bool:
        """Whether every estimate draws on the readings of all its periods."""
        return self.kind.needs.all_periods and len(self.periods_read) > 1

    @property
    def shares_work(self) -> bool:
        """Whether one prepared model can answer for many periods."""
        return self.kind.needs.shares_work and len(self.periods_read) > 1

    @property
    def length(self) -> Length:
        """Of the periods that it was trained on."""
        return self.periods_read[0].length

    def errors_in(self, period: Period) -> ErrorModel | None:
        """Return the error model of its estimates for a period."""
        return self.model.errors_of_mean(1 if period.length == self.length else len(period.days))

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
        """Those that it was trained to answer."""
        answerable = set(self.kind.needs.answerable({each.ordinal for each in self.periods_read}))
        return [period for period in self.periods_read if period.ordinal in answerable]

    @cached_property
    def periods_read(self) -> list[Period]:
        """Those that it was trained on, which include the history that a kind may need."""
        return expand(self.manifest.periods, self.manifest.december_before)

    @cached_property
    def usual_stations(self) -> float:
        """The median, over its periods, of the stations that had a value."""
        return statistics.median(each.stations for each in self.manifest.network)

    @cached_property
    def sites(self) -> StationIndex:
        """Every place that it was trained at."""
        return StationIndex(self.samples, any_period=True)

    @cached_property
    def reach(self) -> Reach | None:
        """None for a version that learned from a layer."""
        if self.manifest.target:
            return None
        places = self.network.kept.select("lon", "lat").unique().sort("lon", "lat")
        return Reach.of(unit_vectors(places["lon"], places["lat"]))


def answered_lengths(trained: Length) -> tuple[Length, ...]:
    """Return the lengths that a version answers for. One of days also gives their means."""
    return OF_DAYS if trained == "day" else (trained,)


def load(storage: Storage, connection: Connection, reference: str) -> Version:
    """Return the version that `name`, `name@3` or `name@alias` means now."""
    return numbered(storage, connection, *versions.resolve(connection, reference))


def numbered(storage: Storage, connection: Connection, name: str, number: int) -> Version:
    """Return a version from the cache, or read it from its files."""

    def read() -> Version:
        manifest = versions.manifest(connection, name, number)
        state = version_files.read_state(storage.models, manifest)
        return Version.of(
            manifest,
            state,
            version_files.read_table(storage.models, manifest, version_files.READINGS),
        )

    return memory.cached((storage, name, number), read, lambda version: version.nbytes)
