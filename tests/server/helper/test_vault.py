"""What a copy of either server's files can still open, once a key is dropped."""

import shutil
from contextlib import closing, contextmanager

import numpy as np
import pytest

from horoball.private_sum import protocol
from horoball_server.admin.rotation import rotate_key
from horoball_server.coordinator.store import reports
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.config import create_helper
from horoball_server.helper.folder import HelperFolder
from horoball_server.keys import vault
from horoball_server.runtime.database import Database
from tests.server.helper.test_helper import copy_database

SERVERS = {"coordinator": CoordinatorFolder, "helper": HelperFolder}


def server(world, role):
    return SERVERS[role](getattr(world.deployment, role), world.clock)


def keyring_in(folder, name):
    with closing(Database(f"sqlite:///{name}.db", folder)) as database, database.reading() as connection:
        return vault.Vault(database, folder).read(connection)


def keyring_of(world, role):
    return keyring_in(getattr(world.deployment, role), role)


def files_holding(world, *contents):
    """Return the names of the deployment's files that hold any 16-byte piece of these, raw or in hexadecimal."""
    pieces = [content[at : at + 16] for content in contents for at in range(0, len(content), 16)]
    pieces += [piece.hex().encode() for piece in pieces]
    files = {path: path.read_bytes() for path in world.deployment.folder.rglob("*") if path.is_file()}
    return {path.name for path, held in files.items() if any(piece in held for piece in pieces)}


def reported(world):
    """Return an open round's name, its terms and its two reports."""
    name = world.open_load_round()
    phones = world.raw_phones(2)
    return name, phones[0].check_in().rounds[0], [phone.report(np.ones(16)) for phone in phones]


@pytest.fixture
def helper(tmp_path):
    """A helper's folder with one round's key, and no server running on it."""
    create_helper(tmp_path)
    with HelperFolder(tmp_path) as environment:
        environment.recover()
        with environment.vault.changing() as (_, keyring):
            keyring.add_round(b"round")
        yield environment


def test_no_file_holds_a_released_seed_a_share_a_partial_sum_or_their_keys(world):
    name, terms, sent = reported(world)
    ours, theirs = (keyring_of(world, role) for role in SERVERS)
    seeds = [
        protocol.open_as_helper(report.id, report.helper_share, terms, theirs.private_keys) for report in sent
    ]
    opened = [protocol.open_as_coordinator(report, terms, ours.private_keys) for report in sent]
    with world.database.reading() as connection:
        [total] = reports.partial_sums_of(connection, terms.round_id, ours.round_cipher(terms.digest))
    keys = [bytes.fromhex(keyring.rounds[terms.digest.hex()]) for keyring in (ours, theirs)]
    world.finish(name)
    assert files_holding(world, sent[0].id) >= {"coordinator.db-wal", "helper.db-wal"}
    shares = [part for share in opened for part in (share.words[:16].tobytes(), share.seed)]
    assert files_holding(world, *seeds, *shares, total.tobytes(), *keys) == set()


@pytest.mark.parametrize("role", SERVERS)
def test_no_file_holds_a_retired_key(world, role):
    [retired] = keyring_of(world, role).hpke
    rotate_key(server(world, role), retire=True)
    assert retired not in keyring_of(world, role).hpke
    assert files_holding(world, bytes.fromhex(retired)) == set()


@pytest.mark.parametrize("role", SERVERS)
def test_rows_copied_before_a_release_do_not_open_with_the_files_that_are_left(world, role, refused):
    name, terms, _ = reported(world)
    folder = getattr(world.deployment, role)
    loot = world.folder / "loot"
    loot.mkdir()
    copy_database(folder / f"{role}.db", loot / "old.db")
    shutil.copy(folder / vault.LINK_FILE, loot)
    key = keyring_in(loot, "old").rounds[terms.digest.hex()]
    world.finish(name)
    shutil.copy(folder / vault.LINK_FILE, loot)
    assert key not in keyring_of(world, role).keys
    with refused("ROLLED_BACK"):
        keyring_in(loot, "old")
    # Nor does it help to say that the old row is of the file's own epoch.
    epoch = int.from_bytes((loot / vault.LINK_FILE).read_bytes()[:8])
    with closing(Database("sqlite:///old.db", loot)) as database, database.writing() as connection:
        connection.execute(vault.table.update().values(epoch=epoch))
    with refused("VAULT_LOCKED"):
        keyring_in(loot, "old")


