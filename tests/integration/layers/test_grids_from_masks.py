"""A grid needs only a mask and a cell size."""

import numpy as np
import pytest
import shapely

from hazegrid.science.geo.grid import Grid, covered
from tests import world
from tests.harness import KEY, geojson, refused
from tests.in_process import command

FIJI = {"a": shapely.box(177.05, -19, 180, -16), "b": shapely.box(-180, -18, -178.35, -16.5)}


def cells_of(grid):
    return Grid.covering(grid["crs"], grid["bounds"], grid["resolution"])


def km2_under(grid, shapes):
    cells = cells_of(grid)
    index, share = covered(shapely.union_all([cells.to_cells(s) for s in shapes]), cells.whole)
    return cells.areas_km2().ravel()[index] @ share


def km2_of(shapes):
    """Boxes on a sphere, which is within 0.5% of the ellipsoid."""
    west, south, east, north = np.radians(shapely.bounds(list(shapes))).T
    return 6371**2 * (east - west) @ (np.sin(north) - np.sin(south))


@pytest.mark.parametrize("size", [0.4, "0.4", "0.4°", "0.4 degrees"])
def test_in_degrees_the_bounds_are_whole_cells_around_the_mask(loaded, size):
    grid = loaded.post("/v1/grids", name="g", mask="halves", resolution=size)
    assert (grid["crs"], grid["bounds"]) == ("EPSG:4326", [100.8, 30.8, 109.2, 39.2])
    assert (grid["width"], grid["height"]) == (21, 21)
    again = loaded.http.post("/v1/grids", json={"name": "g", "mask": "halves", "resolution": 0.4})
    assert again.status_code == 200


def test_in_km_every_cell_has_that_area_and_a_map_covers_the_mask(loaded, name):
    grid = loaded.post("/v1/grids", name="g", mask="halves", resolution_km=20)
    assert loaded.post("/v1/grids", name="g", mask="halves", resolution="20 km") == grid
    assert cells_of(grid).areas_km2() == pytest.approx(400, rel=1e-3)
    loaded.train(name, kind="idw", periods=["2015"], validation=[], calibrate=False)
    made = loaded.post("/v1/maps", model=name, period="2015", grid="g")["id"]
    total = loaded.get(f"/v1/maps/{made}/exceedance", threshold=0)["total"]
    assert total["coverage"] == pytest.approx(1)
    assert total["area_km2"] == pytest.approx(km2_of([shapely.box(101, 31, 109, 39)]), rel=5e-3)
    lon, lat = (each[20, 20] for each in cells_of(grid).centres())
    assert world.truth(lon, lat) == pytest.approx(loaded.point(name, lon, lat, "2015")["pm25"], 0.3)


@pytest.mark.parametrize(
    ("shapes", "fields", "bounds"),
    [
        (FIJI, {"resolution": 0.1}, [177, -19, 181.7, -16]),
        (FIJI, {"resolution_km": 10}, None),
        (FIJI, {"resolution_km": 10, "crs": "EPSG:32760"}, None),
        ({"a": shapely.box(-75, 40, -73, 41)}, {"resolution_km": 5, "crs": "EPSG:2263"}, None),
        (
            {"a": shapely.box(-10, 35, 30, 70)},
            {"resolution": 1, "crs": "EPSG:4258"},
            [-10, 35, 30, 70],
        ),
        ({"a": shapely.box(-180, -60, 180, 85)}, {"resolution": 2}, [-180, -60, 180, 86]),
        ({"a": shapely.box(-180, -60, 180, 85)}, {"resolution": 7}, None),
        ({"a": shapely.box(-180, -60, 180, 85)}, {"resolution_km": 200}, None),
    ],
)
def test_the_grid_holds_all_of_any_mask(service, shapes, fields, bounds):
    service.upload("/v1/regions", geojson(**shapes), set="mask")
    grid = service.post("/v1/grids", name="g", mask="mask", **fields)
    assert grid["bounds"] == (bounds or grid["bounds"])
    assert grid["width"] < 200
    assert km2_under(grid, shapes.values()) == pytest.approx(km2_of(shapes.values()), rel=0.015)
    if km := fields.get("resolution_km"):
        assert cells_of(grid).middle_cell.areas_km2() == pytest.approx(km**2, rel=0.01)


def test_bounds_in_degrees_go_with_a_size_in_km(loaded):
    grid = loaded.post("/v1/grids", name="g", bounds=[104, 34, 106, 36], resolution_km=10)
    # 185 km along its southern side, and 222 from south to north, around a corner of cells.
    assert (grid["width"], grid["height"]) == (20, 24)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"mask": "halves"}, "cell size once"),
        ({"mask": "halves", "resolution": "1km", "resolution_km": 1}, "cell size once"),
        ({"resolution": 1}, "Give a `mask`, or `bounds`"),
        ({"mask": "halves", "resolution": 1000}, "For km, give `resolution_km`"),
        ({"mask": "halves", "resolution_km": 1e-300}, "more than the limit"),
        ({"mask": "halves", "resolution_km": 1, "crs": "EPSG:4326"}, "in degrees"),
        ({"mask": "halves", "resolution": "1°", "crs": "EPSG:3857"}, "not in degrees"),
        ({"mask": "halves", "resolution": "3 miles"}, "resolution"),
    ],
)
def test_a_grid_that_is_not_clear_is_refused(loaded, fields, cause):
    with refused(422, cause):
        loaded.post("/v1/grids", name="g", **fields)


def test_the_command_and_a_data_set_file_define_the_same_grid(loaded, tmp_path):
    (file := tmp_path / "grid.toml").write_text(
        '[[grids]]\nname = "a"\nmask = "halves"\nresolution_km = 50\n'
    )
    for arguments in (["load", file], ["grid", "b", "--mask", "halves", "--resolution", "50km"]):
        done = command(*arguments, home=loaded.home, admin_key=KEY)
        assert done.returncode == 0, done.stderr
    assert loaded.get("/v1/grids/a") | {"name": "b"} == loaded.get("/v1/grids/b")
    assert done.stdout.startswith("b: 16 × 19 cells in +proj=laea")
