"""Match's answers in words and tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from horoball.text import listed
from horoball_marketer import (
    CategoryEntry,
    CategoryLift,
    Match,
    ReachState,
    Segment,
    SegmentShare,
    SyntheticPerson,
    Threshold,
)
from horoball_wording import figures, times

LIKES_SHOWN = 4
THERE_ARE_MORE = "There are more. Search with more words to see them."
NONE_RELATED = "No other category is clearly related to this audience, as far as the private sums show."
ONLY_WORDS = "Only words were matched: the sentence model is absent or still loading."
SHARE_AND_LIFT = ">Share of audience", ">Lift over everyone"
SIZE_TOLERANCE = 0.99
"""The share of the size asked for below which an expanded audience is said to have run out of people."""


@dataclass(frozen=True)
class Section:
    """A titled table that describes an audience, for the terminal or a page."""

    title: str
    headings: Sequence[str]
    """The table's column headings. A heading that starts with ">" marks a column of figures."""
    rows: Sequence[Sequence[str]]


def headline(answer: Match) -> str:
    """State an audience's reach, or why there is none."""
    if answer.state == ReachState.MODEL_NOT_READY:
        return "No reach yet: the model is not ready, because its first rounds have not finished."
    reach = answer.reach
    if reach is None:
        return "Too small to state: the noise is greater than this audience."
    return f"Reach: {reach.estimate:,} people (95% interval {reach.low:,} to {reach.high:,})"


def everyday_headline(answer: Match) -> str:
    """State an audience's reach, or why there is none, for a marketer who has read no manual."""
    if answer.state == ReachState.MODEL_NOT_READY:
        return "It cannot be counted yet, since phones are still sending their first totals. You can use it anyway."
    if answer.reach is None:
        return "Too few people to count. Add interests, or remove a condition."
    return f"About {answer.reach.estimate:,} people, likely {figures.count(answer.reach).interval}"


def notes(answer: Match, size: int) -> Iterator[str]:
    """Yield every sentence that goes under an audience's reach: its cautions, its basis and any warnings."""
    yield from cautions(answer, size)
    if answer.threshold:
        yield f"Phones apply the score threshold {answer.threshold.score:.4g}."
    if answer.state == ReachState.ESTIMATED and not answer.related_categories:
        yield NONE_RELATED
    if answer.reach and answer.no_segments_reason:
        yield answer.no_segments_reason
    yield from basis(answer)
    yield from answer.warnings


def cautions(answer: Match, size: int) -> Iterator[str]:
    """Yield sentences on how the people counted differ from the audience as it was stated."""
    if answer.dropped:
        yield f"Left out as sensitive: {listed([category.path for category in answer.dropped], 'and')}."
    if answer.threshold:
        yield _sizing(answer, answer.threshold, size)
    for unknown in answer.unknown_shares:
        share = figures.share(unknown.share)
        yield f"{unknown.attribute} is unknown for {share} of the people who otherwise fit. They are left out."


def basis(answer: Match, when: Callable[[datetime], str] = times.minute) -> Iterator[str]:
    """Yield sentences on what an audience's reach was worked out from. `when` writes a time."""
    if answer.reachable:
        yield f"{figures.count_in_words(answer.reachable)} phones may be shown offers today."
    if answer.census_time and answer.state != ReachState.MODEL_NOT_READY:
        yield f"Interests were measured at {when(answer.census_time)}."


def sections(answer: Match) -> list[Section]:
    """Return the tables of an audience's related categories, segments and synthetic people, if they have rows."""
    names = {segment.segment: segment.display_name for segment in answer.segments}
    segments = [[segment.display_name, *_share_and_lift(segment)] for segment in answer.segments]
    related = [[entry.category.path, *_share_and_lift(entry)] for entry in answer.related_categories]
    people = [
        [f"{person.score:.3f}", names.get(person.segment, ""), portrait(person)]
        for person in answer.synthetic_people
    ]
    whose = " (of those who stated the interests)" if answer.threshold else ""
    found = [
        Section(f"Related categories{whose}", ["Category", *SHARE_AND_LIFT], related),
        Section(f"Segments{whose}", ["Segment", *SHARE_AND_LIFT], segments),
        Section("Top synthetic people (none is a real person)", [">Score", "Segment", "Person"], people),
    ]
    return [section for section in found if section.rows]


