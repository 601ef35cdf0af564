"""A version of days, bound to a month, a season or a year: the mean of the days' estimators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hazegrid.science.fitting.means import MeanModel
from hazegrid.science.time.periods import Period
from hazegrid.workflows.catalogue.network import Network
from hazegrid.workflows.runtime.fields import digest
from hazegrid.workflows.serving.estimator import Estimator, Span, spans


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanEstimator(Estimator):
    """Its `network` has each station's mean over the days that have readings."""

    days: tuple[Span, ...]

    @classmethod
    def of(cls, period: Period, days: Sequence[Estimator], period_trained: bool) -> "MeanEstimator":
        """Return the mean of those of the period's days that have an estimator."""
        sources = {ordinal: layers for day in days for ordinal, layers in day.sources.items()}
        measured = (day.network.of([day.period]).table for day in days if not day.gap)
        return cls(
            days[0].version,
            period,
            period_trained,
            "current" if any(day.which_readings == "current" for day in days) else "trained",
            Network(pl.concat([days[0].network.table.clear(), *measured])).averaged(period),
            sources | {period.ordinal: next(iter(sources.values()))},
            days[0].open_raster,
            # Apart, since all months can then share the one model of the trained days.
            days=tuple(
                span
                for trained in (True, False)
                for span in spans((day for day in days if day.period_trained == trained), len(days))
            ),
        )

    @property
    def each_day(self) -> list[Estimator]:
        return [each for span in self.days for each in span.estimators]

    @property
    def days_used(self) -> int:
        return len(self.each_day)

    @property
    def stations_used(self) -> int:
        if not self.version.kind.needs.readings:
            return super().stations_used
        return self.network.reporting.get(self.period.ordinal, 0)

    @property
    def left_out(self) -> Counter[str]:
        return sum((each.left_out for each in self.each_day), Counter())

    @property
    def depends_on_readings(self) -> bool:
        return True

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(each.nbytes for each in self.each_day)

    @cached_property
    def readings_digest(self) -> str:
        return digest([(str(each.period), each.readings_digest) for each in self.each_day])

    def span_with(self, *later: Estimator) -> Span:
        """Return its span. Means share the models of their days, and never a span."""
        assert not later
        return _MeanSpan((self,))


@dataclass(frozen=True, eq=False)
class _MeanSpan(Span):
    estimators: tuple[MeanEstimator]

    @property
    def prepared(self) -> MeanModel:
        (mean,) = self.estimators
        has_extremes = not self.version.kind.needs.lead and any(
            each.network.unconfirmed.height for each in mean.each_day
        )
        return MeanModel(
            [(span.cached_model, span.ordinals) for span in mean.days],
            len(mean.period.days),
            self.version.errors_in(mean.period),
            self.version.model.mean_errors,
            frozenset([mean.period.ordinal] * has_extremes),
        )
