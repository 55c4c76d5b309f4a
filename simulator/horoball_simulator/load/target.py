"""What is tested: a temporary deployment of the test's own, or one that the tester names."""

import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from horoball.credentials import Role, new_credential
from horoball.deployment import Deployment
from horoball.errors import RefusedError
from horoball.limits import MAX_COHORT
from horoball.private_sum.policy import Policy
from horoball.private_sum.terms import Terms
from horoball.tasks.training import TrainingTask
from horoball.v1 import operator_pb2 as pb
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import DEFAULT_TIMEOUT_SECONDS, Client
from horoball.wire.public import decode_arrays, decode_schema
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.transport import Call
from horoball_server.coordinator.provisioning import create_deployment
from horoball_simulator.load.scenario import Scenario, refusal
from horoball_simulator.local_servers import LocalServers, Operator, free_ports, local_servers, open_rounds
from horoball_simulator.phones.cluster import Cluster
from horoball_simulator.populations.generated import PAPER_CATEGORIES, generated_schema

DEFAULT_DIMENSIONS = 32
PAYEE = "horoball-load-test"
"""Of the phones of every test on a named deployment, so that one call revokes those of a killed test too."""
WATCH_SECONDS = 10
"""A load round that takes no report for this long was left open by a test that was killed."""


class Target:
    """A deployment as its operator sees it, and as a phone does that only watches."""

    def __init__(self, deployment: Deployment, operator: Operator, servers: LocalServers | None) -> None:
        self.deployment, self.app = deployment, deployment.app()
        self.operator, self.servers = operator, servers
        self._transport = GrpcTransport(self.app.coordinator)
        self._call = Call(new_credential(Role.DEVICE), DEFAULT_TIMEOUT_SECONDS)

    def enrol_watcher(self) -> None:
        self._transport.enrol(Call(self.codes(1)[0], DEFAULT_TIMEOUT_SECONDS), self._call.credential)

    def codes(self, count: int) -> list[str]:
        if self.servers is None:
            return self.operator.codes([PAYEE] * count, load=True)
        # A training round takes one report for each payee.
        return self.operator.codes([f"{PAYEE}-{secrets.token_hex(8)}" for _ in range(count)])

    def download(self, digest: bytes) -> bytes:
        return self._transport.download(self._call, digest)

    def schema(self) -> bytes:
        return self.download(self._transport.check_in(self._call).schema_digest)

    @contextmanager
    def next_round(self, scenario: Scenario) -> Iterator[tuple[str, Terms]]:
        """Yield an open round's name and terms. However the block ends, the round is closed."""
        if self.servers:
            [round_] = open_rounds(self.operator.wait_until(_is_ready))
        else:
            load = pb.OpenRoundRequest.Load(length=self._length(scenario), target_cohort=MAX_COHORT)
            round_ = self.operator.stub.OpenRound(pb.OpenRoundRequest(load=load)).round
        try:
            yield round_.name, self._terms_of(round_.name)
        finally:
            self.operator.stub.CloseRound(pb.CloseRoundRequest(name=round_.name))

    def close(self) -> None:
        self._transport.close()

    def _terms_of(self, name: str) -> Terms:
        def offered() -> list[Terms]:
            rounds = self._transport.check_in(self._call).rounds
            return [terms for terms in rounds if name == f"rounds/{terms.round_id}"]

        if not offered():  # Another replica may take a moment to see the round.
            self.operator.wait_until(lambda _: offered())
        return offered()[0]

    def _length(self, scenario: Scenario) -> int:
        """By default, that of the deployment's own training reports."""
        schema = decode_schema(self.schema())
        if scenario.dimensions:
            return len(schema.taxonomy) * scenario.dimensions
        model = self.download(self._transport.check_in(self._call).model_digest)
        return TrainingTask(schema, decode_arrays(model)).length


def _is_ready(status: pb.GetStatusResponse) -> bool:
    """A phone that came before the round's model was published would download the last one too."""
    return bool(open_rounds(status)) and status.model_version == status.latest_model_version


@contextmanager
def own_deployment(scenario: Scenario, cluster: Cluster) -> Iterator[Target]:
    """It runs real training rounds. Its people are generated, so it needs no least cohort."""

    if not scenario.reporters:
        raise refusal("dropout", "leaves no phone to report")
    with tempfile.TemporaryDirectory(prefix="horoball-load-") as folder:
        deployment = create_deployment(
            Path(folder),
            generated_schema(PAPER_CATEGORIES if scenario.categories is None else scenario.categories),
            Policy(least_cohort=1),
            hosts=cluster.server_hosts,
            ports=free_ports(2),
            dimensions=scenario.dimensions or DEFAULT_DIMENSIONS,
            start_cohort=1,
            training_only_rounds=scenario.rounds,
        )
        with (
            local_servers(deployment) as servers,
            closing(Target(deployment, servers.operator, servers)) as target,
        ):
            target.enrol_watcher()
            yield target


@contextmanager
def named_deployment(scenario: Scenario, deployment: Deployment) -> Iterator[Target]:
    """Its load rounds train nothing and pay nothing. The test's phones are revoked when the block ends."""
    app = deployment.app()
    if scenario.categories is not None:
        raise refusal("categories", "cannot be set for a named deployment, which has its own taxonomy")
    if scenario.reporters < app.policy.least_cohort:
        least = app.policy.least_cohort
        raise refusal(
            "phones",
            f"gives {scenario.reporters:,} reports, and this deployment releases no sum of under {least:,}",
        )
    with ExitStack() as stack:
        client = stack.enter_context(Client(app.coordinator, deployment.key(Role.OPERATOR)))
        operator = Operator(OperatorServiceStub(client.channel))
        target = stack.enter_context(closing(Target(deployment, operator, None)))
        _end_leftover_round(operator)
        revocation = pb.RevokeDevicesRequest(payees=[PAYEE])
        operator.stub.RevokeDevices(revocation)
        stack.callback(operator.stub.RevokeDevices, revocation)
        target.enrol_watcher()
        yield target


def _end_leftover_round(operator: Operator) -> None:
    """See an earlier test's round to its end, unless that test is still sending phones to it."""
    for round_ in operator.stub.GetStatus(pb.GetStatusRequest()).rounds:
        if round_.task != "load" or round_.state in (pb.Round.STATE_DONE, pb.Round.STATE_ABANDONED):
            continue
        if round_.state == pb.Round.STATE_OPEN:
            time.sleep(WATCH_SECONDS)
            if operator.stub.GetRound(pb.GetRoundRequest(name=round_.name)).round.cohort != round_.cohort:
                message = (
                    f"Another load test is under way, in {round_.name}. A deployment takes one at a time."
                )
                raise RefusedError("ROUND_UNDER_WAY", message)
            operator.stub.CloseRound(pb.CloseRoundRequest(name=round_.name))
        operator.wait_for_end(round_.name)
