"""The public words of a deployment, and one person's data stated in them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import InvalidError
from horoball.schema.taxonomy import Taxonomy, fold
from horoball.text import text_problem

UNKNOWN = -1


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
        """Return the index of a value, or refuse and list the values."""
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
    """What tasks and audiences see of one person. It holds nothing sensitive, and prints nothing."""

    likes: Ints = field(repr=False)
    """Category indices, sorted. A category that is neither liked nor disliked is unknown."""
    dislikes: Ints = field(repr=False)
    attributes: Ints = field(repr=False)
    """For each attribute of the schema, the index of its value or UNKNOWN."""
    reachable: bool = field(default=True, repr=False)
    """May be shown offers. Only these people count toward reach."""

    @property
    def is_empty(self) -> bool:
        return not (len(self.likes) or len(self.dislikes) or (self.attributes != UNKNOWN).any())


@dataclass(frozen=True, eq=False)
class Schema:
    """The taxonomy and the attribute vocabulary."""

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
        pairs = ((one.name, value) for one in self.attributes for value in reversed(one.values))
        return {(fold(name), fold(value)): (name, value) for name, value in pairs}

    def check_new_text(self, old: "Schema") -> None:
        """Apply the rule for text to each id, name and value that the old schema lacks."""
        for text in sorted(self._texts - old._texts):
            if problem := text_problem(text, limit=limits.MAX_NAME_CHARACTERS):
                raise InvalidError("BAD_TEXT", f"In the schema, {text!r} {problem}.", field="schema")

    @property
    def _texts(self) -> set[str]:
        stated = (text for one in self.attributes for text in (one.name, *one.values))
        return {*self.taxonomy.ids, *self.taxonomy.names, *stated}

    def spelt(self, attributes: Mapping[str, str]) -> dict[str, str]:
        """Return the attributes that this vocabulary has, in its own spelling.

        The work that depends on the vocabulary is the same for everyone, so it cannot be used to time a person.
        """
        index = self._value_index
        keys = ((fold(name), fold(value)) for name, value in attributes.items())
        return dict(index[key] for key in keys if key in index)

    def resolve_attribute(self, name: str, *, field: str = "attribute") -> int:
        """Return the index of an attribute, or refuse and list the attributes."""
        if fold(name) not in self._attribute_index:
            known = ", ".join(one.name for one in self.attributes if not one.sensitive) or "none"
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
    ) -> Person:
        """Build a person from category ids, leaving out all that is sensitive or not in this schema.

        This is the one gate between stored data and every task and audience.
        """
        stated = attributes or {}
        values = [
            one.values.index(stated[one.name])
            if not one.sensitive and stated.get(one.name) in one.values
            else UNKNOWN
            for one in self.attributes
        ]
        return Person(self._usable(likes), self._usable(dislikes), np.array(values, np.int64), reachable)

    def _usable(self, ids: Iterable[str]) -> Ints:
        index = self.taxonomy.index
        known = np.array(sorted({index[one] for one in ids if one in index}), np.int64)
        return known[~self.taxonomy.sensitive[known]]
