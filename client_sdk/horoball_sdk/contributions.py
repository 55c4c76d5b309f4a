"""What a phone contributes to a round: its vector and the privacy that this costs. Nothing here is stored or sent.

A failure that depended on one person's data would tell the coordinator something about that person. So whenever a
task fails to make a vector, the contribution is zeros.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from horoball.private_sum import clipping
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.terms import Terms
from horoball.schema import Person
from horoball.tasks.outcomes import ArmOutcome
from horoball.tasks.registry import Task
from horoball.tasks.results import Event, ResultsTask
from horoball_sdk.budget import PrivacyBudget


@dataclass(frozen=True, eq=False)
class Contribution:
    """A phone's vector for a round, the rho to charge for it, and the offer events and outcomes that it holds."""

    vector: NDArray[np.int32]
    rho: float = 0.0
    events: Sequence[Event] = ()
    outcomes: Sequence[ArmOutcome] = ()


def rho_at_bound(terms: Terms) -> float:
    """Return the rho of the longest vector that a round's terms allow, which is what a learning round costs."""
    return terms.charge(terms.bound**2)


def learning_contribution(terms: Terms, task: Task[Any], person: Person | None) -> Contribution:
    """Return a person's contribution to a learning round, or zeros if there is no person whose data may be used.

    The charge is for the bound whatever is sent, so what is left of the learning share is public.
    """
    vector = _zeros(terms) if person is None else _quantised(terms, task, person)
    return Contribution(vector, rho_at_bound(terms))


def results_contribution(
    terms: Terms,
    task: ResultsTask,
    budget: PrivacyBudget,
    events: Iterable[Event],
    outcomes: Iterable[ArmOutcome] = (),
    reserves: Mapping[int, float] | None = None,
) -> Contribution:
    """Return a contribution to a round of results, with the pending events and outcomes that the budget can pay for.

    The charge is for the vector's own norm, so zeros are free. `reserves` gives, by campaign id, the part of the
    results share that is set aside for each experiment whose outcome has yet to be sent.
    """
    left = budget.left(BudgetShare.RESULTS)
    whole_share = budget.policy.budget(BudgetShare.RESULTS)
    unit = rho_at_bound(terms)
    chosen = task.affordable(
        events,
        squared_norm=left / unit,
        outcomes=outcomes,
        reserves={campaign_id: part * whole_share / unit for campaign_id, part in (reserves or {}).items()},
    )
    vector = _quantised(terms, task, chosen)
    rho = terms.charge(clipping.squared_norm(vector))
    if not 0 < rho <= left:
        return Contribution(_zeros(terms))
    return Contribution(vector, rho, chosen.events, chosen.outcomes)


def public_contribution(terms: Terms, task: Task[Any]) -> Contribution:
    """Return the contribution to a round whose task reads no personal data, and so costs no privacy."""
    return Contribution(_quantised(terms, task, None))


def _quantised(terms: Terms, task: Task[Any], data: object) -> NDArray[np.int32]:
    """Return a task's vector for some data, clipped and rounded to a round's integers, or zeros if the task fails."""
    random = np.random.default_rng()  # The guarantee holds for any of its draws, so they need not be secret.
    try:
        with np.errstate(all="ignore"):
            vector = np.asarray(task.vector(data), np.float32).reshape(terms.length)
            return clipping.quantise(vector, clipping.draw_uniforms(random, terms.length), bound=terms.bound)
    except Exception:
        return _zeros(terms)


def _zeros(terms: Terms) -> NDArray[np.int32]:
    return np.zeros(terms.length, np.int32)
