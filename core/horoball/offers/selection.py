"""The audience function: who is in an audience, and how they rank.

Match applies it to many synthetic people at once and a phone applies it to one real person, so it is
written against a crowd. A set of people is a Python integer with one bit each, and a phone is a crowd of one.
"""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.errors import InvalidError
from horoball.languages import isolated
from horoball.offers.audience import Filter, Group, PurchaseCondition, ResolvedAudience, extent
from horoball.offers.buying import PurchaseIndex
from horoball.offers.fit import Fit
from horoball.phrases import ENGLISH, Phrases
from horoball.schema import Person, Schema
from horoball.schema.people import standing_likes
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

STATED = 1.0
"""What a person's score gains if they stated the audience's interests.

Every affinity is smaller, so all who stated the interests score at least this, and all others less.
"""
TIE_BREAK = 0.001
"""The greatest part of an affinity that the draw for breaking ties takes off.

It is chosen well above rounding error, and is not tuned.
"""
# Numerical bounds.
LEAST_STRENGTH = 1e-9
"""A tiny strength added to every group, so that draws can still separate people of whom nothing is known."""
GREATEST_ODDS = 1e4
"""The cap on the model's odds that a person likes a category, which keeps a chance of 1 finite."""
SMALL_GROUP = 12
"""The largest group whose strengths are summed in Python, to save a call into NumPy. Chosen, not tuned."""

Number = TypeVar("Number", float, Floats)
Number_co = TypeVar("Number_co", covariant=True)


@dataclass(frozen=True)
class Threshold:
    """The least score that a phone needs to be in an audience of a chosen size."""

    score: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.score) and self.score >= 0):
            message = f"A threshold's score must be a number of at least 0, not {self.score}."
            raise InvalidError("BAD_THRESHOLD", message, field="threshold.score")

    @property
    def expands(self) -> bool:
        """Whether the threshold is low enough to let in people who have not stated the audience's interests."""
        return self.score < STATED


class Crowd(Protocol):
    """Some people, with the questions that an audience asks of what they stated. Each answer has a bit a person."""

    @property
    def everyone(self) -> int:
        """The set of all the people in the crowd, as an integer with a bit for each."""

    def liking(self, group: Group, /) -> int:
        """Return the people with a standing like at or below a member of the group."""

    def objecting(self, group: Group, /) -> int:
        """Return the people with a dislike at, above or below a member of the group."""

    def having(self, wanted: Filter, /) -> int:
        """Return the people whose attribute is known, and has one of the values that the filter lets in."""

    def buying(self, condition: PurchaseCondition, /) -> int:
        """Return the people who meet a condition on purchases, as `PurchaseIndex.meeting` defines it."""


class Ranking(Protocol[Number_co]):
    """What people are ranked by within an audience: one number for a phone, or an array for synthetic people."""

    @property
    def draws(self) -> Number_co:
        """Each person's draw for breaking ties: uniform in [0, 1), and unrelated to anything about them."""

    def strength(self, group: Group, /) -> Number_co:
        """Return how strongly each person likes a group: the sum of their strengths for its categories."""

    def buying_chance(self, group: Group, /) -> Number_co:
        """Return each person's chance of buying in a group in the next 28 days, as `chance_of_any` defines it."""


class Scorer(Protocol):
    """The part of the item model that selection needs."""

    def scores(self, person: Person, /) -> Floats:
        """Return the chance that a person likes each category, or something under it."""


def admitted(audience: ResolvedAudience, crowd: Crowd, *, guessing: bool = False) -> int:
    """Return the people in the plain audience or, when `guessing`, all whom a threshold may let in.

    The plain audience passes every filter, likes something in every group, likes nothing excluded, and meets every
    condition of `bought` and none of `not_bought`. When `guessing`, a group is also met by having no dislike at, above
    or below any of its members. Purchases are never guessed, and nor are the likes of an audience of likely buyers.
    """
    people = crowd.everyone
    for wanted in audience.filters:
        people &= crowd.having(wanted)
    for group in audience.groups:
        meeting = crowd.liking(group)
        if guessing and not audience.likely_to_buy:
            meeting |= ~crowd.objecting(group)
        people &= meeting
    for condition in audience.bought:
        people &= crowd.buying(condition)
    for condition in audience.not_bought:
        people &= ~crowd.buying(condition)
    return people & ~crowd.liking(audience.excluded) if people else 0


