"""Which categories and attributes are sensitive: never targeted, suggested or learned from.

The phone flags every schema that it downloads with the `Flags` that its app ships, so a coordinator can add flags and
cannot take one away. The shipped flags are called pins. They name every sensitive id, so that no renaming or move in a
later schema frees one. A clearance ships with what the operator saw when giving it, and holds for nothing else.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, PATH_SEPARATOR, Taxonomy
from horoball.schema.word_list import ATTRIBUTE_WORDS, CATEGORY_WORDS
from horoball.text import fold

ATTRIBUTE_PREFIX = "attribute:"

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEPARATORS = (PATH_SEPARATOR, ".", "/")
"""What stands between the levels of a path, or of an id that is made from one."""


@dataclass(frozen=True)
class Flags:
    """An operator's corrections to what is sensitive: category ids, and attributes written as "attribute:NAME".

    A name that a schema lacks is ignored, so flags outlive a change of taxonomy. `clear` beats `add`.
    """

    add: frozenset[str] = frozenset()
    clear: frozenset[str] = frozenset()
    cleared_as: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """What each entry of `clear` stood for: the names in a category's path, or an attribute's values.

    An app.json of 0.2.0 or earlier has none. A clearance that lacks this is called bare.
    """

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> "Flags":
        """Read flags from the `sensitive` object of an app.json. Raises TypeError if it has another shape."""
        lists = {key: frozenset(_texts(names)) for key, names in stated.items() if key != "cleared_as"}
        cleared_as = {name: _texts(texts) for name, texts in stated.get("cleared_as", {}).items()}
        return cls(**lists, cleared_as=cleared_as)

    def to_json(self) -> dict[str, Any]:
        """Return the flags as the `sensitive` object of an app.json. 0.2.0 can read one that has no clearance."""
        stated: dict[str, Any] = {"add": sorted(self.add), "clear": sorted(self.clear)}
        if self.cleared_as:
            stated["cleared_as"] = {name: list(texts) for name, texts in sorted(self.cleared_as.items())}
        return stated

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 digest of the flags, by which a phone tells that its app has shipped others."""
        return hashlib.sha256(json.dumps(self.to_json()).encode()).digest()

    @cached_property
    def standing(self) -> frozenset[str]:
        """The names that are added and not cleared, with each attribute's name folded."""
        names = self.add - self.clear
        return names | {ATTRIBUTE_PREFIX + name for name in _attribute_names(names)}


def flag(schema: Schema, flags: Flags = Flags()) -> Schema:
    """Return the schema with its sensitive flags set: its own, the word list's and those added, less those cleared.

    A flag covers all below it. A cleared category is usable, and so is all below it that has no flag of its own. Its
    ancestors stay as they are. Flagging twice changes nothing. This trusts `flags.clear`: a phone uses `enforced`.
    """
    taxonomy = schema.taxonomy
    flagged = taxonomy.flagged | _listed_names(taxonomy.names)
    flagged[taxonomy.indices_of(flags.add)] = True
    sensitive = _covered(taxonomy, flagged, taxonomy.indices_of(flags.clear))
    parents = _lifted_parents(taxonomy.stated, sensitive)
    flagged = (flagged & sensitive) | _tops(sensitive, parents)
    if not (np.array_equal(flagged, taxonomy.flagged) and np.array_equal(parents, taxonomy.parents)):
        stated = taxonomy.stated.parents
        stated_parents = None if np.array_equal(parents, stated) else stated
        taxonomy = replace(taxonomy, flagged=flagged, parents=parents, stated_parents=stated_parents)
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
    """Return the flags for an app to ship with a flagged schema: every sensitive id, and what each clearance means.

    A clearance of something that the schema lacks keeps its earlier meaning, and is dropped if it had none.
    """
    absent = flags.add - flags.clear - schema.taxonomy.index.keys()
    meanings = {name: _meaning(schema, name) or flags.cleared_as.get(name, ()) for name in flags.clear}
    cleared_as = {name: meaning for name, meaning in meanings.items() if meaning}
    return Flags(sensitive_names(schema) | absent, frozenset(cleared_as), cleared_as)


