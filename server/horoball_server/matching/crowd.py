"""Synthetic people laid out for selecting audiences quickly, with a bit per person and category."""

import threading
from collections.abc import Iterable
from functools import cached_property, reduce
from operator import or_
from weakref import WeakKeyDictionary

import numpy as np

from horoball.arrays import Bools
from horoball.offers.audience import Filter, Group, PurchaseCondition
from horoball.offers.buying import PurchaseIndex
from horoball.schema import UNKNOWN, Schema
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.histories.drawing import with_purchases
from horoball_server.learning.histories.history_model import Behaviour
from horoball_server.learning.relations.memberships import Memberships, Words, packed


class SyntheticCrowd:
    """All the synthetic people, as a `Crowd` to select audiences from. A set is an integer whose bit i is person i.

    Their purchases are drawn from `behaviour` when a question first needs them. Without one, they have bought nothing.
    """

    def __init__(self, schema: Schema, people: People, behaviour: Behaviour | None = None) -> None:
        taxonomy = schema.taxonomy
        self._taxonomy = taxonomy
        self.people = people
        self._behaviour = behaviour
        self._drawing = threading.Lock()
        self.size = len(people)
        self.everyone = (1 << self.size) - 1
        self.memberships = Memberships(taxonomy, people)
        self.shares = self.memberships.shares
        self._liking = _integers(self.memberships.words)
        # One question asks about a group several times.
        self._liking_groups = WeakKeyDictionary[Group, int]()
        self._objecting = _objectors(people, taxonomy)
        self._buying = WeakKeyDictionary[PurchaseCondition, int]()
        self._having = [
            {value: bits_of(column == value) for value in range(UNKNOWN, len(attribute.values))}
            for attribute, column in zip(schema.attributes, people.attributes.T, strict=True)
        ]

    def liking(self, group: Group, /) -> int:
        """Return the set of people who like any category of a group, or something below one."""
        if group not in self._liking_groups:
            self._liking_groups[group] = _union(self._liking[category] for category in group.members)
        return self._liking_groups[group]

    def objecting(self, group: Group, /) -> int:
        """Return the set of people who have a dislike on, above or below any category of a group."""
        return _union(self._objecting[category] for category in group.members)

    def having(self, wanted: Filter, /) -> int:
        """Return the set of people who have one of the attribute values that a filter names."""
        return _union(self._having[wanted.attribute][value] for value in wanted.values)

    def buying(self, condition: PurchaseCondition, /) -> int:
        """Return the set of people who meet a condition on purchases."""
        if condition not in self._buying:
            with self._drawing:
                index = self._purchase_index
            self._buying[condition] = bits_of(index.meeting(condition))
        return self._buying[condition]

    def shoppers(self) -> People:
        """Return the synthetic people with their purchases."""
        with self._drawing:  # Drawing takes seconds and much memory, so only one thread does it.
            return self._shoppers

    @cached_property
    def _shoppers(self) -> People:
        if self._behaviour is None:
            return self.people
        return with_purchases(self._taxonomy, self.people, self._behaviour)

    @cached_property
    def _purchase_index(self) -> PurchaseIndex:
        return PurchaseIndex(self._taxonomy, self._shoppers.purchases)

    def share(self, people: int) -> float:
        """Return the share of all synthetic people that a set of them holds."""
        return people.bit_count() / self.size

    def words_of(self, people: int) -> Words:
        """Return a set of people as the array of 64-bit words that `Memberships` uses."""
        return np.frombuffer(people.to_bytes(self.memberships.words[0].nbytes, "little"), np.uint64)

    def marks_of(self, people: int) -> Bools:
        """Return a set of people as an array with one boolean for each person."""
        return self.memberships.marks(self.words_of(people))


def bits_of(marks: Bools) -> int:
    """Return the set of people who are marked True, as an integer whose bit i is person i."""
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _integers(words: Words) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in words]


def _objectors(people: People, taxonomy: Taxonomy) -> list[int]:
    """Return, per category, the people with a dislike at, above or below it."""
    objectors = _integers(packed(people.dislikes, len(taxonomy), len(people)))
    deepest_first = np.argsort(-taxonomy.depths, kind="stable")
    children = deepest_first[taxonomy.parents[deepest_first] != NO_PARENT]
    for category in children[::-1]:
        objectors[category] |= objectors[taxonomy.parents[category]]
    for category in children:
        objectors[taxonomy.parents[category]] |= objectors[category]
    return objectors
