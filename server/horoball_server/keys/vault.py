"""Where a server keeps its keyring, so that a key that is dropped is gone from every copy of the database.

A database leaves old rows behind: in its log, in free pages, on standbys. So the keyring is stored encrypted, and
each change is encrypted under the next key of a hash chain. A file in the server's folder holds the present link
and no earlier one. Replicas follow by hashing forward, and nobody can go back.

The file is also a mark of how far the database has come. One that is put back to an earlier state no longer opens,
so a helper cannot release a round a second time. Each replica knows only the states that it has seen itself.
"""

import fcntl
import hmac
import os
import secrets
import struct
from collections.abc import Iterator
from contextlib import contextmanager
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
_LINK = struct.Struct(">Q32s")

table = sa.Table(
    "vault",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),  # There is one row.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("keyring", sa.LargeBinary),  # Null until the first start, and after a restore.
)
_ROW = sa.select(table)


class RolledBackError(UnavailableError):
    """The database has no keyring, or an older one than the server has seen."""


class _Link(NamedTuple):
    epoch: int
    secret: bytes

    def at(self, epoch: int) -> "_Link":
        secret = self.secret
        for _ in range(self.epoch, epoch):
            secret = hmac.digest(secret, b"next", "sha256")
        return _Link(epoch, secret)

    @property
    def cipher(self) -> AESSIV:
        return AESSIV(hmac.digest(self.secret, b"keyring", "sha256"))


class Vault:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._path = database, folder / LINK_FILE

    def read(self, connection: sa.Connection) -> Keyring:
        return self._open(connection, _ROW)[1]

    @contextmanager
    def changing(self) -> Iterator[tuple[sa.Connection, Keyring]]:
        """A transaction that may change the keyring. A key that it drops is destroyed when the block ends."""
        with self._database.writing() as connection:
            link, keyring = self._open(connection, _ROW.with_for_update())
            before, held = keyring.to_bytes(), keyring.keys
            yield connection, keyring
            if keyring.to_bytes() != before:
                link = self._store(connection, link, keyring)
        # Not read back from the database, which could have been put back since the commit.
        self._advance(link)
        if held - keyring.keys:
            # An earlier change that never committed may have left the dropped key on disk, under this same link.
            with self._database.writing() as connection:
                link = self._store(connection, *self._open(connection, _ROW.with_for_update()))
            self._advance(link)

    def ratchet(self) -> None:
        """Bring the file up to what the database has committed."""
        with self._database.reading() as connection:
            link, _ = self._open(connection, _ROW)
        self._advance(link)

    def lock(self, connection: sa.Connection) -> None:
        connection.execute(_ROW.with_for_update())

    def reset(self, connection: sa.Connection, now: float) -> None:
        """Leave one new HPKE key and nothing else, so that nothing sealed or stored before now can be opened."""
        epoch = connection.execute(_ROW.with_for_update()).one().epoch
        with self._file() as file:
            if (link := _read(file)) is None:
                _overwrite(file, link := _Link(epoch, secrets.token_bytes(32)))
                flush_folder(self._path.parent)
        (keyring := Keyring()).add_hpke_key(now)
        self._store(connection, link.at(max(link.epoch, epoch)), keyring)

    def _open(self, connection: sa.Connection, query: sa.Executable) -> tuple[_Link, Keyring]:
        # The file comes first. It never passes the database, so one that is ahead was not merely quicker.
        with self._file() as file:
            stored = _read(file)
        row = connection.execute(query).one()
        link = stored or _Link(row.epoch, b"")
        if row.keyring is None or row.epoch < link.epoch:
            raise RolledBackError(
                "ROLLED_BACK", "The server's database has been put back to an earlier state."
            )
        link = link.at(row.epoch)
        try:
            return link, Keyring.from_bytes(link.cipher.decrypt(row.keyring, None))
        except InvalidTag:
            message = (
                f"{self._path} is missing, or is not this database's. Copy it from another replica or, if there "
                "is none, run `horoball recover`."
            )
            raise RefusedError("VAULT_LOCKED", message) from None

    def _store(self, connection: sa.Connection, link: _Link, keyring: Keyring) -> _Link:
        """Store the keyring under the link after this one, and return that."""
        link = link.at(link.epoch + 1)
        sealed = link.cipher.encrypt(keyring.to_bytes(), None)
        connection.execute(table.update().values(epoch=link.epoch, keyring=sealed))
        return link

    def _advance(self, link: _Link) -> None:
        with self._file() as file:
            if (stored := _read(file)) is None or stored.epoch < link.epoch:
                _overwrite(file, link)

    @contextmanager
    def _file(self) -> Iterator[IO[bytes]]:
        with open(
            self._path, "r+b", buffering=0, opener=lambda path, flags: owner_only(path, flags | os.O_CREAT)
        ) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file


def _read(file: IO[bytes]) -> _Link | None:
    """None if the file is new or cut short, or holds the zeros that a power cut can leave of a first write."""
    content = file.read(_LINK.size)
    return _Link(*_LINK.unpack(content)) if len(content) == _LINK.size and any(content) else None


def _overwrite(file: IO[bytes], link: _Link) -> None:
    """In place, since replacing the file would leave the old link on the disk. One sector is written whole."""
    os.pwrite(file.fileno(), _LINK.pack(*link), 0)
    flush_to_disk(file.fileno())
