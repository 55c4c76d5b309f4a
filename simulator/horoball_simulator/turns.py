"""The phones of one process run one at a time, each giving up its turn while it waits.

Left to the interpreter, their threads would trade its lock at every SQLite call, at twice the cost.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TURN = threading.Lock()
_thread = threading.local()


@contextmanager
def taking_turn() -> Iterator[None]:
    with _TURN:
        _thread.has_turn = True
        try:
            yield
        finally:
            _thread.has_turn = False


@contextmanager
def giving_way() -> Iterator[None]:
    """Let other phones run during the block. Outside `taking_turn` it does nothing."""
    if not getattr(_thread, "has_turn", False):
        yield
        return
    _TURN.release()
    try:
        yield
    finally:
        _TURN.acquire()
