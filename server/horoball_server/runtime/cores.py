"""Spreading work over a machine's cores with threads. NumPy and AES do their heavy steps without Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield a function's result for each item, in order, working on as many items at once as there are cores.

    The items are read in the caller's thread and only just ahead, so a stream of any length fits in memory. Each call
    has threads of its own, so a short one never queues behind a long one.
    """
    threads = cores()
    under_way: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, "cores") as pool:
        for item in items:
            under_way.append(pool.submit(function, item))
            if len(under_way) > 2 * threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
