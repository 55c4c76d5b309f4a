"""The vault stores a server's keyring, in such a way that a dropped key is gone from every copy of the database.

A database leaves old rows behind: in its log, in free pages, on standbys. So the keyring is stored encrypted, and
each change is encrypted under the next key of a hash chain. A file in the server's folder holds the present link
and no earlier one. Replicas follow by hashing forward, and nobody can go back.

The file also records how far the database has come. The keyring of a database that is put back to an earlier state no
longer opens, so a helper cannot release a round a second time. Each replica knows only the states that it has seen.

Whoever has copied the file can hash forward too. To cut them off, the vault starts a new chain from a new secret.
Replicas cannot follow that, and need a copy of the new file.
"""

import fcntl
import hmac
import os
import secrets
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from horoball.errors import RefusedError, UnavailableError
from horoball.files import flush_folder, flush_to_disk, owner_only
from horoball_server.keys.keyring import Keyring
from horoball_server.runtime.database import Database

LINK_FILE = "vault.secret"
"""The file in a server's folder that holds the present link of the vault's hash chain."""
_LINK = struct.Struct(">Q32s")
_CHAIN_EPOCHS = 2**32
"""How many epochs belong to each chain. So an epoch tells its chain, and a new chain is later than any old link."""

table = sa.Table(
    "vault",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),  # There is one row.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("keyring", sa.LargeBinary),  # Null until the first start, and after a restore.
)
_ROW = sa.select(table)


class RolledBackError(UnavailableError):
    """The error for a database that has no keyring, or an older one than the server has already seen."""


class _Link(NamedTuple):
    """A link of the vault's hash chain: its position, and the secret from which all later links follow."""

    epoch: int
    secret: bytes

    def at(self, epoch: int) -> "_Link":
        """Return the link of a later epoch, by hashing forward from this one."""
        secret = self.secret
        for _ in range(self.epoch, epoch):
            secret = hmac.digest(secret, b"next", "sha256")
        return _Link(epoch, secret)

    def is_superseded_at(self, epoch: int) -> bool:
        """Return whether an epoch belongs to a later chain, which no hashing of this link reaches."""
        return epoch // _CHAIN_EPOCHS > self.epoch // _CHAIN_EPOCHS

    @property
    def cipher(self) -> AESSIV:
        return AESSIV(hmac.digest(self.secret, b"keyring", "sha256"))


