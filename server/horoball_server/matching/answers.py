"""What Match says. Categories, attributes and values are indices of the schema."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import Threshold
from horoball_server.figures import Figure
from horoball_server.matching.reach import Reach


class ReachState(Enum):
    MODEL_NOT_READY = auto()
    TOO_SMALL = auto()
    ESTIMATED = auto()


@dataclass(frozen=True)
class Targeting:
    """What a campaign needs to know about its audience."""

    reach: Reach | None
    threshold: Threshold | None
    most: float = math.inf
    """The most people that it could hold, even where no reach is stated."""


@dataclass(frozen=True)
class Lift:
    """The share of an audience who are in a category or segment, or have a value, and its ratio to everyone's."""

    index: int
    share: Figure
    lift: Figure


@dataclass(frozen=True, eq=False)
class Segment:
    """The people who like any of a few categories that go together."""

    name: str
    audience: ResolvedAudience
    centre: Floats
    avatar: int


@dataclass(frozen=True, eq=False)
class Portrait:
    """A segment as it is today."""

    reach: Reach | None
    interests: tuple[Lift, ...]
    """Its own categories, and then those related to it."""
    attributes: tuple[tuple[int, Lift], ...]
    """Each attribute that sets it apart, with the lift of its most distinctive value."""


@dataclass(frozen=True, eq=False)
class Answer:
    """Match's reply. An audience that is too small to state is not described either: that would be noise."""

    audience: ResolvedAudience
    state: ReachState
    reach: Reach | None = None
    plain_reach: Reach | None = None
    threshold: Threshold | None = None
    unknown_shares: Mapping[int, Figure] = field(default_factory=dict)
    segments: tuple[Lift, ...] = ()
    related: tuple[Lift, ...] = ()
    people: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Synthetic people in the audience, highest score first."""
    scores: Floats = field(default_factory=lambda: np.empty(0))
