"""The tester's side of a load test: it starts the phones' processes, runs the rounds and gathers the figures."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil

from horoball.arrays import Floats
from horoball.deployment import Deployment
from horoball.errors import HoroballError
from horoball.private_sum.terms import Terms
from horoball.schema.sensitive_flags import flag
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import decode_arrays, decode_schema
from horoball_simulator.load.faults import OfferedRound
from horoball_simulator.load.host import Arrival, LoadHost, Wave
from horoball_simulator.load.marketers import Marketers
from horoball_simulator.load.result import LoadResult, Moment, RoundResult
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import SYNC, Stats
from horoball_simulator.load.sums import SumCheck, check_sum, expected_sum
from horoball_simulator.load.target import LoadTarget, named_deployment, own_deployment
from horoball_simulator.load.usage import UsageMonitor, total
from horoball_simulator.phones.cluster import Process
from horoball_simulator.phones.fleet import PHONES_PER_PROCESS, cluster_at, in_flight

POLL_SECONDS = 1.0
PHONES_PER_PREPARATION = 256
"""How many phones each worker process prepares between two showings of progress."""
OPEN_LOOP_CONCURRENCY = 256
"""How many phones each worker process may sync at once, by default, when phones arrive at a set rate."""
Result = TypeVar("Result")


def run_load(
    scenario: Scenario,
    *,
    deployment: Path | None = None,
    ray_address: str | None = None,
    show: Callable[[LoadResult], object] = lambda _: None,
) -> LoadResult:
    """Load-test the deployment in a folder, or else a temporary one, calling `show` about once a second.

    Once there are figures, neither an interrupt nor a server's failure is raised: the result says what stopped the
    test.
    """
    test = None
    try:
        with ExitStack() as stack:
            cluster = stack.enter_context(cluster_at(ray_address))
            if deployment:
                target = stack.enter_context(named_deployment(scenario, Deployment(deployment)))
            else:
                target = stack.enter_context(own_deployment(scenario, cluster))
            schema = target.schema()
            wanted = math.ceil(scenario.phones / PHONES_PER_PROCESS)
            most = min(wanted, scenario.connections or wanted)
            build = partial(LoadHost, target.rig.app, schema, scenario)
            hosts = stack.enter_context(cluster.processes(build, most=most))
            test = _LoadTest(scenario, target, hosts, schema, show)
            test.run()
    except (KeyboardInterrupt, HoroballError, BrokenExecutor) as cause:
        if test is None or not test.result.timeline:
            raise
        test.result.stopped_by = str(cause) or "It was interrupted."
    return test.result


class _LoadTest:
    """A load test under way, which sends waves of phones to rounds. Phone n lives in host n modulo their number."""

    def __init__(
        self,
        scenario: Scenario,
        target: LoadTarget,
        hosts: Sequence[Process],
        schema: bytes,
        show: Callable[[LoadResult], object],
    ) -> None:
        self._scenario = scenario
        self._target = target
        self._hosts = hosts
        self._show = show
        rig = target.rig
        count = len(hosts)
        self.result = LoadResult(scenario, "own" if target.is_own else rig.app.coordinator.address, count)
        self._marketers = None
        if scenario.match_rate:
            flagged = flag(decode_schema(schema), rig.app.sensitive)
            self._marketers = Marketers(rig.marketer, flagged, rate=scenario.match_rate, seed=scenario.seed)
        codes = list(enumerate(target.codes(scenario.phones)))
        connections = range(scenario.connections or count)
        at_once = scenario.concurrency or (OPEN_LOOP_CONCURRENCY if scenario.rate else in_flight(count))
        usages = _results(
            host.call(LoadHost.take_on, dict(codes[place::count]), len(connections[place::count]), at_once)
            for place, host in enumerate(hosts)
        )
        self._monitor = UsageMonitor(target.server_pids(), total(usages))
        self._began = time.monotonic()

    def run(self) -> None:
        scenario = self._scenario
        while len(self.result.rounds) < scenario.rounds and self._now() < scenario.max_seconds:
            self.result.rounds.append(self._round())
            self.result.unfinished_seconds = 0
            self._gather(Stats())

    def _now(self) -> float:
        """Return the seconds since the test began, without those spent in preparing reports."""
        return time.monotonic() - self._began - self.result.preparing_seconds

    def _round(self) -> RoundResult:
        before = self._monitor.spent()
        failed_before = self.result.stats.failed
        starts, faults = self._scenario.arrivals(len(self.result.rounds))
        arrivals = [Arrival(float(due), phone, Fault(faults[phone])) for phone, due in enumerate(starts)]
        with self._target.next_round(self._scenario) as round_:
            name = round_.name
            terms = round_.terms
            inputs = self._target.download(terms.inputs_digest)
            if self._scenario.prepared:
                self._prepare(round_, arrivals)
            with self._marketers.asking() if self._marketers else nullcontext():
                began = self._now()
                phones = self._wave(round_, arrivals)
                seconds = self._now() - began
        self._target.rig.operator.wait_for_end(name)
        answer = self._target.rig.operator.get_round(name)
        check, problem = self._judge(terms, inputs, answer, phones, self.result.stats.failed - failed_before)
        memory = {role: usage.memory_mib for role, usage in self._monitor.sample().items()}
        after = self._monitor.spent()
        cpu = {role: after[role].cpu_seconds - before[role].cpu_seconds for role in after}
        cohort = answer.round.cohort
        return RoundResult(
            name, terms.task, terms.length, len(phones), cohort, seconds, cpu, memory, check, problem
        )

    def _prepare(self, round_: OfferedRound, arrivals: Sequence[Arrival]) -> None:
        """Have every phone make its report for the round. Neither the time nor the CPU counts in the figures."""
        count = len(self._hosts)
        step = count * PHONES_PER_PREPARATION
        self._monitor.sample()
        for start in range(0, len(arrivals), step):
            began = time.monotonic()
            self.result.prepared = start
            self._show(self.result)
            usages = _results(
                host.call(LoadHost.prepare, round_, arrivals[start + place : start + step : count])
                for place, host in enumerate(self._hosts)
            )
            self._monitor.leave_out(total(usages))
            self.result.preparing_seconds += time.monotonic() - began
        self.result.prepared = None

    def _wave(self, round_: OfferedRound, arrivals: Sequence[Arrival]) -> list[int]:
        """Send every phone to the round, and return those that were acknowledged."""
        starts = np.array([arrival.due for arrival in arrivals])
        left = self._scenario.max_seconds - self._now()
        count = len(self._hosts)
        began = polled = self._now()
        offered_before = self.result.offered_seconds
        _results(
            host.call(LoadHost.start, Wave(round_, arrivals[place::count], left))
            for place, host in enumerate(self._hosts)
        )
        psutil.cpu_percent()
        phones: list[int] = []
        finished = False
        while not finished:
            updates = _results(host.call(LoadHost.poll, POLL_SECONDS) for host in self._hosts)
            stats = Stats()
            now = self._now()
            for update in updates:
                stats.add(update.stats)
                phones += update.acknowledged
            self._monitor.sample(total(update.usage for update in updates))
            finished = all(update.finished for update in updates)
            seconds = now - began
            if self._scenario.rate:  # Phones are offered only until the last is due.
                seconds = float(starts[-1] if finished else min(seconds, starts[-1]))
            self.result.unfinished_seconds = now - began
            self.result.offered_seconds = offered_before + seconds
            self._extend_timeline(stats, starts + began, polled, now)
            polled = now
        if self._target.is_own:
            self.result.busy_share = max(self.result.busy_share, psutil.cpu_percent() / 100)
        return phones

    def _extend_timeline(self, stats: Stats, starts: Floats, since: float, now: float) -> None:
        offered = stats.started
        if self._scenario.rate:
            offered = int(np.count_nonzero((since <= starts) & (starts < now)))
        moment = Moment(
            seconds=now,
            round=len(self.result.rounds) + 1,
            offered_per_second=offered / (now - since),
            accepted_per_second=stats.accepted / (now - since),
            p50_ms=stats.latencies[SYNC].percentile_ms(50),
            p99_ms=stats.latencies[SYNC].percentile_ms(99),
            memory_mib={role: usage.memory_mib for role, usage in self._monitor.latest.items()},
        )
        self.result.timeline.append(moment)
        self._gather(stats)

    def _gather(self, stats: Stats) -> None:
        self.result.stats.add(stats)
        self.result.roles = self._monitor.spent()
        if self._marketers:
            self.result.stats.add(self._marketers.meter.drain())
            self.result.match_unready = self._marketers.unready
        self._show(self.result)

    def _judge(
        self, terms: Terms, inputs: bytes, answer: pb.GetRoundResponse, phones: Sequence[int], failed: int
    ) -> tuple[SumCheck | None, str]:
        """Check a round's released sum, and return the check with a sentence on what is wrong, if anything."""
        if not answer.noisy_sum:
            return None, f"No sum was released. {answer.round.note}"
        schema = decode_schema(self._target.download(terms.schema_digest))
        expected = expected_sum(terms, schema, decode_arrays(inputs), self._scenario, phones)
        cohort = answer.round.cohort
        unheard = cohort - len(phones)
        check = check_sum(np.array(answer.noisy_sum), expected, noise=answer.noise, unheard=max(unheard, 0))
        if not 0 <= unheard <= failed:
            return check, f"{len(phones):,} reports were acknowledged, and the sum holds {cohort:,}."
        return check, "" if check.right else "The released sum is not the phones' sum plus the stated noise."


def _results(calls: Iterable[Future[Result]]) -> list[Result]:
    """Start all the calls to worker processes before waiting for any, and return their results."""
    started = list(calls)
    return [call.result() for call in started]
