"""Keeping a marketer's drafts. Launching one is `campaigns.launch`, with the draft's name as the request id."""

from horoball.errors import NotFoundError, RefusedError
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.drafts import Draft, check_room, check_unchanged, name_of
from horoball_server.coordinator.store import campaigns, drafts
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.coordinator import Coordinator


def get(connection: Connection, holder: str, draft_id: int) -> Draft:
    """Return a marketer's draft. Another marketer's is simply not found."""
    draft = drafts.find(connection, holder, draft_id)
    if draft is None:
        raise _unknown(draft_id)
    return draft


def launched_as(connection: Connection, holder: str, draft_id: int, *, etag: str = "") -> Campaign | None:
    """Return the campaign that a draft became, if it did. With an etag, refuse if another version was launched."""
    found = campaigns.requested(connection, holder, name_of(draft_id))
    if found is None:
        return None
    campaign, launched_etag = found
    if etag and etag.encode() != launched_etag:
        raise _already_launched(campaign)
    return campaign


def waiting_ids(connection: Connection, holder: str) -> list[int]:
    """Return the ids of a marketer's drafts, the last to be changed first.

    A crash, a restore or a save during its launch can leave a draft stored after that launch. It is left out.
    """
    stored = drafts.ids_of(connection, holder)
    launched = campaigns.used_request_ids(connection, holder, list(map(name_of, stored)))
    return [draft_id for draft_id in stored if name_of(draft_id) not in launched]


def save(coordinator: Coordinator, draft: Draft, *, etag: str) -> Draft:
    """Keep a draft in place of the one that has this etag. Saving what is already kept changes nothing."""
    with coordinator.store.exclusive("save draft") as transaction:
        if campaign := launched_as(transaction, draft.marketer, draft.id):
            raise _already_launched(campaign)
        old = drafts.find(transaction, draft.marketer, draft.id)
        if old and old.content == draft.content:
            return old
        check_unchanged(old, etag)
        if old is None:
            waiting = waiting_ids(transaction, draft.marketer)
            check_room(len(waiting))
            drafts.keep_only(transaction, draft.marketer, waiting)
        drafts.save(transaction, draft)
        return draft


def delete(coordinator: Coordinator, holder: str, draft_id: int) -> None:
    """Delete one of a marketer's drafts."""
    with coordinator.store.exclusive("delete draft") as transaction:
        if not drafts.delete(transaction, holder, draft_id):
            raise _unknown(draft_id)


def retire(coordinator: Coordinator, draft: Draft) -> None:
    """Delete a draft that has been carried out, unless it has been saved with other content meanwhile."""
    with coordinator.store.exclusive("retire draft") as transaction:
        if drafts.find(transaction, draft.marketer, draft.id) == draft:
            drafts.delete(transaction, draft.marketer, draft.id)


def _already_launched(campaign: Campaign) -> RefusedError:
    return RefusedError("DRAFT_LAUNCHED", f"The draft has already been launched, as {campaign.name}.")


def _unknown(draft_id: int) -> NotFoundError:
    return NotFoundError("UNKNOWN_DRAFT", f"You have no {name_of(draft_id)}.", field="name")
