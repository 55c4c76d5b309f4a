"""The rig: a deployment on loopback, its two running servers, and the operator's and the marketer's clients.

Standing up a deployment takes two steps. `new_deployment` writes its files, and its servers are then hosted in one of
two ways. `in_processes` runs them as child processes on the real clock:

    with in_processes(new_deployment(folder, schema, policy)) as rig:
        codes = rig.operator.codes(["alice", "bob"])

`InProcessServers`, in `in_process.py`, runs them inside this process, on a clock that the caller drives.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import ephemeral_port_reserve

from horoball import limits
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import UnavailableError
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.v1 import campaign_pb2, marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_server.runtime.launcher import ServerProcess, started
from horoball_server.runtime.settings import LOOPBACK_ORIGINS, HttpSettings

LOG_FILE = "servers.log"
POLL_SECONDS = 0.05
LONGEST_POLL_SECONDS = 0.5
WAIT_SECONDS = 3_600
"""The longest wait for one step of the servers' own work, such as training the generator."""
TROUBLE_SECONDS = 20
"""A wait is given up once the coordinator has reported problems for this long without a break."""
ENDED_STATES = (pb.Round.STATE_DONE, pb.Round.STATE_ABANDONED)


@dataclass(frozen=True)
class Operator:
    """A client of the operator's service that makes enrolment codes, waits for the coordinator and ends rounds."""

    stub: OperatorServiceStub

    def codes(self, payees: Sequence[str], *, load: bool = False) -> list[str]:
        """Return a new enrolment code for each payee. With `load`, the codes are for the phones of a load test."""
        step = limits.MAX_CODES_PER_CALL
        parts = (payees[start : start + step] for start in range(0, len(payees), step))
        requests = (pb.CreateEnrolmentCodesRequest(payees=part, load=load) for part in parts)
        return [code for request in requests for code in self.stub.CreateEnrolmentCodes(request).codes]

    def status(self) -> pb.GetStatusResponse:
        return self.stub.GetStatus(pb.GetStatusRequest())

    def get_round(self, name: str) -> pb.GetRoundResponse:
        return self.stub.GetRound(pb.GetRoundRequest(name=name))

    def close_round(self, name: str) -> None:
        self.stub.CloseRound(pb.CloseRoundRequest(name=name))

    def wait_until(self, reached: Callable[[pb.GetStatusResponse], object]) -> pb.GetStatusResponse:
        """Poll the coordinator's status, and return the first one that `reached` accepts.

        If the coordinator stalls, raise UnavailableError with the problems that it reports.
        """
        started_at = well_at = time.monotonic()
        while not reached(status := self.status()):
            now = time.monotonic()
            if not status.problems:
                well_at = now
            if now - well_at > TROUBLE_SECONDS or now - started_at > WAIT_SECONDS:
                cause = " ".join(status.problems) or "It reports no problem."
                raise UnavailableError("STALLED", f"The coordinator is making no progress. {cause}")
            time.sleep(min(POLL_SECONDS + (now - started_at) / 5, LONGEST_POLL_SECONDS))
        return status

    def wait_for_end(self, name: str) -> pb.Round:
        """Wait until a closed round's sum has been used or the round has been abandoned, and return the round."""

        def find(status: pb.GetStatusResponse) -> pb.Round:
            # GetRound also carries the sum, so it is asked only about a round that the status leaves out.
            listed = (round_ for round_ in status.rounds if round_.name == name)
            return next(listed, None) or self.get_round(name).round

        return find(self.wait_until(lambda status: find(status).state in ENDED_STATES))

    def finish(self, name: str) -> pb.Round:
        """Close a round if it is still open, and wait until its sum has been used. Raise if it is abandoned."""
        self.close_round(name)
        round_ = self.wait_for_end(name)
        if round_.state == pb.Round.STATE_ABANDONED:
            raise UnavailableError("ROUND_ABANDONED", f"The {round_.task} round was abandoned. {round_.note}")
        return round_


class Rig(ExitStack):
    """The operator's and the marketer's clients for a running deployment.

    Each client connects on first use, so only the keys that are used need exist. Leaving the `with` block closes them.
    """

    def __init__(self, deployment: Deployment) -> None:
        super().__init__()
        self.deployment = deployment
        self.app = deployment.app()

    @cached_property
    def operator(self) -> Operator:
        return Operator(OperatorServiceStub(self._client(Role.OPERATOR).channel))

    @cached_property
    def marketer(self) -> MarketerServiceStub:
        return MarketerServiceStub(self._client(Role.MARKETER).channel)

    def launch(self, draft: campaign_pb2.Campaign) -> campaign_pb2.Campaign:
        """Create a campaign as the deployment's marketer, and return it as the coordinator stored it."""
        return self.marketer.CreateCampaign(marketer_pb2.CreateCampaignRequest(campaign=draft)).campaign

    def _client(self, role: Role) -> Client:
        return self.enter_context(Client(self.app.coordinator, self.deployment.key(role)))


class ProcessRig(Rig):
    """A rig whose helper and coordinator are child processes of this one, on the real clock."""

    def __init__(self, deployment: Deployment, helper: ServerProcess, coordinator: ServerProcess) -> None:
        super().__init__(deployment)
        self.helper = helper
        self.coordinator = coordinator


@contextmanager
def in_background(server: AbstractAsyncContextManager[int]) -> Iterator[int]:
    """Run an asynchronous server on this process's background event loop until the block ends. Yields its port."""
    port = asyncio.run_coroutine_threadsafe(server.__aenter__(), _event_loop()).result()
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), _event_loop()).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the background event loop. grpc.aio expects one loop for the life of a process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def free_ports(count: int) -> list[int]:
    """Return loopback ports that the system gives to nobody else for a minute, while the servers start."""
    return [ephemeral_port_reserve.reserve() for _ in range(count)]


def new_deployment(
    folder: Path,
    schema: Schema,
    policy: Policy,
    *,
    port: int = 0,
    http_port: int | None = None,
    origins: Sequence[str] = LOOPBACK_ORIGINS,
    **settings: Any,
) -> Deployment:
    """Fill an empty folder with a deployment whose servers will listen on free ports.

    A `port` other than 0 fixes the coordinator's. With an `http_port`, where 0 takes a free one, the coordinator also
    answers HTTP for pages from `origins`, and app.json says where. The `settings`, a `clock` among them, go to
    `create_deployment`.
    """
    from horoball_server.coordinator.provisioning import create_deployment  # noqa: PLC0415 (clients need no server)

    spare_port, helper_port, spare_http_port = free_ports(3)
    if http_port is not None:
        listen = f"127.0.0.1:{http_port or spare_http_port}"
        http = HttpSettings(listen=listen, origins=tuple(origins))
        settings = {"http": http, "http_url": f"http://{listen}"} | settings
    return create_deployment(folder, schema, policy, ports=(port or spare_port, helper_port), **settings)


@contextmanager
def in_processes(deployment: Deployment) -> Iterator[ProcessRig]:
    """Run a deployment's servers as child processes until the block ends. They log to a file in its folder."""
    with (
        (deployment.folder / LOG_FILE).open("ab") as log,
        started("helper", deployment.helper, log=log) as helper,
        started("coordinator", deployment.coordinator, log=log) as coordinator,
        ProcessRig(deployment, helper, coordinator) as rig,
    ):
        yield rig


def open_rounds(status: pb.GetStatusResponse) -> list[pb.Round]:
    return [round_ for round_ in status.rounds if round_.state == pb.Round.STATE_OPEN]
