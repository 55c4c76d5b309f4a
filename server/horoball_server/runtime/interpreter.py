"""Sharing Python's interpreter, which runs one thread at a time, between long computations and the event loop."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

QUICK_SWITCH_SECONDS = 0.0001
"""How long a thread waits for the interpreter while a long computation runs.

A check-in asks for the interpreter again after each read and write, and may wait this long every time.
"""


class QuickSwitching:
    """Shortens the interpreter's switch interval for as long as any thread is inside `block`.

    Each switch costs CPU, so the interval is not always that short.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads = 0
        self._usual_seconds = sys.getswitchinterval()

    @contextmanager
    def block(self) -> Iterator[None]:
        """Run a long computation, during which other threads get the interpreter soon after they ask for it."""
        with self._lock:
            if not self._threads:
                self._usual_seconds = sys.getswitchinterval()
                sys.setswitchinterval(QUICK_SWITCH_SECONDS)
            self._threads += 1
        try:
            yield
        finally:
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    sys.setswitchinterval(self._usual_seconds)


giving_way = QuickSwitching().block
"""The context manager for a long computation. There is one, because the interval belongs to the whole process."""
