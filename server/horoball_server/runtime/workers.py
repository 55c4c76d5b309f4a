"""Worker processes, which run functions for their parent and never outlive it.

A worker talks to its parent over a pipe. The standard ProcessPoolExecutor is not used because its queues hold named
semaphores, which a parent that is killed leaves behind for Python's resource tracker to warn about.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from horoball.errors import UnavailableError

SHARED_HEAP = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}
"""The environment that makes all the threads of a new process share one heap and reuse it, under glibc.

Servers and workers pass many large buffers between threads. In `horoball load` on 2 cores, one heap saves about 8%
of the phones' memory, and no CPU. The thresholds are the highest that glibc would raise its own to. At lower ones it
gives a few freed reports back to the kernel, and pays a page fault for each 4 kB of the next.
"""
NICENESS = 15
"""The niceness of the process that learns. Calls come first, so on a busy host learning gets the CPU that is left."""

Result = TypeVar("Result")
_SPAWN = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
_orphan_clean_ups: list[Callable[[], object]] = []


class ProcessExecutor:
    """An executor that runs functions in one worker process, in the order in which they were submitted.

    The process starts with the first function, and calls `prepare(*arguments)` before it. Once the process has died,
    every function fails with BrokenProcessPool.
    """

    def __init__(self, prepare: Callable[..., object], *arguments: Any) -> None:
        for name, value in SHARED_HEAP.items():
            os.environ.setdefault(name, value)  # multiprocessing gives a child its parent's environment.
        self._pipe, self._far_end = _SPAWN.Pipe()
        self._process = _SPAWN.Process(target=_work, args=(self._far_end, prepare, arguments), daemon=True)
        self._starting = threading.Lock()
        self._thread = ThreadPoolExecutor(1)

    def submit(self, function: Callable[..., Result], /, *arguments: Any) -> Future[Result]:
        """Schedule `function(*arguments)` in the worker. The function, arguments and result must be picklable."""
        return self._thread.submit(self._run, function, arguments)

    def stop(self) -> None:
        """Kill the worker process now, whatever it is doing."""
        with self._starting:
            self._far_end.close()
            if self._process.pid is not None:
                self._process.kill()
                self._process.join()
        self._thread.shutdown()

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            with self._starting:
                if not self._far_end.closed:
                    # Once only the worker holds the far end, its death ends any wait on the pipe.
                    with self._far_end:
                        self._process.start()
            self._pipe.send((function, arguments))
            result, error = self._pipe.recv()
        except (EOFError, OSError) as cause:
            raise BrokenProcessPool("A worker process stopped before it finished.") from cause
        if error is not None:
            raise error
        return result


class WorkerProcess:
    """A server's worker process for heavy computation. It starts when first needed, and again after it dies."""

    def __init__(self, name: str = "learning", *, niceness: int = NICENESS) -> None:
        self._name = name
        self._niceness = niceness
        self._executor = ProcessExecutor(os.nice, niceness)
        self._replacing = threading.Lock()
        self._closed = False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(*arguments)`, computed in the worker. Raise WORKER_STOPPED if the worker dies first."""
        executor = self._executor
        try:
            return executor.submit(function, *arguments).result()
        except BrokenProcessPool:
            with self._replacing:
                if executor is self._executor and not self._closed:
                    self._executor = ProcessExecutor(os.nice, self._niceness)
            executor.stop()
            message = f"The {self._name} process stopped before it finished."
            raise UnavailableError("WORKER_STOPPED", message) from None

    def close(self) -> None:
        """Kill the worker for good. Its work is a pure function of stored data, so the next start redoes it."""
        with self._replacing:
            self._closed = True
        self._executor.stop()


def when_orphaned(clean_up: Callable[[], object]) -> None:
    """Register a function for this worker process to call before it exits, if its parent dies first."""
    _orphan_clean_ups.append(clean_up)


def _work(pipe: Connection, prepare: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    """Run a worker process: answer each request that comes down the pipe, until the parent is gone."""
    # The parent handles the terminal's signals. Windows has no SIGHUP.
    for name in {"SIGINT", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    watcher = threading.Thread(target=_die_with_parent, daemon=True)
    watcher.start()
    prepare(*arguments)
    with suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    watcher.join()


def _answer(request: bytes) -> bytes:
    """Call a pickled (function, arguments), and return a pickled (result, error)."""
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    try:
        for clean_up in _orphan_clean_ups:
            clean_up()
    finally:
        os._exit(1)
