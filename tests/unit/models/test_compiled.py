"""The quick ways, each against the plain one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from hazegrid.errors import Invalid
from hazegrid.science.geo.nearest import any_within
from hazegrid.science.inputs.samples import Places
from hazegrid.science.models import configure
from hazegrid.science.models.forest import trees
from hazegrid.science.models.geostatistics import far_field
from hazegrid.science.models.geostatistics.conditioning import Conditioned
from tests import samples as simulated
from tests import world


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([1, 64, 127, 128, 129, 700]), st.booleans())
def test_both_walks_equal_scikit_learn_even_on_a_threshold(seed, count, extra):
    random = np.random.default_rng(seed)
    x = random.normal(size=(300, 3)).astype(np.float32)
    kind = ExtraTreesRegressor if extra else RandomForestRegressor
    forest = kind(5, random_state=seed).fit(x, random.normal(size=300))
    # The float32 nearest to a threshold lies on either side of it.
    rows = random.choice(forest.estimators_[0].tree_.threshold, (count, 3))
    state = trees.flatten(forest)
    trees.check(state)
    expected = forest.predict(rows).tolist()
    assert (walk := trees.walker(state, 3))(rows).tolist() == expected
    assert [walk(row[None]).item() for row in rows] == expected


@pytest.mark.parametrize(("name", "value"), [("right", 0), ("right", 10**6), ("roots", -1)])
def test_a_forest_that_leads_outside_itself_is_refused(name, value):
    state = trees.flatten(RandomForestRegressor(2, random_state=0).fit(np.eye(9), range(9)))
    state[name][0] = value
    with pytest.raises(Invalid, match="malformed"):
        trees.check(state)


@given(st.integers(0, 1000), st.floats(0.05, 2))
def test_searching_along_a_walk_equals_a_tree(seed, limit):
    random = np.random.default_rng(seed)
    known, walk = random.normal(size=(40, 3)), random.normal(0, 0.1, (500, 3)).cumsum(axis=0)
    expected = KDTree(known).query(walk)[0] < limit
    assert np.array_equal(any_within(known.T.copy(), walk, limit), expected)


@pytest.mark.parametrize(
    ("shape", "nugget", "range_km", "west", "interpolated"),
    [
        ("exponential", 1, 300, 104, True),
        ("exponential", 0, 5, 179, True),
        ("gaussian", 1, 400, 104, True),
        ("gaussian", 0, 3000, 104, False),
    ],
)
def test_kriging_many_cells_equals_kriging_each(
    monkeypatch, shape, nugget, range_km, west, interpolated
):
    variogram = {"nugget": nugget, "partial_sill": 100, "range_km": range_km}
    kind = configure("kriging", {"shape": shape, "variogram": variogram})
    known = simulated.readings((world.LON + west - 104 + 180) % 360 - 180, world.LAT, world.pm25())
    lon, lat = np.mgrid[west : west + 2 : 50j, 34:36:50j].reshape(2, -1)
    cells, state = Places.at((lon + 180) % 360 - 180, lat, 0), kind.fit(known, known, 0)
    exactly, exact = [], Conditioned._exact
    monkeypatch.setattr(Conditioned, "_exact", lambda c, p: exactly.append(len(p)) or exact(c, p))
    quick = kind.estimate(state, cells, known)
    assert (sum(exactly) < len(cells) / 2) == interpolated
    monkeypatch.setattr(far_field, "FEWEST_PLACES", np.inf)
    for band, values in kind.estimate(state, cells, known).items():
        assert quick[band] == pytest.approx(values, rel=1e-7)
