"""The list of the coordinator's background jobs, each with its period and whether a change wakes it."""

from functools import partial

from horoball.clock import HOUR_SECONDS
from horoball_server.coordinator.jobs import lanes
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.workflows import catalog, models, paying, reviews, rounds, upkeep
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.runtime.jobs import Job, JobRunner
from horoball_server.server_folder import RECOVERY_SECONDS

HELPER_JOB = "helper"
"""The name of the job that consults the helper. While it fails, the helper is reported as down."""
HELPER_SECONDS = 10
"""How often the helper is asked for its time and its key, which also shows whether it is up."""
LOOK_SECONDS = 5
"""How soon a job notices a deadline that has passed, or another replica's change. Its own replica's wake it at once."""
CHECK_IN_SECONDS = 2
"""How soon the check-ins that are noted in memory are stored."""
LAPSE_SECONDS = 60
"""How soon a campaign that ended without being listed is settled, which gives its marketer's credit back."""
COMPACTION_SECONDS = 60
"""How soon a decision log that has doubled is compacted. Marketers' edits can grow it quickly."""
PHONE_COUNT_SECONDS = 600
"""How often today's totals of phones are stored. A day's totals can lack the phones of its last ten minutes."""
METRICS_SECONDS = 30
"""How often the gauges of rounds are brought up to date."""


def job_runner(coordinator: Coordinator) -> JobRunner:
    """Return a runner for all of a coordinator's background jobs. None runs until the runner is told to."""
    jobs = {
        "recovery": Job(partial(upkeep.recover, coordinator), RECOVERY_SECONDS, follows_changes=True),
        HELPER_JOB: Job(partial(upkeep.consult_helper, coordinator), HELPER_SECONDS),
        **_following_calls(coordinator),
        "scoring": Job(coordinator.model.prepare, LOOK_SECONDS),
        **{
            lane.value: Job(
                partial(lanes.advance, coordinator, lane), LOOK_SECONDS, follows_changes=True, is_dated=True
            )
            for lane in Lane
        },
        "unlisted": Job(partial(reviews.settle_unlisted, coordinator), LAPSE_SECONDS, is_dated=True),
        "phone counts": Job(
            partial(upkeep.record_phone_count, coordinator), PHONE_COUNT_SECONDS, is_dated=True
        ),
        "compaction": Job(partial(upkeep.compact_log, coordinator), COMPACTION_SECONDS),
        "pruning": Job(partial(upkeep.prune, coordinator), HOUR_SECONDS),
        "metrics": Job(partial(lanes.measure, coordinator), METRICS_SECONDS),
    }
    return coordinator.folder.job_runner(jobs)


def idle_job_runner(coordinator: Coordinator) -> JobRunner:
    """Return a runner for a coordinator that a command or the console has started for its own use.

    It finishes all that calls begin, as a served one does. It leaves out the rounds, which no phone could join, and
    what is done because time has passed, since its clock is taken on trust. For that reason it also only asks whether
    the helper answers, and tells it no time.
    """

    def ask_helper() -> None:
        coordinator.helper.signed_key()

    jobs = {HELPER_JOB: Job(ask_helper, HELPER_SECONDS), **_following_calls(coordinator)}
    runner = JobRunner(jobs, coordinator.clock)
    coordinator.folder.database.after_commit = runner.note_change
    return runner


def _following_calls(coordinator: Coordinator) -> dict[str, Job]:
    """Return the jobs that finish what a call has begun, at this replica or another."""
    return {
        "presence": Job(coordinator.presence.refresh, CHECK_IN_SECONDS, follows_changes=True),
        "shredding": Job(partial(rounds.destroy_spare_keys, coordinator), LOOK_SECONDS, follows_changes=True),
        "publishing": Job(partial(models.publish_latest, coordinator), LOOK_SECONDS, follows_changes=True),
        "catalog": Job(partial(catalog.publish_waiting, coordinator), LOOK_SECONDS, follows_changes=True),
        "paying": Job(partial(paying.advance, coordinator), LOOK_SECONDS, follows_changes=True),
    }
