"""People's pay in the database: a credit for each report, shares of paid invoices, and the payouts of both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.rounds import closed_since
from horoball_server.coordinator.store.tables import (
    credit_totals,
    credits,
    devices,
    enrolment_codes,
    payments,
    payout_lines,
    payouts,
    receipts,
    rounds,
    shares,
)
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction

PAYEES_PER_QUERY = 10_000
"""The most payees that one SQL statement names."""
CREDITS_AT_ONCE = 10_000
"""The most credits that are folded into totals in one transaction, since other work waits for it."""
LEAVERS_AT_ONCE = 500
"""The most payees who have left whose credits are folded in one transaction."""
_IS_FINISHED = credits.c.round_id.not_in(sa.select(rounds.c.id).where(rounds.c.active_lane.is_not(None)))
_CREDITED = sa.select(credits.c.payee).where(
    # Adding zero keeps the database off the index by round, on which each batch would read all the round's credits.
    credits.c.round_id + 0 == sa.bindparam("round_id"),
    credits.c.payee.in_(sa.bindparam("payees", expanding=True)),
)


@dataclass(frozen=True)
class Balance:
    """What one payee, or everyone together, has earned for reports, and how much of that has been paid."""

    reports: int
    earned_minor: int
    share_minor: int
    """The part of the earnings that is shares of paid invoices. The rest is flat credits for reports."""
    in_payout_minor: int
    """The earnings that are in a payout which the operator has not yet marked as paid."""
    paid_minor: int

    @property
    def owed_minor(self) -> int:
        """The earnings that are in no payout yet."""
        return self.earned_minor - self.in_payout_minor - self.paid_minor


@dataclass(frozen=True)
class Payout:
    """One batch of payments to people, with its number of payees and its total."""

    id: str
    created_at: int
    paid_at: int | None
    payees: int
    total_minor: int
    share_minor: int


class PayoutLine(NamedTuple):
    """What one payee is paid in a payout, and how much of that is shares of paid invoices."""

    payee: str
    amount_minor: int
    share_minor: int


def add_credits(transaction: Transaction, payees: Sequence[str], *, round_id: int, amount_minor: int) -> None:
    """Credit each of these payees for a report in a round."""
    if payees:
        rows = [{"payee": payee, "round_id": round_id, "amount_minor": amount_minor} for payee in payees]
        transaction.execute(credits.insert(), rows)


def credited_among(connection: sa.Connection, round_id: int, payees: Sequence[str]) -> set[str]:
    """Return those of these payees who have been credited for a round, through any phone that they have or had."""
    return set(connection.scalars(_CREDITED, {"round_id": round_id, "payees": payees}))


def fold_credits(transaction: ExclusiveTransaction, **where: int | str) -> bool:
    """Add the credits of a `payee` or a `round_id` to their payees' totals, and forget which rounds they were for.

    Credits for a round that is unfinished stay, since they keep their payee from being paid for it twice. Return True
    if there may be more to fold.
    """
    some = sa.select(credits.c.id).filter_by(**where).where(_IS_FINISHED).limit(CREDITS_AT_ONCE)
    folded = transaction.execute(credits.delete().where(credits.c.id.in_(some)).returning(credits)).all()
    reports = Counter(credit.payee for credit in folded)
    amounts: Counter[str] = Counter()
    for credit in folded:
        amounts[credit.payee] += credit.amount_minor
    _add_to_totals(transaction, reports, amounts)
    return len(folded) == CREDITS_AT_ONCE


def leavers_with_credits(connection: sa.Connection) -> list[str]:
    """Return some payees who have neither a phone nor a code, and still have credits that could be folded."""
    has_left = (~sa.exists().where(table.c.payee == credits.c.payee) for table in (devices, enrolment_codes))
    query = sa.select(credits.c.payee).distinct().where(*has_left, _IS_FINISHED)
    return list(connection.scalars(query.limit(LEAVERS_AT_ONCE)))


def reports_since(connection: sa.Connection, moment: float) -> dict[str, int]:
    """Count each payee's accepted reports to the rounds that took reports after a moment, one for each round."""
    recent = sa.select(rounds.c.id).where(rounds.c.closed_at > moment)
    query = sa.select(credits.c.payee, sa.func.count()).where(credits.c.round_id.in_(recent))
    return {row[0]: row[1] for row in connection.execute(query.group_by(credits.c.payee))}


def add_shares(transaction: ExclusiveTransaction, invoice_id: int, amounts_minor: Mapping[str, int]) -> None:
    """Credit payees with their shares of a paid invoice."""
    if amounts_minor:
        rows = [{"payee": payee, "amount_minor": amount} for payee, amount in amounts_minor.items()]
        transaction.execute(shares.insert().values(invoice_id=invoice_id), rows)
        keep(transaction, shares, invoice_id=invoice_id)


def held_share_minor(connection: sa.Connection) -> int:
    """Return the people's share of paid invoices that has yet to be divided, because nobody had reported."""
    pooled = connection.scalar(sa.select(sa.func.sum(receipts.c.people_share_minor)))
    divided = connection.scalar(sa.select(sa.func.sum(shares.c.amount_minor)))
    return int(pooled or 0) - int(divided or 0)


