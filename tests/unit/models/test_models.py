"""What every kind must do, and the particulars of the networks and the forest."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import StandardScaler

from hazegrid.science.inputs.samples import Column
from hazegrid.science.models import configure
from hazegrid.science.models.neural import descent, lstm
from hazegrid.science.models.neural.backpropagation import Perceptron
from hazegrid.science.models.neural.bpnn import principal_components
from hazegrid.science.validation.metrics import score
from tests import samples as simulated
from tests import world
from tests.harness import ROOT

READINGS, ELSEWHERE = simulated.samples(), simulated.elsewhere()
GEOSTATISTICAL = ["gwr", "kriging", "gp", "auto", "sar"]


def estimates(kind, seed=0, places=ELSEWHERE, readings=READINGS, **params):
    model = configure(kind, params)
    return model.estimate(model.fit(readings, readings, seed), places, readings)["value"]


@pytest.mark.parametrize(
    ("kind", "params", "least"),
    [
        ("sbpnn", {}, 0.97),
        ("sbpnn", {"optimiser": "lm", "activation": "tanh", "hidden": 3, "k": 5}, 0.97),
        ("bpnn", {}, 0.97),
        ("rf", {"coordinates": True, "slv": True}, 0.85),
        ("idw", {}, 0.6),
        ("gwr", {}, 0.97),
        ("gwr", {"adaptive": False, "kernel": "gaussian"}, 0.97),
        ("sar", {}, 0.8),
        ("sar", {"form": "error"}, 0.97),
        ("sar", {"form": "combined", "lagged_covariates": True}, 0.97),
        ("lstm", {"window": 1, "batch": 16}, 0.8),
        ("kriging", {}, 0.99),
        ("gp", {}, 0.99),
        ("auto", {}, 0.99),
    ],
)
def test_recovers_a_known_field(kind, params, least):
    assert score(world.truth(ELSEWHERE.lon, ELSEWHERE.lat), estimates(kind, **params)).r2 > least


@pytest.mark.parametrize(
    ("kind", "params"), [("sbpnn", {}), ("rf", {}), ("lstm", {"window": 1, "epochs": 3})]
)
def test_the_seed_decides_the_result(kind, params):
    first, again, other = (estimates(kind, seed, **params) for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("kind", GEOSTATISTICAL)
def test_a_place_has_one_answer_whatever_is_asked_with_it(kind):
    model = configure(kind, {})
    state = model.fit(READINGS, READINGS, 0)
    together = model.estimate(state, ELSEWHERE, READINGS)["value"]
    assert model.estimate(state, ELSEWHERE[7:8], READINGS)["value"] == pytest.approx(
        together[7:8], rel=1e-7
    )
    assert np.array_equal(model.estimate(state, ELSEWHERE, READINGS)["value"], together)


@pytest.mark.parametrize("kind", GEOSTATISTICAL)
def test_twin_stations_constant_covariates_and_readings_below_zero_still_fit(kind):
    lon, lat = (np.repeat(column[:30], 2) for column in (world.LON, world.LAT))
    pm25 = np.maximum(lon - 103, 0) + np.random.default_rng(0).normal(0, 0.3, 60).round()
    known = simulated.readings(lon, lat, pm25, flat=np.full(60, 0.1), step=(lon > 108) * 1.0)
    found = estimates(kind, places=replace(known, station=known.station + 100), readings=known)
    assert score(pm25, found).r2 > 0.7


@pytest.mark.parametrize("kind", [*GEOSTATISTICAL, "sbpnn"])
def test_readings_that_do_not_vary_give_that_value(kind):
    same = replace(READINGS, value=np.full(world.COUNT, 12.0))
    assert estimates(kind, readings=same) == pytest.approx(12, abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("sbpnn", {}),
        ("kriging", {}),
        ("gp", {}),
        ("sar", {"form": "combined"}),
        ("sar", {"form": "error"}),
    ],
)
def test_a_station_is_estimated_without_its_own_reading(kind, params):
    model = configure(kind, params)
    state = model.fit(READINGS, READINGS, 0)
    changed = replace(READINGS, value=READINGS.value + 50 * (READINGS.station == 5))
    before, after = (
        model.estimate(state, READINGS, known)["value"] for known in (READINGS, changed)
    )
    assert after[5] == pytest.approx(before[5], rel=1e-7)
    assert np.abs(after - before).max() > 0.01


@pytest.mark.parametrize("params", [{}, {"max_depth": 4}, {"min_samples_leaf": 5}])
def test_the_forest_equals_scikit_learn(params):
    def widened(places):
        covariates = np.column_stack([places.covariates, places.lon, places.lat])
        return replace(places, covariates=covariates, columns=tuple(map(Column, "abc")))

    rows = widened(READINGS)
    peer = RandomForestRegressor(30, max_features=0.5, random_state=7, **params)
    peer.fit(rows.covariates, rows.value)
    model = configure("rf", {"trees": 30, **params})
    state = model.fit(rows, rows, 7)
    for places in (rows, widened(ELSEWHERE)):
        assert (
            np.abs(
                model.estimate(state, places, rows)["value"] - peer.predict(places.covariates)
            ).max()
            < 1e-9
        )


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
    network = Perceptron(4, 3, activation)
    weights = network.initial(random)
    x, y = torch.tensor(random.normal(0, 4, (1100, 4))), torch.tensor(random.normal(size=1100))
    jacobian = torch.autograd.functional.jacobian(lambda w: network.forward(w, x)[0], weights)
    error = network.forward(weights, x)[0] - y
    assert torch.allclose(network.jacobian(weights, x)[1], jacobian)
    arrays = (
        np.ascontiguousarray(each, np.float32) for each in (weights.numpy(), x.T.numpy(), y.numpy())
    )
    gradient = np.ones(len(weights), np.float32)
    loss = descent.loss(*arrays, activation == "logistic", gradient)
    assert loss == pytest.approx(error.square().mean().item(), rel=1e-5)
    assert gradient == pytest.approx((2 * error @ jacobian / len(y)).numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("params", "rows", "batch", "epochs"),
    [
        ({}, 1000, 72, 25),
        ({}, 5600, 100, 25),
        ({}, 36_000, 192, 8),
        ({}, 4_000_000, 192, 1),
        ({"batch": 72, "epochs": 50}, 36_000, 72, 50),
    ],
)
def test_an_lstm_takes_no_more_steps_for_more_rows_unless_asked(params, rows, batch, epochs):
    assert configure("lstm", params).schedule(rows) == (batch, epochs)


def test_the_served_lstm_equals_torch():
    torch.manual_seed(0)
    cell, head = torch.nn.LSTM(4, 5, batch_first=True), torch.nn.Linear(5, 1)
    names = "input", "recurrent", "input_bias", "recurrent_bias", "output", "output_bias"
    weights = [weight.detach().numpy() for weight in (*cell.parameters(), *head.parameters())]
    windows = torch.randn(7, 3, 4)
    expected = head(cell(windows)[0][:, -1])[:, 0].detach().numpy()
    assert lstm.run(dict(zip(names, weights, strict=True)), windows.numpy()) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("params", "answerable"),
    [({}, [2, 3, 7]), ({"lead": 1}, [3]), ({"window": 2}, [1, 2, 3, 6, 7])],
)
def test_a_window_never_spans_a_gap(params, answerable):
    assert configure("lstm", params).needs.answerable([0, 1, 2, 3, 5, 6, 7]) == answerable


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("rf", {"max_depth": 1, "max_features": 1}),
        ("sar", {"form": "ols"}),
        ("kriging", {}),
        ("gwr", {}),
    ],
)
def test_a_class_is_no_number(kind, params):
    codes = np.array([1.0, 2.0, 3.0])[READINGS.station % 3]
    rows = simulated.readings(world.LON, world.LAT, np.where(codes == 2, 80, 20), cover=codes)
    rows = replace(rows, columns=(Column("cover", categorical=True),))
    assert estimates(kind, places=rows, readings=rows, **params) == pytest.approx(rows.value)


def test_negative_estimates_are_raised_to_zero_and_counted():
    below, model = replace(READINGS, value=READINGS.value - 35), configure("idw", {})
    predictor = model.prepare({}, below, [0])
    raw, (bands, clipped) = predictor.predict(ELSEWHERE)["value"], predictor.estimate(ELSEWHERE)
    assert np.array_equal(clipped, raw < 0)
    assert clipped.any()
    assert np.array_equal(bands["value"], np.maximum(raw, 0))


def test_the_kind_in_the_manual_works_as_written():
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/contributing.md").read_text(), re.S
    )
    exec(code, module := {"__name__": __name__})
    kind = module["Offset"]()
    found = kind.estimate(kind.fit(READINGS, READINGS, 0), ELSEWHERE, READINGS)["value"]
    assert score(world.truth(ELSEWHERE.lon, ELSEWHERE.lat), found).r2 > 0.6
