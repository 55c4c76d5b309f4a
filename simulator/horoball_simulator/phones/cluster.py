"""The interface of the worker processes in which simulated phones run, and its default: processes on this machine."""

import gc
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from horoball_server.runtime.cores import cores
from horoball_server.runtime.workers import ProcessExecutor

MOST_PROCESSES = 16
"""The most worker processes on one machine. More would only queue at that machine's coordinator."""
FOLDER_PREFIX = "horoball-phones-"

Result = TypeVar("Result")
Build = Callable[[Path], object]
"""A function that makes the object that a worker process holds, given a temporary folder for that process alone."""


class Process(Protocol):
    """A worker process that holds one object for its whole life.

    Phones' files are in the process's folder, so a phone always runs in the same process.
    """

    def call(self, method: Callable[..., Result], /, *arguments: Any) -> Future[Result]:
        """Run `method(held_object, *arguments)` in the worker process, after all earlier calls."""


class Cluster(Protocol):
    """A source of worker processes for simulated phones: this machine, or a Ray cluster."""

    @property
    def server_hosts(self) -> Sequence[str]:
        """The addresses at which the cluster's processes can reach this machine. Empty if loopback will do."""

    def processes(self, build: Build, *, most: int) -> AbstractContextManager[Sequence[Process]]:
        """Run one worker process for each core, up to `most`, and remove them and their folders when the block ends."""


class LocalCluster:
    """A cluster whose worker processes run on this machine."""

    server_hosts: Sequence[str] = ()

    @contextmanager
    def processes(self, build: Build, *, most: int) -> Iterator[Sequence[Process]]:
        with ExitStack() as stack:
            started = []
            for _ in range(min(cores(), MOST_PROCESSES, most)):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX)))
                worker = ProcessExecutor(_LocalProcess.build_held, build, folder)
                stack.callback(worker.stop)
                started.append(_LocalProcess(worker))
            yield started


@dataclass(frozen=True)
class _LocalProcess:
    """A worker process on this machine. The class methods run inside it, where `_held` is its object."""

    worker: ProcessExecutor
    _held: ClassVar[object]

    def call(self, method: Callable[..., Result], /, *arguments: Any) -> Future[Result]:
        return self.worker.submit(self._run, method, arguments)

    @classmethod
    def build_held(cls, build: Build, folder: Path) -> None:
        cls._held = build(folder)
        gc.freeze()  # What is loaded by now stays, so no collection need walk it again.

    @classmethod
    def _run(cls, method: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        return method(cls._held, *arguments)
