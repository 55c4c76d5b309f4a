"""Learning: planning rounds, opening each once phones can afford it, and turning its sum into a new model version."""

import logging
from dataclasses import replace

from horoball.private_sum.policy import BudgetShare
from horoball.sdk_levels import SDK_LEVEL, SdkLevel, round_level
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState, is_possible
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.store import devices, models, rounds
from horoball_server.coordinator.store.rounds import ScheduledStep
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import abandon_round, inputs_of, open_round, released_sum
from horoball_server.learning import plan
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.item_model.census import records_purchases
from horoball_server.learning.step import Knowledge, RoundForecast, Step

log = logging.getLogger(__name__)


def open_due_round(coordinator: Coordinator, lane: Lane, after: int) -> bool:
    """Open the schedule's next learning round, or store a new plan if it has none. Return False if neither is due."""
    with coordinator.store.reading() as connection:
        last_step_id = rounds.last_step_id(connection)
        upcoming = rounds.first_step(connection, done=False)
        if upcoming and not _is_ready(coordinator, connection, upcoming.step):
            return False
    if upcoming is None:
        return _add_plan(coordinator, after=last_step_id)
    _open(coordinator, lane, upcoming, after)
    return True


def learn_from_round(coordinator: Coordinator, round_: Round) -> None:
    """Have a released round's step make a new model version from its sum."""
    with coordinator.store.reading() as connection:
        scheduled = rounds.first_step(connection, id=round_.step)
        version = models.latest_version(connection)
        schema = models.schema(connection, version)
        # The schema may have changed since the round closed. Its sum is in the terms of the old one.
        basis = models.load(
            connection, models.latest_version(connection, schema_digest=round_.terms.schema_digest)
        )
        inputs = inputs_of(connection, round_)
        total = released_sum(connection, round_)
    if not is_possible(total, round_.terms):
        abandon_round(coordinator, round_, "The sum is more than any phones could send, and was not used.")
        return
    assert scheduled is not None
    learned = in_schema(coordinator.run(scheduled.step.consume, basis, inputs, total), schema)
    with coordinator.store.exclusive("learn") as transaction:
        if models.latest_version(transaction) != version:
            return  # The model was replaced meanwhile, and the next try learns from the new one.
        if rounds.save(transaction, round_, replace(round_, state=RoundState.DONE)):
            note = f"{scheduled.step.task} round {round_.id}"
            saved = models.add(transaction, learned, note=note, now=coordinator.clock.now())
            log.info("Saved model %d", saved)
            if records_purchases(learned) != records_purchases(basis):
                rounds.replace_later_steps(
                    transaction, scheduled, _after_census(coordinator, scheduled, learned)
                )


def _after_census(coordinator: Coordinator, census: ScheduledStep, knowledge: Knowledge) -> list[Step]:
    """Return the rest of a census's plan, as it would have been with what is now known."""
    config = coordinator.config
    parts = config.plans_per_period
    return plan.plan(knowledge, population=census.population, policy=config.policy, parts=parts)[1:]


def _is_ready(coordinator: Coordinator, connection: Connection, step: Step) -> bool:
    """Return True if phones can afford a step, and at least half of them speak the protocol that it needs."""
    if not _is_affordable(coordinator, connection, step):
        return False
    fleet = devices.fleet(connection, coordinator.clock.now())
    return 2 * fleet.reporters.phones >= fleet.everyone.phones


def _is_affordable(coordinator: Coordinator, connection: Connection, step: Step) -> bool:
    """Return True if a phone that has joined every learning round of the past period has budget for one more step."""
    policy = coordinator.config.policy
    charged = rounds.charged_since(connection, coordinator.clock.now() - policy.period_seconds)
    return step.fraction <= 1 - sum(round_.rho for round_ in charged) / policy.budget(BudgetShare.LEARNING)


