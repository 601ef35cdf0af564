import json
import re

import polars as pl
import pytest
import xarray

from hazegrid.client import Client, ServiceError, results
from tests import world
from tests.harness import KEY, ROOT, csv
from tests.in_process import command


def test_answers_have_the_fields_that_their_types_state(loaded, name):
    with Client(loaded.url, KEY) as client:
        answers = {
            results.Trained: client.train(name, ["2015"], kind="idw", validation=[]),
            results.PointEstimate: client.predict(name, "2015", 103, 33),
            results.Series: (series := client.series(name, "2015", 103, 33)),
            results.Step: series["items"][0],
            results.MapMade: (made := client.make_map(name, "2015", "land")),
            results.Exceedance: client.exceedance(made["id"], threshold=35),
            results.RulingMade: client.rule("S000", "2015", "good"),
        }
        with pytest.raises(ServiceError, match="no model") as refusal:
            client.predict("absent", "2015", 103, 33)
    assert refusal.value.problem["status"] == 404
    for shape, answer in answers.items():
        assert set(answer) == shape.__required_keys__ | (shape.__optional_keys__ & {"pm25"}), shape


def test_the_manuals_example_runs(loaded, tmp_path, monkeypatch):
    world.add_people(loaded)
    code = re.search("```python\n(.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.S)[1]
    (tmp_path / "readings.csv").write_bytes(csv(station_id=["S000"], period=["2016"], pm25=[9]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HAZEGRID_API_KEY", KEY)
    exec(code.replace("http://127.0.0.1:8000", loaded.url), {})
    assert xarray.load_dataset("pm25.nc")["pm25"].max() > 35


def test_the_commands_do_the_main_job(loaded, name, tmp_path):
    def run(*arguments):
        done = command(*arguments, home=tmp_path, url=loaded.url, api_key=KEY)
        assert done.returncode == 0, done.stderr
        if arguments[0] == "map":  # beside JSON, warnings go to the other stream
            assert "loses to idw" in done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    (readings := tmp_path / "r.csv").write_bytes(csv(station_id=["S000"], year=[2016], pm25=[9]))
    assert "nothing is stored" in run("import", "observations", readings, "--dry-run")
    assert run("import", "observations", readings, "--json")["inserted"] == 1
    quick = ["--period", "2015", "--set", 'validation=[{"scheme": "station", "folds": 3}]']
    assert "idw RMSE" in run("train", name, "--kind", "idw", *quick)
    trained = run("train", name, "--kind", "idw", "--param", "k=1", *quick, "--json")
    assert "the best is sar" in run("compare", "sar", "--covariates", "haze", *quick)
    run("promote", name, trained["version"])

    point = loaded.point(name, 103, 33, 2015)
    assert point["version"] == trained["version"]
    printed = run("predict", name, "--period", "2015", "--lon", 103, "--lat", 33)
    for text in (f"{point['pm25']:.1f}", "From current readings", "loses to idw"):
        assert text in printed
    made = run(
        "map", name, "--period", 2015, "--grid", "land", "--out", tmp_path / "m.png", "--json"
    )
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")
    assert "east" in run("exceedance", made["id"], "--standard", "cn-2012-2", "--regions", "halves")
    (people := tmp_path / "people.csv").write_text("id,lon,lat,year\na,103,33,2015\n")
    assert "1 of 1" in run("cohort", name, people, "--out", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["pm25"].item() == pytest.approx(
        point["pm25"], abs=1e-3
    )
    assert "cohort" in run("jobs", "--limit", 1)


def test_over_several_periods_both_r2_are_shown(loaded, name, tmp_path):
    def run(*arguments):
        return command(*arguments, home=tmp_path, url=loaded.url, api_key=KEY).stdout

    world.add_days(loaded, 5, stations=40)
    days = ["--period", "2015-01-01..2015-01-03", "--set", 'validation=[{"scheme": "time"}]']
    trained = run("train", name, "--kind", "idw", "--set", "calibrate=false", *days)
    (scores,) = loaded.get(path := f"/v1/models/{name}/versions/1")["validation"]
    both = f"{scores['r2']:.3f}", f"{scores['r2_within']:.3f}"
    for text in (trained, run("compare", "idw", *days)):
        assert "{} ({})".format(*both) in text
        assert "readings of the same period" in text
    report = loaded.http.get(f"{path}/report").text
    assert "<td>{}<td>{}".format(*both) in report
    assert "readings of the same period" in report
    checked = loaded.post(f"{path}/check")
    assert f"{checked['r2']:.3f} ({checked['r2_within']:.3f})" in run("check", name)


def test_ruling_on_a_reading_and_undoing_it(loaded, tmp_path):
    def run(*arguments):
        done = command("flags", *arguments, home=tmp_path, url=loaded.url, api_key=KEY)
        return " ".join((done.stdout + done.stderr).split())

    run("rule", "S001", "2015", "bad", "--note", "[red]inlet\x1b[2J")
    with Client(loaded.url, KEY) as client:
        client.rule("S002", "2015", "good")
        assert [flag["station_id"] for flag in client.flags(verdict="bad")] == ["S001"]
        listed = run("list", "--station", "S001")
        assert "S001 2015 admin bad ruled bad by an admin [red]inlet [2J" in listed
        assert "S002" not in listed
        assert "Raise --limit" in run("list", "--limit", 1)
        assert "undone" in run("undo", "S001", "2015")
        assert [flag["station_id"] for flag in client.flags(period="2015")] == ["S002"]
        with pytest.raises(ServiceError, match="no ruling"):
            client.undo_rulings("S001", "2015")


def test_the_command_and_a_data_set_file_choose_stations(loaded, name, tmp_path):
    (file := tmp_path / "dataset.toml").write_text(
        f"""[[models]]
        name = "{name}"
        kind = "idw"
        periods = ["2015"]
        validation = []
        calibrate = false
        [models.stations]
        bbox = [100, 30, 105, 40]
        attributes.group = ["g0", "g1"]
        exclude = ["S001"]
        """
    )
    train = ["train", name, "--kind=idw", "--period=2015", "--set=calibrate=false"]
    conditions = ["bbox=100,30,105,40", "group=g0,g1", "exclude=S001"]
    for arguments in (["load", file], [*train, *(f"--stations={each}" for each in conditions)]):
        done = command(*arguments, home=tmp_path, url=loaded.url, api_key=KEY)
        assert done.returncode == 0, done.stderr
    wanted = sum(n % 4 < 2 and lon < 105 and n != 1 for n, lon in enumerate(world.LON))
    first, second = (loaded.get(f"/v1/models/{name}/versions/{number}") for number in (1, 2))
    assert first["stations"] == second["stations"] == wanted
    assert first["station_filter"] == second["station_filter"]
