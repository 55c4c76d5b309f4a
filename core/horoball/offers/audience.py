"""Audiences: whom a marketer wants to reach, as written and as checked against a schema."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import InvalidError
from horoball.phrases import ENGLISH, Phrases
from horoball.schema import Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.text import listed

SOON = "in the next 28 days"
"""The time that `likely_to_buy` is about, in words."""


@dataclass(frozen=True)
class Bought:
    """A condition on a person's purchases as a marketer wrote it, with categories by id, path or name."""

    any_of: tuple[str, ...]
    """The categories at or under which a purchase counts."""
    within_days: int
    """The length of the window, in days. Its last day is today."""
    times: int = 1
    """The least number of different days, in the window, with a purchase that counts."""
    spend_minor: int = 0
    """The least that the purchases that count must add up to, in minor units."""


@dataclass(frozen=True)
class Audience:
    """An audience as a marketer wrote it, with categories by id, path or name. Empty means everyone."""

    all_of: tuple[tuple[str, ...], ...] = ()
    """The audience's groups of categories. A person must like at least one category of every group."""
    none_of: tuple[str, ...] = ()
    """The categories that exclude from the audience anyone who likes them."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that the audience allows for each attribute. A person must have one of each attribute's."""
    bought: tuple[Bought, ...] = ()
    """The conditions on purchases that a person must meet, every one."""
    not_bought: tuple[Bought, ...] = ()
    """The conditions on purchases that exclude from the audience anyone who meets one."""
    likely_to_buy: tuple[str, ...] | None = None
    """The categories whose likeliest buyers in the next 28 days are wanted. Such an audience needs a size."""

    @property
    def categories(self) -> tuple[str, ...]:
        """Every category that any of the audience's conditions names, with repeats."""
        purchased = (condition.any_of for condition in (*self.bought, *self.not_bought))
        return tuple(chain(*self.all_of, self.none_of, *purchased, self.likely_to_buy or ()))

    @property
    def uses_purchases(self) -> bool:
        """Whether the audience depends on what people have bought, or are likely to."""
        return bool(self.bought or self.not_bought) or self.likely_to_buy is not None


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

    def lies_within(self, other: "Group", taxonomy: Taxonomy) -> bool:
        """Return whether every category of the group is at or under one of another group's."""
        return bool(np.isin(taxonomy.lineage[self.indices], other.indices).any(axis=1).all())


@dataclass(frozen=True)
class Filter:
    """An audience's condition on one attribute: the values that it lets in. An unknown value never passes."""

    attribute: int
    values: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class PurchaseCondition:
    """A `Bought` that has been checked against a schema. `PurchaseIndex.meeting` says who meets it."""

    group: Group
    within_days: int
    times: int = 1
    spend_minor: int = 0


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
    bought: tuple[PurchaseCondition, ...] = ()
    not_bought: tuple[PurchaseCondition, ...] = ()
    likely_to_buy: Group | None = None

    @property
    def uses_purchases(self) -> bool:
        """Whether the audience depends on what people have bought, or are likely to."""
        return bool(self.bought or self.not_bought or self.likely_to_buy)

    @property
    def named(self) -> Ints:
        """The indices of the categories in all the groups that the audience is aimed at."""
        return np.concatenate([np.empty(0, np.int64), *(group.indices for group in self.wanted)])

    @cached_property
    def wanted(self) -> tuple[Group, ...]:
        """The groups that the audience is aimed at: those that a person must like, have bought or be likely to buy."""
        likely = (self.likely_to_buy,) if self.likely_to_buy else ()
        return (*self.groups, *(condition.group for condition in self.bought), *likely)

    def check_size(self, size: int) -> None:
        """Refuse an audience of likely buyers that is given no size, where a size of zero means none."""
        if self.likely_to_buy and not size:
            message = (
                "likely_to_buy ranks people, so it needs a size: how many of the likeliest buyers to reach."
            )
            raise InvalidError("SIZE_NEEDED", message, field="size")

    def by_id(self) -> Audience:
        """Return the audience with its categories named by id, for storing and sending. No renaming changes it."""

        def ids(group: Group) -> tuple[str, ...]:
            return tuple(self.schema.taxonomy.ids[category] for category in group.indices)

        def written(condition: PurchaseCondition) -> Bought:
            return Bought(ids(condition.group), condition.within_days, condition.times, condition.spend_minor)

        return Audience(
            tuple(map(ids, self.groups)),
            ids(self.excluded),
            self._allowed_values(),
            tuple(map(written, self.bought)),
            tuple(map(written, self.not_bought)),
            ids(self.likely_to_buy) if self.likely_to_buy else None,
        )

    @cached_property
    def in_words(self) -> str:
        """The audience as an English sentence, in which a marketer can see an OR written where AND was meant."""
        clauses = [f"like {self._phrase(group)}" for group in self.groups]
        if self.excluded.members:
            clauses.append(f"have not said they like {self._phrase(self.excluded)}")
        clauses += [f"have {name} {listed(values, 'or')}" for name, values in self._allowed_values().items()]
        for verb, conditions in (("bought", self.bought), ("have not bought", self.not_bought)):
            clauses += [f"{verb} {self._phrase(wanted.group)} {extent(wanted)}" for wanted in conditions]
        if self.likely_to_buy:
            clauses.append(f"are likeliest to buy {self._phrase(self.likely_to_buy)} {SOON}")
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


