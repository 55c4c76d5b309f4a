"""Many people in a few flat arrays, for work that is too slow one person at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from horoball.arrays import Arrays, Ints, distinct
from horoball.schema import Person
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import NO_PARENT, Taxonomy


def standing_likes(taxonomy: Taxonomy, person: Person) -> Ints:
    """Return a person's standing likes: those that no dislike, on the same category or above it, overrules."""
    if not len(person.dislikes):
        return person.likes
    return np.asarray(person.likes[~taxonomy.below(person.dislikes)[person.likes]])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of a person and a category, such as many people's likes, sorted by person and then by category."""

    owners: Ints = field(repr=False)
    items: Ints = field(repr=False)

    @classmethod
    def of(cls, lists: Sequence[Ints]) -> "Pairs":
        """Build pairs of a person and an item from a sorted list of items for each person."""
        owners = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
        return cls(owners, np.concatenate([np.empty(0, np.int64), *lists]))

    @classmethod
    def sorted(cls, owners: Ints, items: Ints) -> "Pairs":
        """Build pairs of a person and an item from unsorted arrays, dropping repeats."""
        keys = distinct(owners.astype(np.int64) << 32 | items)
        return cls(keys >> 32, keys & 0xFFFFFFFF)

    def of_owner(self, owner: int) -> Ints:
        """Return the items that one person has."""
        start, end = self.owners.searchsorted(np.array([owner, owner + 1], self.owners.dtype))
        return self.items[start:end]

    def with_ancestors(self, taxonomy: Taxonomy) -> "Pairs":
        """Return the pairs with every ancestor of each person's categories added."""
        lineage = taxonomy.lineage[self.items]
        real = lineage != NO_PARENT
        return Pairs.sorted(np.broadcast_to(self.owners[:, None], lineage.shape)[real], lineage[real])


_NOT_GIVEN = PurchaseHistories.none(0)


@dataclass(frozen=True, eq=False)
class People:
    """Many people's likes, dislikes, attributes and purchases, in flat arrays.

    All of them may be shown offers, and all their likes stand: no dislike lies on or above one.
    """

    likes: Pairs
    dislikes: Pairs
    attributes: Ints = field(repr=False)
    """A table with a row for each person and a column for each attribute: the value's index, or UNKNOWN."""
    purchases: PurchaseHistories = field(default=_NOT_GIVEN, repr=False)
    """The people's purchases. If none are given, nobody has been recording."""

    def __post_init__(self) -> None:
        if self.purchases is _NOT_GIVEN:
            object.__setattr__(self, "purchases", PurchaseHistories.none(len(self)))

    @classmethod
    def of(cls, taxonomy: Taxonomy, persons: Sequence[Person]) -> "People":
        """Pack separate persons into flat arrays, keeping only their standing likes."""
        likes = Pairs.of([standing_likes(taxonomy, person) for person in persons])
        dislikes = Pairs.of([person.dislikes for person in persons])
        purchases = PurchaseHistories.of([person.purchases for person in persons])
        return cls(likes, dislikes, np.array([person.attributes for person in persons]), purchases)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "People":
        """Rebuild many people from the named arrays in which they were stored."""

        def pairs(name: str) -> Pairs:
            counts = arrays[f"{name}_counts"]
            return Pairs(np.repeat(np.arange(len(counts)), counts), arrays[f"{name}s"].astype(np.int64))

        purchases = PurchaseHistories.from_arrays(arrays, len(arrays["attributes"]))
        return cls(pairs("like"), pairs("dislike"), arrays["attributes"], purchases)

    def to_arrays(self) -> Arrays:
        """Return many people's data as named arrays, for storing."""
        arrays = {"attributes": self.attributes}
        for name, pairs in (("like", self.likes), ("dislike", self.dislikes)):
            arrays |= {f"{name}s": pairs.items, f"{name}_counts": self.counts(pairs)}
        return {name: array.astype(np.int32) for name, array in arrays.items()} | dict(
            self.purchases.to_arrays()
        )

    def first(self, count: int) -> "People":
        """Return only the first `count` people."""

        def kept(pairs: Pairs) -> Pairs:
            end = pairs.owners.searchsorted(count)
            return Pairs(pairs.owners[:end], pairs.items[:end])

        return People(
            kept(self.likes), kept(self.dislikes), self.attributes[:count], self.purchases.first(count)
        )

    def counts(self, pairs: Pairs) -> Ints:
        """Return how many of the given likes or dislikes each person has."""
        return np.bincount(pairs.owners, minlength=len(self))

    def __len__(self) -> int:
        return len(self.attributes)

    def __getitem__(self, index: int) -> Person:
        return Person(
            self.likes.of_owner(index),
            self.dislikes.of_owner(index),
            self.attributes[index],
            purchases=self.purchases.of_owner(index),
        )

    def __iter__(self) -> Iterator[Person]:
        return (self[index] for index in range(len(self)))
