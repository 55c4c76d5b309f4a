"""Joining a round.

There are two halves. `check_terms` may refuse for any public reason, and reads no personal data. `join` reads it,
and then must not fail or differ in any way that the coordinator could see: whatever goes wrong, it sends zeros.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from horoball import limits
from horoball.errors import ExhaustedError, InvalidError, RefusedError
from horoball.private_sum import clipping
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.protocol import shard
from horoball.private_sum.terms import Terms
from horoball.tasks.registry import TASKS, Purpose, Task
from horoball.tasks.results import ResultsTask
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.experiments import closed_outcomes
from horoball_sdk.phone import Phone


def wanted(phone: Phone, terms: Terms) -> bool:
    """Whether the person consents to this round, and the phone has yet to join it."""
    terms.validate()
    if terms.task not in TASKS:
        raise RefusedError("UNKNOWN_TASK", "This version of the SDK does not know the round's task.")
    return phone.store.consents.given(TASKS[terms.task].purpose) and not phone.ledger.has_joined(terms)


def check_terms(phone: Phone, terms: Terms) -> None:
    policy = phone.config.policy
    terms.check(policy, deployment=phone.config.deployment, now=phone.clock.now())
    if terms.schema_digest != phone.store.state.schema:
        raise RefusedError("OTHER_SCHEMA", "The round is for another version of the taxonomy.")
    if TASKS[terms.task].share is BudgetShare.LEARNING:
        phone.ledger.check(BudgetShare.LEARNING, terms.charge(terms.bound**2), phone.time().earliest)
    if len(phone.store.outbox.tasks()) >= limits.MAX_QUEUED_REPORTS:
        raise ExhaustedError("OUTBOX_FULL", "Earlier reports are still waiting to be sent.")


def join(
    phone: Phone,
    terms: Terms,
    task: Task[Any],
    *,
    categories: int,
    coordinator_key: bytes,
    helper_key: bytes,
    abandoned: frozenset[bytes] = frozenset(),
) -> None:
    """Charge the ledger and queue the sealed report, in one transaction.

    A round of results first takes back the events that went to the `abandoned` rounds, given by terms digest.
    """
    if task.length != terms.length:
        raise InvalidError("BAD_TERMS", "The round's length is not its task's.", field="terms")
    kind = TASKS[terms.task]
    with phone.padded_transaction(terms.length + categories):
        if not wanted(phone, terms):  # Consent may have ended while the inputs were downloading.
            return
        check_terms(phone, terms)
        if kind.share is BudgetShare.RESULTS:
            phone.store.send_again(abandoned)
        vector, squared_norm = _CONTRIBUTIONS[kind.share](phone, terms, task)
        charged_at = min(phone.time().latest, terms.closes_at)
        phone.ledger.charge(terms, kind.share, terms.charge(squared_norm), charged_at)
        report = shard(vector, terms, coordinator_key=coordinator_key, helper_key=helper_key)
        phone.store.outbox.add(terms, kind.purpose, report_to_proto(report).SerializeToString())


Contribution = tuple[NDArray[np.int32], int]
"""A vector, and the squared norm to charge for it."""


def _from_person(phone: Phone, terms: Terms, task: Task[Any]) -> Contribution:
    def vector(random: np.random.Generator) -> Any:
        reachable = phone.store.consents.given(Purpose.OFFERS)
        return task.vector(phone.interests().person(reachable=reachable), random)

    # The charge is for the bound, whatever is sent, so what is left of this share is public.
    return _quantised(terms, vector) if phone.store.state.adult else _zeros(terms), terms.bound**2


def _from_events(phone: Phone, terms: Terms, task: Task[Any]) -> Contribution:
    assert isinstance(task, ResultsTask)
    store, now, at_bound = phone.store, phone.time().earliest, terms.charge(terms.bound**2)
    left, share = phone.ledger.left(BudgetShare.RESULTS, now), phone.config.policy.budget(BudgetShare.RESULTS)
    events, entries = (store.events.pending(), store.entries.pending(now)) if store.state.adult else ([], [])
    chosen = task.affordable(
        events,
        squared_norm=left / at_bound,
        outcomes=closed_outcomes(phone, entries),
        reserves={entry.campaign_id: entry.reserve * share / at_bound for entry in entries},
    )
    vector = _quantised(terms, lambda random: task.vector(chosen, random))
    squared_norm = clipping.squared_norm(vector)
    if not squared_norm or terms.charge(squared_norm) > left:
        return _zeros(terms), 0
    store.events.mark_sent((event.id for event in chosen.events), terms.digest)
    store.entries.mark_sent((outcome.campaign_id for outcome in chosen.outcomes), terms.digest)
    return vector, squared_norm


def _from_nothing(phone: Phone, terms: Terms, task: Task[Any]) -> Contribution:
    return _quantised(terms, lambda random: task.vector(None, random)), 0


_CONTRIBUTIONS = {BudgetShare.LEARNING: _from_person, BudgetShare.RESULTS: _from_events, None: _from_nothing}


def _quantised(terms: Terms, compute: Callable[[np.random.Generator], Any]) -> NDArray[np.int32]:
    random = np.random.default_rng()  # The guarantee holds for any of its draws, so it need not be secret.
    try:
        with np.errstate(all="ignore"):
            vector = np.asarray(compute(random), np.float32).reshape(terms.length)
            return clipping.quantise(vector, clipping.draw_uniforms(random, terms.length), bound=terms.bound)
    except Exception:
        return _zeros(terms)


def _zeros(terms: Terms) -> NDArray[np.int32]:
    return np.zeros(terms.length, np.int32)
