"""The three cryptographic primitives that a phone needs, and their default, which is the `cryptography` package."""

# Phones and browsers have no build of `cryptography`, so it is imported only when it is used.
# ruff: noqa: PLC0415

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.hpke import Suite


class Primitives(Protocol):
    """The cryptography that a host supplies, from a well-kept library. docs/protocol/vectors.md has test vectors."""

    def aes_ctr(self, key: bytes, counter: bytes, size: int) -> bytes:
        """Make a key stream with AES-128-CTR.

        Args:
            key: The 16-byte key.
            counter: The first 16-byte counter block, which counts up as one big-endian number.
            size: How many bytes to make.

        Returns:
            The encryption of `size` zero bytes.
        """

    def hpke_seal(self, public_key: bytes, info: bytes, plaintext: bytes) -> bytes:
        """Encrypt with HPKE (RFC 9180) in base mode: X25519, HKDF-SHA256 and AES-128-GCM, with no associated data.

        Args:
            public_key: The recipient's raw X25519 key.
            info: HPKE's `info`.
            plaintext: What to encrypt.

        Returns:
            The 32-byte encapsulated key, and then the ciphertext with its tag.

        Raises:
            ValueError: The key has the wrong length, or is of low order.
        """

    def ed25519_verify(self, public_key: bytes, message: bytes, signature: bytes) -> bool:
        """Check an Ed25519 signature.

        Args:
            public_key: The signer's raw 32-byte key.
            message: What was signed.
            signature: The signature, which may have any length.

        Returns:
            True if the signature is valid.
        """


class NativePrimitives:
    """The primitives of a desktop or a server, from the `cryptography` package."""

    def aes_ctr(self, key: bytes, counter: bytes, size: int) -> bytes:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        return Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(_zeros(size))

    def hpke_seal(self, public_key: bytes, info: bytes, plaintext: bytes) -> bytes:
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

        return hpke_suite().encrypt(plaintext, X25519PublicKey.from_public_bytes(public_key), info)

    def ed25519_verify(self, public_key: bytes, message: bytes, signature: bytes) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
        except InvalidSignature:
            return False
        return True


NATIVE: Primitives = NativePrimitives()
"""The primitives that the private sum uses unless it is given others."""


@lru_cache(maxsize=4)
def _zeros(size: int) -> bytes:
    """Return the zeros that a key stream encrypts. They are kept, since all of a round's reports use the same sizes."""
    return bytes(size)


@cache
def hpke_suite() -> "Suite":
    """Return the `cryptography` package's HPKE suite, with which shares are sealed and opened."""
    from cryptography.hazmat.primitives import hpke

    return hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
