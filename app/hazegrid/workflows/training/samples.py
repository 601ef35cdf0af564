"""The values that a recipe learns from: the stations' readings, or the cells of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hazegrid.errors import Invalid, NotFound, listing
from hazegrid.science.arrays import Ints
from hazegrid.science.geo.grid import Grid
from hazegrid.science.inputs.samples import Readings
from hazegrid.science.models.base import ModelKind
from hazegrid.science.pollutants import Quantity
from hazegrid.science.sensors.correction import Correction
from hazegrid.science.sensors.instruments import PROXY, Instruments
from hazegrid.science.time.periods import Period, as_ranges, expand
from hazegrid.science.validation.training import LayerTraining, Training
from hazegrid.store.database import Connection
from hazegrid.store.models.manifest import NOT_FITTED, Basis, Quality, Recipe, Target
from hazegrid.store.network.station_filter import StationFilter
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue import network, particle_basis, sensors, target_cells
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.catalogue.sensors import Chosen


@dataclass(frozen=True, kw_only=True)
class Samples:
    quantity: Quantity
    periods: list[Period]
    table: pl.DataFrame
    """What a version keeps of them."""
    fitted: Ints
    """The positions of the table's rows that are fitted."""
    readings: Readings
    """Those rows, as a kind is given them."""
    trained_by: type[Training] = Training
    station_ids: Sequence[str] = ()
    """By the stations' numbers in `readings`."""
    skipped: Sequence[Period] = ()
    """Those of the recipe's periods that are not in `periods`, for want of readings."""
    quality: Quality | None = None
    utc_offset: int = 0
    basis: Basis | None = None
    notes: Sequence[str] = ()
    """Sentences on what was converted, or left out."""
    target: Target | None = None
    grid: Grid | None = None
    """The grid, if the samples are a layer's cells."""
    sensors: pl.DataFrame | None = None
    """The `instruments.ROWS` of the sensors and proxies that inform the monitors."""
    sensors_alone: Correction | None = None
    """If there is no monitor, the stations are sensors, with this correction."""
    channels: Sequence[str] = ()
    """The PurpleAir channels that the sensors' readings are of."""


def check(connection: Connection, kind: ModelKind, recipe: Recipe, periods: list[Period]) -> None:
    """Refuse a recipe's target or its station filter, without reading any value."""
    if kind.layer_target:
        if recipe.station_filter not in (None, StationFilter()):
            raise Invalid("A model with a `target` learns from a layer, so it takes no `stations`.")
        if recipe.from_stations:
            raise Invalid(
                "A model with a `target` learns from a layer, so it takes no stations' attributes. "
                f"Upload a layer of {listing(recipe.from_stations)}."
            )
        if recipe.proxies:
            raise Invalid("A model with a `target` learns from a layer, so it takes no `proxies`.")
        try:
            target_cells.resolve(connection, *kind.layer_target, periods, recipe.covariates)
        except NotFound as error:
            raise Invalid(str(error)) from None
        return
    if recipe.station_filter:
        recipe.station_filter.check(connection)
    if recipe.pollutant in recipe.proxies or len(set(recipe.proxies)) < len(recipe.proxies):
        raise Invalid(f"`proxies` must name pollutants other than {recipe.pollutant}, each once.")
    if chosen := _with_sensors(connection, recipe):
        chosen.check_size(len(periods), len(recipe.proxies))
        if kind.needs.lead:
            raise Invalid(f"{kind.name} with a `lead` takes no low-cost sensors and no `proxies`.")


def _with_sensors(connection: Connection, recipe: Recipe) -> Chosen | None:
    """Return the recipe's stations, if it asks for sensors or proxies."""
    if not ((wanted := recipe.station_filter) or recipe.proxies):
        return None
    chosen = Chosen.now(connection, wanted)
    return (
        chosen if recipe.proxies or chosen.sensors.height or (wanted and wanted.low_cost) else None
    )


