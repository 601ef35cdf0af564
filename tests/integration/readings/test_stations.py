import json

import pytest
import shapely

from tests.harness import csv, geojson, refused

IMPORT = "/v1/stations/import"
THREE = b"station_id,lon,lat,city\nA,100,30,x\nB,101,30,y\nC,-179.5,30,\nD,,,\n"


def ids(service, **query):
    return [feature["id"] for feature in service.get("/v1/stations", **query)["features"]]


def counts(result):
    return [result[name] for name in ("inserted", "updated", "unchanged", "skipped")]


def test_an_import_counts_what_it_did_and_keeps_attributes(service):
    first = service.upload(IMPORT, THREE)
    assert counts(first) == [3, 0, 0, 1]
    assert first["reasons"] == [
        {"reason": "no coordinates", "count": 1, "lines": [5], "station_ids": ["D"], "file": None}
    ]
    again = service.upload(IMPORT, b"station_id,lon,lat,kind\nA,100.0005,30,urban\nB,101,30,\n")
    assert counts(again) == [0, 1, 1, 0]
    station = service.get("/v1/stations/A")
    assert station["properties"] == {"station_id": "A", "city": "x", "kind": "urban"}
    assert station["geometry"]["coordinates"] == [100.0005, 30]


def test_geojson_points(service):
    service.upload(IMPORT, geojson(A=shapely.Point(100.125, 30.5)))
    assert service.get("/v1/stations/A")["geometry"]["coordinates"] == [100.125, 30.5]


def test_filters_and_pages(service):
    service.upload(IMPORT, THREE)
    service.upload("/v1/regions", geojson(here=shapely.box(100.5, 29, 102, 31)), set="one")
    service.post("/v1/observations", items=[{"station_id": "C", "period": "2015", "pm25": 7}])
    assert ids(service, bbox="99,29,100.5,31") == ["A"]
    assert ids(service, bbox="100.5,29,-179,31") == ["B", "C"]
    assert ids(service, near="179,30") == ["C", "B", "A"]
    assert (
        ids(service, region="here")
        == ids(service, region="one/here")
        == ids(service, region="one")
        == ["B"]
    )
    assert ids(service, period="2015") == ["C"]
    assert ids(service, period="2016") == []
    last = service.get(service.get("/v1/stations", limit=2)["next"])
    assert ([feature["id"] for feature in last["features"]], last["next"]) == (["C"], None)
    with refused(422, "no region"):
        ids(service, region="there")


def test_a_malformed_row_refuses_the_whole_file(service):
    with refused(422, "Line 3"):
        service.upload(IMPORT, b"station_id,lon,lat\nA,100,30\nB,100,north\n")
    assert ids(service) == []


@pytest.mark.parametrize(
    ("on_move", "place_in_2015"), [("correction", 100.002), ("2016-01-01", 100)]
)
def test_a_shift_needs_on_move(service, on_move, place_in_2015):
    service.upload(IMPORT, b"station_id,lon,lat\nA,100,30\n")
    service.upload("/v1/observations/import", b"station_id,period,pm25\nA,2015,1\nA,2016,2\n")
    shifted = b"station_id,lon,lat\nA,100.002,30\nNew,1,1\n"
    with refused(409, r"A \(0.19 km.*on_move"):
        service.upload(IMPORT, shifted)
    assert ids(service) == ["A"]
    service.upload(IMPORT, shifted, on_move=on_move)
    for period, lon in (("2015", place_in_2015), ("2016", 100.002)):
        assert (
            service.get("/v1/slv", lon=lon, lat=30, period=period)["neighbours"][0]["distance_km"]
            == 0
        )


def test_a_mean_never_mixes_two_places(service):
    service.upload(IMPORT, b"station_id,lon,lat\nA,100,30\n")
    days = [f"2015-04-{day:02}" for day in range(1, 31)]
    service.upload(
        "/v1/observations/import", csv(period=days, pm25=[10] * 25 + [90] * 5), station_id="A"
    )
    service.upload(IMPORT, b"station_id,lon,lat\nA,105,30\n", on_move="2015-04-26")
    april = service.get("/v1/stations/A", period="2015-04")
    assert (april["geometry"]["coordinates"], april["properties"]["pm25"]) == ([100, 30], 10)


def test_deleting_a_station_takes_its_readings(service):
    service.upload(IMPORT, THREE)
    service.post(
        "/v1/observations", items=[{"station_id": s, "period": 2015, "pm25": 7} for s in "AB"]
    )
    assert service.values("2015") == {"A": 7, "B": 7}
    service.delete("/v1/stations/A")
    assert service.values("2015") == {"B": 7}
    with refused(404, "no station"):
        service.get("/v1/stations/A")


def test_regions_in_another_crs_and_in_parts(service):
    def square(x, name):
        shape = shapely.box(x, 0, x + 111_319.49, 111_325.14).__geo_interface__
        return {"type": "Feature", "properties": {"Code": 7, "name": name}, "geometry": shape}

    def collection(*features):
        crs = {"type": "name", "properties": {"name": "EPSG:3857"}}
        return json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}).encode()

    service.upload(
        "/v1/regions",
        collection(square(0, "Isle"), square(222_638.98, "Isle")),
        set="s",
        id_field="code",
    )
    (region,) = service.get("/v1/regions/s")["features"]
    assert region["properties"] == {"id": "7", "name": "Isle"}
    assert shapely.geometry.shape(region["geometry"]).bounds == pytest.approx(
        (0, 0, 3, 1), abs=1e-6
    )
    with refused(422, "share the Code"):
        service.upload(
            "/v1/regions", collection(square(0, "A"), square(1, "B")), set="s", id_field="code"
        )
    with refused(422, "no property 'iso'.*Code"):
        service.upload("/v1/regions", collection(square(0, "A")), set="s", id_field="iso")
    with refused(422, "not GeoJSON"):
        service.upload("/v1/regions", b"{", set="s")
    service.delete("/v1/regions/s")
    assert service.get("/v1/regions")["items"] == []
