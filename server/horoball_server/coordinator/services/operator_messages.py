"""What OperatorService tells, as messages."""

import sqlalchemy as sa

from horoball.clock import DAY_SECONDS
from horoball.private_sum.policy import BudgetShare
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.access.api_keys import ApiKey
from horoball_server.coordinator.access.phone_counts import PhoneCount
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.lanes import schedule
from horoball_server.coordinator.models.revisions import Revision
from horoball_server.coordinator.models.versions import Version
from horoball_server.coordinator.rounds import reports
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.round import Lane, Round
from horoball_server.matching.matcher import LOW_PARTICIPATION


def api_key(key: ApiKey) -> pb.ApiKey:
    return pb.ApiKey(
        name=f"apiKeys/{key.id}", role=key.role, holder=key.holder, create_time=timestamp(key.created_at)
    )


def phone_count(count: PhoneCount) -> pb.PhoneCount:
    start = timestamp(count.day * DAY_SECONDS)
    return pb.PhoneCount(start_time=start, enrolled=count.enrolled, present=count.present, seen=count.seen)


def model(version: Version) -> pb.Model:
    return pb.Model(
        version=version.number,
        note=version.note,
        create_time=timestamp(version.created_at),
        schema_digest=version.schema_digest.hex(),
    )


def revision(made: Revision) -> pb.UpdateSchemaResponse:
    change = made.change
    return pb.UpdateSchemaResponse(
        model_version=made.version,
        kept=len(change.kept),
        added=len(change.new.taxonomy) - len(change.kept),
        removed=len(change.old.taxonomy) - len(change.kept),
        renamed=len(change.renamed),
        match_ready=made.match_ready,
        paused_campaigns=[
            pb.UpdateSchemaResponse.Pause(campaign=name, reason=reason)
            for name, reason in made.paused.items()
        ],
    )


def round_(connection: sa.Connection, stored: Round) -> pb.Round:
    return pb.Round(
        name=f"rounds/{stored.id}",
        task=stored.terms.task,
        state=pb.Round.State.Value(f"STATE_{stored.state.name}"),
        cohort=stored.cohort,
        least_cohort=stored.terms.least_cohort,
        target_cohort=stored.target_cohort,
        open_time=timestamp(stored.terms.opens_at),
        deadline=timestamp(stored.terms.closes_at),
        rejections=reports.rejections(connection, stored.id),
        note=stored.note,
    )


def low_turnout(connection: sa.Connection) -> list[str]:
    """Name the last learning round that has ended, if few of the phones that were there took part in it."""
    ended = rounds.latest(connection, lane=Lane.LEARNING, active_lane=None, limit=1)
    return [
        f"Participation is low: {last.cohort:,} of about {last.expected:,} phones reported to rounds/{last.id}."
        for last in ended
        if last.cohort < min(LOW_PARTICIPATION * last.expected, last.target_cohort)
    ]


def budget(connection: sa.Connection, config: CoordinatorConfig, now: float) -> pb.Budget:
    policy, charged = config.policy, schedule.charged(connection, config.policy, now)
    spent = sum(round_.rho for round_ in charged)
    return pb.Budget(
        epsilon=policy.epsilon,
        delta=policy.delta,
        learning_rho=policy.budget(BudgetShare.LEARNING),
        learning_rho_spent=spent,
        results_rho=policy.budget(BudgetShare.RESULTS),
        events_per_period=config.events_per_period,
        epsilon_spent=policy.epsilon_spent(spent),
        renew_time=timestamp(
            min((round_.closed_at + policy.period_seconds for round_ in charged), default=now)
        ),
    )
