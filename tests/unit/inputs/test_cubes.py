"""Cubes give what their layers give one at a time, whatever happens to their files."""

import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from affine import Affine

from hazegrid.errors import Damaged
from hazegrid.science.geo.cubes import CubeSampler
from hazegrid.science.geo.grid import Grid
from hazegrid.science.geo.sampling import sample
from hazegrid.science.inputs import sources
from hazegrid.science.inputs.columns import CovariateReader, Covariates, TrainedLayers
from hazegrid.science.inputs.covariates import Variable, covariate
from hazegrid.science.inputs.needs import Needs
from hazegrid.science.inputs.samples import Places
from hazegrid.science.time.periods import Period, expand
from hazegrid.settings import Settings
from hazegrid.store.files import cubes, rasters
from hazegrid.store.files.file_store import FileStore, file_digest
from tests.damage import HARMS

SMALL = Grid("EPSG:4326", Affine(1, 0, 100, 0, -1, 40), 10, 12)
GRIDS = {
    "six tiles": Grid("EPSG:4326", Affine(0.02, 0, 100, 0, -0.02, 40), 300, 520),
    "whole tiles": Grid("EPSG:4326", Affine(0.02, 0, 100, 0, -0.02, 40), 256, 512),
    "the globe": Grid("EPSG:4326", Affine(1, 0, 105, 0, -1, 90), 180, 360),
    "projected": Grid("EPSG:3857", Affine(50_000, 0, 11.2e6, 0, -50_000, 4.8e6), 20, 20),
}
RANDOM = np.random.default_rng(0)
# The first is where four tiles meet, and some are outside.
LON = np.append(105.12, RANDOM.uniform(99, 113, 300))
LAT = np.append(34.88, RANDOM.uniform(29, 41, 300))
POOLED = Needs(readings=True, all_periods=True, allows_missing_covariates=True, radii_km=(50,))


@pytest.fixture
def store(tmp_path):
    return cubes.LayerFiles(FileStore(str(tmp_path / "files"), Settings(cache=tmp_path / "cache")))


@pytest.fixture
def add(store, tmp_path):
    """Store a layer of random values, a third of them missing, and return its hash."""
    random = np.random.default_rng(1)

    def add(grid=SMALL, dtype="float32", whole_numbers=False):
        cells = random.normal(2, 2, (grid.height, grid.width)).round(0 if whole_numbers else 12)
        cells[random.random(cells.shape) < 1 / 3] = np.nan
        with rasters.writing(path := tmp_path / "layer.tif", grid, dtype=dtype) as draft:
            draft.write(grid.whole, cells)
        store.store.write_file(rasters.key(raster := file_digest(path)), path)
        return raster

    return add


def from_cubes(store, layers, nearest=False, wait=True):
    sampler = CubeSampler(LON, LAT, wait)
    by_layer = {
        layer: values
        for cube in store.cubes(layers)
        for layer, values in zip(cube.layers, sampler(cube, nearest).T, strict=True)
    }
    return np.array([by_layer[layer] for layer in layers])


def one_by_one(store, layers, nearest=False):
    return np.array([sample(store(layer), LON, LAT, nearest=nearest) for layer in layers])


def copies(tmp_path):
    return sorted((tmp_path / "cache/copies").iterdir())


@pytest.mark.parametrize("nearest", [False, True])
def test_layers_on_any_grids_give_exactly_their_values(store, add, nearest):
    kinds = [(grid, dtype) for dtype in ("float32", "float64") for grid in GRIDS.values()]
    layers = tuple(add(*kind) for kind in kinds * 2)
    expected = one_by_one(store, layers, nearest)
    assert 0.2 < np.isfinite(expected).mean() < 0.8
    for wait in (True, False):  # as they are made, and from their files
        np.testing.assert_array_equal(from_cubes(store, layers, nearest, wait), expected)


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


def shift(path):
    """Every record is whole, but in the place of another."""
    path.write_bytes(np.roll(np.fromfile(path, np.uint8), 16).tobytes())


def invert_signs(path):
    content = np.fromfile(path, np.uint8)
    content[3::16] ^= 128
    content[7::16] ^= 128
    path.write_bytes(content.tobytes())


@pytest.mark.parametrize("harm", [*HARMS, zero, shift, invert_signs])
def test_a_damaged_cube_is_made_again(store, add, tmp_path, harm):
    layers = add(), add(), add()
    expected = from_cubes(store, layers)
    sound = {path: path.read_bytes() for path in copies(tmp_path)}
    for path in sound:
        harm(path)
    cubes._cubes.cache_clear()
    with pytest.raises(BlockingIOError):
        from_cubes(store, layers, wait=False)
    np.testing.assert_array_equal(from_cubes(store, layers), expected)
    assert {path: path.read_bytes() for path in copies(tmp_path)} == sound


def test_the_file_of_another_cube_is_not_served(store, add, tmp_path):
    layers = add(), add()
    from_cubes(store, layers), from_cubes(store, layers[::-1])
    shutil.copy(*(path for path in copies(tmp_path) if path.suffix))
    for each in (layers, layers[::-1]):
        np.testing.assert_array_equal(from_cubes(store, each), one_by_one(store, each))


def test_no_cube_is_made_from_a_damaged_layer(store, add):
    layers = add(), add()
    zero(store.store.path(rasters.key(layers[1])))
    with pytest.raises(Damaged, match=layers[1]):
        from_cubes(store, layers)


def test_a_new_process_opens_no_layer(store, add, tmp_path):
    expected = from_cubes(store, layers := (add(), add(GRIDS["projected"])))
    cubes._cubes.cache_clear()
    shutil.rmtree(tmp_path / "files")
    np.testing.assert_array_equal(from_cubes(store, layers, wait=False), expected)


