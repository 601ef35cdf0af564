"""Running the service's processes, and keeping them running."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from hazegrid import lifetime
from hazegrid.errors import Problem, Unavailable
from hazegrid.settings import Settings
from hazegrid.store.cluster import Cluster
from hazegrid.store.database import Database
from hazegrid.store.storage import Storage

logger = logging.getLogger(__name__)

_TEND_SECONDS = 1


class WorkerProcess:
    def __init__(self, storage: Storage) -> None:
        self._environment = (
            os.environ
            | lifetime.NUMERIC_ENVIRONMENT
            | {"HAZEGRID_DATABASE_URL": storage.database.url}
        )
        self._process: subprocess.Popen[bytes] | None = None

    def tend(self) -> None:
        if self._process and self._process.poll() is None:
            return
        if self._process:
            logger.warning(
                "The worker ended with status %s; restarting it", self._process.returncode
            )
        command = [sys.executable, "-P", "-m", "hazegrid", "worker", "--attach"]
        self._process = lifetime.spawn(command, signal.SIGTERM, env=self._environment)

    def stop(self) -> None:
        if self._process:
            lifetime.stop(self._process, signal.SIGTERM, patience=10)


@contextmanager
def _running(settings: Settings, with_worker: bool) -> Iterator[tuple[Storage, Callable[[], None]]]:
    """A migrated store, and a call that restarts whatever has ended. For the main thread only."""
    lifetime.exit_on_termination()
    settings.make_home()
    parts: list[Cluster | WorkerProcess] = []
    with ExitStack() as stack:
        if settings.database_url:
            url = settings.database_url.get_secret_value()
        else:
            parts.append(cluster := Cluster(settings.home, settings.cache))
            stack.callback(cluster.stop)
            cluster.start()
            url = cluster.url
        storage = Storage(settings, url)
        stack.callback(storage.database.close)
        storage.database.check(explain=True)
        storage.database.migrate()
        if with_worker:
            parts.append(worker := WorkerProcess(storage))
            stack.callback(worker.stop)

        def tend() -> None:
            for part in parts:
                part.tend()

        tend()
        yield storage, tend


def serve(settings: Settings, host: str, port: int, with_worker: bool) -> None:
    _log_to_stderr()
    with _listen(host, port) as listener, _running(settings, with_worker) as (storage, tend):
        import uvicorn

        from hazegrid.api.app import create_app
        from hazegrid.workflows.first_key import ensure_admin_key

        ensure_admin_key(storage)
        # No access log: queries hold the coordinates of people's homes.
        config = uvicorn.Config(
            create_app(storage), log_config=None, access_log=False, timeout_graceful_shutdown=10
        )
        server = uvicorn.Server(config)

        async def keep_tending() -> None:
            while True:
                await asyncio.sleep(_TEND_SECONDS)
                try:
                    tend()
                except (Problem, OSError):
                    logger.exception("A part of the service could not be restarted")

        async def serve_and_tend() -> None:
            tending = asyncio.create_task(keep_tending())
            await server.serve([listener])
            tending.cancel()

        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        name = f"[{reachable}]" if ":" in reachable else reachable
        url = f"http://{name}:{listener.getsockname()[1]}"
        settings.url_file.write_text(url)
        logger.info("Serving at %s; the API is described at %s/docs", url, url)
        if not settings.admin_key and settings.admin_key_file.exists():
            logger.info("The first admin key is in %s", settings.admin_key_file)
        asyncio.run(serve_and_tend())


def work(settings: Settings, attach: bool) -> None:
    """The command supervises a second process, which attaches and does the work."""
    _log_to_stderr()
    if attach and settings.database_url:
        from hazegrid.jobs.worker import Worker
        from hazegrid.workflows.handlers import HANDLERS, PRELOAD

        storage = Storage(settings, settings.database_url.get_secret_value())
        sys.exit(0 if asyncio.run(Worker(storage, HANDLERS, PRELOAD).run()) else 1)
    with _running(settings, with_worker=True) as (_, tend):
        logger.info("Working")
        while True:
            time.sleep(_TEND_SECONDS)
            tend()


def check_worker(settings: Settings) -> None:
    from hazegrid.jobs.worker import any_alive

    url = settings.database_url
    database = Database(
        url.get_secret_value() if url else Cluster(settings.home, settings.cache).url
    )
    database.check(explain=True)
    if not any_alive(database):
        raise Unavailable("No worker is alive. Start one with `hazegrid worker`.")


def _listen(host: str, port: int) -> socket.socket:
    """Bound first, so that a taken port is found out before a database is started."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # asyncio turns off Nagle's delay only for a socket that names its protocol.
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try --port."
        ) from None
    return listener


def _log_to_stderr() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("hazegrid").setLevel(logging.INFO)
