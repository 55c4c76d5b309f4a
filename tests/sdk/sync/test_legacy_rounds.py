"""A phone's file from 0.1.0, and what the phone makes of the rounds that it joined then."""

import sqlite3
import struct
from contextlib import closing

import pytest

from horoball.private_sum.policy import BudgetShare, Policy
from horoball.tasks.results import EventKind
from horoball.wire.public import digest_of
from horoball_sdk import StorageError
from horoball_sdk.store.migrations import migrate
from horoball_sdk.sync.transport import LegacyRound
from horoball_sdk.testing import FakeClock
from tests.harness import DAY, sign_up

START = int(FakeClock().now())
RESULTS_SHARE = Policy().budget(BudgetShare.RESULTS)


def encoded(day):
    """The start of the terms of a round that was open for three days."""
    dates = struct.pack(">qqqq", day, 0, START + day * DAY, START + (day + 3) * DAY)
    return b"horoball v1 terms" + struct.pack(">I", 4) + b"fake" + dates


@pytest.fixture
def old_file(tmp_path):
    """`old_file(charges, events)` writes a file of version 1. Both are given by their days."""

    def write(charges, events=()):
        with closing(sqlite3.connect(path := tmp_path / "old.db")) as database, database:
            migrate(database, 1)
            database.execute("INSERT INTO consents VALUES ('measurement', '1', ?)", [START])
            for day, rho in charges.items():
                period = START + day // 90 * 90 * DAY
                row = digest_of(encoded(day)), rho, period, period + 90 * DAY
                database.execute("INSERT INTO ledger VALUES (?, 'results', 'results', ?, ?, ?)", row)
            for day in events:
                row = day, EventKind.ACCEPTED, START + day * DAY
                database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, 1, 0)", row)
        return path

    return write


@pytest.fixture
def upgrade(fake, monkeypatch):
    """`upgrade(path, day, rounds)` opens an old file and syncs. Returns the days of its charges and pending events."""
    code = fake.code()

    def run(path, day, rounds):
        fake.clock.time = START + day * DAY
        monkeypatch.setattr(fake, "legacy_rounds", lambda call: [LegacyRound(*listed) for listed in rounds])
        with fake.profile(path) as profile:
            assert sign_up(profile, code).sync().error is None
            dates = [(entry["charged_at"] - START) / DAY for entry in profile._phone.ledger.entries()]
            return dates, [event.campaign_id for event in profile._store.events.pending()]

    return run


def test_only_the_events_since_the_last_counted_round_are_sent_again(old_file, upgrade):
    path = old_file({10: 0.01, 20: 0.01}, events=[-1, 5, 15])
    assert upgrade(path, 21, [(encoded(10), True), (encoded(20), False)]) == ([13, 23], [15])


def test_the_old_rounds_are_asked_about_once(old_file, upgrade):
    path = old_file({10: 0.01}, events=[5])
    assert upgrade(path, 21, [(encoded(10), True)]) == ([13], [])
    assert upgrade(path, 22, [(encoded(10), False)]) == ([13], [])


def test_the_events_of_a_round_that_was_pruned_are_not_sent_again(old_file, upgrade):
    path = old_file({10: 0.01, 200: 0.01}, events=[5, 195])
    assert upgrade(path, 201, [(encoded(200), False)]) == ([90, 203], [195])


def test_a_coordinator_cannot_make_a_charge_older_than_it_is(old_file, upgrade):
    lies = [encoded(1), encoded(80)[:-8] + bytes(8), encoded(80)[:20], b""]
    assert upgrade(old_file({80: 0.01}), 85, [(lie, False) for lie in lies]) == ([90], [])


def test_a_share_that_an_erasure_moved_to_an_early_round_keeps_its_late_date(old_file, upgrade):
    path = old_file({1: RESULTS_SHARE, 80: 0})
    assert upgrade(path, 85, [(encoded(1), True), (encoded(80), True)]) == ([83, 90], [])


def test_a_migration_that_fails_at_its_end_leaves_the_old_file_whole(fake, old_file):
    with closing(sqlite3.connect(path := old_file({10: 0.01}, events=[5]))) as database:
        database.execute("CREATE TRIGGER fault BEFORE INSERT ON state BEGIN SELECT raise(ABORT, 'cut'); END")
        before = list(database.iterdump())
        with pytest.raises(StorageError, match="cut"):
            fake.profile(path)
        assert list(database.iterdump()) == before
        database.execute("DROP TRIGGER fault")
    with fake.profile(path) as profile:
        assert profile.privacy().epsilon_spent > 0
