"""Divisions and payouts are written in parts, and stay exact whatever happens between two of them."""

from collections import Counter

import pytest

from horoball.v1 import operator_pb2 as pb
from horoball.wire.channel import pages
from horoball_server.coordinator.store import pay, payee_ranges, tables
from horoball_server.coordinator.workflows import paying
from tests.operations import books
from tests.operations.test_restores import back_up, restore

pytestmark = pytest.mark.slow

PAYEES = [f"{initial}-{number}" for initial in "aZé" for number in range(6)]
"""Their order differs between Python and most collations."""


@pytest.fixture
def world(make_world, new_database, monkeypatch):
    """Each payee has a credit of 5, and the first six have another. A part holds about four credits."""
    monkeypatch.setattr(payee_ranges, "ROWS_AT_ONCE", 4)
    world = make_world(database=new_database())
    books.enrolable(world, *PAYEES)
    books.credit(world, *PAYEES, amount_minor=5)
    books.credit(world, *PAYEES[:6], amount_minor=5)
    return world


def pay_invoice(world, *, share_minor):
    books.settle(world, world.launch(), share_minor // 5)
    [name] = books.invoice(world)
    assert books.receive(world, name).people_share_minor == share_minor


def lines(world, payout_id, size=5):
    found = pages(world.operator.CreatePayout, pb.CreatePayoutRequest(payout_id=payout_id), size)
    listed = [(line.payee, line.amount_minor) for page in found for line in page.lines]
    assert len(dict(listed)) == len(listed)
    return Counter(dict(listed))


def start_payout(world, payout_id):
    return world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id=payout_id, page_size=1))


def assert_balances_add_up(world):
    accounts = books.checked_accounts(world)
    with world.store.reading() as connection:
        balances = [pay.balance(connection, payee=payee) for payee in PAYEES]
    for name in "earned_minor", "share_minor", "owed_minor", "paid_minor":
        assert sum(getattr(balance, name) for balance in balances) == getattr(accounts, name)
    assert min(balance.owed_minor for balance in balances) >= 0
    return accounts


def test_a_payout_holds_the_whole_of_a_division_that_was_under_way(world):
    pay_invoice(world, share_minor=2_400)
    assert 0 < assert_balances_add_up(world).share_held_minor < 2_400
    expected = {payee: 210 if payee in PAYEES[:6] else 105 for payee in PAYEES}
    assert lines(world, "first") == lines(world, "first", size=7) == expected
    assert assert_balances_add_up(world).owed_minor == 0


def test_after_a_restart_the_job_finishes_what_was_begun(world):
    start_payout(world, "first")
    assert [payout.unfinished for payout in books.payouts(world)] == [True]
    pay_invoice(world, share_minor=1_005)
    world.restart_coordinator()
    world.settle()
    assert [(payout.unfinished, payout.payees) for payout in books.payouts(world)] == [(False, len(PAYEES))]
    assert assert_balances_add_up(world).share_minor == 1_005
    assert (lines(world, "first") + lines(world, "second")).total() == 1_005 + 24 * 5


def test_two_payouts_at_once_and_credits_between_their_parts_pay_everyone_once(world):
    start_payout(world, "first")
    with world.store.transaction("credit") as transaction:
        pay.add_credits(transaction, PAYEES, round_id=99, amount_minor=1)
    start_payout(world, "second")
    paid = lines(world, "first") + lines(world, "second")
    assert paid == {payee: 11 if payee in PAYEES[:6] else 6 for payee in PAYEES}
    assert assert_balances_add_up(world).owed_minor == 0


def test_a_payout_cannot_be_marked_as_paid_before_all_its_lines_exist(world, refused):
    request = pb.MarkPayoutPaidRequest(payout_id="first")
    start_payout(world, "first")
    with refused("PAYOUT_UNFINISHED"):
        world.operator.MarkPayoutPaid(request)
    assert assert_balances_add_up(world).paid_minor == 0
    sent = lines(world, "first")
    world.operator.MarkPayoutPaid(request)
    assert assert_balances_add_up(world).paid_minor == sent.total() == 24 * 5


def test_a_later_report_gets_nothing_of_a_division_and_a_leavers_part_is_held_for_the_next(world):
    pay_invoice(world, share_minor=2_400)
    with world.store.exclusive("come and go") as transaction:
        pay.add_credits(transaction, PAYEES[6:12], round_id=1, amount_minor=0)
        pay.fold_credits(transaction, payee="é-5")
    while paying.advance(world.coordinator):
        assert_balances_add_up(world)
    assert assert_balances_add_up(world).share_held_minor == 100
    assert lines(world, "first")["Z-5"] == 105
    pay_invoice(world, share_minor=500)
    world.settle()
    accounts = assert_balances_add_up(world)
    assert (accounts.share_held_minor, accounts.share_minor) == (0, 2_900)


def test_invoices_that_are_paid_during_a_division_are_divided_together(world):
    for _ in range(3):
        pay_invoice(world, share_minor=2_400)
    world.settle()
    with world.store.reading() as connection:
        assert len(connection.execute(tables.shares.select()).all()) == 2 * len(PAYEES)
    assert assert_balances_add_up(world).share_minor == 7_200


def test_a_restore_from_before_a_half_written_payout_pays_nobody_twice_or_never(world, new_database):
    backup = back_up(world)
    pay_invoice(world, share_minor=2_400)
    [sent] = start_payout(world, "first").lines
    restore(world, backup, new_database())
    assert [payout.unfinished for payout in books.payouts(world)] == [True]
    paid = lines(world, "first")
    assert paid == {payee: 210 if payee in PAYEES[:6] else 105 for payee in PAYEES}
    assert paid[sent.payee] == sent.amount_minor
    assert books.pay_out(world, "second") == {}
    assert_balances_add_up(world)


def test_a_restore_during_a_division_holds_the_part_of_the_reports_that_it_lost(world, new_database):
    backup = back_up(world)
    books.credit(world, *PAYEES)
    pay_invoice(world, share_minor=4_200)
    restore(world, backup, new_database())
    world.settle()
    # Each of 42 reports earns 100. The first part had counted two of the 18 that are lost.
    assert assert_balances_add_up(world).share_held_minor == 1_600
    pay_invoice(world, share_minor=500)
    world.settle()
    assert assert_balances_add_up(world).share_minor == 4_700


def test_a_page_token_serves_only_its_own_payout_and_makes_none(world, refused):
    token = start_payout(world, "first").next_page_token
    for payout_id, bad in ("second", token), ("first", token[:-2]), ("first", "zz"):
        with refused("BAD_PAGE_TOKEN"):
            world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id=payout_id, page_token=bad))
    assert len(books.payouts(world)) == 1


def test_the_credits_of_a_payee_who_was_revoked_become_a_total(world):
    world.operator.RevokeDevices(pb.RevokeDevicesRequest(payees=PAYEES[:2]))
    books.enrolable(world, PAYEES[1])
    world.clock.advance(seconds=3_600)
    world.settle()
    with world.store.reading() as connection:
        assert connection.execute(tables.credit_totals.select()).all() == [(PAYEES[0], 2, 10)]
        assert connection.execute(tables.leavers.select()).all() == []
    assert_balances_add_up(world)
