"""The worker: takes jobs from the queue, watches their processes, and recovers lost ones."""

import asyncio
import logging
import multiprocessing.forkserver
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar, get_args

import procrastinate
from sqlalchemy import text

from hazegrid.jobs import process
from hazegrid.jobs.handler import Handler, Lane
from hazegrid.jobs.queue import TASK, uploads_folder
from hazegrid.jobs.records import Attempt
from hazegrid.store.database import Connection, Database
from hazegrid.store.storage import Storage

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2
STALLED_SECONDS = 15
_WATCH_SECONDS = 0.1
_UPKEEP_SECONDS = 3
_STOP_SECONDS = 2

T = TypeVar("T")


def any_alive(database: Database) -> bool:
    beating = "SELECT FROM procrastinate_workers WHERE last_heartbeat > now() - :age"
    with database.reading() as connection:
        age = {"age": timedelta(seconds=STALLED_SECONDS)}
        return bool(connection.scalar(text(f"SELECT EXISTS ({beating})"), age))


class Worker:
    def __init__(
        self, storage: Storage, handlers: Sequence[Handler[Any]], preload: Sequence[str]
    ) -> None:
        """Job processes are forked from a server that has imported `preload`, and run nothing."""
        self._storage = storage
        self._handlers = {handler.kind: handler for handler in handlers}
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload([process.__name__, *preload])
        connector = procrastinate.PsycopgConnector(
            conninfo=storage.database.url, min_size=1, max_size=8
        )
        self._queue = procrastinate.App(connector=connector)
        # The queue always tries again; `Attempt.begin` keeps the count and gives up.
        self._queue.task(name=TASK, retry=procrastinate.RetryStrategy(wait=1))(self._run_job)

    async def run(self) -> bool:
        """Work until told to stop, which gives True, or until the database is lost."""
        stop = asyncio.Event()
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop_signal, stop.set)
        multiprocessing.forkserver.ensure_running()
        async with self._queue.open_async():
            parts = [stop.wait(), self._keep_up(), *map(self._serve, get_args(Lane))]
            tasks = [asyncio.create_task(part) for part in parts]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            ended, stuck = await asyncio.wait(tasks, timeout=_STOP_SECONDS)
            for task in ended:
                if not task.cancelled() and task.exception():
                    logger.error("The worker is stopping: %s", task.exception())
            if stuck:  # waiting to sign off from a database that is gone
                os._exit(1)
        return stop.is_set()

    async def _serve(self, lane: Lane) -> None:
        await self._queue.run_worker_async(
            queues=[lane],
            name=lane,
            install_signal_handlers=False,
            delete_jobs="always",
            fetch_job_polling_interval=1,
            shutdown_graceful_timeout=0,
            update_heartbeat_interval=HEARTBEAT_SECONDS,
            stalled_worker_timeout=STALLED_SECONDS,
        )

    async def _keep_up(self) -> None:
        manager = self._queue.job_manager
        while True:
            for job in await manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
                # Another worker may have got there first.
                with suppress(procrastinate.exceptions.ConnectorException):
                    await manager.retry_job(job)
            await asyncio.to_thread(self._storage.remove_unused_rasters)
            await asyncio.sleep(_UPKEEP_SECONDS)

    async def _run_job(self, job_id: str) -> None:
        while attempt := await self._in_transaction(lambda c: Attempt.begin(c, job_id)):
            with tempfile.TemporaryDirectory(prefix="hazegrid-job-") as scratch:
                arguments = self._storage, self._handlers[attempt.kind], attempt, Path(scratch)
                child = self._processes.Process(target=process.main, args=arguments)
                await asyncio.to_thread(child.start)
                await self._watch(child, attempt)
            if await self._in_transaction(attempt.has_successor):
                return
        await asyncio.to_thread(self._storage.files.remove, uploads_folder(job_id))

    async def _watch(self, child: BaseProcess, attempt: Attempt) -> None:
        """Wait for the process, and kill it once its attempt no longer counts."""
        try:
            while child.is_alive() and await self._in_transaction(attempt.is_current):
                await asyncio.to_thread(wait, [child.sentinel], _WATCH_SECONDS)
        finally:
            child.kill()
            child.join()

    async def _in_transaction(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self._storage.database.writing() as connection:
                return work(connection)

        return await asyncio.to_thread(run)
