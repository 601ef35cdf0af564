"""A rule's limit for one version: which estimates are above it, and which are near."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.standards.indexes import INDEXES, Rule
from hazegrid.science.time.periods import Period
from hazegrid.store.alert_rules import Condition
from hazegrid.store.models.manifest import Manifest

NEAR_CONCENTRATION, NEAR_PROBABILITY = 0.9, 2 / 3
"""From these shares of the limit up, the air is near it."""


@dataclass(frozen=True)
class Limit:
    condition: Condition
    manifest: Manifest
    period: Period
    """The period whose edition of the index applies."""

    def check(self) -> None:
        """Refuse a condition that the version cannot answer."""
        within, horizon = self.condition.within or 0, self.manifest.horizon or 0
        if within > horizon:
            raise Invalid(
                f"The rule looks {within} {self.period.length}s ahead, and "
                f"{self.manifest.reference} forecasts {horizon or 'none'}. Train it with a "
                f"`horizon` of {within}, or change `within`."
            )
        self.manifest.micrograms_per(self.condition.unit)
        if not (rule := self.index_rule):
            return
        if np.isinf(self.micrograms):
            raise Invalid(f"The {rule.basis} never reaches {self.condition.category}.")
        average = rule.scale.average
        if within and average.periods > 1 and average.weights == "equal":
            raise Invalid(
                f"The index is of the {average.name}, and the forecast of one hour does not tell "
                "its probability. Use a model of days, or a `threshold` for the hour."
            )

    @cached_property
    def index_rule(self) -> Rule | None:
        index = self.condition.index
        return INDEXES[index].rule_for(self.manifest.pollutant, self.period) if index else None

    @cached_property
    def lowest_index(self) -> int:
        assert self.condition.index
        categories = INDEXES[self.condition.index].categories
        return next(each.lowest for each in categories if each.name == self.condition.category)

    @cached_property
    def micrograms(self) -> float:
        """The threshold in µg/m³, or the steady concentration at which the category begins."""
        if not (rule := self.index_rule):
            per_unit = self.manifest.micrograms_per(self.condition.unit)
            return (self.condition.threshold or 0) * per_unit

        def reaches(value: float) -> bool:
            steady = np.full((rule.periods, 1), value)
            return bool(np.nan_to_num(rule.values(steady, self.manifest)[0]) >= self.lowest_index)

        low, high = 0.0, float(POLLUTANTS[self.manifest.pollutant].valid_range[1])
        # Some scales end before the highest concentration, so look for any that reaches.
        high = next(filter(reaches, np.geomspace(1, high, 60)), np.inf)
        while np.isfinite(high) and high - low > 1e-4:
            middle = (low + high) / 2
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return float(high)

    def index_of(self, concentrations: Floats) -> Floats:
        """Return the index at each point, from µg/m³ as (periods, points), the newest first."""
        assert self.index_rule
        return self.index_rule.values_now(concentrations, self.manifest)
