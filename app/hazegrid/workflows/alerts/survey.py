"""What a rule finds at its places or regions, from the same estimates that a point gets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Bools, Floats
from hazegrid.science.time.periods import Period
from hazegrid.store.alert_rules import Condition
from hazegrid.store.alerts import Finding, Verdict
from hazegrid.store.database import Connection
from hazegrid.workflows.alerts.limit import NEAR_CONCENTRATION, NEAR_PROBABILITY, Limit
from hazegrid.workflows.alerts.targets import Target
from hazegrid.workflows.serving import standard_days
from hazegrid.workflows.serving.age import Age
from hazegrid.workflows.serving.inputs import Inputs
from hazegrid.workflows.serving.loading import Version
from hazegrid.workflows.serving.resolving import of_period, resolve

_PERIODS_JUDGED = {"hour": 3, "day": 2}
_FARTHER, _FARTHER_KM = 1.5, 5


class _Estimated(NamedTuple):
    """Each array has a number for each point, or NaN."""

    value: Floats
    probability: Floats
    nearest_km: Floats


class _Judged(NamedTuple):
    """One period's estimates at all the points, against the limit."""

    period: Period
    value: Floats
    score: Floats
    """The concentration, the index or the probability, whichever the limit is for."""
    is_above: Bools
    is_near: Bools


@dataclass(frozen=True)
class _Step:
    """What the readings up to a period give: that period's estimates, or each forecast's."""

    period: Period
    airs: list[_Judged]
    at_period: _Estimated
    is_provisional: bool


