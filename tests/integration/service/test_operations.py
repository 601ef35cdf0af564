"""Retries, the audit trail and readiness."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness import refused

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


def test_readiness_sees_a_store_that_lacks_the_files(loaded):
    (rasters := loaded.home / "files/rasters").rename(aside := rasters.with_name("aside"))
    try:
        with refused(503, "lacks the database's files"):
            loaded.get("/readyz")
    finally:
        aside.rename(rasters)
    assert loaded.get("/readyz") == {"status": "ready"}
