"""When calls leave, and the timeouts that they state, show nothing of the person. The clock is fake."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from horoball.offers.selection import Viewer
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SignedKey
from horoball.tasks.census import CensusTask
from horoball.tasks.results import results_inputs
from horoball_sdk import Outcome, Purpose, decoding
from horoball_sdk.interests import Interests
from horoball_sdk.store.history import Events
from horoball_sdk.sync.timing_slots import SLOT_SECONDS
from horoball_sdk.testing import FakeCoordinator
from tests.harness import COFFEE, SCHEMA, sign_up

QUICK = 1 / 1_024
SLOW = 1 / 4
"""Seconds of work. Like a slot, they are exact in binary."""


def watch(fake):
    """Return a list that gains each call's name, its time from now, and its timeout."""
    seen = []
    started = fake.clock.now()

    def watched(name, method, call, *arguments):
        seen.append((name, fake.clock.now() - started, call.timeout_seconds))
        return method(call, *arguments)

    for name in "check_in", "download", "upload":
        setattr(fake, name, partial(watched, name, getattr(fake, name)))
    return seen


def slow_down(patch, clock, owner, name, seconds):
    function = getattr(owner, name)
    patch.setattr(
        owner, name, lambda *given, **named: clock.advance(seconds=seconds) or function(*given, **named)
    )


@pytest.fixture
def calls_with(tmp_path):
    """`calls_with(scene, seconds)` plays a scene on a new phone, and returns what the coordinator saw."""

    def play(scene, seconds):
        fake = FakeCoordinator(SCHEMA)
        with fake.profile(tmp_path / f"{seconds}.db") as phone, pytest.MonkeyPatch.context() as patch:
            sign_up(phone, fake.code(), "espresso")
            seen = watch(fake)
            scene(fake, phone, lambda *what, seconds=seconds: slow_down(patch, fake.clock, *what, seconds))
        return seen

    return play


def near_a_slots_edge(slow):
    """Stand in for a coordinator that sizes a download to keep the phone busy for just under a slot."""
    slow(decoding, "catalog_of", seconds=SLOT_SECONDS - SLOW / 2)


def a_task(fake, phone, slow):
    slow(decoding, "task_of", seconds=SLOT_SECONDS - SLOW / 2)
    slow(CensusTask, "vector")
    fake.open_round()
    assert phone.sync().reported == ["census"]


def resolving_names(fake, phone, slow):
    near_a_slots_edge(slow)
    slow(Interests, "resolve_pending")
    fake.open_round()
    assert phone.sync().reported == ["census"]


def an_abandoned_round(fake, phone, slow):
    near_a_slots_edge(slow)
    slow(Events, "rounds_sent_to")
    fake.open_round("results", results_inputs([1], [1], events=12))
    assert phone.sync().reported == ["results"]


def a_rejected_report(fake, phone, slow):
    def reject(call, report):
        fake.upload = upload
        slow(Events, "send_again")
        slow(SignedKey, "verified", seconds=SLOT_SECONDS - SLOW / 2)
        raise Rejection.ROUND_CLOSED.error()

    upload = fake.upload
    fake.upload = reject
    fake.open_round("results", results_inputs([1], [1], events=12))
    fake.open_round()
    assert phone.sync().reported == ["census"]


def waiting_for_the_app(fake, phone, slow):
    """A delay between two calls, as when the sync waits for the transaction in `offers`."""
    phone.sync()
    slow(decoding, "model_of")
    fake.open_round()
    assert phone.sync().reported == ["census"]


@pytest.mark.parametrize(
    "scene", [a_task, resolving_names, an_abandoned_round, a_rejected_report, waiting_for_the_app]
)
def test_the_times_and_timeouts_of_calls_do_not_depend_on_how_long_personal_work_takes(calls_with, scene):
    assert calls_with(scene, QUICK) == calls_with(scene, SLOW)


def test_the_wait_grows_with_the_public_size_of_a_round_so_that_no_task_can_outlast_it(fake, phone):
    gaps = []
    for length in 8, 500_000:
        fake.open_round("load", {"length": np.array(length)})
        seen = watch(fake)
        phone.sync()
        gaps.append(seen[-1][1] - seen[-2][1])
    assert gaps == [1.0, 2.0]


def test_a_sync_does_not_wait_while_offers_are_ranked(fake, phone, monkeypatch):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    fake.open_round()
    select = Viewer.select
    reported = []
    with ThreadPoolExecutor(1) as pool:

        def sync_meanwhile(*given):
            reported.extend(pool.submit(phone.sync).result(30).reported)
            return select(*given)

        monkeypatch.setattr(Viewer, "select", sync_meanwhile)
        assert (len(phone.offers()), reported) == (1, ["census"])


def test_the_time_inside_calls_uses_up_the_timeout(fake, phone, monkeypatch):
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    seen = watch(fake)
    slow_down(monkeypatch, fake.clock, fake, "_receive", 3)
    assert phone.sync(timeout_seconds=5).error.reason == "DEADLINE_EXCEEDED"
    assert [timeout for _, _, timeout in seen] == [5, 2]


@pytest.mark.parametrize(
    "stop",
    [
        lambda phone: phone.withdraw(Purpose.TRAINING),
        lambda phone: phone.declare_adult(False),
        lambda phone: phone.erase(),
    ],
    ids=["withdraw", "not an adult", "erase"],
)
def test_a_report_that_waits_for_its_slot_can_still_be_stopped(fake, phone, monkeypatch, stop):
    sleep = fake.clock.sleep
    queued = []

    def stop_in_the_slot(seconds):
        queued.extend(phone._store.outbox.tasks())
        if len(queued) == 2:  # The first wait with a report queued is its padding.
            stop(phone)
        sleep(seconds)

    monkeypatch.setattr(fake.clock, "sleep", stop_in_the_slot)
    fake.open_round()
    assert (phone.sync().outcome, len(queued), fake.vectors) == (Outcome.SYNCED, 2, {})
