"""Recording what the person does: purchases, and events that the app names. Both run inside a transaction."""

from collections.abc import Sequence

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.goals import Action, check_event_name, is_sensitive_event
from horoball_sdk.phone import Phone
from horoball_sdk.store.actions import KEPT_SECONDS

PURCHASE = "purchase"
"""The source of the interest that a purchase adds."""


def record_purchase(
    phone: Phone, categories: Sequence[str], *, amount_minor: int, id_: str, at: float | None
) -> bool:
    if not 0 < len(categories) <= limits.MAX_PURCHASE_CATEGORIES:
        message = f"A purchase needs 1 to {limits.MAX_PURCHASE_CATEGORIES} categories."
        raise InvalidError("BAD_PURCHASE", message, field="categories")
    if not (isinstance(amount_minor, int) and 0 <= amount_minor <= limits.MAX_MONEY_MINOR):
        message = (
            f"amount_minor must be a whole number from 0 to {limits.MAX_MONEY_MINOR:,}, not {amount_minor}."
        )
        raise InvalidError("BAD_AMOUNT", message, field="amount_minor")
    interests, (at, kept_until) = phone.interests(), _moments(phone, at)
    action = Action(at, "", tuple(interests.stored_form(text)[0] for text in categories), amount_minor)
    countable = all(map(interests.is_usable, categories))
    if is_new := phone.store.actions.add(id_, action, countable=countable, kept_until=kept_until):
        interests.record(categories, liked=True, source=PURCHASE, expires_at=kept_until, at=at)
    return is_new


def record_event(phone: Phone, name: str, *, id_: str, at: float | None) -> bool:
    check_event_name(name, field="name")
    countable = (schema := phone.schema()) is not None and not is_sensitive_event(name, schema)
    at, kept_until = _moments(phone, at)
    return phone.store.actions.add(id_, Action(at, name), countable=countable, kept_until=kept_until)


def _moments(phone: Phone, at: float | None) -> tuple[float, float]:
    """Return when it happened, and when it expires. A coordinator's clock that is behind does not hasten that."""
    time = phone.time()
    if at is None:
        return time.best, time.latest + KEPT_SECONDS
    if at > time.latest + limits.CLOCK_SKEW_SECONDS:
        raise InvalidError("BAD_TIME", f"at must be a past moment in Unix seconds, not {at}.", field="at")
    return at, at + KEPT_SECONDS
