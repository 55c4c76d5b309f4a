"""What a batch of uploads costs beside its own reports: no scan of its round, and no waking of idle jobs."""

import secrets
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa

from horoball_server.coordinator.store import pay, reports
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.store.reports import Attempt
from horoball_server.coordinator.workflows.uploads import Upload, admit
from horoball_server.helper.folder import HelperFolder
from horoball_server.helper.tables import seeds


@contextmanager
def counting_steps():
    """Yield a list that gets an entry for each ten instructions that SQLite runs, for either server."""
    steps = []

    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 10)

    def stop_watching(connection, *_):
        connection.set_progress_handler(None, 0)

    sa.event.listen(sa.Pool, "checkout", watch)
    sa.event.listen(sa.Pool, "checkin", stop_watching)
    try:
        yield steps
    finally:
        sa.event.remove(sa.Pool, "checkout", watch)
        sa.event.remove(sa.Pool, "checkin", stop_watching)


def fill(world, round_id, count):
    """Give both servers' only round this many more reports, with their credits and seeds."""
    attempts = {10**6 + number: Attempt(secrets.token_bytes(16), None) for number in range(count)}
    with world.store.transaction("test") as transaction:
        reports.add_attempts(transaction, round_id, attempts)
        pay.add_credits(transaction, list(map(str, attempts)), round_id=round_id, amount_minor=1)
    rows = [{"round_id": 1, "report_id": attempt.report_id, "seed": b""} for attempt in attempts.values()]
    with (
        HelperFolder(world.deployment.helper, world.clock) as helper,
        helper.database.writing() as connection,
    ):
        connection.execute(seeds.insert(), rows)


def test_no_query_on_a_round_takes_more_steps_when_the_round_is_large(world, monkeypatch):
    monkeypatch.setattr(reports, "IDS_AT_ONCE", 50)
    world.open_load_round()
    [phone] = world.raw_phones(1)
    check_in = phone.check_in()
    round_id = check_in.rounds[0].round_id

    def steps_for(device_ids):
        uploads = [
            Upload(Device("device", device_id, load=True), phone.seal(np.ones(16), check_in))
            for device_id in device_ids
        ]
        with counting_steps() as steps, world.store.reading() as connection:
            assert admit(world.coordinator, uploads) == [None] * len(uploads)
            assert reports.rejections(connection, round_id) == {}
            assert reports.heard_in(connection, [round_id], device_ids) == set(device_ids)
            assert len(reports.accepted_after(connection, round_id, b"")) == 50
        return len(steps)

    small = steps_for(range(100, 164))
    fill(world, round_id, 10_000)
    assert 0 < steps_for(range(200, 264)) < small + 500  # A scan of the round would add 3,000 or more.


def test_only_the_upload_that_makes_its_round_due_wakes_the_jobs(world):
    world.open_load_round(target_cohort=3)
    phones = world.raw_phones(3)
    woken = []
    world.database.after_commit = lambda: woken.append(True)
    for phone in phones[:2]:
        phone.report(np.ones(16))
    assert woken == []
    phones[2].report(np.ones(16))
    assert woken == [True]
