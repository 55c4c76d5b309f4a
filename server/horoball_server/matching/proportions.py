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
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.generator.uncertainty import FLOOR_DEVIATIONS
from horoball_server.learning.relations.beliefs import SOUGHT, Beliefs
from horoball_server.matching.crowd import SyntheticCrowd

# Tuned on Ta-Feng, Complete Journey and the Young People Survey, with other noise and questions than those reported.
FAMILY_ERROR = 2.0
"""The factor that widens a correlation's usual spread for two attributes, or for two groups under one parent."""

LEADING = 16
"""The number of an audience's commonest categories whose pairs are looked up, which is a bound on work."""
GREATEST_SHARE = 0.99
"""A numerical cap on a category's share, which keeps its odds finite even if it holds everyone."""
ATTRIBUTES = NO_PARENT - 1
"""The family that all attribute filters belong to. It is the index of no category."""


@dataclass(frozen=True)
class Proportion:
    """An estimated share of the reachable people, with the variance of its error."""

    value: float
    variance: float
    below: float = 0.0
    """Further variance that widens only the lower side of the share's interval."""
    above: float = 0.0
    """Further variance that widens only the upper side of the share's interval, as for a suspected close tie."""
    is_clear: bool = True
    """False if the share rests on a group of categories that cannot be told from empty."""

    def times(self, factor: float) -> "Proportion":
        """Return the share multiplied by a factor, with its variances scaled to match."""
        sides = (self.below, self.above) if factor >= 0 else (self.above, self.below)
        below, above = (factor**2 * side for side in sides)
        return Proportion(factor * self.value, factor**2 * self.variance, below, above, self.is_clear)

    def plus(self, other: "Proportion") -> "Proportion":
        """Return the sum of two shares with independent errors.

        On each side, only the greater extra variance counts.
        """
        sides = max(self.below, other.below), max(self.above, other.above)
        return Proportion(self.value + other.value, self.variance + other.variance, *sides, self.is_clear)


@dataclass(frozen=True, eq=False)
class Condition:
    """One part of an audience: a group of categories, the exclusions, or an attribute filter."""

    holders: int
    """The set of synthetic people who have what the condition names, even if that keeps them out of the audience."""
    drawn: float
    """The share of the synthetic people who have what the condition names."""
    share: Proportion
    sign: int
    """The condition's sign, which is 1 if the audience requires it and -1 if the audience excludes it."""
    family: int
    """The parent that all the condition's categories share, or else NO_PARENT. For a filter it is ATTRIBUTES."""
    members: Ints
    """The condition's categories that are among the audience's commonest, and so have their pairs looked up."""
    weights: Floats
    """For each member category, how much the condition's covariances move with that category's correlations."""
    is_one_category: bool = False

    @property
    def is_clear(self) -> bool:
        """False only for a required group of categories that cannot be told from empty."""
        return self.share.is_clear or self.sign < 0 or self.family == ATTRIBUTES

    @property
    def deviation(self) -> float:
        """The standard deviation of whether a synthetic person holds the condition, sqrt(p (1 - p)) for a share p."""
        return math.sqrt(self.drawn * (1 - self.drawn))


@dataclass(frozen=True, eq=False)
class AudienceShare:
    """An audience's share of the reachable people, with the conditions that it was estimated from."""

    audience: ResolvedAudience
    conditions: list[Condition]
    share: Proportion


