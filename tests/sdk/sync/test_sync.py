import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from horoball.errors import ExhaustedError
from horoball.wire.channel import Endpoint
from horoball_sdk import Conditions, Outcome, Profile, UnavailableError
from horoball_sdk.testing import FakeKeyStore
from tests.harness import COFFEE, DAY, sign_up

OFFLINE = UnavailableError("UNREACHABLE", "Offline.")


@pytest.fixture
def cut_uploads(fake, monkeypatch):
    """Uploads fail until `monkeypatch.undo()`. Returns the bytes of each attempt."""
    attempts = []

    def cut(call, report):
        attempts.append(report)
        raise OFFLINE

    monkeypatch.setattr(fake, "upload", cut)
    return attempts


def test_a_sync_says_why_it_skipped_and_when_to_call_again(fake, phone):
    fake.calls.clear()
    result = phone.sync(Conditions(battery_low=True))
    assert (result.outcome, result.next_sync_seconds, fake.calls) == (Outcome.BATTERY_LOW, 3_600, [])


def test_only_what_changed_is_downloaded_even_after_a_restart(fake, phone, tmp_path):
    fake.add_campaign("Free cup", COFFEE)
    for expected in (["check_in", "download"], ["check_in"]):
        fake.calls.clear()
        with fake.profile(tmp_path / "phone.db") as restarted:
            restarted.sync()
        assert fake.calls == expected


def test_backoff_doubles_with_jitter_and_ends_with_a_success(fake, phone):
    fake.failure = OFFLINE
    waits = []
    for _ in range(16):
        waits.append(phone.sync().next_sync_seconds)
        assert phone.sync().outcome is Outcome.BACKING_OFF
        fake.clock.advance(seconds=waits[-1] + 0.001)
    shares = [wait / min(4 * 2**failures, 6 * 3_600) for failures, wait in enumerate(waits)]
    assert 0.5 <= min(shares) < max(shares) <= 1
    fake.failure = None
    assert phone.sync().outcome is Outcome.SYNCED
    fake.failure = OFFLINE
    assert phone.sync().next_sync_seconds <= 4


def test_the_servers_retry_delay_is_obeyed(fake, phone):
    fake.failure = ExhaustedError("OVERLOADED", "Busy.", retry_seconds=600)
    phone.sync()
    fake.calls.clear()
    fake.clock.advance(seconds=599)
    assert (phone.sync().outcome, fake.calls) == (Outcome.BACKING_OFF, [])


def test_a_report_cut_off_before_its_upload_arrives_later_as_the_same_bytes(
    fake, phone, cut_uploads, monkeypatch
):
    fake.open_round()
    for _ in range(2):
        assert phone.sync().outcome is Outcome.FAILED
        fake.clock.advance(seconds=60)
    spent = phone.privacy().epsilon_spent
    monkeypatch.undo()
    assert phone.sync().reported == ["census"]
    assert cut_uploads[0] == cut_uploads[1]
    assert (len(fake.vectors), phone.privacy().epsilon_spent) == (1, spent)


def test_a_queued_report_is_dropped_once_its_round_has_closed(fake, phone, cut_uploads):
    fake.open_round()
    phone.sync()
    fake.clock.advance(seconds=2 * DAY)
    result = phone.sync()
    assert (result.outcome, [refusal.reason for refusal in result.refusals]) == (
        Outcome.SYNCED,
        ["ROUND_CLOSED"],
    )
    assert len(cut_uploads) == 1


def test_the_outbox_does_not_grow_while_uploads_fail(fake, phone, cut_uploads):
    for _ in range(6):
        fake.open_round()
        phone.sync()
        fake.clock.advance(seconds=600)
    assert len(set(cut_uploads)) == 1


def test_bytes_that_do_not_match_their_digest_are_refused(fake, phone, monkeypatch):
    fake.add_campaign("Free cup", COFFEE)
    monkeypatch.setattr(fake, "download", lambda call, digest: b"")
    assert phone.sync().error.reason == "WRONG_DOWNLOAD"


def test_a_forgotten_phone_enrols_again_with_a_new_code(fake, phone):
    fake.revoke_all()
    assert (phone.sync().error.reason, phone.needs_code) == ("UNKNOWN_CREDENTIAL", True)
    phone.enrol(fake.code())
    assert (phone.sync().outcome, phone.enrolled) == (Outcome.SYNCED, True)


def test_a_withdrawal_during_an_erasure_ends_the_sync_quietly(fake, phone, monkeypatch):
    phone.erase()
    sign_up(phone, fake.code())
    monkeypatch.setattr(fake, "delete", lambda call: phone.withdraw())
    assert phone.sync().outcome is Outcome.NO_CONSENT


def test_a_server_that_never_answers_holds_up_only_the_sync_and_only_until_its_deadline(
    fake, phone, tmp_path
):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        silent.settimeout(30)
        config = replace(fake.config, coordinator=Endpoint(f"127.0.0.1:{silent.getsockname()[1]}"))
        profile = Profile(tmp_path / "phone.db", config, clock=fake.clock)
        syncing = pool.submit(profile.sync, timeout_seconds=600)
        with silent.accept()[0]:
            assert profile.sync().outcome is Outcome.ALREADY_SYNCING
            profile.like("Tea")
            assert (len(profile.offers()), syncing.done()) == (1, False)
            profile.close()
            assert syncing.result(30).outcome is Outcome.FAILED
        with Profile(tmp_path / "phone.db", config, clock=fake.clock) as again:
            assert again.sync(timeout_seconds=0.2).error.reason == "UNREACHABLE"


def test_threads_can_share_a_profile(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    [offer] = phone.offers()
    start = threading.Barrier(8)

    def work(number):
        start.wait()
        phone.like("Tea", source=f"source {number}")
        phone.sync()
        return phone.mark_shown(offer)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == 1
    assert len(phone.interests()) == 9


def test_importing_and_opening_start_no_thread_and_load_no_server_code(fake, tmp_path):
    (tmp_path / "app.json").write_text(fake.config.to_json())
    script = """
import grpc, sys, threading
grpc.secure_channel = None
from horoball_sdk import AppConfig, Profile
Profile("new.db", AppConfig.load("app.json")).offers()
print(threading.active_count(), {"torch", "horoball_server", "sqlalchemy"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "1 set()\n", done.stderr


def test_the_host_app_can_keep_the_credential_in_its_own_key_store(fake, tmp_path):
    with fake.profile(tmp_path / "new.db", key_store=(keychain := FakeKeyStore())) as profile:
        assert sign_up(profile, fake.code()).sync().outcome is Outcome.SYNCED
        assert keychain.secret.encode() not in (tmp_path / "new.db").read_bytes()
        profile.erase()
        assert (profile.sync().erased, keychain.secret) == (True, None)
