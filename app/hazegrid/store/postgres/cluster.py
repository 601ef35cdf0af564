"""The private PostgreSQL in a home. The holder of the home's lock runs it; others attach."""

import hashlib
import os
import re
import shutil
import signal
import stat
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg
from filelock import FileLock, Timeout
from psycopg.conninfo import make_conninfo

from hazegrid import lifetime, priority
from hazegrid.errors import Unavailable
from hazegrid.store.database import Connection
from hazegrid.store.postgres import accounts, executables
from hazegrid.store.postgres.accounts import Account

_DATA = "postgres"
_START_SECONDS = 120
# A socket's path has about 100 bytes, of which the file's name takes 14.
_PLAIN_SHORT_PATH = re.compile(r"[\w./-]{1,80}", re.ASCII)
_SERVER_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "temp_buffers": "128MB",
    "max_wal_size": "4GB",
    "max_connections": "200",
}


class Cluster:
    """The private PostgreSQL server of one home, reached through a Unix socket."""

    def __init__(self, home: Path, cache: Path) -> None:
        self._home, self._cache = home, cache
        self._data, self._log = home / _DATA, home / "postgres.log"
        self._sockets = home / "socket"
        if not _PLAIN_SHORT_PATH.fullmatch(str(self._sockets)):
            name = hashlib.sha256(os.fsencode(home)).hexdigest()[:24]
            self._sockets = Path("/tmp", f"hazegrid-{name}")
        self._lock = FileLock(home / "lock")
        self._server: subprocess.Popen[bytes] | None = None
        self.url = make_conninfo(
            host=str(self._sockets), port=5432, user="hazegrid", dbname="postgres"
        )

    def start(self) -> None:
        """Return once the database answers, whoever runs it. Call from the main thread."""
        deadline = time.monotonic() + _START_SECONDS
        self.tend()
        while not self._answers():
            if time.monotonic() > deadline or (self._server and self._server.poll() is not None):
                log = self._log.read_text(errors="replace")[-1500:] if self._log.exists() else ""
                raise Unavailable(f"The private database did not start. {self._log} ends:\n{log}")
            time.sleep(0.05)
            if not self._server:
                self.tend()

    def tend(self) -> None:
        """Start the server if it has ended and no other process is in charge of it."""
        if self._server and self._server.poll() is None:
            return
        if not self._lock.is_locked:
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                return
        self._launch()

    def stop(self) -> None:
        """Stop the server if this process started it, and release the home's lock."""
        if self._server:
            lifetime.stop(self._server, signal.SIGINT)
            self._server = None
            with suppress(OSError):
                self._sockets.rmdir()
        self._lock.release()

    def _answers(self) -> bool:
        if not self._sockets.exists():
            return False
        self._check_sockets_are_ours()
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def _check_sockets_are_ours(self) -> None:
        """Refuse another user's socket folder: its permissions are the database's only guard."""
        status = self._sockets.lstat()
        owners = {os.geteuid(), accounts.NOBODY} if os.geteuid() == 0 else {os.geteuid()}
        if not stat.S_ISDIR(status.st_mode) or status.st_uid not in owners:
            raise Unavailable(
                f"{self._sockets} belongs to another user. Run as that user, or remove it."
            )

    def _launch(self) -> None:
        version = self._data / "PG_VERSION"
        major = int(version.read_text()) if version.exists() else None
        programs = executables.find_or_install(self._cache, major)
        self._sockets.mkdir(mode=0o700, exist_ok=True)
        self._check_sockets_are_ours()
        self._sockets.chmod(0o700)
        account = accounts.choose(programs / "postgres", [self._home, self._sockets])
        if major is None:
            self._initialise(programs, account)
        self._end_leftovers()
        account.take(self._data)
        account.take(self._sockets)
        settings = {**_SERVER_SETTINGS, "unix_socket_directories": self._sockets}
        command = [*account.wrapper, str(programs / "postgres"), "-D", str(self._data)]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with os.fdopen(os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)) as log:
            self._server = lifetime.spawn(
                command, signal.SIGINT, stdout=log, stderr=log, **_options(account)
            )

    def _initialise(self, programs: Path, account: Account) -> None:
        """Create the cluster in a draft folder, so that an interruption leaves no half of it."""
        draft = self._data.with_name("postgres.new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        account.take(draft)
        command = [*account.wrapper, str(programs / "initdb"), "-D", str(draft)]
        command += ["--username=hazegrid", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        done = subprocess.run(command, capture_output=True, text=True, **_options(account))
        if done.returncode:
            raise Unavailable(f"The private database could not be created:\n{done.stderr}")
        draft.rename(self._data)

    def _end_leftovers(self) -> None:
        """End a killed service's servers. The id in postmaster.pid may have been reused."""
        if not (pid_file := self._data / "postmaster.pid").exists():
            return
        leftovers = [
            process
            for process in psutil.process_iter(["name", "cwd"])
            if process.info["cwd"] == str(self._data)
            and (process.info["name"] or "").startswith("postgres")
        ]
        for stop_signal in (signal.SIGQUIT, signal.SIGKILL):
            for process in leftovers:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(stop_signal)
            _, leftovers = psutil.wait_procs(leftovers, timeout=5)
        pid_file.unlink(missing_ok=True)
        for socket in self._sockets.iterdir():
            socket.unlink()


def lower_priority(home: Path, connection: Connection) -> None:
    """If the database is this home's, let the process that serves the connection give way."""
    pid = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one()
    with suppress(psutil.Error, OSError):  # on another machine, the number means nothing here
        if Path(psutil.Process(pid).cwd()).samefile(home / _DATA):
            priority.lower_process(pid)
            priority.lower_session(pid)


def _options(account: Account) -> dict[str, Any]:
    # A clean environment keeps our secrets, and any PG* or PROJ_* variable, from the server.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    return {"cwd": "/", "env": environment, **account.options}
