"""A second implementation of docs/protocol/buyers.md, which imports nothing from Horoball. It is slow and literal."""

import math

import numpy as np

from tests.core.second_client import SecondClient

STARTING_WEIGHTS = [-3.8, 1.8, 0.55, 0, -3.3, 0.85, 0.25, 0, 1.7, 0.25, 0.25, 0.5]


class SecondBuyers(SecondClient):
    """A phone's chances of buying and its `buyers` vector. Each purchase is a pair of a row and the days since."""

    def __init__(self, schema, model, person):
        super().__init__(schema, model, person)
        self.given = schema, model, person
        self.purchases = person["purchases"]
        self.recorded_days = person["recorded_days"]
        self.buyer_weights = np.array(person["buyer_weights"] or STARTING_WEIGHTS)

    def features(self, i):
        def count(days, half_life):
            return math.log(1 + sum(0.5 ** (day / half_life) for day in days))

        under = self.under(i)
        own = {day for row, day in self.purchases if row in under}
        visits = {day for _, day in self.purchases}
        standing = set(self.likes).difference(*map(self.under, self.dislikes))
        familiar = bool(own or standing & under)
        popularity = math.log(sum(self.p[j] for j in under))
        score = min(max(self.scores()[i], 1e-6), 1 - 1e-6)
        history = 1 + math.log(1 - 0.5 ** ((self.recorded_days + 14) / 112)) if visits else 0
        general = [1, (popularity + 3) / 2, math.log(score / (1 - score)) - popularity, history]
        return np.array(
            [
                *([0] * 4 + general if familiar else general + [0] * 4),
                *(count(own, 112), count(own, 28) - count(own, 112)),
                *(count(visits, 112) - 2, count(visits, 28) - count(visits, 112)),
            ]
        )

    def chance(self, i):
        return 1 / (1 + math.exp(-min(max(self.buyer_weights @ self.features(i), -30), 30)))

    def next_purchase(self):
        return [max(map(self.chance, self.under(i))) for i in self.categories]

    def buyers(self):
        schema, model, person = self.given
        earlier = [(row, day - 28) for row, day in self.purchases if day >= 28]
        recent = {row for row, day in self.purchases if day < 28}
        if not earlier:
            return [0] * 90
        likes = [row for row in self.likes if row not in recent or row in dict(earlier)]
        changes = {"likes": likes, "purchases": earlier, "recorded_days": self.recorded_days - 28}
        past = SecondBuyers(schema, model, person | changes)
        gradient = np.zeros(12)
        curvature = np.zeros((12, 12))
        divisor = self.typical / 2
        for i in self.categories:
            f = past.features(i)
            q = past.chance(i)
            gradient += (bool(recent & self.under(i)) - q) * f
            curvature += q * (1 - q) * np.outer(f, f)
            divisor += q * (1 - q)
        return [*(0.25 * gradient / divisor), *(0.3 * curvature[np.triu_indices(12)] / divisor)]

    def census_with_buyers(self):
        return [*self.census(), 0.22 * bool(self.purchases)]
