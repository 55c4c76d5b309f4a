"""An audience's overlaps with other sets of people: its related categories, its segments and its attributes.

Every share and lift is a plain count. What comes out highest among many is likely too high, so when k of m overlaps
are shown for that reason, each interval is taken at the level 1 - 0.05 k / m (Benjamini and Yekutieli, 2005).
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from horoball.arrays import Ints
from horoball.offers.audience import Filter, ResolvedAudience
from horoball.schema import UNKNOWN, Schema
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.learning.relations.beliefs import SUSPECTED
from horoball_server.learning.relations.similarity import siblings
from horoball_server.matching.answers import Lift
from horoball_server.matching.counting import Count, Estimator, Proportion

RELATED_SHOWN = 10
LEAST_LIFT = 1.1
"""The least ratio of a related category's overlap with an audience to the overlap among equally active people.

A smaller excess is of no use to a marketer.
"""

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
OVERSTATED = 0.3
"""The part of an overlap's excess over chance that is usually not real, since the generator also fits noise."""
EXCESS_ERROR = 0.4
"""The relative error of an overlap's excess over chance."""
SEGMENT_WIDENING = 1.6
"""The error of an overlap with a segment over that with a category. A segment rests on the ties of very many."""
SUPPORT_DEVIATIONS = 1.1
"""The standard errors by which an overlap must pass the least lift. About nine in ten that do are truly past it."""
SIBLING_DEVIATIONS = 0.4
"""The same for an unmeasured sibling of one of the audience's categories, since the generator understates such ties."""


class Overlaps:
    """Counts how a set of synthetic people, which must not be empty, overlaps categories, other sets and values.

    `drift` is the relative error that small shares have gained since they were measured.
    """

    def __init__(self, estimator: Estimator, own: Count, drift: float) -> None:
        self._estimator = estimator
        self._memberships = estimator.memberships
        self._own = own
        self._drift = drift
        self._error = estimator.usual_error * _deviation(own.share)
        """The error of these people's covariance with any other set, over that set's deviation."""

    def related(self, audience: ResolvedAudience) -> tuple[Lift, ...]:
        """Return the best supported related categories, each with a lift whose whole interval is above 1.

        None is on, above or below another or one of the audience's own, and none is excluded by it.
        """
        taxonomy = audience.schema.taxonomy
        commonest = self._memberships.commonest
        compared = commonest[self._estimator.clarity[commonest] >= 1]
        both = self._memberships.share(self._memberships.words[compared] & self._own.people)
        by_chance = self._memberships.by_chance(self._own.people, compared)
        named = self._estimator.leading(audience.named)
        is_unmeasured = (self._estimator.evidence.places(named, compared) < 0).all(axis=0)
        is_sibling = siblings(taxonomy, named, compared).any(axis=0)
        deviations = np.where(is_unmeasured & is_sibling, SIBLING_DEVIATIONS, SUPPORT_DEVIATIONS)
        margins = deviations * self._error * self._memberships.deviations[compared]
        support = both - OVERSTATED * (both - by_chance) * is_unmeasured - margins - LEAST_LIFT * by_chance

        passed_over = taxonomy.below(audience.named) | taxonomy.below(audience.excluded.indices)
        passed_over[taxonomy.above(audience.named)] = True
        supported = int(np.count_nonzero(support > 0))
        order = np.argsort(-support / np.sqrt(by_chance + 1 / self._memberships.size), kind="stable")
        chosen: list[Lift] = []
        for category in compared[order[:supported]].tolist():
            if passed_over[category] or any(lift.index in taxonomy.lineage[category] for lift in chosen):
                continue
            found = self._lift(
                category, self._estimator.of_category(category), _widening(supported, len(compared))
            )
            if found.lift.low > 1:
                chosen.append(found)
                passed_over[taxonomy.above(np.array([category]))] = True
            if len(chosen) == RELATED_SHOWN:
                break
        return tuple(chosen)

    def categories(self, categories: Ints) -> tuple[Lift, ...]:
        """Return the share and the lift in each of the given categories."""
        return tuple(
            self._lift(category, self._estimator.of_category(category)) for category in categories.tolist()
        )

    def ranked(self, sets: Sequence[Count], widening: float = 1.0) -> tuple[Lift, ...]:
        """Return the share and the lift in each of any sets of people, such as segments, by falling share times lift.

        A lift's index is its set's place. The intervals allow for a reader who looks only at the top one.
        `widening` multiplies the error of each overlap.
        """
        widening *= _widening(1, len(sets))
        lifts = (self._lift(place, target, widening) for place, target in enumerate(sets))
        return tuple(sorted(lifts, key=lambda found: -found.share.estimate * found.lift.estimate))

    def attributes(self, schema: Schema) -> tuple[tuple[int, Lift], ...]:
        """Return the most distinctive value of each attribute that clearly has one, by falling lift.

        It must stand out among those who give the attribute, since people who like much give more of everything.
        """
        found = []
        for index, attribute in enumerate(schema.attributes):
            values = [
                self._estimator.of_filter(Filter(index, (value,))) for value in range(len(attribute.values))
            ]
            lifts = self.ranked(values)
            giving = sum(lift.share.estimate for lift in lifts)
            usually_giving = sum(value.share.value for value in values)
            best = max(lifts, key=lambda lift: lift.lift.low)
            if best.lift.low > 1 and best.lift.low * usually_giving > LEAST_LIFT * giving:
                found.append((index, best))
        return tuple(sorted(found, key=lambda pair: -pair[1].lift.estimate))

    def unknown_share(self, attribute: int) -> Figure:
        """Return the share whose value of an attribute is unknown."""
        return self._lift(UNKNOWN, self._estimator.of_filter(Filter(attribute, (UNKNOWN,))), SUSPECTED).share

    def _lift(self, index: int, target: Count, widening: float = 1.0) -> Lift:
        """Return share = both / P, and lift = share / p, for these people's share P and the target's p.

        The overlap has the error of a correlation, times `widening`, and its excess over chance is in doubt too. An
        error in p moves the share with it. A lift is 1 + covariance / (P p), so errors in P and p move only its excess
        over 1.
        """
        own = self._own.share
        usual = replace(target.share, value=max(target.share.value, 1 / self._memberships.size)).drifted(
            self._drift
        )
        both = float(self._memberships.share(self._own.people & target.people))
        excess = both - self._memberships.by_chance_in(self._own.people, target.people)
        error = math.hypot(widening * self._error * _deviation(usual), EXCESS_ERROR * excess)
        share = both / own.value
        lift = share / usual.value
        tied = error / own.value

        moved = usual.times(min(max(lift, 1), 1 / usual.value))
        low, high = Proportion(share, moved.down, moved.up).plus(0, tied).bounds(usual.value)
        sizes_error = math.hypot(own.down / own.value, usual.down / usual.value)
        lift_error = math.hypot(tied / usual.value, (lift - 1) * sizes_error)
        lift_bounds = Proportion(lift, lift_error, lift_error).bounds(1)
        return Lift(index, Figure(share, low, min(high, 1)), Figure(lift, *lift_bounds))


def _deviation(share: Proportion) -> float:
    """Return the standard deviation of whether a person is in a set of this share."""
    return math.sqrt(share.value * (1 - share.value))


def _widening(shown: int, compared: int) -> float:
    """Return the factor that widens the error of a few overlaps that are shown for being the highest among many."""
    return -NormalDist().inv_cdf(0.025 * max(shown, 1) / max(compared, 1)) / DEVIATIONS_95
