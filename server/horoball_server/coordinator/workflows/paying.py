"""Paying people: dividing their share of paid invoices, and moving what they are owed into payouts.

Both touch every payee, so both are done in parts. Each part is a short transaction that also stores how far the work
has come. A call writes the parts that its answer needs, and a job on any replica writes the rest, after a crash too.
"""

from horoball import limits
from horoball.errors import NotFoundError, RefusedError
from horoball.text import check_stored_text
from horoball_server.coordinator.store import divisions, pay, payouts
from horoball_server.coordinator.store.payouts import Payout, PayoutLine
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows.coordinator import Coordinator


def share_out(coordinator: Coordinator, transaction: ExclusiveTransaction, invoice_id: int) -> None:
    """Start to divide the people's share of an invoice that has just been paid. Among few, this finishes it."""
    since = coordinator.clock.now() - coordinator.config.policy.period_seconds
    divisions.add(transaction, invoice_id, since=int(since))
    _write_part(coordinator, transaction)


def create_payout(coordinator: Coordinator, payout_id: str) -> None:
    """Start a payout of all that people are owed, unless one with this id exists. For few, this finishes it.

    A payout is kept for good, so one that would hold nothing is refused.
    """
    now = coordinator.clock.checked_now()
    _check_id(payout_id)
    with coordinator.store.exclusive("create payout") as transaction:
        if payouts.find(transaction, payout_id) is None:
            if not (pay.everyones_balance(transaction).owed_minor or divisions.next_unfinished(transaction)):
                raise RefusedError("NOTHING_OWED", "Nobody is owed anything, so no payout was made.")
            payouts.add(transaction, payout_id, now)
            _write_part(coordinator, transaction)


def payout_lines(coordinator: Coordinator, payout_id: str, after: str, *, limit: int) -> list[PayoutLine]:
    """Return the lines of a payout that follow a payee's. There are fewer than `limit` only at the payout's end."""
    while True:
        is_finished = _payout(coordinator, payout_id).is_finished
        with coordinator.store.reading() as connection:
            lines = payouts.lines_after(connection, payout_id, after, limit=limit)
        if is_finished or len(lines) == limit:
            return lines
        advance(coordinator)


def mark_payout_paid(coordinator: Coordinator, payout_id: str) -> None:
    """Record that the operator has sent a payout. Doing so again changes nothing.

    An unfinished payout is refused: nobody has read its last lines, so they would count as paid and never be sent.
    """
    now = coordinator.clock.checked_now()
    if not _payout(coordinator, payout_id).is_finished:
        message = f"Payout {payout_id!r} is still being made. Export all its lines, and send the money first."
        raise RefusedError("PAYOUT_UNFINISHED", message, field="payout_id")
    with coordinator.store.exclusive("mark payout paid") as transaction:
        payouts.mark_paid(transaction, payout_id, now)


def advance(coordinator: Coordinator) -> bool:
    """Write one more part of a division or a payout. Return False if all are finished."""
    with coordinator.store.reading() as connection:
        if not (divisions.next_unfinished(connection) or payouts.next_unfinished(connection)):
            return False
    with coordinator.store.exclusive("pay people") as transaction:
        _write_part(coordinator, transaction)
    return True


def _write_part(coordinator: Coordinator, transaction: ExclusiveTransaction) -> None:
    """Write the next part. Divisions come first, so that a payout holds the shares of earlier invoices."""
    if division := divisions.next_unfinished(transaction):
        divisions.write_part(transaction, division)
    elif payout := payouts.next_unfinished(transaction):
        payouts.write_part(transaction, payout, coordinator.clock.now())


def _payout(coordinator: Coordinator, payout_id: str) -> Payout:
    _check_id(payout_id)
    with coordinator.store.reading() as connection:
        payout = payouts.find(connection, payout_id)
    if payout is None:
        raise NotFoundError("UNKNOWN_PAYOUT", f"There is no payout {payout_id!r}.", field="payout_id")
    return payout


def _check_id(payout_id: str) -> None:
    check_stored_text(payout_id, field="payout_id", limit=limits.MAX_TITLE_CHARACTERS)
