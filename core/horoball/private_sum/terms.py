"""The terms of a round: what is fixed before any phone reports."""

import hashlib
import struct
from dataclasses import dataclass, fields
from functools import cached_property

from horoball import limits
from horoball.errors import InvalidError, RefusedError
from horoball.private_sum import accounting, clipping, proof
from horoball.private_sum.policy import Policy

PROTOCOL_VERSION = 2
"""The version of the private sum's protocol. A change to the terms, shares, proof or a vector needs a new one."""
BOUND = 4_096
"""The usual bound on a report's norm, in integers. It is large enough that rounding is lost in the noise."""
DIGEST_BYTES = 32
_LABEL = b"horoball v2 terms"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The terms of a round, which are fixed before any phone reports: its task, times, bound, noise and cohort.

    The fields are those of the protobuf message, and in its order, which the digest relies on.
    """

    deployment: str
    round_id: int
    opens_at: int
    closes_at: int
    task: str
    length: int
    bound: int
    noise_scale: int
    least_cohort: int
    greatest_cohort: int
    schema_digest: bytes
    inputs_digest: bytes
    protocol_version: int = PROTOCOL_VERSION

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 digest of the terms. It is taken over a fixed encoding, since protobuf's is not canonical."""
        encoded = (_encode(getattr(self, field.name)) for field in fields(self))
        return hashlib.sha256(_LABEL + b"".join(encoded)).digest()

    @property
    def unit(self) -> float:
        """The norm, in this round's integers, of a vector at the clip norm."""
        return clipping.unit(bound=self.bound, length=self.length)

    def charge(self, squared_norm: float) -> float:
        """Return the rho that a report of this squared norm costs, if only one server adds its noise."""
        return accounting.gaussian_rho(sensitivity=squared_norm**0.5, scale=self.noise_scale)

    def validate(self) -> None:
        """Refuse terms that this version of the protocol cannot run. Within these limits, no sum can wrap."""
        if self.protocol_version != PROTOCOL_VERSION:
            message = f"The round is not in version {PROTOCOL_VERSION} of the protocol, which is spoken here."
            raise RefusedError("UNKNOWN_PROTOCOL", message, field="terms.protocol_version")
        for name, value, least, most in (
            ("length", self.length, 1, limits.MAX_VECTOR_LENGTH),
            ("bound", self.bound, 1, limits.MAX_BOUND),
            ("noise scale", self.noise_scale, 1, limits.MAX_NOISE_SCALE),
            ("greatest cohort", self.greatest_cohort, 1, limits.MAX_COHORT),
            ("least cohort", self.least_cohort, 1, self.greatest_cohort),
            ("duration", self.closes_at - self.opens_at, 1, limits.MAX_ROUND_SECONDS),
        ):
            if not least <= value <= most:
                message = f"The round's {name} must be {least} to {most:,}."
                raise InvalidError("BAD_TERMS", message, field="terms")
        if not len(self.schema_digest) == len(self.inputs_digest) == DIGEST_BYTES:
            message = f"The round's digests must have {DIGEST_BYTES} bytes."
            raise InvalidError("BAD_TERMS", message, field="terms")

    def check(self, policy: Policy, *, deployment: str, now: float) -> None:
        """Refuse a round that a phone must not join, judged by its app's own policy and its own clock."""
        self.validate()
        if self.deployment != deployment:
            raise RefusedError("WRONG_DEPLOYMENT", "The round belongs to another deployment.")
        if not self.opens_at - limits.CLOCK_SKEW_SECONDS <= now < self.closes_at:
            raise RefusedError("OUTSIDE_WINDOW", "By this phone's clock, the round is not open.")
        if self.least_cohort < policy.least_cohort:
            message = (
                f"The round's least cohort is {self.least_cohort}; the policy needs {policy.least_cohort}."
            )
            raise RefusedError("WEAK_TERMS", message)
        if proof.wrap_chance(bound=self.bound, length=self.length) > policy.delta_per_report:
            message = "The round's bound and length are too great for the policy's delta."
            raise RefusedError("WEAK_TERMS", message)


def bound_for(policy: Policy, length: int) -> int:
    """Return the bound on a report's norm for a round: the usual one, or a lower one that a tiny delta needs."""
    return min(BOUND, int(policy.delta_per_report / proof.wrap_chance(bound=1, length=length)))


def noise_scale_for(rho: float, *, bound: int = BOUND) -> int:
    """Return the least scale of a server's noise at which a report at the bound costs less than rho."""
    return int(accounting.gaussian_scale(sensitivity=bound, rho=rho)) + 1


def _encode(value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return struct.pack(">q", value)
    content = value.encode() if isinstance(value, str) else value
    return struct.pack(">I", len(content)) + content
