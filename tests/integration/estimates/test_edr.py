import pytest
from covjson_pydantic.coverage import Coverage, CoverageCollection
from edr_pydantic.capabilities import ConformanceModel, LandingPageModel
from edr_pydantic.collections import Collections, Instances
from owslib.ogcapi.edr import EnvironmentalDataRetrieval

from tests import world
from tests.harness import KEY, refused


@pytest.fixture
def collection(loaded, name):
    world.add_readings(loaded, 2016, world.pm25(0.5))
    for k in (3, 1):
        loaded.train(name, kind="idw", periods=["2015..2016"], params={"k": k}, validation=[])
    return f"/v1/edr/collections/{name}"


def checked(service, schema, path, **query):
    return schema.model_validate_json(service.http.get(path, params=query).raise_for_status().text)


def test_owslib_finds_a_model_and_queries_it(loaded, name, collection, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    edr = EnvironmentalDataRetrieval(
        f"{loaded.url}/v1/edr", headers={"Authorization": f"Bearer {KEY}"}
    )
    assert edr.data() == [name]
    assert {
        "http://www.opengis.net/spec/ogcapi-common-1/1.0/conf/core",
        "http://www.opengis.net/spec/ogcapi-common-2/1.0/conf/collections",
        "http://www.opengis.net/spec/ogcapi-edr-1/1.1/conf/core",
    } <= set(edr.conformance()["conformsTo"])
    found = edr.query_data(
        name,
        "position",
        coords="POINT(103 33)",
        parameter_names=["pm25"],
        datetime_="2015-06-01T00:00:00Z",
    )
    assert found["ranges"]["pm25"]["values"] == [loaded.point(name, 103, 33, 2015)["pm25"]]
    assert edr.query_data(name, "cube", bbox=[102, 32, 104, 33])["ranges"]["pm25"]["shape"] == [
        1,
        25,
        50,
    ]


def test_the_documents_follow_the_standards(loaded, name, collection):
    assert checked(loaded, LandingPageModel, "/v1/edr").title == "Hazegrid"
    assert checked(loaded, ConformanceModel, "/v1/edr/conformance").conformsTo
    assert checked(loaded, Collections, "/v1/edr/collections").collections[0].id == name
    second = checked(loaded, Instances, f"{collection}/instances").instances[1].id

    path, both = f"{collection}/instances/{second}/position", "2015-01-01T00:00:00Z/.."
    series = checked(loaded, Coverage, path, coords="POINT(103 33)", datetime=both)
    points = [loaded.point(f"{name}@{second}", 103, 33, year)["pm25"] for year in (2015, 2016)]
    assert series.ranges["pm25"].values == points
    several = checked(loaded, CoverageCollection, path, coords="MULTIPOINT((103 33),(104 34))")
    assert len(several.coverages) == 2

    triangle = {"coords": "POLYGON((102 32,106 32,102 35.9,102 32))", "resolution-x": 2}
    area = checked(loaded, Coverage, f"{collection}/area", **triangle)
    x, y = area.domain.axes.x.values, area.domain.axes.y.values
    assert area.ranges["pm25"].values[1] is None
    assert area.ranges["pm25"].values[2] == pytest.approx(
        loaded.point(name, x[0], y[1], 2016)["pm25"]
    )


def test_parameters_times_and_cells_are_those_asked_for(loaded, name, collection):
    def ask(kind, **query):
        return checked(loaded, Coverage, f"{collection}/{kind}", **query)

    here, point = {"coords": "POINT(103 33)"}, loaded.point(name, 103, 33, 2016)
    assert {key: each.values for key, each in ask("position", **here).ranges.items()} == {
        key: [point[key]] for key in ("pm25", "lower", "upper")
    }
    assert list(ask("position", **here, **{"parameter-name": "upper"}).ranges) == ["upper"]
    both = ask("position", **here, datetime="2016-03-01T00:00:00 08:00,2015-01-01T00:00:00Z")
    assert [each.year for each in both.domain.axes.t.values] == [2015, 2016]

    cube = ask("cube", bbox="102,32,0,106,35,2", **{"resolution-x": 2, "resolution-y": 3})
    assert (cube.domain.axes.x.values, cube.domain.axes.y.values) == (
        [103, 105],
        [34.5, 33.5, 32.5],
    )
    corner = loaded.point(name, 105, 32.5, 2016)["pm25"]
    assert cube.ranges["pm25"].values[-1] == pytest.approx(corner)
    for x, y, shape in [(0, 3, [3, 4]), (8, 0, [6, 8]), (0, 0, [38, 50]), (100, 100, [100, 100])]:
        cube = ask("cube", bbox="102,32,106,35", **{"resolution-x": x, "resolution-y": y})
        assert cube.ranges["pm25"].shape == [1, *shape]


def test_a_bad_query_gets_400(loaded, collection):
    here, box = {"coords": "POINT(103 33)"}, {"bbox": "102,32,106,35"}
    for kind, query, cause in [
        ("position", {}, "coords"),
        ("position", {"coords": "POINT(33 103)"}, "longitude first"),
        ("position", here | {"parameter-name": "ozone"}, "Unknown parameter"),
        ("position", here | {"datetime": "soon"}, "datetime"),
        ("position", here | {"datetime": "2015-01-01Tea time"}, "datetime"),
        ("position", here | {"colour": "red"}, "Unknown query field"),
        ("position", here | {"f": "html"}, "CoverageJSON"),
        ("cube", {"bbox": "102,32,106,35,0"}, "bbox"),
        ("cube", {"bbox": "102,32,106,35,0,10"}, "six numbers"),
        ("cube", box | {"resolution-y": -1}, "0 or more"),
        ("cube", box | {"resolution-x": 101, "resolution-y": 100}, "over the limit"),
    ]:
        with refused(400, cause):
            loaded.get(f"{collection}/{kind}", **query)


def test_an_instant_has_one_local_period(loaded, collection):
    def years(when, query="position", **where):
        where = where or {"coords": "POINT(103 33)"}
        found = loaded.get(f"{collection}/{query}", datetime=when, **where)
        return [each[:4] for each in found["domain"]["axes"]["t"]["values"]]

    for when in ("2015-12-31T20:00:00Z", "2016-01-01T04:00:00+08:00", "2015-12-31T15:00:00-05:00"):
        assert years(when) == years(when, "cube", bbox="102,32,104,34") == ["2016"]
    assert years("2015-01-01T00:00:00Z/2015-12-31T23:59:59Z") == ["2015"]
    with refused(400, "lies in two years, since the places have several time zones"):
        years("2015-12-31T20:00:00Z", coords="MULTIPOINT((103 33),(10 50))")


def test_a_place_in_a_slit_of_the_map_of_zones_goes_by_its_longitude(
    loaded, collection, monkeypatch
):
    monkeypatch.setattr("hazegrid.workflows.serving.point_times.get_tz", lambda lon, lat: "")
    query = {"coords": "POINT(103 33)", "datetime": "2015-12-31T20:00:00Z"}
    found = loaded.get(f"{collection}/position", **query)
    assert found["domain"]["axes"]["t"]["values"] == ["2016-01-01T00:00:00Z"]