class Proportions:
    """Estimates the share of real people in a category, a filter or a whole audience, with the error of each."""

    def __init__(self, facts: Facts, synthetic: Synthetic, crowd: SyntheticCrowd, beliefs: Beliefs) -> None:
        self._facts = facts
        self._crowd = crowd
        self._beliefs = beliefs
        self._likes_growth = 1.0
        self._errors = synthetic.errors
        self._noises = synthetic.noises
        is_above_floor = crowd.shares > synthetic.floors
        self.clear = facts.schema.taxonomy.roll_up(is_above_floor.astype(np.float64)) > 0
        """True for each category that can be told from empty, and for every category above such a one."""

    def grown(self, factor: float) -> "Proportions":
        """Return a view of the estimates in which everyone's rate of liking is `factor` times as high."""
        view = copy.copy(self)
        view._likes_growth = factor
        return view

    def of_category(self, category: int) -> Proportion:
        """Return the share of people who like a category or something below it."""
        value = self._grown(float(self._crowd.shares[category]))
        error = float(self._errors[category])
        above = max(float(self._noises[category]) ** 2 - error**2, 0)
        return Proportion(value, error**2, above=above, is_clear=bool(self.clear[category]))

    def of_filter(self, wanted: Filter) -> Proportion:
        """Return the share of people who have one of a filter's values, which may include unknown."""
        facts = self._facts.attributes[wanted.attribute].start + 1 + np.array(wanted.values)
        return self._counted(self._crowd.share(self._crowd.having(wanted)), facts, np.ones(len(facts)))

    def of_audience(self, audience: ResolvedAudience) -> AudienceShare:
        """Return the share of people in an audience."""
        conditions = self.conditions(audience)
        return AudienceShare(audience, conditions, self.of_all(conditions))

    def conditions(self, audience: ResolvedAudience) -> list[Condition]:
        """Return an audience's parts as conditions: its groups, then its exclusions if any, then its filters."""
        named = np.union1d(audience.named, audience.excluded.indices)
        leading = named[np.argsort(-self._crowd.shares[named], kind="stable")[:LEADING]]
        found = [self._of_group(group, leading) for group in audience.groups]
        if audience.excluded.members:
            found.append(replace(self._of_group(audience.excluded, leading), sign=-1))
        for wanted in audience.filters:
            holders = self._crowd.having(wanted)
            share = self.of_filter(wanted)
            found.append(Condition(holders, share.value, share, 1, ATTRIBUTES, leading[:0], np.empty(0)))
        return found

    def of_all(self, conditions: Sequence[Condition]) -> Proportion:
        """Return the share of people who meet every condition."""
        drawn = self._drawn(conditions)
        if not drawn:
            return Proportion(0, 0)
        total = Proportion(drawn, 0, is_clear=all(condition.is_clear for condition in conditions))
        for condition, slope in zip(conditions, self.slopes(conditions), strict=True):
            moved = replace(condition.share, value=condition.share.value - condition.drawn)
            total = total.plus(moved.times(slope))
        for first, second in itertools.combinations(conditions, 2):
            rest = drawn / self._drawn([first, second])
            total = total.plus(self._tie(first, second).times(rest * first.sign * second.sign))
        most = min((condition.share.value for condition in conditions if condition.sign > 0), default=1)
        return replace(total, value=min(max(total.value, 0), most))

    def slopes(self, conditions: Sequence[Condition]) -> list[float]:
        """Return how the audience's share moves with each condition's, were more people like its holders."""
        slopes = []
        for condition in conditions:
            others = [other for other in conditions if other is not condition]
            holding = [*others, replace(condition, sign=1)]
            part = self._drawn(holding) / condition.drawn if condition.drawn else self._drawn(others)
            slopes.append(condition.sign * part)
        return slopes

    def _grown(self, share: float) -> float:
        """Return what a share of people who like something becomes, after the growth in everyone's rate of liking."""
        return share if self._likes_growth == 1 else float(1 - (1 - share) ** self._likes_growth)

    def _drawn(self, conditions: Sequence[Condition]) -> float:
        """Return the share of the synthetic people who meet every condition."""
        meeting = (
            condition.holders if condition.sign > 0 else ~condition.holders for condition in conditions
        )
        return self._crowd.share(reduce(and_, meeting, self._crowd.everyone))

    def _of_group(self, group: Group, leading: Ints) -> Condition:
        """Return the condition that a person likes any category of a group.

        By De Morgan's law, 1 - P is the product of the (1 - p), for the group's share P and its members' shares p. So
        a member's share moves the group's by (1 - P) / (1 - p).
        """
        holders = self._crowd.liking(group)
        members = np.intersect1d(group.indices, leading)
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
        """Return how many more real people than synthetic ones hold both of two conditions, as a share of everyone."""
        read = self._gap(first.members, second.members, np.outer(first.weights, second.weights))
        if first.is_one_category and second.is_one_category:
            return read
        # Members' gaps may all lean one way, so groups are never better known than two categories of their size.
        widening = FAMILY_ERROR if first.family == second.family != NO_PARENT else 1
        variance = (widening * self._beliefs.usual_spread * first.deviation * second.deviation) ** 2
        sought = (SOUGHT**2 - 1) * variance
        below = sought if first.family == second.family == ATTRIBUTES else 0
        return Proportion(read.value, max(read.variance, variance), below, max(read.above, sought))

    def _gap(self, rows: Ints, columns: Ints, weights: Floats) -> Proportion:
        """Return a weighted sum of the gaps in the pairs' correlations."""
        if not weights.size:
            return Proportion(0, 0)
        gaps = self._beliefs.gaps(rows, columns)
        higher = np.maximum(gaps.sought_mean - gaps.mean, 0) / DEVIATIONS_95
        lower = np.maximum(gaps.mean - gaps.sought_mean, 0) / DEVIATIONS_95
        below = (gaps.error + lower) ** 2 - gaps.error**2
        above = np.maximum((gaps.sought_error + higher) ** 2 - gaps.error**2, 0)
        variance = float(((weights * gaps.error) ** 2).sum())
        most_below = float((weights**2 * below).max())
        most_above = float((weights**2 * above).max())
        return Proportion(float((weights * gaps.mean).sum()), variance, most_below, most_above)

    def _counted(self, value: float, facts: Ints, slopes: Floats) -> Proportion:
        """Return a share that moves with the counts of these facts.

        The generator's prior draws noisy counts down, and a few are truly large. So only the noise bounds it above.
        """
        error = float(np.linalg.norm(slopes * self._errors[facts]))
        noise = float(np.linalg.norm(slopes * self._noises[facts]))
        above = max(noise**2 - error**2, 0)
        return Proportion(value, error**2, above=above, is_clear=value > FLOOR_DEVIATIONS * noise)


def _pair_sum(values: Floats) -> float:
    """Return the sum of the products of every two of the values."""
    return float(values.sum() ** 2 - (values**2).sum()) / 2
