"""What experiments measure on a phone: its entries, the person's named events, and the outcomes.

Nothing here is sent. The caller of each function provides the transaction.
"""

from collections.abc import Iterable

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.experiment import OWNER_RESERVE
from horoball.offers.goals import Action, Goal, check_event_name, is_sensitive_event
from horoball.tasks.outcomes import ArmOutcome, outcome_values
from horoball.tasks.registry import Purpose
from horoball.tasks.results import EventKind, ResultsTask
from horoball_sdk.offers import ExperimentEntry
from horoball_sdk.phone import Phone
from horoball_sdk.purchases import ResolvedLines
from horoball_sdk.store.history import ACTION_KEPT_SECONDS


def enter(phone: Phone, entry: ExperimentEntry) -> None:
    """Store an entry in an experiment, and settle whether its outcome will be counted.

    That is settled now, when the arm can have had no effect: it needs consent to measurement, and budget to reserve,
    both on the phone and within its owner's part.
    """
    store = phone.store
    now = phone.time().earliest
    held = store.entries.reserves(now)
    is_affordable = phone.budget().can_reserve([*(reserve for _, reserve in held), entry.reserve])
    set_aside = sum(reserve for owner, reserve in held if owner == entry.owner)
    spent = store.entries.spent_by(entry.owner, since=now - phone.config.policy.period_seconds)
    has_room = is_affordable and set_aside + spent + entry.reserve <= OWNER_RESERVE
    store.entries.add(entry, pending=has_room and store.consents.given(Purpose.MEASUREMENT))


def mark_sent(phone: Phone, task: ResultsTask, outcomes: Iterable[ArmOutcome], terms_digest: bytes) -> None:
    """Note that outcomes went to a round, and what each cost, which counts against its owner's part for a period."""
    for outcome in outcomes:
        phone.store.entries.mark_sent([outcome.campaign_id], terms_digest)
        phone.store.entries.add_cost(outcome.campaign_id, task.outcome_cost(outcome), phone.time().latest)


def record_event(phone: Phone, name: str, *, id_: str, at: float | None) -> bool:
    """Store an event that the app names. Return False if an event of this name already has this id."""
    check_event_name(name, field="name")
    schema = phone.schema()
    countable = schema is not None and not is_sensitive_event(name, schema)
    at, kept_until = _lifetime(phone, at)
    return phone.store.actions.add(id_, Action(at, name), countable=countable, kept_until=kept_until)


def closed_outcomes(phone: Phone, entries: Iterable[ExperimentEntry]) -> list[ArmOutcome]:
    """Return what the person did in each of these experiments whose windows have closed."""
    now = phone.time().earliest
    closed = [entry for entry in entries if entry.closes_at <= now]
    if not closed:
        return []
    lines = phone.purchase_log().resolved_lines()
    outcomes = []
    for entry in closed:
        kinds = phone.store.events.kinds_before(entry.campaign_id, entry.closes_at)
        values = outcome_values(
            entry.goals,
            [spent_minor(phone, lines, goal, entry.entered_at, entry.closes_at) for goal in entry.goals],
            reached=EventKind.FIRST_VIEW in kinds,
            accepted=EventKind.ACCEPTED in kinds,
        )
        outcomes.append(ArmOutcome(entry.campaign_id, entry.arm, values))
    return outcomes


def spent_minor(phone: Phone, lines: ResolvedLines, goal: Goal, start: float, end: float) -> int | None:
    """Return what the person spent toward a goal in a span of time, or None if they did not meet the goal."""
    if goal.event:
        return 0 if phone.store.actions.has_countable(goal.event, start, end) else None
    return lines.spent_minor(goal.categories, start, end)


def _lifetime(phone: Phone, at: float | None) -> tuple[float, float]:
    """Return when a named event happened, and when it expires.

    The expiry goes by the later clock, so that a coordinator whose clock is behind cannot bring it forward.
    """
    time = phone.time()
    if at is None:
        return time.best, time.latest + ACTION_KEPT_SECONDS
    if at > time.latest + limits.CLOCK_SKEW_SECONDS:
        raise InvalidError("BAD_TIME", f"at must be a past moment in Unix seconds, not {at}.", field="at")
    return at, at + ACTION_KEPT_SECONDS
