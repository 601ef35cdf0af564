"""schemathesis over the whole OpenAPI document. SCHEMATHESIS_EXAMPLES=100 makes a long run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import world

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"


@pytest.mark.real_processes
def test_no_request_gives_a_500_or_an_answer_outside_the_schema(loaded, tmp_path):
    loaded.train(
        "china", kind="idw", periods=["2015"], validation=[{"scheme": "station", "folds": 3}]
    )
    world.add_people(loaded)
    known = {"map_id": loaded.post("/v1/maps", model="china", period="2015", grid="land")["id"]}
    known |= {
        "name": "china",
        "variable": "haze",
        "station_id": "S000",
        "instance": "1",
        "version": "1",
    }
    # With names that exist, requests get past a 404. Deleting would undo that, so it gets none.
    parameters = ", ".join(f'"path.{name}" = "{value}"' for name, value in known.items())
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\nexclude-method = "DELETE"\nparameters = {{ {parameters} }}\n'
    )
    key = loaded.key("admin")["Authorization"]
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{loaded.url}/openapi.json"]
    command += ["-H", f"Authorization: {key}", "--checks", CHECKS, "--seed=0", "--no-shrink"]
    command += ["--phases", "examples,coverage,fuzzing" if examples else "examples,fuzzing"]
    command += [
        "--max-examples",
        examples or "4",
        "--suppress-health-check=all",
        "--continue-on-failure",
    ]
    command += ["--exclude-path=/v1/events"]  # its answer never ends
    command += ["--request-timeout=120"]  # the first report and download import their libraries
    # Revoking keys at random would end the run, and the other tests' too.
    loaded.sql("CREATE RULE kept AS ON DELETE TO keys DO INSTEAD NOTHING")
    try:
        done = subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | {"NO_PROXY": "*"},
        )
    finally:
        loaded.sql("DROP RULE kept ON keys")
    assert done.returncode == 0, done.stdout + done.stderr
    count = sum(map(len, loaded.get("/openapi.json")["paths"].values()))
    assert f"Tested: {count - 1}" in done.stdout