def extent(condition: Bought | PurchaseCondition, phrases: Phrases = ENGLISH) -> str:
    """Return in words how often, for how much and when a condition wants purchases, as in "in the last 30 days"."""
    words = []
    if condition.times > 1:
        words.append(phrases.say_count("on {count} or more days", "on {count} or more days", condition.times))
    if condition.spend_minor:
        words.append(
            phrases.say("for a total of at least {amount}", amount=phrases.amount(condition.spend_minor))
        )
    days = condition.within_days
    if days == 1:
        words.append(phrases.say("today"))
    else:
        words.append(phrases.say_count("in the last {count} day", "in the last {count} days", days))
    return " ".join(words)


def resolve(audience: Audience, schema: Schema) -> ResolvedAudience:
    """Check an untrusted audience against a schema and resolve its names, or raise InvalidError with the field.

    Dropping a sensitive member of an OR-group only narrows the audience, so it is allowed and reported.
    Dropping a whole group, an exclusion or a filter would widen it, so those are refused.
    """
    _check_size(audience)
    taxonomy = schema.taxonomy
    excluded = _exclusions(audience.none_of, taxonomy, "audience.none_of")
    dropped: list[str] = []

    def wanted(texts: Sequence[str], where: str) -> Group:
        named = [taxonomy.resolve(text, field=f"{where}[{place}]") for place, text in enumerate(texts)]
        dropped.extend(taxonomy.ids[category] for category in named if taxonomy.sensitive[category])
        return _group(named, taxonomy, where)

    groups = []
    for number, texts in enumerate(audience.all_of):
        where = f"audience.all_of[{number}].any_of"
        groups.append(wanted(texts, where))
        _check_not_excluded(groups[-1], excluded, taxonomy, where)
    bought = []
    for number, written in enumerate(audience.bought):
        where = f"audience.bought[{number}]"
        bought.append(_condition(written, wanted(written.any_of, f"{where}.any_of"), where))
    not_bought = []
    for number, written in enumerate(audience.not_bought):
        where = f"audience.not_bought[{number}]"
        _check_named(written.any_of, f"{where}.any_of")
        not_bought.append(
            _condition(written, _exclusions(written.any_of, taxonomy, f"{where}.any_of"), where)
        )
        _check_not_implied(not_bought[-1], bought, taxonomy, where)
    likely = audience.likely_to_buy
    likely_to_buy = None if likely is None else wanted(likely, "audience.likely_to_buy.any_of")
    filters = _filters(audience.attributes, schema)
    # The repr of a Filter is hashed too, so renaming that class or its fields would change who wins ties.
    identity = repr(([[taxonomy.ids[category] for category in group.indices] for group in groups], filters))
    for group in filter(None, [*(condition.group for condition in bought), likely_to_buy]):
        identity += repr([taxonomy.ids[category] for category in group.indices])
    return ResolvedAudience(
        schema,
        tuple(groups),
        excluded,
        filters,
        dropped=tuple(dict.fromkeys(dropped)),
        offset=zlib.crc32(identity.encode()) / 2**32,
        bought=tuple(bought),
        not_bought=tuple(not_bought),
        likely_to_buy=likely_to_buy,
    )


