"""What holds for every RPC. They are listed from the protos, so a new one is tested without being named here."""

import itertools
import os
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from horoball import limits
from horoball.credentials import Role, new_credential
from horoball.errors import HoroballError, UnavailableError
from horoball.v1 import device_pb2, helper_pb2, marketer_pb2, match_pb2, operator_pb2, public_pb2
from horoball.wire.catalog import audience_to_proto
from horoball.wire.channel import Client, Endpoint, bearer
from horoball.wire.private_sum import report_to_proto, terms_to_proto
from horoball.wire.public import encode_schema
from horoball_server.admin import rotation
from horoball_server.runtime.allowances import Allowance
from tests import http_client
from tests.harness import COFFEE, SCHEMA, World
from tests.operations.messages import messages
from tests.server.helper.test_helper import RawCoordinator

ROLES = {
    "DeviceService": Role.DEVICE,
    "MarketerService": Role.MARKETER,
    "OperatorService": Role.OPERATOR,
    "HelperService": Role.COORDINATOR,
}
RPCS = {
    f"{service.name}.{method.name}": method
    for module in (device_pb2, marketer_pb2, helper_pb2, operator_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
GRPC = "gRPC"
PROTOCOLS = (GRPC, http_client.PROTOBUF, http_client.JSON)
"""The ways to call the coordinator: gRPC, and HTTP in each of its media types. The helper has only the first."""
EXAMPLES = int(os.environ.get("HOROBALL_EXAMPLES", "10"))
"""The number of requests generated for each RPC. Set HOROBALL_EXAMPLES for a longer search."""


class Doors:
    """A trained deployment with a campaign and an open round, and a way to send any bytes to any RPC."""

    def __init__(self, world):
        self.world = world
        card = world.config.helper
        self.coordinator = world.enter_context(Client(world.app.coordinator, ""))
        self.helper = world.enter_context(Client(Endpoint(card.address, card.ca), ""))
        self.revoked = {role: self.credential(role, "gone") for role in Role}
        world.operator.RevokeDevices(operator_pb2.RevokeDevicesRequest(payees=["gone"]))
        for key in world.operator.ListApiKeys(operator_pb2.ListApiKeysRequest()).api_keys[2:]:
            world.operator.RevokeApiKey(operator_pb2.RevokeApiKeyRequest(name=key.name))
        config = (world.deployment.helper / "config.toml").read_bytes()
        self.revoked[Role.COORDINATOR] = rotation.issue_token(world.deployment.helper).token
        (world.deployment.helper / "config.toml").write_bytes(config)

        phones = [world.phone("Espresso", "Jazz"), world.phone("Tea")]
        for phone in phones:
            phone.sync()
        world.settle()
        for _ in range(world.status().steps_planned):
            for phone in phones:
                phone.sync()
            world.settle()
        self.campaign = world.launch()
        self.round = world.open_load_round()
        self.valid = {role: self.credential(role) for role in Role}
        self.examples = self._examples()
        world.settle()

    def credential(self, role, holder="marketer"):
        operator = self.world.operator
        if role is Role.COORDINATOR:
            return self.world.config.helper.token
        if role in (Role.MARKETER, Role.OPERATOR):
            return operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role=role, holder=holder)).secret
        request = operator_pb2.CreateEnrolmentCodesRequest(payees=[holder], load=True)
        [code] = operator.CreateEnrolmentCodes(request).codes
        if role is Role.ENROLMENT:
            return code
        enrolment = device_pb2.EnrolRequest(credential=new_credential(Role.DEVICE))
        assert self.send("DeviceService.Enrol", enrolment.SerializeToString(), code) is None
        return enrolment.credential

    def send(self, rpc, content, credential, protocol=GRPC):
        """Return the error, if there is one."""
        if protocol != GRPC:
            url = self.world.app.coordinator.http_url
            return http_client.call(url, rpc, credential, content, media_type=protocol).error
        client = self.helper if rpc.startswith("Helper") else self.coordinator
        call = client.unary_unary(f"/horoball.v1.{rpc.replace('.', '/')}")
        try:
            call(content, metadata=bearer(credential) if credential else ())
        except HoroballError as error:
            return error
        return None

    def state(self):
        found = []
        for role in "coordinator", "helper":
            with closing(sqlite3.connect(getattr(self.world.deployment, role) / f"{role}.db")) as database:
                tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
                # A refused upload is recorded on purpose: it is the phone's one try, and the operator's counter.
                found += [
                    database.execute(
                        f"SELECT * FROM {name} {'WHERE refusal IS NULL' * (name == 'reports')}"
                    ).fetchall()
                    for (name,) in tables
                ]
        return found

    def _examples(self):
        """Good requests for fields to be merged into, so that spoilt ones get past the first check."""
        world = self.world
        caller = RawCoordinator(self.world)
        draft = world.draft(name=self.campaign)
        digest = caller.terms.digest
        return {
            "Upload": device_pb2.UploadRequest(
                report=report_to_proto(world.raw_phones(1)[0].seal(np.zeros(16)))
            ),
            "Match": match_pb2.MatchRequest(audience=audience_to_proto(COFFEE)),
            "CreateCampaign": marketer_pb2.CreateCampaignRequest(campaign=world.draft()),
            "UpdateCampaign": marketer_pb2.UpdateCampaignRequest(
                campaign=draft, update_mask={"paths": ["size"]}
            ),
            "SaveDraft": marketer_pb2.SaveDraftRequest(saved_draft={"name": "drafts/1", "draft": draft}),
            "CreateSavedAudience": marketer_pb2.CreateSavedAudienceRequest(saved_audience={"title": "All"}),
            "UpdateMarketer": operator_pb2.UpdateMarketerRequest(
                marketer={"holder": "gone"}, update_mask={"paths": ["trusted", "credit_limit_minor"]}
            ),
            "AssignSponsor": operator_pb2.AssignSponsorRequest(sponsor="Gone", marketer="gone"),
            "RejectCampaign": operator_pb2.RejectCampaignRequest(name=self.campaign, reason="No"),
            "Begin": helper_pb2.BeginRequest(terms=terms_to_proto(caller.terms)),
            "Verify": helper_pb2.VerifyRequest(terms_digest=digest, seeds=[caller.seed()]),
            "Release": helper_pb2.ReleaseRequest(
                terms_digest=digest, report_ids=caller.verified(2), cohort=3
            ),
        }


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    with World(
        tmp_path_factory.mktemp("doors"), start_cohort=2, target_cohort=2, dimensions=2, http_port=0
    ) as world:
        yield Doors(world)


