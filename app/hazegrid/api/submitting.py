"""Answering a request with a job."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends, Form, Response, UploadFile
from pydantic import BaseModel

from hazegrid.api.access import Caller, Store
from hazegrid.jobs import queue
from hazegrid.jobs.handler import Handler, RequestT
from hazegrid.jobs.records import Job

MULTIPART = Form(media_type="multipart/form-data")


class Submitter:
    def __init__(self, storage: Store, key: Caller, response: Response) -> None:
        self._storage, self._key, self._response = storage, key, response

    def __call__(
        self, handler: Handler[RequestT], request: RequestT, files: Sequence[UploadFile] = ()
    ) -> Job:
        job = queue.submit(self._storage, handler, request, self._key.id, [f.file for f in files])
        self._response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job

    def upload(
        self, handler: Handler[RequestT], form: BaseModel, files: Sequence[UploadFile]
    ) -> Job:
        """`form` is the handler's request with a further field, `file`."""
        return self(handler, handler.request(**form.model_dump(exclude={"file"})), files)


Submit = Annotated[Submitter, Depends()]
