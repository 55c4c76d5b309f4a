"""Measure how well the audience score ranks the households that redeemed Complete Journey's real campaigns.

python benchmarks/redemptions.py

For each campaign the item model is trained at the default epsilon on purchases from before its start. Only
households that were mailed could redeem, so only they are ranked.
"""

import numpy as np
from scipy.stats import rankdata

from horoball.arrays import Bools, Floats
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Threshold, Viewer
from horoball.private_sum.policy import Policy
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import item_steps
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator.complete_journey import campaigns, complete_journey
from horoball_simulator.evaluation.offline import run_plan

LEAST_REDEEMERS = 10
RANKINGS = ("Audience score", "Count of matching interests", "Count of all interests")


def auc(scores: Floats, redeemed: Bools) -> float:
    """Return the chance that a household that redeemed scores above one that did not, with ties counting half."""
    count = redeemed.sum()
    return float((rankdata(scores)[redeemed].sum() - count * (count + 1) / 2) / (count * (~redeemed).sum()))


def main() -> None:
    policy = Policy()
    random = np.random.default_rng(0)
    start = first_knowledge(complete_journey().schema)
    schema = start.schema
    rows = []
    for campaign in campaigns():
        population = complete_journey(before=campaign.start)
        has_purchases = any(record.likes for record in population.records)
        if len(campaign.redeemed & campaign.mailed) < LEAST_REDEEMERS or not has_purchases:
            continue
        steps = item_steps(start, population=len(population), policy=policy)
        knowledge = run_plan(start, steps, population.people, policy=policy, random=random)
        model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
        audience = resolve(Audience((campaign.category_ids,)), schema)
        wanted = schema.taxonomy.below(audience.named)
        everyone = zip(population.person_ids, population.people, strict=True)
        mailed = {name: person for name, person in everyone if name in campaign.mailed}
        scores = [
            (
                Viewer(schema, model, person, draw=random.random()).select(audience, Threshold(0)),
                wanted[person.likes].sum(),
                len(person.likes),
            )
            for person in mailed.values()
        ]
        redeemed = np.array([name in campaign.redeemed for name in mailed])
        rows.append([auc(column, redeemed) for column in np.array(scores, float).T])
    table = np.array(rows)
    print(
        f"| Ranking, over {len(table)} campaigns | Mean AUC | Median AUC | Campaigns where the score does better |"
    )
    print("|---|---|---|---|")
    for name, column in zip(RANKINGS, table.T, strict=True):
        better = "" if name == RANKINGS[0] else (table[:, 0] > column).sum()
        print(f"| {name} | {column.mean():.3f} | {np.median(column):.3f} | {better} |")


if __name__ == "__main__":
    main()
