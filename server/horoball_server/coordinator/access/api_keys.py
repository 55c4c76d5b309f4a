"""The API keys of marketers and operators."""

from dataclasses import dataclass

import sqlalchemy as sa

from horoball import limits
from horoball.credentials import Role, hashed, new_credential
from horoball.errors import InvalidError, NotFoundError, RefusedError
from horoball.text import check_stored_text, check_text
from horoball_server.coordinator.access.revocations import RevocationLog
from horoball_server.coordinator.marketers import terms
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.tables import api_keys, marketers
from horoball_server.runtime.gate import Caller


@dataclass(frozen=True)
class ApiKey:
    id: int
    role: str
    holder: str
    created_at: int


_FIELDS = (api_keys.c.id, api_keys.c.role, api_keys.c.holder, api_keys.c.created_at)


def issue(connection: sa.Connection, role: str, holder: str, now: float) -> tuple[ApiKey, str]:
    """Return a new key, and its secret, which is not stored."""
    if role not in (Role.MARKETER, Role.OPERATOR):
        raise InvalidError("BAD_ROLE", "role must be marketer or operator.", field="role")
    check_stored_text(holder, field="holder", limit=limits.MAX_TITLE_CHARACTERS)
    # A holder from before the rule for text keeps their name, and with it their campaigns.
    known = (sa.exists().where(table.c.holder == holder) for table in (api_keys, marketers))
    if not connection.scalar(sa.select(sa.or_(*known))):
        check_text(holder, field="holder", limit=limits.MAX_TITLE_CHARACTERS)
    if role == Role.MARKETER:
        publication.lock(connection)
        terms.register(connection, holder)
    secret = new_credential(Role(role))
    insert = api_keys.insert().values(hash=hashed(secret), role=role, holder=holder, created_at=int(now))
    return ApiKey(*connection.execute(insert.returning(*_FIELDS)).one()), secret


def in_force(connection: sa.Connection) -> list[ApiKey]:
    return [ApiKey(*row) for row in connection.execute(sa.select(*_FIELDS).order_by(api_keys.c.id))]


def revoke(connection: sa.Connection, key_id: int, log: RevocationLog) -> None:
    operators = sa.select(api_keys.c.id).filter_by(role=Role.OPERATOR).with_for_update()
    if connection.scalars(operators).all() == [key_id]:
        raise RefusedError("LAST_OPERATOR_KEY", "Create another operator key before revoking the last.")
    if not log.delete(connection, api_keys, api_keys.c.id == key_id):
        raise NotFoundError("UNKNOWN_API_KEY", f"There is no apiKeys/{key_id}.", field="name")


def identify(connection: sa.Connection, secret: str) -> Caller | None:
    row = connection.execute(sa.select(*_FIELDS).filter_by(hash=hashed(secret))).first()
    return Caller(Role(row.role), row.id, row.holder) if row else None
