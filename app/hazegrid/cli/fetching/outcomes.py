"""How an attempt to fetch a file can end. No message quotes a library, which may quote a key."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import responses

from hazegrid.errors import Forbidden, NotFound, Problem, Unavailable

FRESH_SECONDS = 2
"""A file that changed so lately may still be growing, and may change again under the same date."""

OnBytes = Callable[[int, int | None], None]
"""Called with the bytes so far, and the file's size if it is known."""


@dataclass(frozen=True)
class Transferred:
    """A file was written."""

    validators: dict[str, str] = field(default_factory=dict)
    """What tells the next time whether it has changed. Empty if nothing can."""
    is_certain: bool = True
    """False if it may be only the start of the file."""


class Absent(NotFound):
    """The host has no such file, or an empty one."""


class Hidden(Forbidden):
    """S3 refused a file. It does so too for an absent file, unless the caller may list files."""


class TransientError(Unavailable):
    """A fault that another attempt may not have."""

    def __init__(self, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


def of_status(status: int, headers: Mapping[str, str], has_credentials: bool) -> Problem:
    """Return the fault that an answer without a file stands for. The headers are in lower case."""
    answer = f"the host answered {status} {responses.get(status, '')}".strip()
    if status in (202, 204, 404, 410):
        return Absent(answer)
    if status in (408, 425, 429) or status >= 500:
        text = headers.get("retry-after", "").strip()
        seconds = float(text) if text.isdecimal() else seconds_ahead(headers, "retry-after")
        return TransientError(answer, seconds)
    if status == 403 and ("x-amz-request-id" in headers or headers.get("server") == "AmazonS3"):
        cause = "the credentials" if has_credentials else "that the file is public"
        return Hidden(f"{answer}. Check the address and {cause}")
    if status in (401, 403) and has_credentials:
        return Forbidden(f"{answer}. Check the credentials")
    if status == 401:
        return Forbidden(f"{answer}. It asks for a login or a key")
    if status == 403:
        return Forbidden(
            f"{answer}. Check the address and that the file is public. If so, the host, a proxy "
            "or a firewall blocks this machine"
        )
    return Problem(answer)


def seconds_ahead(headers: Mapping[str, str], name: str) -> float | None:
    """Return how far the date in a header is ahead of the host's own clock, if it is a date."""
    moment, now = _moment(headers.get(name)), _moment(headers.get("date")) or datetime.now(UTC)
    return (moment - now).total_seconds() if moment else None


def _moment(text: str | None) -> datetime | None:
    with suppress(ValueError):
        moment = parsedate_to_datetime(text or "")
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
