"""Gathering uploads into batches, so that one call to the helper and one commit serve many."""

import asyncio
from collections.abc import Callable, Sequence

from horoball import limits
from horoball.errors import ExhaustedError, HoroballError
from horoball_server.coordinator.rounds.intake import Upload

BATCH_SIZE = 64
LINGER_SECONDS = 0.02
"""How long an upload waits for company."""
BUSY_RETRY_SECONDS = 5

Admit = Callable[[bytes, Sequence[Upload]], Sequence[HoroballError | None]]


class Batcher:
    def __init__(self, admit: Admit) -> None:
        self._admit = admit
        self._waiting: list[tuple[Upload, asyncio.Future[BaseException | None]]] = []
        self._held_bytes = 0
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, upload: Upload) -> None:
        """Return once the report is stored. If the caller goes away, the report still counts whole or not at all."""
        if self._held_bytes > limits.MAX_WAITING_UPLOAD_BYTES:
            raise ExhaustedError("OVERLOADED", "The coordinator is busy.", retry_seconds=BUSY_RETRY_SECONDS)
        verdict: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((upload, verdict))
        self._held_bytes += _size(upload)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        if error := await asyncio.shield(verdict):
            raise error

    async def _drain(self) -> None:
        while self._waiting:
            if len(self._waiting) < BATCH_SIZE:
                await asyncio.sleep(LINGER_SECONDS)
            digest = self._waiting[0][0].report.terms_digest
            batch = [one for one in self._waiting if one[0].report.terms_digest == digest][:BATCH_SIZE]
            chosen = {verdict for _, verdict in batch}
            self._waiting = [one for one in self._waiting if one[1] not in chosen]
            errors: Sequence[BaseException | None]
            try:
                errors = await asyncio.to_thread(self._admit, digest, [upload for upload, _ in batch])
            except Exception as error:
                errors = [error] * len(batch)
            for (upload, verdict), outcome in zip(batch, errors, strict=True):
                self._held_bytes -= _size(upload)
                verdict.set_result(outcome)


def _size(upload: Upload) -> int:
    """Bytes held for an upload, counting the call's own state so that tiny reports are bounded too."""
    return len(upload.report.coordinator_share.ciphertext) + 16 * 1024
