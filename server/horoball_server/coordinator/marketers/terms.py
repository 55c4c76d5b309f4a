"""Each marketer's trust and credit, and the least price. Whoever writes holds the publication's lock."""

from dataclasses import dataclass

import sqlalchemy as sa

from horoball import limits
from horoball.errors import InvalidError, NotFoundError, RefusedError
from horoball.text import check_stored_text
from horoball_server.coordinator.billing import invoices
from horoball_server.coordinator.campaigns import store
from horoball_server.coordinator.tables import least_price, marketers


@dataclass(frozen=True)
class Marketer:
    holder: str
    trusted: bool = False
    credit_limit_minor: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.credit_limit_minor or 0) <= limits.MAX_MONEY_MINOR:
            message = f"credit_limit_minor must be between 0 and {limits.MAX_MONEY_MINOR:,}."
            raise InvalidError("BAD_CREDIT_LIMIT", message, field="credit_limit_minor")


def register(connection: sa.Connection, holder: str) -> None:
    """Add a marketer that is not trusted, unless it is known."""
    if connection.scalar(sa.select(marketers.c.holder).filter_by(holder=holder)) is None:
        connection.execute(marketers.insert().values(holder=holder, trusted=False))


def get(connection: sa.Connection, holder: str) -> Marketer:
    check_stored_text(holder, field="marketer", limit=limits.MAX_TITLE_CHARACTERS)
    if (row := connection.execute(sa.select(marketers).filter_by(holder=holder)).first()) is None:
        raise NotFoundError(
            "UNKNOWN_MARKETER", f"No marketer's key was issued to {holder!r}.", field="marketer"
        )
    return Marketer(*row)


def everyone(connection: sa.Connection) -> list[Marketer]:
    return [Marketer(*row) for row in connection.execute(sa.select(marketers).order_by(marketers.c.holder))]


def save(connection: sa.Connection, marketer: Marketer) -> None:
    row = marketers.update().filter_by(holder=marketer.holder)
    connection.execute(row.values(trusted=marketer.trusted, credit_limit_minor=marketer.credit_limit_minor))


def check_credit(connection: sa.Connection, marketer: Marketer, more_minor: int) -> None:
    """Refuse more budget than the limit leaves, after unsettled campaigns' budgets and unpaid bills."""
    holder, limit = marketer.holder, marketer.credit_limit_minor
    if limit is None or more_minor <= 0:
        return
    used = store.budgets(connection, marketer=holder)[holder]
    used += invoices.billed(connection, marketer=holder)[holder].unpaid_minor
    if used + more_minor > limit:
        message = (
            f"This needs {more_minor:,} minor units of credit, and {max(limit - used, 0):,} of your {limit:,} "
            "are left. Lower a budget, pay an invoice, or ask the operator for a higher limit."
        )
        raise RefusedError("CREDIT_LIMIT", message, field="budget_minor")


def least_price_minor(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(least_price.c.amount_minor)) or 1


def set_least_price(connection: sa.Connection, amount_minor: int) -> None:
    if not 0 < amount_minor <= limits.MAX_MONEY_MINOR:
        message = f"least_price_minor must be between 1 and {limits.MAX_MONEY_MINOR:,}."
        raise InvalidError("BAD_PRICE", message, field="least_price_minor")
    connection.execute(least_price.delete())
    connection.execute(least_price.insert().values(amount_minor=amount_minor))


def check_price(connection: sa.Connection, price_minor: int) -> None:
    if price_minor < (least := least_price_minor(connection)):
        raise RefusedError("PRICE_TOO_LOW", f"price_minor must be at least {least:,}.", field="price_minor")
