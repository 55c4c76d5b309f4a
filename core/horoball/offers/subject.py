"""What a campaign is about, which a phone keeps so that it can tell later whether any of it has become sensitive."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from horoball.offers.audience import Audience
from horoball.offers.goals import Goal, is_sensitive_event
from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags
from horoball.text import fold


@dataclass(frozen=True)
class Subject:
    """The category ids, attributes and named events that a campaign's audience and goals are written in."""

    categories: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    events: frozenset[str] = frozenset()

    @classmethod
    def of(cls, audience: Audience, goals: Sequence[Goal]) -> "Subject":
        """Return the subject of a campaign whose audience and goals name their categories by id."""
        return cls(
            frozenset(chain(audience.categories, *(goal.categories for goal in goals))),
            frozenset(map(fold, audience.attributes)),
            frozenset(goal.event for goal in goals if goal.event),
        )

    def __or__(self, other: "Subject") -> "Subject":
        return Subject(
            self.categories | other.categories, self.attributes | other.attributes, self.events | other.events
        )

    def is_sensitive(self, schema: Schema, pins: Flags) -> bool:
        """Return whether any part of the subject is sensitive in a schema or, if the schema lacks it, in the pins."""
        taxonomy = schema.taxonomy
        attributes = self.attributes - {fold(attribute.name) for attribute in schema.attributes}
        absent = [id_ for id_ in self.categories if id_ not in taxonomy.index]
        absent += [ATTRIBUTE_PREFIX + name for name in attributes]
        return (
            not pins.standing.isdisjoint(absent)
            or bool(taxonomy.sensitive[taxonomy.indices_of(self.categories)].any())
            or any(
                attribute.sensitive and fold(attribute.name) in self.attributes
                for attribute in schema.attributes
            )
            or any(is_sensitive_event(name, schema) for name in self.events)
        )
