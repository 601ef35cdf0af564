"""Retries, the audit trail, the log, metrics and readiness."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import KEY, Service, refused, until

IDW = {"kind": "idw", "periods": ["2015"], "validation": [], "calibrate": False}


def test_a_retried_upload_is_one_job(service):
    def send(content=b"station_id,lon,lat\nA,1,1\n", **headers):
        return service.http.post(
            "/v1/stations/import",
            files={"file": content},
            headers={"Idempotency-Key": "a"} | headers,
        )

    with ThreadPoolExecutor(4) as threads:
        (job_id,) = {answer.json()["id"] for answer in threads.map(lambda _: send(), range(4))}
    assert service.finished(job_id)["result"]["inserted"] == 1
    assert (send().json()["status"], send().headers["Location"]) == (
        "successful",
        f"/v1/jobs/{job_id}",
    )
    with refused(422, "used for another request"):
        service.result(send(b"station_id,lon,lat\nB,1,1\n"))
    assert service.result(send(**service.key("admin")))["unchanged"] == 1


def test_a_retried_reading_does_not_undo_a_later_one(loaded):
    def send(pm25, token):
        items = [{"station_id": "S000", "period": "2016", "pm25": pm25}]
        return loaded.http.post(
            "/v1/observations", json={"items": items}, headers={"Idempotency-Key": token}
        ).json()

    first, _ = send(10, "first"), send(20, "second")
    assert (send(10, "first"), loaded.values("2016")) == (first, {"S000": 20})


def test_a_retried_key_is_made_once_and_its_secret_is_not_kept(service):
    def send():
        return service.result(
            service.http.post("/v1/keys", json={"name": "x"}, headers={"Idempotency-Key": "key"})
        )

    made = send()
    with refused(409, f"made the key {made['id']}"):
        send()
    assert made["key"] not in str(
        service.sql("SELECT * FROM replies") + service.sql("SELECT * FROM audit")
    )


def test_the_audit_trail_says_who_did_what_even_after_the_key_has_gone(loaded, name):
    key = loaded.post("/v1/keys", name="analyst", role="admin")
    headers, model = {"Authorization": f"Bearer {key['key']}"}, f"/v1/models/{name}"
    readings = {"file": ("2016.csv", b"station_id,period,pm25\nS000,2016,1\n")}
    loaded.result(loaded.http.post("/v1/observations/import", files=readings, headers=headers))
    loaded.result(loaded.http.post(f"{model}/versions", json=IDW, headers=headers))
    for version in (1, 9):  # the second is refused, and so is no change
        loaded.http.put(f"{model}/aliases/staging", json={"version": version}, headers=headers)
    loaded.http.delete(model, headers=headers)
    loaded.delete(f"/v1/keys/{key['id']}")
    entries = loaded.get("/v1/audit", key_id=key["id"])["items"][::-1]
    assert [(e["key_name"], e["action"], e["target"], e["job_status"]) for e in entries] == [
        ("analyst", "import_observations", "/v1/observations/import", "successful"),
        ("analyst", "train", f"{model}/versions", "successful"),
        ("analyst", "promote", f"{model}/aliases/staging", None),
        ("analyst", "delete", model, None),
    ]
    assert (entries[0]["details"]["files"], entries[1]["version"]) == (["2016.csv"], 1)
    assert not list((loaded.home / "models_store" / name).iterdir())


def test_a_cohorts_job_is_hidden_from_other_readers(loaded, name):
    loaded.train(name, **IDW)
    owner, other, file = (
        loaded.key(),
        loaded.key(),
        {"file": b"id,lon,lat,period\nMs Li,1,100,2015\n"},
    )
    job = loaded.http.post(
        "/v1/predictions/cohort", files=file, data={"model": name}, headers=owner
    ).json()
    for headers, status in ((owner, 200), (other, 404)):
        assert loaded.http.get(f"/v1/jobs/{job['id']}", headers=headers).status_code == status
        assert (job["id"] in loaded.http.get("/v1/jobs", headers=headers).text) == (status == 200)


def test_the_log_is_json_with_request_ids_and_without_keys_or_places(loaded, name):
    secret = loaded.key("admin")
    sent = loaded.http.post(
        f"/v1/models/{name}/versions", json=IDW, headers=secret | {"X-Request-ID": "trace-1"}
    )
    loaded.result(sent)
    unknown = loaded.http.get(
        "/v1/predictions/point?lon=104.98765", headers={"Authorization": "Bearer hg_mistyped"}
    )
    ids = [answer.headers["X-Request-ID"] for answer in (sent, unknown)]

    def lines(request_id):
        found = map(json.loads, loaded.log.read_text().splitlines())
        return [line for line in found if line.get("request_id") == request_id]

    until(lambda: any(line.get("job_id") == sent.json()["id"] for line in lines("trace-1")))
    assert (ids[0], until(lambda: lines(ids[1]))[0]["status"]) == ("trace-1", 401)
    for private in (KEY, secret["Authorization"].split()[1], "hg_mistyped", "104.98765"):
        assert private not in loaded.log.read_text()


def test_metrics(loaded):
    def value(name, **labels):
        families = text_string_to_metric_families(loaded.http.get("/metrics").text)
        samples = (s for family in families for s in family.samples if s.name == name)
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    route = {"route": "/v1/grids/{name}", "status": "404"}
    before = value("hazegrid_requests_total", **route)
    loaded.http.get("/v1/grids/none")
    assert value("hazegrid_requests_total", **route) == before + 1
    assert value("hazegrid_workers") >= 1
    assert value("hazegrid_jobs", kind="import_layer", status="successful") >= 1
    assert value("hazegrid_request_seconds_count", route=route["route"]) >= 1


def test_readiness_sees_a_store_that_lacks_the_files(loaded):
    (rasters := loaded.home / "files/rasters").rename(aside := rasters.with_name("aside"))
    try:
        with refused(503, "lacks the database's files"):
            loaded.get("/readyz")
    finally:
        aside.rename(rasters)
    assert loaded.get("/readyz") == {"status": "ready"}


def test_a_request_under_way_is_answered_before_the_service_stops(loaded):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    settings = {"database_url": loaded.database_url, "file_store": loaded.home}
    with (
        Service(loaded.home.with_name("stopping"), "--no-worker", **settings) as other,
        ThreadPoolExecutor() as threads,
    ):
        with psycopg.connect(loaded.database_url) as holder:
            holder.execute("LOCK grids")
            asked = threads.submit(other.get, "/v1/grids")
            until(lambda: loaded.sql(waiting))
            other.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            with pytest.raises(httpx.ConnectError):
                httpx.get(f"{other.url}/healthz", trust_env=False)
        assert asked.result()["items"][0]["name"] == "land"
        assert other.process.wait(20) == 0
