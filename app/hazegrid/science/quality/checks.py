"""The checks: flat lines, instrument codes, and values that stand out from their neighbours.

docs/data/quality.md outlines the rules. `python -m benchmarks.quality` measures them.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np

from hazegrid.science.arrays import Bools, Floats, Ints
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.quality import shapes
from hazegrid.science.quality.neighbours import nearest_readings

# What monitors and loggers write for a fault or for the top of their range, in µg/m³.
CODES = (985, 995, 999, 999.9, 1985, 1999.9, 3276.7, 4985, 6553.5, 9985, 9995, 9999.9, 32767)
SAME_AIR_KM = 25
"""Only monitors this close can contradict a reading. Further apart, a plume may reach just one."""
CLOSE_KM = 50
_SECOND_NEIGHBOUR_KM = 300
NEXT_DOOR_KM = 10
# How many times its last reading a station may read, against its neighbours, and still be real.
_FASTEST_RISE, _FASTEST_RISE_NEXT_DOOR = 3, 1.2
_JUMP = 5
_DETECTION_LIMIT = 5
_SAME_TOWN_KM = 15
_CONFIRMING_KM = 100


Checking = Literal["all", "causal", "none"]
"""`causal` gives the finding that a reading had when it came. With `none`, every reading passes."""


class Finding(IntEnum):
    """What is known of one reading."""

    PASSED = 0
    UNCONFIRMED = 1
    FLAT = 2
    CODE = 3
    HIGH = 4
    LOW = 5
    RULED_BAD = 6


REASONS = {
    Finding.UNCONFIRMED: "extreme, and no neighbour can confirm it",
    Finding.FLAT: "flat line",
    Finding.CODE: "instrument code",
    Finding.HIGH: "far above its neighbours",
    Finding.LOW: "far below its neighbours",
    Finding.RULED_BAD: "ruled bad by an admin",
}


@dataclass(frozen=True)
class CheckSettings:
    """The checks' settings for one length of reading. Times are in steps of that length."""

    margin: float
    """In µg/m³. It is added to every limit, since ratios of small values are mostly noise."""
    flat_reach: int
    """How many steps before and after a reading are searched for equal readings."""
    flat_counts: tuple[int, int, int]
    """Equal readings that make a flat line, for high or fractional, whole, and very low values."""
    flat_high: float
    history: int = 0
    """How many earlier steps give a station's usual ratio to its neighbours."""
    lasting: int = 0
    """How many steps back a station's own series speaks for or against a high reading."""
    lowest_ceiling: float = 400
    """No instrument's range ends below this, so a lower flat line is a fault."""
    climb_to_code: float = _FASTEST_RISE
    """A code is a ceiling if it is at most so many times a reading beside it, far from others."""
    episode_km: float = 200
    """How far one episode reaches."""
    lowest_real: float = -15
    codes: tuple[float, ...] = CODES
    plausible: float = 0
    """No reading up to this is too high, whatever its neighbours read."""
    low_ratio: float = 5
    """How many times as much the whole town must read, for a reading to be too low."""
    never_flat: float | None = None
    """For a gas: up to this, it may stay at one value for any time."""
    checking: Checking = "all"

    @property
    def is_series(self) -> bool:
        """Whether the reading before is at hand, whichever periods are checked."""
        return bool(self.history or self.lasting)

    def suiting(self, pollutant: PollutantName, checking: Checking = "all") -> "CheckSettings":
        """Return these settings, which are for PM2.5, as they apply to a pollutant."""
        record = POLLUTANTS[pollutant]
        rules = replace(self, episode_km=self.episode_km * record.travels_far, checking=checking)
        if not (gas := record.gas_checks):
            return rules
        level = gas.plausible_hour if self is HOURS else gas.plausible_day
        rules = replace(rules, plausible=level, low_ratio=gas.low_ratio, never_flat=gas.never_flat)
        if not gas.is_coarse:
            return rules
        _, some, many = self.flat_counts
        rules = replace(rules, flat_counts=(some, many, many), flat_high=2500, codes=())
        return replace(rules, margin=20 * self.margin, lowest_real=-1000, lowest_ceiling=np.inf)


