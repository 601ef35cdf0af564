"""Everything that one installation has stored, as one process sees it."""

from hazegrid.science.sampling import Raster
from hazegrid.settings import Settings
from hazegrid.store import layers, rasters
from hazegrid.store.database import Database
from hazegrid.store.files import FileStore


class Storage:
    def __init__(self, settings: Settings, database_url: str) -> None:
        self.settings = settings
        self.database = Database(database_url)
        self.files = FileStore(settings.home / "files")
        self.models = FileStore(settings.models_folder)

    def __reduce__(self) -> tuple[type["Storage"], tuple[Settings, str]]:
        """Another process opens connections of its own."""
        return Storage, (self.settings, self.database.url)

    def open_raster(self, raster: str) -> Raster:
        return rasters.open_raster(self.files.path(rasters.key(raster)))

    def remove_unused_rasters(self) -> None:
        with self.database.writing() as connection:
            for raster in layers.drop_unused_rasters(connection):
                self.files.remove(rasters.key(raster))
