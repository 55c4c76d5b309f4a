"""A load test from start to finish."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from horoball.arrays import Floats
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.private_sum.terms import Terms
from horoball.sensitivity import flag
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.channel import Client
from horoball.wire.public import decode_arrays, decode_schema
from horoball_simulator.cluster import Process, cluster_at
from horoball_simulator.fleet import PHONES_PER_PROCESS, in_flight
from horoball_simulator.load.findings import Findings, Moment, RoundResult
from horoball_simulator.load.marketers import Marketers
from horoball_simulator.load.plan import Fate, Plan
from horoball_simulator.load.rack import Arrival, Rack, Wave
from horoball_simulator.load.sums import SumCheck, check_sum, expected_sum
from horoball_simulator.load.tally import SYNC, Tally
from horoball_simulator.load.targets import Target, named_deployment, own_deployment
from horoball_simulator.load.usage import Watch, total

POLL_SECONDS = 1.0
OPEN_LOOP_CONCURRENCY = 256


def run_load(
    plan: Plan,
    *,
    deployment: Path | None = None,
    ray_address: str | None = None,
    show: Callable[[Findings], object] = lambda _: None,
) -> Findings:
    """Test the deployment in this folder, or else a temporary one. `show` is called about once a second."""
    with ExitStack() as stack:
        cluster = stack.enter_context(cluster_at(ray_address))
        opened = (
            named_deployment(plan, Deployment(deployment)) if deployment else own_deployment(plan, cluster)
        )
        target = stack.enter_context(opened)
        schema = target.schema()
        most = min(-(-plan.phones // PHONES_PER_PROCESS), plan.connections or plan.phones)
        racks = stack.enter_context(cluster.processes(partial(Rack, target.app, schema, plan), most=most))
        marketers = None
        if plan.match_rate:
            client = stack.enter_context(Client(target.app.coordinator, target.deployment.key(Role.MARKETER)))
            usable = flag(decode_schema(schema), target.app.sensitive)
            marketers = Marketers(
                MarketerServiceStub(client.channel), usable, rate=plan.match_rate, seed=plan.seed
            )
        test = _Test(plan, target, racks, marketers, show)
        if marketers:
            stack.enter_context(marketers.asking())
        return test.run()


class _Test:
    """Phone n lives in rack n modulo the number of racks."""

    def __init__(
        self,
        plan: Plan,
        target: Target,
        racks: Sequence[Process],
        marketers: Marketers | None,
        show: Callable[[Findings], object],
    ) -> None:
        self._plan, self._target, self._racks, self._marketers, self._show = (
            plan,
            target,
            racks,
            marketers,
            show,
        )
        self._findings = Findings(
            plan, target.app.coordinator.address if not target.servers else "own", len(racks)
        )
        codes, lines = list(enumerate(target.codes(plan.phones))), range(plan.connections or len(racks))
        at_once = plan.concurrency or (OPEN_LOOP_CONCURRENCY if plan.rate else in_flight(len(racks)))
        ready = [
            rack.call(
                Rack.prepare, dict(codes[place :: len(racks)]), len(lines[place :: len(racks)]), at_once
            )
            for place, rack in enumerate(racks)
        ]
        self._watch = Watch(target.servers, total(one.result() for one in ready))
        self._began = time.monotonic()

    def run(self) -> Findings:
        while len(self._findings.rounds) < self._plan.rounds and self._now() < self._plan.max_seconds:
            self._findings.rounds.append(self._round())
            self._gather(Tally())
        return self._findings

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _round(self) -> RoundResult:
        before, failed_before = self._watch.spent(), self._findings.tally.failed
        with self._target.next_round(self._plan) as (name, terms):
            inputs, began = self._target.download(terms.inputs_digest), self._now()
            phones = self._wave(terms)
            seconds = self._now() - began
        self._target.operator.wait_for_end(name)
        answer = self._target.operator.stub.GetRound(pb.GetRoundRequest(name=name))
        check, problem = self._judge(
            terms, inputs, answer, phones, self._findings.tally.failed - failed_before
        )
        memory = {role: one.memory_mib for role, one in self._watch.sample().items()}
        cpu = {role: one.cpu_seconds - before[role].cpu_seconds for role, one in self._watch.spent().items()}
        cohort = answer.round.cohort
        return RoundResult(
            name, terms.task, terms.length, len(phones), cohort, seconds, cpu, memory, check, problem
        )

    def _wave(self, terms: Terms) -> list[int]:
        """Send every phone to the round, and return those that were acknowledged."""
        starts, fates = self._plan.arrivals(len(self._findings.rounds))
        arrivals = [
            Arrival(float(due), n, Fate(fate))
            for n, (due, fate) in enumerate(zip(starts, fates, strict=True))
        ]
        left, count = self._plan.max_seconds - self._now(), len(self._racks)
        waves = [Wave(terms.digest, arrivals[place::count], left) for place in range(count)]
        began = polled = self._now()
        for started in [rack.call(Rack.start, wave) for rack, wave in zip(self._racks, waves, strict=True)]:
            started.result()
        psutil.cpu_percent()
        phones: list[int] = []
        while True:
            news = [one.result() for one in [rack.call(Rack.poll, POLL_SECONDS) for rack in self._racks]]
            tally, now = Tally(), self._now()
            for one in news:
                tally.add(one.tally)
                phones += one.acknowledged
            self._watch.sample(total(one.usage for one in news))
            self._note(tally, starts + began, polled, now)
            polled = now
            if all(one.finished for one in news):
                break
        self._findings.offered_seconds += float(starts[-1]) if self._plan.rate else polled - began
        if self._target.servers:
            self._findings.busy_share = max(self._findings.busy_share, psutil.cpu_percent() / 100)
        return phones

    def _note(self, tally: Tally, starts: Floats, since: float, now: float) -> None:
        offered = np.count_nonzero((since <= starts) & (starts < now)) if self._plan.rate else tally.started
        moment = Moment(
            seconds=now,
            round=len(self._findings.rounds) + 1,
            offered_per_second=int(offered) / (now - since),
            accepted_per_second=tally.accepted / (now - since),
            p50_ms=tally.latencies[SYNC].percentile_ms(50),
            p99_ms=tally.latencies[SYNC].percentile_ms(99),
            memory_mib={role: one.memory_mib for role, one in self._watch.latest.items()},
        )
        self._findings.timeline.append(moment)
        self._gather(tally)

    def _gather(self, tally: Tally) -> None:
        self._findings.tally.add(tally)
        self._findings.roles = self._watch.spent()
        if self._marketers:
            self._findings.tally.add(self._marketers.meter.drain())
            self._findings.match_unready = self._marketers.unready
        self._show(self._findings)

    def _judge(
        self, terms: Terms, inputs: bytes, answer: pb.GetRoundResponse, phones: Sequence[int], failed: int
    ) -> tuple[SumCheck | None, str]:
        if not answer.noisy_sum:
            return None, f"No sum was released. {answer.round.note}"
        schema = decode_schema(self._target.download(terms.schema_digest))
        expected = expected_sum(terms, schema, decode_arrays(inputs), self._plan, phones)
        unheard = answer.round.cohort - len(phones)
        check = check_sum(np.array(answer.noisy_sum), expected, noise=answer.noise, unheard=max(unheard, 0))
        if not 0 <= unheard <= failed:
            return (
                check,
                f"{len(phones):,} reports were acknowledged, and the sum holds {answer.round.cohort:,}.",
            )
        return check, "" if check.right else "The released sum is not the phones' sum plus the stated noise."
