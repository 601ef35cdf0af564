"""Child processes that do not outlive their parent."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1

NUMERIC_ENVIRONMENT = {
    # Folds and chunks are the unit of parallel work. One thread each also keeps a seed's result
    # the same on any number of cores.
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # glibc would hand each large temporary array back to the system, and a fifth of a fit's time
    # goes to faulting it in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


def spawn(
    command: Sequence[str], stop_signal: signal.Signals, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that, on Linux, gets `stop_signal` when the calling *thread* ends.

    It has a session of its own, so that Ctrl-C reaches the parent alone, which stops its
    children in order.
    """
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(_PR_SET_PDEATHSIG, int(stop_signal))
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)


def stop(child: subprocess.Popen[bytes], stop_signal: signal.Signals, patience: float = 30) -> None:
    """Signal a child, and kill it if it has not ended after `patience` seconds."""
    child.send_signal(stop_signal)
    try:
        child.wait(patience)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def end_with_parent() -> None:
    """In a child of `multiprocessing`, end at once when the process that asked for it has ended."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def exit_on_termination() -> None:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that children are stopped."""
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) is not signal.SIG_IGN:
            signal.signal(name, lambda *_: sys.exit(0))
