"""Sealing shares to the two servers with HPKE (RFC 9180), and the signature on the helper's key."""

import hashlib
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from horoball.errors import InvalidError, RefusedError
from horoball.private_sum.primitives import NATIVE, Primitives, hpke_suite
from horoball.private_sum.rejections import Rejection

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

KEY_ID_BYTES = 8
OVERHEAD_BYTES = 48
"""The bytes that sealing adds to a share: HPKE's encapsulated key and its authentication tag."""

PrivateKeys = Mapping[bytes, "X25519PrivateKey"]
"""A server's private HPKE keys, by key id."""


class Recipient(IntEnum):
    """The server that a share is sealed to."""

    COORDINATOR = 1
    HELPER = 2


@dataclass(frozen=True)
class SealedShare:
    """One server's share of a report, encrypted to the key that `key_id` names."""

    key_id: bytes
    ciphertext: bytes = field(repr=False)


def key_id(public_key: bytes) -> bytes:
    """Return the short id by which a sealed share names the public key that it is sealed to."""
    return hashlib.sha256(public_key).digest()[:KEY_ID_BYTES]


def by_id(keys: Iterable["X25519PrivateKey"]) -> PrivateKeys:
    """Index a server's private keys by the ids of their public keys."""
    return {key_id(key.public_key().public_bytes_raw()): key for key in keys}


def binding(recipient: Recipient, report_id: bytes, terms_digest: bytes) -> bytes:
    """Return the HPKE `info` that binds a share to one server, one report and one round's terms."""
    return b"horoball v2 share" + bytes([recipient]) + report_id + terms_digest


def seal(share: bytes, public_key: bytes, info: bytes, primitives: Primitives = NATIVE) -> SealedShare:
    """Encrypt a share to a server's public key, or raise InvalidError if the key is unusable."""
    try:
        ciphertext = primitives.hpke_seal(public_key, info, share)
    except ValueError:
        raise InvalidError("BAD_KEY", "A server's key is not a usable X25519 key.") from None
    return SealedShare(key_id(public_key), ciphertext)


def unseal(share: SealedShare, keys: PrivateKeys, info: bytes, *, size: int) -> bytes | Rejection:
    """Decrypt a share that must hold exactly `size` bytes, or return why its report is rejected."""
    from cryptography.exceptions import InvalidTag  # noqa: PLC0415 (only servers unseal, and phones lack the package)

    if share.key_id not in keys:
        return Rejection.OUTDATED_KEY
    if len(share.ciphertext) != size + OVERHEAD_BYTES:
        return Rejection.UNREADABLE_SHARE
    try:
        return hpke_suite().decrypt(share.ciphertext, keys[share.key_id], info)
    except InvalidTag:
        return Rejection.UNREADABLE_SHARE


@dataclass(frozen=True)
class SignedKey:
    """The helper's HPKE public key, with its expiry and the helper's signature.

    The coordinator relays it to phones, and cannot swap it for its own.
    """

    public_key: bytes
    expires_at: int
    signature: bytes

    @classmethod
    def sign(cls, public_key: bytes, expires_at: int, signing_key: "Ed25519PrivateKey") -> "SignedKey":
        """Sign an HPKE public key and its expiry with the helper's long-term key."""
        return cls(public_key, expires_at, signing_key.sign(_statement(public_key, expires_at)))

    def verified(self, pinned_key: bytes, *, now: float, primitives: Primitives = NATIVE) -> bytes:
        """Return the HPKE public key if the helper that the app pins signed it and it is in date, or else refuse."""
        if not primitives.ed25519_verify(
            pinned_key, _statement(self.public_key, self.expires_at), self.signature
        ):
            raise RefusedError("UNTRUSTED_HELPER_KEY", "The app's helper did not sign this key.")
        if now >= self.expires_at:
            raise RefusedError("EXPIRED_HELPER_KEY", "The helper's key is out of date.")
        return self.public_key


def _statement(public_key: bytes, expires_at: int) -> bytes:
    return b"horoball v1 helper key" + struct.pack(">q", expires_at) + public_key
