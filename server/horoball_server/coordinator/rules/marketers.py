"""A marketer's account, and what it allows them: credit, sponsors' names, and room for campaigns."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass

from horoball import limits
from horoball.confusables import look_alike
from horoball.errors import ConflictError, ExhaustedError, InvalidError, RefusedError
from horoball.offers.audience import Audience
from horoball.text import check_text

DEFAULT_CARRY_LIMIT_MINOR = 500_000
"""The most that is carried for a marketer unless the operator sets another limit."""
CARRIED_ACCEPTANCES = 500
"""How many acceptances at the highest price that counts in ranking fit within a marketer's carry limit.

It is more than one campaign's noise can hide, so no price buys rank with acceptances that escape the account.
"""
OPEN_PART = 0.75
"""The part of the platform's room for campaigns that is open to all. The rest is kept for marketers who use little."""
ROOM_RATIO = 2
"""How many times the open room that is still free one marketer can hold. So each leaves a part of it for the next."""
LITTLE_BYTES = 8 * 2**10
"""The room in the catalog that a marketer can have even once it is crowded."""
FEW_CAMPAIGNS = 20
"""The number of unsettled campaigns that a marketer can have even once the platform is crowded."""


@dataclass(frozen=True)
class Marketer:
    """The terms on which the operator lets one marketer advertise."""

    holder: str
    """The marketer's name, as its API keys carry it."""
    trusted: bool = False
    """True if the marketer's campaigns run without waiting for review."""
    credit_limit_minor: int | None = None
    carry_limit_minor: int | None = None
    """The operator's own choice of the most that is carried for a marketer, if there is one."""

    def __post_init__(self) -> None:
        if not 0 <= (self.credit_limit_minor or 0) <= limits.MAX_MONEY_MINOR:
            message = f"credit_limit_minor must be between 0 and {limits.MAX_MONEY_MINOR:,}."
            raise InvalidError("BAD_CREDIT_LIMIT", message, field="credit_limit_minor")
        if not CARRIED_ACCEPTANCES <= self.most_carried_minor <= limits.MAX_MONEY_MINOR:
            message = (
                f"carry_limit_minor must be between {CARRIED_ACCEPTANCES:,} and {limits.MAX_MONEY_MINOR:,}."
            )
            raise InvalidError("BAD_CARRY_LIMIT", message, field="carry_limit_minor")

    @property
    def most_carried_minor(self) -> int:
        """The most that is carried for a marketer without being billed, on either side of zero."""
        return DEFAULT_CARRY_LIMIT_MINOR if self.carry_limit_minor is None else self.carry_limit_minor

    @property
    def ranking_price_limit_minor(self) -> int:
        """The highest price that counts when phones rank a marketer's offers."""
        return self.most_carried_minor // CARRIED_ACCEPTANCES

    def etag(self, takedowns: int) -> str:
        """Return a digest of a marketer's terms and its number of takedowns.

        A takedown ends trust. It counts even if that puts the terms back as they were, so that no earlier form fits.
        """
        return hashlib.sha256(repr((astuple(self), takedowns)).encode()).hexdigest()[:32]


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

    @property
    def etag(self) -> str:
        """A digest of all that a marketer can change in a saved audience."""
        conditions = vars(self.audience) | {"attributes": sorted(self.audience.attributes.items())}
        return hashlib.sha256(repr((self.title, conditions, self.size)).encode()).hexdigest()[:32]


def check_credit(limit_minor: int, *, used_minor: int, more_minor: int) -> None:
    """Refuse more budget than a marketer's credit limit leaves."""
    if used_minor + more_minor > limit_minor:
        message = (
            f"This needs {more_minor:,} minor units of credit, and {max(limit_minor - used_minor, 0):,} of "
            f"your {limit_minor:,} are left. Lower a budget, pay an invoice, or ask the operator for a "
            "higher limit."
        )
        raise RefusedError("CREDIT_LIMIT", message, field="budget_minor")


def check_price(price_minor: int, least_minor: int) -> None:
    """Refuse a price for an acceptance that is below the operator's least price."""
    if price_minor < least_minor:
        raise RefusedError(
            "PRICE_TOO_LOW", f"price_minor must be at least {least_minor:,}.", field="price_minor"
        )


def check_new_holder(holder: str, others: Iterable[str]) -> None:
    """Refuse a new marketer whose name looks like another's. It is likely a slip, and would split one account."""
    for other in others:
        if look_alike(holder, other):
            message = (
                f"There is already a marketer called {other!r}. Give that one another key, or choose a name "
                "that does not look like it."
            )
            raise ConflictError("HOLDER_LOOKS_TAKEN", message, field="holder")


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
    elif own >= max(_fair_room(everyones, limits.MAX_CAMPAIGNS), FEW_CAMPAIGNS):
        held = f"The platform is crowded, and you have {own:,} unsettled campaigns"
    else:
        return
    raise ExhaustedError("TOO_MANY_CAMPAIGNS", f"{held}, which is the limit.")


def check_catalog_share(needed_bytes: int, *, taken_bytes: int) -> None:
    """Refuse a campaign that does not fit its marketer's share of the catalog, beside their other campaigns."""
    share = limits.MAX_CATALOG_BYTES_PER_MARKETER
    if taken_bytes + needed_bytes > share:
        message = (
            f"This campaign takes {needed_bytes:,} bytes of the catalog that every phone downloads. "
            f"{max(share - taken_bytes, 0):,} of your share of {share:,} are free. Name fewer, broader "
            "categories, or end another campaign."
        )
        raise ExhaustedError("CATALOG_SHARE_FULL", message, field="audience")


def check_catalog_size(size_bytes: int, *, own_bytes: int) -> None:
    """Refuse a change that would take the catalog to this size, of which `own_bytes` would be its marketer's."""
    most_own_bytes = max(_fair_room(size_bytes, limits.MAX_CATALOG_BYTES), LITTLE_BYTES)
    if size_bytes > limits.MAX_CATALOG_BYTES or own_bytes > most_own_bytes:
        message = (
            f"The catalog that every phone downloads is too full while this campaign runs: it would have "
            f"{size_bytes:,} bytes, and {own_bytes:,} would be yours. Name fewer, broader categories, or wait until "
            "other campaigns have ended."
        )
        raise ExhaustedError("CATALOG_FULL", message, field="audience")


def _fair_room(taken: int, limit: int) -> float:
    """Return the most of a room that one marketer can hold, when all of them together have `taken` this much.

    This is Choudhury and Hahne's (1998) dynamic threshold for a shared buffer.
    """
    return ROOM_RATIO * (OPEN_PART * limit - taken)
