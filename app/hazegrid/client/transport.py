"""Requests, jobs and downloads over HTTP."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from hazegrid import causes
from hazegrid.errors import Problem, Unauthorized, Unavailable, problem_document
from hazegrid.settings import Settings

DEFAULT_URL = "http://127.0.0.1:8000"

Json = dict[str, Any]

_LONGEST_POLL_SECONDS = 0.5


class ServiceError(Problem):
    """The service's problem document, from a refused request or a failed job.

    `type` is the document's, and `cause` is the name at its end, such as `too_few_readings`.
    """

    def __init__(self, problem: Json) -> None:
        # An answer without a type is not Hazegrid's, but a proxy's or another service's.
        cause = problem.get("type", "unavailable").removeprefix(causes.TYPE_PREFIX)
        super().__init__(problem["detail"], cause=cause)
        self.problem = problem


class JobFailed(ServiceError):
    """A job has ended without success."""


def segment(name: str) -> str:
    """Escape a name for use as one part of a URL's path."""
    return quote(name, safe="")


def is_local(url: str) -> bool:
    """Return whether a URL is of this machine."""
    return httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")


def version_path(model: str) -> str:
    """Return the path of `name`, `name@3` or `name@alias`."""
    name, _, which = model.partition("@")
    return f"/v1/models/{segment(name)}/versions/{segment(which or 'production')}"


class Transport:
    """Sends requests with a key. A refused request raises ServiceError."""

    def __init__(self, url: str, key: str | None = None, *, is_here: bool = False) -> None:
        """No proxy is used if the service `is_here`, on this machine, or has a loopback address."""
        self.url = url.rstrip("/")
        self.on_progress: Callable[[Json], object] = lambda job: None
        """Called with a job's document, again and again, while `wait` waits for it."""
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(600, connect=10),
            trust_env=not (is_here or is_local(url)),
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Connect to HAZEGRID_URL, or else to the service that runs in this home."""
        noted = settings.url_file.read_text() if settings.url_file.exists() else DEFAULT_URL
        url = settings.url or noted
        connect = partial(cls, url, is_here=not settings.url)
        if settings.api_key:
            return connect(settings.api_key.get_secret_value())
        # This home's admin key is never sent to another machine.
        if not settings.url or is_local(url):
            if settings.admin_key:
                return connect(settings.admin_key.get_secret_value())
            if settings.admin_key_file.exists():
                return connect(settings.admin_key_file.read_text().strip())
        raise Unauthorized(
            f"There is no key for {url}. Set HAZEGRID_API_KEY, or start `hazegrid serve` first."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def get(self, path: str, /, **query: Any) -> Json:
        """Send a GET, without the query fields that are None."""
        return self._json("GET", path, params=_stated(query))

    def items(self, path: str, **query: Any) -> Iterator[Json]:
        """Yield every item of a list, over all its pages."""
        while path:
            page = self.get(path, **query)
            yield from page["items"]
            path, query = page["next"], {}

    def post(self, path: str, **body: Any) -> Json:
        """Send a POST with a JSON body."""
        return self._json("POST", path, json=body)

    def post_once(self, idempotency_key: str, path: str, body: Json) -> Json:
        """Send a POST that the service does only once, however often it is sent with this key."""
        return self._json("POST", path, json=body, headers={"Idempotency-Key": idempotency_key})

    def put(self, path: str, **body: Any) -> Json:
        """Send a PUT with a JSON body."""
        return self._json("PUT", path, json=body)

    def delete(self, path: str, **query: Any) -> Json:
        """Send a DELETE."""
        return self._json("DELETE", path, params=query)

    def upload(self, path: str, files: Sequence[Path], fields: Mapping[str, Any]) -> Json:
        """Send files with a form, and return their job. A field that is a Path is a file too."""
        paths = {name: v for name, v in fields.items() if isinstance(v, Path)}
        form = _stated({name: v for name, v in fields.items() if name not in paths})
        named = [*(("file", file) for file in files), *paths.items()]
        with ExitStack() as stack:
            parts = [(name, (f.name, stack.enter_context(f.open("rb")))) for name, f in named]
            return self._json("POST", path, files=parts, data=form)

    def wait(self, job: Json) -> Json:
        """Wait for a job and return its result. Ctrl-C cancels the job."""
        start = time.monotonic()
        try:
            while job["status"] in ("accepted", "running"):
                self.on_progress(job)
                time.sleep(min(0.05 + (time.monotonic() - start) / 50, _LONGEST_POLL_SECONDS))
                job = self.get(f"/v1/jobs/{job['id']}")
        except KeyboardInterrupt:
            with suppress(Problem):
                self.delete(f"/v1/jobs/{job['id']}")
            raise
        self.on_progress(job)
        if job["status"] != "successful":
            cancelled = problem_document(409, "The job was cancelled.", "job_cancelled")
            raise JobFailed(job["error"] or cancelled)
        result: Json = job["result"]
        return result

    def download(self, path: str, target: Path, **query: Any) -> None:
        """Save the answer to a GET in a file."""
        with self._send("GET", path, params=_stated(query)) as response, target.open("wb") as file:
            file.writelines(response.iter_bytes())

    def _json(self, method: str, path: str, **options: Any) -> Json:
        with self._send(method, path, **options) as response:
            return response.json() if response.read() else {}

    @contextmanager
    def _send(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        # httpx would put `params` in the place of the path's own query, even if they are empty.
        url = httpx.URL(path).copy_merge_params(options.pop("params", {}))
        try:
            with self.http.stream(method, url, **options) as response:
                if not response.is_success:
                    response.read()
                    if response.headers.get("content-type") == "application/problem+json":
                        raise ServiceError(response.json())
                    status = response.status_code
                    detail = f"{self.url} answered {status}, and not as Hazegrid does."
                    raise ServiceError({"status": status, "detail": detail})
                yield response
        except httpx.TransportError as error:
            raise Unavailable(
                f"No service answers at {self.url} ({error}). Start `hazegrid serve`, or set "
                "HAZEGRID_URL."
            ) from error


def _stated(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a query or a form: without what is None, and with an object as JSON."""
    stated = {name: value for name, value in fields.items() if value is not None}
    return {name: json.dumps(v) if isinstance(v, dict) else v for name, v in stated.items()}
