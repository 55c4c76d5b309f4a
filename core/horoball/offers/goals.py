"""An experiment's goals: what a person does to convert, and the rule that no goal is about anything sensitive."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import is_listed
from horoball.schema.taxonomy import Taxonomy
from horoball.text import fold, split_words

_EVENT_NAME = re.compile(rf"[a-z][a-z0-9_]{{0,{limits.MAX_EVENT_CHARACTERS - 1}}}")


@dataclass(frozen=True)
class Action:
    """A purchase, or a named event, that the app has recorded."""

    at: float
    event: str = ""
    """The name of the event that was recorded. It is empty for a purchase."""
    categories: tuple[str, ...] = ()
    amount_minor: int = 0


@dataclass(frozen=True)
class Goal:
    """What counts as a conversion in an experiment: a purchase in or below some categories, or a named event."""

    name: str
    categories: tuple[str, ...] = ()
    event: str = ""
    revenue_cap_minor: int = 0
    """The most revenue that one person's purchases count for, in minor units. With zero, none is measured."""

    def check(self, field: str) -> None:
        """Raise InvalidError, naming `field`, if the goal is malformed or beyond the limits."""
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
        """Return the goal with its categories named by id, or refuse it as unknown or sensitive."""
        taxonomy = schema.taxonomy
        if self.event and is_sensitive_event(self.event, schema):
            message = f"The event {self.event!r} names something sensitive, so it cannot be a goal."
            raise InvalidError("SENSITIVE_GOAL", message, field=f"{field}.event")
        ids = []
        for place, text in enumerate(self.categories):
            where = f"{field}.categories[{place}]"
            category = taxonomy.resolve(text, field=where)
            if taxonomy.sensitive[category]:
                message = f"{taxonomy.path(category)} is sensitive, so it cannot be a goal."
                raise InvalidError("SENSITIVE_GOAL", message, field=where)
            ids.append(taxonomy.ids[category])
        return replace(self, categories=tuple(ids))


def check_event_name(name: str, *, field: str) -> None:
    """Raise InvalidError unless an event's name is small letters, digits and underscores, as in store_visit."""
    if not _EVENT_NAME.fullmatch(name):
        message = (
            f"{field} must be a name such as store_visit: a small letter, then small letters, digits "
            f"and underscores, {limits.MAX_EVENT_CHARACTERS} at most."
        )
        raise InvalidError("BAD_EVENT", message, field=field)


def is_sensitive_event(name: str, schema: Schema) -> bool:
    """Return whether an event's name is about something sensitive, so that it cannot be a goal.

    It is if the word list marks it, or if a run of its words names only what is sensitive in this schema.
    """
    words = split_words(fold(name))
    runs = (words[start:end] for end in range(len(words) + 1) for start in range(end))
    return is_listed(name) or not _sensitive_names(schema.taxonomy, schema.attributes).isdisjoint(runs)


@lru_cache(maxsize=2)
def _sensitive_names(taxonomy: Taxonomy, attributes: tuple[Attribute, ...]) -> set[tuple[str, ...]]:
    sensitive = {split_words(fold(attribute.name)) for attribute in attributes if attribute.sensitive}
    harmless = set()
    for category_id, name, flagged in zip(taxonomy.ids, taxonomy.names, taxonomy.sensitive, strict=True):
        if flagged:
            sensitive |= {split_words(fold(name)), split_words(fold(category_id))}
        else:
            harmless.add(split_words(fold(name)))
    return sensitive - harmless
