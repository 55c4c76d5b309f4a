"""Which names are sensitive by their meaning, in any language that the model reads.

A name's *likeness* is near 1 if it is like the sensitive examples, and near 0 if it is like the harmless ones or is
unknown to the model. It is a kernel ridge regression on the examples, with k(a, b) = exp(SHARPNESS (a.b - 1)).

A flag covers a whole branch, so the names in a branch have a say in it, and more so the more there are. That keeps a
mixed department usable whatever it is called, and catches an oddly named shelf of medicines.
"""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from horoball.arrays import Bools, Floats
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags, attribute_label, flag
from horoball_server.meaning import examples, sentence_model
from horoball_server.meaning.name_vectors import NameVectors

# Tuned for the default model on English taxonomies (Google's products and topics, IAB's content and ad products, the
# demo's) and on benchmarks/translated_shop.txt. Google's German and Japanese taxonomies were not used.
SHARPNESS = 5.0
RIDGE = 0.2
LEAF_LIKENESS = 0.42
BRANCH_LIKENESS = 0.5
"""Higher, since a false flag on a branch costs all that is in it."""
NEUTRAL_CONTENTS = 0.2
"""The mean likeness of a branch's contents that speaks neither for nor against it."""
MOST_CONTENTS_WEIGHT = 2.5


def suggested_flags(schema: Schema, vectors: NameVectors) -> frozenset[str]:
    """Return what the model takes to be sensitive, as `Flags` writes it. `vectors` must cover the schema."""
    taxonomy = schema.taxonomy
    likeness = _fitted(vectors, examples.SENSITIVE, examples.HARMLESS)
    label_likeness = _fitted(vectors, examples.SENSITIVE_ATTRIBUTES, examples.HARMLESS_ATTRIBUTES)

    def is_sensitive(attribute: Attribute) -> bool:
        """It is judged as a branch that holds its values. A value has no flag of its own, so one is enough too."""
        values = likeness(attribute.values)
        if values.max() > BRANCH_LIKENESS:
            return True
        own = label_likeness([attribute_label(attribute)])
        return bool(_flagged(own, values.sum(keepdims=True), np.array([len(values)], np.float32))[0])

    own = likeness(taxonomy.names)
    flagged = _flagged(own, taxonomy.roll_up(own) - own, taxonomy.roll_up(np.ones_like(own)) - 1)
    attributes = (ATTRIBUTE_PREFIX + one.name for one in schema.attributes if is_sensitive(one))
    return frozenset((*compress(taxonomy.ids, flagged), *attributes))


def with_suggested_flags(schema: Schema, model: str) -> tuple[Schema, NameVectors]:
    """Load a model in this process, and return the schema with its flags added, and the vectors of its names."""
    vectors = NameVectors(model).covering(schema, sentence_model.encode)
    sentence_model.unload()
    return flag(schema, Flags(add=suggested_flags(schema, vectors))), vectors


def _flagged(own: Floats, total_below: Floats, count_below: Floats) -> Bools:
    """Judge categories by the likeness of their own names, and the total likeness of the names below them."""
    contents = total_below / np.maximum(count_below, 1) - NEUTRAL_CONTENTS
    weight = np.minimum(np.sqrt(count_below) / 2, MOST_CONTENTS_WEIGHT)
    return np.asarray(own + weight * contents > np.where(count_below > 0, BRANCH_LIKENESS, LEAF_LIKENESS))


def _fitted(
    vectors: NameVectors, sensitive: Sequence[str], harmless: Sequence[str]
) -> Callable[[Sequence[str]], Floats]:
    """Return the function from names to their likeness."""
    known = vectors.of([*sensitive, *harmless])

    def kernel(rows: Floats) -> Floats:
        return np.asarray(np.exp(SHARPNESS * (rows @ known.T - 1)))

    labels = np.repeat([1.0, 0.0], [len(sensitive), len(harmless)])
    weights = np.linalg.solve(kernel(known) + RIDGE * np.eye(len(known)), labels).astype(np.float32)
    return lambda names: kernel(vectors.of(names)) @ weights
