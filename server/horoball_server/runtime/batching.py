"""Two ways for concurrent calls to share work, so that one query, commit or call to the helper serves many phones.

A `Batcher` gathers calls that each bring an item of their own. An `AnswerCache` serves calls that want the same answer.
"""

import asyncio
import copy
import logging
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import TTLCache

from horoball import limits
from horoball.errors import ExhaustedError, HoroballError
from horoball_server.runtime import metrics

log = logging.getLogger(__name__)
BATCH_SIZE = 64
"""The most calls that one batch serves."""
LINGER_STEPS = 5
"""How many times a batch that is waiting for more calls checks that it is still growing."""
BUSY_RETRY_SECONDS = 5
"""How long a caller is told to wait when it is turned away because the queue is full."""
CALL_BYTES = 16 * 1024
"""The memory that each waiting call is assumed to hold besides its content, so that small calls fill a queue too."""

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _WaitingCall(Generic[Item, Result]):
    item: Item
    group: Hashable
    size_bytes: int
    outcome: asyncio.Future[Result | Exception]


class Batcher(Generic[Item, Result]):
    """A queue that gathers the items of concurrent calls, and processes them in batches.

    `process` runs in a thread. It gets items of one group, and returns a result or an error for each.

    A lone caller is served at once. When there are several, a batch waits for as long as it keeps growing, up to
    `linger_seconds`, because a batch of one costs about ten times as much per call as a full one.
    """

    def __init__(
        self,
        name: str,
        process: Callable[[Sequence[Item]], Sequence[Result | Exception]],
        *,
        linger_seconds: float,
    ) -> None:
        self._process = process
        self._thread = ThreadPoolExecutor(1, name)  # Not shared, so that no batch waits behind other work.
        self._step_seconds = linger_seconds / LINGER_STEPS
        self._waiting: list[_WaitingCall[Item, Result]] = []
        self._held_bytes = 0
        self._crowded = False
        self._full = asyncio.Event()
        self._draining: asyncio.Task[None] | None = None
        self._sizes = metrics.BATCH_CALLS.labels(name)
        self._backlog = metrics.WAITING_BYTES.labels(name)

    def check_room(self) -> None:
        """Raise OVERLOADED if the waiting calls already hold as much memory as they may."""
        if self._held_bytes > limits.MAX_WAITING_UPLOAD_BYTES:
            raise ExhaustedError("OVERLOADED", "The server is busy.", retry_seconds=BUSY_RETRY_SECONDS)

    async def submit(self, item: Item, *, group: Hashable = None, size_bytes: int = 0) -> Result:
        """Queue an item for a batch, and return its result. The item is processed even if its caller is cancelled."""
        self.check_room()
        outcome: asyncio.Future[Result | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append(_WaitingCall(item, group, size_bytes + CALL_BYTES, outcome))
        self._held_bytes += size_bytes + CALL_BYTES
        if len(self._waiting) >= BATCH_SIZE:
            self._full.set()
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        result = await outcome
        if isinstance(result, Exception):
            # Raising one shared error would keep every caller's frames, and so their reports, in its traceback.
            raise copy.copy(result)
        return result

    async def _drain(self) -> None:
        while self._waiting:
            if self._crowded:
                await self._linger()
            group = self._waiting[0].group
            batch = [call for call in self._waiting if call.group == group][:BATCH_SIZE]
            chosen = set(batch)
            self._waiting = [call for call in self._waiting if call not in chosen]
            self._sizes.observe(len(batch))
            self._backlog.set(self._held_bytes)
            outcomes = await self._outcomes([call.item for call in batch])
            for call, outcome in zip(batch, outcomes, strict=True):
                self._held_bytes -= call.size_bytes
                if not call.outcome.cancelled():
                    call.outcome.set_result(outcome)
            self._crowded = len(batch) + len(self._waiting) > 1
        self._backlog.set(0)

    async def _linger(self) -> None:
        """Wait until the queue holds a full batch, or has stopped growing, or the time to linger is up."""
        self._full.clear()
        seen = 0
        for _ in range(LINGER_STEPS):
            if not seen < len(self._waiting) < BATCH_SIZE:
                return
            seen = len(self._waiting)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._step_seconds):
                    await self._full.wait()

    async def _outcomes(self, items: Sequence[Item]) -> Sequence[Result | Exception]:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._process, items)
        except HoroballError as error:
            return [error] * len(items)
        except Exception:
            log.exception("A batch failed")
            return [RuntimeError("Its batch failed.")] * len(items)


class AnswerCache(Generic[Result]):
    """A cache for the event loop, which keeps up to `most` answers for `seconds` each.

    A missing answer is computed in a thread, once for all the callers who ask for it meanwhile. Errors are not cached.
    """

    def __init__(self, *, most: int, seconds: float) -> None:
        self._answers: TTLCache[Hashable, Result] = TTLCache(most, seconds)
        self._under_way: dict[Hashable, asyncio.Task[Result]] = {}

    async def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return the cached answer for this key, or else the result of `compute()`."""
        if (answer := self._answers.get(key)) is not None:
            return answer
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(self._compute(key, compute))
        return await asyncio.shield(self._under_way[key])

    async def _compute(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        try:
            answer = await asyncio.to_thread(compute)
            self._answers[key] = answer
            return answer
        finally:
            del self._under_way[key]
