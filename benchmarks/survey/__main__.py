"""Time everything once, on a small and a large input: `python -m benchmarks.survey`.

It needs ../shared and Chromium, and writes the ten slowest to docs/reference/performance.md.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

from benchmarks.survey.inputs import LARGE, SMALL
from benchmarks.survey.one_input import survey
from benchmarks.validation.study import publish, table
from tests.harness import ROOT

HEADERS = [
    "Call",
    "Input",
    "Wall time",
    "CPU time",
    "CPU time, again",
    "Budget",
    "Times the budget",
]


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
    parser.add_argument("--folder", type=Path, default=ROOT / "build", help="for survey/")
    folders = [parser.parse_args().folder.resolve() / "survey"] * 2
    # A process for each input, so that its CPU time is that of its descendants.
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        timings, faults, missed = zip(*pool.map(survey, (SMALL, LARGE), folders), strict=True)
    timings, faults = list(chain(*timings)), list(chain(*faults))
    faults += [f"Neither timed nor skipped: {each}" for each in sorted(set.intersection(*missed))]
    print(f"{len(timings)} calls were timed.\n{(ten := slowest(timings))}")
    if faults:
        sys.exit("\n".join(faults))
    publish(ROOT / "docs/reference/performance.md", {"slowest": ten})


if __name__ == "__main__":
    main()
