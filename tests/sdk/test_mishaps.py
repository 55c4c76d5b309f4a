"""Any sequence of calls and mishaps, against a model of what the person has asked for.

Only a HoroballError is caught, so any other error fails the test too.
"""

import json
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from horoball.private_sum.clipping import squared_norm
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.registry import TASKS
from horoball.v1.private_sum_pb2 import Report
from horoball_sdk import Conditions, HoroballError, Purpose, UnavailableError
from horoball_sdk.testing import Audience, FakeCoordinator, FakeKeyStore, Goal
from horoball_simulator.phones.fleet import SimulatedStore
from tests.harness import DAY, SCHEMA
from tests.sdk.test_clock import OffsetClock

KILLS = st.one_of(st.none(), st.none(), st.integers(0, 12))
"""The number of writes and calls that the process survives."""
PROCESSES = st.integers(0, 1)
NAMES = {"Tea": "Food > Tea", "Jazz": "Music > Jazz", "SKU-456": "SKU-456"}
"""The category names that the app gives, each with the id that it is stored under."""


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Held:
    """What the person has stored."""

    consents: frozenset = frozenset()
    likes: frozenset = frozenset()
    purchases: frozenset = frozenset()
    coupons: frozenset = frozenset()

    @classmethod
    def by(cls, profile):
        exported = json.loads(profile.export(timeout_seconds=0))
        stated = (row["category_id"] for row in exported["interests"] if row["source"] == "stated")
        return cls(
            frozenset(profile.consents()),
            frozenset(NAMES.get(name, name) for name in stated),
            frozenset(action["id"] for action in exported["actions"]),
            frozenset(coupon["campaign_id"] for coupon in exported["wallet"]),
        )


