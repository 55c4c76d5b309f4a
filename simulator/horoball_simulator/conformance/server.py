"""The conformance check's coordinator: DeviceService for one phone, behind the real servers' gate, over gRPC and HTTP.

A real coordinator would refuse to publish what the check must: missing flags, sensitive audiences and weak terms.
"""

import asyncio
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, new_credential, role_of
from horoball.errors import ExhaustedError, InvalidError, NotFoundError, RefusedError, UnauthenticatedError
from horoball.private_sum.sealing import SignedKey
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import device_pb2 as pb
from horoball.wire.channel import Endpoint
from horoball.wire.downloads import download_reply
from horoball.wire.private_sum import key_to_proto, report_from_proto, terms_to_proto
from horoball_server.keys import certificates
from horoball_server.runtime.connect import connect_app
from horoball_server.runtime.gate import Caller, Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.http_server import bound_socket, serving
from horoball_server.runtime.settings import LOOPBACK_ORIGINS
from horoball_simulator.conformance.grading import Grade, Keys, Transcript, judge
from horoball_simulator.conformance.inputs import FLAGS
from horoball_simulator.conformance.plan import DEPLOYMENT, POLICY, Plan
from horoball_simulator.conformance.script import ENROLMENTS, script

MOST_UPLOADS = 64
"""The most uploads that one check takes: four tries at each round.

It bounds the memory that a looping port can fill.
"""


def check_port(
    announce: Callable[[str], object],
    *,
    port: int,
    http_port: int = 0,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = LOOPBACK_ORIGINS,
    seconds: float,
) -> list[Grade]:
    """Run the conformance check on loopback, and return a grade for each of its parts.

    `announce` is given the text of the join file. The phone is judged after its last erasure, or after `seconds` on
    whatever has come. It may call over gRPC at `port`, or over HTTP at `http_port` from a page of one of `origins`.
    """
    return asyncio.run(_check(announce, port, http_port, hosts, origins, seconds))


async def _check(
    announce: Callable[[str], object],
    port: int,
    http_port: int,
    hosts: Sequence[str],
    origins: Sequence[str],
    seconds: float,
) -> list[Grade]:
    device = _DeviceService(Plan(int(time.time())))
    descriptor = pb.DESCRIPTOR.services_by_name["DeviceService"]
    service = Service(descriptor, device, Role.DEVICE, other_roles={"Enrol": Role.ENROLMENT})
    with tempfile.TemporaryDirectory(prefix="horoball-check-") as name:
        folder = Path(name)
        ca = certificates.create_authority(folder, "Horoball check authority")
        certificates.issue_certificate(folder, hosts)
        gate = Gate(lambda credentials: list(map(device.identify, credentials)))
        http_app = connect_app(gate, [service], origins)
        async with (
            listening(folder, f"127.0.0.1:{port}", gate, [service]) as port,
            serving(http_app, bound_socket(f"127.0.0.1:{http_port}", "http_port")) as http_port,
        ):
            _, address = addresses(hosts, port)
            announce(device.join_file(Endpoint(address, ca, f"http://127.0.0.1:{http_port}")))
            with suppress(TimeoutError):
                await asyncio.wait_for(device.finished.wait(), seconds)
    return judge(device.plan, device.keys, device.transcript)


class _DeviceService:
    """The device service for the check's one phone.

    It acknowledges every report, so one run shows all of a port's faults.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.keys = Keys()
        self.transcript = Transcript()
        self.finished = asyncio.Event()
        self._signing_key = Ed25519PrivateKey.generate()
        self._code = new_credential(Role.ENROLMENT)
        self._callers = {self._code: Caller(Role.ENROLMENT)}

    def join_file(self, endpoint: Endpoint) -> str:
        config = AppConfig(
            deployment=DEPLOYMENT,
            coordinator=endpoint,
            helper_key=self._signing_key.public_key().public_bytes_raw(),
            policy=POLICY,
            sensitive=FLAGS,
            enrolment_code=self._code,
        )
        return json.dumps(json.loads(config.to_json()) | {"check": script(self.plan.cases)}, indent=2) + "\n"

    def identify(self, credential: str) -> Caller | None:
        self.transcript.had_unknown_bearer |= credential not in self._callers
        return self._callers.get(credential)

    async def Enrol(self, request: pb.EnrolRequest, _: Caller) -> pb.EnrolResponse:
        if role_of(request.credential) is not Role.DEVICE:
            message = "credential must be 'device_' and 43 characters of URL-safe base64. See sync.md, Calls."
            raise InvalidError("BAD_CREDENTIAL", message, field="credential")
        if self.transcript.enrolments == self.transcript.erasures:  # The code is good again after an erasure.
            self._callers[request.credential] = Caller(Role.DEVICE)
            self.transcript.enrolments += 1
        elif request.credential not in self._callers:
            message = "A check is for one phone, which calls DeleteDevice before it enrols again."
            raise UnauthenticatedError("CODE_SPENT", message)
        return pb.EnrolResponse()

    async def CheckIn(self, request: pb.CheckInRequest, _: Caller) -> pb.CheckInResponse:
        plan = self.plan
        speaks = PROTOCOL_VERSION in request.protocol_versions
        self.transcript.stated_version |= speaks
        stage = plan.stages[min(self.transcript.check_ins, len(plan.stages) - 1)]
        self.transcript.check_ins += 1
        helper_key = self.keys.helper.public_key().public_bytes_raw()
        expires_at = int(time.time()) + DAY_SECONDS
        return pb.CheckInResponse(
            rounds=map(terms_to_proto, stage.rounds if speaks else ()),
            coordinator_key=self.keys.coordinator.public_key().public_bytes_raw(),
            helper_key=key_to_proto(SignedKey.sign(helper_key, expires_at, self._signing_key)),
            schema_digest=plan.schema_digest,
            model_digest=plan.model_digest,
            catalog_digest=stage.catalog_digest,
            catalog_lifetime_seconds=DAY_SECONDS,
            next_sync_seconds=1,
            protocol_version=PROTOCOL_VERSION,
        )

    async def Download(self, request: pb.DownloadRequest, _: Caller) -> pb.DownloadResponse:
        if request.digest not in self.plan.downloads:
            raise NotFoundError(
                "UNKNOWN_DOWNLOAD", "The check published nothing with this digest.", field="digest"
            )
        return download_reply(self.plan.downloads[request.digest], accepts_deflated=request.accepts_deflated)

    async def Upload(self, request: pb.UploadRequest, _: Caller) -> pb.UploadResponse:
        if len(self.transcript.reports) >= MOST_UPLOADS:
            raise ExhaustedError("RATE_LIMITED", f"A check takes at most {MOST_UPLOADS} uploads.")
        self.transcript.reports.append(report_from_proto(request.report))
        return pb.UploadResponse()

    async def DeleteDevice(self, request: pb.DeleteDeviceRequest, _: Caller) -> pb.DeleteDeviceResponse:
        self.transcript.erasures = self.transcript.enrolments
        if self.transcript.erasures == ENROLMENTS:
            self.finished.set()
        return pb.DeleteDeviceResponse()

    def __getattr__(self, rpc: str) -> Callable[..., None]:
        """Return a handler that refuses the call, for each RPC of the device service that the check does not need."""
        if not rpc[0].isupper():
            raise AttributeError(rpc)

        def refuse(*_: object) -> None:
            raise RefusedError("NOT_IN_CHECK", f"No step of the check needs {rpc}.")

        return refuse
