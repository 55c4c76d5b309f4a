"""When calls leave, and the timeouts that they state, show nothing of the person. The clock is fake."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest

from horoball import limits
from horoball.offers.selection import Viewer
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SignedKey
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.tasks.census import CensusTask
from horoball.tasks.results import results_inputs
from horoball_sdk import Conditions, Host, Outcome, Purchase, Purpose, decoding
from horoball_sdk.interests import Interests
from horoball_sdk.store.history import Events
from horoball_sdk.store.preferences import InterestRows
from horoball_sdk.store.purchases import PurchaseRows
from horoball_sdk.store.store import Store
from horoball_sdk.sync import rehearsal, reporting
from horoball_sdk.sync.timing_slots import SLOT_SECONDS
from horoball_sdk.testing import Audience, FakeCoordinator, Goal, schema_of
from tests.harness import COFFEE, SCHEMA, sign_up
from tests.sdk.test_upgraded_files import as_of_second_release

QUICK = 1 / 1_024
SLOW = 1 / 4
"""Seconds of work. Like a slot, they are exact in binary."""


@pytest.fixture(autouse=True)
def _own_rehearsals():
    """Every fake coordinator opens the same rounds, and these tests change how long their rehearsals take."""
    rehearsal.forget()
    yield
    rehearsal.forget()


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
        rehearsal.forget()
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
    slow(reporting, "take_contribution")
    fake.open_round()
    assert phone.sync().reported == ["census"]


def resolving_names(fake, phone, slow):
    near_a_slots_edge(slow)
    slow(phone._store.interests, "remove")
    fake.open_round()
    assert phone.sync().reported == ["census"]


def an_abandoned_round(fake, phone, slow):
    near_a_slots_edge(slow)
    slow(phone._store.events, "rounds_sent_to")
    fake.open_round("results", results_inputs([1], [1], events=12))
    assert phone.sync().reported == ["results"]


def a_rejected_report(fake, phone, slow):
    def reject(call, report):
        fake.upload = upload
        slow(phone._store.events, "send_again")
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


def test_the_pad_grows_with_the_time_that_this_host_takes_over_an_invented_person(tmp_path):
    calls = []
    for seconds in QUICK, 3:
        rehearsal.forget()
        fake = FakeCoordinator(SCHEMA)
        with fake.profile(tmp_path / f"{seconds}.db") as phone, pytest.MonkeyPatch.context() as patch:
            slow_down(patch, fake.clock, rehearsal, "learning_contribution", 1)
            slow_down(patch, fake.clock, reporting, "take_contribution", seconds)
            calls.append(watch(fake))
            fake.open_round()
            assert sign_up(phone, fake.code(), "espresso").sync().reported == ["census"]
    assert calls[0] == calls[1]


def test_the_pad_covers_reading_all_the_invented_interests_although_only_a_sample_is_timed(calls_with):
    ids = [f"Item {place}" for place in range(100)]

    def scene(count, fake, phone, slow):
        fake.schema = schema_of(ids)
        read = InterestRows.in_force

        def read_slowly(table, *given):
            rows = read(table, *given)
            fake.clock.advance(seconds=len(rows) * QUICK)
            return rows

        phone.sync()
        with phone.batch():
            for number in range(count // 100):
                phone.like(*ids, source=str(number))
        fake.open_round()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(InterestRows, "in_force", read_slowly)
            assert phone.sync().reported == ["census"]

    assert calls_with(partial(scene, 0), QUICK) == calls_with(
        partial(scene, rehearsal.INVENTED_INTERESTS), SLOW
    )


def test_the_pad_covers_reading_the_purchases_however_many_the_app_has_recorded(calls_with):
    def scene(receipts, fake, phone, slow):
        read = PurchaseRows.lines

        def read_slowly(table, **named):
            lines = read(table, **named)
            fake.clock.advance(seconds=len(lines) * QUICK)
            return lines

        phone.sync()
        lines = [("Tea", 1)] * limits.MAX_RECEIPT_LINES
        phone.record_purchases(Purchase(str(number), lines) for number in range(receipts))
        fake.open_round()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(PurchaseRows, "lines", read_slowly)
            assert phone.sync().reported == ["census"]

    assert calls_with(partial(scene, 0), QUICK) == calls_with(partial(scene, 120), SLOW)


@pytest.mark.parametrize("lever", ["ambiguous names", "long paths"])
def test_decoy_categories_do_not_make_the_rehearsal_cheaper_than_a_persons_interests(calls_with, lever):
    """The deepest categories share one short name. The person's lie higher, in a sensitive branch with a long name."""
    decoys = ["Same"] * rehearsal.SAMPLED_INTERESTS
    targets = [f"Target {number}" for number in range(300)]
    names = ("x" * limits.MAX_NAME_CHARACTERS, "Top", "Middle", *decoys, *targets)
    parents = np.array([NO_PARENT, NO_PARENT, 1] + [2] * len(decoys) + [0] * len(targets))
    places = np.arange(len(names))
    hostile = Schema(Taxonomy(tuple(map(str, places)), names, parents, places == 0))

    def scene(likes, fake, phone, slow):
        path = Interests._path

        def hash_slowly(interests, category_id):
            text = path(interests, category_id)
            fake.clock.advance(seconds=QUICK * (len(text) > limits.MAX_NAME_CHARACTERS))
            return text

        phone.sync()
        phone.like(likes)
        fake.schema = hostile
        fake.open_round()
        with pytest.MonkeyPatch.context() as patch:
            if lever == "long paths":
                patch.setattr(Interests, "_path", hash_slowly)
            else:
                slow_down(patch, fake.clock, InterestRows, "remove", 2 * QUICK)
            assert phone.sync().reported == ["census"]

    assert calls_with(partial(scene, []), QUICK) == calls_with(partial(scene, targets), SLOW)


