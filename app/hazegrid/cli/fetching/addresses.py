"""Where a file is. An address holds only the names of its secrets, so it is safe to keep."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from hazegrid.client.transport import is_local
from hazegrid.errors import Invalid

SECRET_PREFIX = "HAZEGRID_SECRET_"
"""A data set file can name only these variables, or a stranger's file could send away any other."""

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_SECRET = re.compile(r"\$\{([^{}]*)\}")
_CREDENTIAL_HEADERS = ("authorization", "cookie")


def is_url(place: str) -> bool:
    """Return whether a text is a URL, and not a path."""
    return bool(_SCHEME.match(place))


def _secret(name: re.Match[str]) -> str:
    return os.environ[name[1]].strip()


@dataclass(frozen=True)
class Address:
    """A path or a URL, and the headers to send with it."""

    place: str
    headers: tuple[tuple[str, str], ...] = ()

    @property
    def scheme(self) -> str:
        """The URL's scheme, or an empty text for a path."""
        return match[1].lower() if (match := _SCHEME.match(self.place)) else ""

    @property
    def host(self) -> str:
        """The host with its port, or the bucket."""
        return urlsplit(self.place).netloc.rpartition("@")[2] if self.scheme else ""

    @property
    def name(self) -> str:
        """The file's own name, in letters that are safe on any disk."""
        path = urlsplit(self.place).path if self.scheme else self.place
        return re.sub(r"[^\w.-]", "_", Path(path).name, flags=re.ASCII)[-80:].lstrip(".") or "file"

    def __str__(self) -> str:
        """The address for messages: without a user or a query, which may hold a typed key."""
        if not self.scheme:
            return self.place
        parts = urlsplit(self.place)
        return f"{self.scheme}://{self.host}{parts.path}" + "?…" * bool(parts.query)

    def check(self) -> None:
        """Refuse an address that cannot be fetched, or that would expose a credential."""
        if not self.scheme:
            return
        if self.scheme not in ("https", "http", "s3"):
            raise Invalid(f"An address begins with {self.scheme}://. It must be https, http or s3.")
        try:
            parts = urlsplit(self.place)
            is_whole = bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_whole = False
        if not is_whole:
            raise Invalid(f"An address that begins with {self.scheme}:// has no valid host.")
        typed = [text for name, text in self.headers if name.lower() in _CREDENTIAL_HEADERS]
        if not all(_SECRET.search(text) for text in filter(None, [parts.password, *typed])):
            raise Invalid(
                f"{self} has a credential written in the file. Put it in a variable such as "
                f"{SECRET_PREFIX}KEY, and write ${{{SECRET_PREFIX}KEY}} in its place."
            )
        if self.scheme == "s3" and (self.secret_names or self.headers):
            raise Invalid(f"{self} takes its key from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        if _SECRET.search(self.host):
            raise Invalid(f"The host of {self} cannot be a secret.")
        for name in self.secret_names:
            if not name.startswith(SECRET_PREFIX):
                raise Invalid(
                    f"{self} asks for the variable {name}. Only those whose names begin with "
                    f"{SECRET_PREFIX} can be sent."
                )
            if not os.environ.get(name, "").strip():
                raise Invalid(f"{self} needs the variable {name}, which is not set.")
        if self.secret_names and self.scheme == "http" and not is_local(f"http://{self.host}"):
            raise Invalid(f"{self} would send a secret unencrypted. Use https.")

    @property
    def secret_names(self) -> list[str]:
        """The variables that hold its credentials."""
        texts = self.place, *(text for _, text in self.headers)
        return [name for text in texts for name in _SECRET.findall(text)]

    def at(self, mirror: str | None) -> "Address":
        """Return the address on a mirror, which has a folder for each host and gets no secret."""
        if not mirror or self.scheme not in ("http", "https") or self.secret_names:
            return self
        parts = urlsplit(self.place)
        query = f"?{parts.query}" * bool(parts.query and is_url(mirror))
        return replace(self, place=f"{mirror.rstrip('/')}/{self.host}{parts.path}{query}")

    def is_quoted_in(self, content: bytes) -> bool:
        """Return whether the bytes hold one of its secrets that is too long to be a chance."""
        secrets = (os.environ[name].strip() for name in self.secret_names)
        forms = (form for text in secrets for form in (text, quote(text, safe="")) if len(text) > 7)
        return any(os.fsencode(form) in content for form in forms)

    def revealed(self) -> tuple[str, dict[str, str]]:
        """Return the URL and the headers with their secrets. Neither may be shown or stored."""
        url = _SECRET.sub(lambda name: quote(_secret(name), safe=""), self.place)
        headers = {header: _SECRET.sub(_secret, text) for header, text in self.headers}
        return quote(url.partition("#")[0], safe="%/:?@!$&'()*+,;=[]"), headers