class Survey:
    """Estimates a rule's points for the newest periods, and judges one target at a time."""

    def __init__(
        self, connection: Connection, version: Version, condition: Condition, targets: list[Target]
    ) -> None:
        self._connection, self._version, self._condition = connection, version, condition
        newest = of_period(connection, version, "latest", "current").periods[0]
        self.period, self._is_provisional = newest.period, newest.is_provisional
        self._limit = Limit(condition, version.manifest, self.period)
        self._limit.check()
        self._points = np.concatenate([np.empty((0, 2)), *(each.points for each in targets)])
        ends = np.cumsum([len(each.points) for each in targets]).tolist()
        self._rows = {t.id: slice(n - len(t.points), n) for t, n in zip(targets, ends, strict=True)}
        self._nothing = _Estimated(*np.full((3, len(self._points)), np.nan))
        self._steps = list(self._ahead(condition.within) if condition.within else self._now())

    def _now(self) -> Iterator[_Step]:
        """Yield the newest few periods, since a station may send its readings late."""
        limit, rule = self._limit, self._limit.index_rule
        judged, window = _PERIODS_JUDGED.get(self.period.length, 1), rule.periods if rule else 1
        periods = [self.period.shifted(n) for n in range(2 - judged - window, 1)]
        inputs = resolve(self._connection, self._version, periods, "current")
        if rule:
            inputs = standard_days.restated(self._connection, inputs, rule) or inputs
        found = self._estimated(inputs)
        for period in periods[-judged:]:
            value = (estimated := found[period]).value
            if rule:
                values = np.array([found[each].value for each in rule.window(period)])
                score, raised = limit.index_of(values), limit.index_of(values / NEAR_CONCENTRATION)
                verdicts = score >= limit.lowest_index, raised >= limit.lowest_index
            else:
                score = value
                verdicts = value > limit.micrograms, value > NEAR_CONCENTRATION * limit.micrograms
            airs = [_Judged(period, value, score, *verdicts)]
            yield _Step(period, airs, estimated, self._is_provisional and period == self.period)

    def _ahead(self, within: int) -> Iterator[_Step]:
        connection, version, issued = self._connection, self._version, self.period
        coming = [issued.shifted(lead) for lead in range(1, within + 1)]
        inputs = resolve(connection, version, coming, "current", issued)
        if not inputs.periods:
            inputs.require_all()
        least, airs = self._condition.probability or 0, []
        for period, (value, chance, _) in self._estimated(inputs, self._limit.micrograms).items():
            if np.isfinite(value).any() and np.isnan(chance).all():
                raise Invalid(f"{version.manifest.reference} has no intervals, so no probability.")
            is_near = chance >= NEAR_PROBABILITY * least
            airs.append(_Judged(period, value, chance, chance >= least, is_near))
        now = self._estimated(resolve(connection, version, [issued], "current"))[issued]
        yield _Step(issued, sorted(airs, key=lambda a: a.period.ordinal), now, self._is_provisional)

    def _estimated(
        self, inputs: Inputs, threshold: float | None = None
    ) -> dict[Period, _Estimated]:
        """Return the estimates by period. A period that is refused has NaN everywhere."""
        december_before = self._version.manifest.december_before
        found = {Period.parse(label, december_before): self._nothing for label in inputs.refused}
        names = "value", "probability_above", "nearest_km", "sensor_km"
        tables = inputs.bands(self._points, *names, threshold=threshold)
        for period, (value, chance, station_km, sensor_km) in tables.items():
            found[period] = _Estimated(value, chance, np.fmin(station_km, sensor_km))
        return found

    def findings(self, target: Target, last_above: Finding | None = None) -> list[Finding]:
        """Return what is known of a target in the newest periods, in order.

        After it was above, a lower estimate counts only if the station there has reported too.
        """
        found = []
        for step in self._steps:
            if not (finding := self._finding(step, target)):
                continue
            if finding.verdict == "above":
                last_above = finding
            if not last_above or self._counts(step, target, last_above):
                found.append(finding)
        return found

    def _counts(self, step: _Step, target: Target, earlier: Finding) -> bool:
        """Return whether a station about as near as for an earlier finding has reported."""
        if step.period.end <= earlier.period_end:  # a correction, which closes nothing
            return True
        nearest = np.argmin(np.hypot(*(target.points - (earlier.lon, earlier.lat)).T))
        value, _, km = (each[self._rows[target.id]][nearest] for each in step.at_period)
        return bool(np.isfinite(value) and km <= _FARTHER * earlier.nearest_km + _FARTHER_KM)

    def _finding(self, step: _Step, target: Target) -> Finding | None:
        rows, count = self._rows[target.id], len(target.points)
        needed = max(math.ceil(round((self._condition.share or 1) * count, 6)), 1)
        above = [air for air in step.airs if air.is_above[rows].sum() >= needed]
        least_known = min(np.isfinite(air.score[rows]).sum() for air in step.airs)
        if not above and least_known < max(needed, count / 2):
            return None
        is_near = step.is_provisional or any(a.is_near[rows].sum() >= needed for a in step.airs)
        verdict: Verdict = "above" if above else "near" if is_near else "clear"
        air, order = _worst(above[:1] or step.airs, rows, needed)
        shown, worst = order[needed - 1], order[0]
        if not math.isfinite(km := step.at_period.nearest_km[worst]):
            return None
        manifest, condition = self._version.manifest, self._condition
        return Finding(
            period=str(step.period),
            period_end=step.period.end,
            overdue_after=Age.of(step.period).overdue_after,
            version=manifest.version,
            verdict=verdict,
            value=round(air.value[shown] / manifest.micrograms_per(condition.unit), 4),
            aqi=int(air.score[shown]) if condition.index and not condition.within else None,
            forecast_for=str(air.period) if condition.within else None,
            probability=round(air.score[shown], 4) if condition.within else None,
            lon=self._points[worst, 0],
            lat=self._points[worst, 1],
            nearest_km=round(km, 2),
        )


def _worst(airs: Sequence[_Judged], rows: slice, needed: int) -> tuple[_Judged, list[int]]:
    """Return the worst of some periods for a target, and its points in it, the worst first."""
    orders = [rows.start + np.lexsort((-air.value[rows], -air.score[rows])) for air in airs]
    air, order = max(zip(airs, orders, strict=True), key=lambda x: x[0].score[x[1][needed - 1]])
    return air, order.tolist()
