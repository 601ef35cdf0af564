"""Where folds and map chunks run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

WORKERS = min(os.cpu_count() or 1, 8)


def local_executor() -> Executor:
    return ThreadPoolExecutor(WORKERS)


def in_order(executor: Executor, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Like `Executor.map`, but only a few tasks ahead, so that results do not pile up."""
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(task))
            if len(pending) > 2 * WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
