"""Tasks and processes that share a file. Two profiles have two connections, and so lock as two processes do."""

import asyncio
import subprocess
import sys

import pytest

from horoball_sdk import BusyError, Outcome, Purpose
from horoball_sdk.testing import Goal
from tests.harness import COFFEE


@pytest.fixture
def other(fake, phone, tmp_path):
    with fake.profile(tmp_path / "phone.db") as profile:
        yield profile


def beside_a_batch(phone, action, *, fails):
    """Run `action` in one task while another waits inside a batch. Return what each gave or raised."""

    async def edit():
        with phone.batch():
            phone.like("Tea")
            await asyncio.sleep(0)
            if fails:
                raise ConnectionError

    async def act():
        return action(phone)

    async def both():
        return await asyncio.gather(edit(), act(), return_exceptions=True)

    return asyncio.run(both())


@pytest.mark.parametrize("fails", [True, False])
@pytest.mark.parametrize(
    "stop",
    [lambda phone: phone.withdraw(), lambda phone: phone.declare_adult(False), lambda phone: phone.erase()],
    ids=["withdraw", "not an adult", "erase"],
)
def test_another_tasks_batch_gives_way_to_a_withdrawal_which_is_stored_at_once(phone, other, stop, fails):
    def stop_and_look(phone):
        stop(phone)
        return bool(other.consents() and other.adult)

    ending, is_on = beside_a_batch(phone, stop_and_look, fails=fails)
    assert type(ending) is ConnectionError if fails else ending.reason == "BATCH_UNDONE"
    assert (is_on, bool(phone.consents() and phone.adult)) == (False, False)
    assert "Food > Tea" not in [interest.path for interest in phone.interests()]


def test_another_tasks_write_is_refused_and_not_lost_with_a_batch(phone):
    ending, refusal = beside_a_batch(phone, lambda phone: phone.like("Jazz"), fails=False)
    assert (ending, type(refusal), len(phone.interests())) == (None, BusyError, 2)


def test_a_withdrawal_commits_its_batch_so_far_and_outlasts_the_failure_of_the_rest(phone):
    def fail_after(*purposes):
        with phone.batch():
            phone.like("Jazz")
            phone.withdraw(*purposes)
            phone.remove("Espresso")
            raise KeyError

    def likes():
        return {interest.path.rpartition(" > ")[2] for interest in phone.interests()}

    with phone.batch():
        phone.like("Tea")
        with pytest.raises(KeyError):
            fail_after(Purpose.OFFERS)
        phone.like("Chess")
    assert set(phone.consents()) == {"training", "measurement"}
    assert likes() == {"Espresso", "Tea", "Jazz", "Chess"}
    with pytest.raises(KeyError):
        fail_after()
    assert (phone.consents(), likes()) == ({}, {"Espresso", "Tea", "Jazz", "Chess"})


def test_of_two_syncs_one_runs_and_the_other_is_told_so(fake, phone, other, tmp_path, monkeypatch):
    script = f"""
from horoball_sdk.testing import FakeCoordinator, schema_of
print(FakeCoordinator(schema_of(["Tea"])).profile({str(tmp_path / "phone.db")!r}).sync().outcome)
"""
    upload = fake.upload
    told = []

    def sync_meanwhile(call, report):
        told.append(other.sync().outcome)
        told.append(subprocess.check_output([sys.executable, "-c", script], text=True).strip())
        upload(call, report)

    monkeypatch.setattr(fake, "upload", sync_meanwhile)
    fake.open_round()
    assert (phone.sync().reported, told) == (["census"], [Outcome.ALREADY_SYNCING] * 2)
    assert other.sync().outcome is Outcome.SYNCED


def test_a_withdrawal_in_another_process_stops_a_report_that_waits_for_its_slot(
    fake, phone, other, monkeypatch
):
    sleep = fake.clock.sleep
    queued = []

    def stop_in_the_slot(seconds):
        queued.extend(phone._store.outbox.tasks())
        if len(queued) == 2:  # The first wait with a report queued is its padding.
            other.withdraw(Purpose.TRAINING)
        sleep(seconds)

    monkeypatch.setattr(fake.clock, "sleep", stop_in_the_slot)
    fake.open_round()
    assert (phone.sync().outcome, len(queued), fake.vectors) == (Outcome.SYNCED, 2, {})


