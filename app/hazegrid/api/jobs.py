from fastapi.responses import FileResponse

from hazegrid.api.access import Caller, Store, needs, resource
from hazegrid.api.paging import Listing, Paging
from hazegrid.errors import NotFound
from hazegrid.jobs import records
from hazegrid.jobs.handler import Download, download_key
from hazegrid.jobs.queue import uploads_folder
from hazegrid.jobs.records import Job, Status
from hazegrid.store.keys import Key
from hazegrid.store.storage import Storage

router = resource("Jobs")


# Not public: a failed import's error quotes the file.
@router.get("/jobs", openapi_extra=needs("reader"))
def list_jobs(storage: Store, paging: Paging, status: Status | None = None) -> Listing[Job]:
    """The newest come first."""
    with storage.database.reading() as connection:
        return paging.listing(records.listed(connection, paging.page, status))


@router.get("/jobs/{job_id}", openapi_extra=needs("reader"))
def get_job(storage: Store, job_id: str) -> Job:
    with storage.database.reading() as connection:
        return records.get(connection, job_id)


@router.delete("/jobs/{job_id}", openapi_extra=needs("reader"))
def cancel_job(storage: Store, key: Caller, job_id: str) -> Job:
    """A cancelled job changes nothing. A key may cancel its own jobs, and an admin key any."""
    with storage.database.writing() as connection:
        job = records.dismiss(connection, job_id, key)
    storage.files.remove(uploads_folder(job.id))
    return job


def _with_download(storage: Storage, key: Key, job_id: str) -> Download:
    with storage.database.reading() as connection:
        job = records.owned(connection, job_id, key)
    if not (job.result and storage.files.exists(download_key(job.id))):
        raise NotFound(f"The job is {job.status}, and has no file to download.")
    return Download(**job.result)


@router.get("/jobs/{job_id}/download", response_class=FileResponse, openapi_extra=needs("reader"))
def download_result(storage: Store, key: Caller, job_id: str) -> FileResponse:
    name = _with_download(storage, key, job_id).file
    return FileResponse(storage.files.path(download_key(job_id)), filename=name)


@router.delete("/jobs/{job_id}/download", status_code=204, openapi_extra=needs("reader"))
def delete_result(storage: Store, key: Caller, job_id: str) -> None:
    _with_download(storage, key, job_id)
    storage.files.remove(download_key(job_id))
