"""Drawing purchases for people who have likes.

A person makes some visits, the more the more they like. Each like that they have bought was bought on some of those
visits, and things under one branch tend to share theirs. So a category's buyers, a branch's and the whole shop's all
come from the same days, as they do on a phone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from horoball import limits
from horoball.arrays import Bools, Floats, Ints
from horoball.schema.people import Pairs, People
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.tasks.histories import AGE_EDGES, REPEAT_EDGES, VISIT_EDGES
from horoball_server.learning.histories.history_model import Behaviour, Effect

# Read from Ta-Feng and Complete Journey, which agree on each within about a fifth.
VISITS_CORRELATION = 0.8
"""The correlation between the normal scores of a person's number of likes and of their number of visits."""
PACE_WEIGHT = 0.45
"""The rise in the normal score of a like's repeats, for each standard deviation in its owner's visits."""
SILENCE_CORRELATION = -0.65
"""The correlation between the normal scores of a person's number of visits and of the days since their latest."""
OWN_SEASON = 1.0
"""The difference from a branch's recency effect at which a category is no longer bought together with it."""
PERSON_SPREAD = 0.2
LIKE_SPREAD = 0.45
PURCHASE_SPREAD = 0.41
"""With the two above, the standard deviations of a log amount between people, their likes and a like's purchases."""


@dataclass(frozen=True, eq=False)
class _Visits:
    """The days on which people went shopping. Each person's are together, with the latest first."""

    paces: Floats
    """The normal score of each person's number of visits."""
    counts: Ints
    days_ago: Ints


def with_purchases(taxonomy: Taxonomy, people: People, behaviour: Behaviour, *, seed: int = 0) -> People:
    """Return the same people with purchases drawn for their likes. The same arguments give the same purchases."""
    random = np.random.default_rng(seed)
    visits = _visits(people, behaviour, random)
    is_bought = _are_bought(people, behaviour, random)
    bought = Pairs(people.likes.owners[is_bought], people.likes.items[is_bought])
    repeats = _repeats(bought, visits, behaviour, random)
    days_ago = _days_ago(taxonomy, bought, repeats, visits, behaviour, random)
    is_buyer = people.counts(bought) > 0
    histories = PurchaseHistories(
        owners=np.repeat(bought.owners.astype(np.int32), repeats),
        categories=np.repeat(bought.items.astype(np.int32), repeats),
        days_ago=days_ago,
        amounts_minor=_amounts(len(people), bought, repeats, behaviour, random),
        recorded_days=_recorded_days(visits, behaviour.recorded_days) * is_buyer,
    )
    return replace(people, purchases=histories)


def _visits(people: People, behaviour: Behaviour, random: np.random.Generator) -> _Visits:
    """Draw each person's number of visits and the day of their latest. The others fall at random before that."""
    paces = _correlated(_normal_scores(people.counts(people.likes)), VISITS_CORRELATION, random)
    counts = _count_at(ndtr(paces), behaviour.visit_cuts, VISIT_EDGES)
    silences = np.interp(
        ndtr(_correlated(paces, SILENCE_CORRELATION, random)), behaviour.silence_cuts, AGE_EDGES
    )
    owners = np.repeat(np.arange(len(people)), counts)
    ranks = np.sort(owners + random.random(len(owners))) - owners
    least_ranks = np.interp(silences, AGE_EDGES, behaviour.age_cuts)[owners]
    days_ago = np.interp(least_ranks + ranks * (1 - least_ranks), behaviour.age_cuts, AGE_EDGES)
    days_ago = np.where(least_ranks < 1, days_ago, silences[owners])
    days_ago[np.cumsum(counts) - counts] = silences
    return _Visits(paces, counts, np.minimum(days_ago, limits.MAX_PURCHASE_DAYS - 1).astype(np.int32))


def _are_bought(people: People, behaviour: Behaviour, random: np.random.Generator) -> Bools:
    """Return a mask of the likes that were bought."""
    likes = people.likes
    shares_one_draw = random.random(len(people)) < behaviour.all_or_none
    shared = random.random(len(people))[likes.owners]
    draws = np.where(shares_one_draw[likes.owners], shared, random.random(len(likes.owners)))
    return np.asarray(draws >= behaviour.effects[Effect.UNBOUGHT][likes.items])


def _repeats(bought: Pairs, visits: _Visits, behaviour: Behaviour, random: np.random.Generator) -> Ints:
    """Return how many times each bought like was bought. Two of its purchases may fall on one visit."""
    scores = PACE_WEIGHT * visits.paces[bought.owners] + behaviour.effects[Effect.REPEATS][bought.items]
    scores += random.standard_normal(len(scores), np.float32)
    repeats = _count_at(ndtr(scores), behaviour.repeat_cuts, REPEAT_EDGES)
    return np.minimum(repeats, 2 * visits.counts[bought.owners] - 1)


