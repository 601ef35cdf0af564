"""The private database's installer, against a mirror of tiny packages on this machine."""

import hashlib
import io
import json
import os
import tarfile

import pytest

from hazegrid.errors import Unavailable
from hazegrid.store.postgres import conda_forge, executables
from tests.hosts import Host

RELEASES = [
    *(("postgresql", version, []) for version in ("15.9", "18.5", "18.6", "19.1")),
    ("postgis", "3.4.2", ["postgresql 15.*"]),
    *(("postgis", version, ["postgresql >=18"]) for version in ("3.6.2", "3.6.3", "3.7.0")),
]


def package(name, version):
    files = {
        "info/index.json": json.dumps(
            {"name": name, "version": version, "build": "0", "build_number": 0}
        ),
        "info/files": f"bin/{name}",
        f"bin/{name}": version,
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for path, text in files.items():
            (member := tarfile.TarInfo(path)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """A user with no settings, on a machine with no PostgreSQL."""
    for name in list(os.environ):
        if name.startswith(("CONDA", "MAMBA", "XDG", "PIXI")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    folders = [folder for folder in conda_forge._CONDARC_FOLDERS if not folder.startswith("/")]
    monkeypatch.setattr(conda_forge, "_CONDARC_FOLDERS", folders)
    monkeypatch.setattr(executables, "_machine_folders", list)
    return tmp_path


@pytest.fixture
def mirror(monkeypatch):
    with Host() as host, Host() as original:
        monkeypatch.setattr(conda_forge, "_ORIGINAL", f"{original.url}/")
        host.original, records = original.url, {}
        for name, version, depends in RELEASES:
            file, content = f"{name}-{version}-0.tar.bz2", package(name, version)
            host.files[f"/cloud/conda-forge/noarch/{file}"] = content
            records[file] = {"name": name, "version": version, "build": "0", "build_number": 0}
            records[file] |= {"depends": depends, "sha256": hashlib.sha256(content).hexdigest()}
        index = {"info": {"subdir": "noarch"}, "packages": records}
        host.files["/cloud/conda-forge/noarch/repodata.json"] = json.dumps(index).encode()
        yield host
        assert not original.requests


def installed(home, major=None):
    programs = executables.find_or_install(home / "cache", major)
    return [(programs / name).read_text() for name in ("postgresql", "postgis")]


@pytest.mark.parametrize(
    ("major", "versions"),
    [(None, ["18.6", "3.6.3"]), (18, ["18.6", "3.6.3"]), (15, ["15.9", "3.4.2"])],
)
def test_the_tested_series_are_installed_or_those_that_a_database_needs(
    home, mirror, major, versions
):
    (home / ".condarc").write_text(f"custom_channels:\n  conda-forge: {mirror.url}/cloud")
    assert installed(home, major) == versions
    mirror.requests.clear()
    assert (installed(home, major), mirror.requests) == (versions, [])


@pytest.mark.parametrize("file", [".pixi/config.toml", ".config/rattler/config.toml"])
def test_pixis_mirror_is_used(home, mirror, file):
    (home / file).parent.mkdir(parents=True)
    (home / file).write_text(
        f'[mirrors]\n"{mirror.original}/conda-forge" = ["{mirror.url}/cloud/conda-forge"]'
    )
    assert installed(home) == ["18.6", "3.6.3"]


def test_a_mirrors_login_is_sent_and_never_shown(home, mirror, monkeypatch, caplog):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror.url.replace("//", "//me:word@") + "/t/k3y/x")
    mirror.absent = 403, {}
    with pytest.raises(Unavailable, match="sudo apt install postgresql-18") as refusal:
        installed(home)
    assert mirror.requests[0][1]["authorization"] == "Basic bWU6d29yZA=="
    assert f"{mirror.url}/x/conda-forge" in caplog.text
    for secret in ("word", "k3y"):
        assert secret not in caplog.text + str(refusal.value).replace(str(home), "")


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: https://m.test/a/",
        "channel_alias: ${MIRROR}/a",
        "channel_alias: https://other.test\ncustom_channels: {conda-forge: 'https://m.test/a'}",
        "custom_channels: {conda-forge: 'https://m.test/a/conda-forge'}",
        "channels: [defaults, 'https://m.test/main', 'https://m.test/a/conda-forge/']",
        "custom_multichannels: {conda-forge: ['https://m.test/a/conda-forge']}",
        "mirrored_channels: {conda-forge: ['https://m.test/a/conda-forge', 'https://other.test']}",
    ],
)
def test_each_way_to_name_a_mirror(home, monkeypatch, text):
    monkeypatch.setenv("MIRROR", "https://m.test")
    (home / ".condarc").write_text(text)
    assert conda_forge.channel() == "https://m.test/a/conda-forge"


def test_the_strongest_setting_wins(home, monkeypatch):
    original = "https://conda.anaconda.org/conda-forge"
    monkeypatch.setenv("CONDA_PREFIX", str(home / "base"))
    monkeypatch.setenv("CONDARC", str(home / "chosen.yml"))
    (home / "base").mkdir()
    (home / "base/.condarc").write_text(
        f"channels: [conda-forge]\nmirrored_channels: {{conda-forge: ['{original}', 'https://x']}}"
    )
    (home / ".mambarc").write_text("# nothing")
    assert conda_forge.channel() == original
    for number, file in enumerate([".config/conda/condarc.d/a.yaml", ".condarc", "chosen.yml"]):
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(f"channel_alias: https://m.test/{number}")
        assert conda_forge.channel() == f"https://m.test/{number}/conda-forge"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://m.test/last")
    assert conda_forge.channel() == "https://m.test/last/conda-forge"


def test_a_broken_condarc_is_named(home, mirror):
    (home / ".condarc").write_text("channels: [")
    with pytest.raises(Unavailable, match=r"\.condarc"):
        installed(home)
