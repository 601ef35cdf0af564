"""One attempt to fetch a file over HTTP."""

import netrc
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx

from hazegrid.cli.fetching import outcomes
from hazegrid.cli.fetching.addresses import Address
from hazegrid.cli.fetching.outcomes import OnBytes, Transferred, TransientError
from hazegrid.client.transport import is_local
from hazegrid.errors import Problem

_REDIRECTS = 10
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def transfer(
    address: Address, target: Path, validators: Mapping[str, str], on_bytes: OnBytes
) -> Transferred | None:
    """Write the file to `target`, or return None if it is still as the validators say."""
    conditions = {_CONDITIONS[name]: text for name, text in validators.items()}
    try:
        with _answer(address, conditions) as answer, target.open("wb") as file:
            if answer.status_code == 304 and conditions:
                return None
            if answer.status_code != 200:
                was_sent = bool(address.secret_names) or "authorization" in answer.request.headers
                raise outcomes.of_status(answer.status_code, answer.headers, was_sent)
            size = int(answer.headers.get("content-length", 0)) or None
            for piece in answer.iter_bytes():
                on_bytes(file.tell() + len(piece), size)
                file.write(piece)
            return _transferred(answer.headers)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        fault = _fault(error)
    raise fault  # outside the handler, so that the library's error and its URL are in no traceback


@cache
def _client(is_remote: bool) -> httpx.Client:
    """Return a client that trusts the system's certificates. A proxy cannot reach our loopback."""
    timeout = httpx.Timeout(60, connect=15)
    return httpx.Client(verify=ssl.create_default_context(), timeout=timeout, trust_env=is_remote)


@contextmanager
def _answer(address: Address, conditions: dict[str, str]) -> Iterator[httpx.Response]:
    """Follow the redirects. httpx would pass a secret header on to another host."""
    text, private = address.revealed()
    first = url = httpx.URL(text)
    for _ in range(_REDIRECTS):
        is_first_host = (url.scheme, url.netloc) == (first.scheme, first.netloc)
        headers = httpx.Headers(conditions | (private if is_first_host else {}), "utf-8")
        login = None if "authorization" in headers else _login(first if is_first_host else url)
        with _client(not is_local(text)).stream("GET", url, headers=headers, auth=login) as answer:
            if not answer.next_request:
                yield answer
                return
            url = answer.next_request.url
    raise httpx.TooManyRedirects("")


def _login(url: httpx.URL) -> httpx.Auth | None:
    """Return the user and password in the URL, or else those in `~/.netrc`."""
    if url.userinfo:
        return httpx.BasicAuth(url.username, url.password)
    with suppress(OSError, netrc.NetrcParseError):
        return httpx.NetRCAuth(os.environ.get("NETRC"))
    return None


def _transferred(headers: Mapping[str, str]) -> Transferred:
    ahead = outcomes.seconds_ahead(headers, "last-modified")
    if ahead is not None and ahead > -outcomes.FRESH_SECONDS:
        return Transferred(is_certain=False)
    best = [name for name in _CONDITIONS if name in headers][:1]
    # Without either, a broken connection looks like the end of the file.
    marks_its_end = "content-length" in headers or "chunked" in headers.get("transfer-encoding", "")
    return Transferred({name: headers[name] for name in best}, marks_its_end)


def _fault(error: Exception) -> Problem:
    match error:
        case httpx.TooManyRedirects() | httpx.UnsupportedProtocol():
            return Problem("the host's redirects lead to no file")
        case httpx.LocalProtocolError() | httpx.InvalidURL() | ValueError():
            return Problem("the address or a header holds characters that cannot be sent")
        case httpx.ConnectError() if str(error).startswith("[SSL"):
            return Problem("the host's certificate is not valid, or TLS failed")
        case httpx.ConnectError():  # its text is the system's, and has no address
            return TransientError(f"the host cannot be reached ({error})")
        case httpx.ProxyError():
            return TransientError(
                "the proxy did not connect to the host. Check its rules and login"
            )
        case httpx.TimeoutException():
            return TransientError("the host did not answer in time")
    return TransientError("the connection failed, or the download was cut short")
