"""Match: questions about audiences, answered from synthetic people.

Nothing here is random, and nothing here has seen a real person. So one model and one count of phones always give
a question the same answer, and asking costs no privacy.
"""

import copy
import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Floats, Ints
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError, RefusedError
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.selection import Threshold, admitted, score
from horoball.tasks.facts import Facts
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_server.matching.answers import Answer, Portrait, ReachState, Segment, Targeting
from horoball_server.matching.counting import Count, Estimator, Proportion
from horoball_server.matching.crowd import SyntheticCrowd, SyntheticRanking, bits_of
from horoball_server.matching.disc import Disc, lay_out
from horoball_server.matching.drift import Today
from horoball_server.matching.overlaps import SEGMENT_WIDENING, Overlaps
from horoball_server.matching.presence import Presence
from horoball_server.matching.reach import ReachEstimator
from horoball_server.matching.segments import Division, divide
from horoball_server.matching.sizing import Candidates, cut

STALE_DAYS = 30
"""The age in days at which Match warns that reach is stale. It is twice the usual time between measurements."""
LOW_PARTICIPATION = 0.5
"""The fraction of phones that must report in a round, below which a warning says that participation is low."""
CANNOT_SIZE = "An audience cannot be brought to a size until there is a model that can state its reach."
SEGMENTS_NOT_READY = "There are no segments until there is a model that can state a reach."
SEGMENTS_UNCHECKED = (
    "There are no segments yet: phones must confirm them first, in the last round of a learning plan. "
    "Apps that are too old for that round cannot."
)
SEGMENTS_UNCONFIRMED = (
    "There are no segments: phones have not confirmed any group of people with a taste of its own."
)


class Matcher:
    """Answers questions about audiences from one model's synthetic people. It is safe to share between threads."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.schema = knowledge.schema
        self.synthetic = Synthetic.from_knowledge(knowledge)
        self.population = Presence({}, self.synthetic.counted_at if self.synthetic else 0)
        self._view: _View | None = None
        if self.synthetic:
            self._view = _View(_Index(knowledge, self.synthetic), Today())

    def today(self, population: Presence) -> "Matcher":
        """Return a copy of the matcher whose answers are scaled to the phones that are present now."""
        scaled = copy.copy(self)
        scaled.population = population
        if self._view:
            index = self._view.index
            scaled._view = _View(index, Today.of(index.synthetic, population))
            scaled.synthetic = replace(index.synthetic, reachable=scaled._view.reaches.people)
        return scaled

    @property
    def warnings(self) -> list[str]:
        """Sentences that say why Match's intervals are wider than usual, if they are."""
        if (synthetic := self.synthetic) is None:
            return []
        days = (self.population.now - synthetic.counted_at) / DAY_SECONDS
        found = []
        if days > STALE_DAYS:
            found.append(f"Reach is stale: it was last measured {days:.0f} days ago.")
        if synthetic.cohort < LOW_PARTICIPATION * synthetic.phones:
            share = synthetic.cohort / synthetic.phones
            found.append(
                f"Participation is low: {share:.0%} of phones reported when reach was last measured."
            )
        return found

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The segments that phones have confirmed, by number. There are none while the population is too noisy."""
        return (
            self._view.index.division.segments if self._view and not self._view.reaches.is_too_noisy else ()
        )

    @property
    def no_segments_reason(self) -> str:
        """A sentence that says why there are no segments, or "" if there are some."""
        if self._view is None or self._view.reaches.is_too_noisy:
            return SEGMENTS_NOT_READY
        if self._view.index.checked is None:
            return SEGMENTS_UNCHECKED
        return "" if self.segments else SEGMENTS_UNCONFIRMED

    @property
    def segment_labels(self) -> Ints:
        """Each synthetic person's place in `segments`, or -1 for a person who is in none."""
        return self._view.index.division.labels if self._view else np.empty(0, np.int64)

    @property
    def reachable(self) -> Figure | None:
        """The number of phones that may be shown offers, or None if it cannot be stated."""
        return self._view.reaches.reach(Proportion(1), with_empty=True) if self._view else None

    def portrait(self, place: int) -> Portrait:
        """Describe the segment at a place in `segments`, as it is today."""
        assert self._view
        view = self._view
        segment = self.segments[place]
        members = view.index.segment_counts[place]
        targeted = view.select(segment.audience, 0)
        everyone = view.index.estimator.of_audience(resolve(Audience(), self.schema))
        overlaps = view.overlaps(members)
        return Portrait(
            share=view.overlaps(everyone).ranked([members])[0].share,
            people=view.reaches.reach(members.share),
            audience_reach=targeted.plain_reach,
            coverage=overlaps.ranked([targeted.plain])[0].share,
            interests=(*overlaps.categories(segment.categories), *overlaps.related(segment.audience)),
            attributes=overlaps.attributes(self.schema),
        )

    @property
    def disc(self) -> Disc | None:
        """The picture of the taxonomy and the synthetic people, or None until there are synthetic people."""
        return self._view.index.disc if self._view else None

    def match(self, audience: Audience, size: int = 0) -> Answer:
        """Describe an audience, brought to `size` people unless that is zero."""
        resolved = resolve(audience, self.schema)
        _check_size(size)
        resolved.check_size(size)
        if self._view is None or resolved.uses_purchases:
            return Answer(resolved, ReachState.MODEL_NOT_READY)
        return self._view.answer(resolved, size)

    def target(self, audience: ResolvedAudience, size: int = 0) -> Targeting:
        """Return a campaign's reach and threshold. Before the first model both are None, and a size is refused."""
        _check_size(size)
        audience.check_size(size)
        if size and (self._view is None or audience.uses_purchases or self._view.reaches.is_too_noisy):
            raise RefusedError("MODEL_NOT_READY", CANNOT_SIZE, field="size")
        if self._view is None or audience.uses_purchases:
            return Targeting(None, None)
        return self._view.select(audience, size).targeting

    def share_also_in(self, audience: ResolvedAudience, other: ResolvedAudience) -> float | None:
        """Return the part of an audience's synthetic people who are in another too, or None if it has none."""
        if self._view is None or audience.uses_purchases or other.uses_purchases:
            return None
        crowd = self._view.index.crowd
        people = admitted(audience, crowd)
        return (people & admitted(other, crowd)).bit_count() / people.bit_count() if people else None

    def category_reach(self, category: int) -> Figure | None:
        """Return the number of people in a category, or None if it cannot be stated."""
        if not self._view or self._view.index.estimator.clarity[category] < 1:
            return None
        return self._view.reaches.reach(self._view.index.estimator.of_category(category).share)

    def unknown_share(self, attribute: int) -> Figure | None:
        """Return the share of everyone whose value of an attribute is unknown, or None if it cannot be stated."""
        if not self._view or self._view.reaches.is_too_noisy:
            return None
        everyone = self._view.index.estimator.of_audience(resolve(Audience(), self.schema))
        return self._view.overlaps(everyone).unknown_share(attribute)


