"""Compiling hot loops with Numba.

They are serial, since concurrent parallel kernels abort the process where OpenMP is absent. Numba's
cache sees a change only in a kernel's own file, so kernels that call each other share one.
"""

import atexit
import shutil
import sys
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding

F = TypeVar("F", bound=Callable[..., Any])

_TEMPORARY = "hazegrid-numba-"


def loop(function: F) -> F:
    """Compile long work, during which other threads run."""
    return _cached(function, nogil=True)


def sums(function: F) -> F:
    """Compile a loop whose sums may be reordered, so that they use vector instructions."""
    return _cached(function, nogil=True, fastmath={"reassoc", "contract"})


def approximate(function: F) -> F:
    """Compile like `sums`. It may also divide by multiplying, and must meet no NaN."""
    return _cached(function, nogil=True, fastmath={"reassoc", "contract", "arcp", "nnan", "nsz"})


def inline(function: F) -> F:
    """Compile a few lines into each loop that calls them."""
    return cast(F, numba.njit(function, inline="always"))


def step(function: F) -> F:
    """Compile microseconds of work. It keeps the GIL, which can take milliseconds to get back."""
    return _cached(function)


def cache_folder() -> str | None:
    """Return the folder in which Numba keeps this package's loops, or None if it cannot."""
    folder: str = cast(Any, step(cache_folder)).stats.cache_path
    return None if _TEMPORARY in folder else folder


def target() -> str:
    """Return what a cached loop depends on besides its source: Python, Numba and the processor."""
    asked = [vars(numba.config)[name] for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return str([sys.version_info[:2], numba.__version__, asked, None if asked[0] else host])


def _cached(function: F, **options: Any) -> F:
    options |= {"cache": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(function, **options))
    except RuntimeError:
        # Numba can write neither beside the code nor in the user's cache folder. With no cache
        # at all, each job's process would compile again.
        folder = tempfile.mkdtemp(prefix=_TEMPORARY)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        vars(numba.config)["CACHE_DIR"] = folder
        return cast(F, numba.njit(function, **options))
