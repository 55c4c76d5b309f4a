"""Shuffling people's likes, which leaves what activity and popularity alone would give."""

from dataclasses import replace

import numpy as np

from horoball.schema.people import Pairs, People

TRADES = 8
"""The number of times that everyone trades. Each trade about halves what is left of the ties between categories."""


def shuffled(people: People, random: np.random.Generator) -> People:
    """Return people with the same numbers of likes, and each category as often liked, but with no ties between likes.

    People pair off at random, and each two deal out afresh the likes that only one of them has. That is the global
    Curveball algorithm (Carstens, Berger and Strona, 2016).
    """
    likes = people.likes
    owners = likes.owners.copy()
    for _ in range(TRADES):
        couples = (random.permutation(len(people)) // 2)[owners]
        _, places, holders = np.unique(couples << 32 | likes.items, return_index=True, return_counts=True)
        traded = places[holders == 1]
        dealt = traded[np.argsort(couples[traded] + random.random(len(traded)))]
        owners[traded] = owners[dealt]
    return replace(people, likes=Pairs.sorted(owners, likes.items))
