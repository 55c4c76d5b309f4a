"""The public inputs of the critic's task, and the checks that a phone makes of them."""

import math
from dataclasses import dataclass, fields

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, Ints, checked
from horoball.errors import InvalidError
from horoball.tasks.facts import Facts

INDICES = ("crossed", "paired", "pairs", "combined")
"""The public inputs that are integers."""


@dataclass(frozen=True, eq=False)
class Features:
    """The public inputs. A vector has four parts, each bounded alone so that none crowds out the others.

    1. The weighted facts. Only the interests are clipped: the profile's norm is the same for everyone, so its
       counts stay unbiased.
    2. An outer product, of some standardised facts with a few projections of them. It sums to a sketch of their
       covariance.
    3. For each of some pairs of facts, the product of how far each is from what people as active have.
    4. A table of some attributes, with a mark at the person's combination of values.
    """

    weights: Floats
    """One for each fact. Facts of weight zero take no place in the vector."""
    crossed: Ints
    """The facts in the outer product."""
    centres: Floats
    scales: Floats
    probes: Floats
    """Crossed facts by projections."""
    norms: Floats
    """The greatest norm of the interests, and of each of the other three parts."""
    paired: Ints
    """The facts that are in a pair."""
    pair_centres: Floats
    """Bands of activity by paired facts."""
    pair_scales: Floats
    pairs: Ints
    """A row for each pair, with two places in `paired`."""
    combined: Ints
    """The attributes of the table."""

    def to_arrays(self) -> Arrays:
        names = (one.name for one in fields(self))
        return {
            name: getattr(self, name).astype(np.int32 if name in INDICES else np.float32) for name in names
        }


def table_shape(facts: Facts, combined: Ints) -> tuple[int, ...]:
    return tuple(len(facts.schema.attributes[attribute].values) + 1 for attribute in combined)


def validated(inputs: Arrays, facts: Facts) -> Features:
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
    _require(
        ((features.pairs >= 0) & (features.pairs < len(paired))).all(), "pairs", "name places in 'paired'"
    )
    _require((features.norms > 0).all(), "norms", "be positive")
    room = limits.MAX_VECTOR_LENGTH - len(facts)
    cells = math.prod(table_shape(facts, features.combined))
    for name, length in (
        ("probes", max(len(crossed), 1) * features.probes.shape[1]),
        ("pairs", len(features.pairs)),
        ("combined", cells),
    ):
        room -= length
        _require(room >= 0, name, "fit in one report")
    return features


def _places(inputs: Arrays, name: str, count: int) -> Ints:
    places = checked(inputs, name, np.int32, None)
    _require(((places >= 0) & (places < count)).all(), name, "name only what this schema has")
    _require(len(np.unique(places)) == len(places), name, "name nothing twice")
    return places


def _require(valid: bool | np.bool_, name: str, wanted: str) -> None:
    if not valid:
        raise InvalidError("BAD_PUBLIC_INPUTS", f"The public input {name!r} must {wanted}.", field=name)
