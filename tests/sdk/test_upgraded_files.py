"""Files that earlier releases left.

One from 0.1.0 knows neither its deployment, nor its own credential and code, and has no wallet. One from 0.2.0 may have
a log of withdrawals beside it.
"""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from horoball_sdk import Outcome, Purpose
from horoball_sdk.testing import FakeCoordinator, FakeKeyStore
from tests.harness import COFFEE, SCHEMA, sign_up


def enrolled(fake, path, **options):
    phone = fake.profile(path, **options)
    sign_up(phone, fake.code(), "Espresso").sync()
    return phone


def as_of_second_release(phone, path, *statements):
    """Close a profile, and put its file back to version 2 with some further changes."""
    phone.close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("PRAGMA user_version = 2")
        file.execute("ALTER TABLE entries ADD COLUMN goals TEXT")
        file.execute("UPDATE entries SET goals = (SELECT goals FROM goals WHERE id = entries.id)")
        file.execute("ALTER TABLE outbox DROP COLUMN flags_digest")
        file.execute("DELETE FROM state WHERE name IN ('widest_goals', 'catalog_bytes_seen', 'hung_up_at')")
        for table in "takedowns", "subjects", "goals", "purchases", "bought_categories", "pictures":
            file.execute(f"DROP TABLE {table}")
        for column in "picture", "picture_digest":
            file.execute(f"ALTER TABLE wallet DROP COLUMN {column}")
        for column in "categories", "amount_minor":
            file.execute(f"ALTER TABLE actions ADD COLUMN {column}")
        file.execute("DELETE FROM state WHERE name = 'history_days'")
        file.execute("DROP INDEX spent_entries")
        file.execute("ALTER TABLE interests DROP COLUMN sensitive_path")
        for column in "owner", "spent", "spent_at":
            file.execute(f"ALTER TABLE entries DROP COLUMN {column}")
        for statement in statements:
            file.execute(statement)


def as_of_first_release(phone, path):
    """Make a profile's file what the second migration makes of one from 0.1.0."""
    as_of_second_release(
        phone,
        path,
        "UPDATE state SET value = x'00' WHERE name IN ('credential_hash', 'code_hash')",
        "DELETE FROM state WHERE name IN ('deployment', 'coordinator_time', 'checked_in_at')",
        "UPDATE state SET value = ltrim(value, '+') WHERE name = 'credential'",
        "DELETE FROM wallet",
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "old.db"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "old.db-withdrawn"


def test_another_coordinator_cannot_confirm_its_erasure(fake, path):
    as_of_first_release(enrolled(fake, path), path)
    staging = FakeCoordinator(SCHEMA)
    staging.config = replace(staging.config, deployment="staging")
    with staging.profile(path) as phone:
        phone.sync()
        phone.erase()
        assert (phone.sync().erased, phone.erasure_pending) == (False, True)
    fake.clock.advance(days=1)
    with fake.profile(path) as phone:
        assert (phone.sync().erased, fake.phones) == (True, 0)


def test_it_never_takes_a_newer_credential_from_a_shared_key_store(fake, path, tmp_path):
    keys = FakeKeyStore()
    as_of_first_release(enrolled(fake, path, key_store=keys), path)
    keys.save(keys.load().removeprefix("+"))
    copy = shutil.copy(path, tmp_path / "copy.db")
    with fake.profile(path, key_store=keys) as phone:
        phone.erase()
        assert phone.sync().erased
    with enrolled(fake, path, key_store=keys), fake.profile(copy, key_store=keys) as other:
        other.erase()
        assert (other.sync().erased, fake.phones) == (False, 1)


@pytest.mark.parametrize("first_call", ["sync", "statement", "enrol afresh"])
def test_it_finds_its_credential_once_the_key_store_is_unlocked(fake, path, first_call):
    keys = FakeKeyStore()
    as_of_first_release(enrolled(fake, path, key_store=keys), path)
    keys.save(keys.load().removeprefix("+"))
    keys.locked = True
    with fake.profile(path, key_store=keys) as phone:
        assert phone.sync().error.reason == "KEY_STORE_UNAVAILABLE"
        keys.locked = False
        if first_call == "statement":
            assert phone.statement().reports == 0
        elif first_call == "enrol afresh":
            phone.erase()
            phone.consent(Purpose.OFFERS, notice_version="1")
            phone.enrol(fake.code(), afresh=True)
        assert (phone.sync().outcome, fake.phones) == (Outcome.SYNCED, 1)


def test_a_code_that_it_had_yet_to_spend_is_known_as_its_own(fake, path, refused):
    code = fake.code()
    phone = sign_up(fake.profile(path), code)
    as_of_second_release(phone, path, "DELETE FROM state WHERE name = 'code_hash'")
    with fake.profile(path) as phone:
        phone.sync()
        phone.enrol(code)
        with refused("ALREADY_ENROLLED"):
            phone.enrol(fake.code())


def test_its_coupon_outlasts_the_catalog_that_held_it(fake, path):
    fake.add_campaign("Free cup", COFFEE)
    fake.add_campaign("Dismissed later", COFFEE)
    phone = enrolled(fake, path)
    for offer in phone.offers():
        phone.accept(offer)
    phone.dismiss(phone.offer(2))
    as_of_first_release(phone, path)
    fake.listings.clear()
    with fake.profile(path) as phone:
        phone.sync()
        assert [offer.title for offer in phone.wallet()] == ["Free cup"]


def test_the_withdrawals_of_a_killed_batch_are_made_when_the_file_is_opened(fake, path, log):
    fake.add_campaign("Free cup", COFFEE)
    phone = enrolled(fake, path)
    phone.accept(phone.offers()[0])
    as_of_second_release(phone, path)
    # A power cut can leave zeros in place of a later line.
    log.write_bytes(b"\n01 adulthood\n02 training measurement" + bytes(24))
    with fake.profile(path) as phone:
        assert (list(phone.consents()), phone.adult, log.exists()) == ([Purpose.OFFERS], False, False)
        assert phone._store.events.pending() == []


def test_a_logged_withdrawal_that_the_file_has_does_not_undo_a_later_consent(fake, path, log):
    as_of_second_release(enrolled(fake, path), path, "INSERT INTO state VALUES ('last_withdrawal', '01')")
    log.write_text("\n01 offers\n02 training")
    with fake.profile(path) as phone:
        assert set(phone.consents()) == {Purpose.OFFERS, Purpose.MEASUREMENT}
        phone.consent(Purpose.TRAINING, notice_version="2")
    log.write_text("\n01 offers\n02 training")  # As if a power cut had brought the deleted log back.
    with fake.profile(path) as phone:
        assert (set(phone.consents()), log.exists()) == (set(Purpose), False)
