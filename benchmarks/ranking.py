"""Measure the value that Complete Journey's households accept under the phone's order of offers, and under 0.2.0's.

Usage: python benchmarks/ranking.py [SEED]

Phones and the item model know the purchases before 1 October. Each market has 30 campaigns, each selling one product
category, and each phone has room for three offers. A household accepts an offer if it buys in that category in the next
two weeks, which no order sees. Prices are drawn apart from everything else. A measured rate is that of
other households in the audience, without noise. Seed 0 was used for tuning.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.offers.selection import Viewer
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball_sdk.offers import CatalogItem, matching, rank_offers, viewer_for
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import item_steps
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator import complete_journey as journey
from horoball_simulator.evaluation.offline import run_plan

LAUNCH = date(2017, 10, 1)
WINDOW = timedelta(days=14)
MARKETS = 20
CAMPAIGNS = 30
SPONSORS = 20
ROOM = 3
HOUSEHOLDS = 600
PRICES_MINOR = (1, 5, 10, 20, 40, 100, 200, 500)
PRIOR_RATE = 0.1
LEAST_BUYERS = 100
"""The fewest households that must have bought in a category before the launch for a campaign to sell it."""
OLD_ORDER = "0.2.0: by audience score"

Household = tuple[str, Viewer, bytes]
"""A household's id, the viewer that its phone makes of it, and the phone's secret."""


def purchases(schema: Schema, start: date) -> dict[str, set[int]]:
    """Return the categories that each household bought at or below, in the window that begins on a day."""
    _, product_types, _ = journey._retail_tables()
    sales = journey._read("transactions", "household_id", "product_id", "quantity", "transaction_timestamp")
    is_inside = sales.transaction_timestamp.between(pd.Timestamp(start), pd.Timestamp(start + WINDOW), "left")
    types = sales[is_inside & (sales.quantity > 0)].merge(product_types).groupby("household_id").category
    bought = {str(name): set(schema.taxonomy.above(column.to_numpy()).tolist()) for name, column in types}
    return defaultdict(set, bought)


def audience_for(sold: int, schema: Schema, sellable: list[int], random: np.random.Generator) -> Audience:
    """Draw an audience for a campaign: everyone, the department, the category, or it with nine others."""
    ids = schema.taxonomy.ids
    padding = [ids[category] for category in random.choice(sellable, 9)]
    choices = [(), ((ids[schema.taxonomy.parents[sold]],),), ((ids[sold],),), ((ids[sold], *padding),)]
    return Audience(choices[random.choice(len(choices), p=[0.2, 0.2, 0.4, 0.2])])


def old_order(catalog: list[CatalogItem], viewer: Viewer) -> list[Listing]:
    """Return the offers as 0.2.0 ordered them: by the audience's score, and equal ones as the catalog has them."""
    items = sorted(matching(catalog, viewer), key=lambda item: -(viewer.select(item[1]) or 0))
    return [listing for listing, _ in items]


def with_bids(catalog: list[CatalogItem], bids: list[float]) -> list[CatalogItem]:
    rounded = [float(f"{bid:.2g}") for bid in bids]
    return [
        (replace(listing, bid=bid), audience)
        for (listing, audience), bid in zip(catalog, rounded, strict=True)
    ]


def catalog_for(
    sold: list[int], schema: Schema, sellable: list[int], random: np.random.Generator
) -> list[CatalogItem]:
    """Draw a campaign with no bid for each category that is sold."""
    catalog = []
    for number, category in enumerate(sold):
        listing = Listing(
            campaign_id=number,
            sponsor=f"Sponsor {random.integers(SPONSORS)}",
            creative=Creative("Offer"),
            audience=audience_for(category, schema, sellable, random),
            starts_at=0,
            ends_at=1,
        )
        catalog.append((listing, listing.audience_in(schema)))
    return catalog


def measured_rates(
    catalog: list[CatalogItem], sold: list[int], earlier: list[Household], bought: dict[str, set[int]]
) -> list[float]:
    """Return the share of the earlier households in each campaign's audience that would accept its offer."""
    answers = defaultdict[int, list[bool]](list)
    for name, viewer, _ in earlier:
        for listing, _ in matching(catalog, viewer):
            answers[listing.campaign_id].append(sold[listing.campaign_id] in bought[name])
    return [float(np.mean(answers[number] or [PRIOR_RATE])) for number in range(CAMPAIGNS)]


def main(seed: int) -> None:
    random = np.random.default_rng(seed)
    population = journey.complete_journey(before=LAUNCH)
    start = first_knowledge(population.schema)
    schema = start.schema
    taxonomy = schema.taxonomy
    steps = item_steps(start, population=len(population), policy=Policy())
    knowledge = run_plan(start, steps, population.people, policy=Policy(), random=random)
    model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
    buyers = Counter(
        category for person in population.people for category in taxonomy.above(person.likes).tolist()
    )
    sellable = [
        category
        for category, count in sorted(buyers.items())
        if count >= LEAST_BUYERS and taxonomy.depths[category] == 1
    ]
    phones = []
    for place in random.permutation(len(population))[: 2 * HOUSEHOLDS]:
        secret = random.bytes(16)
        viewer = viewer_for(schema, model, population.people[place], secret)
        phones.append((population.person_ids[place], viewer, secret))
    # Rates are learned from other households than those that are measured.
    measured = phones[:HOUSEHOLDS]
    earlier = phones[HOUSEHOLDS:]
    bought = purchases(schema, LAUNCH)

    values = defaultdict[str, list[float]](list)
    acceptances = Counter[str]()
    for _ in range(MARKETS):
        sold = random.choice(sellable, CAMPAIGNS).tolist()
        prices = random.choice(PRICES_MINOR, CAMPAIGNS).tolist()
        catalog = catalog_for(sold, schema, sellable, random)
        rates = measured_rates(catalog, sold, earlier, bought)
        catalogs = {
            "No bids": catalog,
            "Bids at the prior rate": with_bids(catalog, [price * PRIOR_RATE for price in prices]),
            "Bids at measured rates": with_bids(catalog, np.multiply(prices, rates).tolist()),
        }
        earned = Counter[str]()
        for name, viewer, secret in measured:
            orders = {OLD_ORDER: old_order(catalog, viewer)}
            for label, items in catalogs.items():
                orders[label] = [offer.listing for offer in rank_offers(items, viewer, {}, secret, 0)]
            for label, order in orders.items():
                accepted = [
                    offer.campaign_id for offer in order[:ROOM] if sold[offer.campaign_id] in bought[name]
                ]
                earned[label] += sum(prices[number] for number in accepted)
                acceptances[label] += len(accepted)
        for label, total in earned.items():
            values[label].append(total / HOUSEHOLDS)

    print(f"Seed {seed}: {MARKETS} markets, {HOUSEHOLDS} households\n")
    print("| Order | Cents accepted a household | Against 0.2.0 | Markets that gain | Offers accepted |")
    print("|---|---|---|---|---|")
    old = np.array(values[OLD_ORDER])
    for label, by_market in values.items():
        share = acceptances[label] / (MARKETS * HOUSEHOLDS * ROOM)
        mean = np.mean(by_market)
        print(f"| {label} | {mean:.1f} | {mean / old.mean():.2f} | {(by_market > old).sum()} | {share:.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
