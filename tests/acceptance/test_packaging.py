import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from urllib.parse import urlsplit

import pytest
import rasterio
import typer
import yaml

from hazegrid.cli.main import app
from hazegrid.settings import Settings
from tests.harness import ROOT, environment
from tests.hosts import Host


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in ("app", "examples", "migrations"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    build = [
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "-w",
        tmp_path,
        source,
    ]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)

    # A bare environment has the libraries by path, but not the editable install.
    paths = {"PYTHONPATH": f"{installed}:{sysconfig.get_path('purelib')}"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    done = subprocess.run(
        [tmp_path / "venv/bin/python", "-m", "hazegrid", "demo", "--exit", "--out", "maps"],
        cwd=tmp_path,
        env=environment(tmp_path / "home", database_url="postgresql:///the-users-own") | paths,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for heading in ("Scores on held-out simulated", "Estimate of simulated", "by simulated PM2.5"):
        assert heading in done.stdout
    assert "by simulated NO2" in done.stdout
    fused, alone = re.findall(r"block +(?:all|monitors alone) +([\d.]+)", done.stdout)
    assert float(fused) < 0.8 * float(alone)
    for fault in ("stuck +stuck", "indoors +reads low", "broken +reads high"):
        assert re.search(f"simulated-sensor-{fault}", done.stdout)
    no2, pm25 = map(float, re.findall(r"true field: R² ([\d.]+\d)", done.stdout))
    assert min(no2, pm25, float(re.search(r"true days: R² ([\d.]+\d)", done.stdout)[1])) > 0.6
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["demos"]
    assert next(tmp_path.glob("maps/simulated*.png")).read_bytes().startswith(b"\x89PNG")
    with rasterio.open(next(tmp_path.glob("maps/simulated*.tif"))) as file:
        assert file.tags()["model"].startswith("simulated")

    (tmp_path / "mirror").mkdir()
    done = subprocess.run(
        [tmp_path / "venv/bin/python", "-m", "hazegrid", "demo", "openaq"],
        cwd=tmp_path,
        env=environment(tmp_path / "home", mirror=tmp_path / "mirror") | paths,
        capture_output=True,
        text=True,
    )
    assert f"{installed}/hazegrid/examples/openaq.toml needs `country`" in done.stderr


def behind(proxy, **others):
    """An environment as Docker makes it behind a proxy."""
    kept = {name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {"http_proxy": proxy.url, "HTTP_PROXY": proxy.url} | others


def test_the_images_health_check_asks_the_service_and_not_a_proxy():
    recipe = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    _, *arguments = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", recipe)[1])
    with Host() as api, Host() as proxy:
        check = [sys.executable, *(a.replace("http://127.0.0.1:8000", api.url) for a in arguments)]
        api.files["/readyz"] = b"{}"
        for api.down in (False, True):
            done = subprocess.run(check, env=behind(proxy), capture_output=True)
            assert done.returncode == api.down
    assert (api.statuses, proxy.statuses) == ([200, 503], [])


@pytest.mark.parametrize("name", ["no_proxy", "NO_PROXY"])
def test_composes_follow_reaches_the_api_without_the_proxy(tmp_path, name):
    follow = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["follow"]
    (program := tmp_path / "hazegrid").write_text(
        f"#!{sys.executable}\nimport sys, urllib.request as r\n"
        "print([host for host in sys.argv[1:] if r.proxy_bypass_environment(host)])"
    )
    program.chmod(0o700)
    api = urlsplit(follow["environment"]["HAZEGRID_URL"]).netloc
    entrypoint = [word.replace("$$", "$") for word in follow["entrypoint"]]
    with Host() as proxy:
        variables = behind(proxy, PATH=f"{tmp_path}:{os.defpath}", **{name: "inner.test"})
    shown = subprocess.check_output([*entrypoint, api, "inner.test", "feed.test"], env=variables)
    assert shown.decode().strip() == str([api, "inner.test"])


def test_compose_has_health_checks_and_no_default_secret():
    text = (ROOT / "docker-compose.yml").read_text()
    services = yaml.safe_load(text)["services"]
    assert all("test" in services[name]["healthcheck"] for name in ("database", "worker"))
    assert "healthcheck" not in services["api"]  # so it has the image's
    assert all("ports" not in services[name] for name in ("scheduler", "dask-worker", "follow"))
    assert set(re.findall(r"\$\{(?:POSTGRES_PASSWORD|HAZEGRID_ADMIN_KEY)(..)", text)) == {":?"}


def test_compose_passes_on_every_setting_and_the_manual_lists_it():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    names = {f"HAZEGRID_{name.upper()}" for name in Settings.model_fields} | {"FORWARDED_ALLOW_IPS"}
    folders_and_clients = "HOME", "MODELS_STORE", "CACHE", "URL", "API_KEY", "MIRROR"
    assert names - set(services["api"]["environment"]) == {
        f"HAZEGRID_{name}" for name in folders_and_clients
    }
    assert names <= set(
        re.findall(r"`(\w+)`", (ROOT / "docs/reference/configuration.md").read_text())
    )


def test_the_manual_lists_every_command():
    def commands(group):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from (f"{name} {each}" for each in commands(command))
            else:
                yield name

    manual = (ROOT / "docs/reference/configuration.md").read_text()
    names = list(commands(typer.main.get_command(app)))
    assert "serve" in names
    assert [name for name in names if not re.search(f"`{name}[` ]", manual)] == []
