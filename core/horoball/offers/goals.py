"""What a person does to convert, and the rule that no goal is about anything sensitive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import is_listed
from horoball.schema.taxonomy import Taxonomy, fold

_EVENT_NAME = re.compile(rf"[a-z][a-z0-9_]{{0,{limits.MAX_EVENT_CHARACTERS - 1}}}")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Action:
    """A purchase, or a named event, that the app has recorded."""

    at: float
    event: str = ""
    """Empty for a purchase."""
    categories: tuple[str, ...] = ()
    amount_minor: int = 0


@dataclass(frozen=True)
class Goal:
    """A purchase in or below any of `categories`, or else the named `event`."""

    name: str
    categories: tuple[str, ...] = ()
    event: str = ""
    revenue_cap_minor: int = 0
    """The most that one person's purchases count for. With zero, revenue is not measured."""

    def check(self, field: str) -> None:
        if bool(self.categories) == bool(self.event):
            problem = "needs either categories or an event"
        elif len(self.categories) > limits.MAX_GROUP_CATEGORIES:
            problem = f"has {len(self.categories):,} categories; the limit is {limits.MAX_GROUP_CATEGORIES:,}"
        elif not 0 <= self.revenue_cap_minor <= limits.MAX_MONEY_MINOR:
            problem = f"needs a revenue cap between 0 and {limits.MAX_MONEY_MINOR:,}"
        elif self.event and self.revenue_cap_minor:
            problem = "is an event, which has no revenue to cap"
        else:
            if self.event:
                check_event_name(self.event, field=f"{field}.event")
            return
        raise InvalidError("BAD_GOAL", f"{field} {problem}.", field=field)

    def by_id(self, schema: Schema, field: str) -> "Goal":
        """Name its categories by id, or refuse it as unknown or sensitive."""
        taxonomy = schema.taxonomy
        if self.event and is_sensitive_event(self.event, schema):
            message = f"The event {self.event!r} names something sensitive, so it cannot be a goal."
            raise InvalidError("SENSITIVE_GOAL", message, field=f"{field}.event")
        ids = []
        for place, text in enumerate(self.categories):
            category = taxonomy.resolve(text, field=(where := f"{field}.categories[{place}]"))
            if taxonomy.sensitive[category]:
                message = f"{taxonomy.path(category)} is sensitive, so it cannot be a goal."
                raise InvalidError("SENSITIVE_GOAL", message, field=where)
            ids.append(taxonomy.ids[category])
        return replace(self, categories=tuple(ids))

    def spent_minor(self, actions: Sequence[Action], taxonomy: Taxonomy) -> int | None:
        """Return the total amount of the actions that meet it, or None if none does."""
        if self.event:
            return 0 if any(action.event == self.event for action in actions) else None
        wanted = {taxonomy.index[one] for one in self.categories if one in taxonomy.index}
        baskets = {one.categories for one in actions}
        met = {basket for basket in baskets if not wanted.isdisjoint(_counts_in(basket, taxonomy))}
        amounts = [one.amount_minor for one in actions if one.categories in met]
        return sum(amounts) if amounts else None


def check_event_name(name: str, *, field: str) -> None:
    if not _EVENT_NAME.fullmatch(name):
        message = (
            f"{field} must be a name such as store_visit: a small letter, then small letters, digits "
            f"and underscores, {limits.MAX_EVENT_CHARACTERS} at most."
        )
        raise InvalidError("BAD_EVENT", message, field=field)


def is_sensitive_event(name: str, schema: Schema) -> bool:
    """Whether the word list marks it, or a run of its words names only what is sensitive in this schema."""
    words = _words(name)
    runs = (words[start:end] for end in range(len(words) + 1) for start in range(end))
    return is_listed(name) or not _sensitive_names(schema.taxonomy, schema.attributes).isdisjoint(runs)


@lru_cache(maxsize=2)
def _sensitive_names(taxonomy: Taxonomy, attributes: tuple[Attribute, ...]) -> set[tuple[str, ...]]:
    sensitive, harmless = {_words(one.name) for one in attributes if one.sensitive}, set()
    for category_id, name, flagged in zip(taxonomy.ids, taxonomy.names, taxonomy.sensitive, strict=True):
        if flagged:
            sensitive |= {_words(name), _words(category_id)}
        else:
            harmless.add(_words(name))
    return sensitive - harmless


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(fold(text)))


def _counts_in(categories: tuple[str, ...], taxonomy: Taxonomy) -> list[int]:
    """Return a purchase's categories and those above. One sensitive or unknown category bars it, amount and all."""
    found: list[int] = []
    for one in categories:
        if (category := taxonomy.index.get(one)) is None or taxonomy.sensitive[category]:
            return []
        found += taxonomy.lineage[category].tolist()
    return found
