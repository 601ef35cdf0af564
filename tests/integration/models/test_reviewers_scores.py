"""Reviewers' statistics over HTTP, against the held-out estimates; and the report's methods."""

import html
import json
import re
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
import shapely

from hazegrid.science.validation.agreement import Review
from hazegrid.workflows.training import score_plots
from tests import world
from tests.harness import geojson, refused

SCHEMES = [{"scheme": "block", "folds": 3}, {"scheme": "block_time", "folds": 3}]


@pytest.fixture
def version(loaded, name):
    world.add_days(loaded, 6, first="2015-02-26")
    return loaded.train(name, kind="idw", periods=["2015-02-26..2015-03-03"], validation=SCHEMES)


def path_of(version):
    return f"/v1/models/{version['model']}/versions/{version['version']}"


def r2(observed, predicted):
    return pytest.approx(1 - ((observed - predicted) ** 2).mean() / observed.var(ddof=0))


def r2_of(rows):
    return r2(rows["observed"], rows["predicted"])


def test_the_manifest_equals_a_computation_from_the_held_out_estimates(loaded, version):
    rows, scores = loaded.held_out(version, validation=0), version["validation"][0]
    both = pl.col("observed", "predicted")
    assert scores["r2_spatial"] == r2_of(rows.group_by("station_id").agg(both.mean()))
    assert scores["r2_temporal"] == r2_of(rows.select(both - both.mean().over("station_id")))
    line = np.polyfit(rows["observed"], rows["predicted"], 1)
    assert [scores["slope"], scores["intercept"]] == pytest.approx(line)
    assert version["headline"]["r2_spatial"] == scores["r2_spatial"]
    assert scores["highest_decile"]["r2"] == r2_of(rows.top_k(72, by="predicted"))
    spring, winter = scores["by_season"]
    assert (spring["season"], winter["months"]) == ("spring", "Dec-Feb")
    assert winter["r2"] == r2_of(rows.filter(pl.col("period") < "2015-03"))
    west = rows.filter(pl.col("lon").is_between(101, 105.1), pl.col("lat").is_between(31, 39))
    assert (scores["regions"], [r["id"] for r in scores["by_region"]]) == (
        "halves",
        ["east", "west"],
    )
    assert scores["by_region"][1]["r2"] == r2_of(west)
    assert scores["by_region"][1]["stations"] == west["station_id"].n_unique()

    crossed, rows = version["validation"][1], loaded.held_out(version, validation=1)
    assert (crossed["n"], crossed["r2_spatial"], crossed["r2"]) == (240, None, r2_of(rows))
    assert rows.group_by("period").agg(pl.n_unique("fold"))["fold"].to_list() == [1] * 6


def test_a_manifest_without_them_gets_them_from_its_table(loaded, version):
    older = version | {
        "validation": [
            {name: value for name, value in each.items() if name not in Review.model_fields}
            for each in version["validation"]
        ]
    }
    loaded.sql("UPDATE versions SET manifest = %s", json.dumps(older))
    assert loaded.get(path_of(version))["validation"][0]["slope"] is None
    again = loaded.get(f"{path_of(version)}/scores")["validation"]
    for now, then in zip(again, version["validation"], strict=True):
        assert now.keys() > Review.model_fields.keys()
        del now["above_limits"]  # no manifest has them
        for name, value in now.items():
            parts = (value, then[name]) if isinstance(value, list) else ([value], [then[name]])
            assert parts[0] == [pytest.approx(each) for each in parts[1]]


def test_scores_for_any_regions_or_attribute(loaded, version):
    path, rows = path_of(version), loaded.held_out(version, validation=0)
    groups = loaded.get(f"{path}/scores", attribute="group")["validation"][0]["by_region"]
    assert [each["id"] for each in groups] == ["g0", "g1", "g2", "g3"]
    assert groups[1]["r2"] == r2_of(rows.filter(pl.col("station_id").is_in(world.IDS[1::4])))
    shapes = {"<b>north": shapely.box(100, 35, 110, 40), "sea": shapely.box(0, 0, 1, 1)}
    loaded.upload("/v1/regions", geojson(**shapes), set="other")
    [north] = loaded.get(f"{path}/scores", regions="other")["validation"][0]["by_region"]
    assert north["r2"] == r2_of(rows.filter(pl.col("lat") >= 35))
    assert "&lt;b&gt;north" in loaded.http.get(f"{path}/report?regions=other").text
    with refused(422, "attribute 'zone'. They have: group"):
        loaded.get(f"{path}/scores", attribute="zone")
    with refused(404, "no region set 'none'"):
        loaded.get(f"{path}/scores", regions="none")


def test_a_versions_plots_are_drawn_once_and_are_its_own(loaded, version, name):
    def plots(version, **query):
        report = loaded.http.get(f"{path_of(version)}/report", params=query).raise_for_status()
        return re.findall('data:image/png[^"]+', report.text)

    first, other = plots(version), loaded.train(name, kind="idw", periods=["2015"])
    with patch.object(score_plots, "density", side_effect=AssertionError):
        assert plots(version, regions="halves", threshold=30) == first
    assert first
    assert set(plots(other)).isdisjoint(first)


def test_the_report_states_its_methods_and_lists_just_what_it_cites(loaded, version):
    report = html.unescape(loaded.http.get(f"{path_of(version)}/report").raise_for_status().text)
    paragraph, block = re.search("Methods</h2>\n<p>(.*)</p>", report)[1], version["validation"][0]
    for words in (
        "for 2015-02-26 to 2015-03-03",
        "720 values from 120 monitoring stations",
        f"blocks of 2° (Roberts et al. 2017) gave R² {block['r2']:.2f}, spatial R² "
        f"{block['r2_spatial']:.2f}, temporal R² {block['r2_temporal']:.2f}, RMSE",
        "periods together (Meyer et al. 2018)",
    ):
        assert words in paragraph
    listed = re.findall(r"<li><small>(\w+).*?\((\d{4})\)", report)
    assert sorted(listed) == sorted(set(re.findall(r"\(([A-Z]\w+)[^()]* (\d{4})\)", paragraph)))
    assert report.count("Density of estimates") == 2
