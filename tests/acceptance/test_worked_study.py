"""The commands of docs/exposure/study.md, run as they stand on China's real readings."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

from tests.harness import KEY, ROOT, SHARED, needs_shared
from tests.in_process import command

PAGE, CHINA = (ROOT / "docs/exposure/study.md").read_text(), SHARED / "china"
XIAN, LANZHOU = {"lon": 108.94, "lat": 34.34}, {"lon": 103.83, "lat": 36.06}


def tables_of(page):
    """Each as rows of text, by the names in its header."""
    for block in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        header, _, *rows = (
            [c.strip(" `") for c in row[1:-1].split("|")] for row in block.splitlines()
        )
        yield [dict(zip(header, row, strict=True)) for row in rows]


@needs_shared
def test_the_worked_study_gives_its_tables(service, tmp_path, monkeypatch):
    service.upload("/v1/stations/import", CHINA / "stations.csv")
    service.upload("/v1/observations/import", CHINA / "pm25_daily_2019.csv.gz")
    service.layer("aod", CHINA / "layers/aod.tif", unit="1")
    service.layer("population", CHINA / "layers/population.tif", unit="km-2", transform="log1p")
    monkeypatch.chdir(tmp_path)
    for language, file, text in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", PAGE, re.DOTALL):
        if language == "csv":
            (tmp_path / file).write_text(text)
        elif language == "sh":
            ended = command(
                *shlex.split(text.replace("\\\n", ""))[1:], home=service.home, admin_key=KEY
            )
            assert ended.returncode == 0, ended.stdout + ended.stderr
        else:
            exec(text, {})

    exposure, study = pl.read_csv("exposure.csv"), pl.read_csv("study.csv")
    for shown, made in zip(tables_of(PAGE), (exposure, study), strict=True):
        for row in shown:
            keys = {name: row[name] for name in ("id", "window") if name in row}
            own = made.filter(**keys).row(0, named=True)
            for name, text in row.items():
                if isinstance(own[name], float):
                    assert float(text) == pytest.approx(own[name], rel=0.05)
                else:
                    assert text == ("" if own[name] is None else str(own[name]))

    # By hand: the second trimester of the mother who moved is the days 91 to 181 after 1 February.
    stays = (XIAN, "2019-05-03..2019-05-19"), (LANZHOU, "2019-05-20..2019-08-01")
    steps = [
        step["pm25"]
        for place, days in stays
        for step in service.get("/v1/predictions/series", model="daily", period=days, **place)[
            "items"
        ]
    ]
    assert (len(steps), study["trimester_2"][1]) == (91, pytest.approx(np.mean(steps), abs=1e-3))
    weeks = study.select(f"week_{n}" for n in range(14, 27)).row(1)
    assert np.mean(weeks) == pytest.approx(np.mean(steps), abs=1e-3)
    assert study.select("week_33", "week_34").null_count().row(0) == (0, 1)
