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
from horoball.schema.taxonomy import fold
from horoball.text import check_text

HOLDOUT = 0
"""The arm that is shown nothing. The variants follow it, from 1."""
HOLDOUT_NAME = "holdout"
DEFAULT_WINDOW_SECONDS = 7 * DAY_SECONDS
_LABEL = b"horoball v2 arm"


@dataclass(frozen=True)
class Variant:
    name: str
    creative: Creative
    percent: int


@dataclass(frozen=True, kw_only=True)
class Experiment:
    variants: tuple[Variant, ...]
    holdout_percent: int = 0
    goals: tuple[Goal, ...]
    window_seconds: int = DEFAULT_WINDOW_SECONDS
    """How long after a person enters their goals count."""

    def __post_init__(self) -> None:
        percents, longest = self.percents, limits.MAX_WINDOW_DAYS
        for field, valid, wanted in (
            (
                "variants",
                0 < len(self.variants) <= limits.MAX_VARIANTS,
                f"1 to {limits.MAX_VARIANTS} entries",
            ),
            ("holdout_percent", 0 <= self.holdout_percent < 100, "a value from 0 to 99"),
            ("variants", min(percents[1:], default=0) > 0, "at least 1 percent each"),
            ("variants", sum(percents) == 100, f"shares that make 100 with the holdout, not {sum(percents)}"),
            ("variants", len(self.arms) > 1, "a holdout or a second variant to compare with"),
            ("goals", 0 < len(self.goals) <= limits.MAX_GOALS, f"1 to {limits.MAX_GOALS} entries"),
            ("window", 0 < self.window_seconds <= longest * DAY_SECONDS, f"from a second to {longest} days"),
        ):
            if not valid:
                message = f"experiment.{field} must have {wanted}."
                raise InvalidError("BAD_EXPERIMENT", message, field=f"experiment.{field}")
        for place, goal in enumerate(self.goals):
            goal.check(f"experiment.goals[{place}]")
        _check_names([variant.name for variant in self.variants], "experiment.variants", {HOLDOUT_NAME})
        _check_names([goal.name for goal in self.goals], "experiment.goals", set())

    @property
    def percents(self) -> tuple[int, ...]:
        """By arm."""
        return self.holdout_percent, *(variant.percent for variant in self.variants)

    @property
    def names(self) -> tuple[str, ...]:
        """By arm."""
        return HOLDOUT_NAME, *(variant.name for variant in self.variants)

    @property
    def arms(self) -> list[int]:
        """Those that people can be in."""
        return [arm for arm, percent in enumerate(self.percents) if percent]

    def by_id(self, schema: Schema) -> "Experiment":
        """Name the goals' categories by id, or refuse a goal that is unknown or sensitive."""
        goals = (goal.by_id(schema, f"experiment.goals[{place}]") for place, goal in enumerate(self.goals))
        return replace(self, goals=tuple(goals))


def draw_arm(secret: bytes, campaign_id: int, percents: Sequence[int]) -> int:
    """Return a phone's arm. It is fixed for the campaign, and independent of every other draw."""
    digest = hmac.digest(secret, _LABEL + struct.pack(">q", campaign_id), "sha256")
    return bisect_right(list(accumulate(percents)), int.from_bytes(digest[:6]) % 100)


def even_percents(count: int, total: int) -> list[int]:
    """Split a total as evenly as whole numbers can, with the larger parts first."""
    return [total // count + (place < total % count) for place in range(count)]


def _check_names(names: Sequence[str], field: str, taken: set[str]) -> None:
    for place, name in enumerate(names):
        check_text(name, field=(where := f"{field}[{place}].name"), limit=limits.MAX_TITLE_CHARACTERS)
        if fold(name) in taken:
            raise InvalidError("BAD_EXPERIMENT", f"{where} is {name!r}, which is taken.", field=where)
        taken.add(fold(name))
