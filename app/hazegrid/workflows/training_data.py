"""Everything that a recipe trains on, read from one snapshot of the store."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hazegrid.errors import Invalid, listing
from hazegrid.readers.tables import column_name
from hazegrid.science import folds, models
from hazegrid.science.features import FeatureBuilder, Variable
from hazegrid.science.models.base import ModelKind
from hazegrid.science.periods import Period, expand
from hazegrid.science.samples import Places
from hazegrid.science.sources import Source
from hazegrid.science.validation import Training
from hazegrid.store import stations
from hazegrid.store.database import Connection
from hazegrid.store.manifest import Recipe
from hazegrid.store.storage import Storage
from hazegrid.workflows import covariates
from hazegrid.workflows.fields import digest
from hazegrid.workflows.network import Network, require_readings


@dataclass(frozen=True)
class TrainingData:
    storage: Storage
    recipe: Recipe
    kind: ModelKind
    periods: list[Period]
    network: Network
    variables: list[Variable]
    layers: dict[str, dict[str, Source]]
    attributes: dict[str, dict[int, str]]
    """The values, by station number, of the attributes that the validation names."""

    @classmethod
    def read(cls, storage: Storage, recipe: Recipe) -> "TrainingData":
        kind = models.configure(recipe.kind, recipe.params)
        periods = expand(recipe.periods, storage.settings.december_before)
        names = recipe.covariates if kind.uses_covariates else []
        with storage.database.reading() as connection:
            network = require_readings(connection, periods)
            variables = covariates.variables(connection, names)
            layers = covariates.resolve(connection, names, periods)
            wanted = [scheme.attribute for scheme in recipe.validation if scheme.attribute]
            attributes = {name: _attribute(connection, network, name) for name in wanted}
        return cls(storage, recipe, kind, periods, network, variables, layers, attributes)

    @property
    def fingerprint(self) -> str:
        layers = {p: [s.model_dump() for s in found.values()] for p, found in self.layers.items()}
        variables = [variable.model_dump() for variable in self.variables]
        return digest(
            [self.recipe.model_dump(), self.network.digest, variables, layers, self.attributes]
        )

    @property
    def period_labels(self) -> dict[int, str]:
        return {period.ordinal: str(period) for period in self.periods}

    @cached_property
    def training(self) -> Training:
        self._check_periods_differ()
        readings = self.network.readings
        by_ordinal = {period.ordinal: self.layers[str(period)] for period in self.periods}
        build = FeatureBuilder(self.variables, by_ordinal, self.storage.open_raster)
        places = build(Places.of(readings))
        self._check_enough_stations(places, build)
        return Training(self.kind, places, readings, self.recipe.seed)

    def split(self, scheme: folds.Scheme) -> folds.Split:
        names = self.attributes[scheme.attribute] if scheme.attribute else self.period_labels
        fewest = max(2, self.kind.min_stations // 2)
        return folds.split(scheme, self.network.readings, names, self.recipe.seed, fewest)

    def _check_periods_differ(self) -> None:
        inputs = {tuple(s.layers for s in sources.values()) for sources in self.layers.values()}
        if len(self.periods) > 1 and len(inputs) == 1 and not self.kind.uses_readings:
            raise Invalid(
                "None of the model's inputs varies by period, so it would give one map for all "
                "these periods. Train on one period, or add a dated covariate or the SLV."
            )

    def _check_enough_stations(self, places: Places, build: FeatureBuilder) -> None:
        complete = places.complete
        count, needed = len(np.unique(places.station[complete])), self.kind.min_stations
        absent = np.isnan(places.covariates).sum(axis=0)
        gaps = [f"{name} at {n}" for name, n in zip(build.input_names, absent, strict=True) if n]
        why = f" Of {len(places)} readings, there is no value of {listing(gaps)}." if gaps else ""
        if count < needed:
            raise Invalid(
                f"Too few stations: {self.kind.name} needs {needed} with a value and every "
                f"covariate, and there are {count}.{why}"
            )
        usable = np.bincount(np.searchsorted(list(self.period_labels), places.period), complete)
        fewest = 2 if self.kind.uses_readings else 1
        if thin := [str(p) for p, n in zip(self.periods, usable, strict=True) if n < fewest]:
            raise Invalid(
                f"Too few stations have a value and every covariate in {listing(thin)}. "
                f"Leave those periods out.{why}"
            )


def _attribute(connection: Connection, network: Network, name: str) -> dict[int, str]:
    found = stations.find(connection, stations.Filter(station_ids=network.station_ids))
    attributes = {station.station_id: station.attributes for station in found}
    column = column_name(name)
    values = {
        number: attributes[station_id][column]
        for number, station_id in enumerate(network.station_ids)
        if column in attributes[station_id]
    }
    if not values:
        known = sorted({key for each in attributes.values() for key in each})
        raise Invalid(f"No station has the attribute {name!r}. They have: {listing(known, 40)}.")
    return values
