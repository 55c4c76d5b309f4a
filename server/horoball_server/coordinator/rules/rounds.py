"""A round of the private sum: the lane that it runs in, its states, and the moves that end it.

A round goes from open to closed, released and done. It can be abandoned at any point before it is done.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import takewhile

import numpy as np

from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball.private_sum.plausibility import greatest_norm
from horoball.private_sum.protocol import NoisySum
from horoball.private_sum.terms import Terms

MOST_RESTS = 3
"""The longest wait after rounds that too few phones joined, as a number of rounds' lengths."""


class Lane(StrEnum):
    """A series of rounds with one purpose. Each lane has at most one unfinished round."""

    LEARNING = "learning"
    RESULTS = "results"
    """The lane of short rounds, which give campaigns figures while those still matter."""
    SETTLEMENT = "settlement"
    """The lane of long rounds, in which phones that are seldom online report on campaigns that have ended."""
    LOAD = "load"

    @property
    def earns_flat_credit(self) -> bool:
        """True if a report in this lane earns the flat credit. Marketers could open any number of the other rounds."""
        return self is Lane.LEARNING

    @property
    def is_once_per_payee(self) -> bool:
        """True if a round in this lane takes one report for each person, whose phones would all send the same data."""
        return self is Lane.LEARNING

    @property
    def counts_events(self) -> bool:
        """True if the lane's rounds measure campaigns."""
        return self in (Lane.RESULTS, Lane.SETTLEMENT)

    @property
    def quorum(self) -> float:
        """The part of the phones whose answers close a round of this lane after its first day."""
        return {Lane.LEARNING: 0.85, Lane.RESULTS: 0.0, Lane.SETTLEMENT: 0.98, Lane.LOAD: math.inf}[self]


REAL_LANES = (Lane.LEARNING, Lane.RESULTS, Lane.SETTLEMENT)
"""The lanes that people's phones report to, which are all but that of load tests."""


class RoundState(StrEnum):
    """Where a round is in its life: taking reports, waiting for its release, waiting for its sum's use, or over."""

    OPEN = "open"
    CLOSED = "closed"
    RELEASED = "released"
    DONE = "done"
    ABANDONED = "abandoned"


@dataclass(frozen=True, kw_only=True)
class Round:
    """A round as the coordinator keeps it: its public terms, and how far it has come."""

    terms: Terms
    lane: Lane
    helper_nonce: bytes = field(repr=False)
    """The random value that the helper drew when it began the round. A helper that has lost the round draws another."""
    target_cohort: int
    """The number of reports at which the round closes early."""
    rho: float
    """The privacy budget that the round costs a phone whose report is at the bound."""
    closed_at: int
    """The time at which the round stopped taking reports. While it is open, this is its deadline."""
    expected: int = 0
    """The number of phones that were there when the round opened."""
    last_device_id: int = 0
    """The id of the newest phone when the round opened. Later phones may report, but do not help to close it."""
    answered: int = 0
    """How many of the phones that a round expected have sent it a report, whether or not that was accepted."""
    last_seen: Mapping[str, int] = field(default_factory=dict, repr=False)
    """For a round of results, the number of phones last seen on each day, as of the round's opening."""
    ran_out: float = 0.0
    """For a round of results, the most phones that may have had no budget for an event."""
    step: int | None = None
    """For a learning round, the id of its step in the schedule."""
    state: RoundState = RoundState.OPEN
    cohort: int = 0
    """The number of reports in the round's sum."""
    note: str = ""
    """Why the round was abandoned, if it was."""
    population: int | None = None
    """The phones that were there when the round closed. It stays None if the round is to be run again."""
    deadline_skipped: bool = False
    """True if an outage or a jump of the clocks took the round past its deadline, so that phones had less time."""
    released_at: int | None = None
    total_digest: bytes | None = None

    @property
    def id(self) -> int:
        return self.terms.round_id

    @property
    def room(self) -> int:
        """How many more reports the round can take."""
        return self.terms.greatest_cohort - self.cohort if self.state is RoundState.OPEN else 0

    @property
    def is_over(self) -> bool:
        return self.state in (RoundState.DONE, RoundState.ABANDONED)

    @property
    def is_oversubscribed(self) -> bool:
        """True if there were more phones than the round can hold."""
        return self.expected > self.terms.greatest_cohort

    @property
    def is_mostly_paid_for(self) -> bool:
        """True if most phones have spent budget on the round, and so could not afford to have it run again."""
        return self.cohort >= max(self.expected / 2, self.terms.least_cohort)

    @property
    def was_cut_short(self) -> bool:
        """True if the round closed before phones had its full time, and without its lane's quorum."""
        closed_early = self.deadline_skipped or self.closed_at < self.terms.closes_at
        return closed_early and self.answered < self.lane.quorum * self.expected

    def is_due(self, now: float) -> bool:
        """Return True if an open round should close: it is full or late, or has heard from enough phones."""
        if self.cohort >= self.target_cohort or now >= self.terms.closes_at:
            return True
        is_first_day = now < self.terms.opens_at + DAY_SECONDS
        quorum = max(self.lane.quorum, 1) if is_first_day else self.lane.quorum
        return self.cohort >= self.terms.least_cohort and self.answered >= quorum * max(self.expected, 1)


def closed(round_: Round, now: float, *, phones: float, surely_passed: float) -> Round:
    """Return an open round once it takes no more reports. With too few for a release, it is abandoned."""
    least = round_.terms.least_cohort
    if round_.cohort < least:
        return abandoned(round_, f"{round_.cohort} reports were accepted, and a release needs {least}.", now)
    return replace(
        round_,
        state=RoundState.CLOSED,
        closed_at=_closing_time(round_, now),
        population=max(round(phones), round_.cohort),
        deadline_skipped=surely_passed < round_.terms.closes_at < now - HOUR_SECONDS,
    )


def abandoned(round_: Round, note: str, now: float) -> Round:
    """Return a round that ends with no sum. Its step of the schedule is tried again, unless the round had closed."""
    return replace(round_, state=RoundState.ABANDONED, note=note, closed_at=_closing_time(round_, now))


def given_up(round_: Round, note: str, now: float) -> Round:
    """Return an abandoned round whose step of the schedule is tried again only if few phones have paid for it."""
    if round_.population is None and round_.is_mostly_paid_for:
        round_ = replace(round_, population=round_.cohort)
    return abandoned(round_, note, now)


def is_resting(newest_first: Sequence[Round], now: float, *, round_seconds: int) -> bool:
    """Return True if a lane should wait before its next round. Each round that too few joined lengthens the wait."""
    failed = list(takewhile(_found_too_few, newest_first[: MOST_RESTS + 1]))
    return bool(failed) and now < failed[0].closed_at + (len(failed) - 1) * round_seconds


def is_possible(total: NoisySum, terms: Terms) -> bool:
    """Return True if a released sum is no larger than its phones and the noise could have made it."""
    cohort_norm = total.cohort * terms.bound / terms.unit
    most = greatest_norm(cohort_norm=cohort_norm, noise=total.noise, length=terms.length)
    return bool(np.linalg.norm(total.values) <= most)


def _closing_time(round_: Round, now: float) -> int:
    return min(round_.closed_at, int(now) + 1)


def _found_too_few(round_: Round) -> bool:
    return round_.state is RoundState.ABANDONED and round_.closed_at >= round_.terms.closes_at
