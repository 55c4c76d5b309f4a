"""The fast path: a simulated life in one process, with the real coordinator and phones in memory.

It is for tuning and is not private, because the coordinator is handed each phone's vector in the clear.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from horoball.app_config import AppConfig
from horoball.credentials import Role, new_credential
from horoball.deployment import Deployment
from horoball.private_sum.protocol import REPORT_ID_BYTES, Report, VerifierShare, shard
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import PROTOCOL_VERSION, Terms
from horoball.sdk_levels import SDK_LEVEL
from horoball.v1 import device_pb2 as pb
from horoball.wire.private_sum import key_from_proto, key_to_proto, report_to_proto, terms_from_proto
from horoball.wire.public import digest_of
from horoball_sdk import decoding
from horoball_sdk.store.downloads import Download
from horoball_server.coordinator.main import CoordinatorServer
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.workflows import access
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.uploads import CheckedUpload, add_to_round
from horoball_server.helper.aggregator import Aggregator
from horoball_server.helper.folder import HelperFolder
from horoball_server.noise import discrete_gaussian
from horoball_server.runtime.server_clock import ClockReading, ServerClock
from horoball_simulator.life.backend import Backend, Result
from horoball_simulator.life.fast_phones import Bulletin, MemoryPhone, OpenRound
from horoball_simulator.life.visits import SimulatedClock, Visit, VisitResult

PHONES_PER_BATCH = 256
"""The most phones whose vectors are held in memory until one transaction adds them to a round."""
_CHECK_IN = pb.CheckInRequest(protocol_versions=[PROTOCOL_VERSION], sdk_level=SDK_LEVEL)
_ENROLMENT_BYTES = pb.EnrolRequest(credential=new_credential(Role.DEVICE)).ByteSize()


class NoiseOnlyHelper:
    """A stand-in for the helper whose share of every report is zero, so that its share of a sum is its noise alone."""

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def signed_key(self) -> bytes:
        return key_to_proto(self._aggregator.signed_key()).SerializeToString()

    def compare_clocks(self, own: ClockReading) -> ClockReading:
        return self._aggregator.compare_clocks(own)

    def begin(self, terms: Terms) -> bytes:
        return terms.digest

    def verify(self, terms: Terms, batch: Sequence[Report]) -> list[VerifierShare | Rejection]:
        raise NotImplementedError("The fast path has no sealed reports to verify.")

    def release(self, terms: Terms, report_ids: Iterable[Sequence[bytes]], *, cohort: int) -> Words:
        return discrete_gaussian(terms.length, terms.noise_scale)


class FastHosting:
    """A coordinator and phones in memory, with the calls between them made directly and nothing sealed."""

    def __init__(
        self,
        server: CoordinatorServer,
        clock: SimulatedClock,
        app: AppConfig,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self.backend = Backend(server, clock)
        self._coordinator = server.coordinator
        self._service = server.device
        self._app = app
        self._wait_for = loop.run_until_complete
        self._phones: dict[int, MemoryPhone] = {}
        self._devices: dict[int, Device] = {}

    def ask(self, method: Callable[..., Result], /, *arguments: Any) -> Result:
        return method(self.backend, *arguments)

    def visit(self, now: float, visits: Sequence[Visit]) -> list[VisitResult]:
        if not visits:
            return []
        self._enrol([visit for visit in visits if visit.code])
        bulletin = self._bulletin(self._devices[visits[0].person], now)
        results = []
        for start in range(0, len(visits), PHONES_PER_BATCH):
            results += self._open_apps(visits[start : start + PHONES_PER_BATCH], bulletin)
        return results

    def _enrol(self, newcomers: Sequence[Visit]) -> None:
        batch = [(self._identify(visit.code), new_credential(Role.DEVICE)) for visit in newcomers]
        refusals = access.enrol(self._coordinator, batch)
        for visit, (_, credential), refusal in zip(newcomers, batch, refusals, strict=True):
            if refusal:
                raise refusal
            self._devices[visit.person] = self._identify(credential)
            self._phones[visit.person] = MemoryPhone(self._app.policy, visit)

    def _identify(self, credential: str) -> Device:
        [device] = access.identify(self._coordinator, [credential])
        assert isinstance(device, Device)
        return device

    def _bulletin(self, device: Device, now: float) -> Bulletin:
        """Check in and download as one phone. Any phone will do, since all are told the same."""
        check_in = self._wait_for(self._service.CheckIn(_CHECK_IN, device))
        contents = {digest_of(b""): b""}

        def download(digest: bytes) -> Download:
            if digest not in contents:
                reply = self._wait_for(self._service.Download(pb.DownloadRequest(digest=digest), device))
                contents[digest] = reply.content
            content = contents[digest]
            return Download(digest, len(content), lambda: content)

        schema = download(check_in.schema_digest)
        rounds = [
            OpenRound(
                terms,
                decoding.task_of(terms.task, schema, download(terms.inputs_digest)),
                _upload_bytes(terms, check_in),
            )
            for terms in map(terms_from_proto, check_in.rounds)
            if now < terms.closes_at
        ]
        return Bulletin(
            now=now,
            check_in=check_in,
            contents=contents,
            schema=decoding.own_schema(schema, self._app.sensitive),
            model=decoding.model_of(schema, download(check_in.model_digest)),
            catalog=decoding.catalog_of(schema, self._app.sensitive, download(check_in.catalog_digest)),
            rounds=rounds,
        )

    def _open_apps(self, visits: Sequence[Visit], bulletin: Bulletin) -> list[VisitResult]:
        """Have a batch of people sync and see their offers, and then add their vectors to the rounds."""
        check_in_bytes = _CHECK_IN.ByteSize() + bulletin.check_in.ByteSize()
        uploads: dict[int, list[CheckedUpload]] = {round_.terms.round_id: [] for round_ in bulletin.rounds}
        results = []
        for visit in visits:
            phone = self._phones[visit.person]
            device = self._devices[visit.person]
            phone.record(visit)
            self._coordinator.presence.note(device, SDK_LEVEL)
            moved_bytes = check_in_bytes + (_ENROLMENT_BYTES if visit.code else 0)
            inputs = []
            epsilon_spent = 0.0
            for round_ in bulletin.rounds:
                if contribution := phone.join(round_, bulletin):
                    share = contribution.vector.astype(np.int64)
                    upload = CheckedUpload(device, secrets.token_bytes(REPORT_ID_BYTES), share)
                    uploads[round_.terms.round_id].append(upload)
                    inputs.append(round_.terms.inputs_digest)
                    moved_bytes += round_.upload_bytes
                    if contribution.rho:
                        epsilon_spent = phone.budget(bulletin.now).spending().epsilon_spent
            moved_bytes += phone.meter.sync(bulletin.check_in, inputs, bulletin.contents)
            seen = () if visit.wanted is None else phone.answer_offers(bulletin, visit.wanted)
            results.append(VisitResult(visit.person, seen, moved_bytes, epsilon_spent))
        for round_id, batch in uploads.items():
            if batch:
                with self._coordinator.store.reading() as connection:
                    keyring = self._coordinator.store.keyring(connection)
                add_to_round(self._coordinator, round_id, batch, keyring)
        return results


@contextmanager
def fast_hosting(deployment: Deployment, *, now: float) -> Iterator[FastHosting]:
    """Open a deployment's folders, and run its coordinator on the fast path until the block ends."""
    clock = SimulatedClock(now)
    with (
        HelperFolder(deployment.helper, ServerClock(clock)) as helper_folder,
        CoordinatorFolder(deployment.coordinator, ServerClock(clock)) as folder,
        asyncio.Runner() as runner,
    ):
        helper_folder.recover()
        coordinator = Coordinator(folder, NoiseOnlyHelper(Aggregator(helper_folder)))
        with closing(coordinator.names):
            yield FastHosting(CoordinatorServer(coordinator), clock, deployment.app(), runner.get_loop())


def _upload_bytes(terms: Terms, check_in: pb.CheckInResponse) -> int:
    """Return the size of the request in which a real phone uploads its report to a round."""
    report = shard(
        np.zeros(terms.length, np.int64),
        terms,
        coordinator_key=check_in.coordinator_key,
        helper_key=key_from_proto(check_in.helper_key).public_key,
    )
    return pb.UploadRequest(report=report_to_proto(report)).ByteSize()