def read(storage: Storage, connection: Connection, kind: ModelKind, recipe: Recipe) -> Samples:
    """Return the cells of the kind's target if it has one, and otherwise the stations' readings."""
    periods = expand(recipe.periods, storage.settings.december_before)
    if not kind.layer_target:
        return _of_stations(connection, recipe, periods)
    target = target_cells.resolve(connection, *kind.layer_target, periods, recipe.covariates)
    cells = target_cells.read(storage, connection, target, periods)
    return Samples(
        quantity=Quantity(pollutant=recipe.pollutant),
        periods=periods,
        table=cells,
        fitted=np.arange(cells.height),
        readings=Readings.of_rows(cells),
        trained_by=LayerTraining,
        target=target,
        grid=target.grid.cells,
    )


def _of_stations(connection: Connection, recipe: Recipe, asked: list[Period]) -> Samples:
    pollutant = recipe.pollutant
    chosen = recipe.station_filter.station_ids(connection) if recipe.station_filter else None
    quantity = network.usual_quantity(connection, pollutant, asked, chosen)
    optional = set(expand(recipe.optional_periods, asked[0].december_before))
    informing, alone = _with_sensors(connection, recipe), None
    stations = Network.current(
        connection, quantity, asked, informing.monitors if informing else chosen
    )
    if informing and stations.table.is_empty() and informing.sensors.height:
        alone = _correction_alone(connection, quantity, asked, informing)
        stations = sensors.as_stations(connection, quantity, asked, informing, alone)
    elif informing:
        stations = sensors.confirming(connection, quantity, stations, asked, informing)
    network.require_readings(connection, quantity, stations, asked, optional, chosen is None)
    periods = [period for period in asked if period.ordinal in stations.reporting]
    stations, basis, basis_notes = particle_basis.for_training(
        connection, pollutant, stations if periods == asked else stations.of(periods), periods
    )
    rows, channels = None, []
    if informing:
        found = sensors.read(connection, quantity, periods, informing, recipe.proxies)
        channels = found["channel"].drop_nulls().unique().sort().to_list()
        rows = None if alone else found.sort("ordinal", "station_id", "make")
    makes = set() if rows is None else set(rows["make"].unique())
    if lacking := [proxy for proxy in recipe.proxies if PROXY + proxy not in makes]:
        raise Invalid(
            f"`proxies` needs monitors of {pollutant} and of {lacking[0]} in these periods, and "
            "one of the two has none. Import their readings, or leave the proxy out."
        )
    of_hours = periods[0].length == "hour"
    return replace(
        of_network(quantity, stations, asked, basis_notes),
        utc_offset=network.utc_offset(connection, pollutant, periods, stations) if of_hours else 0,
        basis=basis,
        sensors=rows,
        sensors_alone=alone,
        channels=channels,
    )


def of_network(
    quantity: Quantity, stations: Network, asked: list[Period], more_notes: Sequence[str] = ()
) -> Samples:
    """Return the samples of checked readings, without the periods in which none passed."""
    periods = [period for period in asked if period.ordinal in stations.reporting]
    if skipped := [period for period in asked if period.ordinal not in stations.reporting]:
        stations = stations.of(periods)
    flagged, unconfirmed = int(stations.table["set_aside"].sum()), stations.unconfirmed.height
    counts = {"Readings flagged or ruled bad": flagged, "Unconfirmed extremes": unconfirmed}
    notes = [
        f"{what}, {NOT_FITTED}: {count:,}. GET /v1/flags lists them, given the `model`."
        for what, count in counts.items()
        if count
    ] + list(more_notes)
    if skipped:
        ranges = ", ".join(as_ranges(skipped))
        notes.append(f"No station has a value for {ranges}, which training skipped.")
    return Samples(
        quantity=quantity,
        periods=periods,
        table=stations.table,
        fitted=np.flatnonzero(stations.table["status"] == "passed"),
        readings=stations.readings,
        station_ids=stations.station_ids,
        skipped=skipped,
        quality=Quality(flagged=flagged, unconfirmed=unconfirmed),
        notes=notes,
    )


def _correction_alone(
    connection: Connection, quantity: Quantity, periods: list[Period], chosen: Chosen
) -> Correction:
    rows = sensors.read(connection, quantity, periods, chosen)
    found = Instruments.of(rows, (period.ordinal for period in periods))
    return Correction.fit(found, found.beside(None))
