"""The whole product on the Complete Journey households: training, a Match, and a campaign with a holdout."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.duration_pb2 import Duration

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import Audience
from horoball.offers.experiment import HOLDOUT
from horoball.private_sum.policy import Policy
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2, match_pb2
from horoball.wire.audience import audience_to_proto
from horoball.wire.catalog import timestamp
from horoball_sdk import Profile
from horoball_simulator.complete_journey import complete_journey
from horoball_simulator.phones.behaviour import Conduct, Response, act_by_arm, answer_offers
from horoball_simulator.populations.population import Population, write_population
from horoball_simulator.progress import Progress
from horoball_simulator.simulation import Simulation, flagged_by_meaning, simulation

WANTED = ("GROCERY > COFFEE", "GROCERY > COOKIES/CONES")
"""The sample audience: households that buy both."""
OFFERED = "GROCERY > FLUID MILK PRODUCTS > REFRIGERATED COFFEE CREAMERS"
"""A household accepts the sample offer if it really bought this, and then buys it."""
BUY_ANYWAY = 4
"""Without the offer, one in this many of those households buys. The effect is invented, so that its truth is known."""
HOLDOUT_PERCENT = 40
WINDOW_SECONDS = 1
"""These households buy at once."""
PURCHASE = Conduct(purchases=[(OFFERED, 350)])
AUDIENCE = Audience(all_of=tuple((category,) for category in WANTED))
POPULATION_FOLDER = "population"


@dataclass(frozen=True)
class Demo:
    match: match_pb2.MatchResponse
    segments: list[tuple[match_pb2.Segment, int]]
    """Each with its true size."""
    results: marketer_pb2.GetResultsResponse
    true_reach: int
    truths: dict[str, int]
    """The true count behind each figure of the results."""
    true_effects: dict[str, float]
    """The same for the comparison with the holdout."""
    summary: dict[str, Any]
    policy: Policy
    by_meaning: bool
    """Whether the sentence model could be had, to flag what the word list misses."""


@dataclass(frozen=True)
class _Household:
    campaign_id: int
    is_keen: bool
    buys_anyway: bool


def run_demo(out: Path, progress: Progress) -> Demo:
    policy = Policy()
    with progress("Converting the Complete Journey data", None):
        households = complete_journey()
    population, vectors = flagged_by_meaning(households, progress)
    with simulation(population, out, policy, progress, name_vectors=vectors) as run:
        write_population(population, run.deployment.folder / POPULATION_FOLDER)
        run.train()
        match = run.servers.marketer.Match(match_pb2.MatchRequest(audience=audience_to_proto(AUDIENCE)))
        true_reach = int(np.all([_bought(population, category) for category in WANTED], axis=0).sum())
        results, truths, effects = _run_campaign(run)
        run.summary["reach"] = _beside(match.reach, true_reach)
        run.summary["campaign"] = {
            name: _beside(getattr(results.total, name), truths[name]) for name in truths
        }
        segments = run.servers.marketer.ListSegments(match_pb2.ListSegmentsRequest()).segments
    sizes = [
        int(np.any([_bought(population, one) for one in segment.audience.all_of[0].any_of], axis=0).sum())
        for segment in segments
    ]
    found = list(zip(segments, sizes, strict=True))
    return Demo(match, found, results, true_reach, truths, effects, run.summary, policy, vectors is not None)


def _run_campaign(
    run: Simulation,
) -> tuple[marketer_pb2.GetResultsResponse, dict[str, int], dict[str, float]]:
    marketer = run.servers.marketer
    draft = campaign_pb2.Campaign(
        sponsor="Sample Dairy",
        creative=catalog_pb2.Creative(
            title="Half price on coffee creamer", link="https://example.com/creamer"
        ),
        audience=audience_to_proto(AUDIENCE),
        end_time=timestamp(time.time() + 14 * DAY_SECONDS),
        price_minor=40,
        budget_minor=100_000,
        experiment=catalog_pb2.Experiment(
            holdout_percent=HOLDOUT_PERCENT,
            goals=[catalog_pb2.Experiment.Goal(categories=[OFFERED])],
            window=Duration(seconds=WINDOW_SECONDS),
        ),
    )
    name = marketer.CreateCampaign(marketer_pb2.CreateCampaignRequest(campaign=draft)).campaign.name
    campaign_id = int(name.removeprefix("campaigns/"))
    households = [
        _Household(campaign_id, is_keen, buys_anyway=is_keen and number % BUY_ANYWAY == 0)
        for number, is_keen in enumerate(_bought(run.population, OFFERED))
    ]
    lived = run.visit("Phones choose their offers", _shop, households)
    time.sleep(WINDOW_SECONDS)
    run.measure()
    answers = [one.accepted for responses, _ in lived for one in responses]
    truths = {"shown": len(answers), "accepted": sum(answers), "dismissed": len(answers) - sum(answers)}
    # The simulation knows what each household would have done in the other arm.
    moved = [
        (arm, one.is_keen and not one.buys_anyway)
        for one, (_, arm) in zip(households, lived, strict=True)
        if arm is not None
    ]
    effects = {
        "rate_gain": sum(is_moved for _, is_moved in moved) / len(moved),
        "extra_conversions": sum(is_moved for arm, is_moved in moved if arm != HOLDOUT),
    }
    return marketer.GetResults(marketer_pb2.GetResultsRequest(name=name)), truths, effects


def _shop(profile: Profile, household: _Household) -> tuple[list[Response], int | None]:
    responses = answer_offers(profile, [household.campaign_id] * household.is_keen)
    by_arm = [PURCHASE if buys else Conduct() for buys in (household.buys_anyway, household.is_keen)]
    return responses, act_by_arm(profile, household.campaign_id, by_arm)


def _bought(population: Population, category: str) -> list[bool]:
    taxonomy = population.schema.taxonomy
    inside = taxonomy.below(np.array([taxonomy.resolve(category)]))
    return [bool(inside[person.likes].any()) for person in population.people]


def _beside(figure: Any, truth: int) -> dict[str, int]:
    return {name: int(getattr(figure, name)) for name in ("estimate", "low", "high")} | {"truth": truth}
