"""API keys and enrolment codes in the database."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from horoball.credentials import Role, hashed, new_credential
from horoball_server.coordinator.store.decisions import DecisionLog
from horoball_server.coordinator.store.tables import api_keys, enrolment_codes, marketers
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction
from horoball_server.runtime.gate import Caller

_KEY_FIELDS = (api_keys.c.id, api_keys.c.role, api_keys.c.holder, api_keys.c.created_at)


@dataclass(frozen=True)
class ApiKey:
    """A marketer's or an operator's API key, without its secret."""

    id: int
    role: str
    holder: str
    created_at: int


def add_key(transaction: Transaction, role: Role, holder: str, now: float) -> tuple[ApiKey, str]:
    """Make a new API key. Return it with its secret, of which only a hash is stored."""
    secret = new_credential(role)
    insert = api_keys.insert().values(hash=hashed(secret), role=role, holder=holder, created_at=int(now))
    return ApiKey(*transaction.execute(insert.returning(*_KEY_FIELDS)).one()), secret


def keys_in_force(connection: sa.Connection, *, after: int = 0, limit: int, **where: str) -> list[ApiKey]:
    """Return the oldest API keys whose ids follow `after`, of any role or of one `role`."""
    query = sa.select(*_KEY_FIELDS).filter_by(**where).where(api_keys.c.id > after)
    return [ApiKey(*row) for row in connection.execute(query.order_by(api_keys.c.id).limit(limit))]


def identify_key(connection: sa.Connection, secret: str) -> Caller | None:
    """Return the holder of an API key, or None if the key is unknown or revoked."""
    row = connection.execute(sa.select(*_KEY_FIELDS).filter_by(hash=hashed(secret))).first()
    return Caller(Role(row.role), row.id, row.holder) if row else None


def is_known_holder(connection: sa.Connection, holder: str) -> bool:
    """Return True if this name already has an API key or a marketer's account."""
    known = (sa.exists().where(table.c.holder == holder) for table in (api_keys, marketers))
    return bool(connection.scalar(sa.select(sa.or_(*known))))


def delete_key(transaction: ExclusiveTransaction, key_id: int, log: DecisionLog) -> bool:
    """Delete an API key, and log it as revoked. Return False if there is no such key."""
    return bool(log.revoke(transaction, api_keys, api_keys.c.id == key_id))


def add_codes(transaction: Transaction, payees: Sequence[str], *, load: bool, expires_at: int) -> list[str]:
    """Make an enrolment code for each payee, and return the codes. Only their hashes are stored."""
    codes = [new_credential(Role.ENROLMENT) for _ in payees]
    rows = [{"hash": hashed(code), "payee": payee} for code, payee in zip(codes, payees, strict=True)]
    transaction.execute(enrolment_codes.insert().values(load=load, expires_at=expires_at), rows)
    return codes
