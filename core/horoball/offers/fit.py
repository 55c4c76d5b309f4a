"""How well an offer fits one person, as the factor by which a phone multiplies the offer's bid.

    fit = 1 + GREATEST_GAIN x rarity x keenness

An audience that everyone is in says nothing about the person, and has a fit of 1. Rarity is how few people are in the
audience, and keenness is how surely this person belongs there.

Marketers write the audiences, so neither measure may reward the writing. Both look at the categories that a group
covers, and not at those that it names. Widening a group that the person meets can only lower them, and a further group
can raise rarity only by being rarer than the rest, which shuts people out.
"""

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import Group, ResolvedAudience
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

GREATEST_GAIN = 1.0
"""The most that a good fit adds to a bid, as a multiple of the bid.

It is tuned on seed 0 of benchmarks/ranking.py, where anything from 0.5 to 2 does about as well.
"""
ASSUMED_POPULARITY = 0.05
"""The share of people taken to like each bottom category on a phone that has no model. Chosen, not tuned."""


class Fit:
    """One person's fit to any audience.

    `likes` are their standing likes. For each category, `chances` has the model's chance that they like it, and
    `popularity` the share of all people who do.
    """

    def __init__(self, taxonomy: Taxonomy, likes: Ints, chances: Floats, popularity: Floats | None) -> None:
        is_bottom = ~taxonomy.sensitive
        is_bottom[taxonomy.parents[(taxonomy.parents != NO_PARENT) & is_bottom]] = False
        shares = (
            np.full(len(taxonomy), ASSUMED_POPULARITY) if popularity is None else popularity.astype(float)
        )
        odds = is_bottom * shares / (1 - shares)
        self._odds: list[float] = taxonomy.roll_up(odds).tolist()
        self._share_with_any_like = _chance(float(odds.sum()))
        self._liked = frozenset(taxonomy.above(likes).tolist())
        self._weakest_like = _least_at_or_below(taxonomy, likes, chances)
        self._weakest_guess = _least_at_or_below(taxonomy, np.flatnonzero(is_bottom), chances)

    def of(self, audience: ResolvedAudience) -> float:
        """Return the person's fit to an audience that they are in, from 1 to 1 + GREATEST_GAIN."""
        if not audience.wanted:
            return 1.0
        rarity = max(map(self._rarity, audience.wanted))
        keenness = min(map(self._keenness, audience.wanted))
        return 1 + GREATEST_GAIN * rarity * keenness

    def _rarity(self, group: Group) -> float:
        """Return the share of people who do not meet a group, among those who like anything."""
        share_meeting = _chance(sum(map(self._odds.__getitem__, group.members)))
        return 1 - share_meeting / self._share_with_any_like

    def _keenness(self, group: Group) -> float:
        """Return the person's keenness on a group: over a half if they like something in it, and under if not.

        It goes by their weakest like there, or else by the model's weakest guess, so more categories cannot raise it.
        """
        if liked := self._liked & group.members:
            return (1 + min(map(self._weakest_like.item, liked))) / 2
        return min(map(self._weakest_guess.item, group.members)) / 2


def _chance(odds: float) -> float:
    return odds / (1 + odds)


def _least_at_or_below(taxonomy: Taxonomy, categories: Ints, values: Floats) -> Floats:
    """Return, for each category, the least value of the given categories at or below it, or infinity if none is."""
    least = np.full(len(taxonomy) + 1, np.inf)  # The spare last entry is what NO_PARENT writes.
    lineage = taxonomy.lineage[categories]
    np.minimum.at(least, lineage.ravel(), np.repeat(values[categories].astype(float), lineage.shape[1]))
    return least[:-1]