def test_a_round_whose_rehearsal_is_too_slow_is_refused_uncharged(fake, phone, monkeypatch):
    slow_down(monkeypatch, fake.clock, CensusTask, "vector", 600)
    fake.open_round()
    assert ([refusal.reason for refusal in phone.sync().refusals], phone.privacy().epsilon_spent) == (
        ["TOO_SLOW"],
        0,
    )
    monkeypatch.undo()
    assert phone.sync().reported == ["census"]


def test_the_phone_hangs_up_before_it_tidies_and_the_next_sync_does_not_show_how_long_that_took(
    fake, tmp_path, monkeypatch
):
    hang_ups = []

    class Line:
        def hang_up(self):
            hang_ups.append(fake.clock.now())

    monkeypatch.setattr("random.uniform", lambda least, most: 1)
    seen = []
    for seconds in QUICK, 7:
        started = fake.clock.time = math.ceil(fake.clock.now())
        with (
            fake.profile(tmp_path / f"{seconds}.db", host=Host(network=Line())) as phone,
            monkeypatch.context() as patch,
        ):
            slow_down(patch, fake.clock, Store, "expire", seconds)
            slow_down(patch, fake.clock, Interests, "resolve_pending", seconds)
            wait = sign_up(phone, fake.code(), "espresso").sync().next_sync_seconds
            seen.append((hang_ups[-1] - started, fake.clock.now() + wait - started))
    assert seen[0] == seen[1]


def held_up_timer(offset):
    """Return a scene in which work on personal data delays a timer that is set some seconds after the due time."""

    def scene(fake, phone, slow):
        fake.clock.advance(seconds=phone.sync().next_sync_seconds + offset)
        slow(Interests, "record")
        phone.like("Tea")
        assert phone.sync().outcome is Outcome.SYNCED

    return scene


def a_check_in_behind_a_sync(fake, phone, slow):
    slow(Store, "expire")
    phone.sync()
    phone.sync(Conditions(downloads_only=True))


def a_like_in_another_thread(fake, phone, slow):
    """The sync is asked for just before a slot's edge, and has to wait for the file."""
    fake.clock.advance(seconds=SLOT_SECONDS - SLOW / 2)
    slow(phone._store.database, "refuse_inside_batch")
    phone.sync()


@pytest.mark.parametrize(
    ("scene", "seconds"),
    [
        (held_up_timer(0), 1.75),
        (held_up_timer(-1 / 64), 1.75),
        (held_up_timer(-3_600), SLOW),
        (held_up_timer(3_600), SLOW),
        (a_check_in_behind_a_sync, 0.75),
        (a_like_in_another_thread, SLOT_SECONDS),
    ],
    ids=["due", "a little early", "own timer, before", "own timer, after", "queued", "another thread"],
)
def test_a_syncs_first_call_does_not_show_the_work_that_held_it_up(calls_with, monkeypatch, scene, seconds):
    monkeypatch.setattr("random.uniform", lambda least, most: 1)
    assert calls_with(scene, QUICK) == calls_with(scene, seconds)


def test_a_sync_behind_another_allows_more_for_tidying_after_larger_catalogs(calls_with):
    def scene(fake, phone, slow):
        fake.add_campaign("Large", COFFEE)
        fake.change_campaign(1, audience=Audience(none_of=("x" * 500_000,)))
        a_check_in_behind_a_sync(fake, phone, slow)

    assert calls_with(scene, QUICK) == calls_with(scene, 4.75)


def test_a_clock_that_was_ahead_does_not_hold_up_the_first_call(fake, phone):
    fake.clock.advance(days=-1)
    seen = watch(fake)
    phone.sync()
    assert seen[0][1] <= 2 * SLOT_SECONDS


