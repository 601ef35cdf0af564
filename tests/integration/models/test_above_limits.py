"""Hits, misses and false alarms: in the scores, a check, the report and the command line."""

import re

import numpy as np

from hazegrid.science.inputs import lag
from tests import samples, world
from tests.harness import KEY, geotiff, refused
from tests.in_process import command
from tests.migration.freeze import FROZEN

COUNTS = "hits", "misses", "false_alarms"
DAYS = "2015-01-01..2015-01-04"
SCHEMES = [
    *({"scheme": each, "folds": 3} for each in ("station", "block", "sample", "block_time")),
    {"scheme": "buffer", "folds": 3, "buffer_km": 80},
    {"scheme": "station", "holdout": 0.3},
    {"scheme": "time"},
    {"scheme": "attribute", "attribute": "group"},
    {"scheme": "map", "grid": "land", "folds": 3},
]


def counted(observed, predicted, limit):
    high, warned = np.asarray(observed) > limit, np.asarray(predicted) > limit
    return [(high & warned).sum(), (high & ~warned).sum(), (~high & warned).sum()]


def counts(scores):
    return [scores[name] for name in COUNTS]


def scores_of(service, name, version=1, **query):
    return service.get(f"/v1/models/{name}/versions/{version}/scores", **query)["validation"]


def test_each_scheme_is_scored_beside_idw_on_the_same_folds(loaded, name):
    world.add_days(loaded, 4)
    request = {"kind": "idw", "periods": [DAYS], "validation": SCHEMES, "calibrate": False}
    rough, plain = loaded.train(name, params={"k": 1}, **request), loaded.train(name, **request)
    for number, scores in enumerate(scores_of(loaded, name)):
        own, idw = (loaded.held_out(each, validation=number) for each in (rough, plain))
        assert [each["threshold"] for each in scores["above_limits"]] == [35.4, 55.4]
        for each in scores["above_limits"]:
            limit = each["threshold"]
            assert counts(each) == counted(own["observed"], own["predicted"], limit)
            assert counts(each["idw"]) == counted(idw["observed"], idw["predicted"], limit)
        assert counts(scores["above_limits"][0]) != counts(scores["above_limits"][0]["idw"])


def test_a_standard_or_a_threshold_chooses_the_limit(loaded, name):
    loaded.train(name, kind="idw", periods=["2015"], validation=SCHEMES[:1])
    for query, limit in (({"standard": "cn-2012-2"}, 35), ({"threshold": 0}, 0)):
        (above,) = scores_of(loaded, name, **query)[0]["above_limits"]
        assert above["threshold"] == limit
    assert (*counts(above), above["critical_success_index"]) == (world.COUNT, 0, 0, 1)
    with refused(422, "Unknown standard"):
        scores_of(loaded, name, standard="mars")
    with refused(422, "either `standard` or `threshold`"):
        scores_of(loaded, name, standard="cn-2012-2", threshold=3)
    with refused(422, "either `regions` or `attribute`"):
        scores_of(loaded, name, regions="halves", attribute="group")

    (above,) = scores_of(loaded, name, threshold=42)[0]["above_limits"]
    report = loaded.http.get(f"/v1/models/{name}/versions/1/report?threshold=42").text
    cells = "".join(f"<td>{count}" for count in counts(above))
    assert f"<td>42<td>Model{cells}" in report
    assert f"<td>idw{cells}" in report


def test_idw_is_null_where_the_folds_of_unscored_stations_are_not_known(loaded, name):
    loaded.layer(
        "west", geotiff(world.haze(world.CELL_LON, world.CELL_LAT)[:, :60], size=0.1), unit="1"
    )
    loaded.train(name, kind="sar", covariates=["west"], periods=["2015"], validation=SCHEMES[:1])
    (above,) = scores_of(loaded, name, threshold=35)[0]["above_limits"]
    assert (above["hits"] > 0, above["idw"]) == (True, None)


def test_a_version_of_the_first_release_has_them_too(loaded, name):
    loaded.upload(f"/v1/models/{name}/import", min(FROZEN.iterdir()) / "rf.zip")
    rows = loaded.held_out({"model": name, "version": 1}, validation=0)
    (above,) = scores_of(loaded, name, threshold=35)[0]["above_limits"]
    assert counts(above) == counted(rows["observed"], rows["predicted"], 35)
    assert above["idw"]["hits"] + above["idw"]["misses"] == (rows["observed"] > 35).sum() > 0


def test_a_check_and_the_commands_count_them(loaded, name):
    access = {"home": loaded.home, "admin_key": KEY}
    settings = "--set", "kind=idw", "--set", 'params={"k": 1}'
    trained = command("train", name, "--period", "2015", *settings, **access).stdout
    assert re.search(r"readings above a limit.*False.*CSI.*idw", trained, re.DOTALL)
    world.add_readings(loaded, 2016, values := world.pm25(1.2))
    path, network = (
        f"/v1/models/{name}/versions/1/check",
        samples.readings(world.LON, world.LAT, values),
    )
    (above,) = loaded.post(path, threshold=45)["above_limits"]
    assert counts(above) == counted(values, lag.slv(network, network, 1), 45)
    assert counts(above["idw"]) == counted(values, lag.slv(network, network), 45)
    assert len(loaded.post(path)["above_limits"]) == 7
    with refused(422, "Unknown standard"):
        loaded.post(path, standard="mars")
    said = command("check", name, "--set", "threshold=45", **access).stdout
    assert re.search(r"idw\W+45\W+{}\W+{}\W+{}\b".format(*counts(above["idw"])), said)
