"""Pure functions that bring the models and round inputs that 0.1.0 stored up to the form that 0.2.0 wrote.

A migration never changes, so this package has its own copy of how facts were numbered, and imports no learning code.
It is a package because Alembic takes every module that lies beside the revisions to be one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT

Arrays = Mapping[str, NDArray[Any]]

SYNTHETIC_PEOPLE = "synthetic_people"
FLOOR_ERRORS = 1.5
"""The floor of a category's share in a model from 0.1.0, in standard errors. The prior alone never gives so many."""
BAND_STARTS = (0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 113, 160, 226, 320, 452, 640, 905, 1280)
"""The number of likes at which each band of activity starts."""


def upgraded_artefacts(schema: Schema, artefacts: dict[str, Arrays]) -> dict[str, Arrays]:
    """Return a stored model's artefacts with every array that Match reads, or the argument if it has them all.

    The synthetic people of 0.1.0 lack several arrays. When 0.2.0 carried such people over to a new schema, it stored
    all of those but "measured", so that array's absence marks both kinds of model.
    """
    stored = artefacts.get(SYNTHETIC_PEOPLE)
    if stored is None or "measured" in stored:
        return artefacts
    arrays = {
        "noises": stored["errors"],
        "floors": FLOOR_ERRORS * stored["errors"],
        "measured": _shares(schema, stored),
        "counted": np.zeros(2),  # The numbers of phones and of reports are unknown.
        "piling": np.empty(0),
        "pair_keys": np.empty(0, np.int64),
        "pair_correlations": np.empty(0),
        "pair_variances": np.empty(0),
        "table_sizes": np.empty((0, 2), np.int32),
        "table_attributes": np.empty(0, np.int32),
        "table_shares": np.empty(0),
        "table_variances": np.empty(0),
        **stored,
    }
    arrays["floors"] = arrays["floors"][: len(schema.taxonomy)]  # The first facts are the categories.
    return {**artefacts, SYNTHETIC_PEOPLE: arrays}


def upgraded_inputs(task: str, schema: Schema, inputs: Arrays) -> Arrays:
    """Return a released round's inputs with every array that its task reads, or the argument if it has them all.

    A critic round of 0.1.0 measured no pairs of categories and no table of attributes, so it gets empty ones.
    """
    if task != "critic" or "pairs" in inputs:
        return inputs
    return {
        **inputs,
        "norms": np.append(inputs["norms"], np.ones(2, np.float32)),
        "paired": np.empty(0, np.int32),
        "pair_centres": np.empty((_band_count(schema), 0), np.float32),
        "pair_scales": np.empty(0, np.float32),
        "pairs": np.empty((0, 2), np.int32),
        "combined": np.empty(0, np.int32),
    }


def _band_count(schema: Schema) -> int:
    """Return the number of bands of activity that a person can reach in a schema's taxonomy."""
    return int(np.searchsorted(BAND_STARTS, len(schema.taxonomy), side="right"))


def _shares(schema: Schema, stored: Arrays) -> NDArray[np.float64]:
    """Return the share of stored synthetic people who have each fact, kept off 0 and 1 by half a person."""
    taxonomy = schema.taxonomy
    categories = len(taxonomy)
    people = len(stored["like_counts"])
    likes = stored["likes"]
    owners = np.repeat(np.arange(people, dtype=np.int64), stored["like_counts"])

    lineage = taxonomy.lineage[likes]
    memberships = np.unique((owners[:, None] * categories + lineage)[lineage != NO_PARENT]) % categories
    is_broad = np.isin(likes, taxonomy.parents[~taxonomy.sensitive])
    bands = np.searchsorted(BAND_STARTS, stored["like_counts"], side="right") - 1
    counts = [
        np.bincount(memberships, minlength=categories),
        np.bincount(likes[is_broad], minlength=categories),
        np.bincount(stored["dislikes"], minlength=categories),
        np.array([people]),
        np.bincount(bands, minlength=_band_count(schema)),
        np.array([len(np.unique(owners[is_broad])), np.count_nonzero(stored["dislike_counts"])]),
    ]
    for attribute, values in zip(schema.attributes, stored["attributes"].T, strict=True):
        counts.append(np.bincount(values + 1, minlength=len(attribute.values) + 1))  # Unknown is -1.
    return np.asarray((np.concatenate(counts) + 0.5) / (people + 1))
