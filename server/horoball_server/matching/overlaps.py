"""An audience's overlaps with other groups of people: its related categories, its segments and its attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import Filter
from horoball.offers.selection import admitted
from horoball.schema import UNKNOWN
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.learning.relations.beliefs import Beliefs
from horoball_server.matching.answers import Lift
from horoball_server.matching.crowd import SyntheticCrowd
from horoball_server.matching.proportions import (
    FAMILY_ERROR,
    AudienceShare,
    Condition,
    Proportion,
    Proportions,
)

RELATED_SHOWN = 10
LEAST_LIFT = 1.1
"""The least ratio of a related category's overlap with an audience to the overlap among equally active people.

A smaller excess is of no use to a marketer.
"""

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
SUPPORT_DEVIATIONS = 0.95
"""The standard errors by which an overlap must pass the least lift. About nine in ten that do are truly past it."""
CHOSEN_ERROR = 1.65
"""The factor that widens the error of a related category, which was chosen because it looked high."""
SEGMENT_ERROR = 1.7
"""The factor that widens the error of an overlap with a segment, whose categories' errors lean the same way."""
ATTRIBUTE_DEVIATIONS = 2.5
"""The standard errors, known only roughly, by which an attribute value's overlap must pass the least lift."""


@dataclass(frozen=True, eq=False)
class Relations:
    """The synthetic people and measured evidence of one model, from which overlaps between categories are estimated."""

    crowd: SyntheticCrowd
    beliefs: Beliefs
    proportions: Proportions

    @cached_property
    def compared(self) -> Ints:
        """The commonest categories that can be told from empty."""
        return np.asarray(self.beliefs.common[self.proportions.clear[self.beliefs.common]])


def support(both: Floats, by_chance: Floats, errors: Floats) -> Floats:
    """Return the share of people by which an overlap clearly passes LEAST_LIFT. A positive one is supported."""
    return np.asarray(both - SUPPORT_DEVIATIONS * errors - LEAST_LIFT * by_chance)


