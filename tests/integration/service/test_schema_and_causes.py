"""What a program relies on: the names in the OpenAPI document, and the causes of errors."""

import pickle
import re

import pytest

from hazegrid import causes
from hazegrid.client import Client, ServiceError
from hazegrid.science.time.periods import by_range
from hazegrid.workflows.handlers import HANDLERS
from tests import world
from tests.harness import KEY, ROOT

NAMES = ROOT / "tests/generators/names.txt"


@pytest.fixture
def document(service):
    return service.get("/openapi.json")


def operations(document):
    paths = document["paths"].items()
    return {f"{verb.upper()} {path}": each for path, verbs in paths for verb, each in verbs.items()}


def test_names_are_short_distinct_and_as_before(document, tmp_path):
    ids = {route: each["operationId"] for route, each in operations(document).items()}
    schemas = list(document["components"]["schemas"])
    assert len(set(ids.values())) == len(ids), "Two routes' functions have one name."
    assert [each for each in ids.values() if not re.fullmatch("[a-z_]{1,32}", each)] == []
    unfit = [each for each in schemas if not re.fullmatch("[A-Z][A-Za-z0-9]{1,31}", each)]
    assert unfit == [], "Give each of these models a `title` that no other has."
    names = [*sorted(f"{name} {route}" for route, name in ids.items()), *schemas]
    (now := tmp_path / NAMES.name).write_text("\n".join([*names, ""]))
    before = NAMES.read_text().splitlines()
    assert sorted(set(before) - set(names)) == [], "Generated clients use these names."
    assert names == before, f"There are new names. Copy {now} to {NAMES}."


def test_every_reference_leads_somewhere(document):
    named = set(re.findall(r"#/components/schemas/([^']+)'", str(document)))
    assert named <= set(document["components"]["schemas"])


def test_each_kind_of_job_has_a_typed_result_and_each_route_the_headers(document):
    schemas = document["components"]["schemas"]
    kinds = schemas["Job"]["discriminator"]["mapping"]
    assert set(kinds) == {handler.kind for handler in HANDLERS}
    for reference in kinds.values():
        assert "$ref" in schemas[reference.rpartition("/")[2]]["properties"]["result"]["anyOf"][0]
    for route, each in operations(document).items():
        if "202" in each["responses"]:
            assert {"Prefer", "Idempotency-Key"} <= {p["name"] for p in each["parameters"]}, route


def test_each_listed_unit_is_taken(loaded, document, name):
    world.add_map(loaded, name)
    units = document["components"]["schemas"]["PointsRequest"]["properties"]["unit"]["enum"]
    asked = {"model": name, "period": "2015", "points": [[103, 33]]}
    of_mass = [unit for unit in units if "/" in unit]
    answered = {u: loaded.post("/v1/predictions/points", **asked, unit=u)["unit"] for u in of_mass}
    assert (answered["ug/m3"], answered["mg/m3"], len(answered)) == ("µg/m³", "mg/m³", 8)


def test_a_station_is_filtered_by_either_name(loaded, document):
    loaded.post("/v1/flags", station_id="S001", period="2015", verdict="bad")
    for name in ("station", "station_id"):
        for path, station, count in [
            ("observations", "S002", 1),
            ("flags", "S001", 1),
            ("flags", "S002", 0),
        ]:
            items = loaded.get(f"/v1/{path}", period="2015", **{name: station})["items"]
            assert [each["station_id"] for each in items] == [station] * count
            assert name in [
                p["name"] for p in document["paths"][f"/v1/{path}"]["get"]["parameters"]
            ]
    both = loaded.http.get("/v1/flags?station=S001&station_id=S002").json()
    assert both["type"] == "urn:hazegrid:invalid_field"