def _check_size(audience: Audience) -> None:
    def check(where: str, count: int, most: int, things: str = "categories") -> None:
        if count > most:
            message = f"{where} has {count:,} {things}; the limit is {most:,}."
            raise InvalidError("AUDIENCE_TOO_LARGE", message, field=where)

    check("audience.all_of", len(audience.all_of), limits.MAX_GROUPS, "groups")
    check("audience.none_of", len(audience.none_of), limits.MAX_GROUP_CATEGORIES)
    for number, texts in enumerate(audience.all_of):
        check(f"audience.all_of[{number}].any_of", len(texts), limits.MAX_GROUP_CATEGORIES)
    for name, conditions in (("bought", audience.bought), ("not_bought", audience.not_bought)):
        check(f"audience.{name}", len(conditions), limits.MAX_GROUPS, "conditions")
        for number, condition in enumerate(conditions):
            check(f"audience.{name}[{number}].any_of", len(condition.any_of), limits.MAX_GROUP_CATEGORIES)
    check("audience.likely_to_buy.any_of", len(audience.likely_to_buy or ()), limits.MAX_GROUP_CATEGORIES)
    check("audience", len(audience.categories), limits.MAX_AUDIENCE_CATEGORIES)


def _exclusions(texts: Sequence[str], taxonomy: Taxonomy, listed_in: str) -> Group:
    named = []
    for place, text in enumerate(texts):
        where = f"{listed_in}[{place}]"
        named.append(taxonomy.resolve(text, field=where))
        if taxonomy.sensitive[named[-1]]:
            message = f"{taxonomy.path(named[-1])} is sensitive, so nobody can be excluded by it."
            raise InvalidError("SENSITIVE_CATEGORY", message, field=where)
    return Group.of(named, taxonomy)


def _check_named(categories: Sequence[object], where: str) -> None:
    if not categories:
        raise InvalidError("EMPTY_GROUP", f"{where} names no category, so nobody could match.", field=where)


def _group(named: Sequence[int], taxonomy: Taxonomy, where: str) -> Group:
    _check_named(named, where)
    group = Group.of([category for category in named if not taxonomy.sensitive[category]], taxonomy)
    if not group.members:
        paths = listed([taxonomy.path(category) for category in named], "or")
        raise InvalidError("SENSITIVE_CATEGORY", f"Cannot target what is sensitive: {paths}.", field=where)
    return group


def _check_not_excluded(group: Group, excluded: Group, taxonomy: Taxonomy, where: str) -> None:
    if excluded.members and group.lies_within(excluded, taxonomy):
        paths = listed([taxonomy.path(category) for category in group.indices], "or")
        message = f"Nobody could match: the audience needs {paths}, and none_of excludes all who like that."
        raise InvalidError("CONTRADICTORY_AUDIENCE", message, field=where)


def _condition(written: Bought, group: Group, where: str) -> PurchaseCondition:
    for name, value, least, most, meaning in (
        ("within_days", written.within_days, 1, limits.MAX_PURCHASE_DAYS, "Phones keep no older purchase."),
        ("times", written.times, 1, written.within_days, "It counts the window's days with a purchase."),
        ("spend_minor", written.spend_minor, 0, limits.MAX_MONEY_MINOR, "It is the least total spent."),
    ):
        if not least <= value <= most:
            message = f"{where}.{name} must be between {least} and {most:,}. {meaning}"
            raise InvalidError("BAD_PURCHASE_CONDITION", message, field=f"{where}.{name}")
    return PurchaseCondition(group, written.within_days, written.times, written.spend_minor)


def _check_not_implied(
    unwanted: PurchaseCondition, bought: Sequence[PurchaseCondition], taxonomy: Taxonomy, where: str
) -> None:
    for number, wanted in enumerate(bought):
        if (
            wanted.within_days <= unwanted.within_days
            and wanted.times >= unwanted.times
            and wanted.spend_minor >= unwanted.spend_minor
            and wanted.group.lies_within(unwanted.group, taxonomy)
        ):
            message = (
                f"Nobody could match: {where} excludes all who meet audience.bought[{number}]. For people who have "
                "stopped buying, give bought the longer window."
            )
            raise InvalidError("CONTRADICTORY_AUDIENCE", message, field=where)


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
