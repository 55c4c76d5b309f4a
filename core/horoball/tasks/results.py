"""Campaign results: every phone sends four counts for each campaign of a round, whether it saw them or not.

The counts are disjoint events, so that each event adds its weight to one value. A phone is charged for the norm
that it really sends (Feldman and Zrnic, "Individual Privacy Accounting via a Renyi Filter", 2021), which makes zeros
free and the cost independent of the number of campaigns. The outcomes of experiments follow (outcomes.py), and
one last value counts the phones that have run out.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, checked
from horoball.errors import InvalidError
from horoball.schema import Schema
from horoball.tasks.outcomes import ArmOutcome, OutcomeLayout

# Each amount is a fraction of a phone's whole budget for results, which is one squared clip norm. Chosen, not tuned.
KEPT_FOR_RUNNING_OUT = 0.08
"""The budget for results that no event may spend, so that a phone can go on saying that it has run out."""
KEPT_FOR_ACCEPTANCES = 0.17
"""The further budget for results that only acceptances may spend, since they are what is billed."""
ACCEPTANCES_COST = 0.4
"""The privacy cost of all the acceptances that a phone is sure to afford.

A view and a dismissal of 40 offers cost a third more.
"""
VIEW_COST = 1 / 8
"""The privacy cost of a view or a dismissal, relative to an acceptance. Views are many, and can bear more noise."""


class EventKind(IntEnum):
    """What a person did with an offer.

    The members are in the order of a campaign's four values, which is also the order in which they are worth sending.
    """

    ACCEPTED = 0
    FIRST_VIEW = 1
    DISMISSED = 2
    REPEAT_VIEW = 3


@dataclass(frozen=True)
class Event:
    """One view, acceptance or dismissal of an offer, which a phone has yet to report."""

    id: int
    campaign_id: int
    kind: EventKind


@dataclass(frozen=True)
class Selection:
    """The events and experiment outcomes that a phone has chosen to send to one round of results."""

    events: Sequence[Event] = ()
    ran_out: bool = False
    """Whether the phone reports that it has more to send for these campaigns than its budget affords."""
    outcomes: Sequence[ArmOutcome] = ()


class ResultsTask:
    """The task that counts each campaign's acceptances, views and dismissals, and its experiment's outcomes."""

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self.campaign_ids: list[int] = checked(inputs, "campaign_ids", np.int64, None).tolist()
        self.weights: Floats = checked(inputs, "weights", np.float64, len(self.campaign_ids), len(EventKind))
        self._ran_out_weight = float(checked(inputs, "ran_out_weight", np.float64))
        self._rows = {campaign_id: row for row, campaign_id in enumerate(self.campaign_ids)}
        self._layout = OutcomeLayout(inputs)
        self.length = self.weights.size + self._layout.length + 1
        distinct = 0 < len(self._rows) == len(self.campaign_ids) <= limits.MAX_CAMPAIGNS
        weights = np.append(self.weights, self._ran_out_weight)
        if not (distinct and ((weights > 0) & (weights <= 1)).all()):
            raise InvalidError("BAD_PUBLIC_INPUTS", "Results need distinct campaigns and weights in (0, 1].")

    def affordable(
        self,
        events: Iterable[Event],
        *,
        squared_norm: float,
        outcomes: Iterable[ArmOutcome] = (),
        reserves: Mapping[int, float] | None = None,
    ) -> Selection:
        """Choose what a phone can afford to report within a squared norm: outcomes, then the events worth most.

        The rest wait for a later round.

        `reserves` has the squared norm that is set aside for each experiment whose outcome is yet to be sent.
        """
        held = dict(reserves or {})
        sent = []
        used = 0.0
        ran_out = False
        for outcome in outcomes:
            weighted = self._layout.weighted(outcome)
            if weighted is None:
                continue
            cost = float(weighted @ weighted)
            others = sum(reserve for other, reserve in held.items() if other != outcome.campaign_id)
            if used + cost <= min(squared_norm - others, 1.0):
                used += cost
                held.pop(outcome.campaign_id, None)
                sent.append(outcome)
            else:
                ran_out = True

        chosen = []
        counts = Counter[tuple[int, EventKind]]()
        room = min(squared_norm - sum(held.values()), 1.0) - used
        for event in sorted(events, key=lambda event: (event.kind, event.id)):
            if event.campaign_id not in self._rows:
                continue
            cell = self._rows[event.campaign_id], event.kind
            cost = (2 * counts[cell] + 1) * float(self.weights[cell]) ** 2
            kept_for_others = 0.0 if event.kind is EventKind.ACCEPTED else KEPT_FOR_ACCEPTANCES
            if cost <= room - (KEPT_FOR_RUNNING_OUT + kept_for_others):
                room -= cost
                counts[cell] += 1
                chosen.append(event)
            else:
                ran_out = True
        return Selection(chosen, ran_out and self._ran_out_weight**2 <= room, sent)

    def outcome_cost(self, outcome: ArmOutcome) -> float:
        """Return the squared norm that an outcome adds to the round's vector, or zero if it has no place there."""
        weighted = self._layout.weighted(outcome)
        return 0.0 if weighted is None else float(weighted @ weighted)

    def vector(self, selection: Selection, /) -> Floats:
        counts = np.zeros_like(self.weights)
        for event in selection.events:
            counts[self._rows[event.campaign_id], event.kind] += 1
        outcomes = self._layout.vector(selection.outcomes)
        ran_out = self._ran_out_weight if selection.ran_out else 0.0
        return np.concatenate([(counts * self.weights).ravel(), outcomes, [ran_out]])


def results_inputs(
    campaign_ids: Sequence[int],
    repeat_units: Sequence[int],
    *,
    events: int,
    boosts: Sequence[float] | None = None,
    view_discounts: Sequence[float] | None = None,
) -> Arrays:
    """Return a results round's public inputs, under which a phone affords `events` acceptances and views to match.

    An event of weight w costs w^2, and is counted with noise in proportion to 1 / w. A campaign's repeat unit is the
    number of repeat views that weigh as much as a first one, and its boost multiplies the cost of its events. Its view
    discount multiplies the cost of all but its acceptances.
    """
    costs = np.array([1, VIEW_COST, VIEW_COST, VIEW_COST]) * ACCEPTANCES_COST / events
    weights = np.sqrt(np.outer(boosts or np.ones(len(campaign_ids)), costs).clip(max=ACCEPTANCES_COST))
    weights[:, EventKind.REPEAT_VIEW] /= repeat_units
    weights[:, EventKind.FIRST_VIEW :] *= np.sqrt(view_discounts or [1.0])[:, None]
    return {
        "campaign_ids": np.array(campaign_ids, np.int64),
        "weights": weights,
        "ran_out_weight": np.array(costs[EventKind.FIRST_VIEW] ** 0.5),
    }
