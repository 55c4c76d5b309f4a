"""Bearer credentials, such as API keys and enrolment codes.

Each is a role's name and 256 random bits. That is too many to guess, so a plain hash is enough to store one.
"""

import hashlib
import re
import secrets
from enum import StrEnum

_SHAPE = re.compile(r"([a-z]+)_[A-Za-z0-9_-]{43}")


class Role(StrEnum):
    """The kind of caller that a credential belongs to, which decides the calls that it may make."""

    ENROLMENT = "enrolment"
    DEVICE = "device"
    MARKETER = "marketer"
    OPERATOR = "operator"
    COORDINATOR = "coordinator"


def new_credential(role: Role) -> str:
    """Return a new random credential for a role."""
    return f"{role}_{secrets.token_urlsafe(32)}"


def role_of(credential: str) -> Role | None:
    """Return the role that a credential claims, or None if it is not shaped like one."""
    match = _SHAPE.fullmatch(credential)
    return Role(match[1]) if match and match[1] in tuple(Role) else None


def hashed(credential: str) -> bytes:
    """Return the SHA-256 hash of a credential, which is what a server stores in its place."""
    return hashlib.sha256(credential.encode()).digest()
