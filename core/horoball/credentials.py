"""Bearer credentials: a role, then 256 random bits. That is too many to guess, so a plain hash can store one."""

import hashlib
import re
import secrets
from enum import StrEnum

_SHAPE = re.compile(r"([a-z]+)_[A-Za-z0-9_-]{43}")


class Role(StrEnum):
    ENROLMENT = "enrolment"
    DEVICE = "device"
    MARKETER = "marketer"
    OPERATOR = "operator"
    COORDINATOR = "coordinator"


def new_credential(role: Role) -> str:
    return f"{role}_{secrets.token_urlsafe(32)}"


def role_of(credential: str) -> Role | None:
    """Return the role that a credential claims, or None if it is not shaped like one."""
    match = _SHAPE.fullmatch(credential)
    return Role(match[1]) if match and match[1] in tuple(Role) else None


def hashed(credential: str) -> bytes:
    return hashlib.sha256(credential.encode()).digest()
