"""To be deleted, once `ProcessPool(1, ...)` has become `ProcessExecutor(...)` in the simulator and the benchmarks."""

from typing import Any

from horoball_server.runtime.workers import ProcessExecutor
from horoball_server.runtime.workers import WorkerProcess as WorkerProcess  # MOVED
from horoball_server.runtime.workers import when_orphaned as when_orphaned  # MOVED


class ProcessPool(ProcessExecutor):
    def __init__(self, count: int, *arguments: Any) -> None:
        assert count == 1
        super().__init__(*arguments)
