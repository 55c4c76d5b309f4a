"""Scoring rankings of customers against who really bought in each category in the held-back days."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from horoball.arrays import Bools, Floats, Ints
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

LEAST_BUYERS = 15
"""The fewest buyers, in the held-back days, of a category that is scored."""
LEAST_SHARE = 0.005
MOST_SHARE = 0.5
"""The greatest share of customers who buy a category that is scored. What most people buy needs no targeting."""
TOP_SHARE = 0.05
"""The share of customers at the top of a ranking whose buying gives its lift."""
HALF_LIFE_DAYS = 112
ACTIVITY_WEIGHT = 0.025
"""The weight that counting gives to a customer's purchases of all kinds, which mostly breaks ties."""


@dataclass(frozen=True)
class Quality:
    """How well a method ranked the customers in each scored category."""

    aucs: Floats
    """For each category, the chance that a buyer was ranked above a customer who did not buy."""
    top_rates: Floats
    """For each category, the share of the top customers who bought."""
    base_rates: Floats
    """For each category, the share of all customers who bought."""

    @property
    def auc(self) -> float:
        return float(self.aucs.mean())

    @property
    def lift(self) -> float:
        """How many times as often the top customers bought as all customers did, on average over the categories."""
        return float((self.top_rates / self.base_rates).mean())


def buying_days(
    taxonomy: Taxonomy, histories: PurchaseHistories, half_life_days: float = np.inf
) -> sparse.csc_array:
    """Return each person's number of days with a purchase at or under each category, as a table of people.

    A day counts half as much for each `half_life_days` that have passed since.
    """
    shape = len(histories.recorded_days), len(taxonomy), int(histories.days_ago.max(initial=0)) + 1
    lineage = taxonomy.lineage[histories.categories]
    rows, levels = np.nonzero(lineage != NO_PARENT)
    triples = histories.owners[rows], lineage[rows, levels], histories.days_ago[rows]
    owners, categories, days_ago = np.unravel_index(np.unique(np.ravel_multi_index(triples, shape)), shape)
    return sparse.csc_array((0.5 ** (days_ago / half_life_days), (owners, categories)), shape[:2])


def scored_categories(taxonomy: Taxonomy, future: PurchaseHistories) -> tuple[Ints, Bools]:
    """Return the categories with enough buyers to score a ranking by, and a table of who bought each of them."""
    bought = buying_days(taxonomy, future) > 0
    people = bought.shape[0]
    buyers = bought.sum(axis=0)
    categories = np.flatnonzero(
        (buyers >= max(LEAST_BUYERS, LEAST_SHARE * people)) & (buyers <= MOST_SHARE * people)
    )
    return categories, bought[:, categories].toarray()


def counting_scores(taxonomy: Taxonomy, past: PurchaseHistories, categories: Ints) -> Floats:
    """Return the scores that raw data gives, by counting how often and how lately each customer bought."""
    counts = buying_days(taxonomy, past, HALF_LIFE_DAYS)
    activity = np.log1p(counts.sum(axis=1))
    return np.asarray(np.log1p(counts[:, categories].toarray()) + ACTIVITY_WEIGHT * activity[:, None])


def quality_of(scores: Floats, bought: Bools) -> Quality:
    """Score a table of customers by categories against who bought. Every method has its ties broken alike."""
    people = len(scores)
    tie_breaks = np.random.default_rng(0).random(people)
    aucs = []
    top_rates = []
    for column, buyers in zip(scores.T, bought.T, strict=True):
        count = int(buyers.sum())
        wins = rankdata(column.astype(np.float64))[buyers].sum() - count * (count + 1) / 2
        aucs.append(wins / (count * (people - count)))
        top_rates.append(buyers[np.lexsort((tie_breaks, -column))[: top_count(people)]].mean())
    return Quality(np.array(aucs), np.array(top_rates), bought.mean(axis=0))


def top_count(people: int) -> int:
    """Return how many of some customers are the top of a ranking."""
    return int(TOP_SHARE * people)
