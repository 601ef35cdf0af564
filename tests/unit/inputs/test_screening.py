import numpy as np
import pytest

from hazegrid.science.models import configure
from hazegrid.science.screening.selection import ScreeningRules, report
from hazegrid.science.validation.folds import Scheme, split
from hazegrid.science.validation.training import Training
from tests import samples, world

RANDOM = np.random.default_rng(0)
HAZE = world.haze(world.LON, world.LAT)
COVARIATES = {
    "echo": HAZE + RANDOM.normal(0, 0.07, world.COUNT),
    "haze": HAZE,
    "east": world.LON,
    "noise": RANDOM.normal(size=world.COUNT),
    "flat": np.ones(world.COUNT),
}
ROWS = samples.readings(world.LON, world.LAT, world.pm25(), **COVARIATES)


@pytest.mark.parametrize("discretisation", ["natural", "optimal"])
def test_the_papers_rule(discretisation):
    screening = report(ROWS, ScreeningRules(discretisation=discretisation), "PM2.5")
    verdicts = {verdict.name: verdict for verdict in screening.variables}
    assert [name for name, verdict in verdicts.items() if verdict.selected] == ["haze", "east"]
    assert verdicts["echo"].reason.startswith("collinear with haze")
    assert verdicts["noise"].reason.startswith("p = ")
    assert (
        verdicts["haze"].pearson
        == screening.pearson["PM2.5"]["haze"]
        == pytest.approx(np.corrcoef(HAZE, ROWS.value)[0, 1])
    )
    others = np.column_stack([COVARIATES[name] for name in ("echo", "east", "noise", "flat")])
    unexplained = np.linalg.lstsq(others, HAZE)[1].item() / (HAZE.var() * world.COUNT)
    assert verdicts["haze"].vif == pytest.approx(1 / unexplained)
    assert screening.morans_i.p < 0.001


def test_a_fold_screens_on_its_own_rows():
    train, held_out = split(Scheme(scheme="station", folds=2), ROWS, {}, 0, 5).rows(ROWS, 0)
    informative_only_when_held_out = np.where(held_out, ROWS.value, 35)
    rows = samples.readings(
        world.LON, world.LAT, ROWS.value, haze=HAZE, spy=informative_only_when_held_out
    )
    training = Training(configure("sar", {}), rows, 0, ScreeningRules())
    assert (training.fit(train).variables, training.fit().variables) == (["haze"], ["haze", "spy"])
