"""Sending a data set's entries to a service."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hazegrid.cli import report, terminal
from hazegrid.cli.dataset import Entry
from hazegrid.client import Client, Json, ServiceError
from hazegrid.client.client import UPLOADS, segment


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
        report.skipped(terminal.follow(client, entry.label, job, report.counts))
    elif entry.section == "grids":
        client.post("/v1/grids", **fields)
    elif entry.section == "derived":
        terminal.follow(
            client, entry.label, client.post("/v1/layers/derived", **fields), report.counts
        )
    elif entry.section == "models":
        path = f"/v1/models/{segment(str(fields.pop('name')))}/versions"
        job = client.post(path, **{"reuse": True} | fields)
        loaded.versions.append(terminal.follow(client, entry.label, job, _trained))
    else:
        job = client.post("/v1/maps", **fields)
        loaded.maps.append(terminal.follow(client, entry.label, job, lambda made: made["id"])["id"])


def _trained(result: Json) -> str:
    return f"{'skipped: same as ' if result['reused'] else ''}version {result['version']}"
