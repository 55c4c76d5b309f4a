"""The critic's task: public features of a person, whose sum tells real people from generated ones.

A critic that is linear in fixed features needs only their mean over real people, so one private sum serves
any number of adversarial steps. The coordinator chooses the features; the privacy of the sum does not
depend on that choice.
"""

import math
from collections.abc import Iterator

import numpy as np

from horoball.arrays import Arrays, Bools, Floats, Ints
from horoball.schema import Person, Schema
from horoball.schema.people import People
from horoball.tasks.critic_features import table_shape, validated
from horoball.tasks.facts import Facts, band_of

CHUNK_CELLS = 2**22
"""How many values of a table of people are held at once when many are summed."""


class CriticTask:
    """Someone who may not be shown offers sends zeros, so the generator makes only reachable people.

    So does someone who has stated nothing. The ledger charges for a vector's distance from zeros, and features
    that are centred could otherwise put an empty person a whole bound on the other side.
    """

    name = "critic"

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self.facts = Facts(schema)
        self.features = features = validated(inputs, self.facts)
        self.measured = np.flatnonzero(features.weights)
        self.table_shape = table_shape(self.facts, features.combined)
        cells = math.prod(self.table_shape) if self.table_shape else 0
        lengths = len(self.measured), features.probes.size, len(features.pairs), cells
        self.length = sum(lengths)
        self._part_starts = np.cumsum(lengths)[:-1]

    def vector(self, person: Person, random: np.random.Generator, /) -> Floats:
        if person.is_empty or not person.reachable:
            return np.zeros(self.length)
        return self.total(People.of(self.facts.schema.taxonomy, [person]))

    def total(self, people: People) -> Floats:
        """Return the sum of these people's features, which are their vectors if they are reachable and not empty."""
        held = self.facts.of(people)
        products = sum(
            (kept @ rows for rows, kept in self._products(*held, people)), np.zeros(len(self.features.pairs))
        )
        return np.concatenate([self._sketch(*held, len(people)), products, self._combined(people)])

    def sketch(self, people: People) -> Floats:
        """Return the first two parts of `total`."""
        return self._sketch(*self.facts.of(people), len(people))

    def parts(self, values: Floats) -> list[Floats]:
        """Split a vector, or a sum of them, into its four parts."""
        return np.split(values, self._part_starts)

    def pair_products(self, people: People) -> Iterator[tuple[Floats, Floats]]:
        """Yield some people at a time: their products before clipping, and the part that clipping keeps."""
        return self._products(*self.facts.of(people), people)

    def _sketch(self, owners: Ints, facts: Ints, count: int) -> Floats:
        weighted = self._weighted(owners, facts, count)[self.measured]
        return np.concatenate([weighted, self._crossed(owners, facts, count).ravel()])

    def _weighted(self, owners: Ints, facts: Ints, count: int) -> Floats:
        weights = self.features.weights[facts].astype(np.float64)
        is_interest = facts < self.facts.interests.stop
        norms = np.sqrt(np.bincount(owners, weights**2 * is_interest, count))
        kept = np.where(is_interest, _kept(norms, self.features.norms[0])[owners], 1)
        return np.bincount(facts, weights * kept, len(self.facts)).astype(np.float64)

    def _crossed(self, owners: Ints, facts: Ints, count: int) -> Floats:
        features = self.features
        held, total = self._held(owners, facts, count, features.crossed), np.zeros(features.probes.shape)
        for rows in _chunks(count, len(features.crossed)):
            centred = held[rows] - features.centres
            left, right = centred * features.scales, centred @ features.probes
            norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
            total += left.T @ (right * _kept(norms, features.norms[1])[:, None])
        return total

    def _products(self, owners: Ints, facts: Ints, people: People) -> Iterator[tuple[Floats, Floats]]:
        features, bands = self.features, band_of(people)
        held, (first, second) = self._held(owners, facts, len(people), features.paired), features.pairs.T
        for rows in _chunks(len(people), len(features.paired) + len(features.pairs)):
            apart = (held[rows] - features.pair_centres[bands[rows]]) * features.pair_scales
            products = apart.take(first, axis=1) * apart.take(second, axis=1)
            yield products, _kept(np.linalg.norm(products, axis=1), features.norms[2])

    def _combined(self, people: People) -> Floats:
        if not self.table_shape:
            return np.empty(0)
        cells = np.ravel_multi_index(tuple(people.attributes.T[self.features.combined] + 1), self.table_shape)
        return np.bincount(cells, minlength=math.prod(self.table_shape)) * float(self.features.norms[3])

    def _held(self, owners: Ints, facts: Ints, count: int, wanted: Ints) -> Bools:
        """Return a row for each person and a column for each wanted fact."""
        columns = np.full(len(self.facts), -1)
        columns[wanted] = np.arange(len(wanted))
        held = np.zeros((count, len(wanted) + 1), bool)  # Other facts land in the spare column.
        held[owners, columns[facts]] = True
        return held[:, :-1]


def _chunks(count: int, width: int) -> Iterator[slice]:
    step = max(1, CHUNK_CELLS // (width + 1))
    return (slice(start, start + step) for start in range(0, count, step))


def _kept(norms: Floats, greatest: float) -> Floats:
    return np.asarray(greatest / np.maximum(norms, greatest))
