"""The terms of a round: what is fixed before any phone reports."""

import hashlib
import math
import struct
from dataclasses import dataclass, fields
from functools import cached_property

from horoball import limits
from horoball.errors import InvalidError, RefusedError
from horoball.private_sum import accounting, clipping, screening
from horoball.private_sum.policy import SCREENING_FRACTION, Policy

BOUND = 4_096
"""Fine enough that rounding is lost in the noise, and coarse enough for GREATEST_COHORT reports."""
GREATEST_COHORT = 500_000
NOISE_DEVIATIONS = 20
"""Room left for each server's noise before the sum could wrap."""
DIGEST_BYTES = 32
_LABEL = b"horoball v1 terms"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The fields are those of the Terms message, and in its order, which the digest relies on."""

    deployment: str
    round_id: int
    period: int
    opens_at: int
    closes_at: int
    task: str
    length: int
    bound: int
    noise_scale: int
    screening_scale: int
    least_cohort: int
    greatest_cohort: int
    nonce_commitment: bytes
    schema_digest: bytes
    inputs_digest: bytes

    def __post_init__(self) -> None:
        extreme = self.greatest_cohort * self.bound + 2 * NOISE_DEVIATIONS * self.noise_scale
        digests = (self.nonce_commitment, self.schema_digest, self.inputs_digest)
        for valid, problem in (
            (0 < self.length <= limits.MAX_VECTOR_LENGTH, f"length must be 1 to {limits.MAX_VECTOR_LENGTH}"),
            (0 < self.bound <= limits.MAX_BOUND, f"bound must be 1 to {limits.MAX_BOUND}"),
            (self.noise_scale > 0 and 0 < self.screening_scale < 2**40, "noise scales are out of range"),
            (0 < self.least_cohort <= self.greatest_cohort, "cohorts must be positive and in order"),
            (extreme < 2**31, "greatest cohort, bound and noise could wrap the sum"),
            (self.opens_at < self.closes_at, "window is empty"),
            (all(len(one) == DIGEST_BYTES for one in digests), f"digests must have {DIGEST_BYTES} bytes"),
        ):
            if not valid:
                raise InvalidError("BAD_TERMS", f"The round's {problem}.", field="terms")

    @cached_property
    def digest(self) -> bytes:
        """SHA-256 over a fixed encoding, since protobuf's is not canonical."""
        encoded = (_encode(getattr(self, field.name)) for field in fields(self))
        return hashlib.sha256(_LABEL + b"".join(encoded)).digest()

    @property
    def unit(self) -> float:
        """The integer length of a vector at the clip norm."""
        return clipping.unit(bound=self.bound, length=self.length)

    def charge(self, squared_norm: float, policy: Policy) -> float:
        """Return the rho that a report of this squared norm costs, if only one server adds its noise."""
        norm = math.sqrt(squared_norm)
        in_sum = accounting.gaussian_rho(sensitivity=norm, scale=self.noise_scale)
        magnified = norm * screening.gain(policy)
        return in_sum + accounting.gaussian_rho(sensitivity=magnified, scale=self.screening_scale)

    def check(self, policy: Policy, *, deployment: str, now: float) -> None:
        """Refuse terms that the app's own policy and the phone's own clock do not bear out."""
        periods = {policy.period_at(time) for time in (self.opens_at, self.closes_at - 1, now)}
        if self.deployment != deployment:
            raise RefusedError("WRONG_DEPLOYMENT", "The round belongs to another deployment.")
        if not self.opens_at - limits.CLOCK_SKEW_SECONDS <= now < self.closes_at:
            raise RefusedError("OUTSIDE_WINDOW", "By this phone's clock, the round is not open.")
        if periods != {self.period}:
            raise RefusedError("WRONG_PERIOD", "The round does not lie in the present budget period.")
        if self.least_cohort < policy.least_cohort:
            message = (
                f"The round's least cohort is {self.least_cohort}; the policy needs {policy.least_cohort}."
            )
            raise RefusedError("WEAK_TERMS", message)


def scales_for(rho: float, policy: Policy, *, bound: int = BOUND) -> tuple[int, int]:
    """Return the least noise and screening scales at which a report at the bound costs less than rho."""
    in_sum = accounting.gaussian_scale(sensitivity=bound, rho=rho * (1 - SCREENING_FRACTION))
    magnified = bound * screening.gain(policy)
    in_screening = accounting.gaussian_scale(sensitivity=magnified, rho=rho * SCREENING_FRACTION)
    return int(in_sum) + 1, int(in_screening) + 1


def _encode(value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return struct.pack(">q", value)
    content = value.encode() if isinstance(value, str) else value
    return struct.pack(">I", len(content)) + content