def test_a_cache_that_cannot_be_written_changes_no_value(store, add, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    layers = add(), add()
    np.testing.assert_array_equal(from_cubes(store, layers), one_by_one(store, layers))


def test_old_cubes_go_when_the_cache_is_full(store, add, tmp_path):
    store = cubes.LayerFiles(
        FileStore(store.store.root, Settings(cache=tmp_path / "cache", copies_gb=4000e-9))
    )
    for _ in range(6):
        from_cubes(store, (add(), add()))
        for path in copies(tmp_path):
            os.utime(path, (time.time() - 60,) * 2)
    assert 2000 < sum(path.stat().st_size for path in copies(tmp_path)) < 7000


VARIABLES = [
    Variable(name="aod", transform="log"),
    Variable(name="height"),
    Variable(name="rain", aggregate="sum", transform="log1p"),
    Variable(name="snow", kind="categorical"),
]


def resolved(catalogue, periods):
    return {
        period.ordinal: {
            name: sources.resolve(layers, period) or sources.NO_LAYER
            for name, layers in catalogue.items()
        }
        for period in periods
    }


def catalogue_of(add, labels):
    """Some periods have no layer, a coarser one, or one on another grid."""
    grids = [SMALL] * 6 + [GRIDS["projected"]]
    return {
        "aod": {label: add(grids[n % 7]) for n, label in enumerate(labels) if n % 9 != 4},
        "height": {"timeless": add()},
        "rain": {label: add() for label in (*labels[:20], "2019-01", "2019-02")},
        "snow": {label: add(whole_numbers=True) for label in (*labels[:14], "timeless")},
    }


@pytest.mark.parametrize(
    ("layers", "asked"),
    [
        ("2019-01-01..2019-02-20", "2019-01-01..2019-02-25"),
        ("2019-01-01..2019-02-20", "2019-01-03..2019-01-12"),
        ("2019-01-01T00Z..2019-01-02T20Z", "2019-01-01T00Z..2019-01-03T01Z"),
        ("2019-01-01..2019-01-03", "2019-01-01T00Z..2019-01-03T01Z"),
        ("2019-01-01..2019-02-28", "2019-01..2019-02"),
        ("2019-01..2019-12", "2019-01..2019-12"),
    ],
)
def test_a_pooled_models_covariates_are_those_of_its_layers(store, add, layers, asked):
    catalogue = catalogue_of(add, [str(period) for period in expand([layers])])
    given = resolved(catalogue, expand([asked]))
    periods = np.array(list(given))
    trained = TrainedLayers({each: given[each] for n, each in enumerate(periods) if n % 5 != 3})
    given[periods[1]] = given[periods[1]] | {"aod": given[periods[0]]["aod"]}  # it was replaced
    covariates = Covariates(VARIABLES, given, store, POOLED, trained=trained)
    ours = CovariateReader(covariates)
    plain = CovariateReader(replace(covariates, open_raster=lambda raster: store(raster)))
    assert {"aod", "rain"} <= covariates.varying

    def check(ask):
        expected = ask(plain)
        assert np.isfinite(expected).any()
        np.testing.assert_allclose(ask(ours), expected, rtol=1e-12)

    mixed = np.resize([*periods[::-1], periods[-1] + 500], len(LON))
    check(lambda reader: reader.varying(LON, LAT, periods[::-1].tolist()))
    check(lambda reader: reader.added_to(Places(LON, LAT, mixed, 0 * mixed, LON)).covariates)
    for count in (1, 9, 40):
        for period in (mixed[:count], periods[0]):
            check(lambda r, n=count, p=period: r.places(LON[:n], LAT[:n], p).covariates)


@pytest.mark.parametrize(
    "fields", [{}, {"aggregate": "sum"}, {"aggregate": "max"}, {"kind": "categorical"}]
)
def test_a_season_of_daily_layers_gives_its_aggregate(store, add, fields):
    season, some = Period.parse("2019-summer"), [add(whole_numbers=True) for _ in range(40)]
    days = expand(["2019-06-01..2019-08-31"])
    source = sources.resolve({str(day): some[n // 2 % 40] for n, day in enumerate(days)}, season)
    variable = Variable(name="x", **fields)
    expected = covariate(variable, source, lambda raster: store(raster), LON, LAT)
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(covariate(variable, source, store, LON, LAT), expected)


def test_a_new_day_leaves_the_trained_days_cubes_as_they_are(store, add, tmp_path):
    days = expand(["2019-01-01..2019-02-10"])
    given = resolved({"aod": {str(day): add() for day in days}}, days)
    trained = TrainedLayers(dict(list(given.items())[:-1]))

    def series(layers):
        covariates = Covariates(VARIABLES[:1], layers, store, POOLED, trained=trained)
        CovariateReader(covariates).varying(LON, LAT, list(layers))
        return {path: path.stat().st_size for path in copies(tmp_path) if path.suffix}

    before, after = series(trained), series(given)
    assert [size for path, size in after.items() if path not in before] == [SMALL.whole.size * 8]


def test_the_quick_way_to_write_a_small_layer_gives_the_same_file(tmp_path, monkeypatch):
    grid = replace(SMALL, height=300, width=600)  # which has overviews
    cells = np.random.default_rng(0).random((grid.height, grid.width))

    def written():
        with rasters.writing(path := tmp_path / "layer.tif", grid) as draft:
            draft.write(grid.whole, cells)
        return file_digest(path)

    quick = written()
    monkeypatch.setattr(rasters, "_SMALL_CELLS", 0)
    assert written() == quick
