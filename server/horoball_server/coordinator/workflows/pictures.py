"""Taking marketers' pictures, and finding room for them among those that every phone downloads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from horoball import limits
from horoball.errors import InvalidError
from horoball_server.coordinator.rules import pictures as shares
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.pictures import Picture
from horoball_server.coordinator.store import pictures
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.picture_encoding import encode_apart

_UPLOADS = ThreadPoolExecutor(1, "pictures")
"""The queue of uploads. Only one is decoded at a time, and none holds a thread that other calls need."""


async def upload(coordinator: Coordinator, marketer: str, file: bytes) -> Picture:
    """Encode a marketer's file anew, store the picture and return it. The file itself is not kept."""

    def encode_and_store() -> Picture:
        picture = Picture(*encode_apart(file))
        with coordinator.store.exclusive("add picture") as transaction:
            pictures.drop_oldest_unused(transaction, marketer, kept=limits.MAX_UNUSED_PICTURES - 1)
            pictures.add(transaction, marketer, picture, coordinator.clock.now())
        return picture

    return await asyncio.wrap_future(_UPLOADS.submit(encode_and_store))


def check_room(coordinator: Coordinator, connection: Connection, old: Campaign | None, new: Campaign) -> None:
    """Refuse a campaign whose pictures its marketer has not uploaded, or that needs more room for them than is free.

    As with the catalog, a campaign takes of its marketer's share until it ends, and of the whole only once approved.
    """
    now = coordinator.clock.now()
    wanted = set(new.listing.pictures)
    if not wanted or new.has_ended(now):
        return
    marketer = new.marketer
    had = set(old.listing.pictures) if old else set()
    if wanted - had:
        _check_uploaded(connection, new)
        others = pictures.running(connection, now, but=new.id, marketer=marketer)[marketer]
        shares.check_share(others | wanted)
    has_room = old is not None and old.was_approved and new.listing.ends_at <= old.listing.ends_at
    if new.was_approved and not (has_room and wanted <= had):
        _check_total(coordinator, connection, new, had_room=had if has_room else set())


def _check_total(
    coordinator: Coordinator, connection: Connection, campaign: Campaign, *, had_room: set[str]
) -> None:
    """Refuse a campaign that adds to the pictures of any catalog, if too little room is free while it runs.

    `had_room` are the pictures that it had before an edit, for all of its time. It can keep or replace those.
    """
    marketer = campaign.marketer
    wanted = set(campaign.listing.pictures)
    lead_seconds = coordinator.config.catalog_seconds
    start = max(campaign.listing.starts_at - lead_seconds, coordinator.clock.now())
    end = campaign.shown_until
    beside = pictures.running(connection, start, end + lead_seconds, but=campaign.id, was_approved=True)
    added = wanted - had_room - pictures.approved_throughout(connection, marketer, start + lead_seconds, end)
    freed = had_room - wanted - beside[marketer]
    if len(added) > len(freed):
        beside[marketer] |= wanted
        shares.check_total(beside, marketer)


def _check_uploaded(connection: Connection, campaign: Campaign) -> None:
    held = pictures.held(connection, campaign.marketer, campaign.listing.pictures)
    for path, creative in campaign.listing.creatives.items():
        if creative.picture and creative.picture not in held:
            message = f"{path}.picture is none of your pictures. Upload it again."
            raise InvalidError("UNKNOWN_PICTURE", message, field=f"{path}.picture")
