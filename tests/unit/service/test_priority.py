import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hazegrid import priority

STATE = Path("/proc/thread-self/sched")


def time_slice():
    return int(re.search(r"se\.slice\s*:\s*(\d+)", STATE.read_text())[1])


@pytest.mark.skipif(
    not (STATE.exists() and "se.slice" in STATE.read_text()), reason="needs Linux 6.12"
)
def test_a_short_slice_is_the_threads_own_and_keeps_its_niceness():
    def ask():
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        priority.wake_quickly()
        with ThreadPoolExecutor(1) as child:
            return time_slice(), os.nice(0), child.submit(time_slice).result()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(ask).result() == (100_000, 19, time_slice())