def test_a_keyring_that_was_written_and_never_committed_does_not_outlive_a_dropped_key(helper, refused):
    live, before, ghost = (helper.path / f"{name}.db" for name in ("helper", "before", "ghost"))
    path = helper.path / vault.LINK_FILE
    link = path.read_bytes()
    copy_database(live, before)
    with helper.vault.changing() as (_, keyring):
        keyring.add_round(b"another")
    copy_database(live, ghost)
    copy_database(before, live)
    path.write_bytes(link)
    with helper.vault.changing() as (_, keyring):
        keyring.drop_round(b"round")
    with refused("ROLLED_BACK"):
        keyring_in(helper.path, "ghost")


def test_a_database_put_back_just_after_a_commit_is_noticed(helper, refused, monkeypatch):
    live = helper.path / "helper.db"
    before = helper.path / "before.db"
    writing = helper.database.writing
    copy_database(live, before)

    @contextmanager
    def lost():
        with writing() as connection:
            yield connection
        copy_database(before, live)

    monkeypatch.setattr(helper.database, "writing", lost)
    with refused("ROLLED_BACK"), helper.vault.changing() as (_, keyring):
        keyring.drop_round(b"round")


def test_a_file_that_is_behind_catches_up_and_loses_no_key(helper):
    path = helper.path / vault.LINK_FILE
    behind = path.read_bytes()
    with helper.vault.changing() as (_, keyring):
        keyring.drop_round(b"round")
    latest = path.read_bytes()
    path.write_bytes(behind)
    helper.recover()
    assert (path.read_bytes(), keyring_in(helper.path, "helper")) == (latest, keyring)


@pytest.mark.parametrize("content", [b"", b"cut short", bytes(40)], ids=["empty", "short", "zeros"])
def test_a_damaged_file_locks_the_vault_until_recovery_is_forced(helper, refused, content):
    (helper.path / vault.LINK_FILE).write_bytes(content)
    with refused("VAULT_LOCKED"):
        helper.recover()
    helper.recover(force=True)
    assert keyring_in(helper.path, "helper").rounds == {}


@pytest.mark.parametrize("step", ["retire", "recover"])
def test_an_old_secret_opens_no_key_that_is_made_after_a_leak(helper, refused, step):
    path = helper.path / vault.LINK_FILE
    stolen = path.read_bytes()
    if step == "retire":
        assert rotate_key(HelperFolder(helper.path), retire=True)
    else:
        helper.recover(force=True)
    helper.recover()
    assert bool(keyring_in(helper.path, "helper").rounds) == (step == "retire")
    secret = path.read_bytes()
    for guess in stolen, secret[:8] + stolen[8:]:
        path.write_bytes(guess)
        with refused("VAULT_LOCKED"):
            helper.recover()


@pytest.mark.parametrize("is_written", [False, True])
def test_a_crash_while_the_secret_is_replaced_needs_no_operator(helper, monkeypatch, is_written):
    path = helper.path / vault.LINK_FILE
    stolen = path.read_bytes()
    before = keyring_in(helper.path, "helper")
    overwrite = vault._overwrite

    def crash(file, link):
        if is_written:
            overwrite(file, link)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(vault, "_overwrite", crash)
        with pytest.raises(SystemExit):
            rotate_key(HelperFolder(helper.path), retire=True)
    helper.recover()
    assert keyring_in(helper.path, "helper").keys.isdisjoint(before.keys) == is_written
    assert (path.read_bytes() != stolen) == is_written


def test_a_reader_follows_a_secret_that_is_replaced_between_its_two_reads(helper, monkeypatch):
    links = [helper.vault._stored_link()]
    rotate_key(HelperFolder(helper.path), retire=True)
    stored_link = helper.vault._stored_link
    monkeypatch.setattr(helper.vault, "_stored_link", lambda: links.pop() if links else stored_link())
    with helper.database.reading() as connection:
        assert helper.vault.read(connection) == keyring_in(helper.path, "helper")
