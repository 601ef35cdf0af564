"""The random forest of Yang et al. (2024): grown by scikit-learn, kept as flat arrays."""

from typing import Any

import numpy as np
from pydantic import Field

from hazegrid.errors import Invalid
from hazegrid.science import lag
from hazegrid.science.arrays import Floats
from hazegrid.science.models.base import Bands, LayerLearner, NeighbourCount, State
from hazegrid.science.models.inputs import Inputs, encoding
from hazegrid.science.samples import Places, Readings


class Forest(LayerLearner):
    """A random forest on the covariates, and optionally on coordinates and the SLV."""

    name = "rf"

    trees: int = Field(200, ge=1, le=2000)
    max_depth: int | None = Field(None, ge=1, le=1000)
    min_samples_leaf: int = Field(1, ge=1, le=1_000_000)
    max_features: float = Field(
        0.5, gt=0, le=1, description="Share of the inputs tried at each split"
    )
    max_samples: int = Field(
        50_000, ge=10, description="The most rows drawn for a tree, which bounds a version's size"
    )
    coordinates: bool = Field(False, description="Add longitude and latitude to the inputs")
    slv: bool = Field(False, description="Add the spatial lag value to the inputs")
    k: NeighbourCount = lag.DEFAULT_K

    @property
    def uses_readings(self) -> bool:
        return self.slv

    @property
    def _inputs(self) -> Inputs:
        return Inputs(self.coordinates, self.k if self.slv else None)

    def check_covariates(self, count: int) -> None:
        if not (count or self.coordinates or self.slv):
            raise Invalid(
                "The forest has no inputs. Name `covariates`, or set `params.slv` or "
                "`params.coordinates`."
            )

    def fit(self, rows: Readings, readings: Readings, seed: int) -> State:
        # Imported here so that serving a forest needs no scikit-learn.
        from sklearn.ensemble import RandomForestRegressor

        known = encoding(rows)
        inputs = self._inputs.matrix(known, rows, readings)
        usable = np.isfinite(inputs).all(axis=1)
        forest = RandomForestRegressor(
            self.trees,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            max_samples=self.max_samples if usable.sum() > self.max_samples else None,
            random_state=seed,
        )
        return {"encoding": known, **flatten(forest.fit(inputs[usable], rows.pm25[usable]))}

    def predict(self, state: State, places: Places, readings: Readings) -> Bands:
        return {"pm25": traverse(state, self._inputs.matrix(state["encoding"], places, readings))}


def traverse(state: State, inputs: Floats) -> Floats:
    """A flattened forest's estimates; NaN where an input is."""
    from hazegrid.science.models.traversal import mean_of_trees

    # scikit-learn compares inputs as float32.
    arrays = (state[name] for name in ("roots", "feature", "right", "number"))
    mean = mean_of_trees(np.ascontiguousarray(inputs, np.float32), *arrays)
    return np.where(np.isfinite(inputs).all(axis=1), mean, np.nan)


def flatten(forest: Any) -> State:
    """All trees' nodes in depth-first order, so that a node's left child is the next node.

    `feature` is negative at a leaf, and `number` is a split's threshold or a leaf's value.
    """
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    return {
        "roots": roots.astype(np.int64),
        "feature": np.concatenate([tree.feature.astype(np.int16) for tree in trees]),
        "right": np.concatenate([tree.children_right.astype(np.int32) for tree in trees]),
        "number": np.concatenate(
            [np.where(tree.feature < 0, tree.value[:, 0, 0], tree.threshold) for tree in trees]
        ),
    }
