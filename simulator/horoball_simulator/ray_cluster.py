"""Simulated phones on a Ray cluster. Each node needs the same Python and Horoball as this machine."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any, TypeVar

from horoball.errors import UnavailableError
from horoball_server.tuning import tune_process
from horoball_simulator.cluster import FOLDER_PREFIX, Build, Process

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray

START_SECONDS = 120
CLEAN_UP_SECONDS = 60
Result = TypeVar("Result")


class RayCluster:
    """One actor for each of the cluster's cores. The servers stay on this machine."""

    @property
    def server_hosts(self) -> Sequence[str]:
        nodes = [node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]]
        if all(ip_address(node).is_loopback for node in nodes):
            return ()
        return (ray.util.get_node_ip_address(),)

    @contextmanager
    def processes(self, build: Build, *, most: int) -> Iterator[Sequence[Process]]:
        count = min(int(ray.available_resources().get("CPU", 0)), most)
        if not count:
            raise UnavailableError("NO_RAY_CORES", "The Ray cluster has no free core.", field="ray")
        kind = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Resident)
        actors = [kind.remote() for _ in range(count)]
        try:
            arrivals = [_relayed(actor.move_in.remote(build)) for actor in actors]
            if wait(arrivals, START_SECONDS).not_done:
                raise UnavailableError("NO_RAY_CORES", "Ray did not start the phones' actors.", field="ray")
            for arrival in arrivals:
                arrival.result()
            yield [_Actor(actor) for actor in actors]
        finally:
            wait([actor.move_out.remote().future() for actor in actors], CLEAN_UP_SECONDS)
            for actor in actors:
                ray.kill(actor)


@contextmanager
def joined(address: str) -> Iterator[RayCluster]:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        message = f"Cannot join a Ray cluster at {address}: {error}"
        raise UnavailableError("NO_RAY_CLUSTER", message, field="ray") from None
    try:
        yield RayCluster()
    finally:
        ray.shutdown()


class _Resident:
    def move_in(self, build: Build) -> None:
        tune_process()
        self._folder = tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, ignore_cleanup_errors=True)
        self._resident = build(Path(self._folder.name))

    def run(self, method: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        return method(self._resident, *arguments)

    def move_out(self) -> None:
        self._folder.cleanup()


class _Actor:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def call(self, method: Callable[..., Result], /, *arguments: Any) -> Future[Result]:
        return _relayed(self._handle.run.remote(method, arguments))


def _relayed(reference: Any) -> Future[Any]:
    """Return a future that fails with the call's own error, as a local process's would."""
    relayed: Future[Any] = Future()

    def relay(done: Future[Any]) -> None:
        error = done.exception()
        if error is None:
            relayed.set_result(done.result())
        elif isinstance(error, ray.exceptions.RayTaskError):
            relayed.set_exception(error.cause)
        else:
            relayed.set_exception(UnavailableError("RAY_FAILED", f"Ray lost a process of phones: {error}"))

    reference.future().add_done_callback(relay)
    return relayed
