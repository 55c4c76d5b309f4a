"""A simulated life through the real protocol: both servers in one worker process, and SDK phones in others."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from horoball.deployment import Deployment
from horoball_simulator.in_process import InProcessServers
from horoball_simulator.life.backend import Backend, Result
from horoball_simulator.life.real_phones import LivingPhones
from horoball_simulator.life.visits import SimulatedClock, Visit, VisitResult
from horoball_simulator.phones.cluster import LocalCluster, Process
from horoball_simulator.phones.fleet import PHONES_PER_PROCESS, in_flight


@dataclass(frozen=True)
class RealHosting:
    """The worker processes of a life's servers and SDK phones. Person n lives in host n modulo the number of hosts."""

    servers: Process
    hosts: Sequence[Process]

    def ask(self, method: Callable[..., Result], /, *arguments: Any) -> Result:
        answer: Result = self.servers.call(_ServerHost.ask, method, arguments).result()
        return answer

    def visit(self, now: float, visits: Sequence[Visit]) -> list[VisitResult]:
        count = len(self.hosts)
        jobs = []
        for place, host in enumerate(self.hosts):
            own_visits = [visit for visit in visits if visit.person % count == place]
            jobs.append(host.call(LivingPhones.live, now, own_visits, in_flight(count)))
        return [result for job in jobs for result in job.result()]


@contextmanager
def real_hosting(deployment: Deployment, *, phones: int, now: float) -> Iterator[RealHosting]:
    """Run a deployment's servers, and enough processes for this many SDK phones, until the block ends."""
    cluster = LocalCluster()
    with cluster.processes(_ServerHost, most=1) as [servers]:
        servers.call(_ServerHost.start, deployment, now).result()
        build = partial(LivingPhones, deployment.app())
        with cluster.processes(build, most=math.ceil(phones / PHONES_PER_PROCESS)) as hosts:
            yield RealHosting(servers, hosts)
        servers.call(_ServerHost.stop).result()


class _ServerHost:
    """Runs both servers inside a worker process, on a simulated clock."""

    def __init__(self, _: Path) -> None:
        self._clock = SimulatedClock()

    def start(self, deployment: Deployment, now: float) -> None:
        self._clock.time = now
        self._servers = InProcessServers(deployment, self._clock)
        self._backend = Backend(self._servers.server, self._clock)

    def ask(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return method(self._backend, *arguments)

    def stop(self) -> None:
        self._servers.close()