def _add_plan(coordinator: Coordinator, *, after: int) -> bool:
    """Store a plan once it is due, there are phones for it, and they can afford its first step."""
    config = coordinator.config
    now = coordinator.clock.now()
    least_phones = max(config.start_cohort if after == 0 else 0, config.policy.least_cohort)
    if coordinator.phones.phones < least_phones:
        return False
    with coordinator.store.reading() as connection:
        # Whether a plan is due does not depend on the number of phones, which takes a scan of them to find.
        if not _due_steps(coordinator, connection, least_phones):
            return False
        phones = round(devices.fleet(connection, now).reporters.phones)
        population = min(phones, config.target_cohort)
        steps = _due_steps(coordinator, connection, population)
        if phones < least_phones or not steps or not _is_affordable(coordinator, connection, steps[0]):
            return False
    with coordinator.store.transaction("plan") as transaction:
        rounds.add_plan(transaction, steps, population=population, after=after, now=now)
    return True


def _due_steps(coordinator: Coordinator, connection: Connection, population: int) -> list[Step]:
    """Return the plan that is due now for this many phones, or no steps if none is."""
    config = coordinator.config
    if config.training_only_rounds:
        return plan.training_plan(config.training_only_rounds)
    knowledge, _ = coordinator.model.load(connection, models.latest_version(connection))
    parts = config.plans_per_period
    last = rounds.last_planned_at(connection, "census")
    if (
        parts == 1
        or last is None
        or abs(coordinator.clock.now() - last) >= config.policy.period_seconds / parts
    ):
        return plan.plan(knowledge, population=population, policy=config.policy, parts=parts)
    # Match does not wait for the next plan if a new schema took its people, or the last critic round failed.
    people = knowledge.artefacts.get(SYNTHETIC_PEOPLE)
    if people is None or people["counted_at"].item() < last:
        return plan.refresh(population, parts)
    return []


def _open(coordinator: Coordinator, lane: Lane, scheduled: ScheduledStep, after: int) -> None:
    """Open a step's round in the newest form that the fleet allows, or pass over a step that it cannot answer."""
    policy = coordinator.config.policy
    step = scheduled.step
    coordinator.helper.signed_key()  # Inputs can take long to prepare, and are useless if the helper is down.
    with coordinator.store.reading() as connection:
        version = models.latest_version(connection)
        knowledge = models.load(connection, version)
        fleet = devices.fleet(connection, coordinator.clock.now())
        was_tried = any(last.step == scheduled.id for last in rounds.latest(connection, lane=lane, limit=1))
    has_old_phones = fleet.has_old_phones(policy.least_cohort)
    level = round_level(step.task) if has_old_phones else SDK_LEVEL
    if not fleet.has_enough(level, policy.least_cohort):
        _pass_over(coordinator, scheduled, "too few phones know its task")
        return
    if was_tried and has_old_phones and level > SdkLevel.PROOFS:
        _pass_over(coordinator, scheduled, "it has failed once, and older phones are waiting")
        return
    cohort = min(scheduled.population, max(round(fleet.knowing(level).phones), policy.least_cohort))
    noise = policy.sum_noise(BudgetShare.LEARNING, step.fraction)
    inputs = coordinator.run(step.inputs, knowledge, RoundForecast(cohort, noise, has_old_phones))
    if inputs is None:
        _pass_over(coordinator, scheduled, "it has nothing to ask")
        return
    open_round(
        coordinator,
        lane,
        step.task,
        knowledge.schema,
        inputs,
        rho=policy.budget(BudgetShare.LEARNING) * step.fraction,
        target_cohort=coordinator.config.target_cohort,
        after=after,
        step=scheduled.id,
        model_version=version,
    )


def _pass_over(coordinator: Coordinator, scheduled: ScheduledStep, reason: str) -> None:
    with coordinator.store.transaction("pass over step") as transaction:
        rounds.finish_step(transaction, scheduled.id)
    log.info("Passed over the %s round, since %s", scheduled.step.task, reason)
