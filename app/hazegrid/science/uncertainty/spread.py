"""What sets the intervals of some estimates, and the intervals that follow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hazegrid.science import compiled
from hazegrid.science.arrays import Floats, Ints
from hazegrid.science.models.base import Bands
from hazegrid.science.uncertainty.intervals import LEVEL, ErrorModel

_NO_FORECASTS = np.empty((0, 3))
# A station's forecast error holds its local noise, and so does the error in space. This is the
# share of the latter's variance that is left to add.
_NOT_LOCAL = 0.6


class Interval(NamedTuple):
    """In µg/m³. `below` and `above` are the error scales of its two sides."""

    lower: Floats
    upper: Floats
    below: Floats
    above: Floats

    @property
    def scale(self) -> Floats:
        return self.above if self.above is self.below else (self.below + self.above) / 2

    def scale_towards(self, value: Floats, other: Floats | float) -> Floats:
        """Return the scale on that side of the estimates on which another value lies."""
        if self.above is self.below:
            return self.above
        return np.where(other > value, self.above, self.below)


@dataclass(frozen=True)
class Spread:
    """Each array has a number for each estimate, or is empty."""

    errors: ErrorModel
    nearest_km: Floats
    sd: Floats
    inflation: Floats
    excess: Floats
    """The part of the estimate that is beyond the trained range. It has errors of its own."""
    excess_below: Floats
    excess_above: Floats
    ahead: Floats = field(default_factory=lambda: _NO_FORECASTS)
    """A row of `StationForecasts.add` for each forecast."""

    def __getitem__(self, rows: Ints) -> "Spread":
        _, *arrays = vars(self).values()
        return Spread(self.errors, *(each[rows] if len(each) else each for each in arrays))

    def around(self, value: Floats, level: float = LEVEL) -> Interval:
        """Return the estimates' intervals."""
        low, high = ends = self.errors.ends(level)
        ordinary = (value - self.excess).clip(0) if len(self.excess) else value
        bands = self.errors.intervals(ordinary, self.nearest_km, self.sd, self.inflation, ends)
        scale = bands[0]
        if not (len(self.excess) or len(self.ahead)):
            return Interval(bands[1], bands[2], scale, scale)
        usual = np.maximum(np.abs(self.errors.ends(LEVEL)), 0.5)
        sides = self.excess_below, self.excess_above, self.ahead
        return Interval(*_lopsided(value, scale, *sides, self.inflation, usual, low, high))

    def add_bands(
        self, bands: Bands, confirmed: Floats, rise: Floats, level: float, threshold: float | None
    ) -> Floats:
        """Add the bounds and the probability to the bands, and return the error scale.

        `confirmed` is the value without unconfirmed extremes, which may raise it by `rise`.
        """
        interval, above = self.around(confirmed, level), self.errors.probability_above
        bands["lower"], bands["upper"] = interval.lower, interval.upper
        if threshold is not None:
            scale = interval.scale_towards(confirmed, threshold)
            bands["probability_above"] = above(confirmed, scale, threshold)
        if bands["value"] is not confirmed and len(rows := np.flatnonzero(rise)):
            if_true = self[rows].around(confirmed[rows] + rise[rows], level)
            bands["upper"][rows], value = if_true.upper, bands["value"][rows]
            if threshold is not None:  # an extreme is as likely true as false
                chance = above(value, if_true.scale_towards(value, threshold), threshold)
                bands["probability_above"][rows] = (bands["probability_above"][rows] + chance) / 2
        return interval.scale


@compiled.loop
def _lopsided(
    value: Floats,
    scale: Floats,
    below: Floats,
    above: Floats,
    ahead: Floats,
    inflation: Floats,
    usual: Floats,
    low: float,
    high: float,
) -> Floats:
    """Return an `Interval`'s arrays. The sides are those at the `usual` ends, and may be empty."""
    bands = np.empty((4, len(value)))
    for n in range(len(value)):
        factor = inflation[n] if len(inflation) else 1.0
        down, up = scale[n], scale[n] ** 2
        if len(below):
            # Where the excess is missing altogether, the ordinary part is mostly too high as well.
            down, up = down + factor * below[n] / usual[0], up + (factor * above[n] / usual[1]) ** 2
        if len(ahead):
            lower, higher = (ahead[n, 0] / usual[0]) ** 2, (ahead[n, 1] / usual[1]) ** 2
            down = np.sqrt(lower + ahead[n, 2] * max(_NOT_LOCAL * down**2, down**2 - lower))
            up = higher + ahead[n, 2] * max(_NOT_LOCAL * up, up - higher)
        up = np.sqrt(up)
        least = value[n] + low * down
        bands[0, n], bands[1, n] = 0.0 if least < 0 else least, value[n] + high * up
        bands[2, n], bands[3, n] = down, up
    return bands
