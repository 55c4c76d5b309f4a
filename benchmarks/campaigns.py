"""Check that campaigns' intervals cover the truth, that budgets hold, and that the accounts balance.

Usage: python benchmarks/campaigns.py POPULATION [--people N] [--campaigns N] [--seed N]

Phones hold four fifths of each person's likes. A person accepts an offer if one of the likes held out lies in
the offered branch. Everything runs through the real servers, and a tenth of the phones lose the reply to
each report of results, and send it again.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from horoball.offers.audience import Audience
from horoball.private_sum.policy import Policy
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2, operator_pb2
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_cli.render.terminal import progress
from horoball_sdk import Profile
from horoball_sdk.sync.transport import Call
from horoball_simulator.phones.behaviour import answer_offers, synced
from horoball_simulator.populations.population import Population, Record, read_population
from horoball_simulator.rig import open_rounds
from horoball_simulator.simulation import Simulation, simulation

PRICE_MINOR = 25
SETTINGS = {"catalog_seconds": 2, "training_only_rounds": 1}
"""The coordinator's settings for the campaign benchmark.

Plain audiences need no trained model, and a short-lived catalog lets ended campaigns settle soon.
"""
AUDIENCE_SHARES = (0.004, 0.02)
"""The least and the greatest share of the people that a campaign's category may hold.

They are small enough that, with 200 campaigns, few people see more offers than their budget can count.
"""


def hold_out(
    population: Population, people: int, random: np.random.Generator
) -> tuple[Population, list[list[str]]]:
    """Sample some people and hide a fifth of their likes. Return the sample, and each person's hidden likes."""
    kept: list[Record] = []
    hidden = []
    for place in random.permutation(len(population))[:people]:
        record = population.records[place]
        held = random.random(len(record.likes)) < 0.2
        likes = tuple(like for like, out in zip(record.likes, held, strict=True) if not out)
        kept.append(replace(record, likes=likes))
        hidden.append([like for like, out in zip(record.likes, held, strict=True) if out])
    return Population(population.schema, tuple(kept)), hidden


def launch(run: Simulation, count: int, random: np.random.Generator) -> dict[int, int]:
    """Launch campaigns, each aimed at one category's people with an offer from that category's parent.

    Return the parent categories, by campaign id.
    """
    taxonomy = run.population.schema.taxonomy
    people = run.population.people
    likes = np.concatenate([person.likes for person in people])
    shares = np.bincount(likes, minlength=len(taxonomy)) / len(people)
    fitting = np.flatnonzero(
        (shares >= AUDIENCE_SHARES[0]) & (shares <= AUDIENCE_SHARES[1]) & (taxonomy.parents >= 0)
    )
    offered = {}
    for number, category in enumerate(random.choice(fitting, count, replace=False)):
        draft = campaign_pb2.Campaign(
            sponsor="Sponsor",
            creative=catalog_pb2.Creative(title=f"Offer {number}"),
            audience=audience_to_proto(Audience(all_of=((taxonomy.ids[category],),))),
            end_time=timestamp(time.time() + 86_400),
            price_minor=PRICE_MINOR,
            budget_minor=PRICE_MINOR * (100 if number % 4 == 0 else 10_000),
        )
        name = run.rig.marketer.CreateCampaign(
            marketer_pb2.CreateCampaignRequest(campaign=draft)
        ).campaign.name
        offered[int(name.removeprefix("campaigns/"))] = int(taxonomy.parents[category])
    return offered


def report_twice(profile: Profile, loses_reply: bool) -> int:
    """Sync a phone, and return how many of its reports its statement counts.

    A phone that loses the reply uploads the same bytes again, as it would from its outbox.
    """
    transport = profile._phone.transport

    class Repeating:
        """A phone's transport that repeats each upload if the phone loses replies."""

        def __getattr__(self, name: str) -> object:
            return getattr(transport, name)

        def upload(self, call: Call, report: bytes) -> None:
            transport.upload(call, report)
            if loses_reply:
                transport.upload(call, report)

    profile._phone = replace(profile._phone, transport=Repeating())
    synced(profile)
    return profile.statement().reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--people", type=int, default=3_000)
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    population, hidden = hold_out(read_population(options.population), options.people, random)
    schema = population.schema

    with (
        tempfile.TemporaryDirectory() as scratch,
        simulation(population, Path(scratch) / "run", Policy(), progress, **SETTINGS) as run,
    ):
        run.train()
        marketer = run.rig.marketer
        operator = run.rig.operator
        offered = launch(run, options.campaigns, random)
        branches = [set(schema.taxonomy.above(schema.person(likes).likes).tolist()) for likes in hidden]
        wanted = [
            [campaign_id for campaign_id, branch in offered.items() if branch in theirs]
            for theirs in branches
        ]
        answers = run.visit("Offers", answer_offers, wanted)
        for campaign_id in offered:
            marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=f"campaigns/{campaign_id}"))
        reports = run.summary["reports_accepted"]
        results = {}
        # A campaign's last round opens some five minutes later, once no phone can still show it.
        while not results or not all(
            response.campaign.HasField("billed_minor") for response in results.values()
        ):
            [round_] = open_rounds(operator.wait_until(open_rounds))
            stated = run.visit("Results", report_twice, [place % 10 == 0 for place in range(len(population))])
            reports += operator.finish(round_.name).cohort
            results = {
                campaign_id: marketer.GetResults(
                    marketer_pb2.GetResultsRequest(name=f"campaigns/{campaign_id}")
                )
                for campaign_id in offered
            }
        accounts = operator.stub.GetAccounts(operator_pb2.GetAccountsRequest())

    counts = Counter(answer for phone in answers for answer in phone)
    covered = Counter[str]()
    for campaign_id, response in results.items():
        accepted = counts[campaign_id, True]
        dismissed = counts[campaign_id, False]
        shown = accepted + dismissed
        truths = {"reached": shown, "shown": shown, "accepted": accepted, "dismissed": dismissed}
        for figure, truth in (truths | {"acceptance_rate": accepted / max(shown, 1)}).items():
            interval = getattr(response.total, figure)
            covered[figure] += 1 if interval.low <= truth <= interval.high else 0
    campaigns = [response.campaign for response in results.values()]
    print(f"{len(results)} campaigns on {len(population):,} phones, {counts.total():,} offers shown")
    print(f"Campaigns whose phones ran out: {sum(response.phones_ran_out for response in results.values())}")
    print("Coverage:", ", ".join(f"{figure} {count / len(results):.1%}" for figure, count in covered.items()))
    print(
        f"Bills above the budget: {sum(campaign.billed_minor > campaign.budget_minor for campaign in campaigns)}"
    )
    spent = [
        counts[campaign_id, True] * PRICE_MINOR - results[campaign_id].campaign.budget_minor
        for campaign_id in results
    ]
    print(f"True spend above the budget: {sum(excess > 0 for excess in spent)}")
    settled = sum(campaign.billed_minor + campaign.carried_minor for campaign in campaigns)
    in_accounts = sum(accounts.billed_minor.values()) + sum(accounts.carried_minor.values())
    print(f"Billed or carried {settled:,}; in the accounts {in_accounts:,}")
    print(f"Reports {reports:,}; on phones' statements {sum(stated):,}")


if __name__ == "__main__":
    main()
