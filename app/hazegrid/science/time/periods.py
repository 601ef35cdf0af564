"""Periods: `2015`, `2015-spring`, `2015-03`, `2015-03-14` and `2015-03-14T09Z`, and ranges."""

import calendar
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar, get_args

from hazegrid import limits
from hazegrid.errors import Invalid, listing

Length = Literal["hour", "day", "month", "season", "year"]
LENGTHS: tuple[Length, ...] = get_args(Length)
T = TypeVar("T")


class Traits(NamedTuple):
    """What differs between the lengths."""

    label_width: int
    """How many characters of its first date its label has."""
    fewest_days: int
    """How many local days the shortest such period has. An hour has none."""
    article: str = "a"
    has_many_days: bool = False
    """Whether its value is a mean of days."""
    parts: int = 1
    """How many equal parts of it must each be complete."""
    run: int = 3
    """How many in a row show a lasting change of a network."""
    limit: Literal["daily", "annual"] | None = None
    """Which of a standard's limits is for it."""
    index_periods: int = 1
    """The most that an air quality index averages."""
    memory: int = 11
    """How many earlier ones a low-cost sensor's record draws on."""
    time_unit: str = "days"
    """What a file's time axis counts."""
    start_name: str = "first day"
    """What a file's time axis holds."""

    @property
    def is_local(self) -> bool:
        """Whether it is made of local days. An hour is the same moment everywhere."""
        return self.fewest_days > 0

    @property
    def is_long_term(self) -> bool:
        """Whether long-term risks and a standard's yearly figures apply to it."""
        return self.limit == "annual"


TRAITS: dict[Length, Traits] = {
    "hour": Traits(
        10,
        0,
        "an",
        run=6,
        index_periods=24,
        memory=47,
        time_unit="hours",
        start_name="beginning, in UTC,",
    ),
    "day": Traits(10, 1, limit="daily", memory=21),
    "month": Traits(7, 28, has_many_days=True),
    "season": Traits(4, 90, has_many_days=True),
    "year": Traits(4, 365, has_many_days=True, parts=4, limit="annual"),
}
OF_DAYS = tuple(length for length in LENGTHS if TRAITS[length].is_local)

_EPOCH, _HOUR = datetime(1970, 1, 1, tzinfo=UTC), timedelta(hours=1)
_TIMED = re.compile(r"\s*\d{4}-\d\d-\d\d[Tt ]\d", re.ASCII)

_SEASON_MONTHS = {
    "spring": (3, 4, 5),
    "summer": (6, 7, 8),
    "autumn": (9, 10, 11),
    "winter": (1, 2, 12),
}
_LABEL = re.compile(r"((?:19|20|21)\d\d)(?:-([a-z]+)|-(\d\d?)(?:-(\d\d?))?)?", re.ASCII)