def enforced(schema: Schema, pins: Flags) -> Schema:
    """Flag a schema as a phone does, with the flags that its app ships. A clearance that does not hold is a flag.

    Only the app's clearances free a category whose path runs through a sensitive one, however the coordinator lifts it.
    """
    held = frozenset(name for name in pins.clear if _holds(schema, name, pins))
    own = flag(schema, Flags(pins.add | pins.clear, held))
    taxonomy = own.taxonomy
    is_smuggled = (
        _covered(taxonomy.stated, taxonomy.sensitive, taxonomy.indices_of(held)) & ~taxonomy.sensitive
    )
    if is_smuggled.any():
        own = flag(own, Flags(frozenset(compress(taxonomy.ids, is_smuggled)), held))
    if held <= pins.cleared_as.keys():
        return own
    freed = _freed_ancestors(schema.taxonomy, own.taxonomy.sensitive, held, pins)
    return flag(own, Flags(freed, held))


def is_disguised(text: str, category: int, taxonomy: Taxonomy, pins: Flags) -> bool:
    """Return whether a person's word for something sensitive was matched to a category that passes for harmless.

    A clearance excuses only the words that were cleared: its category's id, name or path, at the start of the text.
    """
    if taxonomy.sensitive[category]:
        return False
    if text in pins.add and text not in pins.clear:
        return True
    is_path = fold(text) == taxonomy.folded_paths[category]
    is_sensitive_path = is_path and taxonomy.sensitive[taxonomy.stated.above(np.array([category]))].any()
    if not (is_sensitive_path or is_listed(text)):
        return False
    for ancestor in taxonomy.above(np.array([category])):
        ancestor_id = taxonomy.ids[ancestor]
        if ancestor_id in pins.clear:
            path = PATH_SEPARATOR.join(pins.cleared_as.get(ancestor_id, ()))
            if any(_excuses(cleared, text) for cleared in (ancestor_id, taxonomy.names[ancestor], path)):
                return False
    return True


def revise_schema(old: Schema, pins: Flags, new: Schema, corrections: Flags) -> tuple[Schema, Flags]:
    """Carry the sensitive flags of an old schema over to a new one, and return it with the flags for apps to ship.

    What was sensitive stays so until `corrections` clear it. A clearance lapses if what it named has been flagged
    since, or has another name or a new value. Ancestors that a bare clearance may have freed are flagged again.
    """
    unchanged = {name for name in pins.cleared_as if _holds(old, name, pins)}
    bare = pins.clear - pins.cleared_as.keys()  # They take the meaning that they have in the old schema.
    standing = pins_for(old, replace(pins, clear=(bare | unchanged) - sensitive_names(old)))
    ancestors = _freed_ancestors(old.taxonomy, flag(old, pins).taxonomy.sensitive, pins.clear, pins)
    held = {name for name in standing.clear - corrections.add if _holds(new, name, standing)}
    clear = corrections.clear | held
    taxonomy = new.taxonomy
    freed = set(compress(taxonomy.ids, taxonomy.below(taxonomy.indices_of(corrections.clear))))
    inherited = (pins.add | pins.clear) - clear - freed
    schema = flag(new, Flags(flagged_names(old) | ancestors | corrections.add, clear))
    # Only what has left its sensitive branch gets a flag of its own, so a branch can still be cleared whole.
    schema = flag(schema, Flags(inherited - sensitive_names(schema), clear))
    return schema, pins_for(schema, Flags(inherited, clear, standing.cleared_as))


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


def _texts(stated: object) -> tuple[str, ...]:
    if not isinstance(stated, list) or not all(isinstance(text, str) for text in stated):
        raise TypeError("`sensitive` must hold lists of texts")
    return tuple(stated)


def _meaning(schema: Schema, name: str) -> tuple[str, ...]:
    """Return the names in a category's path, or an attribute's values, or nothing if the schema lacks the name."""
    if name in schema.taxonomy.index:
        return schema.taxonomy.path_names(schema.taxonomy.index[name])
    wanted = _attribute_names([name])
    return next((known.values for known in schema.attributes if fold(known.name) in wanted), ())


