"""The critic's task: public features of a person, whose sum tells real people from generated ones.

A critic that is linear in fixed features needs only their mean over real people, so one private sum serves
any number of adversarial steps. The coordinator chooses the features; the privacy of the sum does not
depend on that choice.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Bools, Floats, Ints, checked, require
from horoball.schema import Person, Schema
from horoball.schema.people import People
from horoball.tasks.facts import Facts, band_of

INDICES = ("crossed", "paired", "pairs", "combined")
"""The names of the critic's public inputs that hold integers. The others hold floats."""

CHUNK_CELLS = 2**22
"""How many values of a table of people are held at once when many are summed."""


@dataclass(frozen=True, eq=False)
class Features:
    """The public inputs of the critic's task, which say what features of a person a phone sends.

    A vector has four parts, each bounded alone so that none crowds out the others.

    1. The weighted facts. Only the interests are clipped: the profile's norm is the same for everyone, so its
       counts stay unbiased.
    2. An outer product, of some standardised facts with a few projections of them. It sums to a sketch of their
       covariance.
    3. For each of some pairs of facts, the product of how far each is from what people as active have.
    4. A table of some attributes, with a mark at the person's combination of values.
    """

    weights: Floats
    """The weight of each fact in the critic's vector. A fact of weight zero takes no place in it."""
    crossed: Ints
    """The indices of the facts in the critic's outer product."""
    centres: Floats
    """The mean that is subtracted from each fact in the outer product."""
    scales: Floats
    """The factor that standardises each fact in the outer product."""
    probes: Floats
    """The matrix that projects the facts in the outer product, with a row per fact and a column per projection."""
    norms: Floats
    """The greatest norm of each part of the critic's vector. In the first part, it bounds only the interests."""
    paired: Ints
    """The indices of the facts that are in one of the critic's pairs."""
    pair_centres: Floats
    """The mean of each paired fact among people who are equally active, with a row per band of activity."""
    pair_scales: Floats
    """The factor that standardises each paired fact."""
    pairs: Ints
    """The pairs of facts whose products are sent. Each row holds two places in the list of paired facts."""
    combined: Ints
    """The indices of the attributes whose combination of values the critic's table counts."""

    def to_arrays(self) -> Arrays:
        """Return the critic's features as a round's public inputs."""
        return {
            name: array.astype(np.int32 if name in INDICES else np.float32)
            for name, array in vars(self).items()
        }


class CriticTask:
    """The task that sends the features by which the generator's critic tells real people from generated ones.

    Someone who may not be shown offers sends zeros, so the generator makes only reachable people. So does someone who
    has stated nothing. The ledger charges for a vector's distance from zeros, and features that are centred could
    otherwise put an empty person a whole bound on the other side.
    """

    name = "critic"

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self.facts = Facts(schema)
        features = _validated(inputs, self.facts)
        self.features = features
        self.measured = np.flatnonzero(features.weights)
        self.table_shape = _table_shape(self.facts, features.combined)
        cells = math.prod(self.table_shape) if self.table_shape else 0
        lengths = len(self.measured), features.probes.size, len(features.pairs), cells
        self.length = sum(lengths)
        self._part_starts = np.cumsum(lengths)[:-1]

    def vector(self, person: Person, /) -> Floats:
        if person.is_empty or not person.reachable:
            return np.zeros(self.length)
        return self.total(People.of(self.facts.schema.taxonomy, [person]))

    def total(self, people: People) -> Floats:
        """Return the sum of many people's features, as their phones would send them if reachable and not empty."""
        held = self.facts.of(people)
        products = np.zeros(len(self.features.pairs))
        for rows, kept in self._products(*held, people):
            products += kept @ rows
        return np.concatenate([self._sketch(*held, len(people)), products, self._combined(people)])

    def sketch(self, people: People) -> Floats:
        """Return the first two parts of many people's summed features: the weighted facts and the outer product."""
        return self._sketch(*self.facts.of(people), len(people))

    def parts(self, values: Floats) -> list[Floats]:
        """Split a critic's vector, or a sum of them, into its four parts."""
        return np.split(values, self._part_starts)

    def pair_products(self, people: People) -> Iterator[tuple[Floats, Floats]]:
        """Yield people's products of paired facts, a chunk at a time, with the factor that clips each person's."""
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
        held = self._held(owners, facts, count, features.crossed)
        total = np.zeros(features.probes.shape)
        for rows in _chunks(count, len(features.crossed)):
            centred = held[rows] - features.centres
            left = centred * features.scales
            right = centred @ features.probes
            norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
            total += left.T @ (right * _kept(norms, features.norms[1])[:, None])
        return total

    def _products(self, owners: Ints, facts: Ints, people: People) -> Iterator[tuple[Floats, Floats]]:
        features = self.features
        bands = band_of(people)
        held = self._held(owners, facts, len(people), features.paired)
        first, second = features.pairs.T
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
        """Return a table of who has which of the wanted facts, with a row for each person."""
        columns = np.full(len(self.facts), -1)
        columns[wanted] = np.arange(len(wanted))
        held = np.zeros((count, len(wanted) + 1), bool)  # Other facts land in the spare column.
        held[owners, columns[facts]] = True
        return held[:, :-1]


