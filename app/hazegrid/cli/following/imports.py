"""Importing the files of a table that are new or revised."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hazegrid.cli import report_imports
from hazegrid.cli.datasets import sending
from hazegrid.cli.datasets.arrivals import Arrival, Arrivals, collect
from hazegrid.cli.datasets.dataset import LoadStep
from hazegrid.cli.datasets.series import Series
from hazegrid.cli.datasets.sources import Source, Upload
from hazegrid.cli.following.rounds import Round, log
from hazegrid.cli.following.state import Feed, Sent
from hazegrid.errors import Problem, Unavailable
from hazegrid.workflows.runtime.fields import digest

_UNKNOWN_STATION = "unknown station"
_NEW_FEED_TIMES = 3
"""A series of more times than this without any file has a wrong address."""
_MOST_SHOWN = 5


class Importer:
    """Brings one table's files into the service, in one round."""

    def __init__(self, round: Round, step: LoadStep, source: Source) -> None:
        self._round, self._step, self._source = round, step, source
        self._feed = round.state.feeds.setdefault(step.key, Feed())
        self._folder = round.fetcher.cache.folder
        self._faults: list[tuple[datetime | None, str]] = []

    def run(self) -> str | None:
        """Import what has changed. Return a text on the files that are awaited, if any."""
        feed, series, now = self._feed, self._source.series, self._round.now
        self._resume()
        if (rest := self._source.check_every) and feed.checked and now - feed.checked < rest:
            return None
        times = self._times(series) if series else []
        uploads = self._source.uploads(self._step.fields, times)
        arrivals = collect(self._round.fetcher, uploads, self._step.label)
        self._faults += [(upload.time, str(fault)) for upload, fault in arrivals.faults]
        self._round.is_incomplete |= any(isinstance(f, Unavailable) for _, f in arrivals.faults)
        self._send({_key(e.upload): e for e in arrivals.arrived if self._is_news(e)})
        if series:
            self._move_on(series, arrivals)
            if not (feed.newest or self._faults) and len(times) > _NEW_FEED_TIMES:
                self._faults.append((None, str(arrivals.none_published)))
        feed.checked = None if self._faults else now
        self._report()
        return self._awaited(series, arrivals) if series else None

    def _times(self, series: Series) -> list[datetime]:
        """Return the times whose files may be new, revised or mended."""
        feed, now = self._feed, self._round.now
        first = feed.first = feed.first or series.first(now)
        first = max(first, series.revisable_from(feed.newest)) if feed.newest else first
        return sorted({*series.without_skipped(feed.troubled, now), *series.times(first, now)})

    def _resume(self) -> None:
        """Send again what was on its way at a kill. Only then is it known what the service has."""
        on_the_way = {
            key: Arrival(Upload((), sent.fields, sent.time), self._paths(sent.sending))
            for key, sent in self._feed.sent.items()
            if sent.sending
        }
        self._send(on_the_way)
        self._faults.clear()  # a file that is still refused is reported when it is fetched

    def _is_news(self, arrival: Arrival) -> bool:
        sent = self._feed.sent.get(_key(arrival.upload))
        stations = self._round.state.count("stations")
        if sent and self._paths(sent.files) == arrival.files and sent.stations in (None, stations):
            return False
        if cause := self._round.refusal(self._attempt(arrival)):
            self._faults.append((arrival.upload.time, f"{_name(arrival)}: {cause}"))
        return not cause

    def _send(self, arrivals: dict[str, Arrival]) -> None:
        round, section, state = self._round, self._step.section, self._round.state
        records, ready = {}, []
        for key, arrival in arrivals.items():
            upload = arrival.upload
            sent = self._feed.sent.setdefault(key, Sent(time=upload.time, fields=upload.fields))
            sent.sending = [str(path.relative_to(self._folder)) for path in arrival.files]
            earlier = self._paths(sent.files)
            is_revised = earlier not in ([], arrival.files) and not sent.is_empty
            if section == "observations" and is_revised:
                arrival = replace(arrival, previous=earlier[0] if earlier[0].exists() else None)
            if not all(path.exists() for path in arrival.files):  # someone has emptied the cache
                sent.files, sent.sending = [], []
                continue
            records[id(arrival)] = sent
            ready.append(arrival)
        if ready:
            round.save()
        for batch, outcome in sending.send(round.client, section, ready):
            if isinstance(outcome, Problem):
                records[id(batch[0])].sending = []
                round.note_refusal(self._attempt(batch[0]), str(outcome))
                self._faults.append((batch[0].upload.time, f"{_name(batch[0])}: {outcome}"))
            else:
                state.imports[section] = state.count(section) + 1
                lacks = any(_UNKNOWN_STATION in e["reason"] for e in outcome.get("reasons", ()))
                for sent in (records[id(each)] for each in batch):
                    sent.files, sent.sending = sent.sending, []
                    sent.is_empty = outcome is sending.NO_ROWS
                    sent.stations = state.count("stations") if lacks else None
                message = outcome.get("message") or report_imports.counts(outcome)
                log(f"{self._step.label}: {self._described(batch)}: {message}")
            round.save()

    def _move_on(self, series: Series, arrivals: Arrivals) -> None:
        """Forget the files that are too far behind the newest to be revised."""
        feed = self._feed
        published = [each.upload.time for each in arrivals.arrived] + [feed.newest]
        feed.newest = max(filter(None, published), default=None)
        feed.troubled = sorted({time for time, _ in self._faults if time})
        if feed.newest:
            oldest, troubled = series.revisable_from(feed.newest), set(feed.troubled)
            feed.sent = {
                key: sent
                for key, sent in feed.sent.items()
                if sent.time in troubled or (sent.time and sent.time >= oldest)
            }
        self._round.save()

    def _report(self) -> None:
        for _, text in self._faults[-_MOST_SHOWN:]:
            self._round.fault(f"{self._step.label}: {text}")
        if (more := len(self._faults) - _MOST_SHOWN) > 0:
            self._round.fault(f"{self._step.label}: {more:,} more files have faults.")

    def _awaited(self, series: Series, arrivals: Arrivals) -> str | None:
        times = sorted({upload.time for upload, _ in arrivals.unpublished if upload.time})
        if not times:
            return None
        count, labels = len(arrivals.unpublished), [series.label(each) for each in times[-3:]]
        more = f", and earlier ones: {count:,} files in all" * (len(times) > len(labels))
        return f"not yet published: {', '.join(labels)}{more}"

    def _described(self, batch: Sequence[Arrival]) -> str:
        series, first, last = self._source.series, batch[0].upload.time, batch[-1].upload.time
        if len(batch) > 1 and series and first and last:
            return f"{len(batch)} files, {series.label(first)} to {series.label(last)}"
        return batch[0].files[0].name + ", revised" * bool(batch[0].previous)

    def _attempt(self, arrival: Arrival) -> str:
        return f"{self._step.key} {arrival.files}"

    def _paths(self, names: Sequence[str]) -> list[Path]:
        return [self._folder / name for name in names]


def _key(upload: Upload) -> str:
    return digest([address.place for address in upload.addresses])[:20]


def _name(arrival: Arrival) -> str:
    addresses = arrival.upload.addresses
    return str(addresses[0]) if addresses else arrival.files[0].name
