"""Rasters of kinds that are easy to misread: units, codes for no value, and what is replaced."""

import numpy as np
import pytest
from affine import Affine

from tests.harness import geotiff, refused
from tests.imports import zipped
from tests.raster_files import FAULTS, LON_LAT, netcdf, passed_over, series, uniform, value

MICROGRAMS, UTC, DAY = {"unit": "ug m-3"}, {"timezone": "UTC"}, {"period": "2024-01-01"}
BEIJING, SICHUAN = (116.1, 39.9), (101, 31)


def days(*values, month="2024-01"):
    return {f"{month}-{day:02}": each for day, each in enumerate(values, start=1) if each}


@pytest.mark.parametrize(
    ("name", "fields", "place", "right"),
    [
        ("merra_rain.nc", {"unit": "mm/day"} | UTC, BEIJING, {"2019-01-01": 8.64}),
        ("merra_rain.nc", {"unit": "mm"} | UTC, BEIJING, {"2019-01-01": 8.64}),
        ("merra_rain.nc", {"aggregate": "sum"} | UTC, BEIJING, {"2019-01-01": 8.64}),
        ("geopotential.nc", {"unit": "m"} | DAY, BEIJING, days(1000)),
        (
            "era5_land_3_hourly.nc",
            {"unit": "mm"} | UTC,
            BEIJING,
            {"2023-12-31": 24} | days(*[24] * 4),
        ),
        ("cams_lead.nc", MICROGRAMS, SICHUAN, days(None, 10, 20, 30)),
        ("cams_several_leads.nc", MICROGRAMS | UTC, BEIJING, days(3.5, 3.5, 3.5)),
        ("goes.nc", DAY, (-98.732, 32.803), days(0.25)),
        ("era5_download.zip", {"source": "t2m"}, SICHUAN, {f"2020-0{n}": 280 for n in (1, 2, 3)}),
        (
            "era5_download.zip",
            {"source": "tp", "unit": "mm"},
            SICHUAN,
            {"2020-01": 62, "2020-02": 58, "2020-03": 62},
        ),
        ("cams_europe.nc", UTC, SICHUAN, days(10, 30)),
        ("cmaq.nc", {}, (-97, 40), days(8, 8, month="2019-01")),
        ("wrf.nc", {}, (-97, 40), {"2019-01-01": 800}),
        ("tropomi.nc", DAY, (100.05, 30.05), days(1.5)),
    ],
)
def test_a_files_values(service, name, fields, place, right):
    periods = service.layer("x", FAULTS / name, **fields)["periods"]
    assert {each: value(service, each, *place) for each in periods} == pytest.approx(right, 1e-5)


def test_grib_in_kilograms(service):
    layer = service.layer("pm25", FAULTS / "pm25.grb2", **MICROGRAMS, **DAY)
    assert (layer["min"], layer["source_unit"]) == (pytest.approx(20), "kg m-3")


def test_one_hours_rain_is_not_a_months(service):
    for fields in ({"unit": "mm"}, {}):
        with refused(422, "a few hours at most"):
            service.layer("x", FAULTS / "era5_one_hour_a_month.nc", **fields)


def test_unsigned_numbers(service):
    assert service.layer("x", FAULTS / "unsigned.nc")["valid_cells"] == 8
    rows = [value(service, None, 101, lat) for lat in (32, 31, 30)]
    assert rows == pytest.approx([0.25, 3.95, 0.25])


def test_nodata_adds_to_the_files_own(service):
    layer = service.layer("x", FAULTS / "two_nodata.tif", nodata=0)
    assert (layer["valid_cells"], layer["mean"]) == (5, 40)
    two = geotiff([[1, -999, -9999]])
    with refused(422, "holds -9999,"):
        service.layer("x", two, nodata=-999)
    assert service.layer("y", two, nodata=[-999, -9999])["valid_cells"] == 1


def test_an_undeclared_fill_is_refused_until_it_is_given(service):
    with refused(422, "holds 65535.*`nodata`"):
        service.layer("x", FAULTS / "undeclared_fill.tif", scale=0.1)
    layer = service.layer("x", FAULTS / "undeclared_fill.tif", scale=0.1, nodata=65535)
    assert layer["mean"] == pytest.approx(40.5)


