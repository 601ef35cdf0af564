from typing import Annotated

from fastapi import UploadFile
from pydantic import Field

from hazegrid.api.http.access import needs, resource
from hazegrid.api.http.submitting import MULTIPART, Submit
from hazegrid.jobs.records import Job
from hazegrid.workflows.ingest import read_header

router = resource("Observations")


class HeaderForm(read_header.HeaderRequest):
    file: UploadFile = Field(description="A table of stations or readings")


@router.post("/tables/header", status_code=202, openapi_extra=needs("ingest"))
def read_table_header(form: Annotated[HeaderForm, MULTIPART], submit: Submit) -> Job:
    """Read a table's `columns`, each with its `header` and `examples`. Nothing is stored."""
    return submit.upload(read_header.HANDLER, form, [form.file])
