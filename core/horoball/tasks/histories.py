"""The histories task: when, how often and for how much people buy, so that synthetic people can be made to match."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, Ints, checked, distinct, require
from horoball.schema import Person, Schema
from horoball.schema.people import People
from horoball.schema.purchases import PurchaseHistories

MOST_MEASURED = 2_048
"""The most categories that one round may measure. It bounds the length of a report."""

# The edges of the bands of each histogram. A value beyond the last edge counts in the last band.
VISIT_EDGES = np.array([1, 2, 3, 5, 8, 14, 25, 50, 100, 200, 400])
AGE_EDGES = np.array([0, 3, 7, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365, 400])
REPEAT_EDGES = np.array([1, 2, 3, 5, 10, 20, 100])
LOG_AMOUNT_EDGES = np.arange(21)

# The greatest norm of each part of a vector. Their squares add up to just under 1, so a whole is never clipped.
SCALAR_NORM = 0.2
VISITS_NORM = 0.25
SILENCES_NORM = 0.25
AGES_NORM = 0.4
REPEATS_NORM = 0.3
AMOUNTS_NORM = 0.25
SCORES_NORM = 0.72

RECENCY_DAYS = 45
"""The days in which a purchase's recency score falls by a factor of e."""
AMOUNT_WEIGHT = 0.7
"""The amount score of a category that costs e times what the person usually pays."""
MOST_LOG_RATIO = 3.0


class Score(IntEnum):
    """What a person's vector says about each measured category. The value is the score's row in the vector."""

    REPEATS = 0
    RECENCY = 1
    AMOUNT = 2
    UNBOUGHT = 3


@dataclass(frozen=True, eq=False)
class Tally:
    """The parts of a histories vector, or of a sum of them, in their order. Each is divided by its greatest norm."""

    non_buyers: float
    """The number of people who like something and have bought nothing."""
    recorded: float
    """The sum over buyers of the days that they have recorded, as a fraction of the most."""
    visits: Floats
    """The histogram of buyers, by their number of days with a purchase."""
    silences: Floats
    """The histogram of buyers, by the days since their last purchase."""
    ages: Floats
    """The histogram of buyers' categories, by the days since the last purchase in each."""
    repeats: Floats
    """The histogram of buyers' categories, by the number of days with a purchase in each."""
    amounts: Floats
    """The histogram of buyers' categories, by the log of what a day's purchases in each cost."""
    scores: Floats
    """The sums of people's clipped scores, with a row for each `Score` and a column for each measured category."""

    @classmethod
    def of(cls, values: Floats) -> "Tally":
        """Split a histories vector, or a sum of them, into its parts."""
        lengths = [2, *(len(edges) - 1 for edges in _HISTOGRAM_EDGES)]
        scalars, visits, silences, ages, repeats, amounts, scores = np.split(values, np.cumsum(lengths))
        non_buyers, recorded = (scalars / SCALAR_NORM).tolist()
        return cls(
            non_buyers,
            recorded,
            visits / VISITS_NORM,
            silences / SILENCES_NORM,
            ages / AGES_NORM,
            repeats / REPEATS_NORM,
            amounts / AMOUNTS_NORM,
            scores.reshape(len(Score), -1) / SCORES_NORM,
        )

    def to_vector(self) -> Floats:
        """Return the parts as one vector, in units of the clip norm."""
        return np.concatenate(
            [
                np.array([self.non_buyers, self.recorded]) * SCALAR_NORM,
                self.visits * VISITS_NORM,
                self.silences * SILENCES_NORM,
                self.ages * AGES_NORM,
                self.repeats * REPEATS_NORM,
                self.amounts * AMOUNTS_NORM,
                self.scores.ravel() * SCORES_NORM,
            ]
        )


_HISTOGRAM_EDGES = (VISIT_EDGES, AGE_EDGES, AGE_EDGES, REPEAT_EDGES, LOG_AMOUNT_EDGES)


@dataclass(frozen=True, eq=False)
class Scores:
    """Some people's scores, in parallel arrays. A person has none for a category that they neither like nor bought."""

    cells: Ints
    """The place of each score in `Tally.scores`, counted row by row."""
    values: Floats
    weights: Floats
    """The factor that brings the scores of each one's owner to a norm of at most 1."""


@dataclass(frozen=True, eq=False)
class _Summary:
    """What each person has bought in each of some groups of categories, sorted by person and then by group."""

    owners: Ints
    groups: Ints
    days: Ints
    """The number of different days with a purchase."""
    ages: Ints
    """The days since the last purchase."""
    log_amounts: Floats
    """The log of one more than the mean that was spent on a day with a purchase."""

    @classmethod
    def of(cls, histories: PurchaseHistories, rows: Ints | slice, groups: Ints) -> "_Summary":
        """Summarise the purchases at some places in the histories, each of which counts for the group beside it."""
        pairs = histories.owners[rows].astype(np.int64) << 32 | groups.astype(np.int64) << 16
        keys = distinct(pairs | histories.days_ago[rows])
        starts = np.flatnonzero(np.diff(keys >> 16, prepend=-1))
        latest = keys[starts]
        days = np.diff(starts, append=len(keys))
        spent = np.bincount(latest.searchsorted(pairs), histories.amounts_minor[rows], len(starts))
        return cls(latest >> 32, latest >> 16 & 0xFFFF, days, latest & 0xFFFF, np.log1p(spent / days))


