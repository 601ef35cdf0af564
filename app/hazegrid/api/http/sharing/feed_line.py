"""Posted readings wait here for a running import: in order, and without a thread each."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from fastapi.concurrency import run_in_threadpool

from hazegrid import limits
from hazegrid.errors import TooMany, Unavailable
from hazegrid.store import faults
from hazegrid.store.database import Connection, Database
from hazegrid.store.network import posted_readings

T = TypeVar("T")

# A request that is newer than this came at the same time as any file that now waits.
_SAME_TIME_SECONDS = 0.1


class FeedLine:
    """Runs one request at a time. A request keeps its place even if its client leaves."""

    def __init__(self, database: Database, is_stopping: Callable[[], bool]) -> None:
        self._database, self._is_stopping = database, is_stopping
        self._turn, self._items = asyncio.Lock(), 0
        self._arrivals: deque[float] = deque()
        self._holding: Connection | None = None

    async def store(self, items: int, work: Callable[[float], T]) -> T:
        """Call `work` in its turn, with the `time.monotonic` at which the request came."""
        if len(self._arrivals) >= limits.FEED_REQUESTS or self._items + items > limits.FEED_ITEMS:
            raise TooMany(
                f"The limit of {limits.FEED_REQUESTS} requests or {limits.FEED_ITEMS:,} readings "
                "that wait to be stored is reached. Try again, or upload them as a file."
            )
        self._arrivals.append(arrived := time.monotonic())
        self._items += items
        try:
            async with self._turn:
                try:
                    return await self._once_unlocked(work, arrived)
                finally:
                    await self._let_files_pass()
        finally:
            self._arrivals.remove(arrived)
            self._items -= items

    async def _once_unlocked(self, work: Callable[[float], T], arrived: float) -> T:
        if not self._holding:
            self._holding = await run_in_threadpool(posted_readings.hold_files, self._database)
        while True:
            try:
                return await run_in_threadpool(work, arrived)
            except Exception as error:
                if not faults.is_lock_timeout(error):
                    raise
            if self._is_stopping():
                raise Unavailable("The service is stopping, and has not stored these readings.")

    async def _let_files_pass(self) -> None:
        """Let the next import begin, unless a request that may be older is still in line."""
        arrivals = self._arrivals
        if len(arrivals) > 1 and time.monotonic() - arrivals[1] > _SAME_TIME_SECONDS:
            return
        holding, self._holding = self._holding, None
        if holding:
            await run_in_threadpool(faults.try_upkeep, holding.close)