class _Index:
    """The structures that make questions about a model's synthetic people quick. The costly ones wait for a use."""

    def __init__(self, knowledge: Knowledge, synthetic: Synthetic) -> None:
        self.synthetic = synthetic
        self.schema = knowledge.schema
        self.facts = Facts(self.schema)
        self.crowd = SyntheticCrowd(self.schema, synthetic.people)
        self.estimator = Estimator(self.facts, synthetic, self.crowd)
        self.checked = CheckedSegments.from_knowledge(knowledge)
        self._model = ItemModel.from_arrays(self.schema, knowledge.artefacts[ITEM_MODEL])
        self._scoring = threading.Lock()

    @cached_property
    def division(self) -> Division:
        return divide(self.schema, self.synthetic.people, self.checked)

    @cached_property
    def segment_counts(self) -> list[Count]:
        counts = []
        for place, segment in enumerate(self.division.segments):
            members = bits_of(self.division.labels == place)
            share = Proportion(self.crowd.share(members), segment.share_error, segment.share_error)
            counts.append(Count(self.crowd.words_of(members), share))
        return counts

    @cached_property
    def disc(self) -> Disc:
        return lay_out(self.schema.taxonomy, self.synthetic.people, self.division)

    def candidates(self, audience: ResolvedAudience, *, guessing: bool) -> Candidates:
        """Return the people who could be in an audience, with their scores. Only when `guessing` are any guessed."""
        with self._scoring:  # Scoring the people takes seconds and much memory, so only one thread does it.
            ranking = self._ranking
        people = admitted(audience, self.crowd)
        guessed = admitted(audience, self.crowd, guessing=True) & ~people if guessing else 0
        stated = self.crowd.marks_of(people)
        scores = score(audience, ranking, stated[: ranking.size].astype(np.float64))
        return Candidates(stated, self.crowd.marks_of(guessed), scores)

    @cached_property
    def _ranking(self) -> SyntheticRanking:
        return SyntheticRanking(self.schema, self._model, self.synthetic.people)


