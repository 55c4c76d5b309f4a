"""Pools of worker processes that never outlive their parent.

They talk over pipes. ProcessPoolExecutor's queues hold named semaphores, which a parent that is killed leaves to
Python's resource tracker, with a warning.
"""

import multiprocessing
import os
import pickle
import queue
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
from horoball_server.runtime.tuning import tune_process

Result = TypeVar("Result")
_SPAWN = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
_when_orphaned: list[Callable[[], object]] = []


class ProcessPool:
    """Each worker starts at its first job, with `prepare(*arguments)`. A dead one's jobs raise BrokenProcessPool."""

    def __init__(self, count: int, prepare: Callable[..., object], *arguments: Any) -> None:
        self._workers = [_Worker(prepare, arguments) for _ in range(count)]
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def submit(self, function: Callable[..., Result], /, *arguments: Any) -> Future[Result]:
        return self._threads.submit(self._run, function, arguments)

    def stop(self) -> None:
        """End the workers now, whatever they are doing."""
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(function, arguments)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, prepare: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self._pipe, self._far_end = _SPAWN.Pipe()
        self._process = _SPAWN.Process(target=_work, args=(self._far_end, prepare, arguments), daemon=True)
        self._starting = threading.Lock()

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            with self._starting:
                if not self._far_end.closed:
                    with self._far_end:  # Once the worker alone holds it, its death ends any wait here.
                        self._process.start()
            self._pipe.send((function, arguments))
            result, error = self._pipe.recv()
        except (EOFError, OSError) as cause:
            raise BrokenProcessPool("A worker process stopped before it finished.") from cause
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        with self._starting:
            self._far_end.close()
            if self._process.pid is not None:
                self._process.kill()
                self._process.join()


def when_orphaned(clean_up: Callable[[], object]) -> None:
    """In a worker: call this before exiting, if the parent is killed and cannot clean up itself."""
    _when_orphaned.append(clean_up)


def _work(pipe: Connection, prepare: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    tune_process()
    # The terminal's signals are the parent's to handle.
    for name in {"SIGINT", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    (watcher := threading.Thread(target=_die_with_parent, daemon=True)).start()
    prepare(*arguments)
    with suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    watcher.join()


def _answer(job: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(job)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    try:
        for clean_up in _when_orphaned:
            clean_up()
    finally:
        os._exit(1)


NICENESS = 15
"""Calls come first. On a busy host, learning gets what they leave."""


class WorkerProcess:
    """The process starts at the first job, and again after it dies."""

    def __init__(self, name: str = "learning", *, niceness: int = NICENESS) -> None:
        self._name, self._niceness = name, niceness
        self._pool = ProcessPool(1, os.nice, niceness)
        self._replacing, self._closed = threading.Lock(), False

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        pool = self._pool
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            with self._replacing:
                if pool is self._pool and not self._closed:
                    self._pool = ProcessPool(1, os.nice, self._niceness)
            pool.stop()
            raise UnavailableError(
                "WORKER_STOPPED", f"The {self._name} process stopped before it finished."
            ) from None

    def close(self) -> None:
        """Stop at once. A job is a pure function of stored data, so the next start repeats it."""
        with self._replacing:
            self._closed = True
        self._pool.stop()
