"""What Match says of audiences, categories and segments. All of it comes from synthetic people."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from horoball.v1.match_pb2 import Disc
from horoball_marketer.audience import Audience
from horoball_marketer.messages import Figure, Result


class ReachState(StrEnum):
    """Whether an audience has a reach, and if not, why.

    Attributes:
        ESTIMATED: It has one.
        MODEL_NOT_READY: The deployment has not finished its first rounds. The audience was still checked.
        TOO_SMALL: The audience cannot be told from nobody, given the noise.
        UNKNOWN: A state that is newer than this client.
    """

    ESTIMATED = auto()
    MODEL_NOT_READY = auto()
    TOO_SMALL = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class Category(Result):
    """A category that can be named in an audience.

    Attributes:
        id: Its id, which no renaming changes.
        name: Its own name, which other categories may share.
        path: The names from the top down, joined by " > ".
    """

    id: str
    name: str
    path: str


@dataclass(frozen=True, kw_only=True)
class CategoryEntry(Result):
    """A category in a list, with its reach.

    Attributes:
        category: The category.
        child_count: How many categories that can be targeted lie directly below it.
        reach: The people who like it, or None if `state` gives a reason.
        state: Whether it has a reach.
    """

    category: Category
    child_count: int
    reach: Figure | None
    state: ReachState


@dataclass(frozen=True, kw_only=True)
class Resolution(Result):
    """What an id, a path or a name stands for.

    Attributes:
        category: The category, or None if the name is unknown or ambiguous.
        reason: `UNKNOWN_CATEGORY`, `AMBIGUOUS_CATEGORY` or `SENSITIVE_CATEGORY`, or "" if it can be targeted.
        problem: The same in words.
    """

    category: Category | None
    reason: str
    problem: str


@dataclass(frozen=True, kw_only=True)
class AttributeEntry(Result):
    """An attribute that audiences may filter on.

    Attributes:
        name: Its name.
        values: The values that it can have.
        unknown_share: The part of everyone whose value is unknown, from 0 to 1. None until the model is ready.
    """

    name: str
    values: tuple[str, ...]
    unknown_share: Figure | None


@dataclass(frozen=True, kw_only=True)
class CategoryLift(Result):
    """How much more some people like a category than everyone does.

    Attributes:
        category: The category.
        share: The part of these people who like it, from 0 to 1.
        lift: That share over everyone's.
    """

    category: Category
    share: Figure
    lift: Figure


@dataclass(frozen=True, kw_only=True)
class AttributeLift(Result):
    """How much more often some people have an attribute's value than everyone does.

    Attributes:
        attribute: The attribute's name.
        value: The value.
        share: The part of these people who have it, from 0 to 1.
        lift: That share over everyone's.
    """

    attribute: str
    value: str
    share: Figure
    lift: Figure


@dataclass(frozen=True, kw_only=True)
class SyntheticPerson(Result):
    """A person who was drawn from the generator. No real person stands behind it.

    Attributes:
        name: "syntheticPeople/NUMBER", within one model.
        synthetic: Always True, so that a copied record still says what it is.
        score: The score for the audience that was asked about. Zero for an avatar.
        segment: The name of the person's segment, or "".
        likes: At most ten likes, with those that match the audience first.
        like_count: How many likes there are in all.
        dislikes: At most ten dislikes.
        attributes: The value of each attribute that is known.
    """

    name: str
    synthetic: bool
    score: float
    segment: str
    likes: tuple[Category, ...]
    like_count: int
    dislikes: tuple[Category, ...]
    attributes: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Segment(Result):
    """A group of people with a taste in common, as confirmed by phones. Each person is in at most one.

    Attributes:
        name: "segments/NUMBER". It keeps its number from model to model.
        display_name: Its name for people.
        size: The estimated number of its people.
        reach: The same with its interval, or None if it is too small to state.
        share: The part of everyone that is in it, from 0 to 1.
        audience: The audience that targets it: everyone who likes any of its distinctive categories.
        audience_reach: The people whom a campaign for that audience reaches, in this segment or not.
        coverage: The part of its people who are in that audience, from 0 to 1.
        interests: The categories that set it apart.
        attributes: The attributes' values that set it apart, most distinctive first.
        avatar: The synthetic person who stands for it.
        centre: The Frechet mean of its people.
    """

    name: str
    display_name: str
    size: int
    reach: Figure | None
    share: Figure
    audience: Audience
    audience_reach: Figure | None
    coverage: Figure
    interests: tuple[CategoryLift, ...]
    attributes: tuple[AttributeLift, ...]
    avatar: SyntheticPerson
    centre: tuple[float, ...]

    @property
    def number(self) -> int:
        """The number in the segment's name, which also marks it in the disc."""
        return int(self.name.removeprefix("segments/"))