def _table_shape(facts: Facts, combined: Ints) -> tuple[int, ...]:
    """Return the shape of the critic's table of attributes. Each axis has a place for unknown, then the values."""
    return tuple(len(facts.schema.attributes[attribute].values) + 1 for attribute in combined)


def _validated(inputs: Arrays, facts: Facts) -> Features:
    """Read the critic's features from a round's untrusted public inputs, or raise InvalidError."""
    crossed = _places(inputs, "crossed", len(facts))
    paired = _places(inputs, "paired", len(facts))
    features = Features(
        weights=checked(inputs, "weights", np.float32, len(facts)),
        crossed=crossed,
        centres=checked(inputs, "centres", np.float32, len(crossed)),
        scales=checked(inputs, "scales", np.float32, len(crossed)),
        probes=checked(inputs, "probes", np.float32, len(crossed), None),
        norms=checked(inputs, "norms", np.float32, 4),
        paired=paired,
        pair_centres=checked(inputs, "pair_centres", np.float32, facts.band_count, len(paired)),
        pair_scales=checked(inputs, "pair_scales", np.float32, len(paired)),
        pairs=checked(inputs, "pairs", np.int32, None, 2),
        combined=_places(inputs, "combined", len(facts.attributes)),
    )
    in_range = (features.pairs >= 0) & (features.pairs < len(paired))
    require(in_range.all(), "pairs", "name places in 'paired'")
    require((features.norms > 0).all(), "norms", "be positive")
    room = limits.MAX_VECTOR_LENGTH - len(facts)
    cells = math.prod(_table_shape(facts, features.combined))
    for name, length in (
        ("probes", max(len(crossed), 1) * features.probes.shape[1]),
        ("pairs", len(features.pairs)),
        ("combined", cells),
    ):
        room -= length
        require(room >= 0, name, "fit in one report")
    return features


def _places(inputs: Arrays, name: str, count: int) -> Ints:
    places = checked(inputs, name, np.int32, None)
    require(((places >= 0) & (places < count)).all(), name, "name only what this schema has")
    require(len(np.unique(places)) == len(places), name, "name nothing twice")
    return places


def _chunks(count: int, width: int) -> Iterator[slice]:
    step = max(1, CHUNK_CELLS // (width + 1))
    return (slice(start, start + step) for start in range(0, count, step))


def _kept(norms: Floats, greatest: float) -> Floats:
    """Return the factor that scales each norm down to at most `greatest`."""
    return np.asarray(greatest / np.maximum(norms, greatest))
