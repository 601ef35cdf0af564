"""Wheels exist for the platforms in docs/start/installing.md. Only the index's metadata is read."""

import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.harness import ROOT

uv = pytest.importorskip("uv")

PYTHONS = "3.11", "3.12", "3.13", "3.14"
# As a wheel names each, and as uv does
PLATFORMS = {
    "manylinux_2_28_x86_64": "x86_64-manylinux_2_28",
    "manylinux_2_28_aarch64": "aarch64-manylinux_2_28",
    "macosx_14_0_arm64": "aarch64-apple-darwin",
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
LOCK = ROOT / "constraints.txt"


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def torch_in(lines):
    return next(each for each in map(Requirement, lines) if each.name == "torch")


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    """Resolve from the index that pip is set up for. Return uv's complaint, if it has one."""
    if pip("index", "versions", "uv", "--retries=0", "--timeout=15").returncode:
        pytest.skip("pip reaches no package index")
    index = os.environ.get("PIP_INDEX_URL") or pip("config", "get", "global.index-url").stdout
    settings = {"UV_DEFAULT_INDEX": index.strip()} if index else {}
    settings |= {"UV_CACHE_DIR": str(tmp_path_factory.mktemp("uv")), "UV_SYSTEM_CERTS": "true"}

    def resolve(requirements, platform, python, *options):
        command = [uv.find_uv_bin(), "pip", "compile", "-", "--quiet", "--only-binary=:all:"]
        command += [f"--python={sys.executable}", f"--python-version={python}"]
        done = subprocess.run(
            [*command, f"--python-platform={PLATFORMS[platform]}", *options],
            # From some indexes, uv would download all of torch to read its metadata.
            input="\n".join(line for line in requirements if Requirement(line).name != "torch"),
            env=os.environ | settings | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
            capture_output=True,
            text=True,
        )
        if "Failed to fetch" in done.stderr:
            pytest.skip(f"The package index failed: {done.stderr}")
        return done.stderr if done.returncode else None

    return resolve


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_package_and_the_lock_have_wheels(resolve, platform, python):
    """The lock is one answer to the package's own ranges, so it proves that they have one."""
    requirements = PROJECT["dependencies"] + EXTRAS["cluster"] + EXTRAS["dev"]
    assert resolve(requirements, platform, python, f"--constraints={LOCK}") is None

    wheels = f"--platform={platform}", f"--python-version={python}", "--only-binary=:all:"
    listed = pip("index", "versions", "torch", *wheels)
    releases = listed.stdout.partition("Available versions:")[2].partition("\n")[0]
    locked = torch_in(LOCK.read_text().splitlines()).specifier
    assert any(locked.filter(releases.replace(",", " ").split())), listed.stdout + listed.stderr


def test_a_missing_wheel_is_noticed(resolve):
    assert "wheel" in resolve(["pyhdf==0.11.6"], "manylinux_2_28_aarch64", "3.11")


def test_only_the_lock_pins_torch():
    (pin,), allowed = (
        torch_in(lines).specifier
        for lines in (LOCK.read_text().splitlines(), PROJECT["dependencies"])
    )
    assert (pin.operator, [each.operator for each in allowed]) == ("==", [">="])
    assert pin.version in allowed
