"""The real coordinator and light phones, in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from horoball.app_config import AppConfig
from horoball.credentials import Role, new_credential
from horoball.deployment import Deployment
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1.device_pb2 import EnrolRequest
from horoball_server.coordinator.store import devices
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.aggregator import Aggregator
from horoball_server.helper.folder import HelperFolder
from horoball_simulator.life.backend import Backend, run_here
from horoball_simulator.life.clock import SimulatedClock
from horoball_simulator.life.fast.bulletin import Bulletin
from horoball_simulator.life.fast.helper import NoiseOnlyHelper
from horoball_simulator.life.fast.intake import ClearIntake
from horoball_simulator.life.fast.phone import LightPhone
from horoball_simulator.life.visits import Visit, VisitResult
from horoball_simulator.life.world import Result

PHONES_PER_BATCH = 256
"""Their vectors are held until one transaction takes them."""
_ENROLMENT_BYTES = EnrolRequest(credential=new_credential(Role.DEVICE)).ByteSize()


class FastWorld:
    def __init__(self, backend: Backend, intake: ClearIntake, app: AppConfig) -> None:
        self.backend, self._intake, self._app = backend, intake, app
        self.phones: dict[int, LightPhone] = {}

    def ask(self, method: Callable[..., Result], /, *arguments: Any) -> Result:
        return method(self.backend, *arguments)

    def visit(self, now: float, visits: Sequence[Visit]) -> list[VisitResult]:
        if not visits:
            return []
        self._enrol([visit for visit in visits if visit.code], now)
        device = self.phones[visits[0].person].device
        bulletin = Bulletin(self.backend.handlers[Role.DEVICE], device, self._app, now)
        batches = (
            visits[start : start + PHONES_PER_BATCH] for start in range(0, len(visits), PHONES_PER_BATCH)
        )
        return [result for batch in batches for result in self._open_apps(batch, bulletin)]

    def _enrol(self, newcomers: Sequence[Visit], now: float) -> None:
        with self.backend.coordinator.environment.database.writing() as connection:
            for visit in newcomers:
                code, credential = (
                    devices.identify_code(connection, visit.code, now),
                    new_credential(Role.DEVICE),
                )
                assert code is not None
                if refusal := devices.enrol(connection, code, credential, now):
                    raise refusal
                device = devices.identify(connection, credential)
                assert device is not None
                self.phones[visit.person] = LightPhone(device, self._app.policy, visit)

    def _open_apps(self, visits: Sequence[Visit], bulletin: Bulletin) -> list[VisitResult]:
        results, uploads = [], [list[Any]() for _ in bulletin.rounds]
        for visit in visits:
            phone, inputs, charged = self.phones[visit.person], [], 0.0
            phone.record(visit)
            self.backend.coordinator.presence.note(phone.device, PROTOCOL_VERSION)
            phone.take_back_events(bulletin)
            moved = bulletin.check_in_bytes + (_ENROLMENT_BYTES if visit.code else 0)
            for round_, vectors in zip(bulletin.rounds, uploads, strict=True):
                if joined := phone.join(round_, bulletin):
                    vectors.append((phone.device, joined[0]))
                    inputs.append(round_.terms.inputs_digest)
                    moved, charged = moved + round_.report_bytes, charged + joined[1]
            moved += phone.meter.sync(bulletin.check_in, inputs, bulletin.contents)
            seen = () if visit.wanted is None else phone.answer_offers(bulletin, visit.wanted)
            spent = phone.ledger.spending(bulletin.now).epsilon_spent if charged else 0.0
            results.append(VisitResult(visit.person, seen, moved, spent))
        for round_, vectors in zip(bulletin.rounds, uploads, strict=True):
            if vectors:
                self._intake.take(round_.terms, vectors)
        return results


@contextmanager
def fast_world(deployment: Deployment, *, now: float) -> Iterator[FastWorld]:
    clock = SimulatedClock(now)
    with (
        HelperFolder(deployment.helper, clock) as helpers,
        CoordinatorFolder(deployment.coordinator, clock) as environment,
    ):
        helpers.recover()
        helper = NoiseOnlyHelper(Aggregator(helpers))
        backend = Backend(Coordinator(environment, helper, run_here), clock)
        yield FastWorld(backend, ClearIntake(environment, helper), deployment.app())