def portrait(person: SyntheticPerson) -> str:
    """Describe a synthetic person by a few of their likes and dislikes, and their attributes."""
    likes = [like.name for like in person.likes[:LIKES_SHOWN]]
    if person.like_count > len(likes):
        likes.append(f"{person.like_count - len(likes):,} more")
    sentences = [f"Likes {listed(likes, 'and')}." if likes else "States no likes."]
    if person.dislikes:
        dislikes = [dislike.name for dislike in person.dislikes[:2]]
        sentences.append(f"Dislikes include {listed(dislikes, 'and')}.")
    if person.attributes:
        traits = sorted(person.attributes.items())
        sentences += [f"{name.replace('_', ' ').capitalize()}: {value}." for name, value in traits]
    return " ".join(sentences)


def definition(segment: Segment) -> str:
    """Describe a segment by its distinctive categories."""
    return f"Keener than others on {listed(defining(segment), 'and')}"


def defining(segment: Segment) -> list[str]:
    """Return the names of a segment's distinctive categories, which its audience joins by OR."""
    own = segment.audience.all_of[0]
    return [interest.category.name for interest in segment.interests if interest.category.id in own]


def targeting(segment: Segment) -> str:
    """Say whom a campaign for a segment reaches, and how that differs from the segment."""
    reach = figures.count_in_words(segment.audience_reach) if segment.audience_reach else "a few"
    return (
        f"A campaign reaches everyone who likes any of these: {reach} people. "
        f"That takes in {figures.share(segment.coverage)} of this segment, and others besides"
    )


def marks(segment: Segment) -> list[str]:
    """Name the categories and attributes, beyond its distinctive ones, that set a segment apart, each with its lift."""
    own = segment.audience.all_of[0]
    related = [interest for interest in segment.interests if interest.category.id not in own]
    interests = [
        f"{interest.category.name} {figures.lift(interest.lift)}" for interest in related[:LIKES_SHOWN]
    ]
    traits = [
        f"{trait.attribute} {trait.value} {figures.lift(trait.lift)}" for trait in segment.attributes[:2]
    ]
    return interests + traits


def segment_size(segment: Segment) -> str:
    """State a segment's share of everyone and its number of people, or that they are too few."""
    if segment.reach:
        return f"{segment.share.estimate:.0%} of everyone, or {figures.count_in_words(segment.reach)} people"
    return "too small to state"


def category_reach(entry: CategoryEntry) -> str:
    """State how many people like a category, or that they are too few. Before there is a model, return ""."""
    withheld = "too small to state" if entry.state == ReachState.TOO_SMALL else ""
    return figures.count_in_words(entry.reach) if entry.reach else withheld


def _share_and_lift(part: SegmentShare | CategoryLift) -> tuple[str, str]:
    return figures.share(part.share), figures.lift(part.lift)


def _sizing(answer: Match, threshold: Threshold, size: int) -> str:
    plain = figures.count_in_words(answer.plain_reach) if answer.plain_reach else "the few"
    if answer.reach and answer.reach.estimate < SIZE_TOLERANCE * size:
        return f"{size:,} people cannot be reached: exclusions, attributes and dislikes always bind."
    if threshold.score < 1:
        return f"Expanded from {plain} who fit, with the people most like them."
    if answer.audience.likely_to_buy:
        return f"These are the likeliest buyers among {plain} who could be chosen."
    return f"Narrowed from {plain} who fit, to the keenest."
