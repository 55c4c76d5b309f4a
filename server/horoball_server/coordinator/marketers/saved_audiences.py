"""The audiences that marketers keep for later."""

import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, InvalidError, NotFoundError
from horoball.offers.audience import Audience
from horoball.text import check_text
from horoball.v1 import audience_pb2
from horoball.wire.audience import audience_from_proto, audience_to_proto
from horoball_server.coordinator.campaigns.campaign import ID_LIMIT
from horoball_server.coordinator.tables import marketers, saved_audiences


@dataclass(frozen=True, kw_only=True)
class SavedAudience:
    id: int = 0
    title: str
    audience: Audience
    """Its categories are named by id."""
    size: int
    created_at: int

    def __post_init__(self) -> None:
        check_text(self.title, field="title", limit=limits.MAX_TITLE_CHARACTERS)
        if not 0 <= self.size <= limits.MAX_AUDIENCE_SIZE:
            raise InvalidError(
                "BAD_SIZE", f"size must be between 0 and {limits.MAX_AUDIENCE_SIZE:,}.", field="size"
            )


def add(connection: sa.Connection, marketer: str, draft: SavedAudience) -> SavedAudience:
    """Save an audience, or return the same one that is already saved under its title."""
    connection.execute(sa.select(marketers).filter_by(holder=marketer).with_for_update())
    if row := connection.execute(
        sa.select(saved_audiences).filter_by(marketer=marketer, title=draft.title)
    ).first():
        if ((earlier := _saved(row)).audience, earlier.size) != (draft.audience, draft.size):
            raise ConflictError(
                "TITLE_TAKEN", f"You have another audience called {draft.title!r}.", field="title"
            )
        return earlier
    count = sa.select(sa.func.count(saved_audiences.c.id)).filter_by(marketer=marketer)
    if connection.execute(count).scalar_one() >= limits.MAX_SAVED_AUDIENCES:
        message = f"You have {limits.MAX_SAVED_AUDIENCES:,} saved audiences, which is the limit. Delete one."
        raise ExhaustedError("TOO_MANY_SAVED_AUDIENCES", message)
    insert = saved_audiences.insert().values(
        id=1 + secrets.randbelow(ID_LIMIT),
        marketer=marketer,
        title=draft.title,
        audience=audience_to_proto(draft.audience).SerializeToString(),
        size=draft.size,
        created_at=draft.created_at,
    )
    return _saved(connection.execute(insert.returning(saved_audiences)).one())


def of(connection: sa.Connection, marketer: str) -> list[SavedAudience]:
    """Oldest first."""
    query = sa.select(saved_audiences).filter_by(marketer=marketer)
    return list(map(_saved, connection.execute(query.order_by("created_at", "title"))))


def delete(connection: sa.Connection, marketer: str, saved_id: int) -> None:
    if not connection.execute(saved_audiences.delete().filter_by(id=saved_id, marketer=marketer)).rowcount:
        raise NotFoundError("UNKNOWN_SAVED_AUDIENCE", f"You have no savedAudiences/{saved_id}.", field="name")


def _saved(row: Any) -> SavedAudience:
    audience = audience_from_proto(audience_pb2.Audience.FromString(row.audience))
    return SavedAudience(
        id=row.id, title=row.title, audience=audience, size=row.size, created_at=row.created_at
    )
