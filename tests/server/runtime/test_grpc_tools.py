"""Health checks, reflection and error details, which grpcurl and load balancers rely on, and stored credentials."""

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from horoball.credentials import Role
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.match_pb2 import MatchRequest
from horoball.wire.channel import bearer


def test_health_and_reflection_need_no_credential(world):
    with world.app.coordinator.channel() as channel:
        check = health_pb2.HealthCheckRequest(service="horoball.v1.DeviceService")
        assert (
            health_pb2_grpc.HealthStub(channel).Check(check).status == health_pb2.HealthCheckResponse.SERVING
        )
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert {f"horoball.v1.{name}Service" for name in ("Device", "Marketer", "Operator")} <= set(
            reflected.get_services()
        )
        assert (
            reflected.FindFileContainingSymbol("horoball.v1.MarketerService").name
            == "horoball/v1/marketer.proto"
        )


def test_an_error_has_its_code_its_reason_and_the_field_at_fault(world):
    request = MatchRequest(audience={"none_of": ["Ünknown" * 2_000]})
    with world.app.coordinator.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        MarketerServiceStub(channel).Match(request, metadata=bearer(world.deployment.key(Role.MARKETER)))
    status = status_pb2.Status.FromString(dict(caught.value.trailing_metadata())["grpc-status-details-bin"])
    info = error_details_pb2.ErrorInfo()
    status.details[0].Unpack(info)
    bad = error_details_pb2.BadRequest()
    status.details[1].Unpack(bad)
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert (info.reason, bad.field_violations[0].field) == ("UNKNOWN_CATEGORY", "audience.none_of[0]")


def test_credentials_are_stored_only_as_hashes(world):
    [code] = world.codes(1)
    [phone] = world.raw_phones(1)
    stored = b"".join(path.read_bytes() for path in world.deployment.coordinator.glob("coordinator.db*"))
    secrets = (
        code,
        phone.call.credential,
        world.deployment.key(Role.MARKETER),
        world.deployment.key(Role.OPERATOR),
    )
    assert b"payee-" in stored
    assert [secret for secret in secrets if secret.encode() in stored] == []
