"""Geographically weighted regression."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hazegrid.science.arrays import Floats, distinct_places, product
from hazegrid.science.inputs import encoding
from hazegrid.science.inputs.needs import Needs
from hazegrid.science.inputs.samples import Places, Readings
from hazegrid.science.models.base import Bands, LayerLearner, Predictor, State
from hazegrid.science.models.regression.local_regression import LocalRegression

_QUICK_ROWS = 20_000


class Gwr(LayerLearner):
    """A linear regression at each place, on the stations around it. It maps its coefficients."""

    name = "gwr"

    kernel: Literal["bisquare", "gaussian"] = "bisquare"
    adaptive: bool = Field(True, description="The bandwidth is a number of rows, and not km")
    bandwidth: float | None = Field(
        None, gt=0, description="By default the one with the least AICc"
    )
    ridge: float = Field(
        1,
        ge=0,
        description="Pulls the local fit towards the global one, with the weight of so many "
        "stations. 0 is plain GWR, which can run wild where stations are sparse.",
    )

    @model_validator(mode="after")
    def _counts_whole_rows(self) -> Self:
        if self.adaptive and self.bandwidth and (self.bandwidth % 1 or self.bandwidth < 2):
            raise ValueError("an adaptive `bandwidth` is a whole number of rows, at least 2")
        return self

    @property
    def needs(self) -> Needs:
        return Needs(free_slopes=True)

    def _local(self, state: State) -> LocalRegression:
        rows = state["points"], state["x"], state["residual"]
        return LocalRegression(*rows, self.adaptive, self.kernel == "gaussian", self.ridge)

    def method(self, fitted: Mapping[str, Any]) -> str:
        return "geographically weighted regression (Brunsdon et al. 1996)"

    def fit(self, rows: Readings, readings: Readings, seed: int) -> State:
        known = encoding.fit_scaled(rows, drop_first=True)
        x = encoding.Design(known, rows.columns, drop_first=True, standardise=True)(rows)
        design = np.column_stack([np.ones(len(x)), x])
        # The local fits take what the global one leaves, so shrinking them leads back to it.
        overall = np.linalg.lstsq(design, rows.value)[0]
        state = {"points": rows.points, "x": x, "residual": rows.value - design @ overall}
        local = self._local(state)
        bandwidth = self.bandwidth or local.search()
        return state | {"encoding": known, "overall": overall, "bandwidth": np.array([bandwidth])}

    def prepare(self, state: State, readings: Readings, periods: Collection[int]) -> Predictor:
        known, local, bandwidth = state["encoding"], self._local(state), state["bandwidth"].item()
        design = encoding.Design(known, readings.columns, drop_first=True)
        names = [f"coefficient_{name}" for name in design.names]

        def coefficients(places: Places) -> Floats:
            """A place has the same ones in every period."""
            if len(periods) == 1:
                return local.coefficients(places.points, bandwidth)
            rows, place = distinct_places(places.lon, places.lat)
            return local.coefficients(places.points[rows], bandwidth)[place]

        def predict(places: Places) -> Bands:
            standard = state["overall"] + coefficients(places)
            slopes = standard[:, 1:] * known["scale"]
            intercept = standard[:, 0] - product(slopes, known["centre"])
            value = intercept + (slopes * design(places)).sum(axis=1)
            return {"value": value, "intercept": intercept} | dict(
                zip(names, slopes.T, strict=True)
            )

        rows, columns = state["x"].shape
        return Predictor(predict, 4 * rows * (columns + 4) ** 2, lambda _: rows <= _QUICK_ROWS)

    def describe(self, state: State, rows: Places) -> dict[str, Any]:
        bandwidth = state["bandwidth"].item()
        aicc = self._local(state).aicc(bandwidth)
        fitted = {"bandwidth": bandwidth, "bandwidth_unit": "rows" if self.adaptive else "km"}
        return fitted | {"aicc": aicc if aicc < np.inf else None}
