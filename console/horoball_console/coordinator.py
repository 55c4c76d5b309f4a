"""Calls to the coordinator, each with the key of whoever asked for the page. The console has no key of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import grpc
from flask import current_app, g

from horoball.credentials import Role, role_of
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.channel import Client, bearer
from horoball_console.sign_ins import SignIn
from horoball_wording.money import Currency

DOWN = "The coordinator is not answering"


def marketer() -> MarketerServiceStub:
    """Return a stub of the marketers' service that sends the signed-in person's key."""
    return MarketerServiceStub(_channel(g.sign_in.key))


def operator() -> OperatorServiceStub:
    """Return a stub of the operator's service that sends the signed-in person's key."""
    return OperatorServiceStub(_channel(g.sign_in.key))


def currency() -> Currency:
    """Return the deployment's currency, as the coordinator gave it for this request's sign-in."""
    return Currency(g.sign_in.identity.currency)


def identify(key: str) -> SignIn:
    """Ask the coordinator whose API key this is. Raise UnauthenticatedError if it is not in force."""
    if role_of(key) is Role.OPERATOR:
        asked = operator_pb2.OperatorServiceGetIdentityRequest()
        return SignIn(key, OperatorServiceStub(_channel(key)).GetIdentity(asked).identity)
    request = marketer_pb2.MarketerServiceGetIdentityRequest()
    return SignIn(key, MarketerServiceStub(_channel(key)).GetIdentity(request).identity)


@dataclass(frozen=True)
class _KeyedChannel:
    """A view of the console's one gRPC connection that sends a given API key with every call."""

    client: Client
    key: str

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return partial(self.client.unary_unary(*method, **coding), metadata=bearer(self.key))


def _channel(key: str) -> grpc.Channel:
    return cast(grpc.Channel, _KeyedChannel(current_app.extensions["coordinator"], key))
