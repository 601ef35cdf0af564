"""Regions and features from Shapefile, GeoPackage, KML and GeoParquet."""

import gzip
import io
import json

import numpy as np
import polars as pl
import pyogrio.raw
import pytest
import shapely
from pyproj import CRS, Transformer

from tests.harness import geojson, refused
from tests.imports import zipped
from tests.raster_files import FAULTS, passed_over

BOXES = [shapely.box(100, 30, 101, 31), shapely.box(101, 30, 102, 31)]
NAMES = ["成都", "São Paulo"]
UTM = "EPSG:32647"


def projected(crs):
    to_crs = Transformer.from_crs(4326, crs, always_xy=True).transform
    return shapely.to_wkb(shapely.transform(BOXES, to_crs, interleaved=False))


def write(path, crs=UTM, names=NAMES, **options):
    columns = [np.array([1, 2]), np.array(names, object)]
    pyogrio.raw.write(
        path, projected(crs), columns, ["id", "name"], crs=crs, geometry_type="Polygon", **options
    )
    return path


def shapefile(folder, without=(), **options):
    write(folder / "Areas.shp", **options)
    parts = (part for part in folder.glob("Areas.*") if part.suffix not in without)
    return {f"data/{part.name.upper()}": part.read_bytes() for part in parts}


def geoparquet(**about):
    column = {"encoding": "WKB", "crs": CRS(UTM).to_json_dict()} | about
    geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
    table = pl.DataFrame({"id": [1, 2], "name": NAMES, "shape": projected(UTM).tolist()})
    # GeoPandas marks the column with GeoArrow's type.
    table = table.with_columns(
        pl.col("shape").ext.to(pl.Extension("geoarrow.wkb", pl.Binary, "{}"))
    )
    table.write_parquet(buffer := io.BytesIO(), metadata={"geo": json.dumps(geo)})
    return buffer.getvalue()


def kml(more=""):
    """As Google Earth saves it: in folders, with heights, and with a schema."""
    folders = "".join(
        f"<Folder><Placemark><name>{name}</name><ExtendedData><SchemaData schemaUrl='#s'>"
        f"<SimpleData name='id'>{number}</SimpleData></SchemaData></ExtendedData><Polygon>"
        "<outerBoundaryIs><LinearRing><coordinates>"
        + " ".join(f"{x},{y},0" for x, y in box.exterior.coords)
        + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        for number, name, box in zip((1, 2), NAMES, BOXES, strict=True)
    )
    head = "<?xml version='1.0' encoding='UTF-8'?><kml xmlns='http://www.opengis.net/kml/2.2'>"
    return f"{head}<Document>{more}{folders}</Document></kml>".encode()


def stored(service):
    found = service.get("/v1/regions/s")["features"]
    return {
        (each["id"], each["properties"]["name"]): tuple(
            np.round(shapely.geometry.shape(each["geometry"]).bounds, 6)
        )
        for each in found
    }


RIGHT = {("1", NAMES[0]): BOXES[0].bounds, ("2", NAMES[1]): BOXES[1].bounds}
FILES = {
    "shapefile": lambda folder: zipped(shapefile(folder)),
    "shapefile without cpg": lambda folder: zipped(shapefile(folder, [".cpg"])),
    "geopackage": lambda folder: write(folder / "a.gpkg").read_bytes(),
    "geopackage keyed by id": lambda folder: write(folder / "a.gpkg", FID="id").read_bytes(),
    "gzipped geopackage": lambda folder: gzip.compress(write(folder / "a.gpkg").read_bytes()),
    "kml": lambda _: kml(),
    "kmz": lambda _: zipped({"doc.kml": kml(), "files/icon.png": b"\x89PNG"}),
    "geoparquet": lambda _: geoparquet(),
}


@pytest.mark.parametrize("format", FILES)
def test_every_format_gives_the_same_regions_and_features(service, tmp_path, format):
    content = FILES[format](tmp_path)
    service.upload("/v1/regions", content, set="s")
    assert stored(service) == RIGHT
    features = service.upload("/v1/features", content, set="s")
    assert (features["features"], features["properties"]) == (2, ["id", "name"])