def score(audience: ResolvedAudience, ranking: Ranking[Number], stated: Number) -> Number:
    """Return the score that ranks admitted people within an audience.

    `stated` is 1 for those in the plain audience and 0 for the others.

        score = stated + (1 - TIE_BREAK u) x product over groups of s / (1 + s)

    s is the group's strength, and u = (draw + the audience's offset) mod 1 breaks ties. With `likely_to_buy`, the
    chance of a purchase takes the place of the product.
    """
    affinity = 1 - TIE_BREAK * ((ranking.draws + audience.offset) % 1)
    if audience.likely_to_buy:
        affinity = affinity * (ranking.buying_chance(audience.likely_to_buy) + LEAST_STRENGTH)
    else:
        for group in audience.groups:
            strength = ranking.strength(group) + LEAST_STRENGTH
            affinity = affinity * strength / (1 + strength)
    scores: Number = STATED * stated + affinity
    return scores


def chance_of_any(chances: Floats, group: Group) -> Floats:
    """Return the chance of a purchase in any of a group's categories, which are taken to be independent.

    The last axis of `chances` has the chance of a purchase at or under each category of the taxonomy.
    """
    return np.asarray(1 - np.prod(1 - chances[..., group.indices].astype(np.float64), axis=-1))


def strengths(taxonomy: Taxonomy, person: Person, chances: Floats) -> Floats:
    """Return how strongly a person likes each category: their standing likes at or below it, plus the model's odds.

    Odds, unlike chances, add up over the members of a group and keep the keenest people apart.
    """
    lineage = taxonomy.lineage[standing_likes(taxonomy, person)]
    stated = np.bincount(lineage[lineage != NO_PARENT], minlength=len(taxonomy))
    return np.asarray(stated + chances / np.maximum(1 - chances, 1 / GREATEST_ODDS))


