"""Marketers' pictures in the database. Phones can download only those that the published catalog names."""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.offers.creative import is_digest
from horoball_server.coordinator.rules.campaign import LATEST_TIME, CampaignState
from horoball_server.coordinator.rules.campaign_states import RUNNING_STATES
from horoball_server.coordinator.rules.pictures import Picture
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.tables import campaigns, pictures
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

_PICTURE = sa.select(pictures.c.content, pictures.c.width, pictures.c.height)


def add(transaction: ExclusiveTransaction, marketer: str, picture: Picture, now: float) -> None:
    """Store a marketer's picture, or keep it from pruning if they have it already."""
    if not touch(transaction, marketer, [picture.digest], now):
        row = {"digest": picture.digest, "marketer": marketer, "touched_at": int(now), **vars(picture)}
        transaction.execute(pictures.insert().values(**row, is_logged=False, is_listed=False))


def touch(transaction: ExclusiveTransaction, marketer: str, digests: Collection[str], now: float) -> bool:
    """Keep a marketer's pictures from pruning as if they had been uploaded now. Return False if they have none."""
    theirs = pictures.update().filter_by(marketer=marketer).where(pictures.c.digest.in_(digests))
    return bool(transaction.execute(theirs.values(touched_at=int(now))).rowcount)


def get(connection: sa.Connection, marketer: str | None, digest: str) -> Picture:
    """Return a marketer's picture, or anyone's if `marketer` is None. Another marketer's is simply not found."""
    query = _PICTURE.filter_by(digest=digest if is_digest(digest) else "")
    row = connection.execute(query if marketer is None else query.filter_by(marketer=marketer)).first()
    if row is None:
        whose = "There is" if marketer is None else "You have"
        raise NotFoundError("UNKNOWN_PICTURE", f"{whose} no picture with this digest.", field="digest")
    return Picture(*row)


def held(connection: sa.Connection, marketer: str, digests: Collection[str]) -> set[str]:
    """Return those of these digests whose pictures a marketer has."""
    query = sa.select(pictures.c.digest).filter_by(marketer=marketer).where(pictures.c.digest.in_(digests))
    return set(connection.scalars(query))


def get_listed(connection: sa.Connection, digest: bytes) -> bytes:
    """Return the content of a picture that the published catalog names. Any other is simply not found."""
    query = sa.select(pictures.c.content).filter_by(digest=digest.hex(), is_listed=True)
    content: bytes | None = connection.scalar(query)
    if content is None:
        raise NotFoundError("UNKNOWN_PICTURE", "The catalog names no picture with this digest.")
    return content


def list_only(transaction: ExclusiveTransaction, digests: Collection[str]) -> None:
    """Let phones download these pictures, and no others."""
    is_named = pictures.c.digest.in_(digests)
    transaction.execute(pictures.update().filter_by(is_listed=True).where(~is_named).values(is_listed=False))
    if digests:
        transaction.execute(
            pictures.update().filter_by(is_listed=False).where(is_named).values(is_listed=True)
        )


def keep_logged(transaction: ExclusiveTransaction, marketer: str, digests: Collection[str]) -> None:
    """Have a campaign's pictures logged, once, so that a backup from before their upload can be restored."""
    unlogged = pictures.update().filter_by(marketer=marketer, is_logged=False)
    logging = unlogged.where(pictures.c.digest.in_(digests)).values(is_logged=True)
    for digest in transaction.scalars(logging.returning(pictures.c.digest)):
        keep(transaction, pictures, marketer=marketer, digest=digest)


def running(
    connection: sa.Connection, start: float, end: float = LATEST_TIME, *, but: int, **where: object
) -> defaultdict[str, set[str]]:
    """Return each marketer's pictures in the campaigns that run between two times, leaving out one by its id."""
    return _of_campaigns(
        connection,
        campaigns.c.state.in_(RUNNING_STATES),
        campaigns.c.shown_until > int(start),
        campaigns.c.starts_at < end,
        campaigns.c.id != but,
        *(campaigns.c[name] == value for name, value in where.items()),
    )


def drop_oldest_unused(transaction: ExclusiveTransaction, marketer: str, *, kept: int) -> None:
    """Delete a marketer's oldest pictures that no unsettled campaign shows, until at most `kept` of those are left."""
    newest_first = (
        sa.select(pictures.c.digest).filter_by(marketer=marketer).order_by(pictures.c.touched_at.desc())
    )
    digests = transaction.scalars(newest_first).all()
    if len(digests) > kept:
        used = _of_campaigns(transaction, _is_unsettled(), campaigns.c.marketer == marketer)[marketer]
        for digest in [digest for digest in digests if digest not in used][kept:]:
            _delete(transaction, marketer, digest)


def prune(transaction: ExclusiveTransaction, *, unused_since: int) -> None:
    """Delete the pictures that nobody has uploaded since a time, and that no campaign has shown since."""
    old = sa.select(pictures.c.marketer, pictures.c.digest).where(pictures.c.touched_at < unused_since)
    if rows := transaction.execute(old).all():
        used = _of_campaigns(transaction, _is_unsettled() | (campaigns.c.shown_until >= unused_since))
        for marketer, digest in rows:
            if digest not in used[marketer]:
                _delete(transaction, marketer, digest)


def _delete(transaction: ExclusiveTransaction, marketer: str, digest: str) -> None:
    deletion = pictures.delete().filter_by(marketer=marketer, digest=digest)
    if transaction.scalar(deletion.returning(pictures.c.is_logged)):
        keep(
            transaction, pictures, marketer=marketer, digest=digest
        )  # The log's next compaction drops it too.


def _is_unsettled() -> sa.ColumnElement[bool]:
    return campaigns.c.state.in_([state for state in CampaignState if state is not CampaignState.SETTLED])


def _of_campaigns(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> defaultdict[str, set[str]]:
    query = sa.select(campaigns.c.marketer, campaigns.c.pictures).where(campaigns.c.pictures != "", *which)
    found = defaultdict(set)
    for marketer, digests in connection.execute(query):
        found[marketer].update(digests.split())
    return found
