"""Measuring campaigns: opening a round over those that are due, and turning its sum into results, pacing and bills."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from horoball.errors import RefusedError
from horoball.private_sum.policy import BudgetShare
from horoball_server.coordinator.rules import campaign_states, pacing, results, results_rounds
from horoball_server.coordinator.rules.bills import is_final
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.results import ResultsBatch
from horoball_server.coordinator.rules.results_rounds import STRAGGLER_SECONDS, Turnout
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState
from horoball_server.coordinator.store import campaigns, devices, publication, rounds, track_records
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.campaigns import save
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import inputs_of, open_round, released_sum
from horoball_server.matching.presence import Presence


def open_due_round(coordinator: Coordinator, lane: Lane, after: int) -> bool:
    """Open a round of results or of settlement over the campaigns that are due in it. Return False if none is."""
    now = coordinator.clock.now()
    next_rounds = _next_rounds(coordinator)
    if lane is Lane.SETTLEMENT:
        due = [campaign for campaign, due_at in next_rounds if due_at is None]
    else:
        due = [campaign for campaign, due_at in next_rounds if due_at is not None and due_at <= now]
    if due:
        _open(coordinator, lane, due, after)
    return bool(due)


def open_round_now(coordinator: Coordinator) -> Round:
    """Open a short round over every campaign that has begun and is not waiting for stragglers, due or not."""
    with coordinator.store.reading() as connection:
        after = rounds.last_id(connection, lane=Lane.RESULTS)
    now = coordinator.clock.now()
    begun = [
        campaign
        for campaign, due_at in _next_rounds(coordinator)
        if due_at is not None and campaign.listing.starts_at <= now
    ]
    if not begun:
        raise RefusedError("NO_CAMPAIGNS", "No campaign is waiting for results.")
    return _open(coordinator, Lane.RESULTS, begun, after)


def count_round(coordinator: Coordinator, round_: Round) -> None:
    """Add a released round to the results of its campaigns. Each then settles, or is paced anew."""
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
    outcomes = results_rounds.outcomes_of(inputs, total)
    with coordinator.store.exclusive("count round") as transaction:
        if not rounds.save(
            transaction, round_, replace(round_, state=RoundState.DONE, ran_out=turnout.ran_out)
        ):
            return
        of_period = rounds.closed_since(transaction, now - coordinator.config.policy.period_seconds)
        turnout = replace(turnout, ran_out=max(turnout.ran_out, results_rounds.phones_still_out(of_period)))
        unsettled = {campaign.id: campaign for campaign in campaigns.unsettled(transaction)}
        tallies = results_rounds.tallies_of(inputs, total, unsettled)
        earlier = campaigns.batches_of(transaction, list(tallies))
        for campaign_id, tally in tallies.items():
            old = unsettled[campaign_id]
            coverage = turnout.added_to(results.add_up(earlier[campaign_id]).coverage, old, round_.lane)
            batch = ResultsBatch(opened_at, tally, coverage, outcomes.get(campaign_id))
            campaigns.add_batch(transaction, campaign_id, round_.id, batch)
        for marketer in {unsettled[campaign_id].marketer for campaign_id in tallies}:
            _settle_or_pace(coordinator, transaction, marketer, round_, measured=tallies.keys())
        catalog.note_change(coordinator, transaction)


def _settle_or_pace(
    coordinator: Coordinator,
    transaction: ExclusiveTransaction,
    marketer: str,
    round_: Round,
    *,
    measured: Collection[int],
) -> None:
    """Settle those of a marketer's campaigns that a round has `measured` for the last time, and pace the others."""
    now = coordinator.clock.now()
    phones = coordinator.phones
    own = campaigns.unsettled(transaction, marketer=marketer)
    batches = campaigns.batches_of(transaction, [campaign.id for campaign in own])
    totals = {campaign.id: results.add_up(batches[campaign.id]) for campaign in own}
    seen_shares = {campaign.id: pacing.seen_share(campaign, totals[campaign.id], phones) for campaign in own}
    best_two = dict(Counter(seen_shares).most_common(2))
    for old in own:
        if old.id in measured and is_final(old, round_, totals[old.id].coverage):
            new = campaign_states.settled(old)
        else:
            new = pacing.beside(old, best_two)
            if old.id in measured:
                new = pacing.paced(new, totals[old.id], phones, now)
        save(transaction, old, new, now)


def _next_rounds(coordinator: Coordinator) -> list[tuple[Campaign, int | None]]:
    """Return each unsettled campaign that was listed, with when its next short round is due, or None if it has none."""
    with coordinator.store.reading() as connection:
        last_measured = campaigns.last_measured(connection)
        measured = [campaign for campaign in campaigns.unsettled(connection) if campaign.was_listed]
    schedule = coordinator.results_schedule
    return [
        (campaign, schedule.next_round_at(campaign, last_measured.get(campaign.id))) for campaign in measured
    ]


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
        seconds = max(seconds, min(STRAGGLER_SECONDS, config.policy.period_seconds // 10))
    return open_round(coordinator, lane, "results", schema, inputs, rho=rho, after=after, seconds=seconds)
