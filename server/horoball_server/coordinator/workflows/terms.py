"""Changing the terms on which a marketer advertises: its trust and its limits."""

from dataclasses import replace
from typing import Any, NamedTuple

from horoball.errors import RefusedError
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.store import campaigns, marketers
from horoball_server.coordinator.workflows import catalog, reviews
from horoball_server.coordinator.workflows.coordinator import Coordinator


class NewTerms(NamedTuple):
    """A marketer's terms after a change, and the waiting campaigns that the change approved or rejected."""

    marketer: Marketer
    reviewed: list[Campaign]


def change_terms(coordinator: Coordinator, holder: str, *, etag: str = "", **changes: Any) -> NewTerms:
    """Change these fields of a marketer's terms. Trusting a marketer also decides their waiting campaigns.

    An `etag` that is out of date refuses the change (AIP-154), unless it changes nothing, as when it is a retry.
    """
    with coordinator.store.exclusive("change terms") as transaction:
        old = marketers.get(transaction, holder)
        new = replace(old, **changes)
        if new == old:
            return NewTerms(old, [])
        if etag and etag != old.etag(campaigns.takedowns(transaction)[holder]):
            message = (
                f"Since you read the terms of {holder}, they were changed or one of its campaigns was taken down. "
                "Nothing was saved. Look at them again."
            )
            raise RefusedError("MARKETER_CHANGED", message, field="etag")
        marketers.save(transaction, new)
        is_newly_trusted = new.trusted and not old.trusted
        reviewed = reviews.approve_waiting(coordinator, transaction, holder) if is_newly_trusted else []
        catalog.note_change(coordinator, transaction)
        return NewTerms(new, reviewed)
