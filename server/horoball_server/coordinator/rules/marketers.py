"""A marketer's account, and what it allows them: credit, sponsors' names, and room for campaigns."""

from collections.abc import Mapping
from dataclasses import dataclass

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, InvalidError, RefusedError
from horoball.offers.audience import Audience
from horoball.text import check_text
from horoball_server.coordinator.rules.confusables import look_alike


@dataclass(frozen=True)
class Marketer:
    """The terms on which the operator lets one marketer advertise."""

    holder: str
    """The marketer's name, as its API keys carry it."""
    trusted: bool = False
    """True if the marketer's campaigns run without waiting for review."""
    credit_limit_minor: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.credit_limit_minor or 0) <= limits.MAX_MONEY_MINOR:
            message = f"credit_limit_minor must be between 0 and {limits.MAX_MONEY_MINOR:,}."
            raise InvalidError("BAD_CREDIT_LIMIT", message, field="credit_limit_minor")


@dataclass(frozen=True, kw_only=True)
class SavedAudience:
    """An audience that a marketer keeps under a title for later campaigns. Its categories are named by id."""

    id: int = 0
    title: str
    audience: Audience
    size: int
    created_at: int

    def __post_init__(self) -> None:
        check_text(self.title, field="title", limit=limits.MAX_TITLE_CHARACTERS)
        if not 0 <= self.size <= limits.MAX_AUDIENCE_SIZE:
            message = f"size must be between 0 and {limits.MAX_AUDIENCE_SIZE:,}."
            raise InvalidError("BAD_SIZE", message, field="size")


def check_credit(limit_minor: int, *, used_minor: int, more_minor: int) -> None:
    """Refuse more budget than a marketer's credit limit leaves."""
    if used_minor + more_minor > limit_minor:
        message = (
            f"This needs {more_minor:,} minor units of credit, and {max(limit_minor - used_minor, 0):,} of your "
            f"{limit_minor:,} are left. Lower a budget, pay an invoice, or ask the operator for a higher limit."
        )
        raise RefusedError("CREDIT_LIMIT", message, field="budget_minor")


def check_price(price_minor: int, least_minor: int) -> None:
    """Refuse a price for an acceptance that is below the operator's least price."""
    if price_minor < least_minor:
        raise RefusedError(
            "PRICE_TOO_LOW", f"price_minor must be at least {least_minor:,}.", field="price_minor"
        )


def check_new_sponsor(name: str, marketer: str, owners: Mapping[str, str]) -> None:
    """Refuse a marketer a new sponsor's name that looks like another marketer's. `owners` has each name's owner."""
    check_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
    others = [other for other, owner in owners.items() if owner != marketer]
    if any(look_alike(name, other) for other in others):
        message = (
            f"The sponsor {name!r} is another marketer's name, or looks like one. The operator can assign it."
        )
        raise ConflictError("SPONSOR_TAKEN", message, field="sponsor")
    if len(owners) - len(others) >= limits.MAX_SPONSORS_PER_MARKETER:
        message = (
            f"A marketer can hold {limits.MAX_SPONSORS_PER_MARKETER:,} names. The operator can free some."
        )
        raise ExhaustedError("TOO_MANY_SPONSORS", message, field="sponsor")


def check_campaign_count(marketer: Marketer, *, unapproved: int, own: int, everyones: int) -> None:
    """Refuse one more campaign if a marketer, or the platform, has the most unsettled ones that it may."""
    if not marketer.trusted and unapproved >= limits.MAX_UNAPPROVED_CAMPAIGNS:
        held = f"You have {limits.MAX_UNAPPROVED_CAMPAIGNS:,} campaigns that have yet to be approved"
    elif own >= limits.MAX_CAMPAIGNS_PER_MARKETER:
        held = f"You have {limits.MAX_CAMPAIGNS_PER_MARKETER:,} unsettled campaigns"
    elif everyones >= limits.MAX_CAMPAIGNS:
        held = f"The platform has {limits.MAX_CAMPAIGNS:,} unsettled campaigns"
    else:
        return
    raise ExhaustedError("TOO_MANY_CAMPAIGNS", f"{held}, which is the limit.")


def check_catalog_share(needed_bytes: int, *, taken_bytes: int) -> None:
    """Refuse a campaign that does not fit its marketer's share of the catalog, beside their other campaigns."""
    share = limits.MAX_CATALOG_BYTES_PER_MARKETER
    if taken_bytes + needed_bytes > share:
        message = (
            f"This campaign takes {needed_bytes:,} bytes of the catalog that every phone downloads. "
            f"{max(share - taken_bytes, 0):,} of your share of {share:,} are free. Name fewer, broader categories, "
            "or end another campaign."
        )
        raise ExhaustedError("CATALOG_SHARE_FULL", message, field="audience")


def check_catalog_size(size_bytes: int) -> None:
    """Refuse a change that would take the whole catalog to a size past its limit."""
    if size_bytes > limits.MAX_CATALOG_BYTES:
        message = (
            f"The catalog that every phone downloads would pass {limits.MAX_CATALOG_BYTES:,} bytes. Name fewer, "
            "broader categories, or wait until other campaigns have ended."
        )
        raise ExhaustedError("CATALOG_FULL", message, field="audience")
