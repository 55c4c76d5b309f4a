"""A load test from start to finish."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from horoball.arrays import Floats
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import HoroballError
from horoball.private_sum.terms import Terms
from horoball.schema.sensitive_flags import flag
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.channel import Client
from horoball.wire.public import decode_arrays, decode_schema
from horoball_simulator.load.host import Arrival, LoadHost, Wave
from horoball_simulator.load.marketers import Marketers
from horoball_simulator.load.result import LoadResult, Moment, RoundResult
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import SYNC, Stats
from horoball_simulator.load.sums import SumCheck, check_sum, expected_sum
from horoball_simulator.load.target import Target, named_deployment, own_deployment
from horoball_simulator.load.usage import UsageMonitor, total
from horoball_simulator.phones.cluster import Process
from horoball_simulator.phones.fleet import PHONES_PER_PROCESS, cluster_at, in_flight

POLL_SECONDS = 1.0
OPEN_LOOP_CONCURRENCY = 256


def run_load(
    scenario: Scenario,
    *,
    deployment: Path | None = None,
    ray_address: str | None = None,
    show: Callable[[LoadResult], object] = lambda _: None,
) -> LoadResult:
    """Test the deployment in this folder, or else a temporary one. `show` is called about once a second.

    Once there are figures, neither an interrupt nor a server's failure is raised: the result says what stopped it.
    """
    test = None
    try:
        with _prepared(scenario, deployment, ray_address, show) as test:
            test.run()
    except (KeyboardInterrupt, HoroballError, BrokenExecutor) as cause:
        if test is None or not test.result.timeline:
            raise
        test.result.stopped_by = str(cause) or "It was interrupted."
    return test.result


@contextmanager
def _prepared(
    scenario: Scenario, deployment: Path | None, ray_address: str | None, show: Callable[[LoadResult], object]
) -> Iterator["_Test"]:
    with ExitStack() as stack:
        cluster = stack.enter_context(cluster_at(ray_address))
        opened = (
            named_deployment(scenario, Deployment(deployment))
            if deployment
            else own_deployment(scenario, cluster)
        )
        target = stack.enter_context(opened)
        schema = target.schema()
        most = min(-(-scenario.phones // PHONES_PER_PROCESS), scenario.connections or scenario.phones)
        hosts = stack.enter_context(
            cluster.processes(partial(LoadHost, target.app, schema, scenario), most=most)
        )
        marketers = None
        if scenario.match_rate:
            client = stack.enter_context(Client(target.app.coordinator, target.deployment.key(Role.MARKETER)))
            usable = flag(decode_schema(schema), target.app.sensitive)
            marketers = Marketers(
                MarketerServiceStub(client.channel), usable, rate=scenario.match_rate, seed=scenario.seed
            )
        test = _Test(scenario, target, hosts, marketers, show)
        if marketers:
            stack.enter_context(marketers.asking())
        yield test


class _Test:
    """Phone n lives in host n modulo the number of hosts."""

    def __init__(
        self,
        scenario: Scenario,
        target: Target,
        hosts: Sequence[Process],
        marketers: Marketers | None,
        show: Callable[[LoadResult], object],
    ) -> None:
        self._scenario, self._target, self._hosts = scenario, target, hosts
        self._marketers, self._show = marketers, show
        self.result = LoadResult(
            scenario, target.app.coordinator.address if not target.servers else "own", len(hosts)
        )
        codes, lines = (
            list(enumerate(target.codes(scenario.phones))),
            range(scenario.connections or len(hosts)),
        )
        at_once = scenario.concurrency or (OPEN_LOOP_CONCURRENCY if scenario.rate else in_flight(len(hosts)))
        ready = [
            host.call(
                LoadHost.prepare, dict(codes[place :: len(hosts)]), len(lines[place :: len(hosts)]), at_once
            )
            for place, host in enumerate(hosts)
        ]
        self._watch = UsageMonitor(target.servers, total(one.result() for one in ready))
        self._began = time.monotonic()

    def run(self) -> None:
        while len(self.result.rounds) < self._scenario.rounds and self._now() < self._scenario.max_seconds:
            self.result.rounds.append(self._round())
            self.result.unfinished_seconds = 0
            self._gather(Stats())

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _round(self) -> RoundResult:
        before, failed_before = self._watch.spent(), self.result.stats.failed
        with self._target.next_round(self._scenario) as (name, terms):
            inputs, began = self._target.download(terms.inputs_digest), self._now()
            phones = self._wave(terms)
            seconds = self._now() - began
        self._target.operator.wait_for_end(name)
        answer = self._target.operator.stub.GetRound(pb.GetRoundRequest(name=name))
        check, problem = self._judge(terms, inputs, answer, phones, self.result.stats.failed - failed_before)
        memory = {role: one.memory_mib for role, one in self._watch.sample().items()}
        cpu = {role: one.cpu_seconds - before[role].cpu_seconds for role, one in self._watch.spent().items()}
        cohort = answer.round.cohort
        return RoundResult(
            name, terms.task, terms.length, len(phones), cohort, seconds, cpu, memory, check, problem
        )

    def _wave(self, terms: Terms) -> list[int]:
        """Send every phone to the round, and return those that were acknowledged."""
        starts, faults = self._scenario.arrivals(len(self.result.rounds))
        arrivals = [
            Arrival(float(due), n, Fault(fault))
            for n, (due, fault) in enumerate(zip(starts, faults, strict=True))
        ]
        left, count = self._scenario.max_seconds - self._now(), len(self._hosts)
        waves = [Wave(terms.digest, arrivals[place::count], left) for place in range(count)]
        began = polled = self._now()
        offered_before = self.result.offered_seconds
        for started in [
            host.call(LoadHost.start, wave) for host, wave in zip(self._hosts, waves, strict=True)
        ]:
            started.result()
        psutil.cpu_percent()
        phones: list[int] = []
        while True:
            news = [one.result() for one in [host.call(LoadHost.poll, POLL_SECONDS) for host in self._hosts]]
            stats, now = Stats(), self._now()
            for one in news:
                stats.add(one.stats)
                phones += one.acknowledged
            self._watch.sample(total(one.usage for one in news))
            finished, seconds = all(one.finished for one in news), now - began
            if self._scenario.rate:  # Phones are offered only until the last is due.
                seconds = float(starts[-1] if finished else min(seconds, starts[-1]))
            self.result.unfinished_seconds = now - began
            self.result.offered_seconds = offered_before + seconds
            self._note(stats, starts + began, polled, now)
            polled = now
            if finished:
                break
        if self._target.servers:
            self.result.busy_share = max(self.result.busy_share, psutil.cpu_percent() / 100)
        return phones

    def _note(self, stats: Stats, starts: Floats, since: float, now: float) -> None:
        offered = (
            np.count_nonzero((since <= starts) & (starts < now)) if self._scenario.rate else stats.started
        )
        moment = Moment(
            seconds=now,
            round=len(self.result.rounds) + 1,
            offered_per_second=int(offered) / (now - since),
            accepted_per_second=stats.accepted / (now - since),
            p50_ms=stats.latencies[SYNC].percentile_ms(50),
            p99_ms=stats.latencies[SYNC].percentile_ms(99),
            memory_mib={role: one.memory_mib for role, one in self._watch.latest.items()},
        )
        self.result.timeline.append(moment)
        self._gather(stats)

    def _gather(self, stats: Stats) -> None:
        self.result.stats.add(stats)
        self.result.roles = self._watch.spent()
        if self._marketers:
            self.result.stats.add(self._marketers.meter.drain())
            self.result.match_unready = self._marketers.unready
        self._show(self.result)

    def _judge(
        self, terms: Terms, inputs: bytes, answer: pb.GetRoundResponse, phones: Sequence[int], failed: int
    ) -> tuple[SumCheck | None, str]:
        if not answer.noisy_sum:
            return None, f"No sum was released. {answer.round.note}"
        schema = decode_schema(self._target.download(terms.schema_digest))
        expected = expected_sum(terms, schema, decode_arrays(inputs), self._scenario, phones)
        unheard = answer.round.cohort - len(phones)
        check = check_sum(np.array(answer.noisy_sum), expected, noise=answer.noise, unheard=max(unheard, 0))
        if not 0 <= unheard <= failed:
            return (
                check,
                f"{len(phones):,} reports were acknowledged, and the sum holds {answer.round.cohort:,}.",
            )
        return check, "" if check.right else "The released sum is not the phones' sum plus the stated noise."
