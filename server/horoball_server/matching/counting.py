"""Counting a set of synthetic people, with the error of its share among real people.

A share is always the plain count. For its error, being in the set is regressed on the measured facts that it depends
on, such as its categories, their measured pairs and its attribute values:

    variance = sum over the facts of (slope x the fact's error)^2 + model error^2 x the variance left unexplained

The model error is that of a correlation which nobody measured. It is greater on a side where a marketer suspects a tie.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import Filter, Group, ResolvedAudience
from horoball.offers.selection import admitted
from horoball.tasks.facts import Facts
from horoball_server.figures import DEVIATIONS_95
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.generator.uncertainty import FLOOR_DEVIATIONS, surpluses
from horoball_server.learning.relations.beliefs import SUSPECTED
from horoball_server.learning.relations.memberships import Words
from horoball_server.matching.crowd import SyntheticCrowd

LEADING = 16
"""The most categories, and the most pairs of them, that a set is regressed on, which is a bound on work."""


@dataclass(frozen=True)
class Proportion:
    """An estimated share of the reachable people, with its standard error on each side."""

    value: float
    down: float = 0.0
    up: float = 0.0

    def times(self, factor: float) -> "Proportion":
        """Return the share and its errors multiplied by a positive factor."""
        return Proportion(factor * self.value, factor * self.down, factor * self.up)

    def plus(self, value: float, error: float) -> "Proportion":
        """Return the share with a value added, which has an independent error."""
        return Proportion(self.value + value, math.hypot(self.down, error), math.hypot(self.up, error))

    def stretched(self, shift: float) -> "Proportion":
        """Return the share with one side widened, so that its interval also covers a value that is shifted so."""
        down = self.down + self._error_down_to(self.value + shift)
        up = self.up + max(shift, 0) / DEVIATIONS_95
        return Proportion(self.value, down, up)

    def covering(self, least: float, most: float) -> "Proportion":
        """Return the share with each side widened, if it must be, until its interval holds two values around it."""
        down = self._error_down_to(least)
        up = (most - self.value) / DEVIATIONS_95
        return Proportion(self.value, max(self.down, down), max(self.up, up))

    def drifted(self, drift: float) -> "Proportion":
        """Return the share with the error that it has gained, given the relative error that a small share gains."""
        return self.plus(0, drift * self.value * (1 - self.value))

    def bounds(self, usual: float = 0.0) -> tuple[float, float]:
        """Return the ends of the 95% interval, which is taken on the square root, as suits a count.

        If the errors were worked out for a greater, `usual` value, the root's slope is taken halfway to that.
        """
        root = math.sqrt(self.value)

        def step(error: float) -> float:
            # Near zero the root's slope has no bound, so it is taken no nearer than half the margin.
            half = DEVIATIONS_95 * error / 2
            return half / math.sqrt(max(self.value, (self.value + usual) / 2, half)) if error else 0.0

        low = max(root - step(self.down), 0) ** 2
        high = (root + step(self.up)) ** 2
        return min(low, self.value), max(high, self.value)

    def _error_down_to(self, least: float) -> float:
        """Return the error that would bring the low end of `bounds` down to a value, or 0 if the value is not below."""
        within = min(max(least, 0), self.value)
        return 2 * (self.value - math.sqrt(self.value * within)) / DEVIATIONS_95


@dataclass(frozen=True, eq=False)
class MeasuredFact:
    """Something true of some synthetic people, whose share of real people the released sums have measured."""

    people: Words
    error: float
    """The standard error of the fact's share."""
    noise: float = 0.0
    """The error from the sums alone, if that is greater. A prior draws noisy shares down, so this bounds them above."""
    within: tuple[int, ...] = ()
    """The categories that hold all who have the fact. Its share moves with theirs, and `error` comes on top."""
    surplus: float = 0.0
    """The share that the sums measured, less the share that the synthetic people were given."""


@dataclass(frozen=True, eq=False)
class Count:
    """A set of synthetic people, with its share of everyone."""

    people: Words
    share: Proportion


def needed_groups(audience: ResolvedAudience) -> list[Group]:
    """Return the groups that everyone in an audience likes: its own, and those of what they must have bought."""
    return [*audience.groups, *(condition.group for condition in audience.bought)]