HOURS = CheckSettings(
    margin=25, flat_reach=23, flat_counts=(6, 12, 24), flat_high=50, lasting=12, climb_to_code=8
)
DAYS = CheckSettings(margin=10, flat_reach=14, flat_counts=(5, 7, 10), flat_high=25, history=7)
LONGER = CheckSettings(margin=10, flat_reach=6, flat_counts=(5, 7, 10), flat_high=25)


def check(
    values: Floats, points: Floats, measured: Bools, trusted: Bools, rules: CheckSettings
) -> Ints:
    """Return a `Finding` for each of `values`, which is (sites, consecutive times) with NaN gaps.

    `points` has the sites on the unit sphere. Only `measured` values can be a flat line or a code:
    the others are means of checked readings. A `trusted` value always passes.
    """
    if rules.checking == "none":
        return np.zeros(values.shape, np.int64)
    checkable, at = measured & ~trusted, np.nonzero(np.isfinite(values))
    ways = np.array([-1] if rules.checking == "causal" else [-1, 1])
    series = np.where(measured, values, np.nan)
    flat = checkable & shapes.on_flat_line(series, *_flat_rule(values, rules), ways)
    code = checkable & (np.isin(values.round(4), rules.codes) | (values <= rules.lowest_real))
    plain = np.where(flat | code, np.nan, values.clip(0))
    # An instrument at the top of its range says that the air holds at least so much.
    at_top = (flat | code) & (values >= rules.lowest_ceiling)
    beside = shapes.beside_run(values, plain, at_top, rules.flat_reach, ways)
    witnesses = np.where(at_top & (values <= 2 * beside), values, plain)
    near, km = nearest_readings(witnesses, points, *at)
    value = values[at].clip(0)

    def as_panel(numbers: Floats) -> Floats:
        panel = np.full(values.shape, np.nan)
        panel[at] = numbers
        return panel

    def is_read(least: Floats, within_km: float) -> Bools:
        return np.asarray(((near >= least[:, None]) & (km < within_km)).any(axis=1))

    around = km <= CLOSE_KM
    around[:, 1] |= around[:, 0] & (km[:, 1] <= _SECOND_NEIGHBOUR_KM)
    typical, support = _levels(near, around)
    usual = np.ones(len(value))
    if rules.history:
        # Leave out readings that stand out, or a lasting fault would come to look usual.
        ordinary = value <= _upper_limit(typical, support, rules)
        ratios = as_panel(np.where(ordinary, (plain[at] + 2) / (typical + 2), np.nan))
        usual = _median_before(ratios, at[0], at[1], rules.history).clip(0.5, 1.5)

    same_air, supported = _levels(near, km <= SAME_AIR_KM)
    limit = _upper_limit(same_air * usual, supported, rules)
    # After a jump in the station's own series, less evidence is needed from its neighbours.
    previous = np.where((at[1] > 0) & rules.is_series, plain[at[0], at[1] - 1], np.nan)
    after_jump = (2.5 * np.maximum(same_air, supported) + 0.4 * rules.margin).clip(rules.plausible)
    limit = np.where(value > _JUMP * previous, np.minimum(limit, after_jump), limit)

    climb = np.select([np.isfinite(limit), code[at]], [2, rules.climb_to_code], _FASTEST_RISE)
    is_ceiling = at_top[at] & ((value <= climb * beside[at]) | is_read(value / 2, CLOSE_KM))

    high = value > limit
    if rules.lasting:
        real = as_panel(np.where(is_ceiling, value, plain[at]))
        limits = np.where(trusted, np.inf, as_panel(limit))
        rises = np.where(km[:, 0] > NEXT_DOOR_KM, _FASTEST_RISE, _FASTEST_RISE_NEXT_DOOR)
        high = shapes.too_high(real, limits, as_panel(rises), rules.lasting)[at]
    lowest_in_town = np.where(km <= _SAME_TOWN_KM, near, np.inf).min(axis=1) * usual.clip(max=1)
    stands_out = (value > _upper_limit(typical * usual, support, rules)) | (
        value > (4 * _regional_high(near) + 2.5 * rules.margin).clip(rules.plausible)
    )
    # In a smoky region, an extreme that lasts is to be expected.
    smoky = np.maximum(value / 8, 3 * rules.margin)
    in_episode = (value <= _JUMP * previous) & is_read(smoky, rules.episode_km)
    conditions = {
        Finding.PASSED: trusted[at],
        Finding.CODE: code[at] & ~is_ceiling,
        Finding.FLAT: flat[at] & ~is_ceiling,
        Finding.HIGH: high & (value > rules.plausible),
        Finding.LOW: (km[:, 1] <= _SAME_TOWN_KM)
        & (lowest_in_town > rules.low_ratio * value + 1.5 * rules.margin),
        Finding.UNCONFIRMED: stands_out & ~is_read(value / 3, _CONFIRMING_KM) & ~in_episode,
    }
    findings = np.zeros(values.shape, np.int64)
    findings[at] = np.select(list(conditions.values()), list(conditions), Finding.PASSED)
    return findings


