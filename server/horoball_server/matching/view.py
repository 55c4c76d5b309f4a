"""A model's synthetic people as they stand for today's phones: an audience's reach, its threshold and its makeup."""

from dataclasses import dataclass, replace

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import Threshold
from horoball_server.figures import Figure
from horoball_server.matching.answers import Answer, Portrait, ReachState, Targeting
from horoball_server.matching.counting import Count, Proportion, needed_groups
from horoball_server.matching.drift import Today
from horoball_server.matching.index import ModelIndex
from horoball_server.matching.overlaps import SEGMENT_WIDENING, Overlaps
from horoball_server.matching.presence import Presence
from horoball_server.matching.purchase_errors import with_purchase_errors
from horoball_server.matching.reach import ReachEstimator
from horoball_server.matching.sizing import Candidates, cut


@dataclass(frozen=True, eq=False)
class _Plain:
    """An audience as it was stated, before any size: its synthetic people, and its reach if that can be stated."""

    audience: ResolvedAudience
    count: Count
    reach: Figure | None


class View:
    """Counts and describes a model's synthetic people, scaled to the phones that are present at some time."""

    def __init__(self, index: ModelIndex, population: Presence) -> None:
        self.index = index
        self.reaches = ReachEstimator(index.facts, index.synthetic, Today.of(index.synthetic, population))
        histories = index.histories
        self._purchases_age = abs(population.now - histories.measured_at) / DAY_SECONDS if histories else 0.0
        self.recorded_days = (
            round(histories.behaviour.recorded_days + self._purchases_age) if histories else 0
        )
        """The mean number of days for which buyers' phones have been recording by today, or 0 if it is unmeasured."""

    def target(self, audience: ResolvedAudience, size: int) -> Targeting:
        """Return an audience's reach, with the threshold for `size` people unless that is zero."""
        plain = self._plain(audience)
        if size:
            return self._sized(plain, self._candidates(audience), size)
        return self._targeting(audience, plain.count.share, plain.reach, None)

    def answer(self, audience: ResolvedAudience, size: int) -> Answer:
        """Describe an audience, brought to `size` people unless that is zero."""
        plain = self._plain(audience)
        answer = Answer(audience, ReachState.TOO_SMALL, unknown_shares=self._unknown_shares(audience))
        if not (size or plain.reach):
            return answer
        candidates = self._candidates(audience)
        if size:
            sized = self._sized(plain, candidates, size)
            answer = replace(answer, reach=sized.reach, plain_reach=plain.reach, threshold=sized.threshold)
        else:
            answer = replace(answer, reach=plain.reach)
        if not answer.reach:
            return answer
        people = candidates.best_first(answer.threshold)
        answer = replace(answer, state=ReachState.ESTIMATED, people=people, scores=candidates.scores[people])
        # The sums describe only people who stated the interests, so a size does not change the description.
        if not plain.reach:
            return answer
        overlaps = self.overlaps(plain.count)
        segments = overlaps.ranked(self.index.segment_counts, SEGMENT_WIDENING)
        return replace(answer, segments=segments, related=overlaps.related(audience))

    def portrait(self, place: int) -> Portrait:
        """Describe the segment at a place among the model's segments."""
        segment = self.index.division.segments[place]
        members = self.index.segment_counts[place]
        targeted = self._plain(segment.audience)
        overlaps = self.overlaps(members)
        return Portrait(
            share=self.overlaps(self.index.everyone).ranked([members])[0].share,
            people=self.reaches.reach(members.share),
            audience_reach=targeted.reach,
            coverage=overlaps.ranked([targeted.count])[0].share,
            interests=(*overlaps.categories(segment.categories), *overlaps.related(segment.audience)),
            attributes=overlaps.attributes(self.index.schema),
        )

    def overlaps(self, count: Count) -> Overlaps:
        """Return the overlaps of some synthetic people with others, with the errors that they have today."""
        return Overlaps(self.index.estimator, count, self.reaches.drift)

    def _plain(self, audience: ResolvedAudience) -> _Plain:
        """Count the people in a plain audience, with the errors of its likes and of its purchases."""
        index = self.index
        count = index.estimator.of_audience(audience)
        if index.histories:
            share = with_purchase_errors(
                count.share, audience, index.crowd, index.histories, self._purchases_age
            )
            count = replace(count, share=share)
        if not index.estimator.is_clear(audience):
            return _Plain(audience, count, None)
        with_empty = not (needed_groups(audience) or audience.filters)
        return _Plain(audience, count, self.reaches.reach(count.share, with_empty=with_empty))

    def _candidates(self, audience: ResolvedAudience) -> Candidates:
        return Candidates.of(audience, self.index.crowd, self.index.ranking)

    def _sized(self, plain: _Plain, candidates: Candidates, size: int) -> Targeting:
        """Return the threshold that brings an audience nearest to a size, and the reach that it gives."""
        audience = plain.audience
        whole = plain.count.share
        threshold, share = cut(candidates, whole, size, self.reaches.people, self.index.estimator.usual_error)
        if audience.likely_to_buy:
            # The likeliest buyers are mostly earlier buyers, so their number is as uncertain as that of those.
            error = self.index.estimator.relative_error(audience.likely_to_buy)
            share = share.plus(0, error * min(share.value, whole.value - share.value))
        reach = None
        if plain.reach or threshold.expands:
            # A person with no data passes no filter, and has about the lowest score of all who are admitted.
            with_empty = not audience.filters and threshold.score == 0
            # A deep cut of an audience that clearly exists is uncertain, which is not the same as too small.
            reach = self.reaches.reach(share, may_be_nobody=plain.reach is not None, with_empty=with_empty)
        return self._targeting(audience, share, reach, threshold)

    def _targeting(
        self, audience: ResolvedAudience, share: Proportion, reach: Figure | None, threshold: Threshold | None
    ) -> Targeting:
        return Targeting(reach, threshold, reach.high if reach else self.reaches.most(audience, share))

    def _unknown_shares(self, audience: ResolvedAudience) -> dict[int, Figure]:
        """Return each filtered attribute's unknown share among those who fit the interests, if they can be stated."""
        if not audience.filters:
            return {}
        unfiltered = self._plain(replace(audience, filters=()))
        if not unfiltered.reach:
            return {}
        overlaps = self.overlaps(unfiltered.count)
        return {wanted.attribute: overlaps.unknown_share(wanted.attribute) for wanted in audience.filters}
