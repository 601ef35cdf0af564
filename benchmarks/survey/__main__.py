"""Time everything once, on a small and a large input: `python -m benchmarks.survey`.

It needs ../shared and Chromium, and writes the ten slowest to docs/reference/performance.md.
"""

import argparse
import shutil
import sys
from pathlib import Path

import typer

import hazegrid
from benchmarks.survey.calls import PARTS, SKIPPED
from benchmarks.survey.inputs import LARGE, SMALL
from benchmarks.survey.stopwatch import Stopwatch
from benchmarks.validation.study import publish, table
from hazegrid.cli.main import app
from tests.harness import ROOT, Service

HEADERS = [
    "Call",
    "Input",
    "Wall time",
    "CPU time",
    "CPU time, again",
    "Budget",
    "Times the budget",
]


def _commands(group):
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from (f"{name} {each}" for each in _commands(command)) if is_group else [name]


def untimed(routes, called):
    methods = (name for name, each in vars(hazegrid.Model).items() if callable(each))
    library = "fit", "load", *(name for name in methods if not name.startswith("_"))
    everything = {*routes, *_commands(typer.main.get_command(app))}
    everything |= {f"library: {name}" for name in library}
    return sorted(everything - called - SKIPPED.keys())


def slowest(timings):
    """Return a table of ten calls, each on the input on which it does worse."""
    worst = {each.what: each for each in sorted(timings, key=lambda each: each.slowness)}
    rows = []
    for each in sorted(worst.values(), key=lambda each: -each.slowness)[:10]:
        times = each.wall, each.cpu, each.again, each.budget
        shown = ("" if seconds is None else f"{seconds:.2f} s" for seconds in times)
        rows.append([f"`{each.what}`", each.input, *shown, f"{each.slowness:.1f}×"])
    return table(HEADERS, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["small", "large"], help="and leave the page as it is")
    parser.add_argument("--folder", type=Path, default=ROOT / "build", help="for survey/")
    asked, timings, faults, called = parser.parse_args(), [], [], set()
    for given in (each for each in (SMALL, LARGE) if asked.only in (None, each.name)):
        shutil.rmtree(folder := asked.folder.resolve() / "survey" / given.name, ignore_errors=True)
        folder.mkdir(parents=True)
        with Service(folder / "home", public_read=True) as service:
            service.post("/v1/verify")  # which waits until the worker has started
            watch = Stopwatch(service, given.name, folder)
            for part in PARTS:
                try:
                    part(watch, given)
                except Exception as error:
                    watch.note_fault(part.__name__, error)
        timings += watch.timings
        faults += watch.faults
        called |= watch.called
    if asked.only != "small":  # which has no whole year
        faults += [f"Neither timed nor skipped: {each}" for each in untimed(watch.routes, called)]
    print(f"{len(timings)} calls were timed.\n{(ten := slowest(timings))}")
    if faults:
        sys.exit("\n".join(faults))
    if not asked.only:
        publish(ROOT / "docs/reference/performance.md", {"slowest": ten})


if __name__ == "__main__":
    main()
