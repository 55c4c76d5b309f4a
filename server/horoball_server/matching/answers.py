"""The types of Match's answers. Categories, attributes and values in them are indices of the schema."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import Threshold
from horoball_server.figures import Figure


class ReachState(Enum):
    """Whether Match can state an audience's reach and, if it cannot, the reason."""

    MODEL_NOT_READY = auto()
    TOO_SMALL = auto()
    ESTIMATED = auto()


@dataclass(frozen=True)
class Targeting:
    """An audience's reach, and the threshold that brings it to a size, which are what a campaign needs from Match."""

    reach: Figure | None
    threshold: Threshold | None
    most: float = math.inf
    """The most people that the audience could hold, which is given even where no reach is stated."""


@dataclass(frozen=True)
class Lift:
    """The share of an audience who are in a category or segment, or have a value, and its ratio to everyone's."""

    index: int
    share: Figure
    lift: Figure


@dataclass(frozen=True, eq=False)
class Segment:
    """A segment of the population: the people whose taste is nearest one centre, as confirmed by phones."""

    number: int
    """The number by which marketers know the segment. It stays with it from one model to the next."""
    name: str
    categories: Ints
    """The categories that set the segment apart, the most distinctive first."""
    audience: ResolvedAudience
    """The audience that targets the segment, which is everyone who likes any of its categories."""
    share_error: float
    """The standard error of the segment's share, as phones counted it."""
    centre: Floats
    avatar: int
    """The index of the synthetic person who stands for the segment."""


@dataclass(frozen=True, eq=False)
class Portrait:
    """A segment's size today and its audience's, with the interests and attributes that set its people apart."""

    share: Figure
    people: Figure | None
    audience_reach: Figure | None
    coverage: Figure
    """The part of the segment's people who are in its audience."""
    interests: tuple[Lift, ...]
    """The lifts of the segment's own categories, and then of those related to it."""
    attributes: tuple[tuple[int, Lift], ...]
    """Each attribute that sets the segment apart, with the lift of its most distinctive value."""


@dataclass(frozen=True, eq=False)
class Answer:
    """Match's description of an audience.

    One that is too small to state is not described, since that would be noise.
    """

    audience: ResolvedAudience
    state: ReachState
    reach: Figure | None = None
    plain_reach: Figure | None = None
    """The audience's reach before it was brought to a size, or None if no size was asked for."""
    threshold: Threshold | None = None
    unknown_shares: Mapping[int, Figure] = field(default_factory=dict)
    segments: tuple[Lift, ...] = ()
    related: tuple[Lift, ...] = ()
    people: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The indices of the synthetic people in the audience, highest score first."""
    scores: Floats = field(default_factory=lambda: np.empty(0))
