"""`hazegrid compile` leaves nothing for the usual work to compile."""

import os
import re
import subprocess
import sys

import pytest

from hazegrid.cli import compiling, rehearsal
from hazegrid.errors import Unavailable
from hazegrid.science import compiled
from tests import world
from tests.harness import Service, until


def loops_in(log):
    """A file of Numba's cache holds one loop for one set of types."""
    return set(re.findall(r"data (?:loaded from|saved to) '.*/(.+\.nbc)'", log))


def test_the_rehearsal_uses_every_loop_that_a_newcomer_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    program = "from hazegrid.cli import rehearsal; rehearsal.run()"
    rehearsed = loops_in(subprocess.check_output([sys.executable, "-c", program], text=True))

    with Service(tmp_path / "home") as service:
        world.add_days(world.load(service), 10)
        folds = [{"scheme": "station", "folds": 2}]
        for name, (periods, one) in {
            "year": ("2015", "2015"),
            "days": ("2015-01-01..2015-01-10", "2015-01-05"),
        }.items():
            service.train(name, periods=[periods], covariates=["haze"], validation=folds)
            service.point(name, 105, 35, one)
            made = service.post("/v1/maps", model=name, period=one, grid="land")["id"]
            service.get(f"/v1/maps/{made}/exceedance", threshold=35, regions="halves")
            service.http.get(f"/v1/maps/{made}/tiles/3/6/3.png").raise_for_status()
    used = loops_in(service.log.read_text())
    assert len(used) > 30
    assert used - rehearsed == set()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "cache_folder", lambda: str(tmp_path))


@pytest.mark.usefixtures("empty_cache")
def test_it_compiles_once_for_each_processor(monkeypatch):
    runs = []
    monkeypatch.setattr(rehearsal, "run", lambda: runs.append(compiled.target()))
    for processor in ("one", "one", "other", "one"):
        monkeypatch.setattr(compiled, "target", processor.__str__)
        compiling.fill_cache()
    assert runs == ["one", "other"]


@pytest.mark.usefixtures("empty_cache")
def test_the_background_process_ends_with_the_service_and_is_not_started_again(
    tmp_path, monkeypatch
):
    noted = tmp_path / "pid"
    monkeypatch.setattr(compiling, "_COMMAND", ["sh", "-c", f"echo $$ > {noted}; exec sleep 60"])
    with compiling.in_background():
        pid = int(until(lambda: noted.exists() and noted.read_text()))
        assert os.getpriority(os.PRIO_PROCESS, pid) > 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)

    monkeypatch.setattr(rehearsal, "run", lambda: None)
    compiling.fill_cache()
    monkeypatch.setattr(compiling, "_COMMAND", ["no such command"])
    with compiling.in_background():
        pass


def test_without_a_folder_to_keep_loops_in_it_says_what_to_set(monkeypatch):
    monkeypatch.setattr(compiled, "cache_folder", lambda: None)
    with pytest.raises(Unavailable, match="NUMBA_CACHE_DIR"):
        compiling.fill_cache()