@dataclass(frozen=True, eq=False)
class _Selection:
    """An audience's plain count and reach, and what it becomes at the size that was asked for."""

    plain: Count
    plain_reach: Figure | None
    targeting: Targeting
    candidates: Candidates | None = None
    """The people among whom the threshold was placed, or None if no size was asked for."""


class _View:
    """A model's synthetic people, standing for the population as it is today."""

    def __init__(self, index: _Index, today: Today) -> None:
        self.index = index
        self.reaches = ReachEstimator(index.facts, index.synthetic, today)

    def overlaps(self, count: Count) -> Overlaps:
        return Overlaps(self.index.estimator, count, self.reaches.drift)

    def select(self, audience: ResolvedAudience, size: int) -> _Selection:
        """Return an audience's count and reach, with the threshold for `size` people unless that is zero."""
        plain = self.index.estimator.of_audience(audience)
        plain_reach = None
        if self.index.estimator.is_clear(audience):
            plain_reach = self.reaches.reach(
                plain.share, with_empty=not (audience.groups or audience.filters)
            )
        if not size:
            return _Selection(plain, plain_reach, self._targeting(audience, plain.share, plain_reach, None))
        candidates = self.index.candidates(audience, guessing=True)
        error = self.index.synthetic.correlation_error
        threshold, share = cut(candidates, plain.share, size, self.reaches.people, error)
        reach = None
        if plain_reach or threshold.expands:
            # A person with no data passes no filter, and has about the lowest score of all who are admitted.
            with_empty = not audience.filters and threshold.score == 0
            # A deep cut of an audience that clearly exists is uncertain, which is not the same as too small.
            reach = self.reaches.reach(share, may_be_nobody=plain_reach is not None, with_empty=with_empty)
        return _Selection(plain, plain_reach, self._targeting(audience, share, reach, threshold), candidates)

    def answer(self, audience: ResolvedAudience, size: int) -> Answer:
        selection = self.select(audience, size)
        targeting = selection.targeting
        answer = Answer(
            audience,
            ReachState.ESTIMATED if targeting.reach else ReachState.TOO_SMALL,
            reach=targeting.reach,
            plain_reach=selection.plain_reach if size else None,
            threshold=targeting.threshold,
            unknown_shares=self._unknown_shares(audience),
        )
        if not targeting.reach:
            return answer
        candidates = selection.candidates or self.index.candidates(audience, guessing=False)
        people, scores = _best_first(candidates, targeting.threshold)
        answer = replace(answer, people=people, scores=scores)
        # The sums describe only people who stated the interests, so a size does not change the description.
        if not selection.plain_reach:
            return answer
        overlaps = self.overlaps(selection.plain)
        return replace(
            answer,
            segments=overlaps.ranked(self.index.segment_counts, SEGMENT_WIDENING),
            related=overlaps.related(audience),
        )

    def _targeting(
        self, audience: ResolvedAudience, share: Proportion, reach: Figure | None, threshold: Threshold | None
    ) -> Targeting:
        return Targeting(reach, threshold, reach.high if reach else self.reaches.most(audience, share))

    def _unknown_shares(self, audience: ResolvedAudience) -> dict[int, Figure]:
        """Return each filtered attribute's unknown share among those who fit the interests, if they can be stated."""
        if not audience.filters:
            return {}
        unfiltered = self.select(replace(audience, filters=()), 0)
        if not unfiltered.plain_reach:
            return {}
        overlaps = self.overlaps(unfiltered.plain)
        return {wanted.attribute: overlaps.unknown_share(wanted.attribute) for wanted in audience.filters}


def _best_first(candidates: Candidates, threshold: Threshold | None) -> tuple[Ints, Floats]:
    """Return the scored synthetic people who are in the audience, and their scores, highest first."""
    scores = candidates.scores
    is_selected = (candidates.stated | candidates.guessed)[: len(scores)]
    if threshold:
        is_selected &= scores >= threshold.score
    people = np.flatnonzero(is_selected)
    people = people[np.argsort(-scores[people], kind="stable")]
    return people, scores[people]


def _check_size(size: int) -> None:
    if not 0 <= size <= limits.MAX_AUDIENCE_SIZE:
        message = f"size must be from 1 to {limits.MAX_AUDIENCE_SIZE:,} people, or 0 for the plain audience."
        raise InvalidError("BAD_SIZE", message, field="size")
