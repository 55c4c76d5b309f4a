"""The scores of a sample of the synthetic people, which order an audience and place its thresholds."""

import threading
from enum import Enum, auto

import numpy as np

from horoball.arrays import Floats
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Group
from horoball.offers.selection import chance_of_any, strengths
from horoball_server.matching.crowd import SyntheticCrowd

# Bounds on work.
RANKED_CELLS = 2**25
"""The most people times categories in a table of scores: 128 MiB, unless the fewest scored people need more."""
RANKED = (2_048, 16_384)
"""The least and the most synthetic people who are scored."""
BATCH = 512

GOLDEN_RATIO = (5**0.5 - 1) / 2
"""The fractional part of the golden ratio. Its multiples, modulo 1, are spread evenly and stand in for random draws."""


class Scoring(Enum):
    """A way of scoring the synthetic people. Each takes seconds, once for a model, so it waits until it is needed."""

    BY_LIKES = auto()
    AS_BUYERS = auto()


class SyntheticRanking:
    """The first few synthetic people, who are a fair sample, as a `Ranking` to score audiences with."""

    def __init__(self, model: ItemModel, crowd: SyntheticCrowd) -> None:
        self._model = model
        self._crowd = crowd
        self._taxonomy = model.schema.taxonomy
        self._locks = {scoring: threading.Lock() for scoring in Scoring}
        self._tables: dict[Scoring, Floats] = {}
        self.size = min(crowd.size, int(np.clip(RANKED_CELLS // len(self._taxonomy), *RANKED)))
        self.draws: Floats = np.arange(self.size) * GOLDEN_RATIO % 1

    @property
    def scorings(self) -> frozenset[Scoring]:
        """The ways in which the people have been scored so far."""
        return frozenset(self._tables)

    def strength(self, group: Group, /) -> Floats:
        """Return each scored person's total strength over the categories of a group."""
        table = self.table(Scoring.BY_LIKES)
        total = np.zeros(self.size, np.float32)
        for category in group.indices:
            total += table[:, category]
        return total.astype(np.float64)

    def buying_chance(self, group: Group, /) -> Floats:
        """Return each scored person's chance of buying in a group in the next 28 days."""
        return chance_of_any(self.table(Scoring.AS_BUYERS), group)

    def table(self, scoring: Scoring) -> Floats:
        """Return the scores of one kind, with a row for each scored person and a column for each category."""
        with self._locks[scoring]:  # Scoring takes seconds and much memory, so only one thread does it.
            if scoring not in self._tables:
                self._tables[scoring] = self._strengths() if scoring is Scoring.BY_LIKES else self._chances()
            return self._tables[scoring]

    def _strengths(self) -> Floats:
        people = self._crowd.people
        table = np.empty((self.size, len(self._taxonomy)), np.float32, order="F")  # It is read by columns.
        for start in range(0, self.size, BATCH):
            batch = [people[index] for index in range(start, min(start + BATCH, self.size))]
            scored = zip(batch, self._model.scores_of(batch), strict=True)
            table[start : start + BATCH] = [
                strengths(self._taxonomy, person, chances) for person, chances in scored
            ]
        return table

    def _chances(self) -> Floats:
        return LikelyBuyers(self._model).scores_of(self._crowd.shoppers().first(self.size))
