"""Baseline rankings that a platform could compute from everyone's raw likes. None of them is private."""

from collections.abc import Callable, Mapping

import numpy as np

from horoball.arrays import Floats
from horoball.schema.taxonomy import NO_PARENT
from horoball_simulator.evaluation.split import Split

# Chosen, not tuned, so a baseline may do better on a given population with other values.
GRANDPARENT_WEIGHT = 0.3
ACTIVITY_WEIGHT = 0.05
EASE_PENALTY = 1_000.0

EASE_CATEGORIES = 6_000
"""The number of most liked categories that EASE models. It bounds the square matrix that EASE inverts."""


def popularity(split: Split) -> Floats:
    """Score each category, for everyone alike, by the share of training people who like it."""
    return np.broadcast_to(split.training_likes.mean(axis=0), split.visible_likes.shape)


def branch_counts(split: Split) -> Floats:
    """Return popularity x (likes under the parent + weighted likes under the grandparent and anywhere)."""
    parents = split.schema.taxonomy.parents
    counts = np.pad(split.rolled_up(split.visible_likes), ((0, 0), (0, 1)))  # NO_PARENT reads the zeros.
    nearby = counts[:, parents] + GRANDPARENT_WEIGHT * counts[:, np.append(parents, NO_PARENT)[parents]]
    activity = split.visible_likes.sum(axis=1, keepdims=True, dtype=np.float32)
    return np.asarray((nearby + ACTIVITY_WEIGHT * activity) * popularity(split))


def ease(split: Split) -> Floats:
    """Score by EASE (Steck, 2019): ridge regression of each category on all the others.

    With X the training likes and P = (X^T X + EASE_PENALTY I)^-1, the weights are B = I - P / diag(P), column
    by column, so B has a zero diagonal. A person with visible likes x scores x B.
    """
    counts = split.training_likes.sum(axis=0)
    kept = np.argsort(-counts)[: min(np.count_nonzero(counts), EASE_CATEGORIES)]
    likes = split.training_likes[:, kept]
    precision = np.linalg.inv((likes.T @ likes).toarray() + EASE_PENALTY * np.eye(len(kept)))
    weights = np.eye(len(kept)) - precision / np.diag(precision)
    scores = np.zeros(split.visible_likes.shape, np.float32)
    scores[:, kept] = split.visible_likes[:, kept] @ weights.astype(np.float32)
    return scores


BASELINES: Mapping[str, Callable[[Split], Floats]] = {
    "popularity": popularity,
    "branch counts": branch_counts,
    "central EASE": ease,
}
