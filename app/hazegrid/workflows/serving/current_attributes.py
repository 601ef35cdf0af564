"""A version's attributes now: at stations that are new, from layers, and as places bring them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from hazegrid.errors import Invalid, Message, listing
from hazegrid.readers.tables.columns import column_name
from hazegrid.science.inputs.attributes import Attribute, StationValues, Values, given
from hazegrid.science.inputs.samples import Given
from hazegrid.store import features, revisions
from hazegrid.store.database import Connection
from hazegrid.workflows.catalogue import attributes
from hazegrid.workflows.catalogue.attributes import SITE, AttributeLayers
from hazegrid.workflows.catalogue.covariate_names import guess
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving.loading import Version

_NAMED = 100


@dataclass(frozen=True, eq=False)
class CurrentAttributes:
    """A version's attributes now. Its trained stations keep the values that it was fitted to."""

    version: Version
    layers: AttributeLayers
    others: pl.DataFrame
    """The values at the stations, and the places of stations, that it was not trained with."""
    sensor_ids: list[str]
    have_changed: bool
    """Whether a value has changed at a station that the version was trained with."""

    @classmethod
    def of(cls, connection: Connection, version: Version) -> "CurrentAttributes | None":
        """Return None if the version has no attributes."""
        if not version.manifest.attributes:
            return None
        key = "attributes", version, revisions.of_everything(connection)
        read = partial(cls._read, connection, version)
        size = version.attributes.estimated_size
        return memory.cached(key, read, lambda each: 3 * int(size() + each.others.estimated_size()))

    @classmethod
    def _read(cls, connection: Connection, version: Version) -> "CurrentAttributes":
        used, then, rasters = version.manifest.attributes, version.attributes, version.open_raster
        layers = AttributeLayers.find(connection, used, then, version.periods_read[-1], rasters)
        now = attributes.at(connection, used, attributes.every_site(connection))
        now = layers.filling(used, now, rasters)
        a, b = (
            x.join(y, SITE, "semi").sort(SITE).drop(SITE) for x, y in ((then, now), (now, then))
        )
        is_same = np.array_equal(a.to_numpy(), b.to_numpy(), equal_nan=True)
        sensors = (
            version.chosen(connection).sensors["station_id"].to_list() if version.sensors else []
        )
        return cls(version, layers, now.join(then, SITE, "anti").sort(SITE), sensors, not is_same)

    @cached_property
    def stations(self) -> StationValues:
        table = pl.concat([self.version.attributes, self.others])
        return attributes.by_place(table, self.version.readings.table.station_ids)

    @cached_property
    def layer_hashes(self) -> dict[str, dict[str, str]]:
        """By attribute, and then by layer."""
        sources = self.layers.sources.items()
        return {name: {part.layer: part.raster for part in each.parts} for name, each in sources}

    @cached_property
    def digest(self) -> str:
        return digest([self.layer_hashes, self.others.write_csv()])

    def digest_at(self, station_ids: Collection[str]) -> str | None:
        """Return a hash of what is new at some stations, if anything is."""
        new = self.others.filter(pl.col("station_id").is_in(station_ids))
        return digest(new.write_csv()) if new.height else None

    @property
    def without_layer(self) -> list[str]:
        """The attributes that only a place itself can give."""
        return [
            a.name for a in self.version.manifest.attributes if a.name not in self.layers.sources
        ]

    def require(self, brought: Collection[str], remedy: str) -> None:
        """Refuse places that bring no value of an attribute, unless a layer gives it."""
        if lacking := [name for name in self.without_layer if name not in brought]:
            unfit = [self.layers.unfit[name] for name in lacking if name in self.layers.unfit]
            sentence = (
                f"{self.version.manifest.reference} was trained on stations' attributes, and has "
                f"no layer for {listing(lacking, _NAMED)}."
            )
            raise Invalid(
                Message.own(" ".join([sentence, *unfit[:3], remedy])), cause="missing_covariate"
            )


FOR_MAPS = (
    "A map needs a layer of each: upload it under that name with POST /v1/layers. Points and "
    "cohorts can bring their own values, as `covariates` or as columns."
)
FOR_POINTS = (
    "Give each as `covariates`, with null where a place has no value, or upload a layer of that "
    "name."
)


def check_mappable(connection: Connection, version: Version, remedy: str = FOR_MAPS) -> None:
    """Refuse a version that has an attribute without a layer."""
    if current := CurrentAttributes.of(connection, version):
        current.require((), remedy)


def encoded(version: Version, brought: Mapping[str, Values], count: int) -> Given | None:
    """Check the values that so many points bring, and return them as the version knows them."""
    manifest, columns = version.manifest, {}
    named = {column_name(name): name for name in manifest.covariates}
    takes = {each.name: each for each in manifest.attributes} | _timeless(version)
    used = {each.name for each in manifest.all_variables}
    for key, values in brought.items():
        if not (name := key if key in manifest.covariates else named.get(column_name(key))):
            raise Invalid(
                f"{manifest.reference} has no covariate {key!r}.{guess(key, manifest.covariates)} "
                f"It takes values of: {listing(takes, _NAMED)}."
            )
        if len(values) != count:
            raise Invalid(f"`covariates` has {len(values):,} of {key} for {count:,} points.")
        if name in columns:
            raise Invalid(f"`covariates` gives {name} twice.")
        if name in takes:
            columns[name] = takes[name].encoded(values, lambda row: f"point {row + 1}")
        elif name in used:  # and not left out by screening
            raise Invalid(
                f"{manifest.reference} finds {name} at each place itself, from dated layers or "
                "from features. Leave it out of `covariates`."
            )
    return given(columns)


def _timeless(version: Version) -> dict[str, Attribute]:
    """Return the variables of layers that a point may also bring a value of."""
    first = {} if version.kind.needs.grid else next(iter(version.trained_layers.values()))
    return {
        name: Attribute(name=name)
        for name, source in first.items()
        if source.origin == "timeless" and name not in version.varying
    }


def have_changed(connection: Connection, version: Version) -> bool:
    """Return whether an attribute or a feature set that it was trained on has changed."""
    if then := version.manifest.features:
        now = {each.set: each.digest for each in features.listed(connection)}
        if any(now.get(name) != each for name, each in then.items()):
            return True
    current = CurrentAttributes.of(connection, version)
    return bool(current and current.have_changed)
