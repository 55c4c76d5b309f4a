"""What the operator is told about a deployment's health and its rounds, as protobuf messages."""

from collections import Counter

from horoball import limits
from horoball.deployment import TRIAL_NOTICE
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.sdk_levels import SDK_LEVEL
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.jobs.timetable import HELPER_JOB
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState
from horoball_server.coordinator.store import campaigns, devices, models, publication, reports, rounds
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.matching.notices import LOW_PARTICIPATION
from horoball_server.runtime.jobs import JobRunner

NOT_SERVED = (
    "Horoball is not being served, so phones cannot reach it, and no offers go out or results come in. "
    "`horoball serve` starts it."
)


def status(
    coordinator: Coordinator, connection: Connection, jobs: JobRunner, *, is_idle: bool
) -> pb.GetStatusResponse:
    """Return a deployment's status: its phones, models, budget and recent rounds, and whatever is going wrong."""
    config = coordinator.config
    done, planned = rounds.plan_progress(connection)
    open_ids = {round_.id for round_ in rounds.latest(connection, state=RoundState.OPEN)}
    upload_problems = [
        cause for round_id, cause in list(coordinator.upload_problems.values()) if round_id in open_ids
    ]
    phones_by_level = devices.count_by_level(connection)
    phones_by_version: Counter[int] = Counter()
    for level, phones in phones_by_level.items():
        phones_by_version[min(level, PROTOCOL_VERSION)] += phones
    return pb.GetStatusResponse(
        deployment=config.deployment,
        phones=phones_by_level.total(),
        protocol_version=PROTOCOL_VERSION,
        phones_present=round(coordinator.phones.phones),
        warnings=[
            *coordinator.matcher.warnings,
            *_low_turnout(connection),
            *_crowding(coordinator, connection),
        ],
        phones_by_version=phones_by_version,
        sdk_level=SDK_LEVEL,
        phones_by_sdk_level=phones_by_level,
        model_version=min(publication.read(connection).model_version, coordinator.model.version),
        latest_model_version=models.latest_version(connection),
        steps_planned=planned,
        steps_done=done,
        start_cohort=max(config.start_cohort, config.policy.least_cohort),
        budget=_budget(coordinator, connection),
        problems=dict.fromkeys([*_job_problems(coordinator, jobs, is_idle=is_idle), *upload_problems]),
        helper_healthy=jobs.is_working(HELPER_JOB),
        idle=is_idle,
        least_cohort=config.policy.least_cohort,
        rounds=[round_to_proto(connection, round_) for round_ in rounds.recent(connection)],
    )


def round_to_proto(connection: Connection, round_: Round) -> pb.Round:
    """Return a round as a message, with its count of rejected reports."""
    return pb.Round(
        name=f"rounds/{round_.id}",
        task=round_.terms.task,
        state=pb.Round.State.Value(f"STATE_{round_.state.name}"),
        cohort=round_.cohort,
        least_cohort=round_.terms.least_cohort,
        target_cohort=round_.target_cohort,
        open_time=timestamp(round_.terms.opens_at),
        deadline=timestamp(round_.terms.closes_at),
        rejections=reports.rejections(connection, round_.id),
        note=round_.note,
    )


def _job_problems(coordinator: Coordinator, jobs: JobRunner, *, is_idle: bool) -> list[str]:
    """Say which background work is not running, is failing, or is stuck."""
    failing = dict(jobs.problems)
    if coordinator.folder.is_trial:
        failing.pop(HELPER_JOB, None)
        problems = [f"This is a trial. {TRIAL_NOTICE}"]
    else:
        problems = [NOT_SERVED] if is_idle else []
    problems += failing.values()
    problems += [
        f"The background job {name!r} has been stuck for hours. Restart the coordinator."
        for name in jobs.stuck()
    ]
    return problems


def _low_turnout(connection: Connection) -> list[str]:
    """Return a warning that names the last finished learning round, if few of the phones that were there joined it."""
    return [
        f"Participation is low: {last.cohort:,} of about {last.expected:,} phones reported to rounds/{last.id}."
        for last in rounds.latest(connection, lane=Lane.LEARNING, active_lane=None, limit=1)
        if last.cohort < min(LOW_PARTICIPATION * last.expected, last.target_cohort)
    ]


def _crowding(coordinator: Coordinator, connection: Connection) -> list[str]:
    """Return a warning for each kind of room for campaigns that is over half taken, now or by future campaigns."""
    warnings = []
    taken = campaigns.taken_bytes(connection, coordinator.clock.now(), was_approved=True)
    if 2 * taken.total() > limits.MAX_CATALOG_BYTES:
        largest = ", ".join(marketer for marketer, _ in taken.most_common(4))
        warnings.append(
            f"The catalog is crowded: campaigns that run or are scheduled take {taken.total():,} of its "
            f"{limits.MAX_CATALOG_BYTES:,} bytes. These marketers take most: {largest}."
        )
    count = campaigns.count_unsettled(connection)
    if 2 * count > limits.MAX_CAMPAIGNS:
        warnings.append(
            f"The platform is crowded: {count:,} of at most {limits.MAX_CAMPAIGNS:,} campaigns are unsettled."
        )
    return warnings


def _budget(coordinator: Coordinator, connection: Connection) -> pb.Budget:
    policy = coordinator.config.policy
    now = coordinator.clock.now()
    charged = rounds.charged_since(connection, now - policy.period_seconds)
    spent = sum(round_.rho for round_ in charged)
    renews_at = min((round_.closed_at + policy.period_seconds for round_ in charged), default=now)
    return pb.Budget(
        epsilon=policy.epsilon,
        delta=policy.delta,
        learning_rho=policy.budget(BudgetShare.LEARNING),
        learning_rho_spent=spent,
        results_rho=policy.budget(BudgetShare.RESULTS),
        events_per_period=coordinator.config.events_per_period,
        epsilon_spent=policy.epsilon_spent(spent),
        renew_time=timestamp(renews_at),
    )
