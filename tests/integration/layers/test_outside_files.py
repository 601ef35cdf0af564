"""An upload cannot make the service read another file, or an address."""

import io
import json
import socket
import sqlite3
import struct
from contextlib import closing

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio

from hazegrid.errors import Invalid
from hazegrid.store.files.file_store import FileStore
from tests.harness import geotiff, refused
from tests.imports import zipped
from tests.integration.layers.test_shape_formats import geoparquet, kml, shapefile, write
from tests.raster_files import passed_over


@pytest.fixture
def listener():
    """An address of our own, which must never be called."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/x"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def secret(tmp_path):
    (path := tmp_path / "secret.tif").write_bytes(geotiff(np.full((2, 2), 77)))
    return path


def test_a_virtual_raster_is_no_raster(service, secret, listener):
    for source in (secret, f"/vsicurl/{listener}"):
        band = f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
        band = f"<VRTRasterBand>{band}</VRTRasterBand>"
        text = f'<VRTDataset rasterXSize="2" rasterYSize="2">{band}</VRTDataset>'
        with refused(422, "not a GeoTIFF"):
            service.layer("x", text.encode())
    with refused(422, "corrupt"):
        service.layer("x", b"II*\0" + text.encode())


def test_a_tiffs_overview_file_is_not_followed(service, listener):
    with (
        rasterio.MemoryFile(geotiff(np.ones((600, 600)), size=0.01)) as source,
        source.open() as old,
        rasterio.open(buffer := io.BytesIO(), "w", **old.profile) as new,
    ):
        new.write(old.read())
        new.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=f"/vsicurl/{listener}")
    assert service.layer("x", buffer.getvalue())["max"] == 1


@pytest.mark.parametrize("way", ["storage", "link", "virtual"])
def test_netcdf_that_keeps_its_values_elsewhere(service, tmp_path, secret, way):
    with h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["x"] = np.full((2, 2), 77.0)
    with netCDF4.Dataset(path := tmp_path / "upload.nc", "w") as data:
        for axis in ("lat", "lon"):
            data.createDimension(axis, 2)
            data.createVariable(axis, "f8", (axis,))[:] = [1, 2]
        data.createVariable("own", "f8", ("lat", "lon"))[:] = 1
    assert service.layer("x", path)["max"] == 1
    with h5py.File(path, "a") as file:
        group = file.create_group("deep")
        if way == "storage":
            group.create_dataset("x", (2, 2), "u1", external=[(secret, 0, 4)])
        elif way == "link":
            group["x"] = h5py.ExternalLink(other, "x")
        else:
            (layout := h5py.VirtualLayout((2, 2), "f8"))[:] = h5py.VirtualSource(other, "x", (2, 2))
            group.create_virtual_dataset("x", layout)
    with refused(422, "refers to other files"):
        service.layer("x", path)


def test_hdf4_that_keeps_its_values_elsewhere(service, tmp_path):
    hdf4 = pytest.importorskip("pyhdf.SD")
    file = hdf4.SD(str(path := tmp_path / "tile.hdf"), hdf4.SDC.WRITE | hdf4.SDC.CREATE)
    depth = file.create("Optical_Depth_055", hdf4.SDC.INT16, (2, 2))
    depth.setexternalfile(str(tmp_path / "values"))
    depth[:] = np.ones((2, 2), "i2")
    file.end()
    with refused(422, "refers to other files"):
        service.layer("x", path)
    with refused(422, "corrupt"):
        service.layer("x", b"\x0e\x03\x13\x01" + struct.pack(">HI", 0, 4))


def test_a_crs_cannot_name_a_file_or_an_address(service, secret, listener):
    point = {"type": "Point", "coordinates": [1, 1]}
    for crs in (f"+proj=longlat +ellps=GRS80 +nadgrids={secret}", f"+init={secret}:1", listener):
        with refused(422, "refers to a file"):
            service.post("/v1/grids", name="x", crs=crs, bounds=[0, 0, 1, 1], resolution=1)
        with refused(422, "refers to a file"):
            service.layer("x", geotiff([[1]]), crs=crs)
        document = point | {"crs": {"type": "name", "properties": {"name": crs}}}
        with refused(422, "refers to a file"):
            service.upload("/v1/features", json.dumps(document).encode(), set="x")
    usual = {
        "crs": {
            "type": "name",
            "properties": {"name": "http://www.opengis.net/def/crs/OGC/1.3/CRS84"},
        }
    }
    assert (
        service.upload("/v1/features", json.dumps(point | usual).encode(), set="x")["features"] == 1
    )
    mercator = "+proj=merc +a=6378137 +b=6378137 +units=m +nadgrids=@null +no_defs"
    assert (
        service.post("/v1/grids", name="x", crs=mercator, bounds=[0, 0, 9, 9], resolution=1)[
            "width"
        ]
        == 9
    )


def test_names_cannot_leave_the_store(service, tmp_path):
    outside = tmp_path / "outside.tif"
    service.layer(
        "x", zipped({str(outside): geotiff([[1]]), f"{'../' * 12}{outside}": geotiff([[1]])})
    )
    assert not outside.exists()
    for name in ("%2E%2E", "..%2F..%2Fx", ".hidden"):
        answer = service.http.post(
            f"/v1/models/{name}/versions", json={"kind": "idw", "periods": ["2015"]}
        )
        assert answer.status_code in (404, 422)
    for key in ("../x", "/etc/x", "a/../../x", "a//b", "a/*"):
        with pytest.raises(Invalid, match="cannot name a stored file"):
            FileStore(str(tmp_path)).remove(key)


def test_shapes_cannot_come_from_another_file_or_an_address(service, tmp_path, listener):
    other = write(tmp_path / "other.gpkg")
    for source in (other, f"/vsicurl/{listener}"):
        layer = f"<OGRVRTLayer name='other'><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>"
        virtual = f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"
        for content in (virtual.encode(), zipped({"a.shp": virtual, "a.kml": virtual})):
            with refused(422, "not GeoJSON"):
                service.upload("/v1/regions", content, set="s")
        link = f"<NetworkLink><name>n</name><Link><href>{source}</href></Link></NetworkLink>"
        result = service.upload("/v1/regions", kml(virtual + link), set="s")
        assert (result["regions"], passed_over(result)) == (2, {"links and images": 1})
    entity = f"<!DOCTYPE kml [<!ENTITY e SYSTEM '{listener}'>]><kml><name>&e;</name></kml>"
    with refused(422, "KML cannot be read"):
        service.upload("/v1/regions", entity.encode(), set="s")
    crs = f"+proj=longlat +ellps=GRS80 +nadgrids={other}"
    for content in (zipped(shapefile(tmp_path) | {"data/AREAS.PRJ": crs}), geoparquet(crs=crs)):
        with refused(422, "refers to a file"):
            service.upload("/v1/regions", content, set="s")


def test_a_geopackages_queries_are_not_run(service, tmp_path):
    def altered(script):
        with closing(sqlite3.connect(write(path := tmp_path / "a.gpkg", layer="a"))) as database:
            database.executescript(script)
        content = path.read_bytes()
        path.unlink()
        return content

    view = "CREATE VIEW v AS SELECT * FROM a; INSERT INTO gpkg_contents (table_name, data_type) "
    result = service.upload("/v1/regions", altered(view + "VALUES ('v', 'features')"), set="s")
    assert passed_over(result) == {"views": 1}
    table = f"CREATE VIRTUAL TABLE t USING VirtualOGR(''{tmp_path / 'other.csv'}'')"
    for script in (
        "PRAGMA writable_schema = ON; "
        f"INSERT INTO sqlite_master VALUES ('table', 't', 't', 0, '{table}')",
        "ALTER TABLE a ADD COLUMN c AS (upper(name))",
    ):
        with refused(422, "is computed, or refers to other files"):
            service.upload("/v1/regions", altered(script), set="s")