class Vault:
    """A server's keyring, stored encrypted in its database under the hash chain in its folder."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._path = folder / LINK_FILE

    def read(self, connection: sa.Connection) -> Keyring:
        """Return the keyring, or raise ROLLED_BACK or VAULT_LOCKED if the database and the file do not match."""
        _, keyring = self._open(connection, _ROW)
        return keyring

    @contextmanager
    def changing(self, *, new_chain: bool = False) -> Iterator[tuple[sa.Connection, Keyring]]:
        """Yield a transaction and the keyring, and store any change. A dropped key is destroyed when the block ends.

        With `new_chain`, no earlier copy of the vault's file opens the changed keyring.
        """
        with self._database.writing() as connection:
            link, keyring = self._open(connection, _ROW.with_for_update())
            before = keyring.to_bytes()
            held = keyring.keys
            yield connection, keyring
            if new_chain:
                link = self._start_chain(link.epoch)
            if new_chain or keyring.to_bytes() != before:
                link = self._store(connection, link, keyring)
        # The link is not read back from the database, which could have been put back since the commit.
        self._advance(link)
        if held - keyring.keys:
            # An earlier change that never committed may have left the dropped key on disk, under this same link.
            # Moving on by one more link makes that copy unreadable too.
            with self._database.writing() as connection:
                link, latest = self._open(connection, _ROW.with_for_update())
                link = self._store(connection, link, latest)
            self._advance(link)

    def ratchet(self) -> None:
        """Advance the vault's file to the database's link, which another replica may have moved on."""
        with self._database.reading() as connection:
            link, _ = self._open(connection, _ROW)
        self._advance(link)

    def lock(self, connection: sa.Connection) -> None:
        """Keep other replicas from changing the keyring until this transaction ends."""
        connection.execute(_ROW.with_for_update())

    def reset(self, connection: sa.Connection, now: float, *, new_chain: bool = False) -> None:
        """Replace the keyring with one new HPKE key, so that nothing that was sealed or stored before can be opened.

        With `new_chain`, no earlier copy of the vault's file opens the new keyring. Without it, replicas can follow.
        """
        epoch = connection.execute(_ROW.with_for_update()).one().epoch
        link = self._stored_link()
        if new_chain or link is None or link.is_superseded_at(epoch):
            link = self._start_chain(epoch)
        keyring = Keyring()
        keyring.add_hpke_key(now)
        self._store(connection, link.at(max(link.epoch, epoch)), keyring)

    def _start_chain(self, epoch: int) -> _Link:
        """Write the first link of a chain that is later than both the file and an epoch. Hold the row's lock.

        The file is written before the commit. After a crash between the two, the database looks as if it had been
        put back, and the server recovers by itself, under the new chain.
        """
        with self._file() as file:
            stored = _read(file)
            latest = max(epoch, stored.epoch if stored else 0)
            link = _Link((latest // _CHAIN_EPOCHS + 1) * _CHAIN_EPOCHS, secrets.token_bytes(32))
            _overwrite(file, link)
        flush_folder(self._path.parent)
        return link

    def _stored_link(self) -> _Link | None:
        with self._file() as file:
            return _read(file)

    def _open(self, connection: sa.Connection, query: sa.Executable) -> tuple[_Link, Keyring]:
        """Return the link at the database's epoch, and the keyring that it decrypts."""
        # Read the file before the row. A file with a later epoch then means a rollback, and not a race.
        link = self._stored_link()
        row = connection.execute(query).one()
        if row.keyring is None or (link and row.epoch < link.epoch):
            message = "The server's database has been put back to an earlier state."
            raise RolledBackError("ROLLED_BACK", message)
        if link and link.is_superseded_at(row.epoch) and self._stored_link() != link:
            return self._open(connection, query)  # Another process started a chain between the two reads.
        if link and not link.is_superseded_at(row.epoch):
            link = link.at(row.epoch)
            with suppress(InvalidTag):
                return link, Keyring.from_bytes(link.cipher.decrypt(row.keyring, None))
        message = (
            f"{self._path} is missing, has been replaced, or is not this database's. Copy it from a replica that "
            "works or, if there is none, run `horoball recover`."
        )
        raise RefusedError("VAULT_LOCKED", message)

    def _store(self, connection: sa.Connection, link: _Link, keyring: Keyring) -> _Link:
        """Store the keyring under the link that follows `link`, and return the new link."""
        link = link.at(link.epoch + 1)
        sealed = link.cipher.encrypt(keyring.to_bytes(), None)
        connection.execute(table.update().values(epoch=link.epoch, keyring=sealed))
        return link

    def _advance(self, link: _Link) -> None:
        """Write a link to the vault's file, unless the file already holds that link or a later one."""
        with self._file() as file:
            stored = _read(file)
            if stored is None or stored.epoch < link.epoch:
                _overwrite(file, link)

    @contextmanager
    def _file(self) -> Iterator[IO[bytes]]:
        """Open the vault's file, creating it if need be, and lock it until the block ends."""
        descriptor = owner_only(str(self._path), os.O_RDWR | os.O_CREAT)
        with os.fdopen(descriptor, "r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file


def _read(file: IO[bytes]) -> _Link | None:
    """Return the link in the vault's file, or None if the file is new, cut short, or zeroed by a power cut."""
    content = file.read(_LINK.size)
    return _Link(*_LINK.unpack(content)) if len(content) == _LINK.size and any(content) else None


def _overwrite(file: IO[bytes], link: _Link) -> None:
    """Write a link over the old one in the vault's file. Replacing the file would leave the old link on the disk.

    A link fits in one sector, which a disk writes whole or not at all.
    """
    os.pwrite(file.fileno(), _LINK.pack(*link), 0)
    flush_to_disk(file.fileno())
