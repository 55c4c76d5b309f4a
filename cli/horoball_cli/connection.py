"""Reaching a deployment's coordinator from the command line."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import grpc

from horoball import limits
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import UnavailableError
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball_server.runtime.launcher import started

PROBE_SECONDS = 5
MODEL_SECONDS = 1_800
"""For a call that may have to download the sentence model, and embed the largest taxonomy."""


class _Paged(Protocol):
    next_page_token: str


Page = TypeVar("Page", bound=_Paged)


@contextmanager
def marketer(folder: Path) -> Iterator[MarketerServiceStub]:
    with _channel(Deployment(folder), Role.MARKETER, start=True) as channel:
        yield MarketerServiceStub(channel)


@contextmanager
def operator(folder: Path, *, start: bool = True) -> Iterator[OperatorServiceStub]:
    with _channel(Deployment(folder), Role.OPERATOR, start=start) as channel:
        yield OperatorServiceStub(channel)


def pages(call: Callable[[Any], Page], request: Any, size: int = limits.MAX_PAGE_SIZE) -> Iterator[Page]:
    """Yield every response of a paged RPC."""
    request.page_size = size
    while True:
        yield (response := call(request))
        if not (token := response.next_page_token):
            return
        request.page_token = token


@contextmanager
def _channel(deployment: Deployment, role: Role, *, start: bool) -> Iterator[grpc.Channel]:
    """If the coordinator is down and its folder is here, `start` runs it for the call, with no rounds."""
    endpoint, key = deployment.app().coordinator, deployment.key(role)
    with ExitStack() as stack:
        client = stack.enter_context(Client(endpoint, key))
        if not start and not _answers(client):
            message = f"The coordinator at {endpoint.address} is not answering. `horoball serve` starts it."
            raise UnavailableError("UNREACHABLE", message)
        if start and deployment.coordinator.is_dir() and not _answers(client):
            options = ("--idle", "--listen", "127.0.0.1:0")
            server = stack.enter_context(started("coordinator", deployment.coordinator, *options))
            client = stack.enter_context(Client(replace(endpoint, address=f"127.0.0.1:{server.port}"), key))
        yield client.channel


def _answers(client: Client) -> bool:
    try:
        client.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=PROBE_SECONDS)
    except UnavailableError:
        return False
    return True
