"""The rough people to whom the first critic round's features are fitted. They come from the item model, untrained.

A person's rate of liking a category is its popularity times a lognormal factor, which their activity and tastes set.
"""

import numpy as np

from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import Chances, draw

# Chosen, not tuned.
KINDS = 256
"""The number of different mixes of activity and tastes among the drafted people."""
ACTIVITY_SPREAD = 0.9
"""The standard deviation of the log of a drafted person's overall rate of liking."""


def first_draft(facts: Facts, prior: Prior, people: int) -> People:
    """Return about this many people whose likes and attribute values are as common as the prior says."""
    random = np.random.default_rng(0)
    tastes = random.normal(size=(prior.tastes.shape[1], KINDS))
    factors = np.exp(random.normal(scale=ACTIVITY_SPREAD, size=KINDS) + prior.tastes @ tastes)
    rates = prior.popularity[:, None] * factors / factors.mean(axis=1, keepdims=True)
    values = np.zeros(len(facts))
    values[facts.values] = prior.values
    values[facts.sensitive] = 0
    chances = Chances(
        any_like=np.ones(KINDS),
        rates=prior.choices.roll_up(rates),
        dislikes=np.empty((0, KINDS)),
        attributes={
            (attribute,): np.outer(values[block], np.ones(KINDS))
            for attribute, block in enumerate(facts.attributes)
        },
    )
    return draw(prior.choices, chances, people // KINDS, random)