class HistoriesTask:
    """The task that sends a few histograms of a person's purchases, and four scores for each measured category.

    Like the critic, it describes reachable people: someone who may not be shown offers sends zeros. So does someone
    who likes nothing, since a synthetic person buys only what they like.
    """

    name = "histories"

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self._taxonomy = schema.taxonomy
        self.measured: Ints = checked(inputs, "measured", np.int32, None)
        self._usual_likes = float(checked(inputs, "usual_likes", np.float32))
        count = len(self.measured)
        require(count <= MOST_MEASURED, "measured", f"name at most {MOST_MEASURED:,} categories")
        in_range = (self.measured >= 0) & (self.measured < len(self._taxonomy))
        require(in_range.all(), "measured", "name only categories of this schema")
        require(len(np.unique(self.measured)) == count, "measured", "name nothing twice")
        require(self._usual_likes >= 1, "usual_likes", "be at least 1")
        places = np.full(len(self._taxonomy) + 1, -1)  # The spare last entry is what NO_PARENT reads.
        places[self.measured] = np.arange(count)
        self._places_above = places[self._taxonomy.lineage]
        self.length = 2 + sum(len(edges) - 1 for edges in _HISTOGRAM_EDGES) + len(Score) * count

    def vector(self, person: Person, /) -> Floats:
        people = People.of(self._taxonomy, [person])
        if not (len(people.likes.items) and person.reachable):
            return np.zeros(self.length)
        return self.tally(people)[0].to_vector()

    def tally(self, people: People) -> tuple[Tally, Scores]:
        """Return the sum of the vectors of reachable people who all like something, and the scores that went in."""
        histories = people.purchases
        everything = slice(None)
        buyers = _Summary.of(histories, everything, np.zeros_like(histories.categories))
        bought = _Summary.of(histories, everything, histories.categories)
        # Audiences count a person once for each category, so a busier one weighs more, up to the usual likes.
        counts = np.bincount(bought.owners, minlength=len(people))
        weights = 1 / np.maximum(counts, self._usual_likes)[bought.owners]
        scores = self._scores(people, bought)
        sums = np.bincount(scores.cells, scores.values * scores.weights, len(Score) * len(self.measured))
        recorded = np.minimum(histories.recorded_days[buyers.owners] / limits.MAX_PURCHASE_DAYS, 1)
        likers = np.count_nonzero(people.counts(people.likes))
        tally = Tally(
            non_buyers=float(likers - len(buyers.owners)),
            recorded=float(recorded.sum()),
            visits=_histogram(VISIT_EDGES, buyers.days),
            silences=_histogram(AGE_EDGES, buyers.ages),
            ages=_histogram(AGE_EDGES, bought.ages, weights),
            repeats=_histogram(REPEAT_EDGES, bought.days, weights),
            amounts=_histogram(LOG_AMOUNT_EDGES, bought.log_amounts, weights),
            scores=sums.reshape(len(Score), -1).astype(np.float64),
        )
        return tally, scores

    def _scores(self, people: People, bought: _Summary) -> Scores:
        histories = people.purchases
        inside = _Summary.of(histories, *self._measured_above(histories.categories))
        counts = np.maximum(np.bincount(bought.owners, minlength=len(people)), 1)
        usual_log_amounts = np.bincount(bought.owners, bought.log_amounts, len(people)) / counts
        log_ratios = inside.log_amounts - usual_log_amounts[inside.owners]
        likers, liked, unbought = self._unbought(people, bought)
        parts = {
            Score.REPEATS: (inside.owners, inside.groups, 4 * (1 - inside.days**-0.5)),
            Score.RECENCY: (inside.owners, inside.groups, 2 * np.exp(-inside.ages / RECENCY_DAYS) - 0.8),
            Score.AMOUNT: (
                inside.owners,
                inside.groups,
                AMOUNT_WEIGHT * log_ratios.clip(-MOST_LOG_RATIO, MOST_LOG_RATIO),
            ),
            Score.UNBOUGHT: (likers, liked, unbought),
        }
        owners = np.concatenate([part[0] for part in parts.values()])
        cells = np.concatenate([score * len(self.measured) + part[1] for score, part in parts.items()])
        values = np.concatenate([part[2] for part in parts.values()])
        squared_norms = np.bincount(owners, values**2, len(people))
        return Scores(cells, values, (np.maximum(squared_norms, self._usual_likes) ** -0.5)[owners])

    def _unbought(self, people: People, bought: _Summary) -> tuple[Ints, Ints, Floats]:
        """Return each person and measured place with a like at or under it, and the part of those likes not bought."""
        likes = people.likes
        bought_keys = np.append(bought.owners << 16 | bought.groups, np.iinfo(np.int64).max)
        like_keys = likes.owners.astype(np.int64) << 16 | likes.items
        is_unbought = bought_keys[bought_keys.searchsorted(like_keys)] != like_keys
        rows, places = self._measured_above(likes.items)
        keys, pairs = np.unique(likes.owners[rows].astype(np.int64) << 16 | places, return_inverse=True)
        return keys >> 16, keys & 0xFFFF, np.bincount(pairs, is_unbought[rows]) / np.bincount(pairs)

    def _measured_above(self, categories: Ints) -> tuple[Ints, Ints]:
        """Return each pair of a place in `categories` and the place of a measured category at or above that one."""
        places = self._places_above[categories]
        is_measured = places >= 0
        return np.nonzero(is_measured)[0], places[is_measured]


def _histogram(edges: Ints, values: Ints | Floats, weights: Floats | None = None) -> Floats:
    bands = np.searchsorted(edges[1:-1], values, side="right")
    return np.bincount(bands, weights, len(edges) - 1).astype(np.float64)
