"""Pools of worker processes that never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from horoball.errors import UnavailableError
from horoball_server.runtime.tuning import tune_process


class ProcessPool(ProcessPoolExecutor):
    """Workers are spawned, never forked: gRPC's threads do not survive a fork."""

    def __init__(self, count: int, prepare: Callable[..., object], *arguments: Any) -> None:
        super().__init__(count, multiprocessing.get_context("spawn"), _start, (prepare, arguments))

    def stop(self) -> None:
        """End the workers now, whatever they are doing."""
        for process in list((self._processes or {}).values()):  # Python 3.14 has this as kill_workers.
            process.kill()
        self.shutdown(cancel_futures=True)


def _start(prepare: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    prepare(*arguments)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


NICENESS = 15
"""Calls come first. On a busy host, learning gets what they leave."""


class WorkerProcess:
    """The process starts at the first job, and again after it dies."""

    def __init__(self, name: str = "learning", *, niceness: int = NICENESS) -> None:
        self._name, self._niceness = name, niceness
        self._pool = ProcessPool(1, os.nice, niceness)
        self._closed = False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            if not self._closed:
                self._pool = ProcessPool(1, os.nice, self._niceness)
            raise UnavailableError(
                "WORKER_STOPPED", f"The {self._name} process stopped before it finished."
            ) from None

    def close(self) -> None:
        """Stop at once. A job is a pure function of stored data, so the next start repeats it."""
        self._closed = True
        self._pool.stop()
