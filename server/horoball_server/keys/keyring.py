"""A server's short-lived keys: HPKE keys for reports in flight, and a storage key for each unreleased round."""

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import UnavailableError
from horoball.private_sum.sealing import PrivateKeys, by_id

KEY_SECONDS = 30 * DAY_SECONDS
"""How long one HPKE key is offered to phones."""
RELAY_SECONDS = 7 * DAY_SECONDS
"""How long the helper's signature on a key lasts, and so how long a replaced key can still reach phones."""
OVERLAP_SECONDS = RELAY_SECONDS + limits.MAX_ROUND_SECONDS
"""How long a replaced key is kept: until the last round that a phone could have joined with it is over."""


@dataclass
class Keyring:
    """A server's private HPKE keys and the storage keys of its unreleased rounds, all in hexadecimal."""

    hpke: dict[str, int] = field(default_factory=dict, repr=False)
    """The private HPKE keys, oldest first, each with the time at which it was made. The newest is offered to phones."""
    rounds: dict[str, str] = field(default_factory=dict, repr=False)
    """The storage key of each unreleased round, by the digest of the round's terms.

    A round's shares are stored encrypted under its key, so destroying the key destroys every copy of them.
    """

    @classmethod
    def from_bytes(cls, content: bytes) -> "Keyring":
        return cls(**json.loads(content))

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @property
    def keys(self) -> set[str]:
        """Every secret key in the keyring, of both kinds."""
        return {*self.hpke, *self.rounds.values()}

    @property
    def private_keys(self) -> PrivateKeys:
        """The private HPKE keys by key id, ready to open sealed shares."""
        return _loaded(*self.hpke)

    @property
    def public_key(self) -> bytes:
        """The public half of the newest HPKE key, to which phones seal their shares."""
        return list(self.private_keys.values())[-1].public_key().public_bytes_raw()

    def add_hpke_key(self, now: float) -> None:
        self.hpke[X25519PrivateKey.generate().private_bytes_raw().hex()] = int(now)

    def rotate(self, now: float, passed: float) -> None:
        """Add an HPKE key if the newest has been offered for long enough, and drop those that no report can still need.

        Keys are dropped by `passed`, a time that has certainly been reached, so that a clock that jumps ahead destroys
        none early. A key that a wrong clock dated in the future is dated `now` instead.
        """
        self.hpke = {key: min(made_at, int(now)) for key, made_at in self.hpke.items()}
        if now - list(self.hpke.values())[-1] >= KEY_SECONDS:
            self.add_hpke_key(now)
        keys = list(self.hpke.items())
        # Once a key has been offered for the whole overlap, no key before it is needed.
        settled = [place for place, (_, made_at) in enumerate(keys) if passed - made_at >= OVERLAP_SECONDS]
        self.hpke = dict(keys[max(settled, default=0) :])

    def add_round(self, digest: bytes) -> None:
        """Make a storage key for the round whose terms have this digest."""
        self.rounds[digest.hex()] = AESSIV.generate_key(256).hex()

    def drop_round(self, digest: bytes) -> None:
        """Drop a round's storage key, if the keyring still has it."""
        self.rounds.pop(digest.hex(), None)

    def round_cipher(self, digest: bytes) -> AESSIV:
        """Return the cipher for a round's stored shares, or raise CONCURRENT_CHANGE if its key has been dropped."""
        if digest.hex() not in self.rounds:
            raise UnavailableError("CONCURRENT_CHANGE", "The round has just ended. Try again.")
        return AESSIV(bytes.fromhex(self.rounds[digest.hex()]))


@lru_cache(maxsize=4)
def _loaded(*keys: str) -> PrivateKeys:
    return by_id(X25519PrivateKey.from_private_bytes(bytes.fromhex(key)) for key in keys)
