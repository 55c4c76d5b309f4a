"""The Python half of the web host, without a browser."""

import json
from types import SimpleNamespace

import pytest

from horoball_sdk.browser.bridge import Bridge
from horoball_sdk.browser.host import WorkerClock
from tests.harness import COFFEE, sign_up


@pytest.fixture
def ask(phone):
    bridge = Bridge(phone)
    return lambda method, *given: json.loads(bridge.answer(json.dumps({"method": method, "given": given})))


def test_arrays_options_and_properties(ask, phone):
    assert ask("like", ["Tea", "Polo"], {"source": "quiz", "expiresAt": 4e9}) == {"value": ["Polo"]}
    [tea] = [found for found in ask("interests")["value"] if found["path"] == "Food > Tea"]
    assert (tea["source"], tea["expiresAt"], tea["liked"]) == ("quiz", 4e9, True)
    assert ask("consents")["value"]["offers"]["noticeVersion"] == "1"
    assert ask("needsCode") == {"value": False}
    assert ask("blocked") == {"value": {"sponsors": [], "topics": []}}
    assert bytes(ask("schemaFile")["bytes"]) == phone.schema_file()
    assert ask("sync", None, {"timeoutSeconds": 5})["value"]["outcome"] == "synced"
    assert ask("sync", {"batteryLow": True})["value"]["outcome"] == "battery low"


def test_the_schema_and_its_search(ask):
    tea = {"id": "Food > Tea", "name": "Tea", "path": "Food > Tea", "parentId": "Food", "sensitive": False}
    assert tea in ask("schema")["value"]["taxonomy"]
    assert ask("searchCategories", "tea") == {"value": [tea]}
    assert ask("searchCategories", "diabetes") == {"value": []}


def test_an_offer_comes_back_whole_even_to_a_new_worker(ask, phone, fake):
    fake.add_campaign("A free cup", COFFEE, coupon_code="CUP")
    phone.sync()
    [offer] = ask("offers")["value"]
    assert "CUP" not in json.dumps(offer)
    assert ask("markShown", offer) == {"value": True}
    reply = Bridge(phone).answer(json.dumps({"method": "accept", "given": [offer]}))
    assert json.loads(reply)["value"]["couponCode"] == "CUP"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("likes",), "UNKNOWN_METHOD"),
        (("_record", []), "UNKNOWN_METHOD"),
        (("like", "Tea"), "BAD_ARGUMENT"),
        (("like", ["Tea"], {"colour": "red"}), "BAD_ARGUMENT"),
        (("like", ["Tea"], {}, {}), "BAD_ARGUMENT"),
        (("consent", ["offers"]), "BAD_ARGUMENT"),
        (("declareAdult", None), "BAD_ARGUMENT"),
        (("withdraw", ["everything"]), "BAD_PURPOSE"),
        (("sync", {"wifi": True}), "BAD_ARGUMENT"),
        (("accept", 7), "BAD_ARGUMENT"),
        (("accept", {"id": 7}), "UNKNOWN_OFFER"),
        (("batch", [{"method": "statement", "given": []}]), "INSIDE_BATCH"),
    ],
)
def test_a_wrong_call_is_refused(ask, call, reason):
    assert ask(*call)["problem"]["reason"] == reason


def test_a_batch_is_stored_whole_or_not_at_all(ask, phone):
    like = {"method": "like", "given": [["Tea"]]}
    assert "problem" in ask("batch", [like, {"method": "blockTopic", "given": ["Polo"]}])
    assert len(phone.interests()) == 1
    assert ask("batch", [like]) == {"value": None}
    assert len(phone.interests()) == 2


@pytest.mark.parametrize(
    ("other_call_ends", "resumes"), [(0.1, 0.3), (0.29, 0.3), (0.31, 0.8), (0.79, 0.8), (0.9, 1.3)]
)
def test_a_call_during_a_wait_delays_a_sync_by_whole_slots_or_not_at_all(other_call_ends, resumes):
    time = SimpleNamespace(now=0.0)

    def block(seconds):
        time.now += max(seconds, 0)

    def suspend(pause_seconds):
        time.now = other_call_ends
        clock.note_work()
        time.now = max(time.now, pause_seconds)

    clock = WorkerClock(SimpleNamespace(pause=float, block=block), suspend)
    clock.now = lambda: time.now
    clock.sleep(0.3)
    assert time.now == pytest.approx(resumes)


def test_work_that_holds_up_the_worker_before_a_sync_does_not_move_its_check_in(fake, tmp_path, monkeypatch):
    """A like holds up the timer of a due sync, and then tidying holds up a check-in that was queued behind it."""
    time = fake.clock
    called_at = []
    check_in = fake.check_in
    monkeypatch.setattr(fake, "check_in", lambda call: called_at.append(time.now()) or check_in(call))
    monkeypatch.setattr("random.uniform", lambda low, high: high)

    def delays(like_seconds, tidy_seconds):
        def wait(seconds):
            time.advance(seconds=max(seconds, 0))

        clock = WorkerClock(SimpleNamespace(pause=float, block=wait), wait)
        clock.now = time.now
        started_at = time.now() // 60 * 60 + 60
        time.time = started_at
        with fake.profile(tmp_path / f"{like_seconds}.db", clock=clock) as profile:
            bridge = Bridge(sign_up(profile, fake.code()))
            wait(profile.sync().next_sync_seconds + like_seconds)
            called_at.clear()
            bridge.answer(json.dumps({"method": "syncIfOverdue", "given": []}))
            wait(tidy_seconds)
            bridge.answer(json.dumps({"method": "sync", "given": [{"downloadsOnly": True}]}))
        return [moment - started_at for moment in called_at]

    quick = delays(like_seconds=0, tidy_seconds=0)
    assert len(quick) == 2
    assert delays(like_seconds=1.7, tidy_seconds=0.4) == pytest.approx(quick, abs=0.001)


def test_receipts_cross_the_bridge_as_objects(ask):
    lines = [{"category": "Food > Tea", "amountMinor": 250}]
    assert ask("recordReceipt", lines, {"id": "a"}) == {"value": True}
    [held] = ask("purchases")["value"]
    assert held["lines"] == lines
    assert ask("recordPurchases", [held, held | {"id": "b"}]) == {"value": 1}
    assert ask("recordReceipt", [{"category": "Tea"}], {"id": "c"})["problem"]["reason"] == "BAD_ARGUMENT"
