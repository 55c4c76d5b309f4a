"""Match: questions about audiences, answered from synthetic people.

Nothing here is random, and nothing here has seen a real person. So one model and one count of phones always give
a question the same answer, and asking costs no privacy.
"""

import copy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from horoball import limits
from horoball.arrays import Bools, Ints
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError, RefusedError
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.selection import Threshold, admitted, score
from horoball.tasks.facts import Facts
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.relations.beliefs import Beliefs
from horoball_server.learning.relations.similarity import Similarity
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_server.matching import segments
from horoball_server.matching.answers import Answer, Portrait, ReachState, Segment, Targeting
from horoball_server.matching.crowd import SyntheticCrowd, SyntheticRanking
from horoball_server.matching.disc import Disc, lay_out
from horoball_server.matching.overlaps import Overlaps, Relations
from horoball_server.matching.presence import Presence
from horoball_server.matching.proportions import AudienceShare, Proportion, Proportions
from horoball_server.matching.reach import ReachEstimator, Today
from horoball_server.matching.sizing import Candidates, cut

STALE_DAYS = 30
"""The age in days at which Match warns that reach is stale. It is twice the usual time between measurements."""
LOW_PARTICIPATION = 0.5
"""The fraction of phones that must report in a round, below which a warning says that participation is low."""
CANNOT_SIZE = "An audience cannot be brought to a size until there is a model that can state its reach."


class Matcher:
    """Answers questions about audiences from one model's synthetic people. It is safe to share between threads."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.schema = knowledge.schema
        self.synthetic = Synthetic.from_knowledge(knowledge)
        self.population = Presence({}, self.synthetic.counted_at if self.synthetic else 0)
        self._index = _Index(knowledge, self.synthetic) if self.synthetic else None

    def today(self, population: Presence) -> "Matcher":
        """Return a view of the matcher whose answers are scaled to the phones that are present now."""
        view = copy.copy(self)
        view.population = population
        if self._index:
            view._index = self._index.scaled(Today.of(self._index.synthetic, population))
            view.synthetic = view._index.synthetic
        return view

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
        """The population's segments, largest first. There are none while the population is too noisy to state."""
        return self._index.segments if self._index and not self._index.estimator.is_too_noisy else ()

    @property
    def segment_labels(self) -> Ints:
        """The number of the smallest segment that each synthetic person is in, or -1 for a person who is in none."""
        return self._index.labels if self._index else np.empty(0, np.int64)

    @property
    def reachable(self) -> Figure | None:
        """The number of phones that may be shown offers, or None if it cannot be stated."""
        return self._index.estimator.reach(Proportion(1, 0), with_empty=True) if self._index else None

    def portrait(self, segment: Segment) -> Portrait:
        """Return a segment's reach today, with the interests and attributes that set it apart."""
        assert self._index
        plain = self._index.proportions.of_audience(segment.audience)
        overlaps = self._index.overlaps(plain)
        interests = *overlaps.categories(segment.audience.named), *overlaps.related()
        return Portrait(self._index.estimator.reach(plain.share), interests, overlaps.attributes())

    @property
    def disc(self) -> Disc | None:
        """The picture of the taxonomy and the synthetic people, or None until there are synthetic people."""
        return self._index.disc() if self._index else None

    def match(self, audience: Audience, size: int = 0) -> Answer:
        """Describe an audience, brought to `size` people unless that is zero."""
        resolved = resolve(audience, self.schema)
        _check_size(size)
        resolved.check_size(size)
        if self._index is None or resolved.uses_purchases:
            return Answer(resolved, ReachState.MODEL_NOT_READY)
        return self._index.answer(resolved, size)

    def target(self, audience: ResolvedAudience, size: int = 0) -> Targeting:
        """Return a campaign's reach and threshold. Before the first model both are None, and a size is refused."""
        _check_size(size)
        audience.check_size(size)
        if size and (self._index is None or audience.uses_purchases or self._index.estimator.is_too_noisy):
            raise RefusedError("MODEL_NOT_READY", CANNOT_SIZE, field="size")
        if self._index is None or audience.uses_purchases:
            return Targeting(None, None)
        selection = self._index.select(audience, size)
        return Targeting(selection.reach, selection.threshold, selection.most)

    def share_also_in(self, audience: ResolvedAudience, other: ResolvedAudience) -> float | None:
        """Return the part of an audience's synthetic people who are in another too, or None if it has none."""
        if self._index is None or audience.uses_purchases or other.uses_purchases:
            return None
        people = admitted(audience, self._index.crowd)
        return (
            (people & admitted(other, self._index.crowd)).bit_count() / people.bit_count() if people else None
        )

    def category_reach(self, category: int) -> Figure | None:
        """Return the number of people in a category, or None if it cannot be stated."""
        if not self._index:
            return None
        return self._index.estimator.reach(self._index.proportions.of_category(category))

    def unknown_share(self, attribute: int) -> Figure | None:
        """Return the share of everyone whose value of an attribute is unknown, or None if it cannot be stated."""
        if not self._index or self._index.estimator.is_too_noisy:
            return None
        everyone = self._index.proportions.of_audience(resolve(Audience(), self.schema))
        return self._index.overlaps(everyone).unknown_share(attribute)


