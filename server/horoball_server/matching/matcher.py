"""Match: questions about audiences, answered from synthetic people.

Nothing here is random, and nothing here has seen a real person. So one model and one count of phones always give
a question the same answer, and asking costs no privacy.
"""

import copy
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Floats, Ints
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError, RefusedError
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.selection import Threshold, admitted, score
from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.histories.history_model import HistoryModel
from horoball_server.learning.item_model.census import records_purchases
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_server.matching.answers import Answer, Portrait, ReachState, Segment, Targeting
from horoball_server.matching.counting import Count, Estimator, Proportion, needed_groups
from horoball_server.matching.crowd import SyntheticCrowd, SyntheticRanking, bits_of
from horoball_server.matching.disc import Disc, lay_out
from horoball_server.matching.drift import Today
from horoball_server.matching.overlaps import SEGMENT_WIDENING, Overlaps
from horoball_server.matching.presence import Presence
from horoball_server.matching.purchase_errors import with_purchase_errors
from horoball_server.matching.reach import ReachEstimator
from horoball_server.matching.segments import Division, divide
from horoball_server.matching.sizing import Candidates, cut

STALE_DAYS = 30
"""The age in days at which Match warns that reach is stale. It is twice the usual time between measurements."""
LOW_PARTICIPATION = 0.5
"""The fraction of phones that must report in a round, below which a warning says that participation is low."""
CANNOT_SIZE = "An audience cannot be brought to a size until there is a model that can state its reach."
PURCHASES_UNMEASURED = (
    "Purchases have not been measured yet. A learning plan measures them in its last round, "
    "once its census has found enough phones that hold any."
)
SEGMENTS_NOT_READY = "There are no segments until there is a model that can state a reach."
SEGMENTS_UNCHECKED = (
    "There are no segments yet: phones must confirm them first, in the last round of a learning plan. "
    "Apps that are too old for that round cannot."
)
SEGMENTS_UNCONFIRMED = (
    "There are no segments: phones have not confirmed any group of people with a taste of its own."
)


class Scoring(Enum):
    """A way of scoring the synthetic people. Each takes seconds, once for a model, so it waits until it is needed."""

    BY_LIKES = auto()
    AS_BUYERS = auto()


