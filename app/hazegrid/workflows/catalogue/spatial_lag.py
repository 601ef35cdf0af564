"""The spatial lag value (SLV) at any places, with the stations that it is computed from."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import Field

from hazegrid.science.inputs import lag
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.pollutants import PollutantName, Quantity
from hazegrid.science.time.periods import Period
from hazegrid.store.storage import Storage
from hazegrid.workflows.catalogue.network import Network, require_readings, usual_quantity
from hazegrid.workflows.runtime.concentrations import NamedValue


class Neighbour(NamedValue[float]):
    station_id: str
    distance_km: float
    unconfirmed: bool = Field(description="The value is extreme, and no neighbour can confirm it")
    weight: float = Field(description="A place's weights sum to 1")


class Lags(Quantity):
    slv: list[float]
    neighbours: list[list[Neighbour]]
    period: str
    stations_used: int


def spatial_lags(
    storage: Storage,
    pollutant: PollutantName,
    period: str,
    points: Sequence[tuple[float, float]],
    k: int,
) -> Lags:
    """Return the SLV and its `k` nearest stations at each (lon, lat), from current readings."""
    when = Period.parse(period, storage.settings.december_before)
    with storage.database.reading() as connection:
        quantity = usual_quantity(connection, pollutant, [when])
        network = Network.current(connection, quantity, [when])
        rows = require_readings(connection, quantity, network, [when]).kept
    lon, lat = np.array(points).T
    nearest = lag.neighbours(Places.at(lon, lat, when.ordinal), Readings.of_rows(rows), k)
    stations = rows.select("station_id", "unconfirmed", pl.col("value").alias(pollutant)).to_dicts()
    columns = nearest.row, nearest.distance_km, nearest.weight
    neighbours = [
        [
            Neighbour(**stations[row], distance_km=km, weight=weight)
            for row, km, weight in zip(*place, strict=True)
            if km != np.inf
        ]
        for place in zip(*(each.tolist() for each in columns), strict=True)
    ]
    slv = np.maximum(nearest.mean(rows["value"].to_numpy()), 0).tolist()
    return Lags(
        **quantity.quantity,
        slv=slv,
        neighbours=neighbours,
        period=str(when),
        stations_used=rows.height,
    )