def role_for(rpc):
    return Role.ENROLMENT if rpc == "DeviceService.Enrol" else ROLES[rpc.partition(".")[0]]


def protocols_of(rpc):
    return (GRPC,) if rpc.startswith("Helper") else PROTOCOLS


WAYS_IN = [(rpc, protocol) for rpc in RPCS for protocol in protocols_of(rpc)]


def as_json(rpc, content):
    """Return a serialised request as JSON, or as it is if JSON cannot express it."""
    with suppress(DecodeError, ValueError, json_format.Error):
        request = message_factory.GetMessageClass(RPCS[rpc].input_type).FromString(content)
        return json_format.MessageToJson(request).encode()
    return content


def limits_of(rpc):
    return limits.CALL_LIMITS.get(rpc) or limits.CALL_LIMITS[rpc.partition(".")[0]]


def test_only_a_live_credential_of_the_right_role_gets_in(doors):
    before = doors.state()
    for rpc, protocol in WAYS_IN:
        if protocol == http_client.JSON:  # A body's format plays no part until the caller is admitted.
            continue
        role = role_for(rpc)
        assert doors.send(rpc, b"", None, protocol).reason == "NO_CREDENTIAL"
        for stranger in doors.revoked[role], new_credential(role), "nonsense":
            assert doors.send(rpc, b"", stranger, protocol).reason == "UNKNOWN_CREDENTIAL", rpc
        for other in set(Role) - {role}:
            # Each server has never heard of the other's credentials.
            reason = "UNKNOWN_CREDENTIAL" if Role.COORDINATOR in (role, other) else "WRONG_ROLE"
            assert doors.send(rpc, b"", doors.valid[other], protocol).reason == reason, rpc
    assert doors.state() == before


