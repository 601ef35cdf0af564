"""schemathesis's stateful phase: from what a list or a job names, on to every route about it.

SCHEMATHESIS_EXAMPLES=100 makes a long run, which goes on to invalid requests, and to deleting.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from hazegrid.workflows.alerts import watch
from tests import world, world_sensors
from tests.acceptance.test_contract import CHECKS
from tests.integration.forecasts.networks import Feed
from tests.integration.service.test_damage import add_stack

FIRST = "$response.body#/items/0/"
OF_A_MODEL = {"name": f"{FIRST}name", "alias": "production"}
OF_A_MODEL |= dict.fromkeys(["version", "instance"], f"{FIRST}versions/0")
OF_A_MAP = {"map_id": f"{FIRST}id", "to": f"{FIRST}id"}
# An answer, the paths that it leads to, and the parameters that it gives them.
LINKS = [
    ("get /v1/maps", "/v1/maps/", OF_A_MAP),
    ("post /v1/maps", "/v1/maps/", dict.fromkeys(OF_A_MAP, "$response.body#/result/id")),
    ("get /v1/maps", "/v1/predictions/", {"model": f"{FIRST}model", "period": f"{FIRST}period"}),
    ("get /v1/stacks", "/v1/stacks/", {"stack_id": f"{FIRST}id"}),
    ("get /v1/models", "/v1/models/", OF_A_MODEL),
    ("get /v1/models", "/v1/edr/collections/", OF_A_MODEL),
    ("get /v1/layers", "/v1/layers/", {"variable": f"{FIRST}variable"}),
    ("get /v1/grids", "/v1/grids/", {"name": f"{FIRST}name"}),
    ("get /v1/regions", "/v1/regions/", {"name": f"{FIRST}set"}),
    ("get /v1/stations", "/v1/stations/", {"station_id": "$response.body#/features/0/id"}),
    ("get /v1/jobs", "/v1/jobs/", {"job_id": f"{FIRST}id"}),
    ("post /v1/verify", "/v1/jobs/", {"job_id": "$response.body#/id"}),
    ("get /v1/alerts", "/v1/alerts/", {"alert_id": f"{FIRST}id"}),
    ("get /v1/alert-rules", "/v1/alert-rules/", {"name": f"{FIRST}name"}),
    ("get /v1/credits", "/v1/credits/", {"name": f"{FIRST}name"}),
    ("get /v1/features", "/v1/features/", {"name": f"{FIRST}set"}),
    # No list leads to these two models in particular, so lists without other links do.
    ("get /v1/pollutants", "/v1/models/", {"name": "coming", "version": 1, "lead": 1}),
    ("get /v1/pollutants", "/v1/predictions/", {"model": "coming", "period": "latest+1"}),
    ("get /v1/attributes", "/v1/models/", {"name": "fused", "version": 1}),
    ("get /v1/attributes", "/v1/predictions/", {"model": "fused", "period": "latest"}),
]
SOUND = {"lon": 105, "lat": 35, "z": 0, "x": 0, "y": 0, "bbox": "104,34,106,36"}
SOUND |= {"regions": "halves", "population": "population", "coords": "POINT(105 35)"}


def linked(document):
    """Add the links. Other parameters are left to chance, unless a route needs a sound one."""
    operations = {
        (method, path): operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    for source, prefix, values in LINKS:
        origin = operations[tuple(source.split())]
        origin["parameters"] = []  # a list that is filtered at random is empty, and leads nowhere
        answers = origin["responses"]
        links = answers.get("200", answers.get("202")).setdefault("links", {})
        for (_, path), target in operations.items():
            given = {
                f"{each['in']}.{name}": (SOUND | values)[name]
                for each in target.get("parameters", ())
                if (name := each["name"]) in values
                or (name in SOUND and (each.get("required") or name in ("regions", "population")))
            }
            if path.startswith(prefix) and given:
                links[target["operationId"]] = {
                    "operationId": target["operationId"],
                    "parameters": given,
                }
    body = {"model": f"{FIRST}model", "period": f"{FIRST}period", "grid": f"{FIRST}grid"}
    again = {"operationId": operations["post", "/v1/maps"]["operationId"], "requestBody": body}
    operations["get", "/v1/maps"]["responses"]["200"]["links"]["again"] = again
    return document


def add_live_data(service):
    """Forecasts and their maps, an open alert, sensors, features and a credit."""
    Feed(service, "coming", kind="idw", pollutant="pm10").maps("latest+1..latest+2")
    service.put("/v1/alert-rules/high", model="coming", regions="halves", threshold=1)
    watch.check_due(service.storage)
    sensors = world_sensors.STATIONS.filter(low_cost=True).write_csv().encode()
    service.upload("/v1/stations/import", sensors)
    days = dict(enumerate(world_sensors.DAYS))
    service.upload("/v1/observations/import", world_sensors.readings("sensors", days))
    recipe = {"kind": "idw", "stations": {"low_cost": True}, "validation": world_sensors.FOLDS}
    service.train("fused", periods=[world_sensors.SPAN], **recipe)
    service.upload("/v1/features", sensors, set="sensors")
    service.put("/v1/credits/agency", text="The agency", pollutants=["pm25"])


def successes(service):
    """How often each route has answered with success."""
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (each.labels["method"], each.labels["route"], each.labels["status"]): each.value
        for each in samples
        if each.name == "hazegrid_requests_total" and each.labels["status"].startswith("2")
    }


def test_no_sequence_of_requests_gives_a_500_or_an_answer_outside_the_schema(
    loaded, name, tmp_path
):
    add_stack(loaded, name)
    add_live_data(loaded)
    world.add_people(loaded)
    world.add_map(loaded, f"a-{name[-50:]}")
    (schema := tmp_path / "linked.json").write_text(json.dumps(linked(loaded.get("/openapi.json"))))
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES")
    # Inferred links start from requests that are made up, and so seldom reach a resource.
    settings = "[phases.stateful]\nmax-steps = 40\ninference.algorithms = []\n"
    (tmp_path / "schemathesis.toml").write_text(settings)
    command = [Path(sys.executable).with_name("schemathesis"), "run", schema, "--url", loaded.url]
    command += [
        "-H",
        f"Authorization: {loaded.key('admin')['Authorization']}",
        "-H",
        "Prefer: wait=5",
    ]
    command += ["--checks", CHECKS, "--seed=0", "--no-shrink", "--suppress-health-check=all"]
    command += ["--phases=stateful", "--max-examples", examples or "8", "--continue-on-failure"]
    command += ["--request-timeout=120"]  # a busy machine takes long to import Matplotlib
    # Revoking keys would end the run, and a stream of events would never end.
    command += ["--exclude-path-regex=^/v1/(keys|events)"]
    before = successes(loaded)
    keeping = ["--exclude-method=DELETE"]
    for options in [[*keeping, "--mode=positive"], keeping, []][: 3 if examples else 1]:
        environment = os.environ | {"NO_PROXY": "*"}
        done = subprocess.run(
            command + options, cwd=tmp_path, capture_output=True, text=True, env=environment
        )
        print(done.stdout)
        assert done.returncode == 0, done.stderr
    reached = {
        (method, route)
        for (method, route, status), count in successes(loaded).items()
        if count > before.get((method, route, status), 0) and "{" in route
    }
    print(len(reached), "routes of real resources answered:", *sorted(reached), sep="\n")
    assert len(reached) >= 10
