"""Versions in memory. They never change, so a cached one is never stale."""

import threading
from dataclasses import dataclass
from functools import cached_property

from cachetools import LRUCache

from hazegrid.science import models
from hazegrid.science.applicability import Domain
from hazegrid.science.intervals import ErrorModel
from hazegrid.science.long_term import MeanErrors
from hazegrid.science.models.base import ModelKind, State
from hazegrid.science.periods import Period, expand
from hazegrid.store import version_files, versions
from hazegrid.store.database import Connection
from hazegrid.store.manifest import Manifest
from hazegrid.store.storage import Storage
from hazegrid.workflows.network import Network

_CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    kind: ModelKind
    state: State
    network: Network
    size: int

    @cached_property
    def periods(self) -> list[Period]:
        """Those that it was trained to answer."""
        given = expand(self.manifest.periods, self.manifest.december_before)
        answerable = set(self.kind.answerable({period.ordinal for period in given}))
        return [period for period in given if period.ordinal in answerable]

    @cached_property
    def errors(self) -> ErrorModel | None:
        return ErrorModel(**self.state["errors"]) if "errors" in self.state else None

    @cached_property
    def mean_errors(self) -> MeanErrors | None:
        return MeanErrors(**self.state["mean_errors"]) if "mean_errors" in self.state else None

    @cached_property
    def domain(self) -> Domain | None:
        return Domain(self.state["domain"]) if "domain" in self.state else None


_cache: LRUCache[object, Version] = LRUCache(
    _CACHE_BYTES, getsizeof=lambda version: min(version.size, _CACHE_BYTES)
)
_cache_lock = threading.Lock()


def load(storage: Storage, connection: Connection, reference: str) -> Version:
    name, number = versions.resolve(connection, reference)
    key = storage, name, number
    with _cache_lock:
        version = _cache.get(key)
    if version is None:
        manifest = versions.manifest(connection, name, number)
        state = version_files.read_state(storage.models, manifest)
        rows = version_files.read_table(storage.models, manifest, version_files.READINGS)
        size = version_files.size(state) + 3 * int(rows.estimated_size())
        kind = models.configure(manifest.kind, manifest.params)
        version = Version(manifest, kind, state, Network(rows), size)
        with _cache_lock:
            _cache[key] = version
    return version
