"""The share of real people in an audience: the synthetic people's, moved by the evidence on its pairs of categories.

Errors are carried through the audience by the delta method. They have two sources: the noise on each fact's
count, and the correlation between each two facts, which is known only roughly.
"""

import copy
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import Filter, Group, ResolvedAudience
from horoball.schema.taxonomy import NO_PARENT
from horoball.tasks.facts import Facts
from horoball_server.figures import DEVIATIONS_95
from horoball_server.learning.generator.floors import CLEAR_DEVIATIONS
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.relations.beliefs import SOUGHT, Beliefs
from horoball_server.matching.crowd import SyntheticCrowd

# Tuned on Ta-Feng, Complete Journey and the Young People Survey, with other noise and questions than those reported.
KIN_ERROR = 2.0
"""Scales the usual spread for two attributes, or for two groups under one parent, which are closely tied."""

LEADING = 16
"""A bound on work: the pairs of only this many of an audience's commonest categories are looked up."""
GREATEST_SHARE = 0.99
"""A numerical bound, which keeps the odds of a category that holds everyone finite."""
ATTRIBUTES = NO_PARENT - 1
"""The family that all filters belong to."""


@dataclass(frozen=True)
class Proportion:
    """A part of the reachable people, and the variance of its error."""

    value: float
    variance: float
    below: float = 0.0
    above: float = 0.0
    """More variance on one side only, such as for a pair that is as closely tied as a marketer may suspect."""
    is_clear: bool = True
    """False if a group that it needs cannot be told from empty."""

    def times(self, factor: float) -> "Proportion":
        sides = (self.below, self.above) if factor >= 0 else (self.above, self.below)
        below, above = (factor**2 * side for side in sides)
        return Proportion(factor * self.value, factor**2 * self.variance, below, above, self.is_clear)

    def plus(self, other: "Proportion") -> "Proportion":
        """Errors are independent, and only one pair is taken to be an outlier."""
        sides = max(self.below, other.below), max(self.above, other.above)
        return Proportion(self.value + other.value, self.variance + other.variance, *sides, self.is_clear)


@dataclass(frozen=True, eq=False)
class Condition:
    """A group, the exclusions or a filter. Its holders are those who have it, even if that keeps them out."""

    holders: int
    drawn: float
    """The holders' share of the synthetic people."""
    share: Proportion
    sign: int
    """1 if the audience needs it, and -1 if it is excluded."""
    family: int
    members: Ints
    """Its leading categories."""
    weights: Floats
    """For each member, how much the condition's covariance with anything moves with the member's correlation."""
    is_one_category: bool = False

    @property
    def is_clear(self) -> bool:
        """An exclusion may be empty, and an attribute's values are those that people have."""
        return self.share.is_clear or self.sign < 0 or self.family == ATTRIBUTES

    @property
    def deviation(self) -> float:
        return math.sqrt(self.drawn * (1 - self.drawn))


