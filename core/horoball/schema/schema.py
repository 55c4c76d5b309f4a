"""A deployment's schema of categories and attributes, and one person's data stated in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import InvalidError
from horoball.schema.purchases import Purchases
from horoball.schema.taxonomy import Taxonomy
from horoball.text import fold, text_problem

UNKNOWN = -1
"""The index that stands for an attribute whose value a person has not given."""


@dataclass(frozen=True)
class Attribute:
    """A fact about a person that takes one of a few values, which the operator lists in advance."""

    name: str
    values: tuple[str, ...]
    sensitive: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(set(self.values)) == len(self.values) <= limits.MAX_ATTRIBUTE_VALUES:
            message = f"Attribute {self.name!r} needs 1 to {limits.MAX_ATTRIBUTE_VALUES} different values."
            raise InvalidError("BAD_ATTRIBUTE", message)

    def resolve(self, value: str, *, field: str = "value") -> int:
        """Return the index of one of the attribute's values, or raise InvalidError with a list of them."""
        if value in self.values:
            return self.values.index(value)
        for index, known in enumerate(self.values):
            if fold(known) == fold(value):
                return index
        shown = value[: limits.MAX_NAME_CHARACTERS]
        message = f"{self.name} has no value {shown!r}. Its values: {', '.join(self.values)}"
        raise InvalidError("UNKNOWN_ATTRIBUTE_VALUE", message, field=field)


@dataclass(frozen=True, eq=False)
class Person:
    """One person's likes, dislikes, attributes and purchases, as tasks and audiences see them.

    A Person holds nothing sensitive, and its repr shows no data.
    """

    likes: Ints = field(repr=False)
    """The indices of the categories that the person likes, sorted. One neither liked nor disliked is unknown."""
    dislikes: Ints = field(repr=False)
    attributes: Ints = field(repr=False)
    """The index of the person's value for each attribute of the schema, or UNKNOWN."""
    reachable: bool = field(default=True, repr=False)
    """Whether the person may be shown offers. Only such people count toward reach."""
    purchases: Purchases = field(default=Purchases(), repr=False)

    @property
    def is_empty(self) -> bool:
        """Whether the person has no like, no dislike and no known attribute, whatever they have bought."""
        return not (len(self.likes) or len(self.dislikes) or (self.attributes != UNKNOWN).any())


@dataclass(frozen=True, eq=False)
class Schema:
    """A deployment's public vocabulary: its taxonomy of categories, and its attributes with their values."""

    taxonomy: Taxonomy
    attributes: tuple[Attribute, ...] = ()

    def __post_init__(self) -> None:
        if not len(self._attribute_index) == len(self.attributes) <= limits.MAX_ATTRIBUTES:
            message = f"A deployment has at most {limits.MAX_ATTRIBUTES} attributes, with different names."
            raise InvalidError("BAD_ATTRIBUTE", message)

    @cached_property
    def _attribute_index(self) -> dict[str, int]:
        return {fold(attribute.name): index for index, attribute in enumerate(self.attributes)}

    @cached_property
    def _value_index(self) -> dict[tuple[str, str], tuple[str, str]]:
        pairs = ((known.name, value) for known in self.attributes for value in reversed(known.values))
        return {(fold(name), fold(value)): (name, value) for name, value in pairs}

    def check_new_text(self, old: "Schema") -> None:
        """Refuse the schema if an id, name or value that the old schema lacks breaks the rule for new text."""
        for text in sorted(self._texts - old._texts):
            if problem := text_problem(text, limit=limits.MAX_NAME_CHARACTERS):
                raise InvalidError("BAD_TEXT", f"In the schema, {text!r} {problem}.", field="schema")

    @property
    def _texts(self) -> set[str]:
        stated = (text for attribute in self.attributes for text in (attribute.name, *attribute.values))
        return {*self.taxonomy.ids, *self.taxonomy.names, *stated}

    def spelt(self, attributes: Mapping[str, str]) -> dict[str, str]:
        """Return those of a person's attributes that the schema has, with names and values in its own spelling.

        The work that depends on the vocabulary is the same for everyone, so it cannot be used to time a person.
        """
        index = self._value_index
        keys = ((fold(name), fold(value)) for name, value in attributes.items())
        return dict(index[key] for key in keys if key in index)

    def resolve_attribute(self, name: str, *, field: str = "attribute") -> int:
        """Return the index of the attribute with this name, or raise InvalidError with a list of the attributes."""
        if fold(name) not in self._attribute_index:
            known = ", ".join(other.name for other in self.attributes if not other.sensitive) or "none"
            message = f"No attribute is called {name[: limits.MAX_NAME_CHARACTERS]!r}. Attributes: {known}"
            raise InvalidError("UNKNOWN_ATTRIBUTE", message, field=field)
        return self._attribute_index[fold(name)]

    def person(
        self,
        likes: Iterable[str] = (),
        dislikes: Iterable[str] = (),
        attributes: Mapping[str, str] | None = None,
        *,
        reachable: bool = True,
        purchases: Purchases | None = None,
    ) -> Person:
        """Build a person from category ids, leaving out all that is sensitive or not in this schema.

        This is the one gate between stored data and every task and audience.
        """
        stated = attributes or {}
        values = np.full(len(self.attributes), UNKNOWN, np.int64)
        for index, attribute in enumerate(self.attributes):
            if not attribute.sensitive and stated.get(attribute.name) in attribute.values:
                values[index] = attribute.values.index(stated[attribute.name])
        bought = Purchases() if purchases is None else purchases
        bought = bought.only(~self.taxonomy.sensitive[bought.categories])
        return Person(self._usable(likes), self._usable(dislikes), values, reachable, bought)

    def purchases(
        self,
        category_ids: Sequence[str],
        days_ago: Sequence[int] | Ints,
        amounts_minor: Sequence[int] | Ints,
        *,
        recorded_days: int,
    ) -> Purchases:
        """Build a person's purchases from parallel lists.

        A purchase is left out if its category is sensitive or not in this schema, or its day is not a recorded one.
        """
        index = self.taxonomy.index
        categories = np.array([index.get(category_id, UNKNOWN) for category_id in category_ids], np.int64)
        days = np.asarray(days_ago, np.int64)
        stated = Purchases(categories, days, np.asarray(amounts_minor, np.int64), recorded_days)
        is_usable = (categories != UNKNOWN) & ~self.taxonomy.sensitive[categories]
        return stated.only(is_usable & (days >= 0) & (days < recorded_days))

    def _usable(self, ids: Iterable[str]) -> Ints:
        known = self.taxonomy.indices_of(ids)
        return known[~self.taxonomy.sensitive[known]]
