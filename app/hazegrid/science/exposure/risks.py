"""How the risk of death rises with a year's mean concentration."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import PollutantName

_SCORE_OF_95 = 1.96
_FIRST_ADULT_AGE = 18


class Ages(NamedTuple):
    """Whole years, both included."""

    first: int
    last: float = math.inf

    def __str__(self) -> str:
        return f"{self.first}+" if self.last == math.inf else f"{self.first}-{self.last:g}"


def joined(groups: Iterable[Ages]) -> list[Ages]:
    """Return age groups in order, with those that follow each other made one."""
    runs: list[Ages] = []
    for ages in sorted(set(groups)):
        follows = runs and runs[-1].last + 1 == ages.first
        runs.append(Ages(runs.pop().first, ages.last) if follows else ages)
    return runs


class Slope(NamedTuple):
    """A coefficient of the log relative risk, with the ends of its 95% interval."""

    central: float
    low: float
    high: float

    def quantiles(self, shares: Floats) -> Floats:
        """Return the slopes below which these shares lie. Each side keeps its published width."""
        scores = special.ndtri(shares)
        spread = np.where(scores < 0, self.central - self.low, self.high - self.central)
        return np.asarray(self.central + scores * spread / _SCORE_OF_95)

    def draws(self, count: int) -> Floats:
        """Draw slopes that are spread as the interval is. All slopes are high in the same draws."""
        return self.quantiles((np.random.default_rng(0).permutation(count) + 0.5) / count)


@dataclass(frozen=True)
class Risk:
    """The log relative risk is a slope times a curve of the concentration in µg/m³."""

    curve: Callable[[Floats], Floats]
    slope_of: Callable[[Ages], Slope]
    ages: Ages
    """The people whom it holds for."""
    counterfactual: float | None
    """The default, in µg/m³."""
    source: str
    per_ten: float | None = None
    """The relative risk for each 10 µg/m³, if that is the same at every concentration."""

    def slope_at(self, ages: Ages | None) -> Slope | None:
        """Return the slope for an age group, or without one for all of the risk's ages.

        A younger group has none. One that straddles the first age counts whole if all its people
        are adults. With children it is refused: its deaths cannot be shared out by years of age.
        """
        ages, first = ages or self.ages, self.ages.first
        if ages.last < first:
            return None
        if ages.first < min(first, _FIRST_ADULT_AGE):
            raise Invalid(
                f"The risk of {self.source} is for the ages {self.ages}, and the group {ages} has "
                f"children too. Split it into {Ages(ages.first, first - 1)} and "
                f"{Ages(first, ages.last)}."
            )
        return self.slope_of(ages)


def log_linear(
    central: float,
    interval: tuple[float, float],
    ages: Ages,
    counterfactual: float | None,
    source: str,
    per: float = 10,
) -> Risk:
    """Return the risk that is multiplied by `central` for each `per` µg/m³."""
    slope = Slope(*(math.log(each) / per for each in (central, *interval)))
    return Risk(np.asarray, lambda _: slope, ages, counterfactual, source, central ** (10 / per))


# These are second-hand, from public projects' copies of HRAPIE-2's tables 2, 4 and 5. PM2.5's
# rests on Orellano et al. 2024, and NO2's on Kasdagli et al. 2024; each has a second source.
# Most of its studies are of people from 25, and it leaves the first age open.
_HRAPIE_2 = "HRAPIE-2 (WHO 2025)"
RISKS: dict[PollutantName, Risk] = {
    "pm25": log_linear(1.10, (1.06, 1.13), Ages(25), 5, _HRAPIE_2),
    "pm10": log_linear(1.08, (1.05, 1.11), Ages(25), 15, _HRAPIE_2),
    "no2": log_linear(1.05, (1.03, 1.07), Ages(25), 10, _HRAPIE_2),
}
"""For deaths from natural causes. Ozone has none for the year's mean."""

RISKS_OF_2020: dict[PollutantName, Risk] = {
    "pm25": log_linear(1.08, (1.06, 1.09), Ages(30), 5, "Chen and Hoek 2020"),
    "pm10": log_linear(1.04, (1.03, 1.06), Ages(30), 15, "Chen and Hoek 2020"),
    "no2": log_linear(1.02, (1.01, 1.04), Ages(30), 10, "Huangfu and Atkinson 2020"),
}
"""From the reviews behind the WHO's guideline of 2021."""

# GEMM for non-communicable diseases and lower respiratory infections, fitted with the Chinese
# cohort.
_LOWEST, _ALPHA, _MU, _NU = 2.4, 1.6, 15.5, 36.8
_ADULTS = Ages(25)
_THETA_AND_ERROR = {
    Ages(25, 29): (0.1585, 0.01477),
    Ages(30, 34): (0.1577, 0.01470),
    Ages(35, 39): (0.1570, 0.01463),
    Ages(40, 44): (0.1558, 0.01450),
    Ages(45, 49): (0.1532, 0.01425),
    Ages(50, 54): (0.1499, 0.01394),
    Ages(55, 59): (0.1462, 0.01361),
    Ages(60, 64): (0.1421, 0.01325),
    Ages(65, 69): (0.1374, 0.01284),
    Ages(70, 74): (0.1319, 0.01234),
    Ages(75, 79): (0.1253, 0.01174),
    Ages(80): (0.1141, 0.01071),
    _ADULTS: (0.1430, 0.01807),
}


def _gemm_curve(value: Floats) -> Floats:
    excess = np.maximum(value - _LOWEST, 0)
    return np.asarray(np.log1p(excess / _ALPHA) / (1 + np.exp((_MU - excess) / _NU)))


def _gemm_slope(ages: Ages) -> Slope:
    for group, (theta, error) in _THETA_AND_ERROR.items():
        is_within = group.first <= ages.first and ages.last <= group.last
        if ages == group or (is_within and group != _ADULTS):
            return Slope(theta, theta - _SCORE_OF_95 * error, theta + _SCORE_OF_95 * error)
    raise Invalid(
        f"GEMM has no risk for the ages {ages}. Each group must lie within one of 25-29, 30-34, "
        "and so on to 75-79 and 80+. Or give all adults as one group, 25+."
    )


GEMM = Risk(_gemm_curve, _gemm_slope, _ADULTS, _LOWEST, "GEMM NCD+LRI (Burnett et al. 2018)")
"""The Global Exposure Mortality Model, for PM2.5."""
