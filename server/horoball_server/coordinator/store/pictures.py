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
from horoball_server.coordinator.store.tables import campaigns, drafts, pictures
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

_PICTURE = sa.select(pictures.c.content, pictures.c.width, pictures.c.height)


def add(transaction: ExclusiveTransaction, marketer: str, picture: Picture, now: float) -> None:
    """Store a marketer's picture, or keep it from pruning if they have it already."""
    theirs = pictures.update().filter_by(marketer=marketer, digest=picture.digest)
    if not transaction.execute(theirs.values(touched_at=int(now))).rowcount:
        row = {"digest": picture.digest, "marketer": marketer, "touched_at": int(now), **vars(picture)}
        transaction.execute(pictures.insert().values(**row, is_logged=False, is_listed=False))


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
    return _named_in(
        connection,
        campaigns,
        campaigns.c.state.in_(RUNNING_STATES),
        campaigns.c.shown_until > int(start),
        campaigns.c.starts_at < end,
        campaigns.c.id != but,
        *(campaigns.c[name] == value for name, value in where.items()),
    )


def approved_throughout(connection: sa.Connection, marketer: str, start: float, end: float) -> set[str]:
    """Return the pictures of a marketer's approved campaigns that run for all of the time between two moments."""
    return _named_in(
        connection,
        campaigns,
        campaigns.c.marketer == marketer,
        campaigns.c.state.in_(RUNNING_STATES),
        campaigns.c.was_approved,
        campaigns.c.starts_at <= int(start),
        campaigns.c.shown_until >= int(end),
    )[marketer]


def drop_oldest_unused(transaction: ExclusiveTransaction, marketer: str, *, kept: int) -> None:
    """Delete a marketer's oldest pictures that no draft or unsettled campaign has, until `kept` of those are left."""
    newest_first = (
        sa.select(pictures.c.digest).filter_by(marketer=marketer).order_by(pictures.c.touched_at.desc())
    )
    digests = transaction.scalars(newest_first).all()
    if len(digests) > kept:
        shown = _named_in(transaction, campaigns, _is_unsettled(), campaigns.c.marketer == marketer)
        drafted = _named_in(transaction, drafts, drafts.c.marketer == marketer)
        used = shown[marketer] | drafted[marketer]
        for digest in [digest for digest in digests if digest not in used][kept:]:
            _delete(transaction, marketer, digest)


def prune(transaction: ExclusiveTransaction, *, unused_since: int) -> None:
    """Delete the pictures that nobody has uploaded since a time, no campaign has shown since, and no draft has."""
    old = sa.select(pictures.c.marketer, pictures.c.digest).where(pictures.c.touched_at < unused_since)
    if rows := transaction.execute(old).all():
        shown = _named_in(transaction, campaigns, _is_unsettled() | (campaigns.c.shown_until >= unused_since))
        drafted = _named_in(transaction, drafts)
        for marketer, digest in rows:
            if digest not in shown[marketer] and digest not in drafted[marketer]:
                _delete(transaction, marketer, digest)


def _delete(transaction: ExclusiveTransaction, marketer: str, digest: str) -> None:
    deletion = pictures.delete().filter_by(marketer=marketer, digest=digest)
    if transaction.scalar(deletion.returning(pictures.c.is_logged)):
        # The log's next compaction then drops it too.
        keep(transaction, pictures, marketer=marketer, digest=digest)


def _is_unsettled() -> sa.ColumnElement[bool]:
    return campaigns.c.state.in_([state for state in CampaignState if state is not CampaignState.SETTLED])


def _named_in(
    connection: sa.Connection, table: sa.Table, *which: sa.ColumnElement[bool]
) -> defaultdict[str, set[str]]:
    """Return the pictures that each marketer's campaigns name, or their drafts, in the rows that meet conditions."""
    query = sa.select(table.c.marketer, table.c.pictures).where(table.c.pictures != "", *which)
    found = defaultdict(set)
    for marketer, digests in connection.execute(query):
        found[marketer].update(digests.split())
    return found
