"""Listens to the events throughout a soak, and resumes after each lost connection."""

import json
import threading
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import httpx

from tests.harness import until


class Listener:
    def __init__(self, service):
        self.service, self.heard, self._is_over = service, [], threading.Event()
        options = {"headers": service.http.headers, "timeout": 3, "trust_env": False}
        self._http = httpx.Client(base_url=service.url, **options)
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def close(self):
        self._is_over.set()
        self._thread.join()
        self._http.close()

    def _listen(self):
        while not self._is_over.wait(0.3):
            last = {"Last-Event-ID": self.heard[-1]["id"] if self.heard else "0"}
            with (
                suppress(httpx.TransportError),
                self._http.stream("GET", "/v1/events", headers=last) as answer,
            ):
                for line in answer.iter_lines():
                    if line.startswith("data: "):
                        self.heard.append(json.loads(line.removeprefix("data: ")))

    def of(self, type, *fields):
        events = (each for each in self.heard if each["type"] == type)
        return [tuple(each[name] for name in fields) for each in events]

    def check(self, moves):
        """All that has happened was heard once, and in order. `moves` are the alias's versions."""
        sql = self.service.sql
        until(lambda: not sql("SELECT 1 FROM jobs WHERE finished IS NULL"), 180)
        ((count,),) = sql("SELECT count(*) FROM events")
        until(lambda: len(self.heard) >= count)
        assert [int(each["id"]) for each in self.heard] == list(range(1, count + 1))
        jobs = sql("SELECT id::text, status::text FROM jobs")
        assert sorted(self.of("job", "job", "status")) == sorted(jobs)
        mapped = Counter()
        for model, maps in self.of("map", "model", "count"):
            mapped[model] += maps
        assert mapped == dict(sql("SELECT model, count(*) FROM maps GROUP BY model"))
        moved = self.of("alias", "model", "previous_version", "version")
        assert [tuple(m) for model, *m in moved if model == "pruned"] == [*pairwise([None, *moves])]
        told = self.of("alert", "alert", "open")
        for alert, is_open in sql("SELECT id, closed IS NULL FROM alerts"):
            states = [state for each, state in told if each == alert]
            assert states == ([True] if is_open else [True, False])
