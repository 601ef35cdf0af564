"""A time for each point, and the period that it falls in at that place."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from typing import Self

import numpy as np
from tzfpy import get_tz

from hazegrid.errors import Invalid
from hazegrid.readers.time import times
from hazegrid.science.arrays import Floats, Ints, groups
from hazegrid.science.time.periods import Period

_HOUR, _DAY, _DATE_WIDTH = 3600, 86_400, len("2019-01-20")
_EPOCH = date(1970, 1, 1).toordinal()
_YEARS = range(1900, 2200)


@dataclass(frozen=True)
class PointTimes:
    seconds: Floats
    """Since 1970, in UTC."""
    zones: Sequence[tzinfo]
    zone: Ints
    """In which of the `zones` each point's days are counted."""
    like: Period
    """A period of the wanted length."""

    @classmethod
    def read(
        cls,
        texts: Sequence[str],
        points: Sequence[tuple[float, float]],
        timezone: str | None,
        like: Period,
        needs_instants: bool,
    ) -> Self:
        """Read ISO 8601 times. Unless it `needs_instants`, a day may be told by its date alone."""
        by_day, day_zone = like.traits.is_local, timezone and times.local_name(timezone)
        if day_zone or not by_day:
            names = [day_zone or "UTC"] * len(points)
        else:
            names = [zone_name_at(*each) for each in points]
        numbers = {name: number for number, name in enumerate(set(names))}
        zones, zone = list(map(times.zone, numbers)), [numbers[name] for name in names]
        given = times.zone(timezone) if timezone else None
        moments = _parsed(texts)
        for n in [n for n, each in enumerate(moments) if not each.tzinfo]:
            is_date = len(texts[n].strip()) <= _DATE_WIDTH
            moments[n] = moments[n].replace(
                tzinfo=given if given and not is_date else zones[zone[n]]
            )
            if needs_instants or not by_day:
                _check_is_instant(moments[n], is_date, bool(given), _named(texts, n))
        found = cls(np.array([each.timestamp() for each in moments]), zones, np.array(zone), like)
        if by_day and not day_zone and all(each.time() == time() for each in moments):
            days = found._days(np.arange(len(texts)), found.seconds)[0]
            if len(moved := np.flatnonzero(days != [each.toordinal() for each in moments])):
                raise Invalid(
                    f"{_named(texts, moved[0])} is a midnight like all the times, so it may be a "
                    "date. But it is an instant of another day at its place. For dates, remove "
                    "the times of day. For instants, give the places' zone as `timezone`."
                )
        return found

    def periods(self, points: Ints, seconds: Floats) -> tuple[Ints, Floats]:
        """Return the period of a time at each of some points, and the end of its hour or day."""
        if not self.like.traits.is_local:
            hours = (seconds // _HOUR).astype(np.int64)
            return hours, (hours + 1.0) * _HOUR
        days, ends = self._days(points, seconds)
        distinct, which = np.unique(days, return_inverse=True)
        kind = self.like.length, self.like.december_before
        periods = [Period.containing(date.fromordinal(d), *kind).ordinal for d in distinct.tolist()]
        return np.array(periods)[which], ends

    def _days(self, points: Ints, seconds: Floats) -> tuple[Ints, Floats]:
        days, ends = np.empty(len(points), np.int64), np.empty(len(points))
        for number, rows in groups(self.zone[points]):
            in_utc = np.unique(seconds[rows] // _DAY).astype(np.int64) + _EPOCH
            near, zone = np.unique(in_utc[:, None] + np.arange(-1, 3)), self.zones[number]
            dates = map(date.fromordinal, near.tolist())
            midnights = np.array([datetime.combine(day, time(), zone).timestamp() for day in dates])
            following = np.searchsorted(midnights, seconds[rows], "right")
            days[rows], ends[rows] = near[following - 1], midnights[following]
        return days, ends


def zone_name_at(lon: float, lat: float) -> str:
    """Return a place's time zone. The map of zones has slits along some borders."""
    return get_tz(lon, lat) or times.offset_name(round(lon / 15))


def _named(texts: Sequence[str], number: int) -> str:
    return f"The time of point {number + 1}, {texts[number][:40]!r},"


def _parsed(texts: Sequence[str]) -> list[datetime]:
    moments: list[datetime] = []
    for text in texts:
        try:
            moment = datetime.fromisoformat(text.strip().upper())
        except ValueError:
            moment = datetime.min.replace(tzinfo=UTC)
        if moment.year not in _YEARS:
            raise Invalid(
                f"{_named(texts, len(moments))} is not a time from {_YEARS[0]} to {_YEARS[-1]}. "
                "Write 2019-01-20T17:30+08:00, 2019-01-20T09:30:00Z or 2019-01-20."
            )
        moments.append(moment)
    return moments


def _check_is_instant(moment: datetime, is_date: bool, has_zone: bool, named: str) -> None:
    if is_date:
        raise Invalid(f"{named} has no time of day, which a model of hours and a `mean` need.")
    if not has_zone:
        raise Invalid(
            f"{named} has no zone, which a model of hours and a `mean` need. Add Z or an offset "
            "such as +08:00, or give `timezone`."
        )
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Invalid(f"{named} was skipped or repeated when the clocks changed. Add its offset.")
