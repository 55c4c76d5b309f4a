"""The people's share of paid invoices, and the accounts around it: every minor unit is accounted for."""

import random
from collections import Counter

import pytest

from horoball_server.coordinator.rules.people_share import divide
from horoball_server.coordinator.store import pay
from tests.operations import books


def paid_invoice(world, accepted):
    books.settle(world, world.launch(), accepted)
    [name] = books.invoice(world)
    return books.receive(world, name)


def test_a_division_is_exact_and_nobody_is_a_unit_from_their_proportion():
    chance = random.Random(1)
    for invoice_id in range(300):
        reports = {f"payee-{number}": chance.randint(1, 90) for number in range(chance.randint(1, 30))}
        pool_minor = chance.randrange(10 ** chance.randint(1, 15))
        shares = divide(pool_minor, reports, invoice_id=invoice_id)
        total = sum(reports.values())
        assert sum(shares.values()) == pool_minor
        assert all(
            abs(shares.get(payee, 0) * total - pool_minor * reports[payee]) < total for payee in reports
        )


def test_no_name_is_favoured_with_the_odd_unit():
    winners = Counter()
    for invoice_id in range(900):
        winners.update(divide(1, {"ann": 1, "bob": 1, "cy": 1}, invoice_id=invoice_id))
    assert min(winners[payee] for payee in ("ann", "bob", "cy")) > 250


def test_half_is_shared_alike_whatever_each_phone_holds_or_accepted(world):
    phones = [world.phone("Espresso"), world.phone("Tea"), world.phone(), world.phone("Jazz", adult=False)]
    world.launch()
    for phone in phones:
        phone.sync()
    [offer] = phones[0].offers()
    phones[0].mark_shown(offer)
    phones[0].accept(offer)
    round_name = world.open_results()
    for phone in phones:
        phone.sync()
    world.finish(round_name)
    books.settle(world, world.launch(), 80)
    [invoice_name] = books.invoice(world)
    assert books.checked_accounts(world).earned_minor == 0
    for _ in range(2):
        assert books.receive(world, invoice_name).people_share_minor == 400
    statements = [phone.statement() for phone in phones]
    assert [(statement.share_minor, statement.owed_minor) for statement in statements] == [(100, 100)] * 4


def test_a_share_is_held_while_nobody_has_reported_in_the_period(world):
    books.credit(world, "early", amount_minor=0)
    world.clock.advance(days=91)
    paid_invoice(world, 100)
    assert books.checked_accounts(world).share_held_minor == 500
    books.enrolable(world, "late")
    books.credit(world, "late", amount_minor=0)
    paid_invoice(world, 40)
    assert books.checked_accounts(world).share_held_minor == 0
    assert books.pay_out(world, "first") == {"late": 700}


def test_the_credit_for_a_round_that_was_open_at_an_erasure_is_folded_once_it_ends(world, query):
    world.launch()
    name = world.open_results()
    phone = world.phone("Espresso")
    phone.sync()
    phone.erase()
    assert phone.sync().erased
    assert query(world, "coordinator", "SELECT count(*) FROM credits") == [(1,)]
    world.clock.advance(days=1)
    world.finish(name)
    world.clock.advance(seconds=3_600)
    world.settle()
    assert query(world, "coordinator", "SELECT count(*) FROM credits") == [(0,)]
    assert query(world, "coordinator", "SELECT reports FROM credit_totals") == [(1,)]


@pytest.mark.slow
def test_statements_payouts_and_accounts_add_up_after_any_order_of_steps(make_world, new_database):
    world = make_world(database=new_database(), people_share_percent=33)
    chance = random.Random(24)
    payees = [f"payee-{number}" for number in range(7)]
    flat = Counter()
    reports = Counter()
    paid = Counter()
    steps = ["report"] * 3 + ["bill", "bill", "invoice", "receive", "receive", "pay", "wait"]
    for number, step in enumerate(chance.sample(steps * 8, 80)):
        if step == "report":
            some = chance.sample(payees, chance.randint(1, 5))
            amount_minor = chance.randrange(3)
            books.enrolable(world, *some[:3])  # The others count as having left.
            books.credit(world, *some, amount_minor=amount_minor)
            flat.update(dict.fromkeys(some, amount_minor))
            reports.update(some)
        elif step == "bill":
            books.settle(world, world.launch(price_minor=chance.randint(1, 99)), chance.randint(-30, 90))
        elif step == "invoice":
            books.invoice(world)
        elif step == "receive":
            for invoice in books.invoices(world)[:2]:
                assert (
                    books.receive(world, invoice.name).people_share_minor == invoice.total_minor * 33 // 100
                )
        elif step == "pay":
            paid.update(books.pay_out(world, f"payout-{number}", mark_paid=chance.random() < 0.7))
        else:
            world.clock.advance(days=chance.choice([1, 100, 200]))
            world.settle()
        accounts = books.checked_accounts(world)
        with world.store.reading() as connection:
            balances = {payee: pay.balance(connection, payee=payee) for payee in payees}
        assert sum(balance.earned_minor for balance in balances.values()) == accounts.earned_minor
        for payee, balance in balances.items():
            assert (balance.reports, balance.earned_minor - balance.share_minor) == (
                reports[payee],
                flat[payee],
            )
            assert balance.earned_minor - paid[payee] == balance.owed_minor >= 0
    assert min(accounts.share_minor, accounts.paid_minor, accounts.in_payout_minor) > 0
