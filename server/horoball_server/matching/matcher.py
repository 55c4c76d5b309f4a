"""Match: questions about audiences, answered from synthetic people.

Nothing here is random, and nothing here has seen a real person. So one model and one count of phones always give
a question the same answer, and asking costs no privacy.

`ModelIndex` holds what is worked out once for a model, and `View` scales that to today's phones. `Matcher` is the way
in to both, and has an answer for every question even before a model can count anyone.
"""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import InvalidError, RefusedError
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.selection import admitted
from horoball.schema.people import People
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.step import Knowledge
from horoball_server.matching import notices
from horoball_server.matching.answers import Answer, Portrait, ReachState, Segment, Targeting
from horoball_server.matching.counting import Proportion
from horoball_server.matching.disc import Disc
from horoball_server.matching.index import ModelIndex
from horoball_server.matching.presence import Presence
from horoball_server.matching.ranking import Scoring
from horoball_server.matching.view import View


class Matcher:
    """Answers questions about audiences from one model's synthetic people. It is safe to share between threads."""

    def __init__(self, knowledge: Knowledge) -> None:
        synthetic = Synthetic.from_knowledge(knowledge)
        self.schema = knowledge.schema
        self.population = Presence({}, synthetic.counted_at if synthetic else 0)
        self._judging_purchases = 1.0
        self._view = View(ModelIndex(knowledge, synthetic), self.population) if synthetic else None

    def today(self, population: Presence, judging_purchases: float = 1.0) -> "Matcher":
        """Return a copy of the matcher whose answers are scaled to the phones that are present now.

        `judging_purchases` is the part of them whose SDK can show an offer that is aimed by purchases.
        """
        scaled = copy.copy(self)
        scaled.population = population
        scaled._judging_purchases = judging_purchases
        scaled._view = View(self._view.index, population) if self._view else None
        return scaled

    def match(self, audience: Audience, size: int = 0) -> Answer:
        """Describe an audience, brought to `size` people unless that is zero."""
        resolved = resolve(audience, self.schema)
        _check_size(resolved, size)
        view = self._counting(resolved)
        return view.answer(resolved, size) if view else Answer(resolved, ReachState.MODEL_NOT_READY)

    def target(self, audience: ResolvedAudience, size: int = 0) -> Targeting:
        """Return a campaign's reach and threshold. Before the first model both are None, and a size is refused."""
        _check_size(audience, size)
        view = self._counting(audience)
        if size and not (view and self._stating):
            message = " ".join([notices.CANNOT_SIZE, *self.warnings_about(audience)])
            raise RefusedError("MODEL_NOT_READY", message, field="size")
        return view.target(audience, size) if view else Targeting(None, None)

    def share_also_in(self, audience: ResolvedAudience, other: ResolvedAudience) -> float | None:
        """Return the part of an audience's synthetic people who are in another too, or None if it has none."""
        if not (view := self._counting(audience, other)):
            return None
        crowd = view.index.crowd
        people = admitted(audience, crowd)
        return (people & admitted(other, crowd)).bit_count() / people.bit_count() if people else None

    def category_reach(self, category: int) -> Figure | None:
        """Return the number of people in a category, or None if it cannot be stated."""
        if not self._view or self._view.index.estimator.clarity[category] < 1:
            return None
        return self._view.reaches.reach(self._view.index.estimator.of_category(category).share)

    def unknown_share(self, attribute: int) -> Figure | None:
        """Return the share of everyone whose value of an attribute is unknown, or None if it cannot be stated."""
        view = self._stating
        return view.overlaps(view.index.everyone).unknown_share(attribute) if view else None

    @property
    def reachable(self) -> Figure | None:
        """The number of phones that may be shown offers, or None if it cannot be stated."""
        return self._view.reaches.reach(Proportion(1), with_empty=True) if self._view else None

    @property
    def synthetic(self) -> Synthetic | None:
        """The synthetic people, with the number of people that they stand for today, or None until there are any."""
        view = self._view
        return replace(view.index.synthetic, reachable=view.reaches.people) if view else None

    def shoppers(self) -> People:
        """Return the synthetic people, which there must be, with the purchases that Match counts."""
        assert self._view
        return self._view.index.crowd.shoppers()

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The segments that phones have confirmed, by number. There are none while the population is too noisy."""
        view = self._stating
        return view.index.division.segments if view else ()

    @property
    def segment_labels(self) -> Ints:
        """Each synthetic person's place in `segments`, or -1 for a person who is in none."""
        return self._view.index.division.labels if self._view else np.empty(0, np.int64)

    def portrait(self, place: int) -> Portrait:
        """Describe the segment at a place in `segments`, as it is today."""
        assert self._view
        return self._view.portrait(place)

    @property
    def disc(self) -> Disc | None:
        """The picture of the taxonomy and the synthetic people, or None until there are synthetic people."""
        return self._view.index.disc if self._view else None

    @property
    def no_segments_reason(self) -> str:
        """A sentence that says why there are no segments, or "" if there are some."""
        if not self._stating:
            return notices.SEGMENTS_NOT_READY
        if self._stating.index.checked is None:
            return notices.SEGMENTS_UNCHECKED
        return "" if self.segments else notices.SEGMENTS_UNCONFIRMED

    @property
    def warnings(self) -> list[str]:
        """Sentences that say why Match's intervals are wider than usual, if they are."""
        return notices.about_model(self._view.index.synthetic, self.population.now) if self._view else []

    def warnings_about(self, audience: ResolvedAudience) -> list[str]:
        """Return sentences on what is not known of the purchases that an audience depends on."""
        if view := self._counting(audience):
            return notices.about_purchases(audience, view.recorded_days, self._judging_purchases)
        return [notices.PURCHASES_UNMEASURED] if self._view else []

    @property
    def scorings(self) -> frozenset[Scoring]:
        """The scorings that questions have needed so far."""
        return self._view.index.ranking.scorings if self._view else frozenset()

    def prepare(self, scorings: Iterable[Scoring]) -> None:
        """Score the synthetic people in these ways now, so that no question has to wait for that."""
        if self._view:
            for scoring in scorings:
                self._view.index.ranking.table(scoring)

    @property
    def _stating(self) -> View | None:
        """The view, unless there is none or its population is too noisy for any figure to be stated."""
        return None if self._view is None or self._view.reaches.is_too_noisy else self._view

    def _counting(self, *audiences: ResolvedAudience) -> View | None:
        """Return the view, unless there is none or it cannot count one of these audiences."""
        return self._view if self._view and all(map(self._view.index.can_count, audiences)) else None


def _check_size(audience: ResolvedAudience, size: int) -> None:
    if not 0 <= size <= limits.MAX_AUDIENCE_SIZE:
        message = f"size must be from 1 to {limits.MAX_AUDIENCE_SIZE:,} people, or 0 for the plain audience."
        raise InvalidError("BAD_SIZE", message, field="size")
    audience.check_size(size)
