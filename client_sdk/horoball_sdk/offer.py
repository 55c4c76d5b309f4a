"""An offer, as the host app sees it."""

from dataclasses import dataclass, field

from horoball.catalog import Listing


@dataclass(frozen=True)
class Topic:
    category_id: str
    name: str


@dataclass(frozen=True)
class Offer:
    """All of its text is plain text."""

    id: int
    sponsor: str
    title: str
    body: str
    reasons: tuple[str, ...] = field(repr=False)
    """Why the phone chose it, in words for the person."""
    topics: tuple[Topic, ...] = field(repr=False)
    """What the person could block so as to see no more like it."""
    accepted: bool
    _listing: Listing = field(repr=False, compare=False)


@dataclass(frozen=True)
class Acceptance:
    """Show `notice` before the link is opened or the code is used."""

    notice: str
    link: str
    coupon_code: str
