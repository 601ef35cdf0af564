"""Regenerate the validation page: `python -m benchmarks.validation ../shared/china/dataset.toml`.

It runs a service of its own under build/, and takes about 50 minutes on two cores. Each section is
written into the page when it is done, and `--only` runs just some.
"""

import argparse
import os
import platform
import shutil
import time
from pathlib import Path

from benchmarks.validation import (
    episodes,
    estimators,
    networks,
    papers,
    periods,
    regional,
    regional_days,
)
from benchmarks.validation.study import Study
from hazegrid.cli.datasets import dataset, loading
from hazegrid.cli.demos.demo import own_service
from hazegrid.settings import Settings

ROOT = Path(__file__).parents[2]
WORK, PAGE = ROOT / "build/validation", ROOT / "docs/reference/validation.md"

SECTIONS = [
    estimators.accuracy,
    networks.small_networks,
    networks.china_days,
    networks.other_days,
    networks.clouds,
    periods.longer_periods,
    periods.china_hours,
    episodes.smoke,
    episodes.changing_networks,
    estimators.coverage,
    regional.coverage_of_shares,
    regional_days.coverage_over_days,
    estimators.national_figures,
    papers.wang,
    papers.yang,
    papers.screening,
    papers.li,
    papers.influence,
]

# Other countries' stations would join China's models, and the last two change its readings.
HOMES = dict.fromkeys([networks.small_networks, networks.other_days, networks.clouds], "abroad")
HOMES |= {periods.longer_periods: "gaps", periods.china_hours: "hours"}
HOMES |= {episodes.smoke: "fires", episodes.changing_networks: "years"}
HOMES |= {regional_days.coverage_over_days: "islands"}

INTRODUCTION = """# Validation

Written by `python -m benchmarks.validation ../shared/china/dataset.toml`, over HTTP, with default
parameters unless stated, on {cores} cores ({machine}). Errors are in µg/m³, and a pair of figures
is R² / RMSE over the pooled held-out predictions.

The readings are from 1,416 sites of China's national network (CNEMC; 2014-2016 by way of the WHO
and the University of Exeter). The nine covariates are AOD and pressure (NASA MERRA-2), elevation,
temperature, precipitation and vapour density (ITU-R), population (CIESIN GPW), night lights and
NDVI (NASA). `fold_station` and `fold_block` are fixed 10-fold splits, by site and by 2° block.

**These are not the papers' data.** AOD and weather are long-term climatologies, and not the year's
values. Wind, boundary layer height, relative humidity and sunshine are absent. Night lights are
picture brightness, and stand in for GDP. NDVI covers January to June 2014. The 2017 readings run
about 14% below other sources.
"""


def publish(text):
    """Put a section in the place of the one with its title."""
    head = INTRODUCTION.format(
        cores=os.cpu_count(), machine=f"{platform.system()} {platform.machine()}"
    )
    sections = [f"## {each}" for each in PAGE.read_text().split("\n## ")[1:]]
    by_title = {each.partition("\n")[0]: each for each in [*sections, text]}
    PAGE.write_text("\n".join([head, *by_title.values()]))


def main():
    names = [section.__name__ for section in SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="some sections")
    arguments = parser.parse_args()

    entries = [e for e in dataset.read(arguments.dataset) if e.section not in ("models", "maps")]
    by_home = {}
    for section in SECTIONS:
        if section.__name__ in arguments.only:
            by_home.setdefault(HOMES.get(section, "home"), []).append(section)
    for home, sections in by_home.items():
        shutil.rmtree(WORK / home, ignore_errors=True)
        with own_service(Settings(home=WORK / home), port=0) as (client, _):
            loading.load(client, [] if home in ("abroad", "islands", "fires") else entries)
            for section in sections:
                start = time.monotonic()
                publish(text := section(Study(client, arguments.dataset.parents[1])))
                print(text, f"({time.monotonic() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
