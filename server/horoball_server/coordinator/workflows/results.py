"""Measuring campaigns: opening a round over those that are due, and turning its sum into results, pacing and bills."""

from collections.abc import Sequence
from dataclasses import replace

from horoball.errors import RefusedError
from horoball.private_sum.policy import BudgetShare
from horoball_server.coordinator.rules import campaign_states, pacing, results, results_rounds
from horoball_server.coordinator.rules.bills import is_final
from horoball_server.coordinator.rules.campaign import LATEST_TIME, Campaign
from horoball_server.coordinator.rules.results import ResultsBatch
from horoball_server.coordinator.rules.results_rounds import STRAGGLER_SECONDS, ResultsSchedule, Turnout
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState
from horoball_server.coordinator.store import campaigns, devices, publication, rounds
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.campaigns import save
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import inputs_of, open_round, released_sum
from horoball_server.matching.presence import Presence

CAMPAIGNS_AT_ONCE = 50
"""The most campaigns that one transaction counts or schedules, since other writes wait for it."""


def open_due_round(coordinator: Coordinator, lane: Lane, after: int) -> bool:
    """Open a round of results or of settlement over the campaigns that are due in it. Return False if none is."""
    gap_seconds = _store_due_times(coordinator)
    moment = None if lane is Lane.SETTLEMENT else coordinator.clock.now()
    with coordinator.store.reading() as connection:
        due = campaigns.due_by(connection, moment, gap_seconds)
    if due:
        _open(coordinator, lane, due, after)
    return bool(due)


def open_round_now(coordinator: Coordinator) -> Round:
    """Open a short round over every campaign that has begun and is not waiting for stragglers, due or not."""
    now = coordinator.clock.now()
    with coordinator.store.reading() as connection:
        after = rounds.last_id(connection, lane=Lane.RESULTS)
        listed = [campaign for campaign in campaigns.unsettled(connection) if campaign.was_listed]
        due_times = _due_times(connection, listed, coordinator.results_schedule)
    begun = [
        campaign
        for campaign in listed
        if due_times[campaign.id] is not None and campaign.listing.starts_at <= now
    ]
    if not begun:
        raise RefusedError("NO_CAMPAIGNS", "No campaign is waiting for results.")
    return _open(coordinator, Lane.RESULTS, begun, after)


def count_round(coordinator: Coordinator, round_: Round) -> None:
    """Add a released round to the results of its campaigns. Each then settles, or is paced anew.

    Each transaction counts a few campaigns and passes over those that are counted, so this can stop anywhere.
    """
    now = coordinator.clock.now()
    opened_at = round_.terms.opens_at
    with coordinator.store.reading() as connection:
        inputs = inputs_of(connection, round_)
        total = released_sum(connection, round_)
        turnout = Turnout(
            at_opening=Presence({int(day): count for day, count in round_.last_seen.items()}, opened_at),
            unheard=devices.unheard(connection, now, round_),
            everyone=devices.presence(connection, now),
            reporters=devices.reporters(connection, now),
            ran_out=results_rounds.phones_that_ran_out(inputs, total),
        )
        done = replace(round_, state=RoundState.DONE, ran_out=turnout.ran_out)
        of_period = rounds.closed_since(connection, now - coordinator.config.policy.period_seconds)
    still_out = results_rounds.phones_still_out(
        [done if other.id == done.id else other for other in of_period]
    )
    turnout = replace(turnout, ran_out=max(turnout.ran_out, still_out))
    outcomes = results_rounds.outcomes_of(inputs, total)
    campaign_ids = inputs["campaign_ids"].tolist()
    for start in range(0, len(campaign_ids), CAMPAIGNS_AT_ONCE):
        end = start + CAMPAIGNS_AT_ONCE
        with coordinator.store.exclusive("count round") as transaction:
            if rounds.lock(transaction, round_.id).state is not RoundState.RELEASED:
                return
            found = campaigns.uncounted(transaction, campaign_ids[start:end], round_.id)
            tallies = results_rounds.tallies_of(inputs, total, {campaign.id: campaign for campaign in found})
            earlier = campaigns.batches_of(transaction, list(tallies))
            for old in found:
                coverage = turnout.added_to(results.add_up(earlier[old.id]).coverage, old, round_.lane)
                batch = ResultsBatch(opened_at, tallies[old.id], coverage, outcomes.get(old.id))
                campaigns.add_batch(transaction, old.id, round_.id, batch)
                if is_final(old, round_, coverage):
                    new = campaign_states.settled(old)
                else:
                    new = pacing.paced(
                        old, results.add_up([*earlier[old.id], batch]), coordinator.phones, now
                    )
                save(transaction, old, new, now)
            if end >= len(campaign_ids):
                rounds.save(transaction, round_, done)
                catalog.note_change(coordinator, transaction)


def _store_due_times(coordinator: Coordinator) -> int:
    """Work out again when each campaign that has changed is next due. Return the usual gap that the times are for."""
    while True:
        schedule = coordinator.results_schedule
        gap_seconds = schedule.usual_gap_seconds
        with coordinator.store.reading() as connection:
            if not campaigns.without_due_time(connection, gap_seconds, limit=1):
                return gap_seconds
        with coordinator.store.exclusive("schedule results") as transaction:
            stale = campaigns.without_due_time(transaction, gap_seconds, limit=CAMPAIGNS_AT_ONCE)
            campaigns.save_due_times(transaction, _due_times(transaction, stale, schedule), gap_seconds)


def _due_times(
    connection: Connection, found: Sequence[Campaign], schedule: ResultsSchedule
) -> dict[int, int | None]:
    """Return when each campaign's next short round is due, or None if only settlement is left, by its id.

    A campaign that no catalog has listed is never due.
    """
    last_measured = campaigns.last_measured(connection, [campaign.id for campaign in found])
    return {
        campaign.id: schedule.next_round_at(campaign, last_measured.get(campaign.id))
        if campaign.was_listed
        else LATEST_TIME
        for campaign in found
    }


def _open(coordinator: Coordinator, lane: Lane, due: Sequence[Campaign], after: int) -> Round:
    config = coordinator.config
    with coordinator.store.reading() as connection:
        schema = publication.schema(connection)
    inputs = coordinator.results_schedule.inputs_for(due, coordinator.clock.now())
    rho = config.policy.budget(BudgetShare.RESULTS)  # A phone pays only for the events that it sends.
    seconds = config.round_seconds
    if lane is Lane.SETTLEMENT:
        seconds = max(seconds, min(STRAGGLER_SECONDS, config.policy.period_seconds // 10))
    return open_round(coordinator, lane, "results", schema, inputs, rho=rho, after=after, seconds=seconds)
