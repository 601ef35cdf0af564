"""Finding PostgreSQL with PostGIS on this machine, or installing it once into a cache."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from hazegrid.store.postgres import conda_forge

OLDEST_MAJOR = 15

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_or_install(cache: Path, major: int | None = None) -> Path:
    """Return the folder of PostgreSQL's programs, of `major` if given; install it if needed."""
    for folder in _machine_folders():
        present = _major_with_postgis(folder)
        if present and (present == major if major else present >= OLDEST_MAJOR):
            return folder
    major = major or conda_forge.POSTGRESQL
    prefix = cache / f"postgresql-{major}"
    if not (complete := prefix / ".complete").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "postgresql.lock"):
            if not complete.exists():
                conda_forge.install(prefix, major)
                complete.touch()
    return prefix / "bin"


def _machine_folders() -> list[Path]:
    on_path = [Path(program).resolve().parent] if (program := shutil.which("postgres")) else []
    usual = (folder for pattern in _USUAL_PLACES for folder in Path("/").glob(pattern))
    return on_path + sorted(usual, reverse=True)


def _major_with_postgis(folder: Path) -> int | None:
    if not all((folder / program).exists() for program in ("postgres", "initdb", "pg_config")):
        return None
    answer = subprocess.run(
        [folder / "pg_config", "--sharedir", "--version"], capture_output=True, text=True
    )
    if answer.returncode:
        return None
    share, version = answer.stdout.splitlines()
    major = version.split()[1].partition(".")[0]
    has_postgis = Path(share, "extension", "postgis.control").exists()
    return int(major) if has_postgis and major.isdigit() else None
