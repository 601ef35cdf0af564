"""Where the cells of models' and satellites' files lie."""

import math

import numpy as np
import pytest

from tests.harness import refused
from tests.raster_files import FAULTS, netcdf, passed_over, uniform, value

CELLS = np.arange(12, dtype="f4").reshape(3, 4)
RADIUS = 6_370_000
CMAQ = {"GDTYP": 2, "P_ALP": 33, "P_BET": 45, "P_GAM": -97, "XCENT": -97, "YCENT": 40}
CMAQ |= {"XORIG": 1.2e6, "YORIG": -6e5, "XCELL": 12e3, "YCELL": 12e3, "TSTEP": 10000}
WRF = {"MAP_PROJ": 1, "TRUELAT1": 33, "TRUELAT2": 45, "STAND_LON": -97, "MOAD_CEN_LAT": 40}
WRF |= {"DX": 12e3, "DY": 12e3}


def lambert(x, y):
    """Longitude and latitude on the cone of 33° and 45° N, by Snyder's formulas for a sphere."""
    first, second, origin = (np.tan(np.radians(45 + lat / 2)) for lat in (33, 45, 40))
    n = np.log(np.cos(np.radians(33)) / np.cos(np.radians(45))) / np.log(second / first)
    scale = RADIUS * np.cos(np.radians(33)) * first**n / n
    south = scale / origin**n - y
    lat = 2 * np.degrees(np.arctan((scale / np.hypot(x, south)) ** (1 / n))) - 90
    return -97 + np.degrees(np.arctan2(x, south)) / n, lat


LON, LAT = lambert(*np.meshgrid(1.206e6 + 12e3 * np.arange(4), -5.94e5 + 12e3 * np.arange(3)))


def cells(service, period):
    return [value(service, period, *place) for place in zip(LON.flat, LAT.flat, strict=True)]


