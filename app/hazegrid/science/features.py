"""The one feature builder, which serves training, points and maps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from hazegrid.science.arrays import Floats
from hazegrid.science.rollup import REQUIRED_SHARE
from hazegrid.science.samples import Places, groups
from hazegrid.science.sampling import Raster, sample
from hazegrid.science.sources import Source

Kind = Literal["continuous", "categorical"]
Transform = Literal["none", "log1p", "log", "sqrt"]
Aggregate = Literal["mean", "sum", "max"]

OpenRaster = Callable[[str], Raster]

_TRANSFORMS: dict[Transform, np.ufunc] = {
    "none": np.positive,
    "log1p": np.log1p,
    "log": np.log,
    "sqrt": np.sqrt,
}


class Variable(BaseModel, frozen=True):
    name: str
    unit: str | None = None
    kind: Kind = "continuous"
    transform: Transform = "none"
    aggregate: Aggregate = "mean"


def covariate(
    variable: Variable, source: Source, open_raster: OpenRaster, lon: Floats, lat: Floats
) -> Floats:
    """The variable in its own unit. NaN where its layers have values for under 75% of the days."""
    categorical = variable.kind == "categorical"
    days, total = np.zeros(len(lon)), np.zeros(len(lon))
    highest = np.full(len(lon), np.nan)
    days_by_class: dict[float, Floats] = {}
    for part in source.parts:
        values = sample(open_raster(part.raster), lon, lat, nearest=categorical)
        if len(source.parts) == 1 and variable.aggregate != "sum":
            return values
        valid = np.isfinite(values)
        days += part.days * valid
        per_day = values / part.layer_days if variable.aggregate == "sum" else values
        total += part.days * np.nan_to_num(per_day)
        highest = np.fmax(highest, values)
        for code in np.unique(values[valid]).tolist() if categorical else ():
            days_by_class[code] = days_by_class.get(code, 0) + part.days * (values == code) * 1.0

    if days_by_class:
        codes = sorted(days_by_class)
        result = np.array(codes)[np.argmax([days_by_class[code] for code in codes], axis=0)]
    elif variable.aggregate == "max":
        result = highest
    else:
        # A sum is made up to the whole period, or missing days would read as dry ones.
        result = total / np.maximum(days, 1) * (source.days if variable.aggregate == "sum" else 1)
    return np.where(days >= REQUIRED_SHARE * source.days, result, np.nan)


@dataclass(frozen=True)
class FeatureBuilder:
    variables: Sequence[Variable]
    sources: Mapping[int, Mapping[str, Source]]
    """By period ordinal, then by variable."""
    open_raster: OpenRaster

    def __call__(self, places: Places) -> Places:
        """The places with their covariates, transformed as model inputs."""
        table = np.empty((len(places), len(self.variables)))
        for column, variable in enumerate(self.variables):
            for period, here in groups(places.period):
                source = self.sources[period][variable.name]
                table[here, column] = covariate(
                    variable, source, self.open_raster, places.lon[here], places.lat[here]
                )
            with np.errstate(invalid="ignore", divide="ignore"):
                table[:, column] = _TRANSFORMS[variable.transform](table[:, column])
        table[np.isinf(table)] = np.nan
        categorical = np.array([v.kind == "categorical" for v in self.variables], bool)
        return replace(places, covariates=table, categorical=categorical)

    @property
    def input_names(self) -> list[str]:
        return [
            v.name if v.transform == "none" else f"{v.transform}({v.name})" for v in self.variables
        ]

    def reasons(self, places: Places) -> list[str | None]:
        """For each place, which covariates are absent."""
        reasons: list[str | None] = [None] * len(places)
        names = self.input_names
        for row in np.flatnonzero(~places.complete):
            absent = [names[column] for column in np.flatnonzero(np.isnan(places.covariates[row]))]
            reasons[row] = f"No value here for {', '.join(absent)}."
        return reasons
