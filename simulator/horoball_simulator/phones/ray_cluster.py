"""Simulated phones on a Ray cluster. Each node needs the same Python and Horoball as this machine."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any, TypeVar

from horoball.errors import UnavailableError
from horoball_server.runtime.workers import SHARED_HEAP
from horoball_simulator.phones.cluster import FOLDER_PREFIX, Build, Process
from horoball_simulator.phones.ray_address import no_ray_cluster

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

START_SECONDS = 600
CLEAN_UP_SECONDS = 60
Result = TypeVar("Result")


class RayCluster:
    """A cluster whose worker processes are Ray actors, one for each free core. The servers stay on this machine."""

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
        kind = ray.remote(num_cpus=1, runtime_env={"env_vars": SHARED_HEAP}, scheduling_strategy="SPREAD")(
            _Worker
        )
        with ExitStack() as stack:
            actors = [kind.remote() for _ in range(count)]
            homes = [_relayed(actor.build_held.remote(build)) for actor in actors]
            for actor, home in zip(actors, homes, strict=True):
                stack.callback(_remove, actor, home)
            if wait(homes, START_SECONDS).not_done:
                raise UnavailableError("NO_RAY_CORES", "Ray did not start the phones' actors.", field="ray")
            for home in homes:
                home.result()
            yield [_Actor(actor) for actor in actors]


@contextmanager
def joined(address: str) -> Iterator[RayCluster]:
    """Connect to the Ray cluster at an address until the block ends. Raise UnavailableError if there is none."""
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise no_ray_cluster(address, error) from None
    try:
        yield RayCluster()
    finally:
        ray.shutdown()


class _Worker:
    def build_held(self, build: Build) -> tuple[str, str]:
        """Make the object that the actor holds, and return its node's id and its folder."""
        folder = tempfile.mkdtemp(prefix=FOLDER_PREFIX)
        self._held = build(Path(folder))
        return ray.get_runtime_context().get_node_id(), folder

    def run(self, method: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        return method(self._held, *arguments)


def _remove(actor: Any, home: Future[tuple[str, str]]) -> None:
    """End an actor whatever it is doing, and then delete its phones' files on its node."""
    ray.kill(actor)
    if home.done() and not home.exception():
        node, folder = home.result()
        there = ray.remote(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
        wait([there(_delete).remote(folder).future()], CLEAN_UP_SECONDS)


def _delete(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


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
