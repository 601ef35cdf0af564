"""A version's folder: a manifest, plain arrays and tables. Nothing in it is pickled."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
import shapely
from numpy.typing import NDArray

from hazegrid.errors import Damaged
from hazegrid.science.inputs.surroundings import Features
from hazegrid.science.models.base import State
from hazegrid.store.files.file_store import FileStore
from hazegrid.store.integrity.stored_file import StoredFile
from hazegrid.store.models.manifest import Manifest

MANIFEST = "manifest.json"
STATE = "state.safetensors"
READINGS = "readings.parquet"
HELD_OUT = "held_out.parquet"
SENSORS = "sensors.parquet"
ATTRIBUTES = "attributes.parquet"
FEATURES = "features.parquet"

_ROW_GROUP = 65_536
_SET, _SHAPE = "feature set", "shape as WKB"
_WITH_VALUE = "passed", "unconfirmed"


def folder(model: str, version: int) -> str:
    """Return the version's folder in the model store."""
    return f"{model}/{version}"


def names(manifest: Manifest) -> list[str]:
    """Return a version's files, besides the manifest."""
    return [
        STATE,
        READINGS,
        HELD_OUT,
        *[SENSORS] * bool(manifest.sensors and manifest.sensors.has_monitors),
        *[ATTRIBUTES] * bool(manifest.attributes),
        *[FEATURES] * bool(manifest.proximities),
    ]


def pack(state: State, readings: pl.DataFrame, held_out: pl.DataFrame) -> dict[str, bytes]:
    """Return the contents of a version's files, by file name, without the manifest."""
    arrays = safetensors.numpy.save(dict(_flat(state)))
    return {STATE: arrays, READINGS: as_parquet(readings), HELD_OUT: as_parquet(held_out)}


def as_parquet(rows: pl.DataFrame) -> bytes:
    """Return a table's file. Its groups of rows are small, so a few periods are quick to read."""
    rows.write_parquet(buffer := io.BytesIO(), row_group_size=_ROW_GROUP)
    return buffer.getvalue()


def pack_features(sets: Mapping[str, Features]) -> bytes:
    """Return a table's file with a row for each shape, and a column for each summed property."""
    tables = (
        pl.DataFrame(
            {_SET: name, _SHAPE: shapely.to_wkb(np.array(each.shapes)).tolist(), **each.weights}
        )
        for name, each in sets.items()
    )
    return as_parquet(pl.concat(tables, how="diagonal"))


def unpack_features(content: bytes) -> dict[str, Features]:
    """Return the feature sets that such a file holds."""
    return {
        name: Features(
            shapely.from_wkb(rows[_SHAPE].to_list()).tolist(),
            {column.name: column.to_numpy() for column in rows.drop(_SET, _SHAPE)},
        )
        for (name,), rows in pl.read_parquet(content).partition_by(_SET, as_dict=True).items()
    }


def as_passed(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of a table of readings that say that nothing is left out."""
    nothing = {"reason": pl.lit(None, pl.String), "reading": pl.lit(None, pl.Float64)}
    return rows.with_columns(status=pl.lit("passed"), set_aside=pl.lit(0, pl.Int64), **nothing)


def values_digest(rows: pl.DataFrame) -> str:
    """Return a hash of the values that passed in a table of readings, and of the unconfirmed."""
    # Stored maps hold this hash, so the header is the same for every pollutant.
    values = rows["station_id", "lon", "lat", "period", "ordinal", "value"]
    # A series hashes each of its hours, so it pays to skip the queries that would do nothing.
    is_passed, is_unconfirmed = (rows["status"].eq_missing(each) for each in _WITH_VALUE)
    passed = values if is_passed.all() else values.filter(is_passed)
    hashed = hashlib.sha256(b"station_id,lon,lat,period,ordinal,pm25\n")
    for part in passed.iter_slices(_ROW_GROUP):
        hashed.update(part.write_csv(include_header=False, float_precision=8).encode())
    if is_unconfirmed.any():
        hashed.update(values.filter(is_unconfirmed).write_csv(float_precision=8).encode())
    return hashed.hexdigest()


def size(state: State) -> int:
    """Return the bytes that a state's arrays take."""
    return sum(array.nbytes for _, array in _flat(state))


def digests(contents: Mapping[str, bytes]) -> dict[str, str]:
    """Return each file's SHA-256, by name."""
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def write(store: FileStore, manifest: Manifest, contents: Mapping[str, bytes]) -> None:
    """Write a version's files, with the manifest last."""
    files = {**contents, MANIFEST: manifest.model_dump_json(indent=1).encode()}
    for name, content in files.items():
        store.write(f"{folder(manifest.model, manifest.version)}/{name}", io.BytesIO(content))


def unpack_state(content: bytes) -> State:
    """Return the nested arrays that a safetensors file holds."""
    state: State = {}
    for path, array in safetensors.numpy.load(content).items():
        *parents, name = path.split("/")
        level = state
        for parent in parents:
            level = level.setdefault(parent, {})
        level[name] = array
    return state


def held_out(store: FileStore, manifest: Manifest) -> pl.LazyFrame:
    """Scan a version's held-out estimates. Ten years have too many to read without a filter."""
    return pl.scan_parquet(read(store, manifest, HELD_OUT))


def read(store: FileStore, manifest: Manifest, name: str) -> bytes:
    """Return one of a version's files, after checking its hash against the manifest."""
    return stored(store, manifest, name).read()


def stored(store: FileStore, manifest: Manifest, name: str) -> StoredFile:
    """Return one of a version's files."""
    key = f"{folder(manifest.model, manifest.version)}/{name}"
    return StoredFile(store, key, manifest.files[name])


def is_sound(store: FileStore, manifest: Manifest) -> bool:
    """Return whether all of a version's files pass their checks."""
    try:
        for name in manifest.files:
            stored(store, manifest, name).check()
    except Damaged:
        return False
    return True


def _flat(state: State, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}/")
        else:
            # safetensors writes an array's memory as it lies, whatever its strides.
            yield f"{prefix}{name}", np.asarray(value, order="C")
