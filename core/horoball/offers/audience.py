"""Audiences: whom a marketer wants to reach, as written and as checked against a schema."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import InvalidError
from horoball.schema import Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.text import listed


@dataclass(frozen=True)
class Audience:
    """An audience as a marketer wrote it, with categories by id, path or name. Empty means everyone."""

    all_of: tuple[tuple[str, ...], ...] = ()
    """The audience's groups of categories. A person must like at least one category of every group."""
    none_of: tuple[str, ...] = ()
    """The categories that exclude from the audience anyone who likes them."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that the audience allows for each attribute. A person must have one of each attribute's."""


@dataclass(frozen=True, eq=False)
class Group:
    """Categories that an audience joins by OR. None lies below another, so their subtrees do not overlap."""

    indices: Ints
    """The indices of the group's categories, sorted."""
    members: frozenset[int]
    """The indices of the group's categories, as a set for quick tests on a phone."""
    covered: tuple[int, ...]
    """The categories that were named for the group too, but add nothing because a member lies above them."""

    @classmethod
    def of(cls, categories: Sequence[int], taxonomy: Taxonomy) -> "Group":
        """Build a group from category indices, setting aside any that lie under another of them."""
        named = np.unique(np.array(categories, np.int64))
        covered = np.isin(taxonomy.lineage[named, 1:], named).any(axis=1)
        return cls(named[~covered], frozenset(named[~covered].tolist()), tuple(named[covered].tolist()))


@dataclass(frozen=True)
class Filter:
    """An audience's condition on one attribute: the values that it lets in. An unknown value never passes."""

    attribute: int
    values: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ResolvedAudience:
    """An audience that has been checked against a schema, in that schema's indices. It names nothing sensitive."""

    schema: Schema = field(repr=False)
    groups: tuple[Group, ...]
    excluded: Group
    filters: tuple[Filter, ...]
    dropped: tuple[str, ...]
    """The ids of the sensitive categories that were left out of OR-groups."""
    offset: float
    """A number in [0, 1) that shifts tie-breaking for this audience, so that the same people do not win every tie."""

    @property
    def named(self) -> Ints:
        """The indices of the categories in all the audience's groups."""
        return np.concatenate([np.empty(0, np.int64), *(group.indices for group in self.groups)])

    def by_id(self) -> Audience:
        """Return the audience with its categories named by id, for storing and sending. No renaming changes it."""
        ids = self.schema.taxonomy.ids
        return Audience(
            tuple(tuple(ids[category] for category in group.indices) for group in self.groups),
            tuple(ids[category] for category in self.excluded.indices),
            self._allowed_values(),
        )

    @cached_property
    def in_words(self) -> str:
        """The audience as an English sentence, in which a marketer can see an OR written where AND was meant."""
        clauses = [f"like {self._phrase(group)}" for group in self.groups]
        if self.excluded.members:
            clauses.append(f"have not said they like {self._phrase(self.excluded)}")
        clauses += [f"have {name} {listed(values, 'or')}" for name, values in self._allowed_values().items()]
        return f"People who {', AND '.join(clauses)}" if clauses else "Everyone"

    def _allowed_values(self) -> dict[str, tuple[str, ...]]:
        allowed = {}
        for wanted in self.filters:
            attribute = self.schema.attributes[wanted.attribute]
            allowed[attribute.name] = tuple(attribute.values[value] for value in wanted.values)
        return allowed

    def _phrase(self, group: Group) -> str:
        path = self.schema.taxonomy.path
        phrase = listed([f'"{path(category)}"' for category in group.indices], "or")
        if group.covered:
            covered = listed([f'"{path(category)}"' for category in group.covered], "and")
            return f"{phrase} (which already includes {covered})"
        return phrase


