"""A worker process of a load test, whose phones arrive on schedule whether or not earlier ones have been served."""

import itertools
import queue
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil

from horoball.app_config import AppConfig
from horoball.errors import ExhaustedError, HoroballError, RefusedError, UnavailableError
from horoball.wire.public import decode_schema, digest_of
from horoball_sdk import Outcome, Profile, SyncResult
from horoball_sdk.profile import TIMEOUT_SECONDS
from horoball_sdk.sync.grpc_transport import GrpcNetwork
from horoball_sdk.sync.network import Network
from horoball_server.runtime.workers import when_orphaned
from horoball_simulator.load.faults import FaultyNetwork, OfferedRound
from horoball_simulator.load.http_network import HttpNetwork
from horoball_simulator.load.prepared import HoldingNetwork, Spool, Upload
from horoball_simulator.load.scenario import Fault, Scenario
from horoball_simulator.load.stats import START_DELAY, SYNC, Meter, Stats
from horoball_simulator.load.usage import Usage, usage_of
from horoball_simulator.phones.behaviour import sign_up, synced
from horoball_simulator.phones.fleet import opened_phone
from horoball_simulator.populations.generated import generated_record

MOST_TRIES = 5
LEAST_TIMEOUT_SECONDS = 0.001
RESEND_SECONDS = 1.0
"""How long a prepared upload that got no answer waits before it is sent again, unless the coordinator asks for more."""


@dataclass(frozen=True, order=True)
class Arrival:
    """A phone's scheduled sync in a round of a load test. Arrivals sort by the time at which they are due."""

    due: float
    """When the phone should start its sync, in seconds into the round."""
    phone: int
    fault: Fault = field(compare=False)
    tries: int = field(default=0, compare=False)
    first_due: float | None = field(default=None, compare=False)
    """The time from which the phone's latency counts, over all its tries. None until its first try."""


@dataclass(frozen=True)
class Wave:
    """The arrivals that one worker process sends to one round of a load test."""

    round: OfferedRound
    arrivals: Sequence[Arrival]
    seconds: float
    """The time left to the load test. Phones that have not finished by then fail."""


@dataclass(frozen=True)
class HostUpdate:
    """What a load test's worker process has done since it was last polled."""

    stats: Stats
    acknowledged: list[int]
    usage: Usage
    finished: bool


