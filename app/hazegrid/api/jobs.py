from hazegrid.api.access import Caller, Store, needs, resource
from hazegrid.api.paging import Listing, Paging
from hazegrid.jobs import records
from hazegrid.jobs.records import Job, Status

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
        return records.dismiss(connection, job_id, key)
