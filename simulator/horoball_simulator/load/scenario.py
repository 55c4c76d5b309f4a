"""What a load test will do, and when each phone arrives."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import InvalidError
from horoball.limits import MAX_CATEGORIES, MAX_CHARGES_PER_PERIOD, MAX_COHORT, MAX_DIMENSIONS
from horoball_simulator.populations.generated import LEAST_CATEGORIES

MOST_CONNECTIONS = 10_000
MOST_CONCURRENCY = 2_048
MOST_MATCH_RATE = 200
"""The most calls a second to Match that one marketer's key may keep up."""
MOST_SECONDS = 86_400
MOST_SLOW_SECONDS = 30
"""The longest pause of a slow phone, which is half of the time that the SDK allows one sync."""


class Fault(IntEnum):
    """What goes wrong for a phone in one round of a load test, if anything."""

    STEADY = 0
    DROPS_OUT = 1
    """The phone downloads and prepares its report, and goes offline before the upload."""
    RETRIES = 2
    """The reply to the phone's upload is lost, so the phone backs off and sends the same bytes again."""
    SLOW = 3
    """The phone waits before its upload."""
    RETRIED = 4
    """The phone has lost one reply already, and its next upload goes through."""
    FORGES = 5
    """The phone sends a vector over the bound in place of its own."""


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The limits on failures, latency and rate that a load test must meet to pass. A wrong sum fails it regardless."""

    max_failed: float = 0.0
    """The share of attempted reports that may go unacknowledged."""
    max_p99_ms: float | None = None
    max_match_p99_ms: float | None = None
    min_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The settings of a load test: how many phones come, how fast, with which faults, and what counts as a pass.

    The fields are named after the options of `horoball load`, and values that cannot be run raise InvalidError.
    """

    phones: int = 1_000
    rounds: int = 1
    dimensions: int | None = None
    categories: int | None = None
    people: int = 256
    """The number of generated people that the phones are dealt from. Checking a sum costs one vector for each."""
    rate: float | None = None
    """The number of phones that arrive each second. Without a rate, a phone starts as soon as another finishes."""
    ramp_seconds: float = 0.0
    connections: int | None = None
    concurrency: int | None = None
    """The most phones that each worker process has in the middle of a sync."""
    dropout: float = 0.0
    retry: float = 0.0
    slow: float = 0.0
    slow_seconds: float = 2.0
    forged: float = 0.0
    match_rate: float = 0.0
    prepared: bool = False
    """Whether phones make their reports before each round's arrivals, which then only upload them."""
    http: bool = False
    """Whether phones call over HTTP, as browsers do, and not over gRPC."""
    store_downloads: bool = False
    """Whether each phone writes its own copy of the schema and the model, as a real phone does."""
    max_seconds: float = 3_600.0
    seed: int = 0
    thresholds: Thresholds = Thresholds()

    def __post_init__(self) -> None:
        stated = vars(self) | vars(self.thresholds)
        for name, least, most in (
            ("phones", 1, MAX_COHORT),
            ("rounds", 1, MAX_CHARGES_PER_PERIOD),
            ("dimensions", 2, MAX_DIMENSIONS),
            ("categories", LEAST_CATEGORIES, MAX_CATEGORIES),
            ("people", 1, MAX_COHORT),
            ("rate", 0.001, 10**6),
            ("ramp_seconds", 0, MOST_SECONDS),
            ("connections", 1, min(self.phones, MOST_CONNECTIONS)),
            ("concurrency", 1, MOST_CONCURRENCY),
            *((share, 0, 1) for share in ("dropout", "retry", "slow", "forged", "max_failed")),
            ("slow_seconds", 0, MOST_SLOW_SECONDS),
            ("match_rate", 0, MOST_MATCH_RATE),
            ("max_seconds", 1, MOST_SECONDS),
            ("seed", 0, 2**63),
            *((bound, 0, 10**9) for bound in ("max_p99_ms", "max_match_p99_ms", "min_rate")),
        ):
            if stated[name] is not None and not least <= stated[name] <= most:
                raise refusal(name, f"must be between {least:,} and {most:,}, not {stated[name]:,}")
        if math.fsum((self.dropout, self.retry, self.slow, self.forged)) > 1:
            raise refusal("dropout", "together with --retry, --slow and --forged must be at most 1")
        if not self.reporters:
            raise refusal("dropout", "together with --forged leaves no phone to report")
        if self.ramp_seconds and self.rate is None:
            raise refusal("ramp_seconds", "needs a --rate to climb to")
        if self.http and self.connections:
            raise refusal(
                "connections", "is for gRPC: over HTTP each call under way has its own, so set --concurrency"
            )
        if self.prepared and self.store_downloads:
            raise refusal("store_downloads", "changes nothing that --prepared measures")
        if self.thresholds.max_match_p99_ms is not None and not self.match_rate:
            raise refusal("max_match_p99_ms", "needs a --match-rate")
        needed = self.rounds * self.phones / self.rate if self.rate else 0
        if needed > self.max_seconds:
            raise refusal(
                "max_seconds", f"is too short: at this rate the arrivals take {needed:,.0f} seconds"
            )

    def check_named(self, deployment: Deployment) -> None:
        """Refuse a load test that cannot run on the deployment in a folder. This makes no call."""
        app = deployment.app()
        deployment.key(Role.OPERATOR)
        if self.match_rate:
            deployment.key(Role.MARKETER)
        if self.categories is not None:
            raise refusal("categories", "cannot be set for a named deployment, which has its own taxonomy")
        if self.http and not app.coordinator.http_url:
            raise refusal("http", f"needs an HTTP URL in {deployment.app_file}, which `horoball http` sets")
        if self.reporters < app.policy.least_cohort:
            problem = f"and this deployment releases no sum of under {app.policy.least_cohort:,}"
            raise refusal("phones", f"gives {self.reporters:,} reports, {problem}")

    @property
    def reporters(self) -> int:
        """The number of phones that mean to send an honest report in each round."""
        return self.phones - round((self.dropout + self.forged) * self.phones)

    def arrivals(self, round_number: int) -> tuple[Floats, Ints]:
        """Return each phone's start, in seconds into the round, and its Fault.

        Starts are a Poisson process, whose rate climbs evenly from zero during the ramp.
        """
        random = np.random.default_rng([self.seed, round_number])
        ends = np.round(np.cumsum([self.dropout, self.forged, self.retry, self.slow]) * self.phones)
        kinds = np.array([Fault.DROPS_OUT, Fault.FORGES, Fault.RETRIES, Fault.SLOW, Fault.STEADY])
        faults = kinds[np.searchsorted(ends, random.permutation(self.phones), side="right")]
        if self.rate is None:
            return np.zeros(self.phones), faults
        unramped = random.exponential(1 / self.rate, self.phones).cumsum()
        ramp = self.ramp_seconds
        return np.where(unramped < ramp / 2, np.sqrt(2 * ramp * unramped), unramped + ramp / 2), faults


def refusal(name: str, problem: str) -> InvalidError:
    """Return the error for a setting of a load test that cannot be run, in terms of its command-line option."""
    return InvalidError("BAD_LOAD_PLAN", f"--{name.replace('_', '-')} {problem}.", field=name)
