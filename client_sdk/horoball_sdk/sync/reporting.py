"""The step of a sync that joins a round, in two halves.

`check_terms` may refuse for any public reason, and reads no personal data. `join` reads it, and then must not fail or
differ in any way that the coordinator could see: whatever goes wrong, it sends zeros.
"""

from dataclasses import dataclass
from typing import Any

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import ExhaustedError, InvalidError, RefusedError
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.protocol import shard
from horoball.private_sum.terms import Terms
from horoball.schema import Person
from horoball.tasks.registry import TASKS, Purpose, Task
from horoball.tasks.results import ResultsTask
from horoball.v1.private_sum_pb2 import Report
from horoball.wire.private_sum import report_to_proto
from horoball_sdk.contributions import (
    Contribution,
    learning_contribution,
    public_contribution,
    results_contribution,
    rho_at_bound,
)
from horoball_sdk.experiments import closed_outcomes, mark_sent
from horoball_sdk.phone import Phone
from horoball_sdk.store.ledger import QueuedReport
from horoball_sdk.vetting import flags_digest, vet_for_round


@dataclass(frozen=True)
class Round:
    """All that a phone needs to join a round, which is public and has passed its checks."""

    terms: Terms
    task: Task[Any]
    coordinator_key: bytes
    helper_key: bytes
    abandoned: frozenset[bytes]
    """The terms digests of abandoned rounds. A round of results first takes back the events that went to them."""

    def __post_init__(self) -> None:
        if self.task.length != self.terms.length:
            raise InvalidError("BAD_TERMS", "The round's length is not its task's.", field="terms")


def wanted(phone: Phone, terms: Terms) -> bool:
    """Return whether the person consents to a round's task, and the phone has yet to join the round."""
    terms.validate()
    if terms.task not in TASKS:
        raise RefusedError("UNKNOWN_TASK", "This version of the SDK does not know the round's task.")
    return phone.store.consents.given(TASKS[terms.task].purpose) and not phone.ledger.has_joined(terms)


def check_terms(phone: Phone, terms: Terms, published_schema: bytes) -> None:
    """Refuse a round whose terms break the app's policy, or that the phone has no schema, budget or room for."""
    terms.check(phone.config.policy, deployment=phone.config.deployment, now=phone.clock.now())
    if not terms.schema_digest == published_schema == phone.store.state.schema:
        raise RefusedError("OTHER_SCHEMA", "The round is for another version of the taxonomy.")
    if TASKS[terms.task].share is BudgetShare.LEARNING:
        phone.budget().check(BudgetShare.LEARNING, rho_at_bound(terms))
    if len(phone.store.outbox.tasks()) >= limits.MAX_QUEUED_REPORTS:
        raise ExhaustedError("OUTBOX_FULL", "Earlier reports are still waiting to be sent.")


def join(phone: Phone, round_: Round) -> QueuedReport | None:
    """Join a round: charge the ledger, and queue and return the sealed report. Use a padded transaction.

    The time is read once. Otherwise the round could close between choosing events and charging for them, and only a
    phone with little budget left would fail.
    """
    phone = phone.at_this_moment()
    terms = round_.terms
    if not wanted(phone, terms):  # Consent may have ended while the inputs were downloading.
        return None
    check_terms(phone, terms, terms.schema_digest)
    kind = TASKS[terms.task]
    contribution = take_contribution(phone, round_)
    phone.ledger.charge(terms, kind.share, contribution.rho, min(phone.time().latest, terms.closes_at))
    return phone.store.outbox.add(
        terms, kind.purpose, flags_digest(phone), sealed(phone, round_, contribution.vector)
    )


def sealed(phone: Phone, round_: Round, vector: Ints) -> bytes:
    """Return the serialised report that holds a vector."""
    report = shard(
        vector,
        round_.terms,
        coordinator_key=round_.coordinator_key,
        helper_key=round_.helper_key,
        primitives=phone.primitives,
    )
    return report_to_proto(report).SerializeToString()


def blanked(report: bytes) -> bytes:
    """Return a serialised report with zeros for its shares. Its id still gets the answer that an earlier try got."""
    message = Report.FromString(report)
    for share in message.coordinator_share, message.helper_share:
        share.ciphertext = bytes(len(share.ciphertext))
    return message.SerializeToString()


def take_contribution(phone: Phone, round_: Round) -> Contribution:
    """Return a phone's contribution to a round. This is the only part of joining that reads personal data."""
    terms = round_.terms
    task = round_.task
    if isinstance(task, ResultsTask):
        phone.store.send_again(round_.abandoned)
        return _take_results(phone, terms, task)
    kind = TASKS[terms.task]
    if kind.share is BudgetShare.LEARNING:
        return learning_contribution(terms, task, read_person(phone, with_purchases=kind.reads_purchases))
    return public_contribution(terms, task)


def read_person(phone: Phone, *, with_purchases: bool = True) -> Person | None:
    """Return the person as a learning task sees them, or None if they are no adult or their data cannot be read."""
    phone.resolve_interests()
    if not phone.store.state.adult:
        return None
    try:
        reachable = phone.store.consents.given(Purpose.OFFERS)
        purchases = phone.purchases() if with_purchases else None
        return phone.interests().person(reachable=reachable, purchases=purchases)
    except Exception:
        return None


def _take_results(phone: Phone, terms: Terms, task: ResultsTask) -> Contribution:
    """Return the phone's contribution to a round of results, and mark the events and outcomes in it as sent."""
    store = phone.store
    unvetted = vet_for_round(phone)
    waiting = store.events.pending() if store.state.adult else []
    events = [event for event in waiting if event.campaign_id not in unvetted]
    entries = store.entries.pending(phone.time().earliest) if store.state.adult else []
    reserves = {entry.campaign_id: entry.reserve for entry in entries}
    outcomes = closed_outcomes(phone, [entry for entry in entries if entry.campaign_id not in unvetted])
    contribution = results_contribution(terms, task, phone.budget(), events, outcomes, reserves)
    store.events.mark_sent((event.id for event in contribution.events), terms.digest)
    mark_sent(phone, task, contribution.outcomes, terms.digest)
    return contribution