def resolve(audience: Audience, schema: Schema) -> ResolvedAudience:
    """Check an untrusted audience against a schema and resolve its names, or raise InvalidError with the field.

    Dropping a sensitive member of an OR-group only narrows the audience, so it is allowed and reported.
    Dropping a whole group, an exclusion or a filter would widen it, so those are refused.
    """
    _check_size(audience)
    taxonomy = schema.taxonomy
    excluded = _exclusions(audience.none_of, taxonomy)
    groups = []
    dropped = []
    for number, texts in enumerate(audience.all_of):
        where = f"audience.all_of[{number}].any_of"
        named = [taxonomy.resolve(text, field=f"{where}[{place}]") for place, text in enumerate(texts)]
        groups.append(_group(named, excluded, taxonomy, where))
        dropped += [taxonomy.ids[category] for category in named if taxonomy.sensitive[category]]
    filters = _filters(audience.attributes, schema)
    # The repr of a Filter is hashed too, so renaming that class or its fields would change who wins ties.
    identity = repr(([[taxonomy.ids[category] for category in group.indices] for group in groups], filters))
    offset = zlib.crc32(identity.encode()) / 2**32
    return ResolvedAudience(schema, tuple(groups), excluded, filters, tuple(dict.fromkeys(dropped)), offset)


def _check_size(audience: Audience) -> None:
    def check(where: str, count: int, most: int, things: str = "categories") -> None:
        if count > most:
            message = f"{where} has {count:,} {things}; the limit is {most:,}."
            raise InvalidError("AUDIENCE_TOO_LARGE", message, field=where)

    check("audience.all_of", len(audience.all_of), limits.MAX_GROUPS, "groups")
    check("audience.none_of", len(audience.none_of), limits.MAX_GROUP_CATEGORIES)
    for number, texts in enumerate(audience.all_of):
        check(f"audience.all_of[{number}].any_of", len(texts), limits.MAX_GROUP_CATEGORIES)
    check("audience", sum(map(len, audience.all_of)) + len(audience.none_of), limits.MAX_AUDIENCE_CATEGORIES)


def _exclusions(texts: Sequence[str], taxonomy: Taxonomy) -> Group:
    named = []
    for place, text in enumerate(texts):
        where = f"audience.none_of[{place}]"
        named.append(taxonomy.resolve(text, field=where))
        if taxonomy.sensitive[named[-1]]:
            message = f"{taxonomy.path(named[-1])} is sensitive, so nobody can be excluded by it."
            raise InvalidError("SENSITIVE_CATEGORY", message, field=where)
    return Group.of(named, taxonomy)


def _group(named: Sequence[int], excluded: Group, taxonomy: Taxonomy, where: str) -> Group:
    if not named:
        raise InvalidError("EMPTY_GROUP", f"{where} names no category, so nobody could match.", field=where)
    group = Group.of([category for category in named if not taxonomy.sensitive[category]], taxonomy)
    if not group.members:
        paths = listed([taxonomy.path(category) for category in named], "or")
        raise InvalidError("SENSITIVE_CATEGORY", f"Cannot target what is sensitive: {paths}.", field=where)
    if excluded.members and np.isin(taxonomy.lineage[group.indices], excluded.indices).any(axis=1).all():
        paths = listed([taxonomy.path(category) for category in group.indices], "or")
        message = f"Nobody could match: the audience needs {paths}, and none_of excludes all who like that."
        raise InvalidError("CONTRADICTORY_AUDIENCE", message, field=where)
    return group


def _filters(wanted: Mapping[str, Sequence[str]], schema: Schema) -> tuple[Filter, ...]:
    filters: dict[int, Filter] = {}
    for name, texts in wanted.items():
        where = f"audience.attributes[{name[: limits.MAX_NAME_CHARACTERS]!r}]"
        index = schema.resolve_attribute(name, field=where)
        attribute = schema.attributes[index]
        if attribute.sensitive:
            message = f"{attribute.name} is sensitive, so nobody can be chosen by it."
            raise InvalidError("SENSITIVE_ATTRIBUTE", message, field=where)
        if index in filters:
            raise InvalidError("REPEATED_ATTRIBUTE", f"{attribute.name} is named twice.", field=where)
        if not texts:
            message = f"The filter on {attribute.name} lists no value, so nobody could match."
            raise InvalidError("EMPTY_GROUP", message, field=where)
        values = {attribute.resolve(text, field=f"{where}.any_of") for text in dict.fromkeys(texts)}
        filters[index] = Filter(index, tuple(sorted(values)))
    return tuple(filters[index] for index in sorted(filters))
