"""Pools of worker processes that never outlive their parent."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from horoball_server.tuning import tune_process


class Workers(ProcessPoolExecutor):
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
    gc.freeze()  # What is loaded by now stays, so no collection need walk it.


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
