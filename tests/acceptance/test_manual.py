"""The manual's links lead somewhere, and its examples work.

Its Python examples and its worked study have tests of their own.
"""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from functools import reduce

import pytest
import typer

from hazegrid.cli.datasets import dataset
from hazegrid.cli.main import app
from tests.harness import KEY, ROOT, SHARED, needs_shared
from tests.in_process import command

DOCS = ROOT / "docs"
PAGES = sorted([*DOCS.rglob("*.md"), ROOT / "README.md", ROOT / "CHANGELOG.md"])
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
CHINA = "stations.csv pm25_annual.csv pm25_daily_2019.csv.gz provinces.geojson layers/aod.tif"
FILES = [
    *(SHARED / "china" / name for name in [*CHINA.split(), "layers/population.tif"]),
    SHARED / "formats/stations/china_sites_20190101.csv",
]


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def commands(language, text):
    """Each as its words, without what a console shows in answer."""
    lines = re.sub(r"\\\n|\n(?=  \S)", " ", text).splitlines()
    if language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return [shlex.split(line, comments=True) for line in lines]


def test_every_link_leads_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_every_page_is_listed(index):
    assert set(DOCS.glob("*/*.md")) - {target for target, _ in links(ROOT / index)} == set()


def test_the_changelog_begins_with_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search("^## (.*)", prose(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == version


def test_every_command_and_option_exists():
    root, checked = typer.main.get_command(app), 0
    for page in DOCS.rglob("*.md"):
        text = page.read_text().replace("\\\n", "")
        for line in re.findall(r"(?:^|[ `])hazegrid ([a-z][^`\n]*)", text, re.MULTILINE):
            words = line.split()
            found = reduce(lambda c, w: c.commands[w] if hasattr(c, "commands") else c, words, root)
            options = {name for each in found.params for name in each.opts + each.secondary_opts}
            assert {word for word in words if word.startswith("--")} <= options, (page.name, line)
            checked += 1
    assert checked > 50


def test_every_route_that_is_named_exists(service):
    paths = service.get("/openapi.json")["paths"]
    named = re.findall(r"(GET|POST|PUT|DELETE) (/v1/[^`?]+)", " ".join(map(prose, PAGES)))
    assert len(named) > 10
    assert [
        (method, path)
        for method, path in named
        if not any(
            method.lower() in methods and re.fullmatch(re.sub("{.*?}", "[^/]+", route), path)
            for route, methods in paths.items()
        )
    ] == []


def test_every_data_set_file_is_read(tmp_path):
    blocks = [b for page in PAGES for b in BLOCK.findall(page.read_text()) if b[0] == "toml"]
    assert len(blocks) > 3
    for *_, text in blocks:
        for name in re.findall(r'^file = "([^:"]+)"', text, re.MULTILINE):
            (tmp_path / name).touch()
        (file := tmp_path / "dataset.toml").write_text(text)
        assert len(dataset.read(file)) == len(re.findall(r"^\[", text, re.MULTILINE))


@needs_shared
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_examples_run_in_the_order_of_the_pages(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in FILES:
        shutil.copy(file, tmp_path)
    (tmp_path / "admin.key").write_text(KEY)
    function = re.search(r"^api\(\) .*?}$", (DOCS / "start/quickstart.md").read_text(), re.S | re.M)
    script = function[0].replace("http://127.0.0.1:8000", service.url) + '\napi "$@"'
    ids = {}

    def run(program, *words):
        if program == "hazegrid":
            return command(*words, home=service.home, admin_key=KEY)
        arguments = ["bash", "-c", script, "bash", *words, "--fail-with-body", "--noproxy", "*"]
        env = {"HAZEGRID_HOME": str(tmp_path), "PATH": "/usr/bin:/bin:/usr/local/bin"}
        ended = subprocess.run(arguments, env=env, capture_output=True, text=True)
        if ended.stdout.startswith("{"):
            assert json.loads(ended.stdout).get("error") is None, ended.stdout
        return ended

    listed = (DOCS / "README.md").read_text().partition("**Start:**")[2]
    pages = [DOCS / link for link in re.findall(r"\]\((.*?)\)", listed) if "study" not in link]
    for language, file, text in (b for page in pages for b in BLOCK.findall(page.read_text())):
        if file:
            (tmp_path / file).write_text(text)
        for words in commands(language, text) if language in ("sh", "console") else []:
            ended = run(*(re.sub("(MAP|STACK)_ID", lambda m: ids[m[1]], word) for word in words))
            print("$", *words, "\n" + ended.stdout[:1500])
            assert ended.returncode == 0, (words, ended.stdout + ended.stderr)
            for name, path in ("MAP", "/v1/maps"), ("STACK", "/v1/stacks"):
                if name not in ids and (items := service.get(path)["items"]):
                    ids[name] = items[0]["id"]
    assert {"january.nc", "provinces.csv", "figure.pdf"} <= {f.name for f in tmp_path.iterdir()}
