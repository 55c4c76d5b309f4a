"""The two lanes of results: they open rounds over the campaigns that are due, and turn the sums into tallies and bills.

A campaign is in short rounds until one has opened after its end and its last window, and then in settlement rounds.
It is never in both, so it never settles while events of its own wait in another round.
"""

import numpy as np
import sqlalchemy as sa

from horoball.arrays import Arrays
from horoball.clock import HOUR_SECONDS
from horoball.errors import RefusedError
from horoball.offers.catalog import FrequencyCap
from horoball.private_sum.plausibility import possible_counts
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.outcomes import WIDTH, OutcomeLayout
from horoball.tasks.results import EventKind
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.billing.bills import settle
from horoball_server.coordinator.campaigns import history, releases, store
from horoball_server.coordinator.campaigns.arms import ArmTally, arm_tally
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.campaigns.catalog import paced
from horoball_server.coordinator.campaigns.figures import Coverage, Tally
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.published import catalogs, publication
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.lifecycle import Lifecycle, inputs_of, released_sum
from horoball_server.coordinator.rounds.round import Lane, Round, RoundState
from horoball_server.matching.presence import Presence

ALL_HEARD = 0.995
"""With this share of phones in its last round, a campaign waits for no stragglers."""
LEAST_HEARD = 0.6
"""A settlement round that hears from fewer, as after an outage, is followed by another."""
LONGEST_WAIT_SECONDS = 3 * releases.STRAGGLER_SECONDS
RAN_OUT_DEVIATIONS = 3.5
"""How far the count of phones that ran out must clear its noise. Noise alone does so in one release of 4,000."""
LOOK_SECONDS = 5
"""How soon a campaign that has become due is noticed."""


