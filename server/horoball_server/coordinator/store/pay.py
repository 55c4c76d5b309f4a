"""People's pay in the database: a credit for each report, and the balance of credits, shares and payouts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from horoball_server.coordinator.store.payee_ranges import PayeeRange
from horoball_server.coordinator.store.rounds import closed_since
from horoball_server.coordinator.store.tables import (
    credit_totals,
    credits,
    devices,
    divisions,
    enrolment_codes,
    leavers,
    payments,
    payout_lines,
    payout_totals,
    round_credits,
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
TABLES_OF_BALANCES = credits, credit_totals, shares, payout_lines
"""The tables whose rows make up what a payee is owed."""
_NO_ROUND = 0
_UNFINISHED_ROUNDS = sa.select(rounds.c.id).where(rounds.c.active_lane.is_not(None))
_ADD_TO_ROUND = (
    round_credits.update()
    .filter_by(round_id=sa.bindparam("id"))
    .values(
        reports=round_credits.c.reports + sa.bindparam("more_reports"),
        amount_minor=round_credits.c.amount_minor + sa.bindparam("more_minor"),
    )
)
_CREDITED = sa.select(credits.c.payee).where(
    # Adding zero keeps the database off the index by round, on which each batch would read all the round's credits.
    credits.c.round_id + 0 == sa.bindparam("round_id"),
    credits.c.payee.in_(sa.bindparam("payees", expanding=True)),
)


@dataclass(frozen=True)
class Balance:
    """What one payee, or everyone together, has earned, and how much of that has been paid."""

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
class Statement(Balance):
    """One payee's balance, with the number of reports that earned it."""

    reports: int


def add_credits(transaction: Transaction, payees: Sequence[str], *, round_id: int, amount_minor: int) -> None:
    """Credit each of these payees for a report in a round, which the caller has locked."""
    if payees:
        rows = [{"payee": payee, "round_id": round_id, "amount_minor": amount_minor} for payee in payees]
        transaction.execute(credits.insert(), rows)
        _add_to_round(transaction, round_id, reports=len(payees), amount_minor=len(payees) * amount_minor)


def credited_among(connection: sa.Connection, round_id: int, payees: Sequence[str]) -> set[str]:
    """Return those of these payees who have been credited for a round, through any phone that they have or had."""
    return set(connection.scalars(_CREDITED, {"round_id": round_id, "payees": payees}))


def fold_credits(
    transaction: ExclusiveTransaction, *which: sa.ColumnElement[bool], **where: int | str
) -> bool:
    """Add some credits, such as a `payee`'s or a `round_id`'s, to their payees' totals, and forget their rounds.

    Credits for a round that is unfinished stay, since they keep their payee from being paid for it twice. Return True
    if there may be more to fold.
    """
    is_finished = credits.c.round_id.not_in(_UNFINISHED_ROUNDS)
    some = sa.select(credits.c.id).filter_by(**where).where(is_finished, *which).limit(CREDITS_AT_ONCE)
    folded = transaction.execute(credits.delete().where(credits.c.id.in_(some)).returning(credits)).all()
    reports = Counter(credit.payee for credit in folded)
    amounts: Counter[str] = Counter()
    for credit in folded:
        amounts[credit.payee] += credit.amount_minor
    _add_to_totals(transaction, reports, amounts)
    for round_id, count in Counter(credit.round_id for credit in folded).items():
        _add_to_round(transaction, round_id, reports=-count, amount_minor=0)
    return len(folded) == CREDITS_AT_ONCE


def fold_credits_of_leavers(transaction: ExclusiveTransaction) -> bool:
    """Keep only a total for some payees who have neither a phone nor a code any more. Return False if none waited.

    An erasure does this at once, but not for a round that is unfinished, and a restore brings credits back.
    """
    has_waited = sa.select(leavers).where(leavers.c.round_id.not_in(_UNFINISHED_ROUNDS))
    first = transaction.execute(has_waited.order_by(leavers.c.round_id).limit(1)).first()
    if first is None:
        return False
    queue = sa.select(leavers.c.payee).filter_by(round_id=first.round_id).order_by(leavers.c.payee)
    payees = set(transaction.scalars(queue.limit(LEAVERS_AT_ONCE)))
    gone = set(payees)
    for table in devices, enrolment_codes:
        gone.difference_update(transaction.scalars(sa.select(table.c.payee).where(table.c.payee.in_(payees))))
    if not fold_credits(transaction, credits.c.payee.in_(gone)):
        done = leavers.delete().filter_by(round_id=first.round_id).where(leavers.c.payee.in_(payees))
        transaction.execute(done)
        unfolded = sa.select(credits.c.payee, credits.c.round_id).where(credits.c.payee.in_(gone))
        transaction.execute(leavers.insert().from_select(["payee", "round_id"], unfolded))
    return True