class Proportions:
    def __init__(self, facts: Facts, synthetic: Synthetic, crowd: SyntheticCrowd, beliefs: Beliefs) -> None:
        self._facts, self._crowd, self._beliefs = facts, crowd, beliefs
        self._piled = 1.0
        self._errors, self._noises = synthetic.errors, synthetic.noises
        self.clear = (
            facts.schema.taxonomy.roll_up(1.0 * (crowd.shares > synthetic.floors[facts.memberships])) > 0
        )
        """Marks the categories that can be told from empty, and those above them."""

    def piled(self, factor: float) -> "Proportions":
        """Return a view in which everyone's rate of liking is this many times as high."""
        view = copy.copy(self)
        view._piled = factor
        return view

    def of_category(self, category: int) -> Proportion:
        value, error = self._grown(float(self._crowd.shares[category])), float(self._errors[category])
        above = max(float(self._noises[category]) ** 2 - error**2, 0)
        return Proportion(value, error**2, above=above, is_clear=bool(self.clear[category]))

    def of_filter(self, wanted: Filter) -> Proportion:
        """Return the share with one of the wanted values, which may be the unknown. Their variances add."""
        facts = self._facts.attributes[wanted.attribute].start + 1 + np.array(wanted.values)
        return self._counted(self._crowd.share(self._crowd.having(wanted)), facts, np.ones(len(facts)))

    def conditions(self, audience: ResolvedAudience) -> list[Condition]:
        named = np.union1d(audience.named, audience.excluded.indices)
        leading = named[np.argsort(-self._crowd.shares[named], kind="stable")[:LEADING]]
        found = [self._of_group(group, leading) for group in audience.groups]
        if audience.excluded.members:
            found.append(replace(self._of_group(audience.excluded, leading), sign=-1))
        for wanted in audience.filters:
            holders, share = self._crowd.having(wanted), self.of_filter(wanted)
            found.append(Condition(holders, share.value, share, 1, ATTRIBUTES, leading[:0], np.empty(0)))
        return found

    def of_all(self, conditions: Sequence[Condition]) -> Proportion:
        """Return the share of people who meet every condition."""
        drawn = self._drawn(conditions)
        if not drawn:
            return Proportion(0, 0)
        total = Proportion(drawn, 0, is_clear=all(one.is_clear for one in conditions))
        for condition, slope in zip(conditions, self.slopes(conditions), strict=True):
            moved = replace(condition.share, value=condition.share.value - condition.drawn)
            total = total.plus(moved.times(slope))
        for first, second in itertools.combinations(conditions, 2):
            rest = drawn / self._drawn([first, second])
            total = total.plus(self._tie(first, second).times(rest * first.sign * second.sign))
        most = min((one.share.value for one in conditions if one.sign > 0), default=1)
        return replace(total, value=min(max(total.value, 0), most))

    def slopes(self, conditions: Sequence[Condition]) -> list[float]:
        """Return how the audience's share moves with each condition's, were more people like its holders."""
        slopes = []
        for condition in conditions:
            holding = [replace(one, sign=1) if one is condition else one for one in conditions]
            others = [one for one in conditions if one is not condition]
            part = self._drawn(holding) / condition.drawn if condition.drawn else self._drawn(others)
            slopes.append(condition.sign * part)
        return slopes

    def _grown(self, share: float) -> float:
        return share if self._piled == 1 else float(1 - (1 - share) ** self._piled)

    def _drawn(self, conditions: Sequence[Condition]) -> float:
        meeting = (one.holders if one.sign > 0 else ~one.holders for one in conditions)
        return self._crowd.share(reduce(and_, meeting, self._crowd.everyone))

    def _of_group(self, group: Group, leading: Ints) -> Condition:
        """Those outside an OR meet an AND, so a member's share p moves the group's share P by (1 - P) / (1 - p)."""
        holders, members = self._crowd.liking(group), np.intersect1d(group.indices, leading)
        drawn = self._crowd.share(holders)
        outside = 1 - min(drawn, GREATEST_SHARE)
        inside = np.minimum(self._crowd.shares[group.indices], GREATEST_SHARE)
        share = self._counted(drawn, group.indices, outside / (1 - inside))
        share = replace(share, is_clear=share.is_clear or bool(self.clear[group.indices].any()))
        is_leading = np.isin(group.indices, members)
        weights = outside / (1 - inside[is_leading]) * self._crowd.memberships.deviations[members]
        if len(group.members) > 1:
            odds = inside / (1 - inside)
            unread = outside**2 * max(_pair_sum(odds) - _pair_sum(odds[is_leading]), 0)
            within = self._gap(members, members, np.triu(np.outer(weights, weights), 1) / outside).times(-1)
            share = share.plus(within).plus(Proportion(0, unread * self._beliefs.usual_spread**2))
            share = replace(share, value=float(np.clip(share.value, inside.max(), 1)))
        share = replace(share, value=self._grown(share.value))
        parents = self._facts.schema.taxonomy.parents[group.indices]
        family = int(parents[0]) if (parents == parents[0]).all() else NO_PARENT
        is_one = len(members) == len(group.members) == 1
        return Condition(holders, drawn, share, 1, family, members, weights, is_one)

    def _tie(self, first: Condition, second: Condition) -> Proportion:
        """Return how many more real people than synthetic ones hold both, as a share of everyone."""
        read = self._gap(first.members, second.members, np.outer(first.weights, second.weights))
        if first.is_one_category and second.is_one_category:
            return read
        # Members' gaps may all lean one way, so groups are never better known than two categories of their size.
        kin = KIN_ERROR if first.family == second.family != NO_PARENT else 1
        variance = (kin * self._beliefs.usual_spread * first.deviation * second.deviation) ** 2
        sought = (SOUGHT**2 - 1) * variance
        below = sought if first.family == second.family == ATTRIBUTES else 0
        return Proportion(read.value, max(read.variance, variance), below, max(read.above, sought))

    def _gap(self, rows: Ints, columns: Ints, weights: Floats) -> Proportion:
        """Return a weighted sum of the gaps in the pairs' correlations."""
        if not weights.size:
            return Proportion(0, 0)
        gaps = self._beliefs.gaps(rows, columns)
        higher, lower = (
            np.maximum(side * (gaps.sought_mean - gaps.mean), 0) / DEVIATIONS_95 for side in (1, -1)
        )
        below = (gaps.error + lower) ** 2 - gaps.error**2
        above = np.maximum((gaps.sought_error + higher) ** 2 - gaps.error**2, 0)
        variance = float(((weights * gaps.error) ** 2).sum())
        sides = (float((weights**2 * side).max()) for side in (below, above))
        return Proportion(float((weights * gaps.mean).sum()), variance, next(sides), next(sides))

    def _counted(self, value: float, facts: Ints, slopes: Floats) -> Proportion:
        """Return a share that moves with the counts of these facts.

        The generator's prior draws noisy counts down, and a few are truly large. So only the noise bounds it above.
        """
        error, noise = (float(np.linalg.norm(slopes * each[facts])) for each in (self._errors, self._noises))
        above = max(noise**2 - error**2, 0)
        return Proportion(value, error**2, above=above, is_clear=value > CLEAR_DEVIATIONS * noise)


def _pair_sum(values: Floats) -> float:
    """Return the sum of the products of each two."""
    return float(values.sum() ** 2 - (values**2).sum()) / 2
