"""Which periods have readings, and which covariates serve them."""

from dataclasses import asdict

from pydantic import BaseModel, Field

from hazegrid.science.inputs import sources
from hazegrid.science.pollutants import (
    POLLUTANTS,
    PollutantName,
    Quantity,
    UnitName,
)
from hazegrid.science.time.periods import Length
from hazegrid.store import layers
from hazegrid.store.database import Connection
from hazegrid.store.network import readings
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue.network import Network, periods_holding, recorded_periods


class Available(BaseModel):
    period: str
    stations: int = Field(description="That have a value")
    covariates: dict[str, sources.Origin | None] = Field(
        description="Where each comes from, if it can"
    )


class KnownPollutant(BaseModel):
    name: PollutantName
    label: str
    unit: UnitName
    daily_metric: str = Field(description="What a day's value is")
    valid_range: tuple[float, float]
    molar_mass: float | None = Field(description="In g/mol. A gas has one, and can be in ppb.")
    has_readings: bool


def pollutants(connection: Connection) -> list[KnownPollutant]:
    """Describe every pollutant."""
    stored = readings.pollutants(connection)
    return [
        KnownPollutant(**asdict(each), has_readings=name in stored)
        for name, each in POLLUTANTS.items()
    ]


def availability(
    storage: Storage, pollutant: PollutantName, length: Length, part: slice
) -> list[Available]:
    """List the periods that have a reading or a dated layer, the newest first."""
    with storage.database.reading() as connection:
        catalogue = layers.catalogue(connection, layers.all_variables(connection))
        dated = [label for each in catalogue.values() for label in each if sources.is_dated(label)]
        december_before = storage.settings.december_before
        recorded = recorded_periods(connection, pollutant, length, december_before)
        with_data = {*recorded, *periods_holding(dated, length, december_before)}
        periods = sorted(with_data, key=lambda period: -period.ordinal)[part]
        quantity = Quantity(pollutant=pollutant)
        counts = (
            Network.current(connection, quantity, periods).statistics(periods) if periods else []
        )
    available = []
    for period, count in zip(periods, counts, strict=True):
        resolved = {name: sources.resolve(each, period) for name, each in catalogue.items()}
        origins = {name: source.origin if source else None for name, source in resolved.items()}
        available.append(Available(period=str(period), stations=count.stations, covariates=origins))
    return available
