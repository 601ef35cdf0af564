"""A version's hits, misses and false alarms, above a given limit or the usual ones."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from hazegrid.science import standards
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import Quantity
from hazegrid.science.time.periods import Period
from hazegrid.science.validation.contingency import Contingency, contingency
from hazegrid.workflows.serving.questions import Limit


class AboveLimit(Contingency):
    threshold: float = Field(description="In µg/m³")
    idw: Contingency | None = Field(description="The same for the baseline, where it is known")


def thresholds(asked: Limit, quantity: Quantity, period: Period) -> Sequence[float]:
    """Return the limit that is asked for, or else the usual ones for such a period."""
    limit = asked.limit_for(period, quantity)
    return standards.usual_limits(period.length, quantity) if limit is None else [limit]


def above_limits(
    limits: Sequence[float], observed: Floats, predicted: Floats, idw: Floats | None
) -> list[AboveLimit]:
    """Score the estimates at each limit, and the baseline on the rows that have one."""
    idw = None if idw is None else np.where(np.isnan(predicted), np.nan, idw)
    return [
        AboveLimit(
            **dict(contingency(observed, predicted, limit)),
            threshold=limit,
            idw=None if idw is None else contingency(observed, idw, limit),
        )
        for limit in limits
    ]