def balance(connection: sa.Connection, **whose: str) -> Balance:
    """Return one `payee`'s balance, or everyone's together. One statement reads it all, so it adds up."""

    def total(column: sa.Column[int], *which: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
        return (
            sa.select(sa.func.coalesce(sa.func.sum(column), 0))
            .filter_by(**whose)
            .where(*which)
            .scalar_subquery()
        )

    is_paid = payout_lines.c.payout_id.in_(sa.select(payments.c.payout_id))
    query = sa.select(
        sa.select(sa.func.count(credits.c.id)).filter_by(**whose).scalar_subquery()
        + total(credit_totals.c.reports),
        total(credits.c.amount_minor) + total(credit_totals.c.amount_minor) + total(shares.c.amount_minor),
        total(shares.c.amount_minor),
        total(payout_lines.c.amount_minor, ~is_paid),
        total(payout_lines.c.amount_minor, is_paid),
    )
    return Balance(*map(int, connection.execute(query).one()))


def restore_paid_credits(transaction: ExclusiveTransaction) -> None:
    """Credit payees again with what a payout holds for them, if a restore has lost the credits that earned it.

    No payout holds the credits for a round that opened after the last one was made, so those stay owed.
    """
    made_at = transaction.scalar(sa.select(sa.func.max(payouts.c.created_at)))
    if made_at is None:
        return
    # A round's opening is rounded up to a second, and a payout's time is rounded down.
    later = [
        round_.id for round_ in closed_since(transaction, made_at) if round_.terms.opens_at > made_at + 1
    ]
    owed = _owed_by_payee(credits.c.round_id.not_in(later)).subquery()
    flat_minor = owed.c.amount_minor - owed.c.share_minor
    overpaid = transaction.execute(sa.select(owed.c.payee, flat_minor).where(flat_minor < 0))
    _add_to_totals(transaction, Counter(), Counter({payee: -int(amount) for payee, amount in overpaid}))


def has_payout(connection: sa.Connection, payout_id: str) -> bool:
    """Return True if a payout with this id exists."""
    return connection.scalar(sa.select(payouts.c.id).filter_by(id=payout_id)) is not None


def add_payout(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Move all that people are owed into a new payout."""
    owed = _owed_by_payee().subquery()
    due = sa.select(*owed.c, sa.literal(payout_id)).where(owed.c.amount_minor > 0)
    transaction.execute(payouts.insert().values(id=payout_id, created_at=int(now)))
    transaction.execute(payout_lines.insert().from_select([*owed.c.keys(), "payout_id"], due))
    keep(transaction, payouts, id=payout_id)
    keep(transaction, payout_lines, payout_id=payout_id)


def lines_of(connection: sa.Connection, payout_id: str) -> list[PayoutLine]:
    """Return what each payee in a payout is to be paid, in order of payee."""
    lines = sa.select(payout_lines).filter_by(payout_id=payout_id).order_by(payout_lines.c.payee)
    return [PayoutLine(line.payee, line.amount_minor, line.share_minor) for line in connection.execute(lines)]


def mark_paid(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Record that a payout has been sent, unless that is already recorded."""
    if transaction.scalar(sa.select(payments.c.paid_at).filter_by(payout_id=payout_id)) is None:
        transaction.execute(payments.insert().values(payout_id=payout_id, paid_at=int(now)))
        keep(transaction, payments, payout_id=payout_id)


def all_payouts(connection: sa.Connection) -> list[Payout]:
    """Return every payout, newest first."""
    amounts = payout_lines.c.amount_minor, payout_lines.c.share_minor
    totals = (sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger) for column in amounts)
    head = payouts.c.id, payouts.c.created_at, payments.c.paid_at
    query = (
        sa.select(*head, sa.func.count(payout_lines.c.payee), *totals)
        .outerjoin_from(payouts, payments, payments.c.payout_id == payouts.c.id)
        .outerjoin(payout_lines, payout_lines.c.payout_id == payouts.c.id)
        .group_by(*head)
        .order_by(payouts.c.created_at.desc(), payouts.c.id.desc())
    )
    return [Payout(*row) for row in connection.execute(query)]


def _owed_by_payee(*which_credits: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """Build the query for what each payee has earned that is in no payout, and the part of it that is shares."""
    entries = sa.union_all(
        sa.select(shares.c.payee, shares.c.amount_minor, shares.c.amount_minor.label("share_minor")),
        sa.select(credits.c.payee, credits.c.amount_minor, sa.literal(0)).where(*which_credits),
        sa.select(credit_totals.c.payee, credit_totals.c.amount_minor, sa.literal(0)),
        sa.select(payout_lines.c.payee, -payout_lines.c.amount_minor, -payout_lines.c.share_minor),
    ).subquery()
    totals = (sa.func.sum(entries.c[name]).label(name) for name in ("amount_minor", "share_minor"))
    return sa.select(entries.c.payee, *totals).group_by(entries.c.payee)


def _add_to_totals(transaction: ExclusiveTransaction, reports: Counter[str], amounts: Counter[str]) -> None:
    payees = list(amounts)
    for start in range(0, len(payees), PAYEES_PER_QUERY):
        some = payees[start : start + PAYEES_PER_QUERY]
        earlier = credit_totals.delete().where(credit_totals.c.payee.in_(some)).returning(credit_totals)
        for total in transaction.execute(earlier).all():
            reports[total.payee] += total.reports
            amounts[total.payee] += total.amount_minor
        rows = [{"payee": payee, "reports": reports[payee], "amount_minor": amounts[payee]} for payee in some]
        transaction.execute(credit_totals.insert(), rows)