class Mishaps(RuleBasedStateMachine):
    """A file that is open twice. A kill copies it as it is at that instant, and life goes on from the copy."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.numbers = count()
        self.fake = FakeCoordinator(SCHEMA)
        self.keys = FakeKeyStore()
        self.clock = OffsetClock(self.fake.clock)
        ends_at = int(self.fake.clock.now()) + 10_000 * DAY
        self.fake.add_campaign("Plain", Audience(), ends_at=ends_at)
        self.fake.add_experiment(
            ["A", "B"], Audience(), Goal("tea", ("Tea",)), holdout_percent=20, window_days=1, ends_at=ends_at
        )
        self.held = Held()
        self.arm = None
        self.bought_at = {}
        self.spent = {}
        self.others = set()
        self.deleted = set()
        """The credentials that were left to other phones, and those that the coordinator was asked to forget."""
        self.profiles = []
        self.backup = None
        self.steps_left = None
        self.remains = None
        for name in "enrol", "check_in", "download", "upload", "delete":
            setattr(self.fake, name, self.mortal(getattr(self.fake, name)))
        for name in "save", "delete":
            setattr(self.keys, name, self.mortal(getattr(self.keys, name)))
        self.open(self.folder / "first.db")

    def teardown(self):
        self.close()
        shutil.rmtree(self.folder)

    def close(self):
        for profile in self.profiles:
            profile.close()

    def open(self, path):
        self.close()
        self.path = path
        stores = [SimulatedStore(path) for _ in range(2)]
        self.profiles = [self.fake.profile(store, clock=self.clock, key_store=self.keys) for store in stores]
        for store in stores:
            store.database._connection.set_trace_callback(
                lambda statement: statement.startswith(("INSERT", "DELETE", "VACUUM")) and self.step()
            )

    def copy(self, path):
        copy = self.folder / f"{next(self.numbers)}.db"
        for suffix in "", "-journal":
            with suppress(FileNotFoundError):
                shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")
        return copy

    def step(self):
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left == -1:
                self.remains = self.copy(self.path)

    def mortal(self, method):
        def call(*given):
            if self.remains:
                raise Killed
            reply = method(*given)
            self.observe(method.__name__, *given)
            self.step()
            return reply

        return call

    def observe(self, name, call=None, report=None):
        """Note what the coordinator has got, from the messages alone."""
        if name == "upload":
            sent = Report.FromString(report)
            [terms] = [terms for terms in self.fake.rounds if terms.digest == sent.terms_digest]
            task = TASKS[terms.task]
            assert task.purpose in self.held.consents
            cost = terms.charge(squared_norm(self.fake.vectors[sent.id]))
            self.spent = self.spent | {sent.id: (task.share, terms.opens_at, cost)}
        elif name == "delete" and call:
            self.deleted.add(call.credential)
        elif name in ("enrol", "check_in", "download"):
            assert self.held.consents

    def do(self, process, kill, action, **changes):
        """A call that returns has all of its effect, one that is refused has none, and one that is killed either."""
        after = replace(self.held, **changes)
        self.steps_left = kill
        try:
            action(self.profiles[process])
        except (HoroballError, Killed):
            after = after if self.remains else self.held
        self.steps_left = None
        if remains := self.remains:
            self.remains = None
            self.open(remains)
            after = after if Held.by(self.profiles[0]) == after else self.held
        self.held = after

    @initialize()
    def first_run(self):
        self.sign_up(0, None)
        self.sync(0, None, Conditions())
        self.buy(0, None)

    @rule(process=PROCESSES, kill=KILLS)
    def sign_up(self, process, kill):
        def action(profile):
            with profile.batch():
                profile.consent(*Purpose, notice_version="1")
                profile.declare_adult()
                if profile.needs_code:
                    profile.enrol(self.fake.code())

        self.do(process, kill, action, consents=frozenset(Purpose))

    @rule(process=PROCESSES, kill=KILLS, name=st.sampled_from(list(NAMES)))
    def like(self, process, kill, name):
        self.do(process, kill, lambda profile: profile.like(name), likes=self.held.likes | {NAMES[name]})

    @rule(process=PROCESSES, kill=KILLS)
    def buy(self, process, kill):
        id_ = str(next(self.numbers))
        store = self.profiles[0]._store
        with store.reading():  # Under a slow clock, a purchase can be dated as early as the last check-in.
            self.bought_at[id_] = store.state.coordinator_time if self.clock.error else self.fake.clock.now()
        purchases = self.held.purchases | {id_}
        self.do(
            process,
            kill,
            lambda profile: profile.record_purchase("Tea", amount_minor=1, id=id_),
            purchases=purchases,
        )

    @rule(process=PROCESSES, kill=KILLS)
    def accept(self, process, kill):
        for offer in self.profiles[process].offers():
            coupons = self.held.coupons | {offer.id}
            self.do(process, kill, lambda profile, offer=offer: profile.accept(offer), coupons=coupons)

    @rule(
        process=PROCESSES,
        kill=KILLS,
        purposes=st.sets(st.sampled_from(Purpose), min_size=1),
        fails=st.booleans(),
    )
    def withdraw(self, process, kill, purposes, fails):
        def in_a_failing_batch(profile):
            with suppress(KeyError), profile.batch():
                profile.withdraw(*purposes)
                raise KeyError

        action = in_a_failing_batch if fails else lambda profile: profile.withdraw(*purposes)
        self.do(process, kill, action, consents=self.held.consents - purposes)

    @rule(process=PROCESSES, kill=KILLS, locked=st.booleans())
    def erase(self, process, kill, locked):
        self.keys.locked = locked
        self.do(process, kill, lambda profile: profile.erase(), **vars(Held()))
        if not self.profiles[0].experiments():
            self.arm = None
        if kill is None and not self.profiles[0].erasure_pending:
            assert set(self.fake._devices) <= self.others
        self.sync(process, kill, Conditions())

    @rule(process=PROCESSES, kill=KILLS, conditions=st.builds(Conditions, metered=st.booleans()))
    def sync(self, process, kill, conditions):
        def action(profile):
            was_pending = profile.erasure_pending
            enrolled = set(self.fake._devices) - self.others
            result = profile.sync(replace(conditions, network_returned=True))
            if was_pending and not self.remains and (result.erased or not profile.erasure_pending):
                assert enrolled.isdisjoint(self.fake._devices)

        self.do(process, kill, action)

    @rule(process=PROCESSES, kill=KILLS, days=st.sampled_from([0, 1.1, 45]))
    def live_through_rounds(self, process, kill, days):
        self.fake.clock.advance(days=days)
        self.fake.open_round(fraction=0.45)
        self.fake.open_results()
        self.sync(process, kill, Conditions())

    @rule(error=st.sampled_from([0, -600, DAY / 2, 20 * DAY, 365 * DAY, -365 * DAY]), syncs=st.booleans())
    def set_the_clock(self, error, syncs):
        self.clock.error = error
        if syncs:
            self.sync(0, None, Conditions())

    @rule(locked=st.booleans(), offline=st.booleans())
    def lock_and_go_offline(self, locked, offline):
        self.keys.locked = locked
        self.fake.failure = UnavailableError("UNREACHABLE", "Cut.") if offline else None

    @rule(keys_too=st.booleans(), older=st.booleans())
    def restore_on_another_phone(self, keys_too, older):
        """An older file knows nothing of what came after it, so the model goes back with it."""
        present = self.copy(self.path), self.held, self.arm, self.spent
        (path, self.held, self.arm, self.spent) = self.backup if older and self.backup else present
        self.backup = present
        self.others = set(self.fake._devices)
        self.keys.locked = False
        self.keys.secret = self.keys.secret if keys_too else None
        self.open(self.copy(path))
        self.profiles[0].consent(*Purpose, notice_version="1")
        self.profiles[0].enrol(self.fake.code(), afresh=True)
        self.held = replace(self.held, consents=frozenset(Purpose))

    @invariant()
    def the_file_holds_just_what_the_person_asked_for(self):
        held = Held.by(self.profiles[1])
        now = self.fake.clock.now()
        expired = {
            id_ for id_ in self.held.purchases - held.purchases if now - self.bought_at[id_] > 179 * DAY
        }
        self.held = replace(self.held, purchases=self.held.purchases - expired)
        assert held == self.held

    @invariant()
    def an_arm_never_changes(self):
        arm = next((entry.arm for entry in self.profiles[0].experiments()), None)
        assert self.arm in (None, arm)
        self.arm = arm

    @invariant()
    def an_erased_phone_is_never_known_again(self):
        assert self.deleted.isdisjoint(self.fake._devices)

    @invariant()
    def no_budget_is_overdrawn(self):
        for share in BudgetShare:
            charges = [(at, cost) for payer, at, cost in self.spent.values() if payer is share]
            for start, _ in charges:  # A report is made within a day of its round's opening.
                total = sum(cost for at, cost in charges if start <= at < start + 89 * DAY)
                assert total <= self.fake.config.policy.budget(share) * (1 + 1e-9)


@pytest.mark.parametrize("lives", [15, pytest.param(200, marks=pytest.mark.slow)])
def test_no_mishap_undoes_a_withdrawal_loses_data_or_overdraws_a_budget(lives):
    chosen = settings(
        max_examples=lives,
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Mishaps, settings=chosen)
