"""How well scores rank hidden likes: categories for a person, and people for a category.

Ties are broken at random. A figure is None where the split has nothing to measure it on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from horoball.arrays import Bools, Floats
from horoball.model.item_matrix import rows_of
from horoball.model.item_model import ItemModel
from horoball.schema.taxonomy import NO_PARENT
from horoball_simulator.evaluation.split import HELD_OUT, Split, table, without

# These define the measures, and are not tuned. Han et al. (2023) report HR@10, but not among how many.
HIT_RANK = 10
NEGATIVE_SAMPLES = 99
RECALL_RANK = 20
AUDIENCE_SHARE = 0.05
LEAST_HIDDEN_LIKES = 10
"""The fewest hidden likes with which a category's ranking of people counts. With fewer it is too noisy."""


@dataclass(frozen=True)
class Quality:
    """The measures of how well one method's scores rank the likes that were hidden from it."""

    hr10: float | None
    """The chance that a hidden like is in the top 10, among 99 categories that the person does not like."""
    recall20: float | None
    """The number of a person's hidden likes in their top 20, over the lesser of 20 and all their hidden likes."""
    auc: float | None
    """The chance that a person with a hidden like of a category outranks one without."""
    lift: float | None
    """How much more common hidden likes are in a category's top 5% of people than among all."""
    like_vs_dislike: float | None
    """The chance that a person's hidden like outranks their hidden dislike."""


@dataclass(frozen=True)
class HitRates:
    """HR@10 for bottom and top categories, as in Han et al. (2023), Table 3.

    The paper ranks people for a category. Categories for a person are ranked here too.
    """

    bottom_for_person: float | None
    top_for_person: float | None
    people_for_bottom: float | None
    people_for_top: float | None


@dataclass(frozen=True)
class Fit:
    """The mean squared error and accuracy of predicted likes, as in Han et al. (2023), Table 2.

    The target is 1 for a like and 0 for anything else. The paper rates a dislike -1.
    """

    loss: float
    accuracy: float


def quality(split: Split, scores: Floats) -> Quality:
    """Measure how well `scores`, with a row for each tested person, rank the hidden likes.

    Each figure is a mean over people or over categories.
    """
    hidden = split.hidden_likes
    common = split.hidden_likes.sum(axis=0) >= LEAST_HIDDEN_LIKES
    by_person = _rankings(scores, hidden, split.candidates)
    by_category = _rankings(scores.T[common], hidden.T[common], split.candidates.T[common])
    return Quality(
        hr10=_hit_rate(by_person),
        recall20=_mean(hits[:RECALL_RANK].sum() / min(RECALL_RANK, hits.sum()) for hits in by_person),
        auc=_mean(map(_auc, by_category)),
        lift=_mean(map(_lift, by_category)),
        like_vs_dislike=_mean(map(_auc, _rankings(scores, hidden, hidden | split.hidden_dislikes))),
    )


def hit_rates(split: Split, scores: Floats) -> HitRates:
    """Return HR@10 for ranking categories and for ranking people.

    A top category counts as wanted if a hidden like is under it and no visible like is.
    """
    leaves = rows_of(split.schema).leaves
    tops = split.schema.taxonomy.parents == NO_PARENT
    bottom = scores[:, leaves], split.hidden_likes[:, leaves], split.candidates[:, leaves]
    open_tops = (split.rolled_up(split.visible_likes) == 0) & (split.rolled_up(split.candidates) > 0)
    top = scores[:, tops], split.rolled_up(split.hidden_likes)[:, tops] > 0, open_tops[:, tops]
    return HitRates(
        _hit_rate(_rankings(*bottom)),
        _hit_rate(_rankings(*top)),
        _hit_rate(_rankings(bottom[0].T, bottom[1].T, bottom[2].T)),
        _hit_rate(_rankings(top[0].T, top[1].T, top[2].T)),
    )


def fit(split: Split, model: ItemModel | None) -> Fit:
    """Blank a random fifth of each tested person's bottom categories, and predict them from the rest.

    No model means always predicting "unknown". Every call blanks the same entries.
    """
    random = np.random.default_rng(0)
    rows = rows_of(split.schema)
    leaves = np.flatnonzero(rows.leaves & rows.usable[: rows.categories])
    blanks = [random.permutation(leaves)[: len(leaves) // HELD_OUT + 1] for _ in split.visible]
    blanked = table(blanks, rows.categories)
    truth = (split.visible_likes | split.hidden_likes)[blanked]
    chances: Floats = np.zeros(len(truth))
    if model is not None:
        chances = model.scores_of(without(split.whole, blanks, blanks))[blanked]
    return Fit(float(np.mean((chances - truth) ** 2)), float(np.mean((chances > 0.5) == truth)))


def _rankings(scores: Floats, wanted: Bools, candidates: Bools) -> list[Bools]:
    """Return, for each row with both wanted and unwanted candidates, which of them are wanted, best score first."""
    random = np.random.default_rng(0)
    rankings = []
    for row, marks, allowed in zip(scores, wanted, candidates, strict=True):
        if 0 < np.count_nonzero(marks & allowed) < np.count_nonzero(allowed):
            shuffled = random.permutation(np.flatnonzero(allowed))
            rankings.append(marks[shuffled[np.argsort(-row[shuffled])]])
    return rankings


def _auc(ranking: Bools) -> float:
    """Return the share of (wanted, unwanted) pairs in which the wanted one ranks first."""
    return float(1 - np.cumsum(~ranking)[ranking].mean() / np.count_nonzero(~ranking))


def _lift(ranking: Bools) -> float:
    """Return the share that is wanted in the top AUDIENCE_SHARE of a ranking, over that in all of it."""
    return float(ranking[: max(1, int(len(ranking) * AUDIENCE_SHARE))].mean() / ranking.mean())


def _hit_rate(rankings: Sequence[Bools]) -> float | None:
    """Return HR@10 in exact expectation over the negative samples, with each ranking weighted equally.

    If a wanted entry is outranked by K of N negatives, and min(N, 99) are drawn without replacement, the
    number drawn that outrank it is hypergeometric. A hit is that number being under 10.
    """
    if not rankings:
        return None
    ahead = [np.cumsum(~hits)[hits] for hits in rankings]
    wanted = np.array([len(counts) for counts in ahead])
    negatives = np.repeat([len(hits) for hits in rankings] - wanted, wanted)[:, None]
    sampled = np.minimum(negatives, NEGATIVE_SAMPLES)
    beaten_by = hypergeom.logpmf(np.arange(HIT_RANK), negatives, np.concatenate(ahead)[:, None], sampled)
    return float(np.average(np.exp(beaten_by).sum(axis=1), weights=np.repeat(1 / wanted, wanted)))


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None
