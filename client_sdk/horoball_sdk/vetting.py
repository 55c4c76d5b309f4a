"""Keeping back the offer events and outcomes of campaigns whose audiences or goals have become sensitive.

A campaign's subject is vetted when the person meets its offer, and again whenever what is sensitive changes. Nothing of
a campaign is sent until its subject has passed. The caller of each function provides the transaction.
"""

import hashlib
from collections.abc import Collection

from horoball.offers.subject import Subject
from horoball_sdk.phone import Phone

MOST_SUBJECTS_IN_A_ROUND = 32
MOST_BYTES_IN_A_ROUND = 32_768
"""The most stored text that a phone vets between two calls, since a coordinator can make subjects large and time it."""


def note_subject(phone: Phone, campaign_id: int, subject: Subject) -> None:
    """Store the subject of a campaign that has just got an event or an entry, and vet it."""
    phone.store.subjects.add(campaign_id, subject)
    if phone.schema():  # There is none if the offer was on screen during an erasure.
        _vet(phone, [campaign_id])


def vet_all(phone: Phone) -> None:
    """Vet every waiting campaign that has not been vetted under the present flags. No call may follow this."""
    if phone.store.state.catalog_bytes_seen and phone.schema():
        _vet(phone, phone.store.subjects.unvetted(flags_digest(phone)))


def vet_for_round(phone: Phone) -> set[int]:
    """Vet as many waiting campaigns as a round's padding allows. Return the ids of the rest, which must wait."""
    sizes = phone.store.subjects.unvetted(flags_digest(phone))
    chosen = []
    room = MOST_BYTES_IN_A_ROUND
    for campaign_id in sorted(sizes, key=sizes.__getitem__)[:MOST_SUBJECTS_IN_A_ROUND]:
        room -= sizes[campaign_id]
        if room >= 0:
            chosen.append(campaign_id)
    _vet(phone, chosen)
    return sizes.keys() - chosen


def _vet(phone: Phone, campaign_ids: Collection[int]) -> None:
    """Drop for good what waits to be sent for those of these campaigns that are sensitive."""
    if not campaign_ids:
        return
    store = phone.store
    schema = phone.required_schema()
    pins = phone.config.sensitive
    if sensitive := [id_ for id_ in campaign_ids if store.subjects.of(id_).is_sensitive(schema, pins)]:
        store.events.stop_reporting_campaigns(sensitive)
        store.entries.stop_reporting_campaigns(sensitive)
    store.subjects.mark_vetted(campaign_ids, flags_digest(phone))


def flags_digest(phone: Phone) -> bytes:
    """Return a digest that changes with what is sensitive, whether the coordinator or the app changed it."""
    schema = phone.required_schema()
    attributes = bytes(attribute.sensitive for attribute in schema.attributes)
    flags = schema.taxonomy.sensitive.tobytes() + attributes
    return hashlib.sha256(phone.store.state.schema + flags + phone.config.sensitive.digest).digest()
