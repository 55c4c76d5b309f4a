"""Health checks and reflection, which load balancers and grpcurl rely on.

gRPC has one limit on a message's size for a whole server, and that must let a report through. So, as at the gate, no
stranger's message is read: a health check is answered without its request, and reflection needs a credential.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from horoball.errors import HoroballError
from horoball.wire.errors import error_to_status
from horoball_server.runtime.gate import Gate, Service

Context = grpc.aio.ServicerContext[Any, Any]


async def add_to(server: grpc.aio.Server, gate: Gate, services: Sequence[Service]) -> Any:
    """Give a server health checks and reflection. Return the servicer that must be told when the server stops."""
    checks = health.aio.HealthServicer()
    await checks.set(health.OVERALL_HEALTH, health_pb2.HealthCheckResponse.SERVING)
    server.add_generic_rpc_handlers([_health_handler(checks)])
    names = [service.descriptor.full_name for service in services]
    reflector = _GuardedReflection(gate, [*names, health.SERVICE_NAME, reflection.SERVICE_NAME])
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(reflector, server)
    return checks


def _health_handler(checks: Any) -> grpc.GenericRpcHandler:
    """Return a handler that gives the whole server's health, whichever of its services a request names."""
    overall = health_pb2.HealthCheckRequest()
    write = health_pb2.HealthCheckResponse.SerializeToString

    async def check(_: object, context: Context) -> Any:
        return await checks.Check(overall, context)

    async def watch(_: object, context: Context) -> None:
        await checks.Watch(overall, context)

    methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        "Check": grpc.stream_unary_rpc_method_handler(check, response_serializer=write),
        "Watch": grpc.stream_stream_rpc_method_handler(watch, response_serializer=write),
    }
    return grpc.method_handlers_generic_handler(health.SERVICE_NAME, methods)


class _GuardedReflection:
    """Reflection for whoever has a credential of any role."""

    def __init__(self, gate: Gate, names: Sequence[str]) -> None:
        self._gate = gate
        self._servicer = reflection.aio.ReflectionServicer(names)

    async def ServerReflectionInfo(
        self, requests: AsyncIterator[Any], context: Context
    ) -> AsyncIterator[Any]:
        headers: dict[str, Any] = dict(tuple(context.invocation_metadata() or ()))
        try:
            await self._gate.identify(headers.get("authorization"))
        except HoroballError as error:
            await context.abort(*error_to_status(error))
        async for response in self._servicer.ServerReflectionInfo(requests, context):
            yield response
