"""The person's rights over the data on their phone: to export it, and to erase it."""

from dataclasses import asdict
from typing import Any

from horoball_sdk.phone import Phone
from horoball_sdk.store.preferences import BlockKind


def export(phone: Phone) -> dict[str, Any]:
    """Return all that the phone holds about the person, as values that JSON can carry."""
    store = phone.store
    actions = sorted([*phone.purchase_log().actions(), *store.actions.all()], key=lambda pair: pair[1].at)
    return {
        "consents": [asdict(receipt) for receipt in store.consents.receipts().values()],
        "adult": store.state.adult,
        "interests": [asdict(interest) for interest in phone.interests().listed(expired_too=True)],
        "attributes": store.attributes.all(),
        "blocks": [{"kind": kind, "value": value} for kind in BlockKind for value in store.blocks.of(kind)],
        "offer_events": [
            {"campaign_id": campaign_id, "kind": kind.name.lower(), "at": at, "day": day.isoformat()}
            for campaign_id, kind, at, day in store.events.all()
        ],
        "wallet": [
            {
                "campaign_id": id_,
                "sponsor": listing.sponsor,
                "ends_at": listing.ends_at,
                **asdict(listing.creative),
            }
            for id_, listing in store.wallet.all().items()
        ],
        "history_days": phone.history_days(),
        "withdrawn_notice": store.state.withdrawn_notice or None,
        "recording_since": store.state.recording_since or None,
        "actions": [{"id": id_, **asdict(action)} for id_, action in actions],
        "experiments": [asdict(entry) for entry in store.entries.all()],
        "privacy": asdict(phone.budget().spending()),
        "ledger": phone.ledger.entries(),
        "queued_reports": store.outbox.tasks(),
    }


def erase(phone: Phone) -> None:
    """Delete the person's data from the file, and leave the coordinator's part to the next sync.

    An erasure does not touch the key store, which may be locked.
    """
    store = phone.store
    store.database.undo_other_tasks_batch()
    store.database.refuse_inside_batch("erase")
    store.database.hide_write_count()
    with store.transaction():
        store.erase()
        phone.ledger.hide_results_spend()
        store.state.erasing = bool(store.state.credential_hash)
    phone.judges.forget()
    store.database.scrub()
