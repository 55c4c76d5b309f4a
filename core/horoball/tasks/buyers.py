"""A round of likely buyers: the phone tests the model on its own past, and sends what a Newton step needs."""

from dataclasses import replace

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.model.buyers import HORIZON_DAYS, LikelyBuyers
from horoball.model.item_model import BUYER_WEIGHTS, ItemModel
from horoball.schema import Person, Purchases, Schema

# Tuned on Ta-Feng and Complete Journey.
GRADIENT_SCALE = 0.25
CURVATURE_SCALE = 0.3
"""The factors on a report's two parts. Larger ones would clip more people who bought a lot, and lower the chances."""

UPPER_TRIANGLE = np.triu_indices(BUYER_WEIGHTS)
"""The entries of the curvature that a report holds, in their order."""


class BuyersTask:
    """The task that predicts a person's last 28 days from the days before, under the round's item model.

    The vector is the gradient of the log likelihood in the buyers' weights, and then its curvature. Both are divided
    by how much the person was expected to buy, plus half of a typical person's likes. That does not depend on what
    they then bought, so busy people fit within the clip norm without biasing the chances. Someone who bought nothing
    before those 28 days sends zeros, after the same steps as anyone else.
    """

    length = BUYER_WEIGHTS + len(UPPER_TRIANGLE[0])

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        model = ItemModel.from_arrays(schema, inputs)
        self._taxonomy = schema.taxonomy
        self._buyers = LikelyBuyers(model)
        self._least_variance = model.matrix.typical_likes / 2

    def vector(self, person: Person, /) -> Floats:
        purchases = person.purchases
        bought = np.zeros(len(self._taxonomy))
        bought[self._taxonomy.above(purchases.categories[purchases.days_ago < HORIZON_DAYS])] = 1
        earlier = _as_they_were(person)
        features = self._buyers.features(earlier)
        chances = self._buyers.chances(features)

        variances = chances * (1 - chances)
        gradient = features @ (bought - chances)
        curvature = features * variances @ features.T
        vector = np.append(GRADIENT_SCALE * gradient, CURVATURE_SCALE * curvature[UPPER_TRIANGLE])
        # Someone with no earlier purchase may have a phone only because they then bought, so they do not count.
        weight = 1.0 if len(earlier.purchases) else 0.0
        return np.asarray(vector * weight / (variances.sum() + self._least_variance))


def _as_they_were(person: Person) -> Person:
    """Return a person as they were 28 days ago.

    A like of something that they have bought only since then is left out, as the purchase may have made it.
    """
    purchases = person.purchases
    kept = purchases.only(purchases.days_ago >= HORIZON_DAYS)
    recorded_days = max(purchases.recorded_days - HORIZON_DAYS, 0)
    is_new = np.isin(person.likes, purchases.categories) & ~np.isin(person.likes, kept.categories)
    return replace(
        person,
        likes=person.likes[~is_new],
        purchases=Purchases(kept.categories, kept.days_ago - HORIZON_DAYS, kept.amounts_minor, recorded_days),
    )
