"""What a monitoring system is told of the air: regions' latest figures, and the readings' age."""

import logging
import threading
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import polars as pl

from hazegrid import limits
from hazegrid.errors import Invalid, NotFound, Problem
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.time.periods import Length, Period
from hazegrid.store import newest, regions, revisions
from hazegrid.store.database import Connection
from hazegrid.store.models import versions
from hazegrid.store.network import readings
from hazegrid.store.storage import Storage
from hazegrid.workflows.exposure import regional_series
from hazegrid.workflows.exposure.regional import PeopleLayer, PopulationQuery
from hazegrid.workflows.maps.latest import Latest

_PATIENCE_SECONDS = 2
_POPULATION = "population"
_COLUMNS = "id", "name", "mean", "population_weighted_mean", "coverage"

_log = logging.getLogger(__name__)


def latest_maps(storage: Storage, connection: Connection) -> Iterator[Latest]:
    """Yield the latest map of each model that has one."""
    for model in versions.listed(connection):
        with suppress(Problem):  # one model without a map must not hide the others
            yield Latest.of(storage, connection, model.name)


class RegionalFigures(NamedTuple):
    latest: Latest
    regions: str
    rows: pl.DataFrame


class RegionalWatch:
    """Keeps the regions' figures of the latest maps, so that only a new map costs any work."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._thread = ThreadPoolExecutor(1, "metrics")
        self._work: dict[Hashable, Future[RegionalFigures]] = {}
        self._shown: dict[tuple[str, str], RegionalFigures] = {}

    def figures(self, maps: list[Latest]) -> list[RegionalFigures]:
        """Return the figures. Where those of a new map take long, its version's last ones stand."""
        with self._lock:
            with self._storage.database.reading() as connection:
                sets = regions.fingerprints(connection, limits.METRIC_REGIONS)
                people = [(latest, self._people(connection, latest)) for latest in maps]
            earlier, self._work, wanted = self._work, {}, {}
            for (latest, layer), (name, fingerprint) in product(people, sets.items()):
                work = earlier.pop(key := (latest.id, name, fingerprint, layer), None)
                if not work or (work.done() and work.exception()):
                    work = self._thread.submit(self._compute, latest, name, bool(layer))
                self._work[key] = wanted[latest.stored.description.reference, name] = work
            for abandoned in earlier.values():
                abandoned.cancel()
            wait(wanted.values(), _PATIENCE_SECONDS)
            for place, work in wanted.items():
                if work.done() and (fault := work.exception()):
                    _log.warning("No figures of %s for %s: %s", *place, fault)
                    self._shown.pop(place, None)
                elif work.done():
                    self._shown[place] = work.result()
            self._shown = {place: self._shown[place] for place in wanted if place in self._shown}
            return list(self._shown.values())

    def _people(self, connection: Connection, latest: Latest) -> PeopleLayer | None:
        with suppress(Invalid, NotFound):
            query = PopulationQuery(population=_POPULATION)
            return query.layer(self._storage, connection, str(latest.period))
        return None

    def _compute(self, latest: Latest, name: str, with_people: bool) -> RegionalFigures:
        population = _POPULATION if with_people else None
        query = regional_series.SeriesQuery(regions=name, population=population)
        rows = regional_series.of_map(self._storage, latest.id, query).rows
        return RegionalFigures(latest, name, rows.select(_COLUMNS).drop_nulls("mean"))


def reading_ages(storage: Storage) -> dict[tuple[PollutantName, Length], timedelta]:
    """Return the time since the newest reading ended. One dated in the future does not count."""
    now, revision = datetime.now(UTC), storage.read(revisions.current, "readings")
    ends = _newest_ends(storage, revision, Period.at(now, "hour"))
    return {name: max(now - end, timedelta()) for name, end in ends.items()}


@lru_cache(maxsize=1)
def _newest_ends(storage: Storage, *state: object) -> dict[tuple[PollutantName, Length], datetime]:
    """Return when the newest readings ended. `state` is only a key for the cache."""
    ends, now = dict[tuple[PollutantName, Length], datetime](), datetime.now(UTC)
    with storage.database.reading() as connection:
        for pollutant in POLLUTANTS:
            if moment := newest.timed_reading(connection, pollutant, now):
                ends[pollutant, "hour"] = moment + timedelta(hours=1)
            periods = map(Period.parse, readings.labels(connection, pollutant))
            begun = sorted((p for p in periods if p.start <= now), key=lambda p: p.ordinal)
            ends |= {(pollutant, each.length): each.end for each in begun}
    return ends
