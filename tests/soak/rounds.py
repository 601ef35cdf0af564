"""A soak goes in rounds: kills while all streams work, and then a check of all that is stored."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress

import psutil

from hazegrid.settings import Settings
from hazegrid.store.integrity import inventory
from hazegrid.store.storage import Storage
from tests.harness import Service, ended, free_port, until
from tests.soak import live, streams
from tests.soak.listener import Listener
from tests.soak.warm import WarmService

STREAMS = *streams.STREAMS, *live.STREAMS
VICTIMS = ["worker", "api", "database", "job"]
_STORES = {"files": "files", "models": "models_store"}
_WRITTEN = "files/rasters", "files/maps", "files/downloads", "models_store/soak"


def soak(folder, kills, seed, a_round=100, warm=False, turn=VICTIMS):
    """Yield the counts of victims and of outcomes: at the start, and after each round's check."""
    chance, counts = random.Random(seed), Counter()
    (scratch := folder / "tmp").mkdir()
    options = {"prefix": ["env", f"TMPDIR={scratch}"], "worker_timeout_seconds": 2}
    kind = WarmService if warm else Service
    with (
        kind(folder / "home", "--port", str(free_port()), **options) as service,
        ExitStack() as stack,
    ):
        streams.prepare(service)
        working = [each(service) for each in STREAMS]
        promotions = working[STREAMS.index(live.Promotions)]
        listener = stack.enter_context(closing(Listener(service)))
        for stream in working:
            stack.callback(stream.http.close)
        ((set_up,),) = service.sql("SELECT count(*) FROM jobs")
        victims = (v for _ in itertools.count() for v in chance.sample(turn, len(turn)))
        yield counts
        for done in range(0, kills, a_round):
            own = list(itertools.islice(victims, min(a_round, kills - done)))
            first = [len(stream.results) for stream in working]
            _round(service, working, own, chance)
            counts.update(f"killed: {victim}" for victim in own)
            for stream, start in zip(working, first, strict=True):
                # The last round checks every request once more.
                _check(stream, start if done + a_round < kills else 0)
                outcomes = list(stream.results.values())[start:]
                counts.update(f"{stream.name}: {'done' if o else 'given up'}" for o in outcomes)
            listener.check(promotions.moves)
            counts["events heard"] = len(listener.heard)
            _check_store(service, scratch, sum(stream.jobs for stream in working), set_up)
            again = service.sql("SELECT sum(attempts - 1) FROM jobs")
            ((counts["attempts that were repeated"],),) = again
            yield counts


def _round(service, working, victims, chance):
    stop = threading.Event()
    ends = [_in_background(stream, stop) for stream in working]

    def wait_for(condition):
        until(lambda: any(end.done() for end in ends) or condition(), 180)
        for end in (end for end in ends if end.done()):  # a stream ends early only if it fails
            end.result()

    def successes():
        return sum(bool(r) for each in working if each.jobs for r in list(each.results.values()))

    for victim in victims:
        if chance.random() < 0.5:
            # Between a file's first byte and its row's commit, chance would seldom strike.
            _wait_for_a_write(service.home, 10)
            time.sleep(chance.uniform(0, 0.02))
        else:
            # So that work gets done between the kills, on a machine of any speed.
            wait_for(lambda before=successes(): successes() > before)  # noqa: B008
            time.sleep(chance.uniform(0, 0.3))
            wait_for(service.job_processes)
        _kill(service, victim)
    stop.set()
    for end in ends:
        end.result(300)


def _in_background(stream, stop):
    end = Future()

    def work():
        try:
            while True:
                is_last = stop.is_set()  # one after the kills shows that the service works
                number = len(stream.results)
                stream.results[number] = result = stream.send(number)
                stream.check(number, result)
                if is_last:
                    assert result, f"{stream.name} failed without a kill"
                    return end.set_result(None)
        except Exception as error:
            error.add_note(f"In the stream {stream.name}, at the number {number}")
            end.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return end


def _wait_for_a_write(home, seconds):
    """Return when a stored file comes or goes, or after so many seconds."""

    def state():
        return [path.exists() and path.stat().st_mtime_ns for path in folders]

    folders = [home / each for each in _WRITTEN]
    before, deadline = state(), time.monotonic() + seconds
    while state() == before and time.monotonic() < deadline:
        time.sleep(0.004)


def _kill(service, victim):
    if victim == "api":
        children = psutil.Process(service.process.pid).children(recursive=True)
        service.stop(signal.SIGKILL)
        until(lambda: all(map(ended, children)))
        service.start()
        return

    def killed():
        found = []
        with suppress(psutil.NoSuchProcess, FileNotFoundError, IndexError):
            find = {"worker": service.worker, "database": service.postmaster}.get(victim)
            for process in filter(None, [find()] if find else service.job_processes()):
                # The database's file may name a process that has ended, whose id another now has.
                if not ended(process) and (
                    victim != "database" or process.ppid() == service.process.pid
                ):
                    process.kill()
                    found.append(process)
        return found

    processes = until(killed, 180)
    until(lambda: all(map(ended, processes)))


def _check(stream, first):
    for number, result in list(stream.results.items())[first:]:
        stream.check(number, result)
    stream.check_list({number: result for number, result in stream.results.items() if result})


def _check_store(service, scratch, sent, set_up):
    """No request became two jobs, every file is sound, and no other is left over."""
    assert service.sql("SELECT count(*) FROM replies WHERE reply ? 'id'") == [(sent,)]
    posted = "SELECT count(*) FROM jobs WHERE kind != 'delete_observations'"  # a DELETE has no key
    assert service.sql(posted) == [(sent + set_up,)]
    storage = Storage(
        Settings(home=service.home, models_store=None, file_store=None), service.database_url
    )
    with closing(storage.database):
        entries = storage.read(inventory.entries, storage)
    assert [fault for entry in entries if (fault := entry.fault())] == []
    named = {service.home / _STORES[each.area] / each.file.key for each in entries}

    def leftovers():
        """Files that no row names, and the temporary folders of processes that have ended."""
        found = {path for root in _STORES.values() for path in (service.home / root).rglob("*")}
        files = [path for path in found - named if path.is_file()]
        return [*files, *list(scratch.iterdir())[2:], *scratch.glob("*/job-*")]

    deadline = time.monotonic() + 30
    while left := leftovers():
        assert time.monotonic() < deadline, left
        time.sleep(0.5)
