"""What experiments measure on a phone: its entries, the person's purchases and events, and the outcomes of both.

Nothing here is sent. The caller of each function provides the transaction.
"""

from collections.abc import Iterable, Sequence

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.experiment import OWNER_RESERVE
from horoball.offers.goals import Action, check_event_name, is_sensitive_event
from horoball.tasks.outcomes import ArmOutcome, outcome_values
from horoball.tasks.registry import Purpose
from horoball.tasks.results import EventKind, ResultsTask
from horoball_sdk.offers import ExperimentEntry
from horoball_sdk.phone import Phone
from horoball_sdk.store.history import ACTION_KEPT_SECONDS

PURCHASE = "purchase"
"""The source of the likes that a purchase adds."""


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


def record_purchase(
    phone: Phone, categories: Sequence[str], *, amount_minor: int, id_: str, at: float | None
) -> bool:
    """Store a purchase, and add its categories as likes. Return False if a purchase already has this id."""
    if not 0 < len(categories) <= limits.MAX_PURCHASE_CATEGORIES:
        message = f"A purchase needs 1 to {limits.MAX_PURCHASE_CATEGORIES} categories."
        raise InvalidError("BAD_PURCHASE", message, field="categories")
    if not (isinstance(amount_minor, int) and 0 <= amount_minor <= limits.MAX_MONEY_MINOR):
        message = (
            f"amount_minor must be a whole number from 0 to {limits.MAX_MONEY_MINOR:,}, not {amount_minor}."
        )
        raise InvalidError("BAD_AMOUNT", message, field="amount_minor")
    interests = phone.interests()
    at, kept_until = _lifetime(phone, at)
    action = Action(at, "", tuple(interests.stored_form(text)[0] for text in categories), amount_minor)
    countable = all(map(interests.is_usable, categories))
    is_new = phone.store.actions.add(id_, action, countable=countable, kept_until=kept_until)
    if is_new:
        interests.record(categories, liked=True, source=PURCHASE, expires_at=kept_until, at=at)
    return is_new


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
    taxonomy = phone.required_schema().taxonomy
    closed = [entry for entry in entries if entry.closes_at <= now]
    actions = phone.store.actions.countable(min((entry.entered_at for entry in closed), default=now), now)
    outcomes = []
    for entry in closed:
        inside = [action for action in actions if entry.entered_at <= action.at < entry.closes_at]
        kinds = phone.store.events.kinds_before(entry.campaign_id, entry.closes_at)
        values = outcome_values(
            entry.goals,
            [goal.spent_minor(inside, taxonomy) for goal in entry.goals],
            reached=EventKind.FIRST_VIEW in kinds,
            accepted=EventKind.ACCEPTED in kinds,
        )
        outcomes.append(ArmOutcome(entry.campaign_id, entry.arm, values))
    return outcomes


def _lifetime(phone: Phone, at: float | None) -> tuple[float, float]:
    """Return when a purchase or event happened, and when it expires.

    The expiry goes by the later clock, so that a coordinator whose clock is behind cannot bring it forward.
    """
    time = phone.time()
    if at is None:
        return time.best, time.latest + ACTION_KEPT_SECONDS
    if at > time.latest + limits.CLOCK_SKEW_SECONDS:
        raise InvalidError("BAD_TIME", f"at must be a past moment in Unix seconds, not {at}.", field="at")
    return at, at + ACTION_KEPT_SECONDS