class Estimator:
    """Counts sets of one model's synthetic people, and gives each share the error that the sums leave on it."""

    def __init__(self, facts: Facts, synthetic: Synthetic, crowd: SyntheticCrowd) -> None:
        self.crowd = crowd
        self.memberships = crowd.memberships
        self.evidence = synthetic.evidence
        self.usual_error = synthetic.correlation_error
        self._facts = facts
        self._errors = synthetic.errors
        self._noises = np.maximum(synthetic.noises, synthetic.errors)
        noises = self._noises[facts.memberships]
        self._surpluses = surpluses(crowd.shares, synthetic.measured[facts.memberships], noises)
        signals = (crowd.shares / (FLOOR_DEVIATIONS * noises)) ** 2
        own = np.where(crowd.shares > synthetic.floors, 1, signals * ~facts.broad)
        self.clarity: Floats = facts.schema.taxonomy.roll_up(own)
        """For each category, a number that adds up over a group, and reaches 1 if that can be told from empty."""

    def is_clear(self, audience: ResolvedAudience) -> bool:
        """Return True if each group and filter of an audience can be told from empty. Widening one never undoes it."""
        return all(self.clarity[group.indices].sum() >= 1 for group in needed_groups(audience)) and all(
            self._is_clear_filter(wanted) for wanted in audience.filters
        )

    def relative_error(self, group: Group) -> float:
        """Return the relative error of the summed shares of a group's categories, which is at most 1."""
        error = float(np.linalg.norm(self._errors[group.indices]))
        return error / max(float(self.crowd.shares[group.indices].sum()), error)

    def of_category(self, category: int) -> Count:
        """Count the people who like a category or something below it."""
        return self.of_fact(self._liking(category))

    def of_filter(self, wanted: Filter) -> Count:
        """Count the people who have one of a filter's values, which may include unknown."""
        return self.of_fact(self._having(wanted))

    def of_fact(self, fact: MeasuredFact) -> Count:
        """Count the people who have a fact whose share was measured by itself."""
        share = float(self.memberships.share(fact.people))
        return Count(
            fact.people, Proportion(share, fact.error, max(fact.error, fact.noise)).stretched(fact.surplus)
        )

    def of_audience(self, audience: ResolvedAudience) -> Count:
        """Count the people in a plain audience.

        A tie raises an AND, and lowers an OR or an exclusion. Two attributes may be tied either way.
        """
        needed = needed_groups(audience)
        unwanted = [audience.excluded, *(condition.group for condition in audience.not_bought)]
        has_or = any(len(group.members) > 1 for group in needed)
        return self.count(
            self.crowd.words_of(admitted(audience, self.crowd)),
            np.unique(np.concatenate([group.indices for group in (*needed, *unwanted)])),
            [self._having(wanted) for wanted in audience.filters],
            may_be_lower=has_or or any(group.members for group in unwanted) or len(audience.filters) > 1,
            may_be_higher=len(needed) + len(audience.filters) > 1,
        )

    def count(
        self,
        people: Words,
        categories: Ints,
        others: Sequence[MeasuredFact] = (),
        *,
        may_be_lower: bool = False,
        may_be_higher: bool = False,
    ) -> Count:
        """Count any set of people, given the categories and the other measured facts that decide who is in it.

        `may_be_lower` and `may_be_higher` say on which sides a tie that nobody measured is suspected.
        """
        leading = self.leading(categories)
        facts = [*map(self._liking, leading), *self._pairs(leading), *others]
        sets = np.stack([people, *(fact.people for fact in facts)])
        both = self.memberships.both_among(sets)
        shares = both.diagonal()
        covariances = both - np.outer(shares, shares)
        slopes = np.linalg.lstsq(covariances[1:, 1:], covariances[1:, 0], rcond=1e-9)[0]
        unexplained = max(covariances[0, 0] - slopes @ covariances[1:, 0], 0)
        for place, fact in enumerate(facts):
            for holder in (np.flatnonzero(leading == category) for category in fact.within):
                slopes[holder] += slopes[place] * shares[1 + place] / shares[1 + holder].clip(1e-9)

        def error(noises: Sequence[float], *, is_suspected: bool) -> float:
            model_error = self.usual_error * (SUSPECTED if is_suspected else 1)
            return math.hypot(*(slopes * noises), model_error * math.sqrt(unexplained))

        down = error([fact.error for fact in facts], is_suspected=may_be_lower)
        up = error([max(fact.error, fact.noise) for fact in facts], is_suspected=may_be_higher)
        # Marketers ask about common categories and tied pairs, which are shrunk too far, so the sums must fit too.
        surplus = float(slopes @ [fact.surplus for fact in facts])
        return Count(people, Proportion(float(shares[0]), down, up).stretched(surplus))

    def leading(self, categories: Ints) -> Ints:
        """Return the commonest few of some categories, which stand for them all wherever work must be bounded."""
        return categories[np.argsort(-self.crowd.shares[categories], kind="stable")[:LEADING]]

    def _liking(self, category: int) -> MeasuredFact:
        people = self.memberships.words[category]
        error = float(self._errors[category])
        return MeasuredFact(
            people, error, float(self._noises[category]), surplus=float(self._surpluses[category])
        )

    def _having(self, wanted: Filter) -> MeasuredFact:
        values = self._facts.attributes[wanted.attribute].start + 1 + np.array(wanted.values)
        people = self.crowd.words_of(self.crowd.having(wanted))
        return MeasuredFact(people, math.hypot(*self._errors[values]), math.hypot(*self._noises[values]))

    def _is_clear_filter(self, wanted: Filter) -> bool:
        """Return True if the shares of a filter's values together pass their errors."""
        shares = (self.of_filter(Filter(wanted.attribute, (value,))).share for value in wanted.values)
        return math.hypot(*(share.value / max(share.down, 1e-9) for share in shares)) >= 1

    def _pairs(self, categories: Ints) -> list[MeasuredFact]:
        """Return the facts of liking both categories of a measured pair, for the first few such pairs among these."""
        places = self.evidence.places(categories, categories)
        is_measured = np.tril(places >= 0)
        pairs = categories[np.argwhere(is_measured)[:LEADING]]
        measured = self.evidence.only(places[is_measured][:LEADING])
        scales = self.memberships.deviations[pairs].prod(axis=1)
        errors = np.sqrt(measured.variances) * scales
        gaps = (measured.correlations - self.memberships.correlations(pairs)) * scales
        words = self.memberships.words
        return [
            MeasuredFact(words[first] & words[second], error, within=(first, second), surplus=surplus)
            for (first, second), error, surplus in zip(pairs, errors, gaps, strict=True)
        ]
