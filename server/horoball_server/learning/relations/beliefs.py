"""What is still unknown about each pair of categories, which decides the pairs that a critic round measures."""

import numpy as np

from horoball.arrays import Floats, Ints
from horoball_server.learning.relations.evidence import PairEvidence
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.relations.similarity import Similarity, nested, siblings

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
SUSPECTED = 2.1
"""The error of a correlation that a marketer suspects of being high, in usual errors. Nobody asks at random."""
SIBLING_SPREAD = 0.6
"""The part by which a correlation's prior spread is greater if its categories are siblings."""
LIKENESS_SPREAD = 3.0
"""The part by which a correlation's prior spread is greater if its categories' names have the same words."""
DRAWN_SPREAD = 0.3
"""The relative error of a correlation among the synthetic people."""


class Beliefs:
    """The synthetic correlations among the commonest categories, and how far real people's may be from them."""

    def __init__(
        self, similarity: Similarity, synthetic: Memberships, evidence: PairEvidence, usual_spread: float
    ) -> None:
        self.usual_spread = usual_spread
        self.common: Ints = synthetic.commonest
        """The commonest categories, which are the rows and the columns of both tables."""
        common = self.common
        self.drawn: Floats = synthetic.correlations_among(common)
        """Each pair's correlation among the synthetic people, beyond what activity explains."""
        near = SIBLING_SPREAD * siblings(similarity.taxonomy, common, common)
        alike = LIKENESS_SPREAD * similarity.likeness(common, common)
        spreads = np.hypot(SUSPECTED * usual_spread * (1 + np.hypot(near, alike)), DRAWN_SPREAD * self.drawn)
        is_free = ~nested(similarity.taxonomy, common, common)
        self.errors: Floats = evidence.errors(common, common, spreads) * is_free
        """The standard error of each pair's correlation, which is zero where one category lies under the other."""
