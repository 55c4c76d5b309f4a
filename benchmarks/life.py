"""Plan campaigns for a simulated life, and then score their sizes, their budgets, their bills and the last model.

python benchmarks/life.py campaigns POPULATION [--seed N] > campaigns.jsonl
horoball simulate POPULATION --days 120 --watch audiences.jsonl --campaigns campaigns.jsonl --out DEPLOYMENT
python benchmarks/life.py score POPULATION campaigns.jsonl DEPLOYMENT [OTHERS]

A one-week campaign starts every third day from day 28. Each reaches about 40% of the people, of whom 30% accept. In
turn they are plain, have a size, and have a budget for a third of the demand or 300 acceptances, whichever is more.
OTHERS is a population in the same schema. Those of its people who are not in POPULATION test the models, which are
not scored without it.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience
from horoball.private_sum.policy import Policy
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import item_steps
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator.evaluation import ranking
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.evaluation.split import split
from horoball_simulator.life.people import Truth
from horoball_simulator.life.script import Script, read_script
from horoball_simulator.life.timeline import TIMELINE_FILE
from horoball_simulator.populations.population import read_population
from horoball_simulator.simulation import SUMMARY_FILE

START_DAYS = range(28, 120, 3)
SHARE = 0.4
ACCEPT_RATE = 0.3
PRICE_MINOR = 10
AMPLE_MINOR = 10**8


def print_campaigns(script: Script, random: np.random.Generator) -> None:
    """Print a life's campaigns as JSON Lines, with audiences chosen to hold the wanted share of the people."""
    taxonomy = script.schema.taxonomy
    branches = [
        taxonomy.ids[parent]
        for parent in np.unique(taxonomy.parents)
        if parent >= 0 and not taxonomy.sensitive[parent]
    ]
    groups = [random.choice(branches, 2 + number % 12, replace=False).tolist() for number in range(300)]
    truth = Truth(script, [Audience(), *(Audience(all_of=(tuple(group),)) for group in groups)])
    for number, day in enumerate(START_DAYS):
        everyone, *sizes = truth.sizes(day)
        wanted = SHARE * everyone
        # An audience with a size is cut down from one that is half as large again.
        nearest = np.argsort(abs(np.array(sizes) - wanted * (1.5 if number % 3 == 1 else 1)))
        budget = PRICE_MINOR * max(round(wanted * ACCEPT_RATE / 3), 300)
        line = {
            "title": f"Day {day}",
            "audience": {"all_of": [{"any_of": groups[random.choice(nearest[:10])]}]},
            "start_day": day,
            "days": 7,
            "price_minor": PRICE_MINOR,
            "budget_minor": budget if number % 3 == 2 else AMPLE_MINOR,
            "accept_rate": ACCEPT_RATE,
        }
        print(json.dumps(line | ({"size": round(wanted)} if number % 3 == 1 else {})))


def print_delivery(script: Script, deployment: Path) -> None:
    """Print how near the campaigns that have ended came to their sizes and their budgets."""
    last = json.loads((deployment / TIMELINE_FILE).read_text().splitlines()[-1])
    pairs = zip(script.campaigns, last["campaigns"], strict=False)
    ended = [(planned, found["truth"]) for planned, found in pairs if planned.end_day <= last["day"] + 1]
    sizes = np.array([truth["reached"] / planned.size for planned, truth in ended if planned.size])
    paced = [(planned, truth) for planned, truth in ended if planned.budget_minor < AMPLE_MINOR]
    spent = np.array([truth["accepted"] * PRICE_MINOR / planned.budget_minor for planned, truth in paced])
    print(f"Reached over size: {sizes.round(2)}; median error {np.median(abs(sizes - 1)):.1%}")
    print(
        f"Delivered over budget: {spent.round(2)}; {np.mean((spent >= 0.6) & (spent <= 1.3)):.0%} from 60 to 130%"
    )


def print_bills(deployment: Path) -> None:
    """Print all that the operator's accounts bill the marketer, as a share of what the settled campaigns truly owe."""
    scores = json.loads((deployment / SUMMARY_FILE).read_text())["campaigns"]
    share = scores["billed_over_owed"]
    billed = "nothing is owed" if share is None else f"{share:.1%}"
    print(f"Billed over owed: {billed}, with {scores['settled']} of {scores['started']} campaigns settled")


def print_models(script: Script, deployment: Path, others: Path, random: np.random.Generator) -> None:
    """Print how a life's last model ranks unseen people, beside a model trained on everyone at once."""
    lived = latest_knowledge(deployment)
    known = set(script.population.person_ids)
    schema = lived.schema
    policy = Policy()
    strangers = [record for record in read_population(others).records if record.id not in known]
    trained, unseen = (
        [schema.person(record.likes, record.dislikes, record.attributes) for record in records]
        for records in (script.population.records, strangers)
    )
    data = replace(split(schema, unseen, random), training=tuple(trained))
    first = first_knowledge(schema)
    steps = item_steps(first, population=len(trained), policy=policy)

    def quality(knowledge):
        model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
        return ranking.quality(data, model.scores_of(data.visible))

    last = quality(lived)
    at_once = quality(run_plan(first, steps, trained, policy=policy, random=random))
    for name in "recall20", "lift":
        ours = getattr(last, name)
        theirs = getattr(at_once, name)
        print(f"{name}: the last model {ours:.3f}, all at once {theirs:.3f}, ratio {ours / theirs:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["campaigns", "score"])
    parser.add_argument("population", type=Path)
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    if options.command == "campaigns":
        print_campaigns(read_script(options.population), random)
    else:
        campaigns, deployment, *others = options.paths
        script = read_script(options.population, campaigns=campaigns)
        print_delivery(script, deployment)
        print_bills(deployment)
        if others:
            print_models(script, deployment, others[0], random)


if __name__ == "__main__":
    main()
