"""Export and erasure."""

from dataclasses import asdict
from typing import Any

from horoball_sdk.phone import Phone
from horoball_sdk.store.preferences import BlockKind


def export(phone: Phone) -> dict[str, Any]:
    """Return all that the phone holds about the person, as values that JSON can carry."""
    store = phone.store
    store.expire(phone.clock.now())
    return {
        "consents": [asdict(receipt) for receipt in store.consents.receipts().values()],
        "adult": store.state.adult,
        "interests": [asdict(interest) for interest in phone.interests().listed()],
        "attributes": store.attributes.all(),
        "blocks": [{"kind": kind, "value": value} for kind in BlockKind for value in store.blocks.of(kind)],
        "offer_events": [
            {"campaign_id": campaign_id, "kind": kind.name.lower(), "at": at, "day": day.isoformat()}
            for campaign_id, kind, at, day in store.events.all()
        ],
        "actions": [{"id": id_, **asdict(action)} for id_, action in store.actions.all()],
        "experiments": [asdict(entry) for entry in store.entries.all()],
        "privacy": asdict(phone.ledger.spending(phone.clock.now())),
        "ledger": phone.ledger.entries(),
        "queued_reports": store.outbox.tasks(),
    }


def erase(phone: Phone) -> None:
    phone.store.database.hide_write_count()
    with phone.store.transaction():
        phone.store.erase()
        phone.ledger.hide_results_spend()
        phone.store.state.erasing = bool(phone.key_store.load())
    phone.store.database.scrub()
