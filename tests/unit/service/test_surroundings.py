"""What happens when S3 fails, a folder cannot be written, or an extra is not installed."""

import io
import os
import subprocess
import sys
from functools import partial

import pytest

from hazegrid.errors import Invalid, Unavailable
from hazegrid.readers.rasters import open_stacks
from hazegrid.readers.rasters.options import RasterOptions
from hazegrid.readers.remarks import Remarks
from hazegrid.settings import Settings
from hazegrid.store.files import file_store
from tests.hosts import Host


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with Host() as host:
        options = {"endpoint_url": host.url, "anon": True, "skip_instance_cache": True}
        options["config_kwargs"] = {"retries": {"total_max_attempts": 1}, "proxies": {}}
        monkeypatch.setattr(file_store, "_S3_OPTIONS", options)
        yield host, file_store.FileStore("s3://bucket/prefix", Settings(cache=tmp_path))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("status", [500, 502, 503, 504])
def test_an_error_of_s3_means_unavailable_and_not_absent(s3, status, tmp_path):
    host, store = s3
    with pytest.raises(FileNotFoundError):
        store.read("a")
    host.absent = status, {}
    copy = partial(store.path, folder=tmp_path)
    for call in (store.read, store.exists, copy, store.remove, lambda _: store.is_usable()):
        with pytest.raises(Unavailable):
            call("a")
    with pytest.raises(Unavailable):  # the host answers a PUT with 501
        store.write("a", io.BytesIO(b"text"))


def test_loops_compile_where_nothing_but_the_temporary_folder_can_be_written(tmp_path):
    # A file in a folder's place stops root too.
    (tmp_path / "__pycache__").touch()
    (temporary := tmp_path / "temporary").mkdir()
    (tmp_path / "kernel.py").write_text(
        "from hazegrid.science import compiled\n"
        "@compiled.loop\n"
        "def twice(x): return 2 * x\n"
        "print(twice(21), twice.stats.cache_path)\n"
    )
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "__pycache__"))
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "kernel.py"],
        env=os.environ | blocked | {"TMPDIR": str(temporary), "NUMBA_CACHE_DIR": ""},
        text=True,
    )
    assert printed.startswith(f"42 {temporary}/")
    assert not list(temporary.iterdir())


def test_hdf4_without_its_reader_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyhdf.error", None)
    (path := tmp_path / "tile.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(100))
    with (
        pytest.raises(Invalid, match=r"pip install .*pyhdf"),
        open_stacks([path], RasterOptions(), False, Remarks()),
    ):
        pass
