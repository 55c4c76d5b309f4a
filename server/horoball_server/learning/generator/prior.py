"""What the generator knows before a critic's sum: the item model's popularity and tastes, and the censuses."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import LEAST_POPULARITY
from horoball.model.item_model import ItemModel
from horoball.tasks.census import LIKES_NORM, PRESENCE
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.generator.tree_sampler import ChoiceTree
from horoball_server.learning.item_model.census import CENSUS_EVIDENCE
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.relations.tables import AttributeTable
from horoball_server.learning.step import ITEM_MODEL, Knowledge

TASTES = 16
"""The most principal axes of the item model that become tastes. A model of the default size has just this many."""

# Chosen, not tuned.
LEAST_IDLE_SHARE = 0.001
LEAST_VALUE_SHARE = 0.01
MOST_TASTE = 3.0
"""The greatest norm of a category's tastes, as a multiple of the usual norm."""


@dataclass(frozen=True, eq=False)
class Prior:
    """The starting beliefs of the generator that come from data: which statements occur, and how common each is."""

    choices: ChoiceTree
    dislikes: bool
    """True if the generator gives people dislikes at all."""
    idle: float
    """The share of people who like nothing."""
    popularity: Floats
    """The number of likes per person that each choice in the walk down the taxonomy leads to."""
    census: Evidence
    """For each category, what the censuses measured: the mean of liked / sqrt(likes) over people who like anything."""
    tastes: Floats
    """For each choice in the walk, the mean principal coordinates of the likes it leads to, weighted by popularity."""
    values: Floats
    """For each attribute in turn, the share of people whose value is unknown and the share with each value."""
    tables: tuple[AttributeTable, ...] = ()
    """The measured tables of attributes, which show the combinations of values that people have."""

    @classmethod
    def of(cls, facts: Facts, knowledge: Knowledge, measured: Measurement | None = None) -> "Prior":
        """Build the generator's prior.

        Dislikes and likes of broad categories are generated only if they were clearly measured. Otherwise
        noise would invent them in a population that has none.
        """
        broad, dislikes, idle = (
            measured.clear_share(fact) if measured else 0.0
            for fact in (facts.any_broad_like, facts.any_dislike, facts.bands.start)
        )
        model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
        choices = ChoiceTree.of(facts, broad_likes=broad > 0)
        likes = np.where(choices.final, model.matrix.popularity[choices.categories].astype(np.float64), 0)
        popularity = choices.roll_up(likes) + LEAST_POPULARITY
        axes = _axes(model.points[choices.categories], likes / popularity[0])
        return cls(
            choices=choices,
            dislikes=dislikes > 0,
            idle=float(np.clip(idle, LEAST_IDLE_SHARE, 1 - LEAST_IDLE_SHARE)),
            popularity=popularity,
            census=_census(knowledge),
            tastes=choices.roll_up(likes[:, None] * axes) / popularity[:, None],
            values=_values(facts, model),
        )


def _census(knowledge: Knowledge) -> Evidence:
    """Return the censuses' evidence on each category, per person who likes anything, or none if none was counted."""
    categories = len(knowledge.schema.taxonomy)
    if CENSUS_EVIDENCE not in knowledge.artefacts:
        return Evidence.none(categories)
    census = Evidence.from_arrays(knowledge.artefacts[CENSUS_EVIDENCE])
    scale = LIKES_NORM * min(census.means[-1] / PRESENCE, 1)
    if scale <= 0:
        return Evidence.none(categories)
    return Evidence(census.means[:categories] / scale, census.precisions[:categories] * scale**2)


def _values(facts: Facts, model: ItemModel) -> Floats:
    """Return, for each attribute in turn, the share of unknown and of each value. Unknown is what the values leave."""
    rest = model.matrix.popularity[len(facts.schema.taxonomy) :]
    shares = [np.empty(0)]
    for attribute in facts.schema.attributes:
        known, rest = np.split(rest, [len(attribute.values)])
        shares.append(np.maximum(np.append(1 - known.sum(), known), LEAST_VALUE_SHARE))
    return np.concatenate(shares)


def _axes(points: Floats, weights: Floats) -> Floats:
    """Return weighted principal components of the space coordinates, scaled to a mean squared norm of 1.

    No norm passes MOST_TASTE. Where one category has nearly all the weight, the others would be without bound.
    """
    space = geometry.to_hyperboloid(points.astype(np.float64))[:, 1:]
    space -= weights @ space
    variances, axes = np.linalg.eigh(space.T * weights @ space)
    components = space @ axes[:, -TASTES:] / np.sqrt(variances[-TASTES:].sum() + geometry.TINY)
    norms = np.linalg.norm(components, axis=1, keepdims=True)
    return np.asarray(components * MOST_TASTE / np.maximum(norms, MOST_TASTE))
