"""The SDK's network, cryptography and clock in a browser, made from the few functions that the worker supplies."""

import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from horoball import limits
from horoball.clock import SystemClock
from horoball.errors import InvalidError, UnavailableError
from horoball.wire.refusals import error_from_connect
from horoball_sdk.sync.timing_slots import SLOT_SECONDS


class WorkerClock(SystemClock):
    """The clock of a worker's one thread, which answers the page's other calls while a sync waits.

    How long such a call takes depends on the person. So if one is still running when the sync's wait ends, the sync
    goes on a whole number of time slots late, and the coordinator cannot measure the call.
    """

    def __init__(self, worker: Any, suspend: Callable[[Any], Any] | None) -> None:
        """`suspend` waits for a JavaScript promise and lets other calls run. It is None if the browser cannot."""
        self._worker = worker
        self.suspend = suspend
        self._busy_until = 0.0

    def sleep(self, seconds: float) -> None:
        if self.suspend is None:
            self._worker.block(seconds)
            return
        self.note_work()
        due_at = self._busy_until + seconds
        self.suspend(self._worker.pause(seconds))
        self.resume(due_at)

    def note_work(self) -> None:
        """Record that the thread has been busy until now."""
        self._busy_until = self.now()

    def resume(self, due_at: float) -> None:
        """Hold the thread until a wait's end or, if other work ran past it, until whole slots after it."""
        if self._busy_until > due_at:
            due_at += SLOT_SECONDS * math.ceil((self.now() - due_at) / SLOT_SECONDS)
        self._worker.block(
            min(due_at - self.now(), SLOT_SECONDS)
        )  # More would mean that the clock was set back.


class WorkerNetwork:
    """A Network that posts each call to the coordinator in the Connect protocol."""

    def __init__(self, worker: Any, clock: WorkerClock, http_url: str) -> None:
        if not http_url:
            raise no_http_url()
        self._worker = worker
        self._clock = clock
        self._http_url = http_url

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        given = (self._http_url + method, credential, request, timeout_seconds)
        if self._clock.suspend:
            self._clock.note_work()
            reply = self._clock.suspend(self._worker.post(*given, limits.MAX_MESSAGE_BYTES))
            self._clock.resume(reply.arrivedAt)
        else:
            reply = self._worker.postBlocking(*given)
        if not reply.status:
            raise UnavailableError("UNREACHABLE", f"Cannot reach {self._http_url}.")
        body: bytes = reply.body.to_bytes()
        if reply.status != HTTPStatus.OK:
            raise error_from_connect(reply.status, body)
        return body

    def hang_up(self) -> None:
        """Do nothing, since the browser owns the connections."""


class WorkerPrimitives:
    """The three cryptographic primitives, from the worker's JavaScript."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker

    def aes_ctr(self, key: bytes, counter: bytes, size: int) -> bytes:
        stream: bytes = self._worker.aesCtr(key, counter, size).to_bytes()
        return stream

    def hpke_seal(self, public_key: bytes, info: bytes, plaintext: bytes) -> bytes:
        sealed = self._worker.hpkeSeal(public_key, info, plaintext)
        if sealed is None:
            raise ValueError("The public key is not a usable X25519 key.")
        return bytes(sealed.to_bytes())

    def ed25519_verify(self, public_key: bytes, message: bytes, signature: bytes) -> bool:
        return bool(self._worker.ed25519Verify(public_key, message, signature))


def no_http_url() -> InvalidError:
    """Return the error for an app.json that a browser cannot use."""
    message = (
        "app.json has no coordinator.http_url. A browser needs one, and `horoball serve --http` behind it."
    )
    return InvalidError("NO_HTTP_URL", message, field="http_url")
