"""What differs between two versions of a schema, and what that does to audiences and to what has been learned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.errors import RefusedError
from horoball.offers.audience import Audience, Group, ResolvedAudience
from horoball.offers.catalog import Listing
from horoball.schema import UNKNOWN, Schema
from horoball.schema.people import Pairs, People
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.facts import Facts
from horoball.text import fold, listed
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.histories.history_model import HISTORY_MODEL, HistoryModel
from horoball_server.learning.item_model.carry_over import carry_over
from horoball_server.learning.relations.tables import groups
from horoball_server.learning.segments.checked import SEGMENTS, CheckedSegments
from horoball_server.learning.step import Knowledge


@dataclass(frozen=True, eq=False)
class SchemaChange:
    """The step from one schema to another. Categories are told apart by id alone, since ids are what phones store."""

    old: Schema
    new: Schema

    @cached_property
    def kept(self) -> frozenset[str]:
        """The ids of the categories that are in both schemas."""
        return frozenset(self.old.taxonomy.ids) & frozenset(self.new.taxonomy.ids)

    @cached_property
    def renamed(self) -> frozenset[str]:
        """The ids of the categories that have another name in the new schema."""
        return frozenset(id_ for id_ in self.kept if _name(self.old, id_) != _name(self.new, id_))

    @property
    def only_narrows(self) -> bool:
        """True if the new schema has the same tree and attributes as the old, and clears no sensitive flag."""
        old, new = self.old, self.new
        return (
            old.taxonomy.ids == new.taxonomy.ids
            and np.array_equal(old.taxonomy.parents, new.taxonomy.parents)
            and bool((old.taxonomy.sensitive <= new.taxonomy.sensitive).all())
            and len(old.attributes) == len(new.attributes)
            and all(
                (before.name, before.values) == (after.name, after.values)
                and before.sensitive <= after.sensitive
                for before, after in zip(old.attributes, new.attributes, strict=True)
            )
        )

    def check_same_taxonomy(self) -> None:
        """Refuse a new schema that gives other names to most of the old ids, as an unrelated taxonomy would."""
        if 2 * len(self.renamed) > len(self.kept):
            message = (
                f"{len(self.renamed):,} of the {len(self.kept):,} kept ids have other names, so this looks "
                "like another taxonomy, under which people's stored interests would change their meaning. "
                "If it is a translation, allow renaming."
            )
            raise RefusedError("IDS_REUSED", message, field="schema")

    def check_audience(self, listing: Listing) -> None:
        """Refuse a listing that the new schema would let reach someone whom it did not reach before.

        A new category below a wanted one does not count: it is part of what the marketer asked for.
        """
        old, new = listing.audience_in(self.old), listing.audience_in(self.new)
        gained: set[str] = set()
        for before, after in zip(old.wanted, new.wanted, strict=True):
            gained |= _covered(new, after.indices) - _covered(old, before.indices)
        freed = _covered(old, old.excluded.indices) - _covered(new, new.excluded.indices)
        for was, now in zip(old.not_bought, new.not_bought, strict=True):
            freed |= _covered(old, was.group.indices) - _covered(new, now.group.indices)
        named = set(listing.audience.categories)
        for categories, taxonomy, problem in (
            (named & self.renamed, self.old.taxonomy, "gives another name to"),
            (gained & self.kept, self.new.taxonomy, "would widen the audience with"),
            (freed, self.old.taxonomy, "would no longer exclude"),
        ):
            if categories:
                message = f"The new taxonomy {problem} {_paths(taxonomy, categories)}."
                raise RefusedError("AUDIENCE_CHANGED", message, field="audience")

    def lost_categories(self, audience: Audience) -> list[str]:
        """Return the ids of the categories that new flags take from an audience, at or below those that it wants.

        Of a branch that is lost, only its top is named.
        """
        if not self._newly_sensitive.any():
            return []
        taxonomy = self.old.taxonomy
        bought = (condition.any_of for condition in audience.bought)
        wanted = taxonomy.indices_of(chain(*audience.all_of, *bought, audience.likely_to_buy or ()))
        lost = np.flatnonzero(taxonomy.below(wanted) & self._newly_sensitive)
        return [taxonomy.ids[category] for category in Group.of(lost.tolist(), taxonomy).indices]

    @cached_property
    def _newly_sensitive(self) -> Bools:
        """A mask of the old taxonomy's categories that are sensitive only in the new one."""
        old = self.old.taxonomy
        new = self.new.taxonomy
        is_sensitive = np.zeros(len(old), bool)
        is_sensitive[old.indices_of(compress(new.ids, new.sensitive))] = True
        return is_sensitive & ~old.sensitive


