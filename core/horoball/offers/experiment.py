"""A randomised experiment: its arms, its goals, and the draw that puts a phone in one arm."""

import hmac
import struct
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.offers.creative import Creative
from horoball.offers.goals import Goal
from horoball.schema import Schema
from horoball.text import check_text, fold

HOLDOUT = 0
"""The number of an experiment's holdout arm, which is shown nothing. The variants follow it, from 1."""
HOLDOUT_NAME = "holdout"
DEFAULT_WINDOW_SECONDS = 7 * DAY_SECONDS
OWNER_RESERVE = 0.35
"""The most of a phone's budget for results that one owner's experiments may hold, set aside or spent in the period.

Experiments may hold 0.65 in all and the dearest costs 0.249, so another marketer's always fits, with 0.05 to spare for
offer events.
"""
_LABEL = b"horoball v2 arm"


@dataclass(frozen=True)
class Variant:
    """One version of an offer in an experiment, with the percentage of people who are shown it."""

    name: str
    creative: Creative
    percent: int


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A randomised comparison of an offer's variants with each other and with a holdout, judged by goals."""

    variants: tuple[Variant, ...]
    holdout_percent: int = 0
    goals: tuple[Goal, ...]
    window_seconds: int = DEFAULT_WINDOW_SECONDS
    """How long after a person enters the experiment their actions count towards its goals."""

    def __post_init__(self) -> None:
        total = sum(self.percents)
        days = limits.MAX_WINDOW_DAYS
        _require(
            0 < len(self.variants) <= limits.MAX_VARIANTS, "variants", f"1 to {limits.MAX_VARIANTS} entries"
        )
        _require(0 <= self.holdout_percent < 100, "holdout_percent", "a value from 0 to 99")
        _require(all(variant.percent > 0 for variant in self.variants), "variants", "at least 1 percent each")
        _require(total == 100, "variants", f"shares that make 100 with the holdout, not {total}")
        _require(len(self.arms) > 1, "variants", "a holdout or a second variant to compare with")
        _require(0 < len(self.goals) <= limits.MAX_GOALS, "goals", f"1 to {limits.MAX_GOALS} entries")
        _require(0 < self.window_seconds <= days * DAY_SECONDS, "window", f"from a second to {days} days")
        for place, goal in enumerate(self.goals):
            goal.check(f"experiment.goals[{place}]")
        _check_names([variant.name for variant in self.variants], "experiment.variants", {HOLDOUT_NAME})
        _check_names([goal.name for goal in self.goals], "experiment.goals", set())

    @property
    def percents(self) -> tuple[int, ...]:
        """The percentage of people in each arm of the experiment, starting with the holdout."""
        return self.holdout_percent, *(variant.percent for variant in self.variants)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each arm of the experiment, starting with the holdout."""
        return HOLDOUT_NAME, *(variant.name for variant in self.variants)

    @property
    def arms(self) -> list[int]:
        """The numbers of the arms that people can be in. A holdout of zero percent is left out."""
        return [arm for arm, percent in enumerate(self.percents) if percent]

    def by_id(self, schema: Schema) -> "Experiment":
        """Return the experiment with its goals' categories named by id, or refuse an unknown or sensitive goal."""
        goals = (goal.by_id(schema, f"experiment.goals[{place}]") for place, goal in enumerate(self.goals))
        return replace(self, goals=tuple(goals))


def draw_arm(secret: bytes, campaign_id: int, percents: Sequence[int]) -> int:
    """Return the arm of an experiment that a phone is in. It is fixed, and independent of every other draw."""
    digest = hmac.digest(secret, _LABEL + struct.pack(">q", campaign_id), "sha256")
    return bisect_right(list(accumulate(percents)), int.from_bytes(digest[:6]) % 100)


def even_percents(count: int, total: int) -> list[int]:
    """Split a total as evenly as whole numbers can, with the larger parts first."""
    return [total // count + 1 if place < total % count else total // count for place in range(count)]


def _check_names(names: Sequence[str], field: str, taken: set[str]) -> None:
    for place, name in enumerate(names):
        where = f"{field}[{place}].name"
        check_text(name, field=where, limit=limits.MAX_TITLE_CHARACTERS)
        if fold(name) in taken:
            raise InvalidError("BAD_EXPERIMENT", f"{where} is {name!r}, which is taken.", field=where)
        taken.add(fold(name))


def _require(valid: bool, field: str, wanted: str) -> None:
    if not valid:
        raise InvalidError(
            "BAD_EXPERIMENT", f"experiment.{field} must have {wanted}.", field=f"experiment.{field}"
        )
