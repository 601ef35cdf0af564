"""Faults that a user can act on. Each message names the cause and, where there is one, a remedy."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, ClassVar


class Problem(Exception):
    status: ClassVar[int] = 500

    def __init__(self, detail: str, **extensions: Any) -> None:
        super().__init__(detail)
        self.extensions = extensions

    def document(self) -> dict[str, Any]:
        return problem_document(self.status, str(self), **self.extensions)


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem, ValueError):
    """A ValueError too, so that Pydantic reports it against the field that was checked."""

    status = 422


class TooMany(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


class NoSpace(Problem):
    status = 507

    def __init__(self, detail: str = "The service's disk is full") -> None:
        super().__init__(f"{detail}. Nothing was changed. An admin must free some space.")


def problem_document(status: int, detail: str, **extensions: Any) -> dict[str, Any]:
    """An RFC 9457 problem document."""
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail, **extensions}


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    texts = [str(name)[:80] for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"
