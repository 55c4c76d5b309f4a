"""Calls to the coordinator, each with the key of whoever asked for the page. The console has no key of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import grpc
from flask import current_app, g

from horoball.credentials import Role, role_of
from horoball.v1 import operator_pb2
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client, bearer
from horoball_console.sign_ins import SignIn
from horoball_marketer import Identity, MarketerClient
from horoball_wording.money import Currency

DOWN = "Horoball's server is not answering"


def marketer() -> MarketerClient:
    """Return a marketer's client that sends the signed-in person's key."""
    return _marketer(g.sign_in.key)


def operator() -> OperatorServiceStub:
    """Return a stub of the operator's service that sends the signed-in person's key."""
    return OperatorServiceStub(_channel(g.sign_in.key))


def currency() -> Currency:
    """Return the deployment's currency, as the coordinator gave it for this request's sign-in."""
    return Currency.of(g.sign_in.identity)


def identify(key: str) -> SignIn:
    """Ask the coordinator whose API key this is. Raise UnauthenticatedError if it is not in force."""
    if role_of(key) is Role.OPERATOR:
        asked = operator_pb2.OperatorServiceGetIdentityRequest()
        return SignIn(
            key, Identity.from_message(OperatorServiceStub(_channel(key)).GetIdentity(asked).identity)
        )
    return SignIn(key, _marketer(key).identity())


def _marketer(key: str) -> MarketerClient:
    # A page says at once that the coordinator is down, and offers to try again.
    return MarketerClient(_channel(key), max_retries=0)


@dataclass(frozen=True)
class _KeyedChannel:
    """A view of the console's one gRPC connection that sends a given API key with every call."""

    client: Client
    key: str

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return partial(self.client.unary_unary(*method, **coding), metadata=bearer(self.key))


def _channel(key: str) -> grpc.Channel:
    return cast(grpc.Channel, _KeyedChannel(current_app.extensions["coordinator"], key))