class Matcher:
    """Answers questions about audiences from one model's synthetic people. It is safe to share between threads."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.schema = knowledge.schema
        self.synthetic = Synthetic.from_knowledge(knowledge)
        self.population = Presence({}, self.synthetic.counted_at if self.synthetic else 0)
        self._view: _View | None = None
        if self.synthetic:
            index = _Index(knowledge, self.synthetic)
            self.synthetic = index.synthetic
            self._view = _View(index, Today(), self.population.now)

    def today(self, population: Presence) -> "Matcher":
        """Return a copy of the matcher whose answers are scaled to the phones that are present now."""
        scaled = copy.copy(self)
        scaled.population = population
        if self._view:
            index = self._view.index
            scaled._view = _View(index, Today.of(index.synthetic, population), population.now)
            scaled.synthetic = replace(index.synthetic, reachable=scaled._view.reaches.people)
        return scaled

    @property
    def scorings(self) -> frozenset[Scoring]:
        """The scorings that questions have needed so far."""
        return frozenset(self._view.index.scorings if self._view else ())

    def prepare(self, scorings: Iterable[Scoring]) -> None:
        """Score the synthetic people in these ways now, so that no question has to wait for that."""
        if self._view:
            for scoring in scorings:
                self._view.index.ranking(scoring)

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

    def warnings_about(self, audience: ResolvedAudience) -> list[str]:
        """Return sentences on what is not known of the purchases that an audience depends on."""
        if self._view is None:
            return []
        if not self._view.index.can_count(audience):
            return [PURCHASES_UNMEASURED]
        conditions = *audience.bought, *audience.not_bought
        window = max((condition.within_days for condition in conditions), default=0)
        recorded = self._view.recorded_days
        if window <= recorded:
            return []
        return [
            f"The window of {window} days is longer than phones have been recording purchases, which is about "
            f"{recorded} days on average. Earlier purchases do not count."
        ]

    def shoppers(self) -> People:
        """Return the synthetic people, which there must be, with the purchases that Match counts."""
        assert self._view
        return self._view.index.crowd.shoppers()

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
        if self._view is None or not self._view.index.can_count(resolved):
            return Answer(resolved, ReachState.MODEL_NOT_READY)
        return self._view.answer(resolved, size)

    def target(self, audience: ResolvedAudience, size: int = 0) -> Targeting:
        """Return a campaign's reach and threshold. Before the first model both are None, and a size is refused."""
        _check_size(size)
        audience.check_size(size)
        view = self._view if self._view and self._view.index.can_count(audience) else None
        if size and (view is None or view.reaches.is_too_noisy):
            message = " ".join([CANNOT_SIZE, *self.warnings_about(audience)])
            raise RefusedError("MODEL_NOT_READY", message, field="size")
        return view.select(audience, size).targeting if view else Targeting(None, None)

    def share_also_in(self, audience: ResolvedAudience, other: ResolvedAudience) -> float | None:
        """Return the part of an audience's synthetic people who are in another too, or None if it has none."""
        if self._view is None or not all(map(self._view.index.can_count, (audience, other))):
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
        self.histories = HistoryModel.from_knowledge(knowledge)
        behaviour = self.histories.behaviour if self.histories else None
        if self.histories:
            synthetic = replace(synthetic, people=self.histories.bounded(synthetic.people))
        self.synthetic = synthetic
        self.schema = knowledge.schema
        self.facts = Facts(self.schema)
        self._has_buyers = records_purchases(knowledge)
        self.crowd = SyntheticCrowd(self.schema, synthetic.people, behaviour)
        self.estimator = Estimator(self.facts, synthetic, self.crowd)
        self.checked = CheckedSegments.from_knowledge(knowledge)
        self._model = ItemModel.from_arrays(self.schema, knowledge.artefacts[ITEM_MODEL])
        self._scoring = threading.Lock()
        self.scorings: set[Scoring] = set()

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

    def can_count(self, audience: ResolvedAudience) -> bool:
        """Return False for an audience that depends on purchases, until a round has measured them.

        Where no phone has any, likely buyers are ranked by their likes, which the synthetic people have.
        """
        if self.histories or not audience.uses_purchases:
            return True
        return not (audience.bought or audience.not_bought or self._has_buyers)

    def candidates(self, audience: ResolvedAudience, *, guessing: bool) -> Candidates:
        """Return the people who could be in an audience, with their scores. Only when `guessing` are any guessed."""
        ranking = self.ranking(Scoring.AS_BUYERS if audience.likely_to_buy else Scoring.BY_LIKES)
        people = admitted(audience, self.crowd)
        guessed = admitted(audience, self.crowd, guessing=True) & ~people if guessing else 0
        stated = self.crowd.marks_of(people)
        scores = score(audience, ranking, stated[: ranking.size].astype(np.float64))
        return Candidates(stated, self.crowd.marks_of(guessed), scores)

    def ranking(self, scoring: Scoring) -> SyntheticRanking:
        """Return the ranking of the synthetic people, with them scored in a given way."""
        with self._scoring:  # Scoring the people takes seconds and much memory, so only one thread does it.
            ranking = self._ranking
        if scoring is Scoring.AS_BUYERS:
            ranking.buying_chances()
        self.scorings.add(scoring)
        return ranking

    @cached_property
    def _ranking(self) -> SyntheticRanking:
        return SyntheticRanking(self.schema, self._model, self.crowd)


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

    def __init__(self, index: _Index, today: Today, now: float) -> None:
        self.index = index
        self._purchases_age = abs(now - index.histories.measured_at) / DAY_SECONDS if index.histories else 0.0
        self.reaches = ReachEstimator(index.facts, index.synthetic, today)

    @property
    def recorded_days(self) -> int:
        """The mean number of days for which buyers' phones have been recording by today, or 0 if it is unmeasured."""
        histories = self.index.histories
        return round(histories.behaviour.recorded_days + self._purchases_age) if histories else 0

    def overlaps(self, count: Count) -> Overlaps:
        return Overlaps(self.index.estimator, count, self.reaches.drift)

    def select(self, audience: ResolvedAudience, size: int) -> _Selection:
        """Return an audience's count and reach, with the threshold for `size` people unless that is zero."""
        plain = self._count(audience)
        plain_reach = None
        if self.index.estimator.is_clear(audience):
            plain_reach = self.reaches.reach(
                plain.share, with_empty=not (needed_groups(audience) or audience.filters)
            )
        if not size:
            return _Selection(plain, plain_reach, self._targeting(audience, plain.share, plain_reach, None))
        candidates = self.index.candidates(audience, guessing=True)
        error = self.index.synthetic.correlation_error
        threshold, share = cut(candidates, plain.share, size, self.reaches.people, error)
        if audience.likely_to_buy:
            # The likeliest buyers are mostly earlier buyers, so their number is as uncertain as that of those.
            error = self.index.estimator.relative_error(audience.likely_to_buy)
            share = share.plus(0, error * min(share.value, plain.share.value - share.value))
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

    def _count(self, audience: ResolvedAudience) -> Count:
        """Count the people in a plain audience, with the errors of its likes and of its purchases."""
        count = self.index.estimator.of_audience(audience)
        if (histories := self.index.histories) is None:
            return count
        share = with_purchase_errors(count.share, audience, self.index.crowd, histories, self._purchases_age)
        return replace(count, share=share)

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
