"""A file from 0.1.0 knows neither its deployment, nor its own credential and code, and has no wallet."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

from horoball_sdk.testing import FakeCoordinator, FakeKeyStore
from tests.harness import COFFEE, SCHEMA, sign_up


def enrolled(fake, path, **options):
    phone = fake.profile(path, **options)
    sign_up(phone, fake.code())
    phone.like("Espresso")
    phone.sync()
    return phone


def as_migrated(phone, path):
    phone.close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("UPDATE state SET value = x'00' WHERE name IN ('credential_hash', 'code_hash')")
        file.execute("DELETE FROM state WHERE name IN ('deployment', 'coordinator_time', 'checked_in_at')")
        file.execute("UPDATE state SET value = ltrim(value, '+') WHERE name = 'credential'")
        file.execute("DELETE FROM wallet")


def test_another_coordinator_cannot_confirm_its_erasure(fake, tmp_path):
    as_migrated(enrolled(fake, path := tmp_path / "old.db"), path)
    staging = FakeCoordinator(SCHEMA)
    staging.config = replace(staging.config, deployment="staging")
    with staging.profile(path) as phone:
        phone.sync()
        phone.erase()
        assert (phone.sync().erased, phone.erasure_pending) == (False, True)
    fake.clock.advance(days=1)
    with fake.profile(path) as phone:
        assert (phone.sync().erased, fake.phones) == (True, 0)


def test_it_never_takes_a_newer_credential_from_a_shared_key_store(fake, tmp_path):
    keys, first, second = FakeKeyStore(), tmp_path / "a.db", tmp_path / "b.db"
    as_migrated(enrolled(fake, first, key_store=keys), first)
    keys.save(keys.load().removeprefix("+"))
    shutil.copy(first, second)
    with fake.profile(first, key_store=keys) as phone:
        phone.erase()
        assert phone.sync().erased
    with enrolled(fake, first, key_store=keys), fake.profile(second, key_store=keys) as other:
        other.erase()
        assert (other.sync().erased, fake.phones) == (False, 1)


def test_its_coupon_outlasts_the_catalog_that_held_it(fake, tmp_path):
    fake.add_campaign("Free cup", COFFEE)
    phone = enrolled(fake, path := tmp_path / "old.db")
    phone.accept(phone.offers()[0])
    as_migrated(phone, path)
    fake.listings.clear()
    with fake.profile(path) as phone:
        phone.sync()
        assert len(phone.wallet()) == 1
