"""Which categories and attributes are sensitive: never targeted, suggested or learned from.

The phone flags every schema that it downloads with the `Flags` that its app ships, so a coordinator can add flags and
cannot take one away. The shipped flags are called pins. They name every sensitive id, so that no renaming or move in a
later schema frees one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.schema.word_list import ATTRIBUTE_WORDS, CATEGORY_WORDS
from horoball.text import fold

ATTRIBUTE_PREFIX = "attribute:"

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Flags:
    """An operator's corrections to what is sensitive: category ids, and attributes written as "attribute:NAME".

    A name that a schema lacks is ignored, so flags outlive a change of taxonomy. `clear` beats `add`.
    """

    add: frozenset[str] = frozenset()
    clear: frozenset[str] = frozenset()


def flag(schema: Schema, flags: Flags = Flags()) -> Schema:
    """Return the schema with its sensitive flags set: its own, the word list's and those added, less those cleared.

    A flag covers all below it. A cleared category is usable, and so is all below it that has no flag of
    its own. Since nothing usable can lie under a flag, one on an ancestor moves down to the ancestor's
    other branches: they stay sensitive, and the ancestor itself becomes usable. Flagging twice changes nothing.
    """
    taxonomy = schema.taxonomy
    flagged = taxonomy.flagged | _listed_names(taxonomy.names)
    flagged[taxonomy.indices_of(flags.add)] = True
    cleared = taxonomy.indices_of(flags.clear)
    if len(cleared):
        flagged = _clear(taxonomy, flagged, cleared)
    if not np.array_equal(flagged, taxonomy.flagged):
        taxonomy = replace(taxonomy, flagged=flagged)
    attributes = tuple(replace(old, sensitive=_is_sensitive(old, flags)) for old in schema.attributes)
    return _changed(schema, taxonomy, attributes)


def flagged_names(schema: Schema) -> frozenset[str]:
    """Return the category ids and the attributes that are flagged themselves, in the notation of `Flags`."""
    categories = compress(schema.taxonomy.ids, schema.taxonomy.flagged)
    attributes = (ATTRIBUTE_PREFIX + attribute.name for attribute in schema.attributes if attribute.sensitive)
    return frozenset((*categories, *attributes))


def sensitive_names(schema: Schema) -> frozenset[str]:
    """Return every sensitive category's id and attribute's name, in the notation of `Flags`."""
    return flagged_names(schema) | frozenset(compress(schema.taxonomy.ids, schema.taxonomy.sensitive))


def with_flags(schema: Schema, names: Iterable[str]) -> Schema:
    """Return a schema in which the named categories and attributes are sensitive too. The word list is not run.

    Unknown names are ignored, and the same object is returned if nothing changes. It undoes `sensitive_names`.
    """
    names = frozenset(names)
    taxonomy = schema.taxonomy
    sensitive = taxonomy.sensitive | taxonomy.below(taxonomy.indices_of(names))
    if not np.array_equal(sensitive, taxonomy.sensitive):
        taxonomy = replace(taxonomy, flagged=taxonomy.flagged | _tops(sensitive, taxonomy.parents))
    named = _attribute_names(names)
    attributes = (
        replace(old, sensitive=old.sensitive or fold(old.name) in named) for old in schema.attributes
    )
    return _changed(schema, taxonomy, tuple(attributes))


def is_listed(text: str) -> bool:
    """Return whether the list of sensitive words would flag a category of this name."""
    return CATEGORY_WORDS.mark([text])[0]


def attribute_label(attribute: Attribute) -> str:
    """Return an attribute's name with spaces between its words."""
    return _CAMEL_HUMP.sub(" ", attribute.name).replace("_", " ")


def resolve_flag(schema: Schema, text: str) -> str:
    """Turn a category's id, path or name, or an attribute's name, into the notation of `Flags`."""
    taxonomy = schema.taxonomy
    text = text.strip()
    if text.casefold().startswith(ATTRIBUTE_PREFIX):
        index = schema.resolve_attribute(text[len(ATTRIBUTE_PREFIX) :], field="flag")
        return ATTRIBUTE_PREFIX + schema.attributes[index].name
    attribute = next((known.name for known in schema.attributes if fold(known.name) == fold(text)), None)
    if attribute is None or text in taxonomy.index:
        return taxonomy.ids[taxonomy.resolve(text, field="flag")]
    if found := taxonomy.find(text):
        message = (
            f"{text!r} names a category and an attribute. "
            f"Write the id {taxonomy.ids[found[0]]} or {ATTRIBUTE_PREFIX}{attribute}."
        )
        raise InvalidError("AMBIGUOUS_FLAG", message, field="flag")
    return ATTRIBUTE_PREFIX + attribute


