"""The area of applicability (Meyer and Pebesma 2021): where the inputs resemble the training's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from hazegrid.science.arrays import Bools, Floats
from hazegrid.science.models import inputs
from hazegrid.science.models.base import State
from hazegrid.science.samples import Places

# A covariate that seemed idle among the stations may not be so far outside their range.
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class Domain:
    state: State

    @classmethod
    def fit(
        cls, rows: Places, importance: Mapping[str, float], folds: Sequence[tuple[Bools, Bools]]
    ) -> "Domain":
        """The limit is the upper whisker of the held-out rows' distances to their training rows."""
        known = inputs.scaled_encoding(rows)
        most = max([0.0, *importance.values()])
        names = (name.partition("=")[0] for name in inputs.encoded_names(known, rows))
        weight = np.array(
            [max(importance[name] / most, _LEAST_WEIGHT) if most else 1 for name in names]
        )
        state = {"encoding": known, "weight": weight}
        position = cls(state)._position(rows)
        distances = np.concatenate(
            [
                KDTree(position[train]).query(position[held])[0]
                for train, held in folds
                if train.any()
            ]
        )
        first, third = np.quantile(distances, [0.25, 0.75])
        limit = min(third + 1.5 * (third - first), distances.max())
        return cls(
            state | {"known": np.unique(position, axis=0), "limit": np.array([limit + 1e-9])}
        )

    def _position(self, places: Places) -> Floats:
        """Without covariates, all that a model knows of a place is where it is."""
        if not places.names:
            return places.points
        return np.asarray(
            inputs.standardised(self.state["encoding"], places) * self.state["weight"]
        )

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.state["known"])

    def holds(self, places: Places) -> Bools:
        """For places with every covariate."""
        nearest = self._tree.query(
            self._position(places), distance_upper_bound=self.state["limit"].item()
        )
        return np.asarray(
            np.isfinite(nearest[0]) & ~inputs.unseen_class(self.state["encoding"], places)
        )
