"""Real SDK phones, each with its own SQLite file, spread over the processes of a cluster."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import grpc  # noqa: F401 (The SDK imports it at its first call, which a load test would then time.)

from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS, HOUR_SECONDS, Clock, SystemClock
from horoball_sdk import Profile
from horoball_sdk.store.downloads import Download, DownloadStore
from horoball_sdk.store.storage import Storage
from horoball_sdk.store.store import Store
from horoball_sdk.sync.grpc_transport import GrpcNetwork
from horoball_sdk.sync.network import Network, NetworkTransport
from horoball_simulator.phones.cluster import Cluster, LocalCluster, Process
from horoball_simulator.phones.ray_address import check_ray_address
from horoball_simulator.phones.storage import VisitStorage
from horoball_simulator.phones.turns import giving_way, taking_turn
from horoball_simulator.progress import Advance

PHONES_IN_FLIGHT = 128
"""How many phones sync at once, in all processes together.

That many fill the coordinator's batches, and more would only crowd the processor's cache.
"""
LEAST_IN_FLIGHT = 16
PHONES_PER_JOB = 1_024
PHONES_PER_PROCESS = 200
"""The number of phones that repays the start of another worker process."""
PHONES_PER_FOLDER = 1_000

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class SimulatedStore(Store):
    """A simulated phone's SQLite file, which is cheaper than a real phone's.

    A write survives a crash but not a power cut. Phones that are given the same `downloads` dict share one copy of
    each download in memory.
    """

    def __init__(
        self, path: Path, downloads: dict[bytes, bytes] | None = None, storage: Storage | None = None
    ) -> None:
        super().__init__(path, storage)
        self.database.run("PRAGMA synchronous = OFF")
        if downloads is not None:
            self.downloads = _SharedDownloads(downloads)


class _SharedDownloads(DownloadStore):
    """A store of downloads, by digest, in a dict that many phones share."""

    def __init__(self, contents: dict[bytes, bytes]) -> None:
        self._contents = contents

    def find(self, digest: bytes) -> Download | None:
        return self.receive(digest, self._contents[digest]) if digest in self._contents else None

    def receive(self, digest: bytes, content: bytes) -> Download:
        self._contents[digest] = content
        return super().receive(digest, content)

    def keep(self, downloads: Iterable[Download]) -> None:
        pass


class UnpaddedClock(SystemClock):
    """The system's clock without its sleep.

    A real phone sleeps so that its timing reveals nothing, but nobody times a simulated one. Its zone is the one in
    which this process began at about one in the morning, so that no purchase grows a day older in the middle of a run.
    """

    _ZONE_SECONDS = (HOUR_SECONDS - time.time() + DAY_SECONDS / 2) % DAY_SECONDS - DAY_SECONDS / 2

    def utc_offset_seconds(self) -> float:
        return self._ZONE_SECONDS

    def sleep(self, seconds: float) -> None:
        pass


@dataclass(frozen=True)
class Fleet:
    """Numbered SDK phones in worker processes. Phone n lives in host n modulo the number of hosts."""

    hosts: Sequence[Process]

    def visit(
        self,
        action: Callable[[Profile, Argument], Result],
        arguments: Sequence[Argument],
        advance: Advance = lambda _: None,
    ) -> list[Result]:
        """Open each phone, call a module-level function on it with that phone's argument, and return the results."""
        numbered = list(enumerate(arguments))
        count = len(self.hosts)
        step = count * PHONES_PER_JOB
        jobs = [
            host.call(PhoneHost.run, action, numbered[start + place : start + step : count], in_flight(count))
            for start in range(0, len(numbered), step)
            for place, host in enumerate(self.hosts)
        ]
        results: dict[int, Result] = {}
        for job in jobs:
            results |= job.result()
            advance(len(job.result()))
        return [results[number] for number in range(len(numbered))]


@contextmanager
def running_fleet(config: AppConfig, size: int, cluster: Cluster | None = None) -> Iterator[Fleet]:
    """Run enough of a cluster's processes for `size` phones, until the block ends."""
    cluster = cluster or LocalCluster()
    with cluster.processes(partial(PhoneHost, config), most=math.ceil(size / PHONES_PER_PROCESS)) as hosts:
        yield Fleet(hosts)


def in_flight(processes: int) -> int:
    """Return how many phones each of this many processes should sync at once."""
    return max(PHONES_IN_FLIGHT // processes, LEAST_IN_FLIGHT)


@contextmanager
def opened_phone(
    folder: Path,
    number: int,
    config: AppConfig,
    network: Network,
    downloads: dict[bytes, bytes] | None,
    clock: Clock | None = None,
) -> Iterator[Profile]:
    """Wait for this thread's turn, then open a numbered phone, making its file if it has none.

    The file is written once, when the block ends. Unless the phone is given a `clock`, it does not pad its timing.
    """
    path = folder / str(number // PHONES_PER_FOLDER) / f"{number}.db"
    with taking_turn():
        storage = VisitStorage()
        store = SimulatedStore(path, downloads, storage)
        transport = NetworkTransport(network)
        with Profile(store, config, transport=transport, clock=clock or UnpaddedClock()) as profile:
            try:
                yield profile
            finally:
                storage.save(path)


class _TurnTakingNetwork(GrpcNetwork):
    """A gRPC connection that lets the process's other phones run while a call is under way."""

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        with giving_way(in_step=True):
            return super().call(method, credential, request, timeout_seconds)


class PhoneHost:
    """The phones of one worker process, which share a connection and the public downloads."""

    def __init__(self, config: AppConfig, folder: Path) -> None:
        self._config = config
        self._folder = folder
        self._network = _TurnTakingNetwork(config.coordinator)
        self._downloads: dict[bytes, bytes] = {}

    def run(
        self, action: Callable[[Profile, Any], Any], job: Sequence[tuple[int, Any]], at_once: int
    ) -> dict[int, Any]:
        """Call `action` on each numbered phone of a job, `at_once` at a time, and return the results by number."""

        def visit(phone: tuple[int, Any]) -> tuple[int, Any]:
            number, argument = phone
            with opened_phone(self._folder, number, self._config, self._network, self._downloads) as profile:
                return number, action(profile, argument)

        with ThreadPoolExecutor(at_once) as threads:
            return dict(threads.map(visit, job))


@contextmanager
def cluster_at(ray_address: str | None) -> Iterator[Cluster]:
    """Join the Ray cluster at an address or, without an address, use this machine's cores."""
    if ray_address is None:
        yield LocalCluster()
        return
    check_ray_address(ray_address)
    from horoball_simulator.phones.ray_cluster import joined  # noqa: PLC0415 (Ray is an optional extra)

    with joined(ray_address) as cluster:
        yield cluster
