import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pytest

from horoball.files import write_secret
from horoball_sdk import CorruptDatabaseError, DiskFullError, StorageError
from horoball_sdk.store.migrations import VERSION


def test_the_file_is_for_its_owner_alone(phone, tmp_path):
    with phone.batch():
        phone.like("Tea")
        files = sorted(tmp_path.glob("phone.db*"))
        assert [(path.name, path.stat().st_mode & 0o777) for path in files] == [
            ("phone.db", 0o600),
            ("phone.db-journal", 0o600),
            ("phone.db-sync", 0o600),
        ]


def test_writes_ask_for_a_full_flush_which_apples_systems_need(phone, tmp_path, monkeypatch):
    assert phone._store.database.rows("PRAGMA fullfsync") == [(1,)]
    commands = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("fcntl.fcntl", lambda descriptor, command: commands.append(command))
    write_secret(tmp_path / "secret", b"key")
    assert commands == [51, 51]  # The file, and its folder.


def test_a_file_made_through_a_link_is_for_its_owner_alone(fake, tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "target.db")
    fake.profile(tmp_path / "link.db").close()
    assert (tmp_path / "target.db").stat().st_mode & 0o777 == 0o600


def test_a_removed_interest_is_left_in_no_file(phone, tmp_path):
    phone.like("Tea", source="planted source")
    phone.remove("Tea")
    assert b"planted" not in b"".join(path.read_bytes() for path in tmp_path.glob("phone.db*"))


def test_a_newer_database_is_left_alone(fake, phone, tmp_path):
    phone.close()
    with closing(sqlite3.connect(path := tmp_path / "phone.db")) as database:
        database.executescript(f"PRAGMA user_version = {VERSION + 1}; PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    with pytest.raises(StorageError, match="newer"):
        fake.profile(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("start", [0, 100, 4_096])
def test_a_corrupt_file_gives_a_typed_error_and_is_not_touched(fake, phone, tmp_path, start):
    phone.close()
    path = tmp_path / "phone.db"
    damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"\xa5")
    path.write_bytes(damaged)
    with pytest.raises(CorruptDatabaseError), fake.profile(path) as profile:
        profile.like("Tea")
    assert path.read_bytes() == damaged


def test_a_full_disk_gives_a_typed_error_and_loses_nothing(fake, phone):
    with phone._store.database.transaction():
        phone._store.database.run("PRAGMA max_page_count = 1")  # As many pages as there are now.
    fake.open_round("load", {"length": np.array(50_000)})
    with pytest.raises(DiskFullError):
        phone.sync()
    assert (len(phone.interests()), fake.vectors) == (1, {})
    with phone._store.database.transaction():
        phone._store.database.run("PRAGMA max_page_count = 10000")
    assert phone.sync().reported == ["load"]


BUSY_PHONE = """
import sys
from horoball_sdk import Purpose
from horoball_sdk.testing import FakeCoordinator, schema_of
fake = FakeCoordinator(schema_of(["Food > Tea", "Food > Coffee"]))
with fake.profile(sys.argv[1]) as profile:
    for number in range(10_000):
        profile.consent(*Purpose, notice_version="1")
        if profile.needs_code:
            profile.enrol(fake.code())
        profile.like("Tea", "Coffee", source=str(number))
        fake.rounds = [fake.open_round(fraction=0.001)]
        profile.sync()
        if number % 5 == 4:
            profile.erase()
        print(flush=True)
"""


def test_a_kill_at_any_point_leaves_the_file_usable(fake, tmp_path):
    path = tmp_path / "killed.db"
    moments = random.Random(0)
    for _ in range(4):
        with subprocess.Popen([sys.executable, "-c", BUSY_PHONE, path], stdout=subprocess.PIPE) as child:
            assert all(child.stdout.readline() for _ in range(moments.randint(1, 6)))
            time.sleep(moments.uniform(0, 0.02))
            child.kill()
        with fake.profile(path) as profile, closing(sqlite3.connect(path)) as database:
            assert len(profile.interests()) % 2 == 0  # Each call wrote both of its interests, or neither.
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_the_state_that_a_transaction_has_read_follows_rollbacks_and_other_connections(fake, phone, tmp_path):
    with phone.batch():
        with suppress(KeyError), phone.batch():
            phone._store.state.adult = False
            assert not phone.adult
            raise KeyError
        assert phone.adult
    with fake.profile(tmp_path / "phone.db") as other:
        other.declare_adult(False)
    assert not phone.adult


@pytest.mark.parametrize(("rounds", "commits"), [(0, 2), (1, 4)])
def test_a_sync_commits_twice_and_twice_more_for_each_report(fake, phone, tmp_path, rounds, commits):
    def commits_so_far():
        return int.from_bytes((tmp_path / "phone.db").read_bytes()[24:28])

    for _ in range(rounds):
        fake.open_round()
    before = commits_so_far()
    assert len(phone.sync().reported) == rounds
    assert commits_so_far() - before == commits
