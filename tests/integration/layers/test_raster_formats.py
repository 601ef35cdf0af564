import netCDF4
import numpy as np
import pytest

from tests.harness import geotiff, refused
from tests.imports import zipped


def sample(service, lon=100.5, lat=39.5, **query):
    return service.get("/v1/layers/x/sample", lon=lon, lat=lat, **query)["value"]


@pytest.fixture
def netcdf(tmp_path):
    def write(
        values,
        hours=None,
        name="t",
        lon=(100.5, 101.5),
        dtype="f4",
        dimensions=("lat", "lon"),
        **attributes,
    ):
        """`values` are as stored: one a step, or one a cell."""
        with netCDF4.Dataset(path := tmp_path / "file.nc", "w", format="NETCDF3_CLASSIC") as data:
            axes = {"lat": (39.5, 38.5), "lon": lon} | ({} if hours is None else {"time": hours})
            for axis, centres in axes.items():
                data.createDimension(axis, len(centres))
                data.createVariable(axis, "f8", (axis,))[:] = centres
            if hours is not None:
                data["time"].units, dimensions = "hours since 2015-01-01", ("time", *dimensions)
                values = np.reshape(values, (-1, 1, 1))
            variable = data.createVariable(name, dtype, dimensions)
            variable[:] = np.broadcast_to(values, variable.shape)
            variable.setncatts(attributes)
        return path.read_bytes()

    return write


def test_each_packed_file_is_decoded_by_its_own_factors(service, netcdf):
    service.layer("x", netcdf(100, dtype="i2", scale_factor=0.1, add_offset=5.0), period="2015")
    service.layer("x", netcdf(100, dtype="i2", scale_factor=0.01, add_offset=2.0), period="2016")
    assert [sample(service, period=year) for year in (2015, 2016)] == pytest.approx([15, 3])


def test_a_second_unit_is_converted(service, netcdf):
    service.layer("x", netcdf(300, units="K"), period="2015")
    service.layer("x", netcdf(10, units="degrees_Celsius"), period="2016")
    service.layer("x", geotiff([[50]]), period="2017", unit="degF")
    service.layer("x", netcdf(280, units="degC"), period="2018", source_unit="K")
    assert [sample(service, period=year) for year in range(2015, 2019)] == pytest.approx(
        [300, 283.15, 283.15, 280]
    )
    with refused(409, "unit K, not Pa"):
        service.layer("x", netcdf(10, units="Pa"), period="2019")
    with refused(422, "source_unit"):
        service.layer("other", netcdf(10, units="Pa"), unit="K")


def test_longitude_first_and_across_the_antimeridian(service, netcdf):
    service.layer("x", netcdf([[1, 2], [3, 4]], lon=(179.5, -179.5), dimensions=("lon", "lat")))
    assert [sample(service, lon) for lon in (179.5, 180, -179.5, 0)] == [1, 2, 3, None]


def test_hours_roll_up_by_local_day_across_files(service, netcdf):
    files = [
        netcdf(np.arange(start, start + 24), hours=range(start, start + 24)) for start in (0, 24)
    ]
    with refused(422, "Give `timezone`"):
        service.layer("x", files)
    found = service.layer("x", files, timezone="Asia/Shanghai")
    assert (found["periods"], found["empty"]) == (["2015-01-02"], ["2015-01-01", "2015-01-03"])
    assert sample(service) == np.arange(16, 40).mean()


def test_hourly_era5_rain_falls_in_the_hour_before_its_stamp(service, netcdf):
    rain = netcdf([0.5] + [0.001] * 24, hours=range(25), name="tp", units="m")
    service.layer("x", rain, timezone="UTC", unit="mm")
    assert sample(service, period="2015-01-01") == pytest.approx(24)


def test_bands_as_a_climatology_or_a_range(service):
    bands = np.arange(1, 13).reshape(12, 1, 1)
    service.layer("x", geotiff(bands), climatology=True)
    assert sample(service, period="2031-spring") == pytest.approx(4)
    service.layer("x", geotiff(bands[:2] * 10), period="2014..2015")
    assert sample(service, period="2015") == 20
    for fields, cause in (
        ({"climatology": True}, "has 2"),
        ({"period": "2014..2016"}, "3 periods"),
    ):
        with refused(422, cause):
            service.layer("x", geotiff(bands[:2]), **fields)


def test_faulty_netcdf(service, netcdf):
    for content, cause in (
        (netcdf([1, 2], hours=(0, 24 * 16)), "16 days apart"),
        (netcdf(1, lon=(100, 101, 105)), "not evenly spaced"),
        (netcdf(np.ones(90), hours=np.arange(90) * 24)[:-900], "cut short"),
    ):
        with refused(422, cause):
            service.layer("x", content)


def test_a_refused_or_dry_import_leaves_no_file(service, netcdf):
    before = set((service.home / "files").glob("rasters/*"))
    with refused(422, "nodata"):
        service.layer("x", netcdf([1.234, -9999], hours=(0, 24)))
    assert service.layer("x", geotiff([[7.89]]), dry_run=True)["max"] == pytest.approx(7.89)
    assert set((service.home / "files").glob("rasters/*")) <= before
    assert service.get("/v1/layers")["items"] == []


def test_further_tiles_join_a_layer_and_a_whole_one_replaces_it(service):
    def both():
        return sample(service), sample(service, 101.5)

    service.layer("x", zipped({"a.tif": geotiff([[1]]), "a.txt": "notes"}))
    service.layer("x", geotiff([[2]], west=101))
    assert both() == (1, 2)
    service.layer("x", geotiff([[3]]))
    assert both() == (3, 2)
    service.layer("x", geotiff([[4, np.nan]]))
    assert both() == (4, None)
    service.layer("x", geotiff([[5]], west=102), mosaic=False)
    assert both() == (None, None)


def test_tiles_meet_across_the_antimeridian(service):
    assert service.layer("x", [geotiff([[1]], west=179), geotiff([[3]], west=-180)])["width"] == 2
    assert sample(service, 180) == 2


def test_a_maiac_tile_is_the_mean_of_its_good_orbits(service, tmp_path):
    hdf4 = pytest.importorskip("pyhdf.SD")
    file = hdf4.SD(str(path := tmp_path / "tile.hdf"), hdf4.SDC.WRITE | hdf4.SDC.CREATE)
    structure = "UpperLeftPointMtrs=(0,2000) LowerRightMtrs=(2000,0) "
    structure += "Projection=GCTP_SNSOID ProjParams=(6371007.181,0)"
    setattr(file, "StructMetadata.0", structure)
    orbits = np.broadcast_to(np.reshape([-28672, 200, 400, 900], (4, 1, 1)), (4, 2, 2))
    depth = file.create("Optical_Depth_055", hdf4.SDC.INT16, orbits.shape)
    depth.setfillvalue(-28672)
    depth.scale_factor, depth[:] = 0.001, orbits.astype("i2")
    file.create("AOD_QA", hdf4.SDC.UINT16, orbits.shape)[:] = np.where(
        orbits == 900, 0b0011 << 8, 1
    ).astype("u2")
    file.end()
    assert service.layer("x", path, period="2015-01-01")["masked_share"] == pytest.approx(1 / 3)
    assert sample(service, 0.009, 0.009) == pytest.approx(0.3)
    service.layer("x", path, period="2015-01-01", quality=False)
    assert sample(service, 0.009, 0.009) == pytest.approx(0.5)
