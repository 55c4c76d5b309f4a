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
from horoball_console.access.sign_ins import SignIn

DOWN = "The coordinator is not answering"


def marketer() -> MarketerServiceStub:
    return MarketerServiceStub(_channel(g.sign_in.key))


def operator() -> OperatorServiceStub:
    return OperatorServiceStub(_channel(g.sign_in.key))


def identify(key: str) -> SignIn:
    """Ask whose key this is, or raise UnauthenticatedError."""
    if role_of(key) is Role.OPERATOR:
        asked = operator_pb2.OperatorServiceGetIdentityRequest()
        return SignIn(key, OperatorServiceStub(_channel(key)).GetIdentity(asked).identity)
    request = marketer_pb2.MarketerServiceGetIdentityRequest()
    return SignIn(key, MarketerServiceStub(_channel(key)).GetIdentity(request).identity)


@dataclass(frozen=True)
class _KeyedChannel:
    client: Client
    key: str

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return partial(self.client.unary_unary(*method, **coding), metadata=bearer(self.key))


def _channel(key: str) -> grpc.Channel:
    return cast(grpc.Channel, _KeyedChannel(current_app.extensions["coordinator"], key))
