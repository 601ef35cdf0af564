import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import StandardScaler

from hazegrid.science.metrics import score
from hazegrid.science.models import configure
from hazegrid.science.models.backpropagation import Network
from hazegrid.science.models.bpnn import principal_components
from hazegrid.science.samples import Places, Readings
from tests import world

PLACES, READINGS = world.samples()


def elsewhere():
    lon, lat = np.random.default_rng(5).uniform([101, 31], [109, 39], (400, 2)).T
    bare = Places.at(lon, lat, 0)
    return Places(
        lon, lat, bare.period, bare.station, world.haze(lon, lat)[:, None], np.array([False])
    )


def estimates(kind, seed=0, places=None, **params):
    model = configure(kind, params)
    state = model.fit(PLACES, READINGS.pm25, READINGS, seed)
    return model.estimate(state, places or elsewhere(), READINGS)[0]["pm25"]


@pytest.mark.parametrize(
    ("kind", "params", "least"),
    [
        ("sbpnn", {}, 0.97),
        ("sbpnn", {"optimiser": "lm", "activation": "tanh", "hidden": 3, "k": 5}, 0.97),
        ("bpnn", {}, 0.97),
        ("rf", {"coordinates": True, "slv": True}, 0.85),
        ("idw", {}, 0.6),
    ],
)
def test_recovers_a_known_field(kind, params, least):
    places = elsewhere()
    assert score(world.truth(places.lon, places.lat), estimates(kind, **params)).r2 > least


@pytest.mark.parametrize("kind", ["sbpnn", "rf"])
def test_the_seed_decides_the_result(kind):
    assert np.array_equal(estimates(kind, seed=3), estimates(kind, seed=3))
    assert not np.array_equal(estimates(kind, seed=3), estimates(kind, seed=4))


@pytest.mark.parametrize("params", [{}, {"max_depth": 4}, {"min_samples_leaf": 5}])
def test_the_forest_equals_scikit_learn(params):
    def inputs(places):
        return np.column_stack([places.covariates, places.lon, places.lat])

    def as_covariates(places):
        return Places(
            places.lon, places.lat, places.period, places.station, inputs(places), np.zeros(3, bool)
        )

    peer = RandomForestRegressor(30, max_features=0.5, random_state=7, **params)
    peer.fit(inputs(PLACES), READINGS.pm25)
    model = configure("rf", {"trees": 30, **params})
    state = model.fit(as_covariates(PLACES), READINGS.pm25, READINGS, 7)
    for places in (PLACES, elsewhere()):
        found = model.predict(state, as_covariates(places), READINGS)["pm25"]
        assert np.abs(found - peer.predict(inputs(places))).max() < 1e-9


def test_components_equal_scikit_learn():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(200, 3)) @ random.normal(size=(3, 8)) + random.normal(
        0, 0.05, (200, 8)
    )
    expected = PCA(0.98).fit_transform(StandardScaler().fit_transform(inputs))
    centre, projection = principal_components(np.column_stack([inputs, np.full(200, 0.1)]), 0.98)
    found = (inputs - centre[:8]) @ projection[:8]
    assert np.abs(found) == pytest.approx(np.abs(expected))
    assert not projection[8].any()


@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_derivatives_equal_autograd(activation):
    random = np.random.default_rng(0)
    network = Network(4, 3, activation)
    weights = network.initial(random)
    x, y = torch.tensor(random.normal(size=(9, 4))), torch.tensor(random.normal(size=9))
    jacobian = torch.autograd.functional.jacobian(lambda w: network.forward(w, x)[0], weights)
    error = network.forward(weights, x)[0] - y
    assert torch.allclose(network.jacobian(weights, x)[1], jacobian)
    assert torch.allclose(network.gradient(weights, x, y)[1], 2 * error @ jacobian / 9)


def test_a_class_is_no_number():
    codes = np.array([1.0, 2.0, 3.0])[PLACES.station % 3]
    places = Places(
        PLACES.lon, PLACES.lat, PLACES.period, PLACES.station, codes[:, None], np.array([True])
    )
    pm25 = np.where(codes == 2, 80.0, 20.0)
    model = configure("rf", {"max_depth": 1, "max_features": 1})
    state = model.fit(places, pm25, READINGS, 0)
    assert model.predict(state, places, READINGS)["pm25"] == pytest.approx(pm25)


def test_negative_estimates_are_raised_to_zero_and_counted():
    below = Readings(
        READINGS.lon, READINGS.lat, READINGS.period, READINGS.station, READINGS.pm25 - 35
    )
    model, places = configure("idw", {}), elsewhere()
    raw = model.predict({}, places, below)["pm25"]
    bands, clipped = model.estimate({}, places, below)
    assert clipped == (raw < 0).sum() > 0
    assert np.array_equal(bands["pm25"], np.maximum(raw, 0))