def cmaq(day, **attributes):
    """A day's run, which ends with the next day's first step. It has two levels."""
    flags = [[[2019000 + day + hour // 24, hour % 24 * 10000]] for hour in range(25)]
    stored = np.broadcast_to([CELLS + 100 * day, -CELLS], (25, 2, 3, 4))
    variables = {
        "TFLAG": (("TSTEP", "VAR", "DATE-TIME"), np.array(flags, "i4"), {}),
        "O3": (("TSTEP", "LAY", "ROW", "COL"), stored / 1000, {"units": "ppmV            "}),
    }
    return netcdf(variables, **CMAQ | attributes)


def test_cmaq(service):
    layer = service.layer("x", [cmaq(1), cmaq(2)], unit="ppb", level=1, timezone="UTC")
    assert (layer["periods"], layer["empty"]) == (["2019-01-01", "2019-01-02"], ["2019-01-03"])
    assert cells(service, "2019-01-02") == pytest.approx(CELLS.ravel() + 200, abs=1e-3)
    with refused(422, "2 values of LAY. Give `level` as one of: 1, 2"):
        service.layer("x", cmaq(1))
    with refused(422, "cut out"):
        service.layer("x", cmaq(1, NCOLS=459), level=1)


def test_cmaq_on_a_polar_grid(service):
    polar = {"GDTYP": 6, "P_ALP": 1, "P_BET": 45, "P_GAM": -98, "XCENT": -98, "YCENT": 90}
    service.layer("x", cmaq(1, **polar, XORIG=-6e3, YORIG=-5.006e6), level=1, timezone="UTC")
    lat = 90 - 2 * math.degrees(math.atan(5e6 / RADIUS / (1 + math.sin(math.radians(45)))))
    assert value(service, "2019-01-01", -98, lat) == pytest.approx(0.1)


def wrf(name, maps, centre, with_mesh=True, **about):
    dims = "Time", "south_north", "west_east"
    stamps = [f"2019-01-{1 + n // 4:02}_{n % 4 * 6:02}:00:00" for n in range(len(maps))]
    variables = {"Times": (("Time", "DateStrLen"), np.array(list(map(list, stamps)), "S1"), {})}
    for key, mesh in {"XLONG": LON, "XLAT": LAT}.items() if with_mesh else ():
        variables[key] = dims, np.array([mesh] * len(maps), "f4"), {}
    lon, lat = lambert(*centre)
    about_run = {"CEN_LON": lon, "CEN_LAT": lat, "SIMULATION_START_DATE": "2019-01-01_00:00:00"}
    return netcdf(variables | {name: (dims, maps, about)}, **WRF, **about_run)


@pytest.mark.parametrize(
    ("centre", "with_mesh"),
    [((1.224e6, -5.82e5), False), ((1.224e6, -5.82e5), True), ((0, 0), True)],
    ids=["attributes", "both", "cut out"],
)
def test_a_wrf_nest(service, centre, with_mesh):
    service.layer("x", wrf("PBLH", [CELLS] * 4, centre, with_mesh), timezone="UTC")
    assert cells(service, "2019-01-01") == pytest.approx(CELLS.ravel(), abs=1e-3)


def test_wrfs_rain_adds_up_from_the_start_of_the_run(service):
    content = wrf("RAINNC", uniform([0, 1, 2, 3, 4, 4, 4, 9, 11], (3, 4)), (0, 0), units="mm")
    layer = service.layer("x", content, unit="mm", timezone="UTC")
    assert [cells(service, day)[0] for day in layer["periods"]] == pytest.approx([4, 7])


def test_one_wrf_step_says_that_it_is_an_instant(service):
    assert "One instant, 2019-01-01 00:00 UTC" in service.layer("x", FAULTS / "wrf.nc")["message"]


def test_a_curved_grid_without_a_projection(service):
    mesh = {"XLON": (("j", "i"), LON, {"units": "degrees_east"}), "latitude": (("j", "i"), LAT, {})}
    service.layer("x", netcdf(mesh | {"v": (("j", "i"), CELLS, {})}))
    assert cells(service, None) == pytest.approx(CELLS.ravel(), abs=1)


def test_axes_in_other_units(service):
    cone = {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": [33, 45]}
    cone |= {"longitude_of_central_meridian": -97, "latitude_of_projection_origin": 40}

    def content(unit, metres):
        return netcdf(
            {
                "x": (("x",), (1.206e6 + 12e3 * np.arange(4)) / metres, {"units": unit}),
                "y": (("y",), (-5.94e5 + 12e3 * np.arange(3)) / metres, {"units": unit}),
                "cone": ((), 0, cone | {"earth_radius": RADIUS}),
                "v": (("y", "x"), CELLS, {"grid_mapping": "cone"}),
            }
        )

    for unit, metres in (("kilometres", 1000), ("feet", 0.3048), ("100 km", 1e5)):
        service.layer("x", content(unit, metres))
        assert cells(service, None) == pytest.approx(CELLS.ravel(), abs=1e-3)
    with refused(422, "x is in 'rad', which does not suit"):
        service.layer("x", content("rad", 1))


def goes(minute, stored, flags):
    """Its first pixel is the worked example of the GOES-R Product User's Guide."""
    projection = {"grid_mapping_name": "geostationary", "perspective_point_height": 35786023.0}
    projection |= {"semi_major_axis": 6378137.0, "semi_minor_axis": 6356752.31414}
    projection |= {"longitude_of_projection_origin": -75.0, "sweep_angle_axis": "x"}
    about = {"grid_mapping": "projection", "coordinates": "t y x", "ancillary_variables": "DQF"}
    return netcdf(
        {
            "x": (("x",), -0.024052 + 5.6e-5 * np.arange(2), {"units": "rad"}),
            "y": (("y",), 0.095340 - 5.6e-5 * np.arange(2), {"units": "rad"}),
            "t": ((), 60.0 * minute, {"units": "seconds since 2024-06-01 23:00:00"}),
            "projection": ((), 0, projection | {"latitude_of_projection_origin": 0.0}),
            "AOD": (("y", "x"), np.array([[stored, 1], [1, 1]], "f4"), about),
            "DQF": (("y", "x"), np.array([[flags, 0], [0, 0]], "i1"), {}),
        }
    )


def test_goes_scans_are_averaged_over_the_local_day(service):
    layer = service.layer("x", [goes(0, 0.2, 0), goes(50, 3, 2), goes(70, 0.4, 0)])
    assert (layer["periods"], layer["masked_share"]) == (["2024-06-01"], pytest.approx(1 / 12))
    assert value(service, None, -84.690932, 33.846162) == pytest.approx(0.3, abs=1e-3)


def test_a_tropomi_orbit(service):
    dims = "time", "scanline", "ground_pixel"
    lon, lat = np.meshgrid(179.9 + 0.1 * np.arange(4), 30 + 0.1 * np.arange(3))
    quality = np.where(CELLS == 0, 75, 100).astype("u1")
    variables = {
        "PRODUCT/time": (("time",), [0], {"units": "seconds since 2024-06-01"}),
        "PRODUCT/delta_time": (dims[:2], [[0, 1, 2]], {"units": "milliseconds since 2024-06-01"}),
        "PRODUCT/longitude": (dims, [(lon + 180) % 360 - 180], {}),
        "PRODUCT/latitude": (dims, [lat], {}),
        "PRODUCT/qa_value": (dims, [quality], {"scale_factor": np.float32(0.01)}),
        "PRODUCT/no2": (dims, [CELLS * 1e-5], {"units": "mol m-2"}),
        "PRODUCT/SUPPORT_DATA/cloud": (dims, [CELLS], {}),
    }
    times = {
        "time_coverage_start": "2024-06-01T01:00:00Z",
        "time_coverage_end": "2024-06-01T02:00:00Z",
    }
    layer = service.layer("x", netcdf(variables, **times), source="PRODUCT/no2", unit="umol/m2")
    assert (layer["period"], layer["pixels"]) == ("2024-05-31", 11)
    assert passed_over(layer) == {"other variables": 2}
    assert [value(service, None, *place) for place in ((179.9, 30), (-179.8, 30.2))] == [
        None,
        pytest.approx(110),
    ]
    assert service.layer("y", netcdf(variables, **times), source="cloud")["max"] == 11