def test_errors_name_their_causes(loaded, name):
    world.add_map(loaded, name)
    point = f"/v1/predictions/point?lon=103&lat=33&model={name}"
    expected = {
        "no_route": "GET /v1/nothing",
        "not_found": "GET /v1/maps/none",
        "unknown_station": "GET /v1/stations/none",
        "unknown_model": f"GET {point}x&period=2015",
        "unknown_version": f"GET {point}@99&period=2015",
        "invalid_field": f"GET {point}&period=2015&colour=red",
        "invalid_input": f"GET {point}&period=soon",
        "wrong_period_length": f"GET {point}&period=2015-03",
        "too_few_readings": f"GET {point}&period=2016",
        "untrained_period": f"GET {point}&period=2016&readings=trained",
        "no_forecast": f"GET {point}&period=2016&issued=2015",
        "in_use": "DELETE /v1/layers/haze",
    }
    for cause, request in expected.items():
        assert loaded.http.request(*request.split()).json()["type"] == f"urn:hazegrid:{cause}"
    for cause, header in {"key_needed": "", "bad_key": "Bearer wrong"}.items():
        answer = loaded.http.get("/v1/me", headers={"Authorization": header})
        assert answer.json()["type"] == f"urn:hazegrid:{cause}"
    edr = loaded.http.get(f"/v1/edr/collections/{name}/position").json()
    assert (edr["status"], edr["type"]) == (400, "urn:hazegrid:invalid_field")

    with Client(loaded.url, KEY) as client, pytest.raises(ServiceError) as raised:
        client.make_map(name, "2016..2017", "land")
    assert (raised.value.type, raised.value.cause) == (
        "urn:hazegrid:too_few_readings",
        "too_few_readings",
    )

    loaded.sql("""UPDATE jobs SET error = error || '{"type": "about:blank"}'""")
    old = loaded.get("/v1/jobs", status="failed")["items"][0]
    assert old["error"]["type"] == "urn:hazegrid:invalid_input"


def test_a_null_estimate_names_its_cause(loaded, name):
    loaded.train(name, kind="idw", periods=["2015"], validation=[{"scheme": "station"}])
    asked = {"model": name, "period": "2015"}
    for _ in ("by the route", "in the event loop"):
        assert (
            loaded.get("/v1/predictions/point", **asked, lon=10, lat=33)["reason_type"]
            == "out_of_reach"
        )
    series = loaded.get("/v1/predictions/series", model=name, period="2015..2016", lon=103, lat=33)
    assert [step["reason_type"] for step in series["items"]] == [None, "too_few_readings"]
    made = loaded.post("/v1/maps", model=name, period="2013..2018", grid="land")
    assert (len(made["refused"]), list(made["refused_ranges"])) == (5, ["2013..2014", "2016..2018"])


def test_a_range_ends_where_its_reason_changes():
    reasons = {
        f"2015-0{month}": f"{month}.5 stations in 2015-0{month}" for month in (1, 2, 3, 4, 6)
    }
    reasons["2015-03"] = "No layer"
    assert by_range(reasons, True) == {
        "2015-01..2015-02": reasons["2015-01"],
        **{month: reasons[month] for month in ("2015-03", "2015-04", "2015-06")},
    }


def test_a_reason_keeps_its_cause_on_another_machine():
    reason = pickle.loads(pickle.dumps(causes.Reason("Too far.", "out_of_reach")))
    assert (reason, reason.cause) == ("Too far.", "out_of_reach")


def test_the_source_the_docs_and_the_schema_have_the_same_causes(document):
    source = "".join(path.read_text() for path in (ROOT / "app").rglob("*.py"))
    assert set(re.findall(r'\bcause="(\w+)"', source)) <= set(causes.MEANINGS)
    assert [name for name in causes.MEANINGS if source.count(f'"{name}"') < 2] == []
    assert causes.table() in (ROOT / "docs/reference/errors.md").read_text()
    assert (
        causes.table()
        in document["components"]["schemas"]["Problem"]["properties"]["type"]["description"]
    )
