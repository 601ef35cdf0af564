"""GEMM, and the table of baseline rates."""

import math

import numpy as np
import pytest

from hazegrid.errors import Invalid
from hazegrid.readers.baselines import Baseline, read_baselines
from hazegrid.readers.shapes.regions import Region
from hazegrid.readers.tables.table import TableOptions
from hazegrid.science.exposure.risks import GEMM, Ages

REGIONS = [Region("01", "Nörd", None), Region("02", "Lake", None), Region("03", "Lake", None)]


@pytest.mark.parametrize(
    ("ages", "value", "low", "central"),
    [(Ages(25, 29), 150, 1.766778, 2.012807), (Ages(80), 300, 1.623513, 1.815916)],
)
def test_gemm_gives_the_hazard_ratios_that_creahia_tabulates(ages, value, low, central):
    """The R package of the Centre for Research on Energy and Clean Air. Its low end is 2 SE."""
    slope, curve = GEMM.slope_at(ages), GEMM.curve(np.array(value))
    assert math.exp(slope.central * curve) == pytest.approx(central, abs=1e-6)
    two_errors = (slope.central - slope.low) * 2 / 1.96
    assert math.exp((slope.central - two_errors) * curve) == pytest.approx(low, abs=1e-6)


def test_gemm_takes_only_ages_that_lie_within_its_groups():
    assert GEMM.slope_at(Ages(20, 24)) is None
    assert GEMM.slope_at(Ages(85, 89)) == GEMM.slope_at(Ages(80))
    assert GEMM.slope_at(None).central == GEMM.slope_at(Ages(25)).central == 0.143
    for ages in (Ages(25, 34), Ages(65), Ages(20, 29)):
        with pytest.raises(Invalid, match=f"ages {ages.first}"):
            GEMM.slope_at(ages)


def read(folder, text, regions=REGIONS):
    (folder / "table").write_text(text)
    return read_baselines(folder / "table", TableOptions(), regions)[0]


def test_a_region_is_known_by_its_id_or_its_name_and_a_rate_may_come_from_deaths(tmp_path):
    rows = read(tmp_path, 'Region,Deaths,Population\nNÖRD,70,"10,000.0"\n03,0,0\n')
    assert rows == [Baseline(0, None, 0.007, 10_000), Baseline(2, None, 0, 0)]


@pytest.mark.parametrize("mark", [",", ".", " ", "'"])
def test_census_counts_with_marks_between_their_thousands(tmp_path, mark):
    rows = read(tmp_path, "region;population\n01;21_893_095\n02;630_000\n".replace("_", mark))
    assert [row.population for row in rows] == [21_893_095, 630_000]


@pytest.mark.parametrize(
    "ages",
    [
        ("0-24", "25-29", "30+"),
        ("<25 years", "25 to 29", "30 plus"),
        ("Under 25", "25\N{EN DASH}29 years", "≥30"),
        ("0-24岁", "25-29岁", "30岁及以上"),
        ("0", "25", "30"),
    ],
)
def test_ages_as_agencies_write_them(tmp_path, ages):
    rows = read(tmp_path, "age,rate,population\n" + "".join(f"{age},0.1,5\n" for age in ages))
    assert [row.ages for row in rows] == [Ages(0, 24), Ages(25, 29), Ages(30)]


BY_AGE = "region,age,rate,population\n"
FAULTS = {
    "Line 2: region '1' is no id or name": "region,rate\n1,0.01",
    "name of several regions": "region,rate\nLake,0.01",
    "Line 3: region 'Nörd' repeats": "region,rate\n01,0.01\nNörd,0.02",
    "Line 3: baseline_rate '0.02' repeats": "province,rate\n01,0.01\n02,0.02",
    "700 per 100,000 is 0.007": "region,rate\n01,700",
    "baseline_rate is empty": "region,rate\n01,",
    "'NA' is not a number of 0 or more": "region,rate\n01,NA",
    "too many for a year": "region,deaths,population\n01,700,100",
    "also needs each row's `population`": "age,rate\n25+,0.01",
    "'All ages' is no age group": BY_AGE + "01,All ages,0.01,5",
    "25-30 and 30-35 overlap": BY_AGE + "01,25-30,0.01,5\n01,30-35,0.01,5",
    "'02' lacks an age group": BY_AGE + "01,25-29,0.01,5\n01,30+,0.01,5\n02,30+,0.01,5",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_table_that_would_miscount_is_refused(tmp_path, cause):
    with pytest.raises(Invalid, match=cause):
        read(tmp_path, FAULTS[cause])