@dataclass(frozen=True)
class Period:
    """One period. Consecutive periods of a length have consecutive ordinals.

    Hours are counted from 1970 in UTC, and an hour's `days`, `first` and `last` are its UTC day.
    """

    length: Length
    ordinal: int
    december_before: bool = False

    @classmethod
    def parse(cls, text: str, december_before: bool = False) -> "Period":
        """Read a period's label. With `december_before`, winter starts in the year before."""
        if _TIMED.match(text):
            return cls.at(_moment(text), "hour", december_before)
        match = _LABEL.fullmatch(text.strip().lower().replace("fall", "autumn"))
        try:
            if not match:
                raise ValueError
            year, season, month, day = match.groups()
            if season:
                position = _seasons(december_before).index(season)
                return cls("season", int(year) * 4 + position, december_before)
            length: Length = "day" if day else "month" if month else "year"
            first = date(int(year), int(month or 1), int(day or 1))
        except ValueError:
            raise Invalid(
                f"{text[:40]!r} is not a period. Write 2015, 2015-spring, 2015-03, 2015-03-14 or "
                "2015-03-14T09Z."
            ) from None
        return cls.containing(first, length, december_before)

    @classmethod
    def at(cls, moment: datetime, length: Length, december_before: bool = False) -> "Period":
        """Return the period of this length that holds a moment, by the moment's own calendar."""
        if length == "hour":
            return cls(length, (moment - _EPOCH) // _HOUR, december_before)
        return cls.containing(moment.date(), length, december_before)

    @classmethod
    def containing(cls, day: date, length: Length, december_before: bool = False) -> "Period":
        """Return the period of this length that holds the day. It cannot be an hour."""
        month = day.year * 12 + day.month - 1
        if length != "season":
            ordinal = {"day": day.toordinal(), "month": month, "year": day.year}[length]
        elif december_before:
            ordinal = (month + 1) // 3
        else:
            ordinal = day.year * 4 + (day.month // 3 - 1) % 4
        return cls(length, ordinal, december_before)

    @property
    def traits(self) -> Traits:
        return TRAITS[self.length]

    def shifted(self, steps: int) -> "Period":
        """Return the period that is `steps` later, or earlier if `steps` is negative."""
        return Period(self.length, self.ordinal + steps, self.december_before)

    def __str__(self) -> str:
        if self.length == "hour":
            return f"{self.start:%Y-%m-%dT%H}Z"
        if self.length == "season":
            return f"{self.ordinal // 4}-{_seasons(self.december_before)[self.ordinal % 4]}"
        return self.first.isoformat()[: self.traits.label_width]

    @cached_property
    def months(self) -> tuple[tuple[int, int], ...]:
        """The (year, month) pairs that the period spans, in order."""
        if not self.traits.has_many_days:
            return ((self.first.year, self.first.month),)
        if self.length == "month":
            return ((self.ordinal // 12, self.ordinal % 12 + 1),)
        if self.length == "year":
            return tuple((self.ordinal, month) for month in range(1, 13))
        year, season = self.ordinal // 4, _seasons(self.december_before)[self.ordinal % 4]
        if season == "winter" and self.december_before:
            return ((year - 1, 12), (year, 1), (year, 2))
        return tuple((year, month) for month in _SEASON_MONTHS[season])

    @property
    def each_month(self) -> list["Period"]:
        """The months that it spans, in order."""
        return [Period("month", 12 * y + m - 1, self.december_before) for y, m in self.months]

    @property
    def each_day(self) -> list["Period"]:
        return [Period("day", day, self.december_before) for day in sorted(self.days)]

    @cached_property
    def days(self) -> frozenset[int]:
        """Day ordinals. A set, since a winter within one year is not contiguous."""
        if self.length == "hour":
            return frozenset([self.start.toordinal()])
        if self.length == "day":
            return frozenset([self.ordinal])
        return frozenset(
            date(year, month, 1).toordinal() + offset
            for year, month in self.months
            for offset in range(calendar.monthrange(year, month)[1])
        )

    @property
    def first(self) -> date:
        if self.traits.has_many_days:  # without listing them, since every label needs this
            return date(*min(self.months), 1)
        return date.fromordinal(min(self.days))

    @cached_property
    def last(self) -> date:
        return date.fromordinal(max(self.days))

    @property
    def start(self) -> datetime:
        """An hour's beginning, or the UTC midnight that has the date of the first day."""
        if self.length == "hour":
            return _EPOCH + self.ordinal * _HOUR
        return datetime.combine(self.first, time(), UTC)

    @property
    def end(self) -> datetime:
        """As `start`, for the moment after the period."""
        if not self.traits.is_local:
            return self.start + _HOUR
        return datetime.combine(self.last + timedelta(1), time(), UTC)

    @property
    def hours(self) -> int:
        """How long it lasts, if no clock changes."""
        return 1 if self.length == "hour" else 24 * len(self.days)

    def has_ended(self, zone: tzinfo) -> bool:
        """Return whether the period is over in this time zone."""
        if not self.traits.is_local:
            return datetime.now(UTC) >= self.end
        return datetime.now(zone).date() > self.last


def with_article(length: Length) -> str:
    """Return "an hour", "a day" and so on."""
    return f"{TRAITS[length].article} {length}"


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = datetime.min
    if moment.tzinfo is None or not 1900 <= moment.year < 2200:
        raise Invalid(
            f"{text[:40]!r} is not an hour with its zone. Write 2019-01-20T09Z or "
            "2019-01-20T17:00+08:00, whose + is %2B in an address."
        )
    return moment.replace(minute=0, second=0)


def _seasons(december_before: bool) -> list[str]:
    """Return the seasons of a year, in the order in which they end."""
    names = list(_SEASON_MONTHS)
    return names[-1:] + names[:-1] if december_before else names


def expand(texts: Iterable[str], december_before: bool = False) -> list[Period]:
    """Return the distinct periods of labels and ranges, in order. All must have one length."""
    periods: set[Period] = set()
    for text in texts:
        start_text, dots, end_text = text.partition("..")
        start = Period.parse(start_text, december_before)
        end = Period.parse(end_text, december_before) if dots else start
        if start.length != end.length:
            kind = with_article(start.length)
            raise Invalid(f"The range {text} starts with {kind} and ends otherwise.")
        if end.ordinal < start.ordinal:
            raise Invalid(f"The range {text} ends before it starts.")
        count = min(end.ordinal - start.ordinal, limits.PERIODS) + 1
        periods.update(start.shifted(step) for step in range(count))
        if len(periods) > limits.PERIODS:
            raise Invalid(
                f"The request names more than the limit of {limits.PERIODS:,} periods.",
                cause="over_limit",
            )
    check_one_length(periods)
    return in_order(periods)


def check_one_length(periods: Iterable[Period]) -> None:
    """Refuse periods of several lengths."""
    if len(lengths := sorted({period.length for period in periods})) > 1:
        raise Invalid(f"The periods mix lengths ({listing(lengths)}). Name periods of one length.")


def in_order(periods: Iterable[Period]) -> list[Period]:
    """Return the distinct ones among periods of one length, in order."""
    return sorted(set(periods), key=lambda period: period.ordinal)


def consecutive(items: Iterable[T], number: Callable[[T], int]) -> list[list[T]]:
    """Split ordered items into the runs whose numbers follow each other."""
    runs = groupby(enumerate(items), key=lambda pair: number(pair[1]) - pair[0])
    return [[item for _, item in run] for _, run in runs]


def as_ranges(periods: Sequence[Period]) -> list[str]:
    """Write ordered periods as the shortest list of labels and ranges. It reverses `expand`."""
    runs = consecutive(periods, lambda period: period.ordinal)
    return [f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs]


def by_range(
    reasons: Mapping[str, str], december_before: bool, most: int | None = None
) -> dict[str, str]:
    """Join the periods in a row whose reasons differ only in numbers. A range has its first's."""

    def wording(period: Period) -> str:
        return re.sub(r"[\d.]+", "", reasons[str(period)].replace(str(period), ""))

    periods = in_order(Period.parse(label, december_before) for label in reasons)
    ranges = [each for _, run in groupby(periods, wording) for each in as_ranges(list(run))]
    return {each: reasons[each.partition("..")[0]] for each in ranges[:most]}