class ResultsScheduler(Component):
    def __init__(self, environment: Environment, lifecycle: Lifecycle, models: ModelCache) -> None:
        super().__init__(environment)
        self._lifecycle, self._population = lifecycle, models.population
        self._idle_in: dict[Lane, tuple[int, float]] = {}

    def advance(self, lane: Lane) -> bool:
        state = self._database.writes, self._clock.now() // LOOK_SECONDS
        with self._database.reading() as connection:
            after, round_ = rounds.last_id(connection, lane), rounds.active(connection, lane)
            due = [] if round_ or self._idle_in.get(lane) == state else self._due(connection, lane)
        if round_ is not None:
            return self._lifecycle.advance(round_, self._count)
        if is_ready := bool(due) and not self._lifecycle.is_resting(lane):
            self._open(lane, due, after)
        else:
            self._idle_in[lane] = state
        return is_ready

    def open_now(self) -> Round:
        """Open a short round over every campaign that has begun and is not waiting for stragglers."""
        with self._database.reading() as connection:
            after = rounds.last_id(connection, Lane.RESULTS)
            if not (begun := self._due(connection, Lane.RESULTS, early=True)):
                raise RefusedError("NO_CAMPAIGNS", "No campaign is waiting for results.")
        return self._open(Lane.RESULTS, begun, after)

    def _due(self, connection: sa.Connection, lane: Lane, *, early: bool = False) -> list[Campaign]:
        now, last = self._clock.now(), store.last_rounds(connection)
        usual = releases.usual_seconds(self._config, self._population().phones)

        def is_due(campaign: Campaign) -> bool:
            due_at = releases.next_round_at(campaign, last.get(campaign.id), usual)
            if due_at is None:
                return lane is Lane.SETTLEMENT
            return lane is Lane.RESULTS and (campaign.listing.starts_at if early else due_at) <= now

        return list(filter(is_due, store.unsettled(connection, was_approved=True)))

    def _open(self, lane: Lane, campaigns: list[Campaign], after: int) -> Round:
        config = self._config
        with self._database.reading() as connection:
            schema = publication.schema(connection)
        inputs = releases.inputs_for(campaigns, config, self._population().phones, self._clock.now())
        rho = config.policy.budget(BudgetShare.RESULTS)  # A phone pays only for the events that it sends.
        waits = (
            min(releases.STRAGGLER_SECONDS, config.policy.period_seconds // 10)
            if lane is Lane.SETTLEMENT
            else 0
        )
        seconds = max(waits, config.round_seconds)
        return self._lifecycle.open(lane, "results", schema, inputs, rho=rho, after=after, seconds=seconds)

    def _count(self, round_: Round) -> None:
        until, now = round_.terms.opens_at, self._clock.now()
        # Phones lacked the round's full time if a jump of the clocks, or an outage, took it past its deadline.
        was_jumped = self._clock.passed() < round_.terms.closes_at < now - HOUR_SECONDS
        then = Presence({int(day): count for day, count in (round_.last_seen or {}).items()}, until)
        with self._database.reading() as connection:
            unheard = devices.unheard(connection, now, round_.id, last_id=round_.last_device_id)
            inputs, total = inputs_of(connection, round_), released_sum(connection, round_)
            everyone, able = devices.population(connection, now), devices.reporters(connection, now)
        ran_out, outcomes = phones_that_ran_out(inputs, total), outcomes_of(inputs, total)
        with self._database.writing() as connection:
            publication.lock(connection)
            if not rounds.move(connection, round_, RoundState.DONE, ran_out=ran_out):
                return
            ran_out = max(ran_out, self._ran_out_lately(connection))
            campaigns = {campaign.id: campaign for campaign in store.unsettled(connection)}
            caps = {campaign.id: campaign.listing.frequency_cap for campaign in campaigns.values()}
            for campaign_id, tally in tallies_of(inputs, total, caps).items():
                campaign = campaigns[campaign_id]
                delivered, missing = campaign.delivery.among(then), campaign.delivery.among(unheard)
                # A phone of protocol version 1 is never heard from, but it has not held an experiment either.
                outdated = campaign.delivery.among(everyone) - campaign.delivery.among(able)
                unable = min(outdated, delivered, missing) if campaign.listing.experiment else 0
                coverage = history.so_far(campaign, store.releases(connection, campaign_id))[1].after(
                    delivered=delivered - unable,
                    unheard=missing - unable,
                    ran_out=ran_out,
                    had_ended=round_.lane is Lane.SETTLEMENT,
                )
                release = history.Release(until, tally, coverage, outcomes.get(campaign_id))
                store.add_release(connection, campaign_id, round_.id, release)
                if _is_final(campaign, round_, coverage, was_jumped=was_jumped):
                    store.save(connection, settle(connection, campaign, now))
                else:
                    store.save(connection, paced(connection, campaign, self._population(), now))
            catalogs.note_change(connection, now)

    def _ran_out_lately(self, connection: sa.Connection) -> float:
        """A phone cannot afford to say so for ever, so what two rounds have shown holds until budget comes back."""
        lately = rounds.closed_since(connection, self._clock.now() - self._config.policy.period_seconds)
        return sorted([0.0, 0.0, *(round_.ran_out for round_ in lately)])[-2]


def tallies_of(inputs: Arrays, total: NoisySum, caps: dict[int, FrequencyCap]) -> dict[int, Tally]:
    """Return the counts of those of a round's campaigns that have a cap in `caps`."""
    weights = inputs["weights"]
    # A phone has each event once for a campaign, except repeat views, of which it sends what fits the norm.
    most = total.cohort * np.where(np.arange(len(EventKind)) == EventKind.REPEAT_VIEW, 1 / weights, 1)
    noise = total.noise / weights
    counts = possible_counts(
        total.values[: weights.size].reshape(weights.shape) / weights, most=most, noise=noise
    )
    found = {}
    for campaign_id, count, (accepted, viewed, _, repeated) in zip(
        inputs["campaign_ids"].tolist(), counts.tolist(), (noise**2).tolist(), strict=True
    ):
        if campaign_id in caps:
            # Where no phone may show an offer twice, its repeats are known to be none, and need no noise.
            repeats = caps[campaign_id] != FrequencyCap(1)
            found[campaign_id] = Tally(
                count[0], count[1], count[2], count[3] * repeats, accepted, viewed, repeated * repeats
            )
    return found


def outcomes_of(inputs: Arrays, total: NoisySum) -> dict[int, ArmTally]:
    layout = OutcomeLayout(inputs)
    values = total.values[inputs["weights"].size :][: layout.length].reshape(-1, WIDTH)
    return {
        campaign_id: arm_tally(
            values[rows], layout.weights[campaign_id], noise=total.noise, cohort=total.cohort
        )
        for campaign_id, rows in layout.rows.items()
    }


def phones_that_ran_out(inputs: Arrays, total: NoisySum) -> float:
    """Return the most phones that had no budget for an event, or zero if noise could explain the count."""
    if "ran_out_weight" not in inputs or total.values[-1] <= RAN_OUT_DEVIATIONS * total.noise:
        return 0.0
    return min(float((total.values[-1] + 2 * total.noise) / inputs["ran_out_weight"]), total.cohort)


def _is_final(campaign: Campaign, round_: Round, coverage: Coverage, *, was_jumped: bool) -> bool:
    waited = round_.terms.opens_at - campaign.measured_until
    if round_.lane is not Lane.SETTLEMENT:
        return waited >= 0 and coverage.surely_heard >= ALL_HEARD * coverage.delivered
    terms = round_.terms
    closed_early = was_jumped or round_.closed_at < terms.closes_at
    was_cut_short = closed_early and round_.answered < round_.lane.quorum * round_.expected
    # Where one round cannot hold everyone, each hears from only a part.
    is_enough = (
        coverage.surely_heard >= LEAST_HEARD * coverage.delivered or round_.expected > terms.greatest_cohort
    )
    return (is_enough and not was_cut_short) or waited > LONGEST_WAIT_SECONDS
