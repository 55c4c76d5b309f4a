"""Whose each sponsor's name is. Whoever writes holds the publication's lock."""

from collections import defaultdict

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError
from horoball.text import check_stored_text, check_text
from horoball_server.coordinator.marketers.lookalikes import look_alike
from horoball_server.coordinator.tables import sponsors


def check(connection: sa.Connection, name: str, marketer: str) -> None:
    """Refuse a name that is another marketer's, or looks like one, unless it is this marketer's to the letter."""
    if _owner(connection, name) == marketer:
        return
    _check_name(name)
    others = connection.scalars(sa.select(sponsors.c.name).where(sponsors.c.marketer != marketer)).all()
    if any(look_alike(name, other) for other in others):
        message = (
            f"The sponsor {name!r} is another marketer's name, or looks like one. The operator can assign it."
        )
        raise ConflictError("SPONSOR_TAKEN", message, field="sponsor")
    held = connection.execute(
        sa.select(sa.func.count(sponsors.c.name)).filter_by(marketer=marketer)
    ).scalar_one()
    if held >= limits.MAX_SPONSORS_PER_MARKETER:
        message = (
            f"A marketer can hold {limits.MAX_SPONSORS_PER_MARKETER:,} names. The operator can free some."
        )
        raise ExhaustedError("TOO_MANY_SPONSORS", message, field="sponsor")


def claim(connection: sa.Connection, name: str, marketer: str) -> None:
    if _owner(connection, name) != marketer:
        check(connection, name, marketer)
        connection.execute(sponsors.insert().values(name=name, marketer=marketer))


def assign(connection: sa.Connection, name: str, marketer: str) -> None:
    """Give a name to a marketer whatever it looks like, or to nobody."""
    check_stored_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
    connection.execute(sponsors.delete().filter_by(name=name))
    if marketer:
        _check_name(name)
        connection.execute(sponsors.insert().values(name=name, marketer=marketer))


def by_marketer(connection: sa.Connection, **where: str) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for row in connection.execute(sa.select(sponsors).filter_by(**where).order_by(sponsors.c.name)):
        found[row.marketer].append(row.name)
    return found


def _owner(connection: sa.Connection, name: str) -> str | None:
    owner: str | None = connection.scalar(sa.select(sponsors.c.marketer).filter_by(name=name))
    return owner


def _check_name(name: str) -> None:
    check_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