def _days_ago(
    taxonomy: Taxonomy,
    bought: Pairs,
    repeats: Ints,
    visits: _Visits,
    behaviour: Behaviour,
    random: np.random.Generator,
) -> Ints:
    """Return the day of each purchase.

    Each like follows itself or a branch above it. A person's nth purchases of all that follows one branch fall on one
    visit, which is chosen by the product of a random word for the person, one for the branch and one for n.
    """
    followed = _followed(taxonomy, bought.items, behaviour, random)
    words = (
        _odd_words(len(visits.counts), random)[bought.owners] * _odd_words(len(taxonomy), random)[followed]
    )
    numbers = np.arange(repeats.sum()) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    words = np.repeat(words, repeats) * _odd_words(REPEAT_EDGES[-1] + 1, random)[numbers]
    # The mean is taken out so that the visits alone say how recent purchases are as a whole.
    recency = behaviour.effects[Effect.RECENCY][followed]
    powers = np.exp(recency - recency.sum() / max(len(recency), 1), dtype=np.float32)
    ranks = (words.astype(np.float32) / 2**32) ** np.repeat(powers, repeats)
    counts = np.repeat(visits.counts[bought.owners].astype(np.float32), repeats)
    chosen = np.minimum(ranks * counts, counts - 1).astype(np.int32)
    latest = np.cumsum(visits.counts) - visits.counts
    return np.asarray(visits.days_ago[np.repeat(latest[bought.owners], repeats) + chosen])


def _followed(taxonomy: Taxonomy, liked: Ints, behaviour: Behaviour, random: np.random.Generator) -> Ints:
    """Return the category whose visits each like follows. One that has its own season follows no branch."""
    recency = behaviour.effects[Effect.RECENCY]
    followed = liked
    for ancestors in taxonomy.lineage.T[1:]:
        chances = ndtr(behaviour.effects[Effect.TOGETHER][ancestors]) * (ancestors != NO_PARENT)
        chances *= np.abs(recency - recency[ancestors]) < OWN_SEASON
        followed = np.where(
            random.random(len(liked), np.float32) < chances[liked], ancestors[liked], followed
        )
    return followed


def _amounts(
    people: int, bought: Pairs, repeats: Ints, behaviour: Behaviour, random: np.random.Generator
) -> Ints:
    """Return the amount of each purchase, which is lognormal."""
    means = behaviour.log_amount + behaviour.effects[Effect.AMOUNT][bought.items]
    means += PERSON_SPREAD * random.standard_normal(people, np.float32)[bought.owners]
    means += LIKE_SPREAD * random.standard_normal(len(means), np.float32)
    logs = np.repeat(means.astype(np.float32), repeats)
    logs += PURCHASE_SPREAD * random.standard_normal(len(logs), np.float32)
    return np.asarray(np.expm1(logs).clip(0, limits.MAX_MONEY_MINOR), np.int64)


def _recorded_days(visits: _Visits, mean: float) -> Ints:
    """Return each person's days of recording: since their first visit, or the one length that gives this mean."""
    least = np.maximum.reduceat(visits.days_ago, np.cumsum(visits.counts) - visits.counts) + 1
    lengths = np.arange(limits.MAX_PURCHASE_DAYS + 1)
    means = np.maximum(lengths, lengths[:, None]) @ np.bincount(least, minlength=len(lengths)) / len(least)
    return np.asarray(np.maximum(least, np.count_nonzero(means[1:] <= mean)))


def _correlated(scores: Floats, correlation: float, random: np.random.Generator) -> Floats:
    """Return new normal scores that have about this correlation with the given ones."""
    own = np.sqrt(1 - correlation**2) * random.standard_normal(len(scores))
    return _normal_scores(correlation * scores + own)


def _normal_scores(values: Ints | Floats) -> Floats:
    """Return evenly spaced quantiles of the normal distribution, in the order of the values."""
    places = np.argsort(np.argsort(values, kind="stable"))
    return np.asarray(ndtri((places + 0.5) / len(values)))


def _count_at(ranks: Floats, cuts: Floats, edges: Ints) -> Ints:
    """Return the count at each rank. Counts are spread evenly in their log within a band."""
    return np.maximum(np.exp(np.interp(ranks, cuts, np.log(edges))), 1).astype(np.int64)


def _odd_words(count: int, random: np.random.Generator) -> Ints:
    """Return random odd 32-bit words. A product of such words, which wraps, is as uniform as they are."""
    return random.integers(2**32, size=count, dtype=np.uint32) | 1