class Viewer:
    """One person, prepared for matching against many audiences: a crowd of one, whose scores are computed once.

    `draw` breaks ties. A phone draws it once, uniformly in [0, 1), and keeps it, so that an offer does not
    come and go. Without one, a fresh number is drawn. Without a model, only what was stated counts.
    `popularity` is the share of people who like each category, and is used only by `fit`. `buyers` gives
    the chance of a purchase in each category, and without it the person is in no audience of likely buyers.
    """

    everyone = 1

    def __init__(
        self,
        schema: Schema,
        model: Scorer | None,
        person: Person,
        *,
        draw: float | None = None,
        popularity: Floats | None = None,
        buyers: Scorer | None = None,
    ) -> None:
        taxonomy = schema.taxonomy
        self.draws = secrets.SystemRandom().random() if draw is None else draw
        self._schema = schema
        self._attributes: list[int] = person.attributes.tolist()
        self._likes = standing_likes(taxonomy, person)
        self._liked = frozenset(taxonomy.above(self._likes).tolist())
        below = np.flatnonzero(taxonomy.below(person.dislikes))
        self._contested = frozenset(taxonomy.above(below).tolist())
        self._popularity = popularity
        self._chances = model.scores(person) if model else np.zeros(len(taxonomy))
        self._strengths = strengths(taxonomy, person, self._chances)
        self._person = person
        self._buyers = buyers

    @cached_property
    def _purchases(self) -> PurchaseIndex:
        return PurchaseIndex(self._schema.taxonomy, PurchaseHistories.of([self._person.purchases]))

    @cached_property
    def _buying_chances(self) -> Floats:
        assert self._buyers is not None
        return self._buyers.scores(self._person)

    @cached_property
    def fit(self) -> Fit:
        """The person's fit to audiences, which compares offers for one person as a score compares people."""
        return Fit(self._schema.taxonomy, self._likes, self._chances, self._popularity)

    def fit_to(self, audience: ResolvedAudience) -> float:
        """Return this person's fit to an audience that they are in."""
        return self.fit.of(audience)

    def select(self, audience: ResolvedAudience, threshold: Threshold | None = None) -> float | None:
        """Return this person's score if they are in the audience, and None if they are not."""
        if audience.likely_to_buy and (threshold is None or self._buyers is None):
            return None
        stated = admitted(audience, self)
        # People outside the audience are scored too, so that the time taken says little about who is in it.
        found = score(audience, self, float(stated))
        if threshold is None:
            return found if stated else None
        is_admitted = stated or (threshold.expands and admitted(audience, self, guessing=True))
        return found if is_admitted and found >= threshold.score else None

    def reasons(
        self, audience: ResolvedAudience, threshold: Threshold | None = None, phrases: Phrases = ENGLISH
    ) -> tuple[str, ...]:
        """Return sentences that tell the person why they are in the audience, or none if they are not."""
        if self.select(audience, threshold) is None:
            return ()
        reasons = [self._reason(group, phrases) for group in audience.groups]
        reasons += self._purchase_reasons(audience, phrases)
        for wanted in audience.filters:
            attribute = self._schema.attributes[wanted.attribute]
            value = attribute.values[self._attributes[wanted.attribute]]
            name = attribute.name.replace("_", " ")
            reasons.append(phrases.say("Your {attribute} is {value}.", attribute=name, value=isolated(value)))
        if audience.excluded.members:
            names = phrases.any_of(self._names(audience.excluded.indices))
            reasons.append(phrases.say("You have not said that you like {names}.", names=names))
        return tuple(reasons) or (phrases.say("This offer does not depend on anything about you."),)

    def liking(self, group: Group, /) -> int:
        return 0 if self._liked.isdisjoint(group.members) else 1

    def objecting(self, group: Group, /) -> int:
        return 0 if self._contested.isdisjoint(group.members) else 1

    def having(self, wanted: Filter, /) -> int:
        return 1 if self._attributes[wanted.attribute] in wanted.values else 0

    def buying(self, condition: PurchaseCondition, /) -> int:
        return 1 if self._purchases.meeting(condition)[0] else 0

    def buying_chance(self, group: Group, /) -> float:
        return float(chance_of_any(self._buying_chances, group))

    def strength(self, group: Group, /) -> float:
        if len(group.members) <= SMALL_GROUP:
            return float(sum(map(self._strengths.item, group.members)))
        return float(np.add.reduce(self._strengths[group.indices]))

    def _reason(self, group: Group, phrases: Phrases) -> str:
        inside = self._likes[self._schema.taxonomy.below(group.indices)[self._likes]]
        was_bought = np.isin(inside, self._person.purchases.categories)
        bought = phrases.all_of(self._names(inside[was_bought]))
        liked = phrases.all_of(self._names(inside[~was_bought]))
        if bought and liked:
            return phrases.say("You bought {bought}, and you like {liked}.", bought=bought, liked=liked)
        if bought:
            return phrases.say("You bought {names}.", names=bought)
        if liked:
            return phrases.say("You like {names}.", names=liked)
        name = self._likeliest(group, self._strengths)
        return phrases.say(
            "You have not said so, but your phone guesses that you may like {name}.", name=name
        )

    def _purchase_reasons(self, audience: ResolvedAudience, phrases: Phrases) -> Iterator[str]:
        for condition in audience.bought:
            rows = self._purchases.rows(condition.group, condition.within_days)
            names = phrases.all_of(self._names(np.unique(self._person.purchases.categories[rows])))
            yield phrases.say("You bought {names} {when}.", names=names, when=extent(condition, phrases))
        for condition in audience.not_bought:
            names = phrases.any_of(self._names(condition.group.indices))
            yield phrases.say(
                "You have not bought {names} {when}.", names=names, when=extent(condition, phrases)
            )
        if audience.likely_to_buy:
            name = self._likeliest(audience.likely_to_buy, self._buying_chances)
            yield phrases.say("Your phone guesses that you may buy {name} in the next 28 days.", name=name)

    def _likeliest(self, group: Group, scores: Floats) -> str:
        return isolated(self._schema.taxonomy.names[group.indices[scores[group.indices].argmax()]])

    def _names(self, categories: Ints) -> list[str]:
        return [self._schema.taxonomy.names[category] for category in categories]
