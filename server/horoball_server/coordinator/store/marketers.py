"""Marketers in the database: their terms, their sponsors' names, their saved audiences, and the least price."""

import secrets
from dataclasses import asdict, fields, replace
from typing import Any

import sqlalchemy as sa

from horoball import limits
from horoball.errors import NotFoundError
from horoball.text import check_stored_text
from horoball.v1 import audience_pb2
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_server.coordinator.rules.marketers import Marketer, SavedAudience
from horoball_server.coordinator.store.campaigns import random_id
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.tables import least_price, marketers, saved_audiences, sponsors
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

_TERMS = sa.select(*(marketers.c[field.name] for field in fields(Marketer)))


def register(transaction: ExclusiveTransaction, holder: str, *, trusted: bool = False) -> None:
    """Add a marketer, unless it is already known."""
    if transaction.scalar(sa.select(marketers.c.holder).filter_by(holder=holder)) is None:
        owner_tag = 1 + secrets.randbelow(2**32 - 1)
        transaction.execute(marketers.insert().values(holder=holder, trusted=trusted, owner_tag=owner_tag))


def get(connection: sa.Connection, holder: str) -> Marketer:
    """Return the terms of the marketer that has this name."""
    check_stored_text(holder, field="marketer", limit=limits.MAX_TITLE_CHARACTERS)
    row = connection.execute(_TERMS.filter_by(holder=holder)).first()
    if row is None:
        raise NotFoundError(
            "UNKNOWN_MARKETER", f"No marketer's key was issued to {holder!r}.", field="marketer"
        )
    return Marketer(*row)


def by_name(connection: sa.Connection, *, after: str = "", limit: int | None = None) -> list[Marketer]:
    """Return the terms of the marketers whose names follow `after`, in order of name."""
    query = _TERMS.where(marketers.c.holder > after).order_by(marketers.c.holder).limit(limit)
    return [Marketer(*row) for row in connection.execute(query)]


def save(transaction: ExclusiveTransaction, marketer: Marketer) -> None:
    """Overwrite a marketer's terms."""
    transaction.execute(marketers.update().filter_by(holder=marketer.holder).values(asdict(marketer)))
    keep(transaction, marketers, holder=marketer.holder)


def owner_tags(connection: sa.Connection) -> dict[str, int]:
    """Return the random number that stands for each marketer in the catalog, by the marketer's name."""
    return {row.holder: row.owner_tag for row in connection.execute(sa.select(marketers))}


def least_price_minor(connection: sa.Connection) -> int:
    """Return the least price that a campaign may pay for an acceptance."""
    return connection.scalar(sa.select(least_price.c.amount_minor)) or 1


def save_least_price(transaction: ExclusiveTransaction, amount_minor: int) -> None:
    """Set the least price that a campaign may pay for an acceptance."""
    transaction.execute(least_price.delete())
    transaction.execute(least_price.insert().values(amount_minor=amount_minor))
    keep(transaction, least_price)


def sponsor_owners(connection: sa.Connection, **where: str) -> dict[str, str]:
    """Return the marketer who owns each sponsor's name, in order of name."""
    rows = connection.execute(sa.select(sponsors).filter_by(**where).order_by(sponsors.c.name))
    return {row.name: row.marketer for row in rows}


def save_sponsor(transaction: ExclusiveTransaction, name: str, marketer: str) -> None:
    """Give a sponsor's name to a marketer, or to nobody if `marketer` is empty."""
    transaction.execute(sponsors.delete().filter_by(name=name))
    if marketer:
        transaction.execute(sponsors.insert().values(name=name, marketer=marketer))
    keep(transaction, sponsors, name=name)


def audiences_of(connection: sa.Connection, marketer: str, **where: str | int) -> list[SavedAudience]:
    """Return a marketer's saved audiences, oldest first."""
    query = sa.select(saved_audiences).filter_by(marketer=marketer, **where)
    return list(map(_saved_audience, connection.execute(query.order_by("created_at", "title"))))


def count_audiences(connection: sa.Connection, marketer: str) -> int:
    """Count a marketer's saved audiences."""
    query = sa.select(sa.func.count(saved_audiences.c.id)).filter_by(marketer=marketer)
    return connection.execute(query).scalar_one()


def add_audience(transaction: ExclusiveTransaction, marketer: str, draft: SavedAudience) -> SavedAudience:
    """Store a marketer's audience, and return it with its new id."""
    saved = replace(draft, id=random_id())
    transaction.execute(saved_audiences.insert().values(**_audience_row(saved), marketer=marketer))
    return saved


def save_audience(transaction: ExclusiveTransaction, saved: SavedAudience) -> None:
    """Overwrite a saved audience."""
    transaction.execute(saved_audiences.update().filter_by(id=saved.id).values(_audience_row(saved)))


def delete_audience(transaction: ExclusiveTransaction, marketer: str, saved_id: int) -> bool:
    """Delete one of a marketer's saved audiences. Return False if they have none with this id."""
    return bool(
        transaction.execute(saved_audiences.delete().filter_by(id=saved_id, marketer=marketer)).rowcount
    )


def _audience_row(saved: SavedAudience) -> dict[str, Any]:
    return vars(saved) | {"audience": audience_to_proto(saved.audience).SerializeToString()}


def _saved_audience(row: Any) -> SavedAudience:
    audience = audience_from_proto(audience_pb2.Audience.FromString(row.audience))
    return SavedAudience(
        id=row.id, title=row.title, audience=audience, size=row.size, created_at=row.created_at
    )
