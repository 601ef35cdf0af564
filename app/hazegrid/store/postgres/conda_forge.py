"""Installing PostgreSQL and PostGIS from conda-forge, or from the user's mirror of it."""

import asyncio
import logging
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from hazegrid.errors import Unavailable

logger = logging.getLogger(__name__)

# The series that the tests run on. Within them, new releases only mend faults.
POSTGRESQL = 18
POSTGIS = "3.6"

_NAME = "conda-forge"
_ORIGINAL = "https://conda.anaconda.org"
# Where conda and mamba look, from the weakest to the strongest. Rattler reads none of them.
_CONDARC_FOLDERS = (
    "/etc/conda",
    "/var/lib/conda",
    "$CONDA_ROOT",
    "$MAMBA_ROOT_PREFIX",
    "$XDG_CONFIG_HOME/conda",
    "~/.config/conda",
    "~/.conda",
    "~",
    "$CONDA_PREFIX",
)
_CONDARC_NAMES = (".condarc", "condarc", "condarc.d/*.y*ml", ".mambarc")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|(?<=/)t/[^/\s]+/")


def install(prefix: Path, major: int) -> None:
    """Install this major version of PostgreSQL, with PostGIS, in place of what `prefix` holds."""
    import rattler

    # Another major version is for a database that exists, and may have only an older PostGIS.
    wanted = [f"postgresql {major}.*", f"postgis {POSTGIS if major == POSTGRESQL else 3}.*"]

    async def fetch(downloads: Path) -> None:
        source = channel()
        logger.warning("Installing PostgreSQL and PostGIS from %s into %s", _shown(source), prefix)
        config = rattler.Config.load_from_default_locations("pixi")
        client = rattler.Client.from_config(config)
        records = await rattler.solve(
            [source],
            wanted,
            gateway=rattler.Gateway.from_config(config, downloads / "index", client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, downloads / "packages", client=client, show_progress=False
        )

    shutil.rmtree(prefix, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
            asyncio.run(fetch(Path(downloads)))
    except Exception as error:  # rattler's errors share no base class
        raise Unavailable(
            f"This machine has no PostgreSQL {major} with PostGIS, and conda-forge's could not be "
            f"installed ({_shown(str(error).strip())}). Install them with one of\n"
            f"  sudo apt install postgresql-{major} postgresql-{major}-postgis-3\n"
            f"  brew install postgresql@{major} postgis\n"
            "or set CONDA_CHANNEL_ALIAS to a mirror that has conda-forge, or HAZEGRID_DATABASE_URL "
            "to a PostGIS database."
        ) from None


def channel() -> str:
    """Return the URL of conda-forge: the mirror in conda's or mamba's settings, if there is one."""
    places = [os.environ.get(f"{tool}_CHANNEL_ALIAS") for tool in ("CONDA", "MAMBA")]
    files = _condarc_settings()
    for settings in files:
        urls = [url.rstrip("/") for url in settings.get("channels") or () if "://" in url]
        places += [url for url in urls if url.endswith(f"/{_NAME}")]
        for key in ("mirrored_channels", "custom_multichannels"):
            places += ((settings.get(key) or {}).get(_NAME) or [])[:1]
        places.append((settings.get("custom_channels") or {}).get(_NAME))
    places += [settings.get("channel_alias") for settings in files]
    # An installer of conda may have listed the original among the mirrors.
    mirrors = (place for place in places if place and not place.startswith(_ORIGINAL))
    root = os.path.expandvars(next(mirrors, _ORIGINAL)).rstrip("/").removesuffix(f"/{_NAME}")
    return f"{root}/{_NAME}"


def _condarc_settings() -> list[dict[str, Any]]:
    """Return the settings of each file, the strongest first."""
    folders = [Path(os.path.expandvars(folder)).expanduser() for folder in _CONDARC_FOLDERS]
    files = [
        file
        for folder in folders
        if folder.is_absolute() and os.access(folder, os.R_OK)
        for name in _CONDARC_NAMES
        for file in sorted(folder.glob(name))
    ]
    files += [Path(name) for tool in ("CONDA", "MAMBA") if (name := os.environ.get(f"{tool}RC"))]
    settings = []
    for file in reversed(files):
        if os.access(file, os.R_OK):
            with file.open("rb") as stream:
                settings.append(yaml.safe_load(stream) or {})
    return settings


def _shown(text: str) -> str:
    """Return a text without the logins and tokens in its URLs."""
    return _CREDENTIALS.sub("", text)
