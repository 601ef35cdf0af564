"""`hazegrid serve` and `hazegrid worker`."""

import asyncio
import gc
import logging
import socket
import sys
import time

from hazegrid import limits, logs, scratch
from hazegrid.cli.processes import TEND_SECONDS, running
from hazegrid.errors import Unavailable
from hazegrid.settings import Settings
from hazegrid.store.cluster import Cluster
from hazegrid.store.database import Database
from hazegrid.store.storage import Storage

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 10


def serve(settings: Settings, host: str, port: int, with_worker: bool) -> None:
    logs.to_stderr()
    with (
        _listen(host, port) as listener,
        running(settings, with_worker, limits.LOCK_SECONDS) as (storage, tend),
        scratch.own_folder(),
    ):
        import uvicorn

        from hazegrid.api.app import create_app
        from hazegrid.workflows.first_key import ensure_admin_key

        ensure_admin_key(storage)
        app = create_app(storage, is_stopping=lambda: server.should_exit)
        # Its own access log would show queries, which hold the coordinates of people's homes.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        server: uvicorn.Server = uvicorn.Server(config)

        async def keep_tending() -> None:
            while True:
                tend()
                await asyncio.sleep(TEND_SECONDS)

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
        gc.freeze()  # or each full collection would stall requests to look through the libraries
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(serve_and_tend())


def work(settings: Settings, attach: bool) -> None:
    """The command supervises a second process, which attaches and does the work."""
    logs.to_stderr()
    if attach and settings.database_url:
        from hazegrid.jobs.worker import Worker
        from hazegrid.workflows.handlers import HANDLERS, PRELOAD
        from hazegrid.workflows.upkeep import keep_up

        storage = Storage(settings, settings.database_url.get_secret_value())
        with scratch.own_folder():
            sys.exit(0 if asyncio.run(Worker(storage, HANDLERS, PRELOAD, keep_up).run()) else 1)
    with running(settings, with_worker=True) as (_, tend):
        logger.info("Working")
        while True:
            tend()
            time.sleep(TEND_SECONDS)


def check_worker(settings: Settings) -> None:
    from hazegrid.jobs.census import workers_alive

    url = settings.database_url
    database = Database(
        url.get_secret_value() if url else Cluster(settings.home, settings.cache).url
    )
    database.check(explain=True)
    with database.reading() as connection:
        if not workers_alive(connection, settings.worker_timeout_seconds):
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
