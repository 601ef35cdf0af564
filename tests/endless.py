"""Exports that never end well. A conversion's process imports them by name."""

import errno
import time


def write_netcdf(*_):
    time.sleep(600)


def as_csv(*_):
    while True:
        yield b"rows"
        time.sleep(0.1)


def fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")
