"""Suggesting which categories and attributes are sensitive by their names' meaning, in any language the model reads.

A name's *likeness* is near 1 if it is like the sensitive examples, and near 0 if it is like the harmless ones or is
unknown to the model. It is a kernel ridge regression on the examples, with k(a, b) = exp(SHARPNESS (a.b - 1)).

A flag covers a whole branch, so the names in a branch count toward it, and more so the more there are. That keeps a
mixed department usable whatever it is called, and catches an oddly named shelf of medicines.
"""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from horoball.arrays import Bools, Floats
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags, attribute_label, flag
from horoball_server import sentence_model
from horoball_server.sentence_model import examples
from horoball_server.sentence_model.name_vectors import NameVectors

# Tuned for the default model on English taxonomies (Google's products and topics, IAB's content and ad products, the
# demo's) and on benchmarks/translated_shop.txt. Google's German and Japanese taxonomies were not used.
SHARPNESS = 5.0
RIDGE = 0.2
LEAF_LIKENESS = 0.42
"""The likeness to the sensitive examples above which a category with no children is flagged."""
BRANCH_LIKENESS = 0.5
"""The likeness above which a branch is flagged. It is higher than a leaf's, as a false flag costs all that is in it."""
NEUTRAL_CONTENTS = 0.2
"""The mean likeness to sensitive examples at which the names in a branch count neither for nor against flagging it."""
MOST_CONTENTS_WEIGHT = 2.5


def suggested_flags(schema: Schema, vectors: NameVectors) -> frozenset[str]:
    """Return the ids and attributes that the sentence model takes to be sensitive. `vectors` must cover the schema."""
    taxonomy = schema.taxonomy
    likeness = _fitted(vectors, examples.SENSITIVE, examples.HARMLESS)
    label_likeness = _fitted(vectors, examples.SENSITIVE_ATTRIBUTES, examples.HARMLESS_ATTRIBUTES)

    def is_sensitive(attribute: Attribute) -> bool:
        """Judge an attribute as a branch that holds its values. One sensitive value is also enough to flag it."""
        values = likeness(attribute.values)
        if values.max() > BRANCH_LIKENESS:
            return True
        own = label_likeness([attribute_label(attribute)])
        return bool(_flagged(own, values.sum(keepdims=True), np.array([len(values)], np.float32))[0])

    own = likeness(taxonomy.names)
    flagged = _flagged(own, taxonomy.roll_up(own) - own, taxonomy.roll_up(np.ones_like(own)) - 1)
    attributes = (ATTRIBUTE_PREFIX + attribute.name for attribute in filter(is_sensitive, schema.attributes))
    return frozenset((*compress(taxonomy.ids, flagged), *attributes))


def with_suggested_flags(schema: Schema, model: str) -> tuple[Schema, NameVectors]:
    """Run a sentence model in this process, and return the schema with the suggested flags, and its names' vectors."""
    vectors = NameVectors(model).covering(schema, sentence_model.encode)
    sentence_model.unload()
    return flag(schema, Flags(add=suggested_flags(schema, vectors))), vectors


def _flagged(own: Floats, total_below: Floats, count_below: Floats) -> Bools:
    """Return True for each category that is sensitive, by its own name's likeness and that of the names below it."""
    contents = total_below / np.maximum(count_below, 1) - NEUTRAL_CONTENTS
    weight = np.minimum(np.sqrt(count_below) / 2, MOST_CONTENTS_WEIGHT)
    return np.asarray(own + weight * contents > np.where(count_below > 0, BRANCH_LIKENESS, LEAF_LIKENESS))


def _fitted(
    vectors: NameVectors, sensitive: Sequence[str], harmless: Sequence[str]
) -> Callable[[Sequence[str]], Floats]:
    """Return a function that gives names their likeness to the sensitive examples, fitted on both kinds of example."""
    known = vectors.of([*sensitive, *harmless])

    def kernel(rows: Floats) -> Floats:
        return np.asarray(np.exp(SHARPNESS * (rows @ known.T - 1)))

    labels = np.repeat([1.0, 0.0], [len(sensitive), len(harmless)])
    weights = np.linalg.solve(kernel(known) + RIDGE * np.eye(len(known)), labels).astype(np.float32)
    return lambda names: kernel(vectors.of(names)) @ weights
