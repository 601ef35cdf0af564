"""Forecasts on the command line, and in a version's report."""

import json
import re

import polars as pl

from tests.harness import KEY
from tests.in_process import command
from tests.integration.forecasts.networks import CENTRE, Feed


def test_commands_train_and_print_forecasts(loaded, name, tmp_path):
    def run(*arguments):
        done = command(*arguments, home=tmp_path, url=loaded.url, api_key=KEY)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    feed = Feed(loaded, name, kind="idw", horizon=None)
    printed = run("retrain", name, "--horizon", "2")
    first, _ = loaded.get(f"/v1/models/{name}/versions/2")["forecasts"]["by_lead"]
    scores = first["at_stations"]
    assert f"1 day {scores['rmse']:.2f} {scores['persistence']['rmse']:.2f}" in printed
    model, place = f"{name}@2", ["--lon", str(CENTRE[0]), "--lat", str(CENTRE[1])]
    assert " ahead" not in run("predict", model, "--period", "latest", *place)
    printed = run("predict", model, "--period", "latest..latest+2", *place)
    assert re.findall(r"forecast, (\d days?) ahead", printed) == ["1 day", "2 days"]
    assert f"known at the end of {feed[0]}. {feed[0]} ended" in printed
    assert "so the forecast is old" in printed

    (file := tmp_path / "places.csv").write_text("lon,lat\n{},{}\n".format(*CENTRE))
    printed = run("predict", model, file, "--period", "latest+2", "--out", out := tmp_path / "o")
    assert pl.read_csv(out).select("period", "issued", "lead").rows() == [(feed[2], feed[0], 2)]
    assert "so the forecast is old" in printed
    file.write_text(
        "lon,lat,date\n" + "".join(f"{CENTRE[0]},{CENTRE[1]},{feed[n]}\n" for n in (0, 1, 3))
    )
    run("predict", model, file, "--issued", feed[0], "--out", out)
    assert pl.read_csv(out)["lead"].to_list() == [None, 1, None]

    feed.arrive(1, 2)
    asked = [model, "--period", feed[2], "--issued", feed[1]]
    point = json.loads(run("predict", *asked, *place, "--json"))
    assert (point["issued"], point["lead"]) == (feed[1], 1)
    assert "forecast, 1 day ahead" in run("map", *asked, "--grid", "land")
    assert "replayed" not in run("train", name, "--kind", "idw", "--period", feed[0])
    days = feed.recipe["periods"][0]
    assert " 3 days " in run("train", name, "--kind", "idw", "--period", days, "--horizon", "3")


def test_the_report_shows_the_replay(loaded, name):
    Feed(loaded, name, kind="idw")
    path = f"/v1/models/{name}/versions/1"
    by_lead, report = loaded.get(path)["forecasts"]["by_lead"], loaded.http.get(f"{path}/report")
    assert "Forecasts up to 3 days ahead came from one ridge regression" in report.text
    last = by_lead[-1]["at_stations"]
    said = f"{last['rmse']:.2f} µg/m³ (persistence {last['persistence']['rmse']:.2f}, recent mean"
    assert f"At a lead of 3 days, the RMSE at the stations was {said}" in report.text
    assert 'alt="Error and coverage by lead"' in report.text
    assert re.search(r"false alarms above [\d.]+ µg/m³", report.text)
    assert "Concentrations are in µg/m³." in report.text
    skills = [each[place] for each in by_lead for place in ("at_stations", "held_out")]
    for skill in skills:
        assert f"<td>{skill['n']:,}<td>{skill['rmse']:.2f}<small>" in report.text
    assert report.text.count("none of them") == sum(not skill["beats"] for skill in skills)
