"""Ranges of payees, by which work on everyone's pay is cut into short transactions."""

from typing import NamedTuple

import sqlalchemy as sa

ROWS_AT_ONCE = 5_000
"""About the most rows of each table that one range of payees holds. Other writes wait while they are read."""


class PayeeRange(NamedTuple):
    """The payees whose names come after one name, up to and including another, or to the end if `last` is None."""

    after: str
    last: str | None

    def holds(self, table: sa.Table) -> sa.ColumnElement[bool]:
        """Return the condition that a row of a table belongs to a payee in this range."""
        is_later = table.c.payee > self.after
        return is_later if self.last is None else is_later & (table.c.payee <= self.last)


def next_range(connection: sa.Connection, after: str, *tables: sa.Table) -> PayeeRange:
    """Return the longest range of payees after a name that has few enough rows in each of these tables."""
    ends = sa.union_all(*(_end_in(table, after) for table in tables)).subquery()
    # The database compares the names, since its order of text may not be Python's.
    return PayeeRange(after, connection.scalar(sa.select(sa.func.min(ends.c.payee))))


def _end_in(table: sa.Table, after: str) -> sa.Select[str]:
    later = sa.select(table.c.payee).where(table.c.payee > after).order_by(table.c.payee)
    return sa.select(later.offset(ROWS_AT_ONCE - 1).limit(1).subquery())
