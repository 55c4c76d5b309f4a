"""The share that noise alone could give a category that nobody likes. One that is not above its floor is not stated.

The generator draws a noisy count toward the other categories' shares. So the floor is not a multiple of the noise, but
what a count of that multiple would be drawn to: its posterior mean, with the synthetic leaves' shares as the prior.
"""

import numpy as np

from horoball.arrays import Floats
from horoball.tasks.census import LIKES_NORM
from horoball.tasks.facts import Facts
from horoball_server.learning.item_model.census import CENSUS_EVIDENCE, SKEW
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.step import ITEM_MODEL, Knowledge

CLEAR_DEVIATIONS = 2.7
"""Tuned on Complete Journey and Ta-Feng, all at once and day by day, so that about 2% of empty categories pass."""
PRIOR_POINTS = 256


def floors(knowledge: Knowledge, shares: Floats, noises: Floats) -> Floats:
    """Return each category's floor, given the synthetic people's shares and the critic's noise on each fact."""
    facts = Facts(knowledge.schema)
    noise = (noises[facts.memberships] ** -2 + _census_precisions(knowledge))[:, None] ** -0.5
    prior = np.quantile(shares[~facts.broad], np.linspace(0, 1, PRIOR_POINTS))
    misfits = (CLEAR_DEVIATIONS - prior / noise) ** 2 / 2
    weights = np.exp(misfits.min(axis=1, keepdims=True) - misfits)
    # Where all leaves are well above the noise, the prior says nothing of a count so low.
    return np.asarray(np.minimum(weights @ prior / weights.sum(axis=1), CLEAR_DEVIATIONS * noise[:, 0]))


def _census_precisions(knowledge: Knowledge) -> Floats:
    """Return the precision of the census's share of each category, which adds up those of its branch."""
    taxonomy = knowledge.schema.taxonomy
    if CENSUS_EVIDENCE not in knowledge.artefacts:
        return np.zeros(len(taxonomy))
    precisions = Evidence.from_arrays(knowledge.artefacts[CENSUS_EVIDENCE]).precisions[: len(taxonomy)]
    likes = knowledge.artefacts[ITEM_MODEL]["popularity"][: len(taxonomy)].sum()
    return 1 / taxonomy.roll_up(SKEW * likes / LIKES_NORM**2 / np.maximum(precisions, 1))