@pytest.mark.parametrize(
    ("code", "dtype"),
    [(255, "uint8"), (32767, "int16"), (-28672, "int16"), (-9999.9, "float32"), (1e20, "float32")],
)
def test_usual_fills_do_not_get_through(service, code, dtype):
    content = geotiff([[7, code]], dtype=dtype, scale=0.001, nodata=3)
    with refused(422, "looks like a code"):
        service.layer("x", content)
    assert service.layer("x", content, nodata=code)["valid_cells"] == 1
    assert service.layer("x", content, check_values=False)["valid_cells"] == 2


def test_a_fill_code_among_similar_values_is_real(service):
    assert service.layer("x", geotiff([[200, 255]], dtype="uint8"))["max"] == 255
    assert service.layer("x", geotiff([[-999, -950]]))["min"] == -999


def test_netcdf_declares_what_is_missing_in_several_ways(service):
    def cells(stored, **about):
        content = netcdf(LON_LAT | {"v": (("lat", "lon"), stored, about)})
        return service.layer("x", content)["valid_cells"]

    assert cells(np.array([[1, 2], [3, -9999.9]], "f4"), missing_value=-9999.9) == 3
    assert cells(np.array([[1, 2], [3, 9.969209968386869e36]], "f4")) == 3
    packed = np.array([[1, 200], [3000, 6000]], "i2")
    assert cells(packed, scale_factor=0.001, valid_range=np.array([0, 5000], "i2")) == 3
    assert cells(packed, scale_factor=0.001, valid_range=np.array([0.1, 5.0])) == 2


@pytest.mark.parametrize(
    ("variable", "stored", "unit", "what"),
    [
        ("x", 288, "degC", "temperature"),
        ("t2m", 15, "K", "temperature"),
        ("pressure", 101_325, "hPa", "pressure"),
        ("cams_pm25", 2e-8, "ug m-3", "particulate matter"),
        ("aod", 250, None, "optical depth"),
        ("ndvi", 7800, "1", "vegetation"),
        ("elevation", 39_000, "m", "elevation"),
    ],
)
def test_impossible_values_stop_the_import(service, variable, stored, unit, what):
    fields = {"unit": unit} if unit else {}
    with refused(422, f"which no .*{what}.* can"):
        service.layer(variable, geotiff([[stored]]), **fields)
    assert service.get("/v1/layers")["items"] == []
    service.layer(variable, geotiff([[stored]]), check_values=False, **fields)
    service.layer(f"{variable}_anomaly", geotiff([[stored]]), **fields)


@pytest.mark.parametrize("grid", [{"size": 0.1}, {"size": 1}, {"size": 0.01, "west": 5e5}])
def test_a_footprint_of_centimetres_or_of_degrees_read_as_metres(service, grid):
    with refused(422, "cells only .* m wide"):
        service.layer("x", geotiff([[1, 2]], crs="EPSG:3857", **grid))


def test_a_files_unit_is_never_renamed(service):
    def content(unit):
        return netcdf(LON_LAT | {"v": (("lat", "lon"), uniform(5), {"units": unit})})

    with refused(422, "'smoots' is not a unit that Hazegrid knows"):
        service.layer("x", content("smoots"), unit="m")
    with refused(422, "kg kg-1, which cannot be converted to ppb"):
        service.layer("x", content("kg kg-1"), unit="ppb")
    with refused(422, "Give `source_unit`: the unit of the scaled values"):
        service.layer("x", content("m"), unit="mm", scale=1000)
    assert service.layer("x", content("m"), unit="mm", scale=1000, source_unit="mm")["max"] == 5000
    assert service.layer("x", content("smoots"))["unit"] == "smoots"
    assert service.layer("x", content("brightness, 8 bits"), unit="1")["max"] == 5


def test_a_zip_of_several_variables(service):
    with refused(422, "different variables. Give `source` as one of: t2m, tp"):
        service.layer("x", FAULTS / "era5_download.zip")
    with refused(422, "no variable 'u10'. Give `source` as one of: tp, t2m"):
        service.layer("x", FAULTS / "era5_download.zip", source="u10")
    layer = service.layer("x", FAULTS / "era5_download.zip", source="t2m", period="2020-02")
    assert passed_over(layer) == {"files without the variable": 1, "periods outside `period`": 2}
    assert "stepType-avgad.nc" in layer["message"]


