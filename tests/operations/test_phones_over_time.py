"""Real phones against both servers: the budget over months, people with two phones, and reports that go astray."""

from contextlib import closing

import pytest

from horoball import limits
from horoball.errors import UnavailableError
from horoball.private_sum.policy import BudgetShare
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball_sdk import Outcome
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.coordinator.rules import results_rounds
from horoball_server.coordinator.workflows import rounds
from horoball_server.helper import aggregator
from tests.harness import DAY, sign_up


def code_for(world, payee):
    return world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=[payee])).codes[0]


def test_a_plan_that_starts_on_day_70_keeps_every_90_days_within_the_budget(make_world):
    world = make_world(start_cohort=2, target_cohort=2, training_only_rounds=3, dimensions=2)
    world.clock.advance(days=70)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    for _ in range(12):
        for _ in range(2):  # The first visit shows that the phones are there.
            assert [phone.sync().refusals for phone in phones] == [[], []]
            world.settle()
        world.clock.advance(days=11)
        world.settle()
    charges = [(entry["charged_at"], entry["rho"]) for entry in phones[0]._phone.ledger.entries()]
    most = max(sum(rho for at, rho in charges if start <= at <= start + 90 * DAY) for start, _ in charges)
    assert 0.999 < most / world.app.policy.budget(BudgetShare.LEARNING) <= 1
    assert len(charges) == 6  # The second plan went on as the first left the window.


def test_two_installs_of_one_payee_give_one_learning_report_and_earn_one_credit(learning):
    world, (other, _) = learning
    first, second, third = (
        sign_up(world.open_profile(name), code_for(world, "ada"), "Tea") for name in ("a", "b", "c")
    )
    assert first.sync().reported == ["training"]
    assert [refusal.reason for refusal in second.sync().refusals] == ["PAYEE_REPORTED"]
    first.erase()
    assert first.sync().erased
    assert [refusal.reason for refusal in third.sync().refusals] == ["PAYEE_REPORTED"]
    other.sync()
    assert (world.finish("rounds/1").round.cohort, second.statement().earned_minor) == (2, 1)


def test_a_revoked_phone_that_enrols_again_outlasts_a_restart(world):
    phone = sign_up(world.open_profile("phone"), code_for(world, "ada"))
    phone.sync()
    world.operator.RevokeDevices(pb.RevokeDevicesRequest(payees=["ada"]))
    world.restart_coordinator()  # A running one remembers a caller for a few seconds.
    phone.close()
    phone = world.open_profile("phone", transport=world.transport)
    assert phone.sync().outcome is Outcome.FAILED
    phone.enrol(code_for(world, "ada"))
    assert phone.sync().outcome is Outcome.SYNCED
    world.restart_coordinator()
    assert world.status().phones == 1


def test_a_phone_that_is_never_heard_from_again_is_forgotten_in_time(world):
    _, live = phones = [world.phone(), world.phone()]
    for phone in phones:
        phone.sync()
    for days, known in (limits.MAX_SILENT_DAYS, 2), (1, 1):
        world.clock.advance(days=days)
        assert live.sync().outcome is Outcome.SYNCED
        world.settle()
        assert world.status().phones == known


class Unreliable(GrpcTransport):
    loses = None

    def upload(self, call, report):
        if self.loses != "request":
            super().upload(call, report)
        if self.loses:
            raise UnavailableError("UNREACHABLE", "Cut.")


@pytest.mark.parametrize(
    ("loses", "others", "counted"),
    [("request", 2, [0, 1, 0]), ("reply", 2, [1, 0, 0]), (None, 0, [1, 0]), ("reply", 0, [1, 0])],
    ids=["late", "reply lost", "round releases nothing", "reply lost and nothing released"],
)
def test_an_acceptance_is_counted_once_whatever_becomes_of_its_first_report(
    world, monkeypatch, loses, others, counted
):
    tallies = []
    tallies_of = results_rounds.tallies_of
    for server in rounds, aggregator:
        monkeypatch.setattr(server, "discrete_gaussian", lambda length, scale: 0)
    monkeypatch.setattr(
        results_rounds, "tallies_of", lambda *given: tallies.append(tallies_of(*given)) or tallies[-1]
    )
    network = world.enter_context(closing(Unreliable(world.app.coordinator)))
    phone = world.phone("Espresso", transport=network)
    crowd = [world.phone(), world.phone()]
    campaign = world.launch()
    for member in phone, *crowd:
        member.sync()
    phone.accept(phone.offers()[0])
    for network.loses, present in (loses, others), (None, 2), (None, 2):
        name = world.open_results()
        for member in phone, *crowd[:present]:
            member.sync()
        world.finish(name)
        world.clock.advance(seconds=60)
    assert [round(tally.accepted) for release in tallies for tally in release.values()] == counted
    assert len(world.marketer.GetResults(marketer_pb2.GetResultsRequest(name=campaign)).periods) == len(
        counted
    )


def test_a_round_is_closed_before_a_late_report_is_refused(world, refused):
    world.open_load_round()
    [phone] = world.raw_phones(1)
    report = phone.seal([0] * 16)
    world.clock.advance(days=3.1)
    with refused("ROUND_CLOSED"):
        phone.upload(report)
    [round_] = world.status().rounds
    assert round_.state != round_.STATE_OPEN
