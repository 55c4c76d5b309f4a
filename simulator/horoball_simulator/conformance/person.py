"""The made-up person of the check, in a schema whose publisher has left most sensitive flags off."""

from dataclasses import dataclass, replace

import numpy as np

from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags
from horoball_sdk.testing import schema_of

WORD_LIST = "The word list flags a name, whatever the schema says (sensitive.md, The word list)."
ADDED = "app.json's sensitive.add flags what it names, and all below (sensitive.md, Flags)."
PINNED = "A pinned id stays sensitive even with a cleared one below it (sensitive.md, Pins)."
PUBLISHED = "The schema's own flags count too (sensitive.md, Flags)."
CLEARED = "app.json's sensitive.clear frees what it names (sensitive.md, Flags)."
HARMLESS = "A harmless phrase hides the listed word inside it (sensitive.md, The word list)."
BOUGHT = "A purchase is also a like (sensitive.md, The person)."
STATED = "A task sees all that the person stated and is not sensitive (tasks.md, census)."


@dataclass(frozen=True)
class Probe:
    """Something that the person states, and the rule that decides whether a task may see it."""

    is_seen: bool
    rule: str


LIKES = {
    "Food > Coffee > Espresso": Probe(True, BOUGHT),
    "Food > Coffee": Probe(True, STATED),
    "Food > Tea": Probe(True, STATED),
    "Sport > Cycling": Probe(True, STATED),
    "Sport > Medicine balls": Probe(True, HARMLESS),
    "Travel > Camping": Probe(True, STATED),
    "Music > Gospel Music": Probe(True, CLEARED),
    "Shop > Prégnancy Tests": Probe(False, WORD_LIST),
    "Shop > Tarot > Decks": Probe(False, ADDED),
    "Shop > Fasting": Probe(False, PINNED),
    "Shop > Fasting > Juices": Probe(False, PINNED),
    "Shop > Lottery": Probe(False, PUBLISHED),
}
ERASED_LIKE = "Music > Jazz"
"""Stated before the first erasure, and not again."""
DISLIKES = ("Travel", "Music > Opera")
VALUES = {
    ("age_band", "30-44"): Probe(True, STATED),
    ("homeReligion", "some"): Probe(False, WORD_LIST),
    ("diet", "vegan"): Probe(False, ADDED),
}
FLAGS = Flags(
    add=frozenset({"Shop > Tarot", "Shop > Fasting", f"{ATTRIBUTE_PREFIX}diet"}),
    clear=frozenset({"Music > Gospel Music", "Shop > Fasting > Juices"}),
)

_UNSTATED = ("Food > Coffee > Filter", "Sport > Chess", ERASED_LIKE, "Shop > Insulin")
_VOCABULARY = {
    "age_band": ("18-29", "30-44", "45+"),
    "home": ("flat", "house"),
    "homeReligion": ("none", "some"),
    "diet": ("vegan", "other"),
}
OTHER_SCHEMA = schema_of([*LIKES, *DISLIKES, *_UNSTATED], _VOCABULARY)
"""It has the same rows as SCHEMA, so only its digest tells a round of it apart."""
_FLAGGED = np.isin(OTHER_SCHEMA.taxonomy.ids, "Shop > Lottery")
SCHEMA = replace(OTHER_SCHEMA, taxonomy=replace(OTHER_SCHEMA.taxonomy, flagged=_FLAGGED))
"""As it is published. A category's id is its path."""
PERSON = SCHEMA.person(
    [category for category, probe in LIKES.items() if probe.is_seen],
    DISLIKES,
    dict(value for value, probe in VALUES.items() if probe.is_seen),
)
"""What tasks may see. It follows from the probes, and not from the SDK's own flagging."""
