"""The whole product on the Complete Journey households: training, a Match, and a campaign with a holdout."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.duration_pb2 import Duration

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import Audience, Bought
from horoball.offers.experiment import HOLDOUT
from horoball.private_sum.policy import Policy
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_simulator.complete_journey import complete_journey, with_dated_purchases
from horoball_simulator.evaluation.reach import ComparedReach, ReachCheck
from horoball_simulator.phones.behaviour import Conduct, Participant, take_part
from horoball_simulator.populations.population import Population, write_population
from horoball_simulator.progress import Progress
from horoball_simulator.simulation import Simulation, flagged_by_meaning, simulation

WANTED = ("GROCERY > COFFEE", "GROCERY > COOKIES/CONES")
"""The two categories of the demo's audience, which is the households that buy both."""
OFFERED = "GROCERY > FLUID MILK PRODUCTS > REFRIGERATED COFFEE CREAMERS"
"""The category of the demo's offer. A household that really bought it accepts the offer, and then buys it."""
BUY_ANYWAY = 4
"""One in this many of the households that would accept the demo's offer buys without it.

The effect is invented, so that its true size is known.
"""
HOLDOUT_PERCENT = 40
WINDOW_SECONDS = 1
"""The demo experiment's conversion window. It can be short, because the households buy at once."""
PURCHASE = Conduct(purchases=[(OFFERED, 350)])
AUDIENCE = Audience(all_of=tuple((category,) for category in WANTED))
WIN_BACK = Audience(bought=(Bought(WANTED[:1], 365),), not_bought=(Bought(WANTED[:1], 60),))
LIKELY_BUYERS = Audience(likely_to_buy=WANTED[:1])
LIKELIEST = 500
"""How many of the likeliest buyers the demo asks for."""
POPULATION_FOLDER = "population"


@dataclass(frozen=True)
class Demo:
    """What the marketer saw in the demo, beside the truths that only the simulation knows."""

    audiences: list[ComparedReach]
    segments: list[ComparedReach]
    results: marketer_pb2.GetResultsResponse
    truths: dict[str, int]
    """The true count behind each figure of the campaign's results."""
    true_effects: dict[str, float]
    """The true value behind each figure of the comparison with the holdout."""
    summary: dict[str, Any]
    policy: Policy
    by_meaning: bool
    """Whether the sentence model was available to flag the sensitive categories that the word list misses."""


def run_demo(out: Path, progress: Progress) -> Demo:
    """Train a deployment at `out` on the Complete Journey households, ask Match, and run one experiment."""
    policy = Policy()
    with progress("Converting the Complete Journey data", None):
        households = with_dated_purchases(complete_journey())
    households, vectors = flagged_by_meaning(households, progress)
    # A phone makes its own likes of what was bought.
    population = replace(
        households, records=tuple(replace(record, likes=()) for record in households.records)
    )
    with simulation(population, out, policy, progress, name_vectors=vectors) as run:
        write_population(households, run.rig.deployment.folder / POPULATION_FOLDER)
        run.train()
        check = ReachCheck(run)
        audiences = {
            "reach": check.audience("Match", AUDIENCE),
            "win_back": check.audience("Win back", WIN_BACK),
            "likely_buyers": check.audience(f"The likeliest {LIKELIEST}", LIKELY_BUYERS, LIKELIEST),
        }
        results, truths, effects = _run_campaign(run)
        run.summary |= {key: reach.as_json() for key, reach in audiences.items()}
        run.summary["campaign"] = {
            name: _beside_truth(getattr(results.total, name), truths[name]) for name in truths
        }
        segments = check.segments()
    return Demo(
        list(audiences.values()), segments, results, truths, effects, run.summary, policy, vectors is not None
    )


def _run_campaign(
    run: Simulation,
) -> tuple[marketer_pb2.GetResultsResponse, dict[str, int], dict[str, float]]:
    """Run the demo's experiment, and return its results, the true counts and the true effects."""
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
    name = run.rig.launch(draft).name
    campaign_id = int(name.removeprefix("campaigns/"))
    keenness = _bought(run.population, OFFERED)
    households = [_household(campaign_id, number, is_keen) for number, is_keen in enumerate(keenness)]
    visits = run.visit("Phones choose their offers", take_part, households)
    time.sleep(WINDOW_SECONDS)
    run.measure()
    answers = [response.accepted for responses, _ in visits for response in responses]
    truths = {"shown": len(answers), "accepted": answers.count(True), "dismissed": answers.count(False)}
    # The simulation knows what each household would have done in the other arm.
    entrants = [
        (arm, household) for household, (_, arm) in zip(households, visits, strict=True) if arm is not None
    ]
    movable_arms = [arm for arm, household in entrants if household.accepts and not _buys_anyway(household)]
    effects = {
        "rate_gain": len(movable_arms) / len(entrants),
        "extra_conversions": len(movable_arms) - movable_arms.count(HOLDOUT),
    }
    return run.rig.marketer.GetResults(marketer_pb2.GetResultsRequest(name=name)), truths, effects


def _household(campaign_id: int, number: int, is_keen: bool) -> Participant:
    """Return a household that, if keen, accepts the offer and buys. Some keen ones buy in the holdout too."""
    buys_anyway = is_keen and number % BUY_ANYWAY == 0
    by_arm = [PURCHASE if buys else Conduct() for buys in (buys_anyway, is_keen)]
    return Participant(campaign_id, is_keen, by_arm)


def _buys_anyway(household: Participant) -> bool:
    return bool(household.by_arm[HOLDOUT].purchases)


def _bought(population: Population, category: str) -> list[bool]:
    """Return, for each household, whether it bought anything under a category."""
    taxonomy = population.schema.taxonomy
    inside = taxonomy.below(np.array([taxonomy.resolve(category)]))
    return [bool(inside[person.likes].any()) for person in population.people]


def _beside_truth(figure: Any, truth: int) -> dict[str, int]:
    return {name: int(getattr(figure, name)) for name in ("estimate", "low", "high")} | {"truth": truth}
