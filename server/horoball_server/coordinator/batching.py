"""Gathering calls into batches, so that one commit, and one call to the helper, serves many phones."""

import asyncio
import copy
import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from horoball import limits
from horoball.errors import ExhaustedError, HoroballError

log = logging.getLogger(__name__)
BATCH_SIZE = 64
LINGER_SECONDS = 0.02
"""How long a call waits for company."""
BUSY_RETRY_SECONDS = 5
CALL_BYTES = 16 * 1024
"""Counted for each waiting call besides its content, so that small ones are bounded too."""

Item = TypeVar("Item")
Outcomes = Sequence[Exception | None]


@dataclass(frozen=True, eq=False)
class _Waiting(Generic[Item]):
    item: Item
    group: Hashable
    size_bytes: int
    outcome: asyncio.Future[Exception | None]


class Batcher(Generic[Item]):
    """`process` runs in a thread, on items of one group, and returns an error or None for each."""

    def __init__(self, process: Callable[[Sequence[Item]], Outcomes]) -> None:
        self._process = process
        self._waiting: list[_Waiting[Item]] = []
        self._held_bytes = 0
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, item: Item, *, group: Hashable = None, size_bytes: int = 0) -> None:
        """Return once the item is processed. That goes ahead, whole, even if its caller has gone."""
        if self._held_bytes > limits.MAX_WAITING_UPLOAD_BYTES:
            raise ExhaustedError("OVERLOADED", "The coordinator is busy.", retry_seconds=BUSY_RETRY_SECONDS)
        entry = _Waiting(item, group, size_bytes + CALL_BYTES, asyncio.get_running_loop().create_future())
        self._waiting.append(entry)
        self._held_bytes += entry.size_bytes
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        if error := await asyncio.shield(entry.outcome):
            raise copy.copy(error)  # A shared error would gather every caller's frames, and their reports.

    async def _drain(self) -> None:
        while self._waiting:
            if len(self._waiting) < BATCH_SIZE:
                await asyncio.sleep(LINGER_SECONDS)
            batch = [one for one in self._waiting if one.group == self._waiting[0].group][:BATCH_SIZE]
            chosen = set(batch)
            self._waiting = [one for one in self._waiting if one not in chosen]
            outcomes: Outcomes
            try:
                outcomes = await asyncio.to_thread(self._process, [one.item for one in batch])
            except HoroballError as error:
                outcomes = [error] * len(batch)
            except Exception:
                log.exception("A batch failed")
                outcomes = [RuntimeError("Its batch failed.")] * len(batch)
            for entry, outcome in zip(batch, outcomes, strict=True):
                self._held_bytes -= entry.size_bytes
                entry.outcome.set_result(outcome)
