"""A deployment's two servers on loopback, and an operator who watches them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import ephemeral_port_reserve

from horoball import limits
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import UnavailableError
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_server.runtime.launcher import ServerProcess, started

LOG_FILE = "servers.log"
POLL_SECONDS = 0.05
LONGEST_POLL_SECONDS = 0.5
WAIT_SECONDS = 3_600
"""For one step of the servers' own work, such as training the generator."""
TROUBLE_SECONDS = 20


@dataclass(frozen=True)
class Operator:
    stub: OperatorServiceStub

    def codes(self, payees: Sequence[str], *, load: bool = False) -> list[str]:
        step = limits.MAX_CODES_PER_CALL
        parts = (payees[start : start + step] for start in range(0, len(payees), step))
        requests = (pb.CreateEnrolmentCodesRequest(payees=part, load=load) for part in parts)
        return [code for request in requests for code in self.stub.CreateEnrolmentCodes(request).codes]

    def wait_until(self, reached: Callable[[pb.GetStatusResponse], object]) -> pb.GetStatusResponse:
        """Poll the status until it passes, or fail with what the coordinator says is wrong."""
        started_at = well_at = time.monotonic()
        while not reached(status := self.stub.GetStatus(pb.GetStatusRequest())):
            now = time.monotonic()
            well_at = well_at if status.problems else now
            if now - well_at > TROUBLE_SECONDS or now - started_at > WAIT_SECONDS:
                cause = " ".join(status.problems) or "It reports no problem."
                raise UnavailableError("STALLED", f"The coordinator is making no progress. {cause}")
            time.sleep(min(POLL_SECONDS + (now - started_at) / 5, LONGEST_POLL_SECONDS))
        return status

    def wait_for_end(self, name: str) -> pb.Round:
        """Wait until a closed round's sum has been used, or the round abandoned."""

        def read() -> pb.Round:
            return self.stub.GetRound(pb.GetRoundRequest(name=name)).round

        def has_ended(status: pb.GetStatusResponse) -> bool:
            # GetRound also carries the sum, so it is asked only about a round that the status leaves out.
            found[:] = [one for one in status.rounds if one.name == name] or [read()]
            return found[0].state in (pb.Round.STATE_DONE, pb.Round.STATE_ABANDONED)

        found: list[pb.Round] = []
        self.wait_until(has_ended)
        return found[0]

    def finish(self, name: str) -> pb.Round:
        """Close a round if it is still open, and wait until its sum has been used."""
        self.stub.CloseRound(pb.CloseRoundRequest(name=name))
        if (round_ := self.wait_for_end(name)).state == pb.Round.STATE_ABANDONED:
            raise UnavailableError("ROUND_ABANDONED", f"The {round_.task} round was abandoned. {round_.note}")
        return round_


@dataclass(frozen=True)
class LocalServers:
    helper: ServerProcess
    coordinator: ServerProcess
    operator: Operator
    marketer: MarketerServiceStub


def free_ports(count: int) -> list[int]:
    """Return loopback ports that the system gives to nobody else for a minute, while the servers start."""
    return [ephemeral_port_reserve.reserve() for _ in range(count)]


@contextmanager
def local_servers(deployment: Deployment) -> Iterator[LocalServers]:
    """Run both servers until the block ends. They log to a file in the deployment."""
    with ExitStack() as stack:
        log = stack.enter_context((deployment.folder / LOG_FILE).open("ab"))
        helper = stack.enter_context(started("helper", deployment.helper, log=log))
        coordinator = stack.enter_context(started("coordinator", deployment.coordinator, log=log))
        operator, marketer = (
            stack.enter_context(Client(deployment.app().coordinator, deployment.key(role))).channel
            for role in (Role.OPERATOR, Role.MARKETER)
        )
        yield LocalServers(
            helper, coordinator, Operator(OperatorServiceStub(operator)), MarketerServiceStub(marketer)
        )


def open_rounds(status: pb.GetStatusResponse) -> list[pb.Round]:
    return [one for one in status.rounds if one.state == pb.Round.STATE_OPEN]
