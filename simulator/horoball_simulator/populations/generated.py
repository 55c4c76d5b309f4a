"""Invented people for load tests, by default in the shape of Han et al. (2023), section 4.1.

Each person mixes two of a few tastes. A taste favours some branches of the tree, shuns others and
leans toward some attribute values, so a model has something to learn. It says nothing of real people.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from horoball import limits
from horoball.arrays import Floats, Ints
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_simulator.populations.population import Population, Record

PAPER_CATEGORIES = 1_563
"""The number of categories in the data set of Han et al. (2023)."""

_LEVELS = ("Field", "Genre", "Topic")
LEAST_CATEGORIES = len(_LEVELS)
_ATTRIBUTES = (
    Attribute("age_band", ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")),
    Attribute("gender", ("female", "male", "other")),
    Attribute("region", ("central", "east", "north", "south", "west")),
    Attribute("education", ("primary", "secondary", "bachelor", "postgraduate")),
    Attribute("occupation", ("employed", "self-employed", "student", "retired", "other")),
    Attribute("income_band", ("low", "lower middle", "upper middle", "high")),
    Attribute("relationship", ("single", "partnered", "married")),
)
_TASTE_COUNT = 24
_MEDIAN_LIKES = 20
_DISLIKES_PER_LIKE = 0.25
_UNKNOWN_SHARE = 0.1
"""The share of an invented person's attributes that have no value."""


@lru_cache(maxsize=4)
def generated_schema(categories: int = PAPER_CATEGORIES) -> Schema:
    """Return an invented schema with exactly this many categories in three levels, and seven attributes.

    Nothing in it is sensitive.
    """
    if not LEAST_CATEGORIES <= categories <= limits.MAX_CATEGORIES:
        message = f"A generated taxonomy has {LEAST_CATEGORIES} to {limits.MAX_CATEGORIES:,} categories."
        raise InvalidError("BAD_TAXONOMY", message, field="categories")
    top = int(categories ** (1 / 3))
    middle = top * top
    parents = np.concatenate(
        [np.full(top, NO_PARENT), np.arange(middle) // top, top + _spread(categories - top - middle, middle)]
    )
    numbers: list[str] = []
    children = dict.fromkeys(range(NO_PARENT, categories), 0)
    for parent in parents.tolist():
        children[parent] += 1
        prefix = "" if parent == NO_PARENT else f"{numbers[parent]}."
        numbers.append(f"{prefix}{children[parent]}")
    taxonomy = Taxonomy(
        ids=tuple(f"c{number}" for number in numbers),
        names=tuple(f"{_LEVELS[number.count('.')]} {number}" for number in numbers),
        parents=parents,
        flagged=np.zeros(categories, bool),
    )
    return Schema(taxonomy, _ATTRIBUTES)


def generated_record(schema: Schema, index: int, seed: int = 0) -> Record:
    """Return the invented person with a given index, who is the same in every process.

    Any schema will do, a real one too. The tastes depend on the schema alone, so another seed gives new people with
    the same mix of tastes.
    """
    tastes = _tastes(schema)
    rng = np.random.default_rng([seed % 2**64, index])
    main, second = rng.integers(_TASTE_COUNT, size=2)
    count = int(np.ceil(rng.lognormal(np.log(_MEDIAN_LIKES), 0.7)))
    likes = {
        *_draw(tastes.likes[main], count - count // 3, rng),
        *_draw(tastes.likes[second], count // 3, rng),
    }
    dislikes = set(_draw(tastes.dislikes[main], rng.binomial(count, _DISLIKES_PER_LIKE), rng)) - likes
    attributes = {
        attribute.name: attribute.values[_draw(leanings[main], 1, rng)[0]]
        for attribute, leanings in zip(schema.attributes, tastes.attributes, strict=True)
        if rng.random() >= _UNKNOWN_SHARE
    }
    liked = tuple(tastes.leaf_ids[leaf] for leaf in sorted(likes))
    disliked = tuple(tastes.leaf_ids[leaf] for leaf in sorted(dislikes))
    return Record(f"g{index}", liked, disliked, attributes)


def generated_population(size: int, categories: int = PAPER_CATEGORIES, seed: int = 0) -> Population:
    """Return a population of `size` invented people, in an invented schema."""
    schema = generated_schema(categories)
    return Population(schema, tuple(generated_record(schema, index, seed) for index in range(size)))


@dataclass(frozen=True)
class _Tastes:
    """The tastes that invented people mix, as cumulative distributions with one row for each taste.

    The distributions are over the leaf categories, and over each attribute's values.
    """

    leaf_ids: tuple[str, ...]
    likes: Floats
    dislikes: Floats
    attributes: tuple[Floats, ...]


@lru_cache(maxsize=4)
def _tastes(schema: Schema) -> _Tastes:
    taxonomy = schema.taxonomy
    rng = np.random.default_rng(0)
    leaves = np.setdiff1d(np.arange(len(taxonomy)), taxonomy.parents)
    popularity = rng.normal(size=len(leaves))
    # A leaf inherits a taste's feeling for each of its ancestors. The spare last column is NO_PARENT's.
    feelings = np.pad(rng.normal(size=(_TASTE_COUNT, len(taxonomy))), ((0, 0), (0, 1)))
    affinity = sum(feelings[:, level] for level in taxonomy.lineage[leaves].T)
    return _Tastes(
        leaf_ids=tuple(taxonomy.ids[leaf] for leaf in leaves),
        likes=_cumulative(popularity + affinity),
        dislikes=_cumulative(popularity - affinity),
        attributes=tuple(
            _cumulative(rng.normal(size=(_TASTE_COUNT, len(attribute.values))))
            for attribute in schema.attributes
        ),
    )


def _cumulative(logits: Floats) -> Floats:
    """Turn each row of logits into a cumulative distribution."""
    totals = np.exp(logits).cumsum(axis=1)
    return np.asarray(totals / totals[:, -1:])


def _draw(cumulative: Floats, count: int, rng: np.random.Generator) -> list[int]:
    drawn: list[int] = cumulative.searchsorted(rng.random(count)).tolist()
    return drawn


def _spread(children: int, parents: int) -> Ints:
    """Return the index of each child's parent, sharing the children out in order and as evenly as can be."""
    return np.arange(children) * parents // children
