"""Putting a job in the queue."""

import uuid
from collections.abc import Sequence
from typing import IO

import procrastinate
from sqlalchemy import insert

from hazegrid.jobs import records
from hazegrid.jobs.handler import Handler, RequestT
from hazegrid.store.database import driver
from hazegrid.store.storage import Storage
from hazegrid.store.tables import jobs

TASK = "hazegrid.run"

# Never opened: a job is deferred through the transaction that creates its row.
_DEFERRER = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def uploads_folder(job_id: str) -> str:
    return f"uploads/{job_id}"


def submit(
    storage: Storage,
    handler: Handler[RequestT],
    request: RequestT,
    key_id: int,
    uploads: Sequence[IO[bytes]] = (),
) -> records.Job:
    job_id = uuid.uuid4().hex
    try:
        for number, upload in enumerate(uploads):
            storage.files.write(f"{uploads_folder(job_id)}/{number}", upload)
        with storage.database.writing() as connection:
            waiting = {"status": "accepted", "progress": 0, "attempts": 0, "message": "Waiting"}
            stored = request.model_dump(mode="json", exclude_unset=True)
            row = {"id": job_id, "kind": handler.kind, "request": stored, "key_id": key_id}
            connection.execute(insert(jobs).values(row | waiting))
            _DEFERRER.configure_task(
                TASK,
                queue=handler.lane,
                # Imports run in the order in which they came, so that the later value wins.
                lock="imports" if handler.lane == "imports" else None,
                connection=driver(connection),
            ).defer(job_id=job_id)
            return records.get(connection, job_id)
    except BaseException:
        storage.files.remove(uploads_folder(job_id))
        raise
