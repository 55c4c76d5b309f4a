"""Tests of both real servers under clocks that jump."""

import sqlite3
from contextlib import closing

import pytest

from horoball.errors import UnavailableError
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.catalog import timestamp
from horoball_sdk.testing import FakeClock
from horoball_server.helper.folder import HelperFolder
from horoball_server.runtime.server_clock import CheckedClock, ClockReading
from tests.harness import DAY, World

pytestmark = pytest.mark.slow

ROLES = "coordinator", "helper"


class Host(FakeClock):
    def __init__(self, true):
        self.true = true
        self.ahead = 0

    def now(self):
        return self.true.now() + self.ahead


class CheckedWorld(World):
    """A world whose phones keep the true time while the servers' clocks may be wrong."""

    def __init__(self, *arguments, **settings):
        self.hosts = {}
        super().__init__(*arguments, **settings)

    def server_clock(self, role):
        host = self.hosts.setdefault(role, Host(self.clock))
        return CheckedClock(host, getattr(self.deployment, role), self.clock.now)

    def jump(self, roles, days):
        for role in roles:
            self.hosts[role].ahead = days * DAY

    def run(self, seconds):
        """Let time pass, and return what the clock's job last said."""
        jobs = self.server.jobs
        for _ in range(seconds // 10):
            self.clock.advance(seconds=10)
            while any([jobs.step_if_due(name) for name in jobs.jobs if name != "clock"]):  # noqa: C419 (each must run)
                pass
        try:
            jobs.step_if_due("clock")
        except UnavailableError as error:
            return str(error)
        return ""

    def stored(self):
        with closing(sqlite3.connect(self.deployment.coordinator / "coordinator.db")) as database:
            tables = "rounds", "models", "devices", "enrolment_codes", "schedule", "vault"
            return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]

    def learns(self, phones):
        version = self.status().latest_model_version
        for _ in range(3):
            for phone in phones:
                phone.sync()
            self.run(10)
        return self.status().latest_model_version > version


@pytest.fixture
def checked(tmp_path):
    settings = {"start_cohort": 2, "target_cohort": 2, "training_only_rounds": 12, "dimensions": 2}
    with CheckedWorld(tmp_path, **settings) as world:
        phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Opera")]
        assert world.learns(phones)
        world.codes(1)
        world.run(30)
        yield world, phones


@pytest.mark.parametrize("roles", [ROLES[:1], ROLES[1:], ROLES])
def test_a_clock_that_is_400_days_ahead_for_a_while_changes_nothing_and_is_named(checked, roles):
    world, phones = checked
    newcomer = world.phone()
    before = world.stored()
    world.jump(roles, 400)
    assert "clock is not trusted" in world.run(20)
    assert world.stored() == before
    assert (newcomer.sync().clock_error_seconds, newcomer.enrolled) == (0, True)
    world.jump(roles, 0)
    assert world.run(10) == ""
    assert world.learns(phones)


def test_after_weeks_down_nothing_is_dated_until_both_agree_and_then_learning_goes_on(checked, refused):
    world, phones = checked
    name = world.launch(start_time=timestamp(world.clock.now() + 5 * DAY))
    world.stop_coordinator()
    world.stop_helper()
    world.clock.advance(days=28)
    world.start_helper()
    world.start_coordinator()
    ending = marketer_pb2.EndCampaignRequest(name=name)
    for dated in world.launch, lambda: world.codes(1), lambda: world.marketer.EndCampaign(ending):
        with refused("CLOCK_IN_DOUBT"):
            dated()
    assert phones[0].sync().clock_error_seconds == 0
    assert world.run(70) == ""
    world.launch()
    assert world.learns(phones)


def test_a_long_error_of_both_deletes_nothing_and_blocks_no_lane_afterwards(checked):
    world, phones = checked
    before = world.stored()
    world.launch()
    waiting = world.launch(by=(newcomer := world.new_marketer("new")), sponsor="New")
    world.jump(ROLES, 400)
    assert world.run(900) == ""
    ahead = next(round_ for round_ in world.status().rounds if round_.task == "training")
    assert ahead.open_time.seconds > world.clock.now() + 399 * DAY
    assert world.stored()[1:4] == before[1:4]
    world.phone().sync()
    world.run(10)

    world.jump(ROLES, 0)
    assert world.run(80) == ""
    round_ = world.operator.GetRound(pb.GetRoundRequest(name=ahead.name)).round
    assert (round_.state, round_.note) == (
        round_.STATE_ABANDONED,
        "It was opened while the clocks were ahead.",
    )
    assert world.status().phones_present == 3
    assert (
        newcomer.GetCampaign(marketer_pb2.GetCampaignRequest(name=waiting)).campaign.state
        == Campaign.STATE_IN_REVIEW
    )
    phones[0].sync()
    assert len(phones[0].offers()) == 1
    assert world.learns(phones)


@pytest.mark.parametrize("roles", [ROLES[:1], ROLES[1:]])
def test_a_takedown_and_a_pause_work_while_a_clock_is_in_doubt(checked, refused, roles):
    world, phones = checked
    names = [world.launch(), world.launch()]
    world.jump(roles, 400)
    assert "clock is not trusted" in world.run(20)
    with refused("CLOCK_IN_DOUBT"):
        world.launch()
    world.operator.TakeDownCampaign(pb.TakeDownCampaignRequest(name=names[0], reason="Phishing"))
    world.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=names[1]))
    phones[0].sync()
    assert phones[0].offers() == []


def test_a_long_error_of_both_does_not_end_the_wait_for_stragglers(checked):
    world, phones = checked
    request = marketer_pb2.GetCampaignRequest(name=world.launch(end_time=timestamp(world.clock.now() + 30)))
    straggler = world.phone("Espresso")

    def is_settled_after(*syncing):
        for phone in syncing:
            phone.sync()
        world.run(10)
        return world.marketer.GetCampaign(request).campaign.state == Campaign.STATE_SETTLED

    assert not is_settled_after(*phones, straggler)
    world.run(30)
    assert not is_settled_after(*phones)
    world.finish(next(round_.name for round_ in world.status().rounds if round_.task == "results"))
    assert not is_settled_after(*phones)

    world.jump(ROLES, 10)
    assert world.run(110) == ""
    assert not is_settled_after()
    world.jump(ROLES, 0)
    assert world.run(80) == ""
    assert is_settled_after(*phones, straggler)


def test_a_coordinator_that_lies_about_the_time_does_not_keep_the_helpers_keys_alive(world):
    world.stop_helper()
    clock = CheckedClock(world.clock, world.deployment.helper, world.clock.now)
    with HelperFolder(world.deployment.helper, clock) as helper:

        def keys():
            with helper.database.reading() as connection:
                return set(helper.vault.read(connection).hpke)

        first = keys()
        jobs = helper.job_runner({})
        for _ in range(70 * DAY // 60):
            world.clock.advance(seconds=60)
            clock.hear(ClockReading(world.clock.now() + 100, True))
            jobs.step_if_due("keys")
        assert clock.doubt()
        assert first.isdisjoint(keys())
