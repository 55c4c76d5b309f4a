"""Connecting a command to a deployment's coordinator, as a marketer or as the operator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import grpc
from google.protobuf.message import Message

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.deployment import Deployment
from horoball.errors import HoroballError, InvalidError, UnavailableError, joined
from horoball.v1.operator_pb2 import OperatorServiceGetIdentityRequest
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client, Endpoint, Page, pages
from horoball_marketer import MarketerClient
from horoball_server.runtime.launcher import started
from horoball_wording import refusals
from horoball_wording.money import Currency

PROBE_SECONDS = 5
"""How long a coordinator has to answer a health check before it counts as down."""
MODEL_SECONDS = 1_800
"""The deadline of a call that may have to download the sentence model and embed the largest taxonomy."""
MONEY_OPTIONS = {
    "price_minor": "--price",
    "budget_minor": "--budget",
    "credit_limit_minor": "--credit-limit",
    "carry_limit_minor": "--carry-limit",
    "least_price_minor": "The least price",
}
"""What the command line calls each field of money that a refusal may name."""


@contextmanager
def marketer(folder: Path, key_file: Path | None = None) -> Iterator[MarketerClient]:
    """Yield a marketer's client, with the key in `key_file` or else the deployment's own."""
    with _channel(Deployment(folder), Role.MARKETER, key_file, start=True) as channel:
        client = MarketerClient(channel)
        with _money_explained(lambda: marketer_currency(client)):
            yield client


@contextmanager
def operator(
    folder: Path, key_file: Path | None = None, *, start: bool = True
) -> Iterator[OperatorServiceStub]:
    """Yield a stub of the operator's service, with the key in `key_file` or else the deployment's own.

    A coordinator that is down is run for the length of the block, unless `start` is False. A trial's is
    always run in that way, since it is never served.
    """
    with _channel(Deployment(folder), Role.OPERATOR, key_file, start=start) as channel:
        stub = OperatorServiceStub(channel)
        with _money_explained(lambda: operator_currency(stub)):
            yield stub


@contextmanager
def coordinator(deployment: Deployment) -> Iterator[Endpoint]:
    """Yield the endpoint of a deployment's coordinator.

    If it is down and its folder is on this machine, it is run for the length of the block. Calls then do all that
    they do at a served one, but no phone reaches it and it runs no round.
    """
    endpoint = deployment.app().coordinator
    if not deployment.coordinator.is_dir() or answers(endpoint):
        yield endpoint
        return
    with started("coordinator", deployment.coordinator, "--idle", "--listen", "127.0.0.1:0") as server:
        yield replace(endpoint, address=f"127.0.0.1:{server.port}")


def all_pages(call: Callable[[Any], Page], request: Any, size: int = limits.MAX_PAGE_SIZE) -> Page:
    """Call a paged RPC to its end, and return one response that holds the items of every page."""
    whole, *later = pages(call, request, size)
    for response in later:
        cast(Message, whole).MergeFrom(cast(Message, response))
    whole.next_page_token = ""
    return whole


def marketer_currency(client: MarketerClient) -> Currency:
    """Ask the marketers' service for the deployment's currency."""
    return Currency.of(client.identity())


def operator_currency(stub: OperatorServiceStub) -> Currency:
    """Ask the operator's service for the deployment's currency."""
    return Currency.of(stub.GetIdentity(OperatorServiceGetIdentityRequest()).identity)


@contextmanager
def _money_explained(ask_currency: Callable[[], Currency]) -> Iterator[None]:
    """Reword a refusal about money, with its option's name, and each amount both as it is read and as it is typed."""
    try:
        yield
    except HoroballError as error:
        if not any(map(refusals.is_about_money, error.violations)):
            raise
        currency = ask_currency()
        raise joined([_with_money(violation, currency) for violation in error.violations]) from None


def _with_money(error: HoroballError, currency: Currency) -> HoroballError:
    if not refusals.is_about_money(error):
        return error
    label = MONEY_OPTIONS.get(error.field, "")
    message = refusals.in_plain_words(
        error, label, lambda minor: f"{currency.write(minor)} ({minor} minor units)"
    )
    return type(error)(error.reason, message, field=error.field)


@contextmanager
def _channel(
    deployment: Deployment, role: Role, key_file: Path | None, *, start: bool
) -> Iterator[grpc.Channel]:
    stated = deployment.app().coordinator
    key = _read_key(key_file, role) if key_file else deployment.key(role)
    start = start or deployment.is_trial
    if not (start or answers(stated)):
        message = f"The coordinator at {stated.address} is not answering. `horoball serve` starts it."
        raise UnavailableError("UNREACHABLE", message)
    with (
        coordinator(deployment) if start else nullcontext(stated) as endpoint,
        Client(endpoint, key) as client,
    ):
        yield client.channel


def _read_key(path: Path, role: Role) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        key = file.read(limits.MAX_NAME_CHARACTERS).strip()
    if role_of(key) is not role:
        raise InvalidError("BAD_API_KEY", f"{path} does not hold an API key of the role {role}.")
    return key


def answers(endpoint: Endpoint) -> bool:
    """Return True if a server is running at an endpoint."""
    try:
        with Client(endpoint, key="") as client:
            client.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=PROBE_SECONDS)
    except UnavailableError:
        return False
    return True
