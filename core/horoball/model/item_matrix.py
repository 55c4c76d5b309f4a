"""The item matrix, which holds what is learned: one row for each category, then one for each attribute value."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.model import geometry
from horoball.schema import UNKNOWN, Person, Schema
from horoball.schema.taxonomy import NO_PARENT

WEIGHTS = 4
"""The number of weights in a row of the item matrix: a bias, and the weights of the person's activity, of the parent's
branch and of the grandparent's.
"""
# Bounds that keep log odds finite.
LEAST_POPULARITY = 1e-6
MOST_POPULARITY = 0.95


@dataclass(frozen=True, eq=False)
class PersonRows:
    """One person's likes, dislikes and attributes, as indices of rows of the item matrix."""

    likes: Ints = field(repr=False)
    dislikes: Ints = field(repr=False)
    values: Ints = field(repr=False)
    """The rows of the attribute values that the person has."""
    unstated: Ints = field(repr=False)
    """The rows of the attributes that the person left out, about which nothing can be learned."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The layout of a schema's item matrix: categories first, then attribute values. Get it from `rows_of`."""

    schema: Schema

    def __len__(self) -> int:
        return len(self.usable)

    @property
    def categories(self) -> int:
        """The number of categories, which is also the index of the first attribute value's row."""
        return len(self.schema.taxonomy)

    @cached_property
    def attribute_of(self) -> Ints:
        """The index of the attribute that each attribute value's row belongs to."""
        sizes = np.array([len(attribute.values) for attribute in self.schema.attributes], np.int64)
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def usable(self) -> Bools:
        """A mask of the rows that are not sensitive. Phones send zeros for the others, and score them zero."""
        sensitive = np.array([attribute.sensitive for attribute in self.schema.attributes], bool)
        return ~np.concatenate([self.schema.taxonomy.sensitive, sensitive[self.attribute_of]])

    @cached_property
    def parents(self) -> Ints:
        """The row of each row's parent. An attribute value has NO_PARENT, as a top category does."""
        return np.append(self.schema.taxonomy.parents, np.full(len(self.attribute_of), NO_PARENT))

    @cached_property
    def branches(self) -> Ints:
        """The rows of each row's parent and grandparent, or NO_PARENT, in an array of shape (2, rows)."""
        return np.stack([self.parents, np.append(self.parents, NO_PARENT)[self.parents]])

    @cached_property
    def depths(self) -> Ints:
        """The depth of each row in the taxonomy. Top categories and attribute values have zero."""
        return np.append(self.schema.taxonomy.depths, np.zeros_like(self.attribute_of))

    @cached_property
    def leaves(self) -> Bools:
        """A mask of the categories that have no child. Attribute values have no entry."""
        return ~np.isin(np.arange(self.categories), self.parents)

    @cached_property
    def _first_values(self) -> Ints:
        return self.categories + np.searchsorted(self.attribute_of, np.arange(len(self.schema.attributes)))

    def of_person(self, person: Person) -> PersonRows:
        """Translate a person's likes, dislikes and attributes into rows of the item matrix."""
        known = person.attributes != UNKNOWN
        unstated = self.categories + np.flatnonzero(~known[self.attribute_of])
        values = (self._first_values + person.attributes)[known]
        return PersonRows(person.likes, person.dislikes, values, unstated)


@lru_cache(maxsize=4)
def rows_of(schema: Schema) -> Rows:
    """Return the layout of a schema's item matrix. It is cached, so that its derived arrays are computed once."""
    return Rows(schema)


@dataclass(frozen=True, eq=False)
class ItemMatrix:
    """The item model's learned numbers: a point, weights and a popularity for each row, all in float32."""

    rows: Rows
    points: Floats
    """Each row's point in the Poincare ball."""
    weights: Floats
    """Each row's weights, as offsets from the objective's defaults, so that zeros are a sensible start."""
    popularity: Floats
    """Each row's popularity: the share of people who like the category itself, or have the attribute value."""

    @cached_property
    def typical_likes(self) -> float:
        """The mean number of likes per person, which is the sum of the categories' popularity. At least 1."""
        return max(1.0, float(self.popularity[: self.rows.categories].sum()))

    @cached_property
    def popularity_log_odds(self) -> Floats:
        """The log odds of each row's popularity, which is where every prediction starts from."""
        return np.asarray(np.log(self.popularity / (1 - self.popularity)))

    @cached_property
    def variances(self) -> Floats:
        """The Bernoulli variance p (1 - p) of each row, where p is its popularity."""
        return self.popularity * (1 - self.popularity)

    @cached_property
    def shares(self) -> Floats:
        """Each row's popularity, scaled so that all add up to 1."""
        return np.asarray(self.popularity / self.popularity.sum())

    def centred(self) -> "ItemMatrix":
        """Return the matrix with its popularity-weighted centroid at the origin, and its principal axes widest first.

        Translation and rotation are isometries, so distances change only where a point has to be capped.
        """
        moved = geometry.mobius_add(-geometry.centroid(self.points, self.shares), self.points)
        axes = np.linalg.eigh(moved.T * self.shares @ moved).eigenvectors[:, ::-1]
        return replace(self, points=geometry.capped(moved @ axes))