@pytest.mark.parametrize(("width", "is_sent"), [(20, True), (400, False)])
def test_an_older_releases_outcome_is_sent_only_if_the_pad_of_every_phone_covers_its_goals(
    tmp_path, width, is_sent
):
    ids = [f"{number:0{width}}" for number in range(600)]
    gaps = []
    for likes in [], ["Coffee"]:
        fake = FakeCoordinator(schema_of(["Coffee", *ids]))
        fake.add_experiment(["A", "B"], COFFEE, Goal("bought", tuple(ids)), window_days=1)
        path = tmp_path / f"{len(gaps)}.db"
        phone = sign_up(fake.profile(path), fake.code(), *likes)
        phone.sync()
        assert len(phone.offers()) == len(likes)
        fake.clock.advance(days=2)
        fake.open_results()
        fake.listings.clear()
        phone.sync(Conditions(downloads_only=True))
        as_of_second_release(phone, path)
        seen = watch(fake)
        with fake.profile(path) as upgraded:
            assert upgraded.sync().reported == ["results"]
            assert len(upgraded.experiments()) == len(likes)
        gaps.append(seen[-1][1] - seen[-2][1])
    [vector] = fake.vectors.values()
    assert (gaps[0], vector.any()) == (gaps[1], is_sent)


def test_taking_back_an_outcome_does_not_write_its_goals_again(tmp_path):
    ids = [f"{number:0400}" for number in range(600)]
    fake = FakeCoordinator(schema_of(["Coffee", *ids]))
    fake.add_experiment(["A", "B"], COFFEE, Goal("bought", tuple(ids)), window_days=1)
    with fake.profile(tmp_path / "a.db") as phone:
        sign_up(phone, fake.code(), "Coffee").sync()
        phone.offers()
        fake.clock.advance(days=2)
        terms = fake.open_results()
        phone.sync()
        written = psutil.Process().io_counters().write_chars
        with phone._store.transaction():
            phone._store.send_again({terms.digest})
            assert len(phone._store.entries.pending(fake.clock.now())) == 1
        assert psutil.Process().io_counters().write_chars - written < len("".join(ids)) / 2


def test_a_catalog_over_the_limit_is_refused_even_if_the_phone_holds_it_for_another_use(
    fake, phone, monkeypatch
):
    fake.add_campaign("Huge", COFFEE)
    fake.change_campaign(1, audience=Audience(none_of=("x" * limits.MAX_CATALOG_DOWNLOAD_BYTES,)))
    assert phone.sync().error.reason == "DOWNLOAD_TOO_LARGE"
    fake.listings.clear()
    fake.model = {**fake.model, "spare": np.zeros(limits.MAX_CATALOG_DOWNLOAD_BYTES, np.uint8)}
    fake.clock.advance(seconds=60)
    assert phone.sync().outcome is Outcome.SYNCED
    honest = fake.check_in(None)
    monkeypatch.setattr(fake, "check_in", lambda call: replace(honest, catalog_digest=honest.model_digest))
    assert phone.sync().error.reason == "DOWNLOAD_TOO_LARGE"


def test_long_goals_lengthen_the_pad_of_every_phone_alike_even_after_they_have_left_the_catalog(tmp_path):
    ids = [f"{number:0400}" for number in range(600)]
    gaps = []
    for likes, goal_ids in ([], ids[:1]), ([], ids), (["Coffee"], ids):
        fake = FakeCoordinator(schema_of(["Coffee", *ids]))
        fake.add_experiment(["A", "B"], COFFEE, Goal("bought", tuple(goal_ids)), window_days=1)
        with fake.profile(tmp_path / f"{len(gaps)}.db") as phone:
            sign_up(phone, fake.code(), *likes).sync()
            assert len(phone.offers()) == len(likes)
            fake.clock.advance(days=2)
            fake.open_results()
            fake.listings.clear()
            seen = watch(fake)
            assert phone.sync().reported == ["results"]
        gaps.append(seen[-1][1] - seen[-2][1])
    assert gaps[0] < gaps[1] == gaps[2]


def test_a_round_that_closes_while_it_is_joined_is_charged_as_at_one_moment(fake, phone, monkeypatch):
    """An old charge lapses as the round closes. Events chosen after that could not be paid for at its close."""
    campaign_id = fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    phone.accept(*phone.offers())
    terms = fake.open_round("results", results_inputs([campaign_id], [1], events=12), fraction=1)
    policy = fake.config.policy
    with phone._store.transaction():
        spent = (
            BudgetShare.RESULTS,
            policy.budget(BudgetShare.RESULTS),
            terms.closes_at - policy.period_seconds,
        )
        phone._phone.ledger.charge(replace(terms, round_id=0), *spent)
    pending = Events.pending

    def late(events):
        if events is phone._store.events:
            fake.clock.time = terms.closes_at + 1
        return pending(events)

    monkeypatch.setattr(Events, "pending", late)
    fake.calls.clear()
    assert [refusal.reason for refusal in phone.sync().refusals] == ["ROUND_CLOSED"]
    assert "upload" in fake.calls


def test_only_the_last_few_abandoned_rounds_are_taken_back(fake, phone, monkeypatch):
    taken = []
    monkeypatch.setattr(Store, "send_again", lambda store, digests: taken.append(len(digests)))
    fake.add_campaign("Free cup", COFFEE)
    for _ in range(20):
        fake.abandon(fake.open_results())
    fake.open_results()
    assert (phone.sync().reported, max(taken)) == (["results"], limits.MAX_ABANDONED_ROUNDS)