class Overlaps:
    """Estimates how one audience, which must hold some synthetic people, overlaps categories, segments and values.

    `drift` is the relative error that shares have gained since they were measured.
    """

    def __init__(self, relations: Relations, measured: AudienceShare, drift: float) -> None:
        self._relations = relations
        self._crowd = relations.crowd
        self._audience = measured.audience
        self._drift = drift
        self._people = admitted(measured.audience, self._crowd)
        self._drawn = self._crowd.share(self._people)
        self._conditions = measured.conditions
        self._slopes = relations.proportions.slopes(self._conditions)
        self._own = measured.share

    def related(self) -> tuple[Lift, ...]:
        """Return the best supported related categories, none on, above or below another or the audience's own."""
        taxonomy = self._audience.schema.taxonomy
        memberships = self._crowd.memberships
        compared = self._relations.compared
        words = self._crowd.words_of(self._people)
        both, errors = self._with(compared)
        by_chance = memberships.by_chance(words, compared)
        supported = support(both, by_chance, errors)
        passed_over = taxonomy.below(self._audience.named) | taxonomy.below(self._audience.excluded.indices)
        passed_over[taxonomy.above(self._audience.named)] = True
        chosen: list[Lift] = []
        for place in np.argsort(-supported / np.sqrt(by_chance + 1 / memberships.size), kind="stable"):
            if supported[place] <= 0 or len(chosen) == RELATED_SHOWN:
                break
            category = int(compared[place])
            if passed_over[category] or any(lift.index in taxonomy.lineage[category] for lift in chosen):
                continue
            target = self._relations.proportions.of_category(category)
            chosen.append(self._lift(category, both[place], CHOSEN_ERROR * errors[place], target))
            passed_over[taxonomy.above(np.array([category]))] = True
        return tuple(chosen)

    def categories(self, categories: Ints) -> tuple[Lift, ...]:
        """Return the audience's share and lift in each of the given categories."""
        targets = (self._relations.proportions.of_category(category) for category in categories)
        rows = zip(categories.tolist(), *self._with(categories), targets, strict=True)
        return tuple(self._lift(*row) for row in rows)

    def segments(self, segments: Sequence[Condition]) -> tuple[Lift, ...]:
        """Return the audience's share and lift in each segment, in falling order of share times lift."""
        if not segments:
            return ()
        ends = np.cumsum([len(segment.members) for segment in segments])
        members = np.concatenate([segment.members for segment in segments])
        shifts, errors = (np.split(values, ends) for values in self._gaps(members))
        lifts = []
        for number, segment in enumerate(segments):
            both = self._crowd.share(self._people & segment.holders) + shifts[number] @ segment.weights
            read = float(np.linalg.norm(errors[number] * segment.weights))
            error = SEGMENT_ERROR * max(read, self._usual_error * segment.deviation)
            if (share := self._fixed_share(segment.members)) is None:
                lifts.append(self._lift(number, float(both), error, segment.share))
            else:
                usual = segment.share
                lift = _figure(share / usual.value, share * usual.variance**0.5 / usual.value**2)
                lifts.append(Lift(number, Figure(share, share, share), lift))
        return tuple(sorted(lifts, key=lambda overlap: -overlap.share.estimate * overlap.lift.estimate))

    def attributes(self) -> tuple[tuple[int, Lift], ...]:
        """Return the most distinctive value of each attribute that clearly has one, by falling lift.

        It must stand out among those who give the attribute, since people who like much give more of everything.
        """
        found = []
        for index, attribute in enumerate(self._audience.schema.attributes):
            rows = [self._having(Filter(index, (value,))) for value in range(len(attribute.values))]
            both, errors, usual = np.array([(both, error, target.value) for both, error, target in rows]).T
            by_chance = both.sum() * usual / max(usual.sum(), 1e-9)
            excess = both - ATTRIBUTE_DEVIATIONS * errors - LEAST_LIFT * by_chance
            value = int(excess.argmax())
            if excess[value] > 0 and rows[value][2].is_clear:
                found.append((index, self._lift(value, *rows[value])))
        return tuple(sorted(found, key=lambda pair: -pair[1].lift.estimate))

    def unknown_share(self, attribute: int) -> Figure:
        """Return the share of the audience whose value of an attribute is unknown."""
        both, error, target = self._having(Filter(attribute, (UNKNOWN,)))
        return self._lift(UNKNOWN, both, FAMILY_ERROR * error, target).share

    def _fixed_share(self, categories: Ints) -> float | None:
        """Return 1 or 0 if the audience's own terms put all of it in some of these categories, or in none."""
        lineage = self._audience.schema.taxonomy.lineage

        def all_under(lower: Ints, upper: Ints) -> bool:
            return bool(np.isin(lineage[lower], upper).any(axis=1).all())

        if any(all_under(group.indices, categories) for group in self._audience.groups):
            return 1.0
        return 0.0 if all_under(categories, self._audience.excluded.indices) else None

    def _having(self, wanted: Filter) -> tuple[float, float, Proportion]:
        """Return the share of everyone in the audience who passes a filter, its error, and the filter's own share."""
        target = self._relations.proportions.of_filter(wanted)
        error = self._usual_error * (target.value * (1 - target.value)) ** 0.5
        return self._crowd.share(self._people & self._crowd.having(wanted)), error, target

    @cached_property
    def _usual_error(self) -> float:
        """The error of the audience's covariance with a fact of no known similarity, over that fact's deviation."""
        parts = [
            slope * condition.deviation
            for slope, condition in zip(self._slopes, self._conditions, strict=True)
        ]
        return self._relations.beliefs.usual_spread * float(np.linalg.norm(parts))

    def _with(self, categories: Ints) -> tuple[Floats, Floats]:
        """Return the share of everyone that is in the audience and in each category, and its error."""
        memberships = self._crowd.memberships
        drawn = memberships.share(memberships.words[categories] & self._crowd.words_of(self._people))
        shifts, errors = (values * memberships.deviations[categories] for values in self._gaps(categories))
        return np.clip(drawn + shifts, 0, memberships.shares[categories]), errors

    def _gaps(self, categories: Ints) -> tuple[Floats, Floats]:
        """Return the gap in the audience's covariance with each category, and its error, over its deviation."""
        beliefs = self._relations.beliefs
        shifts, variances = np.zeros((2, len(categories)))
        for slope, condition in zip(self._slopes, self._conditions, strict=True):
            least = 0 if condition.is_one_category else (beliefs.usual_spread * condition.deviation) ** 2
            gaps = beliefs.gaps(condition.members, categories)
            shifts += slope * condition.weights @ gaps.mean
            variances += slope**2 * np.maximum(condition.weights**2 @ gaps.error**2, least)
        return shifts, np.sqrt(variances)

    def _lift(self, index: int, both: float, error: float, target: Proportion) -> Lift:
        """Return share = both / P, and lift = share / p, for the audience's share P and the target's p.

        An error in p moves the share with it. A lift is 1 + covariance / (P p), so errors in P and p move only
        its excess over 1.
        """
        share = min(max(both / self._drawn, 0), 1)
        usual = max(target.value, 1 / self._crowd.size)
        moved = target.variance + (self._drift * usual * (1 - usual)) ** 2
        own = self._own.variance / self._drawn**2
        tied = (error / self._drawn) ** 2 + (share - usual) ** 2 * own / 2
        share_error = np.sqrt(tied + moved * min(max(share / usual, 1), 1 / usual) ** 2)
        lift_error = np.sqrt(tied + (share - usual) ** 2 * moved / usual**2) / usual
        return Lift(index, _figure(share, share_error, most=1), _figure(share / usual, lift_error))


def _figure(estimate: float, error: float, *, most: float = np.inf) -> Figure:
    """Return an estimate with its 95% interval, which is kept between zero and `most`."""
    margin = DEVIATIONS_95 * error
    return Figure(float(estimate), float(max(estimate - margin, 0)), float(min(estimate + margin, most)))
