"""Changes to marketers' accounts: sponsors' names, the least price, and their saved audiences."""

from collections.abc import Callable

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, InvalidError, NotFoundError, RefusedError
from horoball.text import check_stored_text, check_text
from horoball_server.coordinator.rules.marketers import SavedAudience
from horoball_server.coordinator.store import marketers
from horoball_server.coordinator.workflows.coordinator import Coordinator


def assign_sponsor(coordinator: Coordinator, name: str, holder: str) -> None:
    """Give a sponsor's name to a marketer, whatever it looks like, or to nobody if `holder` is empty."""
    with coordinator.store.exclusive("assign sponsor") as transaction:
        if holder:
            marketers.get(transaction, holder)
            check_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
        else:
            check_stored_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
        marketers.save_sponsor(transaction, name, holder)


def set_least_price(coordinator: Coordinator, amount_minor: int) -> None:
    """Set the least price for an acceptance. It holds for new campaigns, and for those that are made larger."""
    if not 0 < amount_minor <= limits.MAX_MONEY_MINOR:
        message = f"least_price_minor must be between 1 and {limits.MAX_MONEY_MINOR:,}."
        raise InvalidError("BAD_PRICE", message, field="least_price_minor")
    with coordinator.store.exclusive("set least price") as transaction:
        marketers.save_least_price(transaction, amount_minor)


def save_audience(coordinator: Coordinator, holder: str, draft: SavedAudience) -> SavedAudience:
    """Save a marketer's audience, or return the same one if it is already saved under its title."""
    with coordinator.store.exclusive("save audience") as transaction:
        for earlier in marketers.audiences_of(transaction, holder, title=draft.title):
            if (earlier.audience, earlier.size) != (draft.audience, draft.size):
                raise _title_taken(draft.title)
            return earlier
        if marketers.count_audiences(transaction, holder) >= limits.MAX_SAVED_AUDIENCES:
            message = (
                f"You have {limits.MAX_SAVED_AUDIENCES:,} saved audiences, which is the limit. Delete one."
            )
            raise ExhaustedError("TOO_MANY_SAVED_AUDIENCES", message)
        return marketers.add_audience(transaction, holder, draft)


def edit_audience(
    coordinator: Coordinator,
    holder: str,
    saved_id: int,
    change: Callable[[SavedAudience], SavedAudience],
    *,
    etag: str,
) -> SavedAudience:
    """Change a marketer's saved audience. An etag that is out of date refuses that, unless it changes nothing."""
    with coordinator.store.exclusive("edit audience") as transaction:
        found = marketers.audiences_of(transaction, holder, id=saved_id)
        if not found:
            raise _unknown_audience(saved_id)
        [old] = found
        new = change(old)
        if etag and old.etag not in (etag, new.etag):
            message = f"The audience {old.title!r} has been edited since you read it."
            raise RefusedError("SAVED_AUDIENCE_CHANGED", message, field="etag")
        if new.title != old.title and marketers.audiences_of(transaction, holder, title=new.title):
            raise _title_taken(new.title)
        marketers.save_audience(transaction, new)
        return new


def delete_audience(coordinator: Coordinator, holder: str, saved_id: int) -> None:
    """Delete one of a marketer's saved audiences."""
    with coordinator.store.exclusive("delete audience") as transaction:
        if not marketers.delete_audience(transaction, holder, saved_id):
            raise _unknown_audience(saved_id)


def _title_taken(title: str) -> ConflictError:
    return ConflictError("TITLE_TAKEN", f"You have another audience called {title!r}.", field="title")


def _unknown_audience(saved_id: int) -> NotFoundError:
    return NotFoundError("UNKNOWN_SAVED_AUDIENCE", f"You have no savedAudiences/{saved_id}.", field="name")
