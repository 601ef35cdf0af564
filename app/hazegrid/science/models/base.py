"""What a model kind supplies, and what is derived from that for every kind."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hazegrid import limits
from hazegrid.science.arrays import Floats
from hazegrid.science.samples import Places, Readings

State = dict[str, Any]
"""Arrays, or further states, by name."""

Bands = dict[str, Floats]
"""`pm25`, and whatever else a kind estimates. They become a map's bands."""

NeighbourCount = Annotated[
    int, Field(ge=1, le=limits.NEIGHBOURS, description="Stations in the spatial lag value")
]


class ModelKind(BaseModel):
    """A kind's fields are its parameters. It keeps nothing: what it learns is its state."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: ClassVar[str]
    uses_covariates: ClassVar[bool] = True

    @property
    @abstractmethod
    def uses_readings(self) -> bool:
        """Whether an estimate draws on the period's readings, as well as on the state."""

    @property
    def min_stations(self) -> int:
        return 10

    def check_covariates(self, count: int) -> None:
        """Refuse a number of covariates that leaves the kind nothing to learn from."""

    @abstractmethod
    def fit(self, places: Places, pm25: Floats, readings: Readings, seed: int) -> State:
        """Learn from places with every covariate. `readings` may hold further stations."""

    @abstractmethod
    def predict(self, state: State, places: Places, readings: Readings) -> Bands:
        """Estimates at one or more places with every covariate, each independent of the others."""

    def estimate(self, state: State, places: Places, readings: Readings) -> tuple[Bands, int]:
        """Estimates anywhere: NaN without a covariate, never negative. Also, how many were."""
        complete = places.complete
        bands = {"pm25": np.full(len(places), np.nan)}
        if complete.any():
            for name, values in self.predict(state, places[complete], readings).items():
                bands.setdefault(name, np.full(len(places), np.nan))[complete] = values
        negative = bands["pm25"] < 0
        bands["pm25"][negative] = 0
        return bands, int(negative.sum())
