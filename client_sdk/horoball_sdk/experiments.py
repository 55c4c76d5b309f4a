"""Entering experiments, and working out what the person did in each. Nothing here is sent."""

from collections.abc import Iterable

from horoball.offers.catalog import Listing
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.outcomes import KEPT_FROM_EXPERIMENTS, LEAST_RESERVE, ArmOutcome, outcome_values
from horoball.tasks.registry import Purpose
from horoball.tasks.results import EventKind
from horoball_sdk.phone import Phone
from horoball_sdk.store.entries import Entry

MOST_OUTCOMES = 16
"""In one report. The work must fit its padding, however many entries a coordinator has brought about."""


def enter(phone: Phone, listing: Listing, arm: int) -> None:
    """Note an entry. Whether its outcome will be counted is settled here, where the arm can have had no effect."""
    assert listing.experiment is not None
    store, time, experiment = phone.store, phone.time(), listing.experiment
    share, reserve = phone.config.policy.budget(BudgetShare.RESULTS), max(listing.reserve, LEAST_RESERVE)
    left = phone.ledger.left(BudgetShare.RESULTS, time.earliest) / share
    free = left - sum(entry.reserve for entry in store.entries.pending(time.earliest))
    is_counted = store.consents.given(Purpose.MEASUREMENT) and free - reserve >= KEPT_FROM_EXPERIMENTS
    closes_at = time.best + experiment.window_seconds
    entry = Entry(listing.campaign_id, arm, time.best, closes_at, experiment.goals, reserve)
    store.entries.add(entry, pending=is_counted)


def closed_outcomes(phone: Phone, entries: Iterable[Entry]) -> list[ArmOutcome]:
    """Return the outcomes of the first few entries whose windows have closed."""
    store, now, taxonomy = phone.store, phone.time().earliest, phone.required_schema().taxonomy
    closed = [entry for entry in entries if entry.closes_at <= now][:MOST_OUTCOMES]
    actions = store.actions.countable(min(entry.entered_at for entry in closed), now) if closed else []
    outcomes = []
    for entry in closed:
        inside = [action for action in actions if entry.entered_at <= action.at < entry.closes_at]
        kinds = store.events.kinds_before(entry.campaign_id, entry.closes_at)
        values = outcome_values(
            entry.goals,
            [goal.spent_minor(inside, taxonomy) for goal in entry.goals],
            reached=EventKind.FIRST_VIEW in kinds,
            accepted=EventKind.ACCEPTED in kinds,
        )
        outcomes.append(ArmOutcome(entry.campaign_id, entry.arm, values))
    return outcomes
