"""Measuring campaigns: opening a round over those that are due, and turning its sum into results, pacing and bills."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from horoball.arrays import Arrays
from horoball.errors import RefusedError
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.protocol import NoisySum
from horoball_server.coordinator.rules import campaign_states, pacing, results, results_rounds
from horoball_server.coordinator.rules.bills import is_final
from horoball_server.coordinator.rules.campaign import LATEST_TIME, Campaign, CampaignState
from horoball_server.coordinator.rules.results import ResultsBatch
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule, Turnout
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState
from horoball_server.coordinator.store import campaigns, devices, publication, rounds, track_records
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.campaigns import save
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.revising import BulkChange
from horoball_server.coordinator.workflows.rounds import inputs_of, open_round, released_sum
from horoball_server.matching.presence import Presence

CAMPAIGNS_AT_ONCE = 50
"""The most campaigns that one transaction settles or schedules, since other writes wait for it."""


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

    One transaction stores all the results. Bills take longer, so each transaction makes a few, and the last marks the
    round as done. After a crash between them, the results are found stored and the rest are billed.
    """
    now = coordinator.clock.now()
    with coordinator.store.snapshot() as connection:
        inputs = inputs_of(connection, round_)
        total = released_sum(connection, round_)
        done = replace(
            round_, state=RoundState.DONE, ran_out=results_rounds.phones_that_ran_out(inputs, total)
        )
        turnout = _turnout(coordinator, connection, done)
        measured_ids = set(inputs["campaign_ids"].tolist())
        bulk = BulkChange(connection, beside=measured_ids)
        was_counted = campaigns.has_batch(connection, measured_ids, round_.id)
    new_batches = {} if was_counted else _batches(round_, inputs, total, turnout, bulk)

    def totals_of(campaign: Campaign, earlier: Sequence[ResultsBatch]) -> results.Totals:
        return results.add_up([*earlier, new_batches[campaign.id]] if campaign.id in new_batches else earlier)

    totals = {campaign.id: totals_of(campaign, bulk.batches[campaign.id]) for campaign in bulk.campaigns}
    by_marketer = _by_marketer(bulk.campaigns)

    def paced(campaign: Campaign, earlier: Sequence[ResultsBatch]) -> Campaign:
        campaign = pacing.beside(campaign, by_marketer[campaign.marketer], now)
        if campaign.id not in new_batches:
            return campaign
        return pacing.paced(
            campaign, totals_of(campaign, earlier), coordinator.fleet, coordinator.clock.now()
        )

    store_paced = bulk.prepare(paced)
    final_ids = [
        campaign.id
        for campaign in bulk.campaigns
        if campaign.id in measured_ids and is_final(campaign, round_, totals[campaign.id].coverage)
    ]
    while True:
        with coordinator.store.exclusive("count round") as transaction:
            if rounds.lock(transaction, round_.id).state is not RoundState.RELEASED:
                return
            if not campaigns.has_batch(transaction, measured_ids, round_.id):
                store_paced(transaction, now)
                campaigns.add_batches(transaction, round_.id, new_batches)
            for old in campaigns.read(transaction, final_ids[:CAMPAIGNS_AT_ONCE]):
                if old.state is not CampaignState.SETTLED:
                    save(transaction, old, campaign_states.settled(old), now)
            del final_ids[:CAMPAIGNS_AT_ONCE]
            if not final_ids:
                rounds.save(transaction, round_, done)
                catalog.note_change(coordinator, transaction)
                return


def _turnout(coordinator: Coordinator, connection: Connection, done: Round) -> Turnout:
    """Return the turnout of a round that is being counted, given as it will be once it is done."""
    now = coordinator.clock.now()
    of_period = rounds.closed_since(connection, now - coordinator.config.policy.period_seconds)
    still_out = results_rounds.phones_still_out(
        [done if other.id == done.id else other for other in of_period]
    )
    return Turnout(
        at_opening=Presence({int(day): count for day, count in done.last_seen.items()}, done.terms.opens_at),
        unheard=devices.unheard(connection, now, done),
        today=devices.fleet(connection, now),
        ran_out=max(done.ran_out, still_out),
    )


def _batches(
    round_: Round, inputs: Arrays, total: NoisySum, turnout: Turnout, bulk: BulkChange
) -> dict[int, ResultsBatch]:
    """Return what a round's sum shows of each unsettled campaign that it measured, by the campaign's id."""
    unsettled = {campaign.id: campaign for campaign in bulk.campaigns}
    outcomes = results_rounds.outcomes_of(inputs, total)
    batches = {}
    for campaign_id, tally in results_rounds.tallies_of(inputs, total, unsettled).items():
        earlier = results.add_up(bulk.batches[campaign_id]).coverage
        coverage = turnout.added_to(earlier, unsettled[campaign_id], round_.lane)
        batches[campaign_id] = ResultsBatch(round_.terms.opens_at, tally, coverage, outcomes.get(campaign_id))
    return batches


def _by_marketer(found: Sequence[Campaign]) -> dict[str, list[Campaign]]:
    groups = defaultdict(list)
    for campaign in found:
        groups[campaign.marketer].append(campaign)
    return groups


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
    now = coordinator.clock.now()
    with coordinator.store.reading() as connection:
        schema = publication.schema(connection)
        listed = track_records.count_listed_since(connection, now - config.policy.period_seconds)
    inputs = coordinator.results_schedule.inputs_for(due, listed, now)
    rho = config.policy.budget(BudgetShare.RESULTS)  # A phone pays only for the events that it sends.
    seconds = config.round_seconds
    if lane is Lane.SETTLEMENT:
        seconds = coordinator.results_schedule.straggler_seconds
    return open_round(coordinator, lane, "results", schema, inputs, rho=rho, after=after, seconds=seconds)
