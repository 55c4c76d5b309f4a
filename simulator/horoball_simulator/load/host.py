"""The phones of one process, arriving on schedule whether or not earlier ones have been served."""

import queue
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from horoball.app_config import AppConfig
from horoball.wire.public import decode_schema, digest_of
from horoball_sdk import Outcome, SyncResult
from horoball_sdk.profile import TIMEOUT_SECONDS
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.runtime.process_pool import when_orphaned
from horoball_simulator.load.faulty_transport import FaultyTransport
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import START_DELAY, SYNC, Meter, Stats
from horoball_simulator.load.usage import Usage, usage_of
from horoball_simulator.phones.behaviour import sign_up
from horoball_simulator.phones.fleet import opened_phone
from horoball_simulator.populations.generated import generated_record

MOST_TRIES = 5


@dataclass(frozen=True, order=True)
class Arrival:
    due: float
    """Seconds into the round."""
    phone: int
    fault: Fault = field(compare=False)
    tries: int = field(default=0, compare=False)
    first_due: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Wave:
    """One process's part of one round."""

    terms_digest: bytes
    arrivals: Sequence[Arrival]
    seconds: float
    """The time left to the run. Phones that have not finished by then fail."""


@dataclass(frozen=True)
class HostUpdate:
    """What happened since the last poll."""

    stats: Stats
    acknowledged: list[int]
    usage: Usage
    finished: bool


class LoadHost:
    def __init__(self, config: AppConfig, schema: bytes, scenario: Scenario, folder: Path) -> None:
        self._config, self._scenario, self._folder = config, scenario, folder
        self._schema, self._kept = decode_schema(schema), {digest_of(schema): schema}
        self._meter = Meter()
        self._waiting: queue.PriorityQueue[Arrival] = queue.PriorityQueue()
        self._acknowledged: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._working: list[Future[None]] = []
        # The folder is moved first, so that phones that are still at work can add nothing to it.
        when_orphaned(lambda: shutil.rmtree(folder.rename(folder.with_suffix(".gone")), ignore_errors=True))

    def prepare(self, codes: Mapping[int, str], connections: int, concurrency: int) -> Usage:
        """Take these phones, which enrol at their first arrival, and share out the connections among them."""
        lines = [GrpcTransport(self._config.coordinator) for _ in range(connections)]
        self._codes = dict(codes)
        self._concurrency, self._threads = concurrency, ThreadPoolExecutor(concurrency)
        self._lines = {phone: lines[place % connections] for place, phone in enumerate(codes)}
        return usage_of(psutil.Process())

    def start(self, wave: Wave) -> None:
        self._wave, self._began = wave, time.monotonic()
        self._downloaded = dict(self._kept)
        for arrival in wave.arrivals:
            self._waiting.put(arrival)
        self._working = [self._threads.submit(self._work) for _ in wave.arrivals[: self._concurrency]]

    def poll(self, seconds: float) -> HostUpdate:
        """Wait this long, or until the wave is over."""
        done, unfinished = wait(self._working, seconds)
        for work in done:
            work.result()
        phones = [self._acknowledged.get() for _ in range(self._acknowledged.qsize())]
        return HostUpdate(self._meter.drain(), phones, usage_of(psutil.Process()), not unfinished)

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _work(self) -> None:
        # Whoever puts a phone back looks again, so the queue is never left with nobody to serve it.
        while True:
            try:
                arrival = self._waiting.get_nowait()
            except queue.Empty:
                return
            if max(arrival.due, self._now()) >= self._wave.seconds:
                with self._meter.writing() as stats:
                    stats.failed += 1
                    stats.errors[SYNC, "DEADLINE_EXCEEDED", "OUT_OF_TIME"] += 1
                continue
            if (early := arrival.due - self._now()) > 0:
                time.sleep(early)
            self._arrive(arrival)

    def _arrive(self, arrival: Arrival) -> None:
        began = self._now()
        if arrival.first_due is None:
            arrival = replace(arrival, first_due=arrival.due if self._scenario.rate else began)
            with self._meter.writing() as stats:
                stats.started += 1
                if self._scenario.rate:
                    stats.latencies[START_DELAY].record(began - arrival.due)
        transport = FaultyTransport(
            self._lines[arrival.phone], self._meter, self._scenario, self._wave.terms_digest, arrival.fault
        )
        result = self._sync(arrival, transport)
        with self._meter.writing() as stats:
            stats.call_seconds += transport.call_seconds
            stats.generator_seconds += self._now() - began - transport.call_seconds - transport.paused_seconds
            self._settle(arrival, transport, result, stats)

    def _sync(self, arrival: Arrival, transport: FaultyTransport) -> SyncResult:
        code = self._codes.pop(arrival.phone, None)
        # A phone fetches the schema once and the model in every round, but nothing again when it retries.
        downloads = dict(self._downloaded if arrival.tries else {} if code else self._kept)
        shared = None if self._scenario.store_downloads else downloads
        with opened_phone(self._folder, arrival.phone, self._config, transport, shared) as profile:
            if code:
                person = arrival.phone % self._scenario.people
                sign_up(profile, generated_record(self._schema, person, self._scenario.seed), code)
            result = profile.sync(timeout_seconds=min(self._wave.seconds - self._now(), TIMEOUT_SECONDS))
            self._downloaded = self._downloaded | downloads
        return result

    def _settle(self, arrival: Arrival, transport: FaultyTransport, result: SyncResult, stats: Stats) -> None:
        assert arrival.first_due is not None
        if transport.reached_upload and arrival.fault is Fault.DROPS_OUT:
            stats.dropped += 1
        elif transport.forged:
            stats.forged_sent += 1
            stats.forged_accepted += transport.acknowledged
        elif transport.acknowledged and arrival.fault is not Fault.RETRIES:
            stats.accepted += 1
            self._acknowledged.put(arrival.phone)
            if arrival.fault is Fault.STEADY:
                stats.latencies[SYNC].record(self._now() - arrival.first_due)
        elif result.outcome is Outcome.BACKING_OFF:  # From dropping out of the last round.
            due = self._now() + result.next_sync_seconds
            self._waiting.put(
                replace(arrival, due=due, first_due=arrival.first_due if arrival.tries else due)
            )
        elif result.outcome is Outcome.FAILED and arrival.tries + 1 < MOST_TRIES:
            stats.retries += 1
            fault = Fault.RETRIED if transport.acknowledged else arrival.fault
            due = self._now() + result.next_sync_seconds
            self._waiting.put(replace(arrival, due=due, fault=fault, tries=arrival.tries + 1))
        else:
            stats.failed += 1
            if not transport.reached_upload:  # The phone itself would not join, and no call has told why.
                stats.errors.update((SYNC, one.status, one.reason) for one in result.refusals)
