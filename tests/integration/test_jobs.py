from contextlib import suppress
from functools import partial

import psutil

from tests.harness import refused, until

ENDLESS = {
    "kind": "sbpnn",
    "periods": ["2015"],
    "params": {"epochs": 100_000, "patience": 100_000},
    "validation": [{"scheme": "station", "folds": 100}],
}


def start(service, request=ENDLESS, name="slow"):
    job = service.http.post(f"/v1/models/{name}/versions", json=request).json()
    assert job["status"] == "accepted"
    return f"/v1/jobs/{job['id']}"


def job_processes(service):
    """They are the ones that yield to requests."""
    found = []
    for child in psutil.Process(service.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] if child.nice() > psutil.Process().nice() else []
    return found


def validating(service, path):
    until(lambda: service.get(path)["message"].startswith("Validating"))
    (process,) = job_processes(service)
    return process


def test_cancelling_ends_the_process_and_leaves_nothing(loaded):
    running, waiting = start(loaded), start(loaded)
    process = validating(loaded, running)
    assert 0 < loaded.get(running)["progress"] < 1
    # Imports have a lane of their own.
    assert loaded.upload("/v1/stations/import", b"station_id,lon,lat\nNew,1,1\n")["inserted"] == 1
    reader = {"Authorization": f"Bearer {loaded.post('/v1/keys', name='other')['key']}"}
    assert loaded.http.delete(running, headers=reader).status_code == 403
    assert [loaded.delete(path)["status"] for path in (waiting, running)] == ["dismissed"] * 2
    until(lambda: not process.is_running())
    until(lambda: not loaded.sql("SELECT 1 FROM procrastinate_jobs"))
    assert loaded.get("/v1/models")["items"] == []


def test_a_finished_job_cannot_be_cancelled(loaded, name):
    path = start(loaded, {"kind": "idw", "periods": ["2015"]}, name)
    until(lambda: loaded.get(path)["status"] == "successful")
    with refused(409, "already ended"):
        loaded.delete(path)


def test_a_job_whose_process_keeps_dying_fails_with_a_reason(loaded):
    path = start(loaded)
    running = "SELECT 1 FROM jobs WHERE status = 'running' AND attempts = %s"
    for attempt in range(1, 4):
        until(partial(loaded.sql, running, attempt))
        validating(loaded, path).kill()
    assert "abruptly 3 times" in until(lambda: loaded.get(path)["error"])["detail"]


def test_a_killed_worker_is_replaced_and_its_job_taken_up_again(loaded):
    path = start(loaded)
    first = validating(loaded, path)
    (worker,) = [
        c for c in psutil.Process(loaded.process.pid).children() if "worker" in c.cmdline()
    ]
    worker.kill()
    until(lambda: not first.is_running() or first.status() == psutil.STATUS_ZOMBIE)
    until(lambda: loaded.sql("SELECT 1 FROM jobs WHERE status = 'running' AND attempts = 2"))
    assert validating(loaded, path).pid != first.pid
    loaded.delete(path)
