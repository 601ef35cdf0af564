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
    assert any(each.endswith("/conf/core") for each in edr.conformance()["conformsTo"])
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
    for query, cause in [
        ({"coords": "POINT(33 103)"}, "longitude first"),
        ({"coords": "POINT(103 33)", "parameter-name": "ozone"}, "Unknown parameter"),
        ({"coords": "POINT(103 33)", "datetime": "soon"}, "datetime"),
    ]:
        with refused(422, cause):
            loaded.get(f"{collection}/position", **query)
