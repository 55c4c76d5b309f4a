"""Marketers' drafts in the database."""

from collections.abc import Collection

import sqlalchemy as sa

from horoball_server.coordinator.rules.drafts import Draft
from horoball_server.coordinator.store.tables import drafts
from horoball_server.coordinator.store.transactions import ExclusiveTransaction


def find(connection: sa.Connection, marketer: str, draft_id: int) -> Draft | None:
    """Return a marketer's draft, if they have one with this id."""
    row = connection.execute(sa.select(drafts).filter_by(marketer=marketer, id=draft_id)).first()
    if row is None:
        return None
    pictures = tuple(row.pictures.split())
    return Draft(
        marketer=marketer, id=draft_id, content=row.content, pictures=pictures, updated_at=row.updated_at
    )


def ids_of(connection: sa.Connection, marketer: str) -> list[int]:
    """Return the ids of a marketer's drafts, the last to be changed first."""
    query = sa.select(drafts.c.id).filter_by(marketer=marketer)
    return list(connection.scalars(query.order_by(drafts.c.updated_at.desc(), drafts.c.id)))


def save(transaction: ExclusiveTransaction, draft: Draft) -> None:
    """Store a draft, in place of any that its marketer has with its id."""
    delete(transaction, draft.marketer, draft.id)
    transaction.execute(drafts.insert().values(vars(draft) | {"pictures": " ".join(draft.pictures)}))


def delete(transaction: ExclusiveTransaction, marketer: str, draft_id: int) -> bool:
    """Delete a marketer's draft. Return False if they have none with this id."""
    return bool(transaction.execute(drafts.delete().filter_by(marketer=marketer, id=draft_id)).rowcount)


def keep_only(transaction: ExclusiveTransaction, marketer: str, draft_ids: Collection[int]) -> None:
    """Delete all of a marketer's drafts but those with these ids."""
    transaction.execute(drafts.delete().filter_by(marketer=marketer).where(drafts.c.id.not_in(draft_ids)))