@dataclass(frozen=True, kw_only=True)
class SegmentShare(Result):
    """A segment's part in an audience.

    Attributes:
        segment: The segment's name.
        display_name: Its name for people.
        share: The part of the audience that is in the segment, from 0 to 1.
        lift: That share over the segment's share of everyone.
    """

    segment: str
    display_name: str
    share: Figure
    lift: Figure


@dataclass(frozen=True, kw_only=True)
class UnknownShare(Result):
    """How many people a filter misses because their value is unknown.

    Attributes:
        attribute: The attribute that is filtered on.
        share: Their part, from 0 to 1, of the people who otherwise fit.
    """

    attribute: str
    share: Figure


@dataclass(frozen=True, kw_only=True)
class Threshold(Result):
    """What a phone applies to bring an audience to a chosen size.

    Attributes:
        score: The least score that is let in. Above 1 it narrows the audience, and below 1 it expands it.
    """

    score: float


@dataclass(frozen=True, kw_only=True)
class Match(Result):
    """What is known about an audience.

    Attributes:
        audience: The audience with its categories by id, as phones would get it.
        in_words: The audience read back as a sentence.
        state: Whether it has a reach.
        reach: The people who would be selected, or None if `state` gives a reason.
        plain_reach: The reach before a size was applied, if one was asked for and this can be stated.
        threshold: What phones would apply, if a size was asked for and the model is ready.
        reachable: The phones that may be shown offers, or None while the noise is too great.
        reachable_people: The estimate of those phones, which is always given.
        census_time: When phones were last counted, or None before that.
        dropped: The sensitive categories that were left out of OR-groups.
        unknown_shares: What each filter misses.
        segments: The audience's part in each segment.
        no_segments_reason: Why the deployment has no segments, or "" if it has some.
        related_categories: Other categories that its people like clearly more often than others do.
        synthetic_people: Its synthetic people, highest score first.
        disc: The points of its picture, as the protocol's own message, if they were asked for.
        warnings: What to know before relying on the figures.
    """

    audience: Audience
    in_words: str
    state: ReachState
    reach: Figure | None
    plain_reach: Figure | None
    threshold: Threshold | None
    reachable: Figure | None
    reachable_people: int
    census_time: datetime | None
    dropped: tuple[Category, ...]
    unknown_shares: tuple[UnknownShare, ...]
    segments: tuple[SegmentShare, ...]
    no_segments_reason: str
    related_categories: tuple[CategoryLift, ...]
    synthetic_people: tuple[SyntheticPerson, ...]
    disc: Disc | None
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SavedAudience(Result):
    """An audience that a marketer keeps for later.

    Attributes:
        name: "savedAudiences/ID".
        title: The marketer's name for it.
        audience: The audience, with its categories by id.
        size: How many people to aim for. Zero means the audience as stated.
        audience_in_words: The audience as a sentence, or "" if it has a problem.
        create_time: When it was saved.
        etag: A value that changes whenever its title, audience or size does.
        problem: Why it can no longer be targeted, or "" if it can.
        dropped_categories: The paths of its categories that have become sensitive, and are left out of it.
    """

    name: str
    title: str
    audience: Audience
    size: int
    audience_in_words: str
    create_time: datetime
    etag: str
    problem: str
    dropped_categories: tuple[str, ...]
