"""The made-up inputs of the conformance check: a person, a schema, an item model and the critic's features.

The schema's publisher has left most sensitive flags off, so a port has to find them itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, rows_of
from horoball.model.item_model import ItemModel
from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags
from horoball.tasks.critic import Features
from horoball.tasks.facts import Facts
from horoball_sdk.testing import schema_of

WORD_LIST = "The word list flags a name, whatever the schema says (sensitive.md, The word list)."
ADDED = "app.json's sensitive.add flags what it names, and all below (sensitive.md, Flags)."
PINNED = "A pinned id stays sensitive even with a cleared one below it (sensitive.md, Pins)."
PUBLISHED = "The schema's own flags count too (sensitive.md, Flags)."
CLEARED = "app.json's sensitive.clear frees what it names (sensitive.md, Flags)."
RENAMED = "A clearance holds only under the name that was cleared (sensitive.md, Clearances)."
HARMLESS = "A harmless phrase hides the listed word inside it (sensitive.md, The word list)."
BOUGHT = "A purchase is also a like (sensitive.md, The person)."
STATED = "A task sees all that the person stated and is not sensitive (tasks.md, census)."


@dataclass(frozen=True)
class Probe:
    """Whether a task may see one thing that the check's person states, and the rule that decides so."""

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
    "Shop > Fasting > Juices": Probe(True, CLEARED),
    "Shop > Raffles": Probe(False, RENAMED),
    "Shop > Lottery": Probe(False, PUBLISHED),
}
EARLY_SPENT_MINOR = 70
"""What the check's person pays for the one purchase that comes before any offer."""
ERASED_LIKE = "Music > Jazz"
"""The category that the check's person likes before the first erasure, and not again."""
DISLIKES = ("Travel", "Music > Opera")
VALUES = {
    ("age_band", "30-44"): Probe(True, STATED),
    ("homeReligion", "some"): Probe(False, WORD_LIST),
    ("diet", "vegan"): Probe(False, ADDED),
}
FLAGS = Flags(
    add=frozenset({"Shop > Tarot", "Shop > Fasting", f"{ATTRIBUTE_PREFIX}diet"}),
    clear=frozenset({"Music > Gospel Music", "Shop > Fasting > Juices", "Shop > Raffles"}),
    cleared_as={
        "Music > Gospel Music": ("Music", "Gospel Music"),
        "Shop > Fasting > Juices": ("Shop", "Fasting", "Juices"),
        "Shop > Raffles": ("Shop", "Tombolas"),
    },
)

_UNSTATED = ("Food > Coffee > Filter", "Sport > Chess", ERASED_LIKE, "Shop > Insulin")
_VOCABULARY = {
    "age_band": ("18-29", "30-44", "45+"),
    "home": ("flat", "house"),
    "homeReligion": ("none", "some"),
    "diet": ("vegan", "other"),
}
OTHER_SCHEMA = schema_of([*LIKES, *DISLIKES, *_UNSTATED], _VOCABULARY)
"""A schema with the same rows as the check's own, so that a phone can tell the two apart only by their digests."""
_FLAGGED = np.isin(OTHER_SCHEMA.taxonomy.ids, "Shop > Lottery")
SCHEMA = replace(OTHER_SCHEMA, taxonomy=replace(OTHER_SCHEMA.taxonomy, flagged=_FLAGGED))
"""The check's schema as it is published. A category's id is its path."""
PERSON = SCHEMA.person(
    [category for category, probe in LIKES.items() if probe.is_seen],
    DISLIKES,
    dict(value for value, probe in VALUES.items() if probe.is_seen),
    purchases=SCHEMA.purchases(["Food > Coffee > Espresso"], [0], [EARLY_SPENT_MINOR], recorded_days=1),
)
"""The check's person as tasks may see them. What is left out follows from the probes, not from the SDK's flagging."""


DIMENSIONS = 3
EMPHASIS = (np.arange(len(rows_of(SCHEMA))) % 4 * 60).astype(np.uint8)
"""Each row's emphasis in the check's training round, which leaves out every fourth."""


def arbitrary_model(schema: Schema) -> ItemModel:
    """Return an item model of arbitrary numbers, no two alike, so that every term of a score counts."""
    rows = rows_of(schema)
    uniform = np.random.default_rng(0).uniform
    points = uniform(-0.3, 0.3, (len(rows), DIMENSIONS)).astype(np.float32)
    weights = uniform(-0.3, 0.3, (len(rows), WEIGHTS)).astype(np.float32)
    popularity = uniform(0.05, 0.4, len(rows)).astype(np.float32)
    return ItemModel(ItemMatrix(rows, points, weights, popularity))


def arbitrary_features(schema: Schema) -> Arrays:
    """Return inputs for the critic with arbitrary numbers, no two alike, so that every term of its vector counts."""
    facts = Facts(schema)
    uniform = np.random.default_rng(1).uniform
    some = np.arange(0, len(schema.taxonomy), 4)
    return Features(
        weights=uniform(0.1, 0.2, len(facts)) * (np.arange(len(facts)) % 7 != 6),
        crossed=some,
        centres=uniform(0.1, 0.6, len(some)),
        scales=uniform(0.5, 2, len(some)),
        probes=uniform(-1, 1, (len(some), 2)),
        norms=np.array([0.4, 0.5, 0.3, 0.2]),
        paired=some + 1,
        pair_centres=uniform(0.1, 0.6, (facts.band_count, len(some))),
        pair_scales=uniform(0.5, 1, len(some)),
        pairs=np.array([[0, 1], [0, 3], [2, 4]]),
        combined=np.array([1, 0]),
    ).to_arrays()