class LoadHost:
    """The phones of one worker process in a load test.

    The tester calls `take_on` once. For each round it then calls `start`, and polls until the wave is over. With
    prepared reports, it first calls `prepare` until every phone has one.
    """

    def __init__(self, config: AppConfig, schema: bytes, scenario: Scenario, folder: Path) -> None:
        self._config = config
        self._scenario = scenario
        self._folder = folder
        self._schema = decode_schema(schema)
        self._kept = {digest_of(schema): schema}
        self._spool_round = ""
        """The name of the round whose uploads are in the spool."""
        self._meter = Meter()
        self._waiting: queue.PriorityQueue[Arrival] = queue.PriorityQueue()
        self._acknowledged: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._working: list[Future[None]] = []
        # The folder is moved first, so that phones that are still at work can add nothing to it.
        when_orphaned(lambda: shutil.rmtree(folder.rename(folder.with_suffix(".gone")), ignore_errors=True))

    def take_on(self, codes: Mapping[int, str], connections: int, concurrency: int) -> Usage:
        """Take on numbered phones, share out connections among them, and return the process's usage so far.

        Each phone enrols with its code at its first sync.
        """
        endpoint = self._config.coordinator
        networks: Sequence[Network] = (
            [HttpNetwork(endpoint, concurrency)]
            if self._scenario.http
            else [GrpcNetwork(endpoint) for _ in range(connections)]
        )
        self._codes = dict(codes)
        self._concurrency = concurrency
        self._threads = ThreadPoolExecutor(concurrency)
        self._networks = dict(zip(codes, itertools.cycle(networks)))
        self._spool = Spool(self._folder, len(codes))
        return usage_of(psutil.Process())

    def prepare(self, round_: OfferedRound, arrivals: Sequence[Arrival]) -> Usage:
        """Sync these phones with their uploads held back in the spool, and return the process's usage so far."""
        if self._spool_round != round_.name:
            self._spool_round = round_.name
            self._spool.clear()
            self._downloaded = dict(self._kept)
        list(self._threads.map(partial(self._prepare_upload, round_), arrivals))
        return usage_of(psutil.Process())

    def start(self, wave: Wave) -> None:
        """Begin sending a wave's phones to their round, in background threads."""
        self._wave = wave
        self._began = time.monotonic()
        self._downloaded = dict(self._kept)
        for arrival in wave.arrivals:
            self._waiting.put(arrival)
        self._working = [self._threads.submit(self._work) for _ in wave.arrivals[: self._concurrency]]

    def poll(self, seconds: float) -> HostUpdate:
        """Wait for `seconds` or until the wave is over, and return what has happened since the last poll."""
        done, unfinished = wait(self._working, seconds)
        for work in done:
            work.result()
        phones = [self._acknowledged.get() for _ in range(self._acknowledged.qsize())]
        return HostUpdate(self._meter.drain(), phones, usage_of(psutil.Process()), not unfinished)

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _work(self) -> None:
        # A thread that puts a phone back in the queue reads the queue again, so no phone is left unserved.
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
            early = arrival.due - self._now()
            if early > 0:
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
        network = FaultyNetwork(
            self._networks[arrival.phone], self._meter, self._scenario, self._wave.round, arrival.fault
        )
        visit = self._send_prepared if self._scenario.prepared else self._sync
        result = visit(arrival, network)
        with self._meter.writing() as stats:
            stats.call_seconds += network.call_seconds
            stats.generator_seconds += self._now() - began - network.call_seconds - network.paused_seconds
            self._count_or_retry(arrival, network, result, stats)

    def _timeout_seconds(self) -> float:
        return min(max(self._wave.seconds - self._now(), LEAST_TIMEOUT_SECONDS), TIMEOUT_SECONDS)

    @contextmanager
    def _opened(
        self, phone: int, network: Network, downloads: dict[bytes, bytes] | None
    ) -> Iterator[Profile]:
        """Open a phone, and sign its person up if this is the first time."""
        with opened_phone(self._folder, phone, self._config, network, downloads) as profile:
            if code := self._codes.pop(phone, None):
                person = phone % self._scenario.people
                sign_up(profile, generated_record(self._schema, person, self._scenario.seed), code)
            yield profile

    def _sync(self, arrival: Arrival, network: FaultyNetwork) -> SyncResult:
        # A phone fetches the schema once and the model in every round, but nothing again when it retries.
        held = {} if arrival.phone in self._codes else self._kept
        downloads = dict(self._downloaded if arrival.tries else held)
        shared = None if self._scenario.store_downloads else downloads
        with self._opened(arrival.phone, network, shared) as profile:
            result = profile.sync(timeout_seconds=self._timeout_seconds())
            self._downloaded = self._downloaded | downloads
        return result

    def _prepare_upload(self, round_: OfferedRound, arrival: Arrival) -> None:
        network = HoldingNetwork(self._networks[arrival.phone])
        with self._opened(arrival.phone, network, self._downloaded) as profile:
            result = synced(profile)
        if network.upload is None:
            causes = " ".join(map(str, result.refusals)) or "The round is no longer open."
            raise RefusedError("NOT_PREPARED", f"A phone would not make a report for {round_.name}. {causes}")
        upload = network.upload
        if arrival.fault is Fault.FORGES:
            upload = Upload(upload.credential, round_.forged_upload())
        self._spool.add(arrival.phone, upload)

    def _send_prepared(self, arrival: Arrival, network: FaultyNetwork) -> SyncResult:
        """Send a phone's prepared upload, and return what a sync that did only that would have returned."""
        upload = self._spool.get(arrival.phone)
        try:
            network.upload(upload.credential, upload.request, self._timeout_seconds())
        except (UnavailableError, ExhaustedError) as error:
            wait_seconds = max(error.retry_seconds, RESEND_SECONDS)
            return SyncResult(outcome=Outcome.FAILED, error=error, next_sync_seconds=wait_seconds)
        except HoroballError as refusal:
            return SyncResult(outcome=Outcome.SYNCED, refusals=[refusal])
        return SyncResult(outcome=Outcome.SYNCED)

    def _count_or_retry(
        self, arrival: Arrival, network: FaultyNetwork, result: SyncResult, stats: Stats
    ) -> None:
        """Count how a phone's sync ended, or queue the phone again if it has another try."""
        assert arrival.first_due is not None
        if network.reached_upload and arrival.fault is Fault.DROPS_OUT:
            stats.dropped += 1
        elif network.forged:
            stats.forged_sent += 1
            if network.acknowledged:
                stats.forged_accepted += 1
        elif network.acknowledged and arrival.fault is not Fault.RETRIES:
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
            fault = Fault.RETRIED if network.acknowledged else arrival.fault
            due = self._now() + result.next_sync_seconds
            self._waiting.put(replace(arrival, due=due, fault=fault, tries=arrival.tries + 1))
        else:
            stats.failed += 1
            if not network.reached_upload:  # The phone itself would not join, and no call has told why.
                stats.errors.update((SYNC, refusal.status, refusal.reason) for refusal in result.refusals)