def test_the_smallest_shapefile(service):
    service.upload("/v1/regions", FAULTS / "regions_shapefile.zip", set="s")
    assert list(stored(service).values()) == [(100, 30, 101, 31)]


def test_what_a_shapefile_lacks_is_named(service, tmp_path):
    parts = shapefile(tmp_path, [".prj", ".cpg"], names=["成都", "重庆"], encoding="gbk")
    for content, fields, cause in (
        (parts["data/AREAS.SHP"], {}, "lacks its .shx and .dbf"),
        (zipped(parts), {}, "no .prj.*Give `crs`"),
        (zipped(parts), {"crs": UTM}, "not utf-8.*`encoding`"),
        (zipped(parts), {"crs": "EPSG:4326", "encoding": "gbk"}, "outside longitude"),
        (zipped(parts | {"data/AREAS.SHP": parts["data/AREAS.SHP"][:-40]}), {"crs": UTM}, "cut"),
        (b"id,name", {}, "not GeoJSON, a zipped Shapefile"),
        (geoparquet(crs=None), {}, "states no CRS"),
        (geoparquet()[:-20], {}, "cut short"),
        (kml()[:-20], {}, "KML cannot be read"),
    ):
        with refused(422, cause):
            service.upload("/v1/regions", content, set="s", **fields)
    service.upload("/v1/regions", zipped(parts), set="s", crs=UTM, encoding="gbk")
    assert stored(service)["2", "重庆"] == BOXES[1].bounds


def test_one_of_several_layers(service, tmp_path):
    write(write(tmp_path / "a.gpkg", layer="adm0", names=["a", "b"]), layer="ADM1")
    with refused(422, "2 layers. Give `layer` as one of: "):
        service.upload("/v1/regions", tmp_path / "a.gpkg", set="s")
    result = service.upload("/v1/regions", tmp_path / "a.gpkg", set="s", layer="adm1")
    assert (stored(service), passed_over(result)) == (RIGHT, {"other layers": 1})


@pytest.mark.parametrize("path", ["/v1/regions", "/v1/features"])
def test_a_dry_run_and_a_result_say_what_changes(service, path):
    def counts(content, **fields):
        result = service.upload(path, content, set="s", **fields)
        return [result[key] for key in ("inserted", "updated", "unchanged", "removed", "replaced")]

    far = shapely.box(0, 0, 1, 1)
    first = geojson(a=BOXES[0], b=BOXES[1], c=far)
    assert counts(first, dry_run=True) == [3, 0, 0, 0, []]
    assert service.get(path)["items"] == []
    assert counts(first) == [3, 0, 0, 0, []]
    second = json.loads(geojson(a=BOXES[0], b=BOXES[1], d=far.buffer(1)))
    second["features"][1]["properties"]["name"] = "B"
    assert counts(json.dumps(second).encode(), dry_run=True) == [1, 1, 1, 1, ["s"]]
    assert counts(first) == [0, 0, 3, 0, []]
    assert counts(json.dumps(second).encode()) == [1, 1, 1, 1, ["s"]]


def test_labels_among_regions_are_counted(service):
    label = "<Placemark><name>a</name><Point><coordinates>1,1</coordinates></Point></Placemark>"
    result = service.upload("/v1/regions", kml(label), set="s")
    assert (result["regions"], list(passed_over(result).values())) == (2, [1])


def test_what_tables_of_points_leave_out_is_counted(service):
    points = "lon,lat\n500000,3400000\n500000,\n"
    files = {
        "a.csv": points,
        "b.csv": points,
        "about.json": "{}",
    }
    result = service.upload("/v1/features", zipped(files), set="s", crs=UTM)
    counts = passed_over(result)
    assert (result["features"], counts["features without a place"]) == (2, 2)
    assert "about.json" in result["message"]
