"""Likely buyers: the chance that a person buys at or under each category in the next 28 days.

The model is a logistic regression whose weights all categories share. What sets categories apart comes from the item
model, so a new taxonomy needs no new weights, and a person with no purchases is ranked by their likes alone.
"""

from collections.abc import Sequence

import numpy as np

from horoball.arrays import Floats, Ints, distinct
from horoball.model.item_model import ItemModel
from horoball.schema import Person, Purchases
from horoball.schema.people import People, standing_likes
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

HORIZON_DAYS = 28
"""The number of days ahead that a chance of buying is for."""

STARTING_WEIGHTS = np.array([-3.8, 1.8, 0.55, 0, -3.3, 0.85, 0.25, 0, 1.7, 0.25, 0.25, 0.5], np.float32)
"""The weights of a model that no round has trained. They are rounded from a fit to Ta-Feng and Complete Journey."""

# Chosen on Ta-Feng and Complete Journey, where more half-lives, and counts for a category's parent, added nothing.
LONG_HALF_LIFE_DAYS = 112
SHORT_HALF_LIFE_DAYS = 28
PSEUDO_DAYS = 14
"""The days that are added to the length of a history, so that the shortest are not far from the rest."""
LEAST_CHANCE = 1e-6
"""How near to 0 or 1 the item model's chances are taken to come, so that their log odds are finite."""


class LikelyBuyers:
    """The model of who will buy what, which is read from an item model and the weights that it carries."""

    def __init__(self, model: ItemModel) -> None:
        self._model = model
        self._taxonomy = model.schema.taxonomy
        self._log_popularity = np.log(self._taxonomy.roll_up(model.matrix.popularity[: len(self._taxonomy)]))
        self.weights = STARTING_WEIGHTS if model.buyer_weights is None else model.buyer_weights

    def scores(self, person: Person) -> Floats:
        """Return, per category, the chance that the person buys at or under it in the next 28 days.

        No category's chance is below that of one under it. Sensitive ones score 0.
        """
        own = self.chances(self.features(person))
        highest = np.append(own, np.float32(0))  # The spare last entry is what NO_PARENT writes to.
        for ancestors in self._taxonomy.lineage.T[1:]:
            np.maximum.at(highest, ancestors, own)
        return highest[:-1]

    def scores_of(self, people: Sequence[Person] | People, categories: Ints | None = None) -> Floats:
        """Return many people's chances of buying as a float32 table, with a row each, for these categories or all."""
        columns = np.arange(len(self._taxonomy)) if categories is None else categories
        table = np.empty((len(people), len(columns)), np.float32)
        for row, person in zip(table, people, strict=True):
            row[:] = self.scores(person)[columns]
        return table

    def chances(self, features: Floats) -> Floats:
        """Return the regression's chance for each category from a person's features, or 0 if it is sensitive."""
        log_odds = np.clip(self.weights @ features, -30, 30)
        return np.asarray(~self._taxonomy.sensitive / (1 + np.exp(-log_odds)))

    def features(self, person: Person) -> Floats:
        """Return a person's features, with a row for each weight and a column for each category.

        The first four are for the categories that are new to the person, and the next four for those that they have
        bought or like: 1, popularity, the item model's log odds beyond popularity, and the length of the history.
        Then come the days with a purchase in the category, and those with any purchase: each as a long count, and as
        a short count's difference from it. The constants bring each feature to about 0, give or take 1.
        """
        taxonomy = self._taxonomy
        purchases = person.purchases
        liking = np.clip(self._model.scores(person), LEAST_CHANCE, 1 - LEAST_CHANCE)
        coverage = 1 - 0.5 ** ((purchases.recorded_days + PSEUDO_DAYS) / LONG_HALF_LIFE_DAYS)
        general = np.ones((4, len(taxonomy)), np.float32)
        general[1] = (self._log_popularity + 3) / 2
        general[2] = np.log(liking / (1 - liking)) - self._log_popularity
        general[3] = np.log(coverage) + 1 if len(purchases) else 0

        is_familiar = np.zeros(len(taxonomy), bool)
        is_familiar[taxonomy.above(np.append(standing_likes(taxonomy, person), purchases.categories))] = True

        categories, days_ago = _buying_days(taxonomy, purchases)
        visits = distinct(purchases.days_ago)
        counts = np.empty((4, len(taxonomy)), np.float32)
        counts[:2] = _decayed_counts(categories, days_ago, len(taxonomy))
        counts[2:] = _decayed_counts(np.zeros_like(visits), visits, 1)
        counts[2] -= 2
        return np.concatenate([general * ~is_familiar, general * is_familiar, counts])


def _buying_days(taxonomy: Taxonomy, purchases: Purchases) -> tuple[Ints, Ints]:
    """Return each distinct pair of a category and a day with a purchase at or under it, as an array of each."""
    lineage = taxonomy.lineage[purchases.categories]
    pairs = distinct((purchases.days_ago[:, None] * len(taxonomy) + lineage)[lineage != NO_PARENT])
    return pairs % len(taxonomy), pairs // len(taxonomy)


def _decayed_counts(places: Ints, days_ago: Ints, length: int) -> Floats:
    """Return two rows: log(1 + each place's days, decayed slowly), and what faster decay changes in that."""
    long = np.log1p(np.bincount(places, 0.5 ** (days_ago / LONG_HALF_LIFE_DAYS), length))
    short = np.log1p(np.bincount(places, 0.5 ** (days_ago / SHORT_HALF_LIFE_DAYS), length))
    return np.stack([long, short - long])
