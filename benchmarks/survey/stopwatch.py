"""Times single calls of a running service, each against a budget for its sort of work."""

import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed.measuring import family
from tests.harness import KEY, environment

# In seconds. A command may take one more to start, and any answer one more for each 5 MB.
ANSWER, FILE, SCREEN, JOB, TRAINING = 0.25, 2, 3, 5, 30


@dataclass
class Timing:
    input: str
    what: str
    budget: float
    wall: float = 0
    cpu: float = 0
    again: float | None = None
    """The CPU time of the same request, if it only reads and was over its budget."""

    @property
    def slowness(self):
        """Other programs add to the wall time, and the worker's upkeep to the CPU time."""
        return min(self.wall, self.cpu) / self.budget


def _cpu():
    """That of this process and all below it: the service, its jobs and database, and Chromium."""
    total = 0
    for process in family(os.getpid())():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


class Stopwatch:
    def __init__(self, service, input, folder):
        self.service, self.input, self.folder = service, input, folder
        self.timings, self.faults, self.called = [], [], set()
        paths = service.get("/openapi.json")["paths"]
        routes = (f"{method.upper()} {path}" for path in paths for method in paths[path])
        self.routes = sorted(routes, key=lambda route: route.count("{"))

    def note_fault(self, what, error):
        self.faults.append(f"{self.input}: {what}: {error!r:.400}")
        print("FAULT", self.faults[-1], flush=True)

    @contextmanager
    def timing(self, what, budget):
        """A fault is noted, and the survey goes on."""
        timing = Timing(self.input, what, budget)
        cpu, start = _cpu(), time.perf_counter()
        try:
            yield timing
        except Exception as error:
            self.note_fault(what, error)
            return
        timing.wall, timing.cpu = time.perf_counter() - start, _cpu() - cpu
        self.timings.append(timing)
        times = f"{timing.slowness:5.1f}× {timing.wall:6.2f} s {timing.cpu:6.2f} CPU s"
        print(f"{times}  {self.input}: {what:.150}", flush=True)

    def call(self, budget, request, files=None, **body):
        """Send such as `GET stations?limit=9`. Return the answer, or its job and the result."""
        method, path = request.split(" ", 1)
        path = path if path.startswith("/") else f"/v1/{path}"
        asked = f"{method} {path.partition('?')[0]}"
        self.called.add(
            next(r for r in self.routes if re.fullmatch(re.sub(r"{\w+}", "[^/]+", r), asked))
        )
        options = {"json": body or None}
        if files:
            content = files.read_bytes() if isinstance(files, Path) else files
            options = {"files": {"file": ("upload", content)}, "data": body}
        about = "".join(f" {k}={body[k]}" for k in ("model", "period", "method") if k in body)
        with self.timing(_brief(f"{method} {path}{about}"), budget) as timing:
            answer = self.service.http.request(
                method, path, headers={"Prefer": "wait=60"}, **options
            )
            assert not answer.is_error, answer.text
            timing.budget += len(answer.content) / 5e6
            if "json" not in answer.headers.get("content-type", "") or not answer.content:
                return answer.content
            if "finished" not in (found := answer.json()) or method == "GET":
                return found
            job = found if found["finished"] else self.service.finished(found["id"])
            assert job["status"] != "failed", job["error"]
            return {"job": job["id"], **(job["result"] or {})}
        return None

    def get(self, budget, paths):
        for path in paths.split():
            if self.call(budget, f"GET {path}") and (first := self.timings[-1]).slowness > 1:
                cpu = _cpu()
                self.service.http.get(path if path.startswith("/") else f"/v1/{path}")
                first.again = _cpu() - cpu
                print(f"{first.again:22.2f} CPU s  again")

    def commands(self, budget, lines, home=None):
        for line in filter(None, map(str.strip, lines.splitlines())):
            words = shlex.split(line)
            self.called |= {words[0], " ".join(words[:2])}
            settings = environment(home or self.service.home, api_key=KEY)
            with self.timing(_brief(f"hazegrid {line}"), budget + 1):
                command = [sys.executable, "-m", "hazegrid", *words]
                done = subprocess.run(
                    command, env=settings, cwd=self.folder, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stderr[-350:]


def _brief(text):
    return re.sub(r"\b[0-9a-f]{16,}\b|\b[0-9a-f-]{36}\b", "ID", text)
