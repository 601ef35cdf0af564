import numpy as np
import pytest
from affine import Affine

from hazegrid.science.geo.crs import WGS84
from hazegrid.science.geo.grid import Grid
from hazegrid.science.geo.sampling import Raster
from hazegrid.science.inputs.covariates import Variable, covariate
from hazegrid.science.inputs.sources import resolve
from hazegrid.science.time.periods import Period

CLIMATOLOGY = [f"month-{month:02}" for month in range(1, 13)]


def months(last):
    return [f"2015-{month:02}" for month in range(1, last + 1)]


@pytest.mark.parametrize(
    ("layers", "period", "origin", "used"),
    [
        (["2015", *months(12), "timeless"], "2015", "period", ["2015"]),
        ([*months(10), "timeless"], "2015", "period", months(10)),
        ([*months(9), "timeless"], "2015", "timeless", ["timeless"]),  # 273 of 365 days
        (
            ["2015-winter", "2015-summer", "2015-spring", "2015-03"],
            "2015",
            "period",
            ["2015-spring", "2015-summer", "2015-winter"],
        ),
        (["2015", "2015-spring", *CLIMATOLOGY], "2015-03", "season", ["2015-spring"]),
        (["2015", *CLIMATOLOGY], "2015-03-14", "year", ["2015"]),
        (["2014", "timeless", *CLIMATOLOGY], "2015-spring", "climatology", CLIMATOLOGY[2:5]),
        (["2014", "timeless"], "2015", "timeless", ["timeless"]),
    ],
)
def test_the_finest_source_serves(layers, period, origin, used):
    source = resolve(dict.fromkeys(layers, "hash"), Period.parse(period))
    assert (source.origin, list(source.layers)) == (origin, used)


def test_another_years_layer_never_serves():
    assert resolve({"2014": "hash"}, Period.parse("2015")) is None
    assert resolve({"2015": "hash"}, Period.parse("2015-winter", december_before=True)) is None


def value(layers, period, **variable):
    def open_raster(text):
        return Raster.of(Grid(WGS84, Affine(1, 0, 0, 0, -1, 1), 1, 1), np.array([[float(text)]]))

    source = resolve({name: str(cell) for name, cell in layers.items()}, Period.parse(period))
    middle = np.array([0.5])
    return covariate(Variable(name="x", **variable), source, open_raster, middle, middle).item()


WINTER = {"2015-01": 10, "2015-02": 40, "2015-12": 10}


@pytest.mark.parametrize(
    ("aggregate", "expected"), [("mean", (620 + 1120) / 90), ("sum", 60), ("max", 40)]
)
def test_aggregates(aggregate, expected):
    assert value(WINTER, "2015-winter", aggregate=aggregate) == pytest.approx(expected)


def test_classes_aggregate_to_the_commonest():
    assert value(WINTER, "2015-winter", kind="categorical") == 10


def test_a_sum_is_in_proportion_to_the_days():
    assert value({"2015": 365}, "2015-02", aggregate="sum") == pytest.approx(28)
    days = {f"2015-04-{day:02}": 2 for day in range(1, 25)}
    assert value(days, "2015-04", aggregate="sum") == pytest.approx(60)


def test_a_place_with_values_for_too_few_days_has_no_covariate():
    assert np.isnan(value(WINTER | {"2015-01": np.nan}, "2015-winter"))
