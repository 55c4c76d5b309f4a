"""The deployment under a load test: a temporary one of the test's own, or one that the tester names."""

import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from horoball.credentials import Role, new_credential
from horoball.deployment import Deployment
from horoball.errors import RefusedError
from horoball.limits import MAX_COHORT
from horoball.private_sum.policy import Policy
from horoball.tasks.training import TrainingTask
from horoball.v1 import operator_pb2 as pb
from horoball.wire.channel import DEFAULT_TIMEOUT_SECONDS
from horoball.wire.public import decode_arrays, decode_schema
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.transport import Call
from horoball_simulator.load.faults import OfferedRound
from horoball_simulator.load.scenario import Scenario, refusal
from horoball_simulator.load.usage import COORDINATOR
from horoball_simulator.phones.cluster import Cluster
from horoball_simulator.populations.generated import PAPER_CATEGORIES, generated_schema
from horoball_simulator.rig import (
    ENDED_STATES,
    Operator,
    ProcessRig,
    Rig,
    in_processes,
    new_deployment,
    open_rounds,
)

DEFAULT_DIMENSIONS = 32
PAYEE = "horoball-load-test"
"""The payee of every load test's phones on a named deployment, so that one call also revokes a killed test's phones."""
WATCH_SECONDS = 10
"""A load round that takes no report for this long was left open by a test that was killed."""


class LoadTarget:
    """The deployment under a load test, as its operator and a watching phone see it.

    Making a target enrols that phone, which reads terms and downloads and never reports. The test's own deployment
    runs training rounds, and a named one runs load rounds.
    """

    def __init__(self, rig: Rig, *, is_own: bool) -> None:
        self.rig = rig
        self.is_own = is_own
        self._transport = rig.enter_context(closing(GrpcTransport(rig.app.coordinator)))
        self._call = Call(new_credential(Role.DEVICE), DEFAULT_TIMEOUT_SECONDS)
        self._transport.enrol(Call(self.codes(1)[0], DEFAULT_TIMEOUT_SECONDS), self._call.credential)

    def codes(self, count: int) -> list[str]:
        """Return enrolment codes for this many of the load test's phones."""
        if not self.is_own:
            return self.rig.operator.codes([PAYEE] * count, load=True)
        # A training round takes one report for each payee.
        return self.rig.operator.codes([f"{PAYEE}-{secrets.token_hex(8)}" for _ in range(count)])

    def server_pids(self) -> dict[str, int]:
        """Return the process id of each server that the test started, by role."""
        if not isinstance(self.rig, ProcessRig):
            return {}
        return {COORDINATOR: self.rig.coordinator.process.pid, "helper": self.rig.helper.process.pid}

    def download(self, digest: bytes) -> bytes:
        return self._transport.download(self._call, digest)

    def schema(self) -> bytes:
        """Return the deployment's schema, encoded as phones download it."""
        return self.download(self._transport.check_in(self._call).schema_digest)

    @contextmanager
    def next_round(self, scenario: Scenario) -> Iterator[OfferedRound]:
        """Yield an open round. However the block ends, the round is closed."""
        if self.is_own:
            [round_] = open_rounds(self.rig.operator.wait_until(_is_ready))
        else:
            load = pb.OpenRoundRequest.Load(length=self._length(scenario), target_cohort=MAX_COHORT)
            round_ = self.rig.operator.stub.OpenRound(pb.OpenRoundRequest(load=load)).round
        try:
            yield self._as_offered(round_.name)
        finally:
            self.rig.operator.close_round(round_.name)

    def _as_offered(self, name: str) -> OfferedRound:
        def offered() -> list[OfferedRound]:
            check_in = self._transport.check_in(self._call)
            keys = (check_in.coordinator_key, check_in.helper_key.public_key)
            return [
                OfferedRound(name, terms, keys)
                for terms in check_in.rounds
                if name == f"rounds/{terms.round_id}"
            ]

        if not offered():  # Another replica may take a moment to see the round.
            self.rig.operator.wait_until(lambda _: offered())
        return offered()[0]

    def _length(self, scenario: Scenario) -> int:
        """Return the length of a load round's vector, which by default is that of the deployment's training reports."""
        schema = decode_schema(self.schema())
        if scenario.dimensions:
            return len(schema.taxonomy) * scenario.dimensions
        model = self.download(self._transport.check_in(self._call).model_digest)
        return TrainingTask(schema, decode_arrays(model)).length


def _is_ready(status: pb.GetStatusResponse) -> bool:
    """Return whether a round is open and its model is published. A phone that came sooner would download two models."""
    return bool(open_rounds(status)) and status.model_version == status.latest_model_version


@contextmanager
def own_deployment(scenario: Scenario, cluster: Cluster) -> Iterator[LoadTarget]:
    """Run a temporary deployment that opens real training rounds.

    Its people are generated, so its least cohort is 1.
    """
    if scenario.http and cluster.server_hosts:
        raise refusal(
            "http", "from other machines needs a named deployment: a temporary one answers on loopback"
        )
    with tempfile.TemporaryDirectory(prefix="horoball-load-") as folder:
        deployment = new_deployment(
            Path(folder),
            generated_schema(PAPER_CATEGORIES if scenario.categories is None else scenario.categories),
            Policy(least_cohort=1),
            http_port=0 if scenario.http else None,
            hosts=cluster.server_hosts,
            dimensions=scenario.dimensions or DEFAULT_DIMENSIONS,
            start_cohort=1,
            training_only_rounds=scenario.rounds,
        )
        with in_processes(deployment) as rig:
            yield LoadTarget(rig, is_own=True)


@contextmanager
def named_deployment(scenario: Scenario, deployment: Deployment) -> Iterator[LoadTarget]:
    """Connect to a running deployment, and revoke the load test's phones when the block ends.

    The load rounds that are opened on it train nothing and pay nothing.
    """
    scenario.check_named(deployment)
    with Rig(deployment) as rig:
        _end_leftover_round(rig.operator)
        revocation = pb.RevokeDevicesRequest(payees=[PAYEE])
        rig.operator.stub.RevokeDevices(revocation)
        rig.callback(rig.operator.stub.RevokeDevices, revocation)
        yield LoadTarget(rig, is_own=False)


def _end_leftover_round(operator: Operator) -> None:
    """See an earlier load test's round to its end, or refuse if that test is still sending phones to it."""
    for round_ in operator.status().rounds:
        if round_.task != "load" or round_.state in ENDED_STATES:
            continue
        if round_.state == pb.Round.STATE_OPEN:
            time.sleep(WATCH_SECONDS)
            if operator.get_round(round_.name).round.cohort != round_.cohort:
                message = (
                    f"Another load test is under way, in {round_.name}. A deployment takes one at a time."
                )
                raise RefusedError("ROUND_UNDER_WAY", message)
            operator.close_round(round_.name)
        operator.wait_for_end(round_.name)