def sensitive_paths(taxonomy: Taxonomy, ids: Iterable[str]) -> list[str]:
    """Return the paths of those of these categories that are sensitive in a taxonomy."""
    return [taxonomy.path(category) for category in taxonomy.indices_of(ids) if taxonomy.sensitive[category]]


def in_schema(knowledge: Knowledge, schema: Schema) -> Knowledge:
    """Return what has been learned, in a schema, which is the same object if it already has that schema.

    Synthetic people survive only a change that narrows the schema.
    """
    if _contents(knowledge.schema) == _contents(schema):
        return knowledge
    carried = carry_over(knowledge, schema)
    if checked := CheckedSegments.from_knowledge(knowledge):
        segments = checked.carried_over(knowledge.schema.taxonomy, schema.taxonomy)
        carried = carried.updated(**{SEGMENTS: segments.to_arrays()})
    if histories := HistoryModel.from_knowledge(knowledge):
        histories = histories.carried_over(knowledge.schema.taxonomy, schema.taxonomy)
        carried = carried.updated(**{HISTORY_MODEL: histories.to_arrays()})
    synthetic = Synthetic.from_knowledge(knowledge)
    if synthetic is None or not SchemaChange(knowledge.schema, schema).only_narrows:
        return carried
    is_sensitive_pair = np.logical_or(*schema.taxonomy.sensitive[synthetic.evidence.pairs.T])
    people = _without_sensitive(synthetic.people, schema)
    facts = Facts(knowledge.schema)
    lost = facts.shares(synthetic.people) - facts.shares(people)
    narrowed = replace(
        synthetic,
        people=people,
        measured=(synthetic.measured - lost) * ~Facts(schema).sensitive,
        evidence=synthetic.evidence.only(~is_sensitive_pair),
        tables=tuple(table for table in synthetic.tables if table.attributes in groups(schema)),
    )
    return carried.updated(**{SYNTHETIC_PEOPLE: narrowed.to_arrays()})


def _contents(schema: Schema) -> tuple[object, ...]:
    taxonomy = schema.taxonomy
    return (
        taxonomy.ids,
        taxonomy.names,
        taxonomy.parents.tolist(),
        taxonomy.flagged.tolist(),
        schema.attributes,
    )


def _without_sensitive(people: People, schema: Schema) -> People:
    def usable(pairs: Pairs) -> Pairs:
        kept = ~schema.taxonomy.sensitive[pairs.items]
        return Pairs(pairs.owners[kept], pairs.items[kept])

    hidden = np.array([attribute.sensitive for attribute in schema.attributes], bool)
    attributes = np.where(hidden, UNKNOWN, people.attributes)
    purchases = people.purchases.only(~schema.taxonomy.sensitive[people.purchases.categories])
    return People(usable(people.likes), usable(people.dislikes), attributes, purchases)


def _name(schema: Schema, category_id: str) -> str:
    return fold(schema.taxonomy.names[schema.taxonomy.index[category_id]])


def _covered(audience: ResolvedAudience, categories: Ints) -> set[str]:
    """Return the ids of the categories whose likes or purchases put a person in any of these categories."""
    taxonomy = audience.schema.taxonomy
    return set(compress(taxonomy.ids, taxonomy.below(categories) & ~taxonomy.sensitive))


def _paths(taxonomy: Taxonomy, ids: set[str]) -> str:
    return listed(sorted(f'"{taxonomy.path(taxonomy.index[id_])}"' for id_ in ids), "and")
