"""Configuration, read from `HAZEGRID_*` environment variables."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HAZEGRID_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("hazegrid"))
    models_store: Path | None = None
    cache: Path = Field(default_factory=lambda: user_cache_path("hazegrid"))
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    public_read: bool = False
    winter_december: Literal["same", "previous"] = "same"
    url: str | None = None
    api_key: SecretStr | None = None

    @field_validator("home", "models_store", "cache")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    def make_home(self) -> None:
        """Others may pass through it, as the database's user must, but not into the files."""
        self.home.mkdir(mode=0o711, parents=True, exist_ok=True)
        for folder in (self.home / "files", self.models_folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def models_folder(self) -> Path:
        return self.models_store or self.home / "models_store"

    @property
    def december_before(self) -> bool:
        return self.winter_december == "previous"

    @property
    def admin_key_file(self) -> Path:
        return self.home / "admin.key"

    @property
    def url_file(self) -> Path:
        """Where a running service leaves its address for the command line."""
        return self.home / "url"
