"""A job's row: its status, progress and outcome."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import func, select, update

from hazegrid.errors import Conflict, Forbidden, NotFound, problem_document
from hazegrid.store.database import Connection, Page
from hazegrid.store.keys import Key
from hazegrid.store.tables import jobs

MAX_ATTEMPTS = 3

Status = Literal["accepted", "running", "successful", "failed", "dismissed"]
_UNFINISHED = jobs.c.status.in_(["accepted", "running"])


class Job(BaseModel):
    id: str
    kind: str
    status: Status
    progress: float = Field(description="From 0 to 1")
    message: str
    result: dict[str, Any] | None
    error: dict[str, Any] | None = Field(description="A problem document, if the job failed")
    created: datetime
    finished: datetime | None


_JOBS = select(*(jobs.c[name] for name in Job.model_fields))


def get(connection: Connection, job_id: str) -> Job:
    if row := connection.execute(_JOBS.filter_by(id=job_id)).mappings().first():
        return Job(**row)
    raise NotFound(f"There is no job {job_id!r}. GET /v1/jobs lists them.")


def listed(connection: Connection, page: Page, status: Status | None) -> list[Job]:
    query = (_JOBS.filter_by(status=status) if status else _JOBS).order_by(jobs.c.created.desc())
    return [Job(**row) for row in connection.execute(page.of(query)).mappings()]


def owned(connection: Connection, job_id: str, key: Key) -> Job:
    job = get(connection, job_id)
    if key.role != "admin" and key.id != connection.scalar(
        select(jobs.c.key_id).filter_by(id=job_id)
    ):
        raise Forbidden("That is for the key that started the job, or an admin key.")
    return job


def dismiss(connection: Connection, job_id: str, key: Key) -> Job:
    """From here on the job cannot publish, and its worker will end it."""
    owned(connection, job_id, key)
    ended = {"status": "dismissed", "message": "Cancelled", "finished": func.now()}
    connection.execute(update(jobs).filter_by(id=job_id).where(_UNFINISHED).values(ended))
    job = get(connection, job_id)
    if job.status != "dismissed":
        raise Conflict(f"The job has already ended as {job.status}, so it cannot be cancelled.")
    return job


class Attempt(BaseModel):
    """One run of a job. Only the latest attempt of an unfinished job may change anything."""

    job_id: str
    number: int
    kind: str
    request: dict[str, Any]

    @classmethod
    def begin(cls, connection: Connection, job_id: str) -> "Attempt | None":
        """None if the job has ended, or is ended now for want of further attempts."""
        begun = {"status": "running", "attempts": jobs.c.attempts + 1, "message": "Starting"}
        claim = update(jobs).filter_by(id=job_id).where(_UNFINISHED).values(**begun, progress=0)
        row = connection.execute(claim.returning(jobs)).first()
        if not row:
            return None
        attempt = cls(job_id=job_id, number=row.attempts, kind=row.kind, request=row.request)
        if attempt.number <= MAX_ATTEMPTS:
            return attempt
        cause = f"The job's process ended abruptly {MAX_ATTEMPTS} times, perhaps out of memory."
        attempt.fail(connection, problem_document(500, f"{cause} Nothing was changed."))
        return None

    def is_current(self, connection: Connection) -> bool:
        query = select(jobs.c.id).filter_by(id=self.job_id, attempts=self.number, status="running")
        return bool(connection.scalar(query))

    def has_successor(self, connection: Connection) -> bool:
        """Whether another worker took this one for dead, and has begun the job anew."""
        latest = connection.scalar(select(jobs.c.attempts).filter_by(id=self.job_id))
        return bool(latest != self.number)

    def report(self, connection: Connection, progress: float, message: str) -> None:
        self._update(connection, progress=progress, message=message)

    def succeed(self, connection: Connection, result: dict[str, Any]) -> bool:
        return self._end(
            connection,
            status="successful",
            progress=1,
            message=result.get("message", "Done"),
            result=result,
        )

    def fail(self, connection: Connection, problem: dict[str, Any]) -> None:
        self._end(connection, status="failed", message=problem["detail"], error=problem)

    def _end(self, connection: Connection, **values: Any) -> bool:
        return self._update(connection, finished=func.clock_timestamp(), **values)

    def _update(self, connection: Connection, **values: Any) -> bool:
        current = update(jobs).filter_by(id=self.job_id, attempts=self.number, status="running")
        return bool(connection.execute(current.values(values)).rowcount)
