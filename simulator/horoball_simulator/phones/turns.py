"""The phones of one process run one at a time, each giving up its turn while it waits.

Left to the interpreter, their threads would trade its lock at every SQLite call, at twice the cost.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Turn:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counting = threading.Lock()
        self._wanted_by = 0
        self._lull = threading.Event()
        self.holder: int | None = None

    def take(self) -> None:
        with self._counting:
            self._wanted_by += 1
        self._lock.acquire()
        self.holder = threading.get_ident()

    def give_up(self) -> threading.Event:
        """Release the turn, and return an event that is set at the next moment when no phone wants a turn."""
        self.holder = None
        self._lock.release()
        with self._counting:
            self._wanted_by -= 1
            lull = self._lull
            if not self._wanted_by:
                self._lull = threading.Event()
                lull.set()
        return lull


_TURN = _Turn()


@contextmanager
def taking_turn() -> Iterator[None]:
    """Wait until no other phone of this process is running, and hold the turn until the block ends."""
    _TURN.take()
    try:
        yield
    finally:
        _TURN.give_up()


@contextmanager
def giving_way(*, in_step: bool = False) -> Iterator[None]:
    """Let other phones run during the block. Outside `taking_turn` it does nothing.

    With `in_step`, the block starts only once every phone that can run has run. Their calls then leave
    together, which costs both ends less than waking for each.
    """
    if _TURN.holder != threading.get_ident():
        yield
        return
    lull = _TURN.give_up()
    try:
        if in_step:
            lull.wait()
        yield
    finally:
        _TURN.take()
