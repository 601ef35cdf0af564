"""The places and periods of one call to a prepared model, and the order of its estimates."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.inputs.samples import Places


class Asked(NamedTuple):
    """Places in periods. Their estimates run through one place's periods, and then the next's."""

    places: Places
    periods: Ints
    """A column with each place's own period, or one row of periods for all places."""
    varying: Floats | None
    """The columns that vary, as (places, periods, columns), if there are any."""

    def repeated(self, by_place: NDArray[Any]) -> NDArray[Any]:
        """Repeat each place's number for each of its periods."""
        return by_place if self.periods.shape[1] == 1 else by_place.repeat(self.periods.shape[1])

    def among(self, periods: Collection[int]) -> set[int]:
        """Return those of some periods that are asked for."""
        return set(self.periods.ravel().tolist()).intersection(periods) if periods else set()

    def of(self, period: int) -> Ints:
        """Return the positions of a period's estimates."""
        rows, width = np.flatnonzero(self.periods == period), self.periods.shape[1]
        return rows if width == 1 else np.arange(rows[0], width * len(self.places), width)

    def where_estimated(self, test: Callable[[Places], Floats], value: Floats) -> Floats:
        """Return a test's result for each estimate. Places without any are not tested: NaN."""
        if math.isfinite(value @ value):
            return self.repeated(test(self.places))
        known = np.isfinite(value)
        wanted = known.reshape(len(self.places), -1).any(axis=1)
        by_place = np.zeros(len(self.places))
        by_place[wanted] = test(self.places[np.flatnonzero(wanted)])
        return np.where(known, self.repeated(by_place), np.nan)

    def absent(self, at_place: Mapping[str, int], varying: Sequence[int]) -> dict[str, Bools]:
        """Return where each variable has no value, for those that lack any.

        `at_place` has each variable's column, and `varying` the columns that vary.
        """
        absent = {}
        for name, column in at_place.items():
            if column in varying and self.varying is not None:
                missing = np.isnan(self.varying[..., varying.index(column)]).ravel()
            else:
                missing = self.repeated(np.isnan(self.places.covariates[:, column]))
            if missing.any():
                absent[name] = missing
        return absent
