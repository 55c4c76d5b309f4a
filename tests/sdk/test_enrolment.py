"""Key stores, reinstalls, accounts, backups and other deployments."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from horoball.credentials import Role, new_credential
from horoball_sdk import Outcome, Profile, UnavailableError
from horoball_sdk.store.migrations import migrate
from horoball_sdk.sync.transport import Call
from horoball_sdk.testing import FakeKeyStore, Goal
from tests.harness import COFFEE, sign_up


class SilentKeyStore(FakeKeyStore):
    """While locked it seems empty, and can still be overwritten."""

    def load(self):
        return None if self.locked else self.secret

    def _check(self):
        pass


@pytest.fixture(params=[FakeKeyStore, SilentKeyStore])
def keys(request):
    return request.param()


def test_a_reinstall_enrols_though_the_key_store_survives(world):
    keys = FakeKeyStore()
    for _ in range(2):
        assert world.phone(key_store=keys).sync().outcome is Outcome.SYNCED


def test_two_profiles_on_one_key_store_are_kept_apart(fake, tmp_path, keys):
    with (
        fake.profile(tmp_path / "a.db", key_store=keys) as a,
        fake.profile(tmp_path / "b.db", key_store=keys) as b,
    ):
        sign_up(a, fake.code()).sync()
        b.erase()
        assert not b.erasure_pending
        sign_up(b, fake.code()).sync()
        assert fake.phones == 2
        a.erase()
        assert (a.sync().erased, b.sync().outcome, fake.phones) == (True, Outcome.SYNCED, 1)


def test_a_locked_key_store_loses_nothing_and_confirms_no_erasure(fake, tmp_path, keys, refused):
    with fake.profile(tmp_path / "a.db", key_store=keys) as profile:
        sign_up(profile, fake.code(), "Tea").sync()
        secret = keys.secret
        keys.locked = True
        assert profile.sync().error.reason == "KEY_STORE_UNAVAILABLE"
        with refused("KEY_STORE_UNAVAILABLE"):
            profile.statement()
        profile.erase()
        result = profile.sync()
        assert isinstance(result.error, UnavailableError)
        assert (profile.interests(), result.erased, profile.erasure_pending) == ([], False, True)
        assert (keys.secret, fake.phones) == (secret, 1)
        keys.locked = False
        assert (profile.sync().erased, fake.phones, keys.secret) == (True, 0, None)


def test_a_first_sync_with_the_key_store_locked_keeps_its_code(fake, tmp_path, keys):
    with fake.profile(tmp_path / "a.db", key_store=keys) as profile:
        keys.locked = True
        assert (sign_up(profile, fake.code()).sync().error.reason, fake.calls) == (
            "KEY_STORE_UNAVAILABLE",
            [],
        )
        keys.locked = False
        assert profile.sync().outcome is Outcome.SYNCED


def test_another_deployments_configuration_is_refused_with_the_cause(fake, phone, tmp_path, refused):
    phone.erase()
    with refused("WRONG_DEPLOYMENT") as caught:
        Profile(tmp_path / "phone.db", replace(fake.config, deployment="staging"))
    assert "belongs to the deployment fake" in str(caught.value)
    assert (phone.sync().erased, fake.phones) == (True, 0)


def test_an_enrolled_profile_takes_its_own_code_again_and_no_other(fake, tmp_path, refused):
    with fake.profile(tmp_path / "a.db") as profile:
        sign_up(profile, code := fake.code()).sync()
        profile.enrol(code)
        with refused("ALREADY_ENROLLED"):
            profile.enrol(fake.code())
        profile.erase()
        assert (sign_up(profile, fake.code()).sync().erased, profile.enrolled, fake.phones) == (True, True, 1)


def test_a_second_code_after_a_lost_reply_replaces_the_first_enrolment(fake, tmp_path, monkeypatch):
    def lose_reply(call, credential):
        monkeypatch.undo()
        fake.enrol(call, credential)
        raise UnavailableError("UNREACHABLE", "Cut.")

    monkeypatch.setattr(fake, "enrol", lose_reply)
    with fake.profile(tmp_path / "a.db") as profile:
        sign_up(profile, fake.code()).sync()
        profile.enrol(fake.code())
        fake.clock.advance(seconds=60)
        assert (profile.sync().outcome, fake.calls.count("delete"), fake.phones) == (Outcome.SYNCED, 1, 1)


@pytest.mark.parametrize("key_store", ["the file", "shared", "left behind"])
def test_a_restored_backup_enrols_afresh_with_its_interests_ledger_and_experiments(fake, tmp_path, key_store):
    old_keys = None if key_store == "the file" else FakeKeyStore()
    new_keys = FakeKeyStore() if key_store == "left behind" else old_keys
    fake.add_experiment(["Offer"], COFFEE, Goal("visit", event="visit"), holdout_percent=50)
    fake.open_round()
    with fake.profile(tmp_path / "old.db", key_store=old_keys) as old:
        sign_up(old, fake.code(), "Espresso").sync()
        old.offers()
        held = old.interests(), old.privacy(), old.experiments()
        shutil.copy(tmp_path / "old.db", tmp_path / "new.db")
        with fake.profile(tmp_path / "new.db", key_store=new_keys) as new:
            new.enrol(fake.code(), afresh=True)
            assert (new.sync().outcome, fake.phones) == (Outcome.SYNCED, 2)
            old.erase()
            assert (old.sync().erased, new.sync().outcome, fake.phones) == (True, Outcome.SYNCED, 1)
            assert (new.interests(), new.privacy(), new.experiments()) == held


def test_enrolling_afresh_still_finishes_an_erasure_that_it_can(fake, phone):
    phone.erase()
    phone.consent("offers", notice_version="1")
    phone.enrol(fake.code(), afresh=True)
    assert (phone.sync().erased, fake.phones) == (True, 1)


def test_a_file_of_the_first_version_keeps_the_credential_in_its_key_store(fake, tmp_path, keys):
    keys.secret = new_credential(Role.DEVICE)
    code = fake.code()
    fake.enrol(Call(code, 1), keys.secret)
    with closing(sqlite3.connect(path := tmp_path / "old.db")) as database, database:
        migrate(database, 1)
        database.execute("INSERT INTO consents VALUES ('offers', '1', 0)")
        database.execute("INSERT INTO state VALUES ('enrolled', 1)")
        database.execute(
            "INSERT INTO interests VALUES ('Tea', 'stated', 1, 0, 0, '2031-01-01 01:00:00+01:00')"
        )
    with fake.profile(path, key_store=keys) as profile:
        profile.enrol(code)
        assert (profile.sync().outcome, profile.interests()[0].expires_at) == (Outcome.SYNCED, 1_924_992_000)
        profile.erase()
        assert (profile.sync().erased, fake.phones, keys.secret) == (True, 0, None)


def test_an_erasure_whose_credential_is_lost_is_reported_as_abandoned(fake, tmp_path, keys):
    with fake.profile(tmp_path / "a.db", key_store=keys) as profile:
        sign_up(profile, fake.code()).sync()
        profile.erase()
        keys.secret = None
        profile.consent("offers", notice_version="1")
        assert (profile.erasure_pending, profile.erasure_abandoned) == (True, False)
        profile.enrol(fake.code(), afresh=True)
        assert (profile.sync().erased, fake.phones) == (False, 2)
    with fake.profile(tmp_path / "a.db", key_store=keys) as profile:
        assert (profile.erasure_pending, profile.erasure_abandoned) == (False, True)