def balance(connection: sa.Connection, *, payee: str) -> Statement:
    """Return one payee's balance. One statement reads it all, so it adds up."""

    def own(column: sa.Column[int], *which: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
        return _total(column, column.table.c.payee == payee, *which)

    unfolded_reports = sa.select(sa.func.count(credits.c.id)).filter_by(payee=payee).scalar_subquery()
    is_paid = payout_lines.c.payout_id.in_(sa.select(payments.c.payout_id))
    query = sa.select(
        own(credits.c.amount_minor) + own(credit_totals.c.amount_minor) + own(shares.c.amount_minor),
        own(shares.c.amount_minor),
        own(payout_lines.c.amount_minor, ~is_paid),
        own(payout_lines.c.amount_minor, is_paid),
        unfolded_reports + own(credit_totals.c.reports),
    )
    return Statement(*map(int, connection.execute(query).one()))


def everyones_balance(connection: sa.Connection) -> Balance:
    """Return the balance of all payees together, from the totals of rounds, divisions and payouts."""
    is_paid = payout_totals.c.payout_id.in_(sa.select(payments.c.payout_id))
    query = sa.select(
        _total(round_credits.c.amount_minor) + _total(divisions.c.divided_minor),
        _total(divisions.c.divided_minor),
        _total(payout_totals.c.total_minor, ~is_paid),
        _total(payout_totals.c.total_minor, is_paid),
    )
    return Balance(*map(int, connection.execute(query).one()))


def restore_paid_credits(transaction: ExclusiveTransaction) -> None:
    """Credit payees again with what a payout holds for them, if a restore has lost the credits that earned it.

    No payout holds the credits for a round that opened after the last one was written, so those stay owed.
    """
    made_at = transaction.scalar(sa.select(sa.func.max(payout_totals.c.written_at)))
    if made_at is None:
        return
    # A round's opening is rounded up to a second, and a payout's time is rounded down.
    later = [
        round_.id for round_ in closed_since(transaction, made_at) if round_.terms.opens_at > made_at + 1
    ]
    owed = owed_by_payee(PayeeRange("", None), credits.c.round_id.not_in(later)).subquery()
    flat_minor = owed.c.amount_minor - owed.c.share_minor
    overpaid = transaction.execute(sa.select(owed.c.payee, flat_minor).where(flat_minor < 0))
    lost_minor = Counter({payee: -int(amount) for payee, amount in overpaid})
    _add_to_round(transaction, _NO_ROUND, reports=0, amount_minor=lost_minor.total())
    _add_to_totals(transaction, Counter(), lost_minor)


def owed_by_payee(payees: PayeeRange, *which_credits: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """Build the query for what each payee has earned that is in no payout, and the part of it that is shares."""

    def entries(table: sa.Table, amount_minor: Any, share_minor: Any) -> sa.Select[Any]:
        columns = amount_minor.label("amount_minor"), share_minor.label("share_minor")
        return sa.select(table.c.payee, *columns).where(payees.holds(table))

    ledger = sa.union_all(
        entries(shares, shares.c.amount_minor, shares.c.amount_minor),
        entries(credits, credits.c.amount_minor, sa.literal(0)).where(*which_credits),
        entries(credit_totals, credit_totals.c.amount_minor, sa.literal(0)),
        entries(payout_lines, -payout_lines.c.amount_minor, -payout_lines.c.share_minor),
    ).subquery()
    totals = (sa.func.sum(ledger.c[name]).label(name) for name in ("amount_minor", "share_minor"))
    return sa.select(ledger.c.payee, *totals).group_by(ledger.c.payee)


def _total(column: sa.Column[int], *which: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
    return sa.select(sa.func.coalesce(sa.func.sum(column), 0)).where(*which).scalar_subquery()


def _add_to_round(transaction: Transaction, round_id: int, *, reports: int, amount_minor: int) -> None:
    more = {"id": round_id, "more_reports": reports, "more_minor": amount_minor}
    if not transaction.execute(_ADD_TO_ROUND, more).rowcount:
        row = {"round_id": round_id, "reports": reports, "amount_minor": amount_minor}
        transaction.execute(round_credits.insert(), row)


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