def test_files_for_the_same_cells_do_not_hide_each_other(service):
    months = zipped({"jan.tif": geotiff([[1]]), "feb.tif": geotiff([[2]]), "notes.txt": "x"})
    with refused(422, "different values for the same cells"):
        service.layer("x", months)
    assert passed_over(service.layer("x", months, mosaic=True)) == {"files that are no rasters": 1}


def test_a_dry_run_and_a_result_say_what_changes(service):
    service.layer("x", series("v", [1, 2], [0, 24]))
    for dry_run in (True, False):
        assert value(service, "2024-01-02") == 2
        layer = service.layer("x", series("v", [1, 5, 6], [0, 24, 48]), dry_run=dry_run)
        assert [layer[key] for key in ("inserted", "updated", "unchanged")] == [1, 1, 1]
        assert layer["replaced"] == ["2024-01-02"]
        assert layer["message"].endswith("1 new, 1 changed, 1 unchanged. Replaced: 2024-01-02.")
    tile = service.layer("x", geotiff([[7], [7]], west=102), period="2024-01-01")
    assert (tile["updated"], tile["replaced"], tile["width"]) == (1, [], 3)


def test_a_layer_without_new_values_does_not_take_a_new_unit(service):
    service.layer("x", series("v", [1, 2], [0, 24], units="m"))
    with refused(409, "no new values for its layers 2024-01-02"):
        service.layer("x", series("v", [1, np.nan], [0, 24], units="m"), unit="km")


def test_tiles_whose_cell_width_differs(service):
    """As in the Copernicus DEM, where cells are centred on whole degrees and widen at 50° N."""
    south = geotiff([[1, 2, 3, 4, 5, 6]] * 2, transform=Affine(1 / 6, 0, 10 - 1 / 12, 0, -0.5, 50))
    north = geotiff([[10, 20, 30, 40]] * 2, transform=Affine(1 / 4, 0, 10 - 1 / 8, 0, -0.5, 51))
    for uploads in ([[north, south]], [south, north], [north, south]):
        for upload in uploads:
            layer = service.layer("x", upload)
        assert (layer["resolution"], layer["replaced"]) == ([pytest.approx(1 / 6), 0.5], [])
        places = (10, 50.75), (10.5, 50.75), (10.5, 49.25)
        assert [value(service, None, *place) for place in places] == pytest.approx([10, 30, 4])
        service.delete("/v1/layers/x")
    with refused(422, "not a tile"):
        service.layer("x", [north, south], unit="count")


def test_merra_2s_pm25_is_a_weighted_sum(service):
    service.layer("dust", geotiff([[1e-8, 2e-8]]), unit="kg m-3", period="2024")
    service.layer("sulphate", geotiff([[8, np.nan]]), unit="ug m-3", period="2024")
    request = {"method": "weighted_sum", "variable": "x", "weights": {"dust": 1, "sulphate": 1.375}}
    layer = service.post("/v1/layers/derived", **request, unit="ug m-3")
    assert (layer["valid_cells"], value(service, "2024")) == (1, pytest.approx(21))
    assert service.post("/v1/layers/derived", **request)["unit"] == "ug m-3"
    service.layer("sulphate", geotiff([[8, 8]]), unit="ppb", period="2024")
    with refused(422, "cannot be converted"):
        service.post("/v1/layers/derived", **request)


def test_an_ascii_grid_holds_only_its_numbers(service):
    header = b"NCOLS 2\r\nNROWS 2\r\nXLLCORNER 100\r\nYLLCORNER 38\r\nCELLSIZE 1\r\n"
    assert service.layer("x", header + b"1.5 nan\r\n2e1 2.5", crs="EPSG:4326")["mean"] == 8
    for cells, cause in (
        (b"1 NA\n2 3", "'NA', which is not a number"),
        (b"1 2 3\n4 5", "5 values"),
    ):
        with refused(422, cause):
            service.layer("x", header + cells, crs="EPSG:4326")
