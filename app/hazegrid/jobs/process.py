"""One attempt at a job, in a process of its own that can be killed."""

import logging
import multiprocessing
import os
import tempfile
import threading
import time
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from sqlalchemy.exc import IntegrityError, OperationalError

from hazegrid.errors import Conflict, Problem
from hazegrid.jobs.handler import Handler, Progress, Run
from hazegrid.jobs.queue import uploads_folder
from hazegrid.jobs.records import Attempt
from hazegrid.store import layers
from hazegrid.store.storage import Storage

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 0.2


def main(storage: Storage, handler: Handler[Any], attempt: Attempt, scratch: Path) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tempfile.tempdir = str(scratch)  # so that nothing is left behind if the process is killed
    os.nice(10)  # requests come first
    try:
        _run(storage, handler, attempt, scratch)
        return
    except OperationalError:
        raise  # the database has gone away, so the worker tries again
    except Problem as error:
        problem = error
    except IntegrityError:
        logger.exception("Job %s lost an input", attempt.job_id)
        problem = Conflict("Something that the job needs was deleted while it ran.")
    except Exception:
        logger.exception("Job %s failed", attempt.job_id)
        problem = Problem("The job met an internal error, which is in the worker's log.")
    with storage.database.writing() as connection:
        attempt.fail(connection, problem.document())


def _run(storage: Storage, handler: Handler[Any], attempt: Attempt, scratch: Path) -> None:
    keys = (f"{uploads_folder(attempt.job_id)}/{number}" for number in count())
    uploads = [storage.files.path(key) for key in takewhile(storage.files.exists, keys)]
    with storage.database.writing() as connection:
        layers.hold_rasters(connection)
        run = Run(
            attempt.job_id, storage, connection, _reporter(storage, attempt), uploads, scratch
        )
        try:
            result = handler.run(run, handler.request.model_validate(attempt.request))
            if not attempt.succeed(connection, result.model_dump(mode="json")):
                raise Conflict("The job was cancelled, or has been given to another worker.")
        except Exception:
            # While the transaction's locks still keep others from storing the same file.
            for key in run.kept:
                storage.files.remove(key)
            raise


def _reporter(storage: Storage, attempt: Attempt) -> Progress:
    last_time, last_message = 0.0, ""

    def report(progress: float, message: str) -> None:
        nonlocal last_time, last_message
        if message != last_message or time.monotonic() - last_time > _PROGRESS_SECONDS:
            last_time, last_message = time.monotonic(), message
            with storage.database.writing() as connection:
                attempt.report(connection, round(progress, 4), message)

    return report


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
