"""Reaching a deployment's coordinator from the command line."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import grpc

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.deployment import Deployment
from horoball.errors import InvalidError, UnavailableError
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client
from horoball.wire.paging import pages as pages
from horoball_server.runtime.launcher import started

PROBE_SECONDS = 5
MODEL_SECONDS = 1_800
"""For a call that may have to download the sentence model, and embed the largest taxonomy."""


@contextmanager
def marketer(folder: Path, key_file: Path | None = None) -> Iterator[MarketerServiceStub]:
    with _channel(Deployment(folder), Role.MARKETER, key_file, start=True) as channel:
        yield MarketerServiceStub(channel)


@contextmanager
def operator(
    folder: Path, key_file: Path | None = None, *, start: bool = True
) -> Iterator[OperatorServiceStub]:
    with _channel(Deployment(folder), Role.OPERATOR, key_file, start=start) as channel:
        yield OperatorServiceStub(channel)


@contextmanager
def _channel(
    deployment: Deployment, role: Role, key_file: Path | None, *, start: bool
) -> Iterator[grpc.Channel]:
    """If the coordinator is down and its folder is here, `start` runs it for the call, with no rounds."""
    endpoint, key = (
        deployment.app().coordinator,
        _read_key(key_file, role) if key_file else deployment.key(role),
    )
    with ExitStack() as stack:
        client = stack.enter_context(Client(endpoint, key))
        if not start and not answers(client):
            message = f"The coordinator at {endpoint.address} is not answering. `horoball serve` starts it."
            raise UnavailableError("UNREACHABLE", message)
        if start and deployment.coordinator.is_dir() and not answers(client):
            options = ("--idle", "--listen", "127.0.0.1:0")
            server = stack.enter_context(started("coordinator", deployment.coordinator, *options))
            client = stack.enter_context(Client(replace(endpoint, address=f"127.0.0.1:{server.port}"), key))
        yield client.channel


def _read_key(path: Path, role: Role) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        key = file.read(limits.MAX_NAME_CHARACTERS).strip()
    if role_of(key) is not role:
        raise InvalidError("BAD_API_KEY", f"{path} does not hold an API key of the role {role}.")
    return key


def answers(client: Client) -> bool:
    try:
        client.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=PROBE_SECONDS)
    except UnavailableError:
        return False
    return True
