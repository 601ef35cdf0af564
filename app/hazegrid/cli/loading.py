"""Sending a data set's entries to a service."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from hazegrid.cli import terminal
from hazegrid.cli.dataset import UPLOADS, Entry
from hazegrid.client.client import Client, Json, ServiceError


@dataclass
class Loaded:
    versions: list[Json] = field(default_factory=list)
    maps: list[str] = field(default_factory=list)


def load(client: Client, entries: Sequence[Entry]) -> Loaded:
    loaded = Loaded()
    for entry in entries:
        try:
            _send(client, entry, loaded)
        except ServiceError as error:
            raise ServiceError(error.problem | {"detail": f"{entry.label}: {error}"}) from None
    return loaded


def _send(client: Client, entry: Entry, loaded: Loaded) -> None:
    fields = dict(entry.fields)
    if entry.section in UPLOADS:
        job = client.upload(UPLOADS[entry.section], entry.files, fields)
        for skipped in terminal.follow(client, entry.label, job, _imported).get("reasons", []):
            lines = ", ".join(map(str, skipped["lines"][:5]))
            terminal.say(
                f"  {skipped['count']:,} skipped: {skipped['reason']} (lines {lines})", "yellow"
            )
    elif entry.section == "grids":
        client.post("/v1/grids", **fields)
    elif entry.section == "derived":
        terminal.follow(client, entry.label, client.post("/v1/layers/derived", **fields), _imported)
    elif entry.section == "models":
        path = f"/v1/models/{quote(str(fields.pop('name')), safe='')}/versions"
        job = client.post(path, **{"reuse": True} | fields)
        loaded.versions.append(terminal.follow(client, entry.label, job, _trained))
    else:
        job = client.post("/v1/maps", **fields)
        loaded.maps.append(terminal.follow(client, entry.label, job, lambda made: made["id"])["id"])


def _imported(result: Json) -> str:
    if "inserted" in result:
        counts = ("inserted", "updated", "unchanged")
        return ", ".join(f"{result[count]:,} {count}" for count in counts if result[count])
    for noun in ("regions", "features"):
        if noun in result:
            return f"{result[noun]:,} {noun}"
    several = f", {count} periods" if (count := len(result["periods"])) > 1 else ""
    return f"{result['width']} × {result['height']} cells{several}"


def _trained(result: Json) -> str:
    return f"{'skipped: same as ' if result['reused'] else ''}version {result['version']}"