@dataclass(frozen=True, eq=False)
class _Selection:
    """The synthetic people whom an audience could hold, with its threshold and its reach before and after sizing."""

    candidates: Candidates
    plain: AudienceShare
    plain_reach: Figure | None
    reach: Figure | None
    threshold: Threshold | None
    most: float


class _Index:
    """The structures that are computed once from a model's synthetic people, so that each question is quick."""

    def __init__(self, knowledge: Knowledge, synthetic: Synthetic) -> None:
        schema = knowledge.schema
        people = synthetic.people
        model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
        self.synthetic = synthetic
        self.facts = Facts(schema)
        self.today = Today()
        self.crowd = crowd = SyntheticCrowd(schema, people)
        self.ranking = SyntheticRanking(schema, model, people)
        self.estimator = ReachEstimator(self.facts, synthetic, self.today)
        similarity = Similarity(schema.taxonomy)
        beliefs = Beliefs(similarity, crowd.memberships, synthetic.evidence, synthetic.correlation_error)
        self.proportions = Proportions(self.facts, synthetic, crowd, beliefs)
        self.relations = Relations(crowd, beliefs, self.proportions)
        self.segments = segments.find(self.relations, model, people)
        self._segment_groups = [self.proportions.conditions(segment.audience)[0] for segment in self.segments]
        holders = [crowd.marks_of(group.holders) for group in self._segment_groups]
        self.labels = np.full(crowd.size, -1)
        for number, marks in enumerate(holders):
            self.labels[marks] = number
        self.disc = cache(lambda: lay_out(schema.taxonomy, people, holders))

    def scaled(self, today: Today) -> "_Index":
        """Return a view of the index for a population that has changed since the synthetic people were fitted."""
        scaled = copy.copy(self)
        scaled.today = today
        scaled.proportions = self.proportions.grown(today.likes_growth)
        scaled.synthetic = replace(self.synthetic, reachable=self.synthetic.reachable * today.growth)
        scaled.estimator = ReachEstimator(self.facts, scaled.synthetic, today)
        return scaled

    def overlaps(self, measured: AudienceShare) -> Overlaps:
        return Overlaps(self.relations, measured, self.today.drift)

    def select(self, audience: ResolvedAudience, size: int) -> _Selection:
        """Return an audience's candidates and reach, with the threshold for `size` people unless that is zero."""
        people = admitted(audience, self.crowd)
        guessed = admitted(audience, self.crowd, guessing=True) & ~people if size else 0
        stated = self.crowd.marks_of(people)
        scores = score(audience, self.ranking, stated[: self.ranking.size].astype(np.float64))
        candidates = Candidates(stated, self.crowd.marks_of(guessed), scores)
        plain = self.proportions.of_audience(audience)
        threshold, share = cut(candidates, plain.share, size, self.synthetic) if size else (None, plain.share)
        plain_reach = self.estimator.reach(plain.share, with_empty=not (audience.groups or audience.filters))
        # A person with no data passes no filter, and has about the lowest score of all who are admitted.
        with_empty = not audience.filters and (threshold.score == 0 if threshold else not audience.groups)
        # A deep cut of an audience that clearly exists is uncertain, which is not the same as too small.
        reach = self.estimator.reach(share, may_be_nobody=plain_reach is not None, with_empty=with_empty)
        most = reach.high if reach else self.estimator.most(audience, share)
        return _Selection(candidates, plain, plain_reach, reach, threshold, most)

    def answer(self, audience: ResolvedAudience, size: int) -> Answer:
        selection = self.select(audience, size)
        answer = Answer(
            audience,
            ReachState.ESTIMATED if selection.reach else ReachState.TOO_SMALL,
            reach=selection.reach,
            plain_reach=selection.plain_reach if size else None,
            threshold=selection.threshold,
            unknown_shares=self._unknown_shares(audience),
        )
        if not selection.reach:
            return answer
        scores = selection.candidates.scores
        ranked = np.flatnonzero(_selected(selection)[: len(scores)])
        ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
        answer = replace(answer, people=ranked, scores=scores[ranked])
        # The sums describe only people who stated the interests, so a size does not change the description.
        if not selection.plain_reach:
            return answer
        overlaps = self.overlaps(selection.plain)
        return replace(answer, segments=overlaps.segments(self._segment_groups), related=overlaps.related())

    def _unknown_shares(self, audience: ResolvedAudience) -> dict[int, Figure]:
        """Return each filtered attribute's unknown share among those who fit the interests, if they can be stated."""
        if not audience.filters:
            return {}
        unfiltered = self.proportions.of_audience(replace(audience, filters=()))
        if not self.estimator.reach(unfiltered.share):
            return {}
        overlaps = self.overlaps(unfiltered)
        return {wanted.attribute: overlaps.unknown_share(wanted.attribute) for wanted in audience.filters}


def _selected(selection: _Selection) -> Bools:
    """Mark the audience's synthetic people. With a threshold, the marks cover only those who were scored."""
    candidates = selection.candidates
    if selection.threshold is None:
        return candidates.stated
    admissible = (candidates.stated | candidates.guessed)[: len(candidates.scores)]
    return np.asarray(admissible & (candidates.scores >= selection.threshold.score))


def _check_size(size: int) -> None:
    if not 0 <= size <= limits.MAX_AUDIENCE_SIZE:
        message = f"size must be from 1 to {limits.MAX_AUDIENCE_SIZE:,} people, or 0 for the plain audience."
        raise InvalidError("BAD_SIZE", message, field="size")
