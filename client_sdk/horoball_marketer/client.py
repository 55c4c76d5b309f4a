"""Connecting to a deployment as a marketer."""

import os
from pathlib import Path
from typing import Self

import grpc

from horoball import limits
from horoball.clock import Clock, SystemClock
from horoball.credentials import Role, role_of
from horoball.deployment import Deployment
from horoball.errors import InvalidError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import match_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.channel import DEFAULT_TIMEOUT_SECONDS, Client
from horoball_marketer.accounts import Identity, Invoice
from horoball_marketer.audience import Audience
from horoball_marketer.matching import AttributeEntry, Match, Segment, SyntheticPerson
from horoball_marketer.messages import build
from horoball_marketer.paging import Page, SegmentPage
from horoball_marketer.pictures import Pictures
from horoball_marketer.retries import DEFAULT_RETRIES, RetryingChannel
from horoball_marketer.services import Campaigns, Categories, Drafts, SavedAudiences


class MarketerClient:
    """All that a marketer can ask of a deployment. `connect` makes one, and any thread may use it.

    A call that fails raises a `HoroballError`, whose `reason` is stable. A call that got no answer, or was asked to
    wait a little, is first tried again. That never launches a campaign twice.

    Args:
        channel: The `channel` of a `horoball.wire.channel.Client` that has a marketer's key.
        max_retries: How many times a call is tried again.
        clock: What waits between attempts.

    Attributes:
        categories: The calls that search and browse the taxonomy.
        audiences: The calls that keep audiences for later.
        drafts: The calls that keep campaigns for later, and launch them.
        pictures: The calls that upload and fetch the pictures of creatives.
        campaigns: The calls that launch, edit and stop campaigns, and read their results.
    """

    def __init__(
        self, channel: grpc.Channel, *, max_retries: int = DEFAULT_RETRIES, clock: Clock = SystemClock()
    ) -> None:
        self._channel = channel
        self._stub = MarketerServiceStub(RetryingChannel(channel, max_retries, clock).channel)
        self.categories = Categories(self._stub)
        self.audiences = SavedAudiences(self._stub)
        self.drafts = Drafts(self._stub)
        self.pictures = Pictures(self._stub)
        self.campaigns = Campaigns(self._stub)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. A `with` block does so at its end."""
        self._channel.close()

    def match(self, audience: Audience, *, size: int = 0, people: int = 5, with_disc: bool = False) -> Match:
        """Size and describe an audience. The answer comes from synthetic people, so it costs no privacy.

        Args:
            audience: The audience.
            size: Narrow or expand it to this many people. Zero means the audience as stated.
            people: How many of its synthetic people to return, from 1 to 1,000.
            with_disc: True to return the points of its picture in the Poincare disc too.

        Raises:
            InvalidError: If the audience names what is unknown, ambiguous or sensitive, or nobody could be in it.
        """
        request = build(
            match_pb2.MatchRequest, audience=audience, size=size, page_size=people, with_disc=with_disc
        )
        return Match.from_message(self._stub.Match(request))

    def synthetic_people(self, audience: Audience, *, size: int = 0) -> Page[SyntheticPerson]:
        """List all of an audience's synthetic people, highest score first. None is a real person.

        Args:
            audience: The audience.
            size: Narrow or expand it to this many real people. Zero means the audience as stated.
        """
        request = build(match_pb2.MatchRequest, audience=audience, size=size, page_size=limits.MAX_PAGE_SIZE)
        return Page(self._stub.Match, request, "synthetic_people", SyntheticPerson)

    def segments(self) -> SegmentPage:
        """List the segments that phones have confirmed, by number."""
        return SegmentPage(self._stub.ListSegments, match_pb2.ListSegmentsRequest(), "segments", Segment)

    def attributes(self, query: str = "") -> Page[AttributeEntry]:
        """List the attributes that audiences may filter on.

        Args:
            query: If given, only those whose name or values hold this text are listed.
        """
        request = build(match_pb2.ListAttributesRequest, query=query, page_size=limits.MAX_PAGE_SIZE)
        return Page(self._stub.ListAttributes, request, "attributes", AttributeEntry)

    def identity(self) -> Identity:
        """Return whose key this is, with its terms, its credit and the deployment's currency."""
        return Identity.from_message(self._stub.GetIdentity(pb.MarketerServiceGetIdentityRequest()).identity)

    def invoices(self) -> Page[Invoice]:
        """List your invoices, newest first."""
        request = pb.MarketerServiceListInvoicesRequest(page_size=limits.MAX_PAGE_SIZE)
        return Page(self._stub.ListInvoices, request, "invoices", Invoice)


def connect(
    folder: Path | str | None = None,
    *,
    key: str | None = None,
    max_retries: int = DEFAULT_RETRIES,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
) -> MarketerClient:
    """Return a client for the deployment whose `app.json` and `marketer.key` are in a folder.

    Nothing is sent until the first call.

    Args:
        folder: The folder. By default it is the one in HOROBALL_DEPLOYMENT, or else the current one.
        key: The text of your API key, if you keep it elsewhere than in `marketer.key`.
        max_retries: How many times a call is tried again. Zero turns that off.
        timeout_seconds: How long each attempt may take.

    Raises:
        NotFoundError: If the folder lacks a file.
        InvalidError: `BAD_API_KEY`, if the key is not a marketer's.
    """
    deployment = Deployment(Path(folder or os.environ.get("HOROBALL_DEPLOYMENT", ".")))
    endpoint = deployment.app().coordinator
    key = deployment.key(Role.MARKETER) if key is None else key.strip()
    if role_of(key) is not Role.MARKETER:
        raise InvalidError("BAD_API_KEY", "The key is not a marketer's API key.", field="key")
    connection = Client(endpoint, key, timeout_seconds=timeout_seconds)
    return MarketerClient(connection.channel, max_retries=max_retries)