def pins_for(schema: Schema, flags: Flags) -> Flags:
    """Return the flags for an app to ship. They name every sensitive id, so no renaming or move frees one."""
    absent = flags.add - schema.taxonomy.index.keys()
    return Flags(add=flagged_names(schema) | _sensitive_ids(schema) | absent, clear=flags.clear)


def enforced(schema: Schema, pins: Flags) -> Schema:
    """Flag a schema as a phone does, with the flags that its app ships.

    A pinned id stays sensitive even if a cleared category was moved under it.
    """
    schema = flag(schema, pins)
    taxonomy = schema.taxonomy
    pins_here = taxonomy.indices_of(pins.add - pins.clear)
    if taxonomy.sensitive[pins_here].all():
        return schema
    flagged = taxonomy.flagged | np.isin(np.arange(len(taxonomy)), pins_here)
    return replace(schema, taxonomy=replace(taxonomy, flagged=flagged))


def is_disguised(text: str, category: int, taxonomy: Taxonomy, pins: Flags) -> bool:
    """Return whether a person's word for something sensitive was matched to a category that passes for harmless."""
    if taxonomy.sensitive[category] or not (text in pins.add or is_listed(text)):
        return False
    return pins.clear.isdisjoint(taxonomy.ids[ancestor] for ancestor in taxonomy.above(np.array([category])))


def revise_schema(old: Schema, pins: Flags, new: Schema, corrections: Flags) -> tuple[Schema, Flags]:
    """Carry the sensitive flags of an old schema over to a new one, and return it with the flags for apps to ship.

    What was sensitive stays so until `corrections` clear it.
    """
    taxonomy = new.taxonomy
    cleared = taxonomy.indices_of(corrections.clear)
    inherited = pins.add - corrections.clear - set(compress(taxonomy.ids, taxonomy.below(cleared)))
    clear = (pins.clear - corrections.add) | corrections.clear
    schema = flag(new, Flags(flagged_names(old) | corrections.add, clear))
    # Only what has left its sensitive branch gets a flag of its own, so a branch can still be cleared whole.
    schema = flag(schema, Flags(inherited - _sensitive_ids(schema), clear))
    return schema, pins_for(schema, Flags(inherited, clear))


@lru_cache(maxsize=2)  # A phone sees the same names at every sync.
def _listed_names(names: tuple[str, ...]) -> Bools:
    return np.array(CATEGORY_WORDS.mark(names))


def _is_sensitive(attribute: Attribute, flags: Flags) -> bool:
    name = fold(attribute.name)  # A phone matches the attributes that it holds by their folded names too.
    if name in _attribute_names(flags.clear):
        return False
    listed = ATTRIBUTE_WORDS.mark([attribute_label(attribute)]) + CATEGORY_WORDS.mark(attribute.values)
    return attribute.sensitive or name in _attribute_names(flags.add) or any(listed)


def _attribute_names(names: Iterable[str]) -> set[str]:
    return {fold(name.removeprefix(ATTRIBUTE_PREFIX)) for name in names if name.startswith(ATTRIBUTE_PREFIX)}


def _clear(taxonomy: Taxonomy, flagged: Bools, cleared: Ints) -> Bools:
    """Return the flags after some categories are cleared, with each flag above them moved to its other branches."""
    # Each category follows the nearest mark at or above it: flagged (1) or cleared (-1).
    # The spare last entries are what NO_PARENT reads.
    stated = np.append(flagged, False).astype(np.int8)
    stated[cleared] = -1
    lineage = stated[taxonomy.lineage]
    covered = lineage[np.arange(len(taxonomy)), (lineage != 0).argmax(axis=1)] == 1
    opened = np.zeros(len(taxonomy) + 1, bool)
    opened[taxonomy.above(cleared)] = True
    return np.asarray((flagged | (covered & opened[taxonomy.parents])) & ~opened[:-1])


def _tops(marked: Bools, parents: Ints) -> Bools:
    """Return a mask of the marked categories that have no marked parent."""
    return np.asarray(marked & ~np.append(marked, False)[parents])


def _changed(schema: Schema, taxonomy: Taxonomy, attributes: tuple[Attribute, ...]) -> Schema:
    if taxonomy is schema.taxonomy and attributes == schema.attributes:
        return schema  # The same object keeps its cached properties.
    return Schema(taxonomy, attributes)


def _sensitive_ids(schema: Schema) -> frozenset[str]:
    return frozenset(compress(schema.taxonomy.ids, schema.taxonomy.sensitive))
