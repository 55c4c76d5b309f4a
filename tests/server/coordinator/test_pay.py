import sqlite3
from contextlib import closing

import pytest

from horoball.errors import UnavailableError
from horoball.v1 import operator_pb2 as pb
from horoball_sdk import Outcome
from horoball_sdk.sync.grpc_transport import GrpcTransport
from tests.operations import books


class LostReplies(GrpcTransport):
    def invoke(self, rpc, request, call):
        reply = super().invoke(rpc, request, call)
        if rpc == "Upload":
            raise UnavailableError("UNREACHABLE", "The reply was lost.")
        return reply


@pytest.fixture
def world(make_world):
    """With a training round open, and a credit of 7."""
    world = make_world(credit_minor=7, start_cohort=2, target_cohort=50, training_only_rounds=4, dimensions=2)
    for bystander in world.raw_phones(2, load=False):
        bystander.check_in()
    world.settle()
    return world


def payout(world, payout_id):
    return list(books.pay_out(world, payout_id, mark_paid=False).values())


def amounts(statement):
    return statement.earned_minor, statement.owed_minor, statement.in_payout_minor, statement.paid_minor


def test_the_credit_is_the_same_whatever_the_phone_holds(world):
    phones = [world.phone("Espresso"), world.phone(), world.phone("Tea", adult=False)]
    for phone in phones:
        phone.sync()
    assert [amounts(phone.statement()) for phone in phones] == [(7, 7, 0, 0)] * 3


def test_a_lost_reply_then_restarts_and_a_retry_make_one_credit(world):
    with (
        closing(LostReplies(world.app.coordinator)) as lossy,
        world.phone(name="unlucky", transport=lossy) as phone,
    ):
        assert phone.sync().outcome is Outcome.FAILED
    world.restart_coordinator()
    world.clock.advance(seconds=60)
    phone = world.open_profile("unlucky")
    assert (phone.sync().reported, phone.statement().reports, world.status().rounds[0].cohort) == (
        ["training"],
        1,
        1,
    )
    assert (
        amounts(phone.statement())
        == amounts(world.operator.GetAccounts(pb.GetAccountsRequest()))
        == (7, 7, 0, 0)
    )


def test_money_moves_from_owed_to_paid_once_however_often_each_step_is_repeated(world, refused):
    (phone := world.phone()).sync()
    assert payout(world, "january") == [7]
    world.phone().sync()
    assert (payout(world, "january"), amounts(phone.statement())) == ([7], (7, 0, 7, 0))
    for _ in range(2):
        world.operator.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id="january"))
    assert (payout(world, "february"), payout(world, "march"), amounts(phone.statement())) == (
        [7],
        [],
        (7, 0, 0, 7),
    )
    assert amounts(world.operator.GetAccounts(pb.GetAccountsRequest())) == (14, 0, 7, 7)
    with refused("UNKNOWN_PAYOUT"):
        world.operator.MarkPayoutPaid(pb.MarkPayoutPaidRequest(payout_id="april"))


def test_earnings_survive_withdrawal_and_erasure(world):
    (phone := world.phone()).sync()
    phone.withdraw()
    assert phone.statement().owed_minor == 7
    phone.erase()
    assert phone.sync().erased
    assert payout(world, "january") == [7]


@pytest.mark.parametrize("change", ["UPDATE credits SET amount_minor = 0", "DELETE FROM payout_lines"])
def test_the_database_itself_keeps_accounts_append_only(world, change):
    world.phone().sync()
    payout(world, "january")
    path = world.deployment.coordinator / "coordinator.db"
    with (
        closing(sqlite3.connect(path)) as database,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        database.execute(change)


def test_an_enrolment_code_serves_one_phone(world):
    [code] = world.codes(1)
    outcomes = []
    for phone in (world.phone(), world.phone()):
        phone.enrol(code)
        outcomes.append(phone.sync().error)
    assert (outcomes[0], outcomes[1].reason, world.status().phones) == (None, "CODE_SPENT", 3)
