"""The periods that a version can answer without the service, and their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hazegrid.errors import Invalid, listing
from hazegrid.library import times
from hazegrid.science.arrays import Ints
from hazegrid.science.inputs import sources
from hazegrid.science.time.periods import Period, as_ranges, expand
from hazegrid.workflows.catalogue.covariates import Catalogue
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving import resolving
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version


@dataclass(frozen=True, eq=False)
class Answerable:
    """Reads the periods that a user asks a version for, and finds their inputs."""

    _version: Version
    _catalogue: Catalogue | None
    """All its variables' layers. A version from a file has only those that it was trained on."""

    def periods(self, asked: Sequence[Any]) -> list[Period]:
        """Return the periods of labels, ranges, dates and times. None is the last period."""
        given = [str(self._version.periods[-1]) if each is None else each for each in asked]
        if not given:
            raise Invalid("`period` is an empty list.")
        ranges = [each for each in given if ".." in str(each)]
        when = self._version.length, self._version.manifest.december_before
        others = times.periods_of((each for each in given if ".." not in str(each)), *when)
        return expand([*ranges, *map(str, others.values())], when[1])

    def one(self, period: Any) -> tuple[list[Period], Ints]:
        """Return one period as a list, and its ordinal."""
        key, read = (self, repr(period)), partial(self.periods, [period])
        if np.ndim(period) or len(periods := memory.cached(key, read, len)) > 1:
            raise Invalid("Give one `period`, or a frame that has each row's in a column.")
        return periods, np.array([periods[0].ordinal])

    def inputs(self, periods: list[Period]) -> Inputs:
        """Return the inputs of some periods, or refuse."""

        def resolve() -> Inputs:
            for period in periods:
                self._check_period(period)
            catalogue = self._catalogue or self._pinned
            return resolving.resolve_as_trained(self._version, periods, catalogue).require_all()

        return memory.cached((self, *periods), resolve, lambda inputs: inputs.nbytes)

    @cached_property
    def _pinned(self) -> Catalogue:
        catalogue: dict[str, dict[str, str]] = {
            each.name: {} for each in self._version.manifest.variables
        }
        for (name, layer), raster in self._version.manifest.pinned.items():
            catalogue[name][layer] = raster
        return catalogue

    def _check_period(self, period: Period) -> None:
        """Refuse what the service would answer from readings or layers that the model lacks."""
        version = self._version
        resolving.check_length(version, period)
        parts = [period] if period.length == version.length else period.each_day
        fills_in = version.model.empty_day_errors is not None
        empty = [each for each in parts if fills_in and each in version.skipped]
        if not empty and not any(map(version.was_trained_for, parts)):
            raise Invalid(
                f"The model answers for {listing(as_ranges(version.periods))}, not {period}. Other "
                "periods and forecasts take the service, which has their readings."
            )
        if not empty or self._catalogue is not None:
            return
        for name, known in self._pinned.items():
            is_daily = any(
                each[name].origin == "period" for each in version.trained_layers.values()
            )
            if is_daily or not all(sources.resolve(known, day) for day in empty):
                raise Invalid(
                    f"{listing(as_ranges(empty))} had no readings, so the model's file lacks the "
                    f"layer of {name} that {period} needs. Ask the service, or fit the model here."
                )
