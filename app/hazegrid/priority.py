"""Long work gives way to requests, and still gets a share of a busy host."""

import ctypes
import os
import platform
import struct
import sys
from contextlib import suppress
from pathlib import Path

# It gets a seventh of a core that other work wants too. At 19 it would all but stop.
NICENESS = 8

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
"""The system call's number. Python has no function for it, and glibc only since 2.41."""
_NOT_INHERITED, _SHORTEST_SLICE_NS = 1, 100_000


def lower_process(pid: int) -> None:
    """Let other processes have the processor first."""
    os.setpriority(os.PRIO_PROCESS, pid, max(os.getpriority(os.PRIO_PROCESS, pid), NICENESS))


def lower_session(pid: int) -> None:
    """Give a process and all its children one low share, if it leads their session.

    Linux may share the processor out by session, whatever each process's niceness.
    """
    if os.getsid(pid) == pid:
        _set(pid, "autogroup", NICENESS)


def give_way() -> None:
    """Lower this process's priority, and make it the first to be ended if memory runs out."""
    lower_process(os.getpid())
    _set(os.getpid(), "oom_score_adj", 1000)


def wake_quickly() -> None:
    """Ask for short time slices. This thread then runs sooner when it wakes, and no more in all.

    Linux grants that since 6.12, and ignores it before.
    """
    call = _SCHED_SETATTR.get(platform.machine())
    if sys.platform == "linux" and call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        fields = os.SCHED_OTHER, _NOT_INHERITED, os.nice(0), 0, _SHORTEST_SLICE_NS, 0, 0
        ctypes.CDLL(None).syscall(call, 0, struct.pack("IIQiIQQQ", 48, *fields), 0)


def _set(pid: int, name: str, value: int) -> None:
    with suppress(OSError):  # only Linux has these
        Path("/proc", str(pid), name).write_text(str(value))
