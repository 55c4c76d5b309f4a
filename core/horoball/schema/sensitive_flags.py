"""Which categories and attributes are sensitive: never targeted, suggested or learned from.

The phone applies `flag` to every schema that it downloads, with the `Flags` that its app ships. So a
coordinator can add flags, and cannot take one away.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import Taxonomy, fold
from horoball.schema.word_list import ATTRIBUTE_WORDS, CATEGORY_WORDS

ATTRIBUTE_PREFIX = "attribute:"

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Flags:
    """The operator's corrections: category ids, and attributes written as "attribute:NAME".

    A name that a schema lacks is ignored, so flags outlive a change of taxonomy. `clear` beats `add`.
    """

    add: frozenset[str] = frozenset()
    clear: frozenset[str] = frozenset()


def flag(schema: Schema, flags: Flags = Flags()) -> Schema:
    """Return the schema flagged with (its own flags + the word list + add) - clear. Idempotent.

    A flag covers all below it. A cleared category is usable, and so is all below it that has no flag of
    its own. Since nothing usable can lie under a flag, one on an ancestor moves down to the ancestor's
    other branches: they stay sensitive, and the ancestor itself becomes usable.
    """
    taxonomy = schema.taxonomy
    flagged = taxonomy.flagged | _listed_names(taxonomy.names)
    flagged[_categories(taxonomy, flags.add)] = True
    if len(cleared := _categories(taxonomy, flags.clear)):
        flagged = _clear(taxonomy, flagged, cleared)
    if not np.array_equal(flagged, taxonomy.flagged):
        taxonomy = replace(taxonomy, flagged=flagged)
    attributes = tuple(replace(one, sensitive=_is_sensitive(one, flags)) for one in schema.attributes)
    if taxonomy is schema.taxonomy and attributes == schema.attributes:
        return schema  # With all that it has cached.
    return Schema(taxonomy, attributes)


def flagged_names(schema: Schema) -> frozenset[str]:
    """Return what is flagged in itself, as `Flags` writes it. Pinned as `add`, it survives a renaming."""
    categories = (schema.taxonomy.ids[one] for one in np.flatnonzero(schema.taxonomy.flagged))
    attributes = (ATTRIBUTE_PREFIX + one.name for one in schema.attributes if one.sensitive)
    return frozenset((*categories, *attributes))


def is_listed(text: str) -> bool:
    """Whether the word list would flag a category of this name."""
    return CATEGORY_WORDS.mark([text])[0]


def attribute_label(attribute: Attribute) -> str:
    """Return an attribute's name with spaces between its words."""
    return _CAMEL_HUMP.sub(" ", attribute.name).replace("_", " ")


def resolve_flag(schema: Schema, text: str) -> str:
    """Turn a category's id, path or name, or an attribute's name, into the notation of `Flags`."""
    taxonomy, text = schema.taxonomy, text.strip()
    if text.casefold().startswith(ATTRIBUTE_PREFIX):
        index = schema.resolve_attribute(text[len(ATTRIBUTE_PREFIX) :], field="flag")
        return ATTRIBUTE_PREFIX + schema.attributes[index].name
    attribute = next((one.name for one in schema.attributes if fold(one.name) == fold(text)), None)
    if attribute is None or text in taxonomy.index:
        return taxonomy.ids[taxonomy.resolve(text, field="flag")]
    if found := taxonomy.find(text):
        message = (
            f"{text!r} names a category and an attribute. "
            f"Write the id {taxonomy.ids[found[0]]} or {ATTRIBUTE_PREFIX}{attribute}."
        )
        raise InvalidError("AMBIGUOUS_FLAG", message, field="flag")
    return ATTRIBUTE_PREFIX + attribute


@lru_cache(maxsize=2)  # A phone sees the same names at every sync.
def _listed_names(names: tuple[str, ...]) -> Bools:
    return np.array(CATEGORY_WORDS.mark(names))


def _is_sensitive(attribute: Attribute, flags: Flags) -> bool:
    name = fold(attribute.name)  # As a phone matches the attributes that it holds.
    if name in _attribute_names(flags.clear):
        return False
    listed = ATTRIBUTE_WORDS.mark([attribute_label(attribute)]) + CATEGORY_WORDS.mark(attribute.values)
    return attribute.sensitive or name in _attribute_names(flags.add) or any(listed)


def _attribute_names(names: Iterable[str]) -> set[str]:
    return {fold(one.removeprefix(ATTRIBUTE_PREFIX)) for one in names if one.startswith(ATTRIBUTE_PREFIX)}


def _categories(taxonomy: Taxonomy, names: Iterable[str]) -> Ints:
    return np.array([taxonomy.index[name] for name in names if name in taxonomy.index], np.int64)


def _clear(taxonomy: Taxonomy, flagged: Bools, cleared: Ints) -> Bools:
    # Each category follows the nearest word on it: flagged (1) or cleared (-1). The spare last entries
    # are what NO_PARENT reads.
    stated = np.append(flagged, False).astype(np.int8)
    stated[cleared] = -1
    lineage = stated[taxonomy.lineage]
    covered = lineage[np.arange(len(taxonomy)), (lineage != 0).argmax(axis=1)] == 1
    opened = np.zeros(len(taxonomy) + 1, bool)
    opened[taxonomy.above(cleared)] = True
    return np.asarray((flagged | (covered & opened[taxonomy.parents])) & ~opened[:-1])
