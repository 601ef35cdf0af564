import numpy as np
import pytest
from affine import Affine

from tests.harness import geotiff, refused, until


def sample(service, lon=100.5, lat=39.5, **query):
    return service.get("/v1/layers/x/sample", lon=lon, lat=lat, **query)


def test_nodata_is_masked_before_scaling(service):
    service.layer(
        "x", geotiff([[100, 255]], dtype="uint8", nodata=255, scale=0.004, offset=-0.08), unit="1"
    )
    assert sample(service)["value"] == pytest.approx(0.32)
    for lon, reason in ((101.5, "nodata"), (99.99, "outside")):
        assert sample(service, lon)["value"] is None
        assert reason in sample(service, lon)["reason"]


def test_a_transform_is_for_models_alone(service):
    service.layer("x", geotiff([[50]]), unit="km-2", transform="log1p")
    assert (sample(service)["value"], sample(service)["unit"]) == (50, "km-2")


def test_a_raster_that_runs_south_to_north(service):
    service.layer("x", geotiff([[1], [2]], transform=Affine(1, 0, 100, 0, 1, 38)))
    assert sample(service)["value"] == 2


def test_periods_resolve_and_a_new_upload_replaces(service):
    for period, value in (("timeless", 1), ("month-03", 2), ("2015", 3), ("2015", 4)):
        service.layer("x", geotiff([[value]]), period=period)
    assert [sample(service, period=p)["value"] for p in ("2016", "2016-03", "2015-03")] == [1, 2, 4]
    assert len(service.get("/v1/layers/x")["layers"]) == 3
    service.delete("/v1/layers/x", period="timeless")
    assert "No layer of x serves 2016" in sample(service, period="2016")["reason"]
    service.delete("/v1/layers/x")
    until(lambda: not list((service.home / "files/rasters").iterdir()))
    with refused(404, "no variable"):
        sample(service)


def test_tiles_make_one_layer_without_a_seam(service):
    layer = service.layer(
        "x", [geotiff([[30]], west=101, north=39), geotiff([[10]], north=39), geotiff([[5]])]
    )
    assert (layer["footprint"], layer["valid_cells"]) == ([100, 38, 102, 40], 3)
    assert sample(service, 101, 38.5)["value"] == 20
    with refused(422, "not a tile"):
        service.layer("x", [geotiff([[1]]), geotiff([[1]], west=101.3)])


NOISE = geotiff(np.random.default_rng(0).normal(size=(200, 200)), size=0.01)
VRT = b'<VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand band="1"/></VRTDataset>'


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (b"station_id,lon,lat", {}, "not a GeoTIFF"),
        (VRT, {}, "not a GeoTIFF"),
        (NOISE[:60_000], {}, "corrupt"),
        (geotiff([[1]], crs=None), {}, "no CRS"),
        (geotiff([[1]], west=500_000, north=4e6, size=30), {}, "not in degrees"),
        (geotiff([[[1]], [[2]]]), {}, "2 bands.*source"),
        (geotiff([[1, -9999]]), {}, "-9999.*nodata"),
        (geotiff([[np.nan]]), {}, "no cell"),
        (geotiff([[1.5]]), {"kind": "categorical"}, "whole numbers"),
        (geotiff([[1]]), {"period": "2015-monsoon"}, "not a period"),
        (geotiff([[1]]), {"units": "m"}, "units: Unknown field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_raster_changes_nothing(service, content, fields, cause):
    service.layer("x", geotiff([[7]]))
    with refused(422, cause):
        service.layer("x", content, **fields)
    assert sample(service)["value"] == 7
    until(lambda: not list((service.home / "files/uploads").iterdir()))


def test_what_a_file_lacks_can_be_given(service):
    service.layer(
        "x", geotiff([[[1, 1]], [[2, -9999]]], crs=None), source=2, crs="EPSG:4326", nodata=-9999
    )
    assert sample(service, 101)["value"] == 2


def test_a_variable_has_one_unit(service):
    service.layer("x", geotiff([[7]]), period="2015", unit="K")
    with refused(409, "unit K"):
        service.layer("x", geotiff([[7]]), period="2016", unit="furlong")