def _holds(schema: Schema, name: str, pins: Flags) -> bool:
    """Return whether a clearance still names what the operator cleared. One that names nothing in the schema does.

    A bare clearance vouches for no name that its id does not spell, so the word list still judges any other.
    """
    cleared_as = pins.cleared_as.get(name)
    taxonomy = schema.taxonomy
    if name.startswith(ATTRIBUTE_PREFIX):
        if name in taxonomy.index:  # A category must not pass for the attribute that was cleared.
            return False
        values = _meaning(schema, name)
        if cleared_as:
            return set(map(fold, values)) <= set(map(fold, cleared_as))
        return not any(map(is_listed, values))
    if name not in taxonomy.index:
        return True
    own_name = fold(taxonomy.names[taxonomy.index[name]])
    if cleared_as:
        return own_name == fold(cleared_as[-1])
    if PATH_SEPARATOR in name:
        return own_name == fold(name.rpartition(PATH_SEPARATOR)[2])
    spelt = {fold(name.rpartition(separator)[2]) for separator in _SEPARATORS}
    return own_name in spelt or not is_listed(own_name)


def _excuses(cleared: str, text: str) -> bool:
    """Return whether a text is a cleared one, alone or followed by lower levels that the word list does not flag."""
    cleared = fold(cleared)
    text = fold(text)
    if not cleared or not text.startswith(cleared):
        return False
    rest = text.removeprefix(cleared)
    return not rest or (rest.startswith(_SEPARATORS) and not is_listed(rest))


def _freed_ancestors(
    taxonomy: Taxonomy, sensitive: Bools, held: frozenset[str], pins: Flags
) -> frozenset[str]:
    """Return the ids of the ancestors that may have lost their flags to bare clearances.

    Up to 0.2.0, a clearance moved each flag above it down to the other branches. So these are the ancestors in which
    nothing is usable but what was cleared.
    """
    is_ancestor = np.zeros(len(taxonomy), bool)
    is_ancestor[taxonomy.above(taxonomy.indices_of(held - pins.cleared_as.keys()))] = True
    is_cleared = np.zeros(len(taxonomy), bool)
    is_cleared[taxonomy.indices_of(held)] = True
    is_ordinary = ~(sensitive | is_cleared | is_ancestor)
    for _ in range(taxonomy.lineage.shape[1]):  # Each pass reaches one level higher.
        has_ordinary_child = np.isin(np.arange(len(taxonomy)), taxonomy.parents[is_ordinary])
        is_ordinary |= has_ordinary_child & ~(sensitive | is_cleared)
    return frozenset(compress(taxonomy.ids, is_ancestor & ~(is_ordinary | is_cleared | sensitive)))


def _covered(taxonomy: Taxonomy, flagged: Bools, cleared: Ints) -> Bools:
    """Return a mask of the categories whose nearest mark, at or above them, is a flag and not a clearance."""
    marks = np.append(flagged, False).astype(np.int8)  # The spare last entry is what NO_PARENT reads.
    marks[cleared] = -1
    lineage = marks[taxonomy.lineage]
    return np.asarray(lineage[np.arange(len(taxonomy)), (lineage != 0).argmax(axis=1)] == 1)


def _lifted_parents(stated: Taxonomy, sensitive: Bools) -> Ints:
    """Return each category's parent, with every usable category under its nearest usable ancestor or at the top."""
    ancestors = np.column_stack([stated.lineage[:, 1:], np.full(len(stated), NO_PARENT)])
    is_open = np.append(~sensitive, True)[ancestors]
    nearest = ancestors[np.arange(len(stated)), is_open.argmax(axis=1)]
    return np.where(sensitive, stated.parents, nearest)


def _tops(marked: Bools, parents: Ints) -> Bools:
    """Return a mask of the marked categories that have no marked parent."""
    return np.asarray(marked & ~np.append(marked, False)[parents])


def _changed(schema: Schema, taxonomy: Taxonomy, attributes: tuple[Attribute, ...]) -> Schema:
    if taxonomy is schema.taxonomy and attributes == schema.attributes:
        return schema  # The same object keeps its cached properties.
    return Schema(taxonomy, attributes)