def test_screens_answer_while_another_process_holds_a_long_batch(fake, phone, other):
    fake.add_campaign("Plain", COFFEE)
    fake.add_experiment(["Tried"], COFFEE, Goal("visit", event="visit"), holdout_percent=50)
    phone.sync()
    with other.batch():
        other.like(*(f"{number} {'x' * 400}" for number in range(6_000)))  # More than SQLite's cache holds.
        assert [offer.title for offer in phone.offers()] == ["Plain"]
        assert (len(phone.interests()), phone.wallet(), phone.experiments(), phone.enrolled) == (
            1,
            [],
            [],
            True,
        )
    phone.offers()
    assert len(phone.experiments()) == 1


def test_a_batch_that_a_full_disk_ended_stores_none_of_its_later_edits(phone, refused):
    def edit():
        with phone.batch():
            phone.like("Tea")
            phone._store.database.run("ROLLBACK")  # As SQLite may when a write fails.
            phone.like("Jazz")

    with refused("BATCH_UNDONE"):
        edit()
    assert len(phone.interests()) == 1


def killed_in_a_batch(fake, folder, stop):
    (folder / "app.json").write_text(fake.config.to_json())
    program = f"""
import os
from horoball_sdk import AppConfig, Profile
profile = Profile("phone.db", AppConfig.load("app.json"))
with profile.batch():
    profile.like("Tea")
    profile.{stop}
    profile.remove("Espresso")
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


@pytest.mark.parametrize("stop", ["withdraw()", "declare_adult(False)"])
def test_a_withdrawal_stands_though_its_batch_is_killed(fake, phone, tmp_path, stop):
    killed_in_a_batch(fake, tmp_path, stop)
    assert (bool(phone.consents() and phone.adult), len(phone.interests())) == (False, 2)


def test_a_sync_that_is_under_way_sends_nothing_after_it(fake, phone, tmp_path, monkeypatch):
    def check_in(call):
        killed_in_a_batch(fake, tmp_path, "withdraw()")
        return usual(call)

    usual = fake.check_in
    fake.open_round()
    monkeypatch.setattr(fake, "check_in", check_in)
    assert (phone.sync().reported, fake.calls.count("upload")) == ([], 0)


def test_a_later_batch_neither_loses_it_nor_lets_it_undo_a_later_consent(fake, phone, tmp_path):
    killed_in_a_batch(fake, tmp_path, "withdraw('measurement', 'offers')")
    with phone.batch():
        phone.withdraw(Purpose.TRAINING)
        phone.consent(Purpose.OFFERS, notice_version="2")
    assert list(phone.consents()) == [Purpose.OFFERS]


def test_it_leaves_no_note_beside_the_file(fake, phone, tmp_path):
    killed_in_a_batch(fake, tmp_path, "withdraw()")
    phone.erase()
    assert {path.name for path in tmp_path.glob("phone.db-*")} <= {"phone.db-journal", "phone.db-sync"}


def test_a_withdrawal_returns_though_another_process_then_takes_the_write_lock(phone, other, refused):
    taken = other._store.database

    def take_the_lock(statement):
        if statement == "BEGIN IMMEDIATE":
            taken.run("BEGIN IMMEDIATE")

    def edit():
        with phone._store.database.waiting_at_most(0), phone.batch():
            phone._store.database._connection.set_trace_callback(take_the_lock)
            phone.withdraw()
            returned.append(True)
            phone.like("Jazz")

    returned = []
    with refused("BATCH_UNDONE"):
        edit()
    taken.run("ROLLBACK")
    assert (returned, other.consents(), len(other.interests())) == ([True], {}, 1)


def test_consent_that_is_given_again_in_the_same_batch_stands(phone):
    with phone.batch():
        phone.withdraw()
        phone.consent(Purpose.OFFERS, notice_version="2")
    phone.sync()
    assert list(phone.consents()) == [Purpose.OFFERS]
