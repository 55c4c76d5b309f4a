"""Health checks, reflection and error details, which grpcurl and load balancers rely on, and stored credentials."""

from dataclasses import replace

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from horoball.credentials import Role
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.match_pb2 import MatchRequest
from horoball.wire.channel import bearer
from tests.operations.faults.relay import Relay

HEALTH = "/grpc.health.v1.Health/Check"
SERVING = health_pb2.HealthCheckResponse(status=health_pb2.HealthCheckResponse.SERVING)


def test_health_needs_no_credential(world):
    with world.app.coordinator.channel() as channel:
        stub = health_pb2_grpc.HealthStub(channel)
        check = health_pb2.HealthCheckRequest(service="horoball.v1.DeviceService")
        assert stub.Check(check) == SERVING
        assert next(stub.Watch(check)) == SERVING


def test_reflection_needs_a_credential_of_any_role(world):
    def ask(metadata, **request):
        with world.app.coordinator.channel() as channel:
            call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
            return next(call(iter([reflection_pb2.ServerReflectionRequest(**request)]), metadata=metadata))

    key = bearer(world.deployment.key(Role.MARKETER))
    listed = {service.name for service in ask(key, list_services="").list_services_response.service}
    assert {f"horoball.v1.{name}Service" for name in ("Device", "Marketer", "Operator")} <= listed
    found = ask(key, file_containing_symbol="horoball.v1.MarketerService").file_descriptor_response
    assert b"horoball/v1/marketer.proto" in found.file_descriptor_proto[0]
    with pytest.raises(grpc.RpcError) as caught:
        ask((), list_services="")
    assert caught.value.code() is grpc.StatusCode.UNAUTHENTICATED


def test_a_large_health_check_is_not_read(world):
    """Read through this link, the request would take far longer than its deadline."""
    endpoint = world.app.coordinator
    with (
        Relay(endpoint.address.rpartition(":")[2], bytes_per_second=100_000) as relay,
        replace(endpoint, address=relay.address).channel() as channel,
    ):
        assert channel.unary_unary(HEALTH)(bytes(20 * 10**6), timeout=60) == SERVING.SerializeToString()


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_is_refused(world, compression):
    key = bearer(world.deployment.key(Role.MARKETER))
    request = MatchRequest(audience={"none_of": ["Tea"] * 100})
    with world.app.coordinator.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        MarketerServiceStub(channel).Match(request, metadata=key, compression=compression)
    assert caught.value.code() is grpc.StatusCode.UNIMPLEMENTED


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
