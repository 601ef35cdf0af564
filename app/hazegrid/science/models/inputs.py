"""A numeric input matrix from covariates, coordinates and the SLV."""

from dataclasses import dataclass

import numpy as np

from hazegrid.science import lag
from hazegrid.science.arrays import Floats
from hazegrid.science.models.base import State
from hazegrid.science.samples import Places, Readings


@dataclass(frozen=True)
class Inputs:
    coordinates: bool
    k: int | None
    """The SLV's neighbours, or None to leave it out."""

    def fit(self, places: Places) -> State:
        angle = np.radians(places.lon)
        meridian = np.degrees(np.arctan2(np.sin(angle).mean(), np.cos(angle).mean()))
        classes = {
            str(column): np.unique(places.covariates[:, column])
            for column in np.flatnonzero(places.categorical)
        }
        return {"meridian": np.array([meridian]), **classes}

    def matrix(self, state: State, places: Places, readings: Readings) -> Floats:
        """A class is a column of its own. The SLV is NaN where no other station has a value."""
        columns = [
            values[:, None] == state[str(column)] if places.categorical[column] else values
            for column, values in enumerate(places.covariates.T)
        ]
        if self.coordinates:
            # East of the network's middle, so that the antimeridian is no cliff.
            columns += [(places.lon - state["meridian"] + 180) % 360 - 180, places.lat]
        if self.k:
            columns.append(lag.slv(places, readings, self.k))
        return np.column_stack(columns).astype(np.float64)