def _levels(near: Floats, chosen: Bools) -> tuple[Floats, Floats]:
    """Return the chosen neighbours' median, and the highest level that they support.

    That is the nearest one's, or the level that two of them reach, so that one other faulty monitor
    seldom confirms a fault. The median is NaN without two neighbours.
    """
    count, row = chosen.sum(axis=1), np.arange(len(near))
    ordered = np.sort(np.where(chosen, near, np.nan), axis=1)
    support = np.maximum(near[:, 0], ordered[row, np.maximum(count - 2, 1)])
    return np.where(count >= 2, _medians(ordered, count), np.nan), support


def _upper_limit(expected: Floats, support: Floats, rules: CheckSettings) -> Floats:
    return np.maximum(4 * expected + rules.margin, 2 * support).clip(rules.plausible)


def _regional_high(near: Floats) -> Floats:
    """Return the second highest neighbour: the highest of under five, NaN of under two."""
    count = np.isfinite(near).sum(axis=1)
    ordered = np.sort(near, axis=1)
    return np.asarray(ordered[np.arange(len(near)), np.maximum(count - 1 - (count >= 5), 1)])


def _flat_rule(values: Floats, rules: CheckSettings) -> tuple[Ints, int]:
    """Return how many equal readings make each value a flat line, and how far to look."""
    few, some, many = rules.flat_counts
    if rules.never_flat is not None:
        # A gas's fractions are no sign: they may be whole ppb, converted.
        needed = np.where(values >= rules.flat_high, few, some)
        return np.where(values <= rules.never_flat, np.iinfo(int).max, needed), rules.flat_reach
    # Whole numbers repeat by chance, and clean air stays at the detection limit for long.
    needed = np.where((values >= rules.flat_high) | (values != values.round()), few, some)
    return np.where((values != 0) & (values <= _DETECTION_LIMIT), many, needed), rules.flat_reach


def _median_before(ratios: Floats, site: Ints, step: Ints, history: int) -> Floats:
    """Return the median of each site's ratios before a reading; 1 if it has under three."""
    padded = np.hstack([np.full((len(ratios), history), np.nan), ratios])
    earlier = np.sort(padded[site[:, None], step[:, None] + np.arange(history)], axis=1)
    count = np.isfinite(earlier).sum(axis=1)
    return np.where(count >= 3, _medians(earlier, count), 1)


def _medians(ordered: Floats, count: Ints) -> Floats:
    """Return the median of the first `count` values of each sorted row."""
    row = np.arange(len(ordered))
    return np.asarray((ordered[row, (count - 1) // 2] + ordered[row, count // 2]) / 2)