def test_a_request_one_byte_over_its_limit_is_refused(doors):
    for rpc, protocol in WAYS_IN:
        most_bytes, _ = limits_of(rpc)
        credential = doors.valid[role_for(rpc)]
        if protocol == GRPC:
            error = doors.send(rpc, bytes(most_bytes + 1), credential)
        else:  # The stated length is enough, and saves sending many megabytes.
            url = doors.world.app.coordinator.http_url
            length = {"content-length": str(most_bytes + 1)}
            error = http_client.call(url, rpc, credential, None, media_type=protocol, headers=length).error
        assert error.reason == "REQUEST_TOO_LARGE", (rpc, protocol)


def test_a_credential_that_calls_too_often_is_told_when_to_return_and_holds_up_no_other(doors, monkeypatch):
    monkeypatch.setattr(limits, "CALL_BURST_SECONDS", 0.15)
    eager, other = (doors.credential(Role.DEVICE) for _ in range(2))
    errors = (doors.send("DeviceService.CheckIn", b"", eager) for _ in range(500))
    error = next(filter(None, errors))
    assert (error.reason, error.retry_seconds) == ("RATE_LIMITED", 1)
    assert doors.send("DeviceService.CheckIn", b"", other) is None


@pytest.mark.parametrize(("first", "second"), [(GRPC, http_client.PROTOBUF), (http_client.JSON, GRPC)])
def test_a_credential_has_one_rate_for_grpc_and_http(doors, monkeypatch, first, second):
    credential = doors.credential(Role.DEVICE)
    stopped_at = time.monotonic()
    stopped = SimpleNamespace(monotonic=lambda: stopped_at, thread_time=time.thread_time)
    monkeypatch.setattr("horoball_server.runtime.gate.time", stopped)
    monkeypatch.setattr(limits, "CALL_BURST_SECONDS", 0.15)  # Room for one call.
    assert doors.send("DeviceService.CheckIn", b"", credential, first) is None
    assert doors.send("DeviceService.CheckIn", b"", credential, second).reason == "RATE_LIMITED"


def test_the_rate_limit_allows_a_burst_and_then_the_stated_rate(refused):
    allowance = Allowance()
    for now, allowed in (0, 8 * limits.CALL_BURST_SECONDS), (1, 8):
        for _ in range(allowed):
            allowance.charge_call(per_second=8, now=now)
        with refused("RATE_LIMITED"):
            allowance.charge_call(per_second=8, now=now)


@pytest.mark.parametrize("rpc", RPCS)
def test_any_request_is_answered_or_cleanly_refused_and_a_refusal_changes_nothing(doors, rpc):
    method = RPCS[rpc]
    credential = doors.credential(role_for(rpc), "marketer" if "Marketer" in rpc else secrets.token_hex(4))
    words = [
        "Coffee",
        "Food",
        "Diabetes",
        "age",
        "young",
        "marketer",
        "budget_minor",
        doors.campaign,
        doors.round,
    ]
    blobs = st.sampled_from([bytes(8), bytes(16), bytes(32), bytes(64)]) | st.binary(max_size=8)
    if method.name == "UpdateSchema":
        spoilt = messages(public_pb2.Schema.DESCRIPTOR, words, blobs).map(
            lambda schema: schema.SerializeToString()
        )
        blobs = spoilt | spoilt.map(lambda encoded: encode_schema(SCHEMA) + encoded)
    requests = messages(method.input_type, words, blobs).map(lambda request: request.SerializeToString())
    if example := doors.examples.get(method.name):
        # Joined messages merge.
        requests |= requests.map(lambda encoded: example.SerializeToString() + encoded)

    protocols = itertools.cycle(protocols_of(rpc))

    @settings(
        max_examples=EXAMPLES * (3 if example or method.name == "UpdateSchema" else 1),
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # The state moves on, so a failure cannot be replayed to shrink it.
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(requests, requests, requests, st.binary(max_size=16)))
    def check(content):
        before = doors.state()
        protocol = next(protocols)
        if protocol == http_client.JSON:
            content = as_json(rpc, content)
        error = doors.send(rpc, content, credential, protocol)
        assert not isinstance(error, UnavailableError), error  # As INTERNAL and a missed deadline arrive.
        assert error is None or doors.state() == before

    check()
