"""The SDK phones of a simulated life, on a simulated clock.

Their worker processes import this module, so it must import nothing of the coordinator.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from horoball import limits
from horoball.app_config import AppConfig
from horoball.errors import UnavailableError
from horoball.v1 import device_pb2 as pb
from horoball.wire.private_sum import terms_from_proto
from horoball_sdk import Outcome, Profile
from horoball_sdk.sync.network import Network
from horoball_simulator.life.visits import DownloadMeter, SimulatedClock, Visit, VisitResult
from horoball_simulator.phones import rpcs
from horoball_simulator.phones.behaviour import SYNC_TRIES, record_purchases, sign_up
from horoball_simulator.phones.fleet import PhoneHost, opened_phone
from horoball_simulator.phones.turns import giving_way
from horoball_simulator.populations.population import Record

RETRY_SECONDS = 1
TIMEOUT_SECONDS = 600
"""A call's timeout, in real seconds. On a busy machine, a phone that gave up would change what the servers see."""


class LivingPhones(PhoneHost):
    """The SDK phones of one worker process in a simulated life."""

    def __init__(self, config: AppConfig, folder: Path) -> None:
        super().__init__(config, folder)
        self._meters = defaultdict[int, DownloadMeter](DownloadMeter)

    def live(self, now: float, visits: Sequence[Visit], at_once: int) -> list[VisitResult]:
        """Have these people open the app at the time `now`, `at_once` at a time."""
        with ThreadPoolExecutor(at_once) as threads:
            return list(threads.map(lambda visit: self._open_app(now, visit), visits))

    def _open_app(self, now: float, visit: Visit) -> VisitResult:
        line = _MeteredLine(self._network)
        clock = SimulatedClock(now)
        with opened_phone(self._folder, visit.person, self._config, line, self._downloads, clock) as profile:
            _record(profile, visit, now)
            _sync(profile, clock)
            seen = () if visit.wanted is None else _answer_offers(profile, visit.wanted)
            spent = profile.privacy().epsilon_spent if line.uploaded_to else 0.0
        downloaded = self._meters[visit.person].sync(line.check_in_reply, line.inputs(), self._downloads)
        return VisitResult(visit.person, seen, line.moved_bytes + downloaded, spent)


class _MeteredLine:
    """A network that counts the bytes of one sync over a shared connection. Downloads are counted apart."""

    def __init__(self, shared: Network) -> None:
        self._shared = shared
        self.moved_bytes = 0
        self.uploaded_to: set[bytes] = set()
        self.check_in_reply = pb.CheckInResponse()

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        rpc = rpcs.rpc_of(method)
        if rpc == rpcs.DOWNLOAD:
            return self._shared.call(method, credential, request, timeout_seconds)
        self.moved_bytes += len(request)
        if rpc == rpcs.UPLOAD:
            self.uploaded_to.add(pb.UploadRequest.FromString(request).report.terms_digest)
        reply = self._shared.call(method, credential, request, timeout_seconds)
        self.moved_bytes += len(reply)
        if rpc == rpcs.CHECK_IN:
            self.check_in_reply = pb.CheckInResponse.FromString(reply)
        return reply

    def hang_up(self) -> None:
        """Leave the connection open for the other phones."""

    def inputs(self) -> list[bytes]:
        """Return the digests of the inputs of the rounds that the phone joined."""
        offered = map(terms_from_proto, self.check_in_reply.rounds if self.uploaded_to else ())
        return [terms.inputs_digest for terms in offered if terms.digest in self.uploaded_to]


def _record(profile: Profile, visit: Visit, now: float) -> None:
    if visit.code:
        sign_up(profile, Record("", visit.likes, visit.dislikes, visit.attributes or {}), visit.code)
    elif visit.likes or visit.dislikes:
        with profile.batch():
            profile.like(*visit.likes)
            profile.dislike(*visit.dislikes)
    record_purchases(profile, visit.purchases, today=visit.day, now=now)


def _sync(profile: Profile, clock: SimulatedClock) -> None:
    """Sync a phone, waiting out a few failures. The phone's own clock must move for it to stop backing off."""
    noon = clock.time
    for _ in range(SYNC_TRIES):
        result = profile.sync(timeout_seconds=TIMEOUT_SECONDS)
        if result.outcome is Outcome.SYNCED:
            clock.time = noon
            return
        with giving_way():
            time.sleep(RETRY_SECONDS)
        clock.time += result.next_sync_seconds + 1
    raise result.error or UnavailableError("NOT_SYNCED", f"A phone could not sync: {result.outcome}.")


def _answer_offers(profile: Profile, wanted: frozenset[int]) -> tuple[int, ...]:
    if not (offers := profile.offers(limits.MAX_CAMPAIGNS)):
        return ()
    with profile.batch():
        for offer in offers:
            profile.mark_shown(offer)
            if offer.id in wanted:
                profile.accept(offer)
    return tuple(offer.id for offer in offers)
