"""API keys and enrolment codes in the database, and the log of every credential that has been revoked."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from horoball.credentials import Role, hashed, new_credential
from horoball.errors import UnavailableError
from horoball.files import append_secret
from horoball_server.coordinator.store.tables import api_keys, devices, enrolment_codes, marketers
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction
from horoball_server.runtime.gate import Caller
from horoball_server.runtime.server_clock import ServerClock

_KEY_FIELDS = (api_keys.c.id, api_keys.c.role, api_keys.c.holder, api_keys.c.created_at)


@dataclass(frozen=True)
class ApiKey:
    """A marketer's or an operator's API key, without its secret."""

    id: int
    role: str
    holder: str
    created_at: int


@dataclass(frozen=True)
class RevocationLog:
    """A file that lists every credential which has been erased or revoked, kept apart from the database.

    A database that is restored from a backup has forgotten them, and would let them in again. The log holds only
    hashes of credentials, one to a line, each with the time at which it ended.
    """

    path: Path
    clock: ServerClock

    def delete(self, transaction: Transaction, table: sa.Table, *which: sa.ColumnElement[bool]) -> int:
        """Delete credentials from a table, and log them before the transaction can commit. Return their number."""
        hashes = transaction.scalars(table.delete().where(*which).returning(table.c.hash)).all()
        if hashes:
            self._append(hashes)
        return len(hashes)

    def replay(self, transaction: Transaction) -> None:
        """Delete every credential in the log from the database."""
        text = self.path.read_text(encoding="ascii", errors="replace") if self.path.exists() else ""
        # Anything may follow the full stop: a power cut can leave zeros in place of the next line.
        lines = re.findall(r"^([0-9a-f]{64}) (\d+)\.", text, re.MULTILINE)
        rows = [{"logged": bytes.fromhex(digest), "ended_at": int(time)} for digest, time in lines]
        if not rows:
            return
        for table in api_keys, devices, enrolment_codes:
            ended = table.delete().filter_by(hash=sa.bindparam("logged"))
            if table is devices:  # A phone may have enrolled again since, under the same credential.
                ended = ended.where(devices.c.enrolled_at <= sa.bindparam("ended_at"))
            transaction.execute(ended, rows)

    def _append(self, hashes: Iterable[bytes]) -> None:
        now = int(self.clock.now())
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A line starts with its break, so one that a crash cut short spoils no other.
            append_secret(self.path, "".join(f"\n{digest.hex()} {now}." for digest in hashes).encode())
        except OSError as error:
            message = f"The server cannot write its `revocation_log`: {error.strerror}."
            raise UnavailableError("STORAGE_FAILED", message) from None


def add_key(transaction: Transaction, role: Role, holder: str, now: float) -> tuple[ApiKey, str]:
    """Make a new API key. Return it with its secret, of which only a hash is stored."""
    secret = new_credential(role)
    insert = api_keys.insert().values(hash=hashed(secret), role=role, holder=holder, created_at=int(now))
    return ApiKey(*transaction.execute(insert.returning(*_KEY_FIELDS)).one()), secret


def all_keys(connection: sa.Connection) -> list[ApiKey]:
    """Return the API keys that are in force, oldest first."""
    return [ApiKey(*row) for row in connection.execute(sa.select(*_KEY_FIELDS).order_by(api_keys.c.id))]


def identify_key(connection: sa.Connection, secret: str) -> Caller | None:
    """Return the holder of an API key, or None if the key is unknown or revoked."""
    row = connection.execute(sa.select(*_KEY_FIELDS).filter_by(hash=hashed(secret))).first()
    return Caller(Role(row.role), row.id, row.holder) if row else None


def is_known_holder(connection: sa.Connection, holder: str) -> bool:
    """Return True if this name already has an API key or a marketer's account."""
    known = (sa.exists().where(table.c.holder == holder) for table in (api_keys, marketers))
    return bool(connection.scalar(sa.select(sa.or_(*known))))


def delete_key(transaction: ExclusiveTransaction, key_id: int, log: RevocationLog) -> bool:
    """Delete an API key, and log it as revoked. Return False if there is no such key."""
    return bool(log.delete(transaction, api_keys, api_keys.c.id == key_id))


def add_codes(transaction: Transaction, payees: Sequence[str], *, load: bool, expires_at: int) -> list[str]:
    """Make an enrolment code for each payee, and return the codes. Only their hashes are stored."""
    codes = [new_credential(Role.ENROLMENT) for _ in payees]
    rows = [{"hash": hashed(code), "payee": payee} for code, payee in zip(codes, payees, strict=True)]
    transaction.execute(enrolment_codes.insert().values(load=load, expires_at=expires_at), rows)
    return codes
