"""Measure the CPU time of Match at the coordinator, and of choosing among 1,000 audiences on a phone.

python benchmarks/match_cpu.py DEPLOYMENT POPULATION
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Threshold, Viewer
from horoball.schema import Person
from horoball.v1.match_pb2 import MatchRequest
from horoball.wire.catalog import audience_to_proto
from horoball_server.coordinator.services import match
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher
from horoball_simulator.evaluation.audiences import random_audiences
from horoball_simulator.populations.population import read_population


def milliseconds(work: Callable[[], object]) -> float:
    """Call a function once, and return the CPU milliseconds that it took."""
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", type=Path)
    parser.add_argument("population", type=Path)
    arguments = parser.parse_args()
    knowledge = latest_knowledge(arguments.deployment)
    random = np.random.default_rng(0)
    schema = knowledge.schema
    records = read_population(arguments.population).records
    people = [schema.person(record.likes, record.dislikes, record.attributes) for record in records]
    asked = list(random_audiences(schema, people, 200, random))
    usable = np.array(schema.taxonomy.ids)[~schema.taxonomy.sensitive]
    widest = min(len(usable), limits.MAX_GROUP_CATEGORIES)
    wide = [Audience((tuple(random.choice(usable, widest, replace=False).tolist()),)) for _ in range(20)]
    model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
    start = time.process_time()
    matcher = Matcher(knowledge)
    times = {"Building the matcher, once a model": [1000 * (time.process_time() - start)]}

    def answer(audience: Audience, size: int) -> float:
        wire = MatchRequest(audience=audience_to_proto(audience), size=size).SerializeToString()
        return milliseconds(lambda: match.match(matcher, MatchRequest.FromString(wire)).SerializeToString())

    times["The first Match, which scores the people"] = [answer(asked[0].audience.by_id(), 0)]
    times["Match"] = [answer(question.audience.by_id(), 0) for question in asked]
    times["Match with a size"] = [answer(question.audience.by_id(), 2 * question.truth) for question in asked]
    times[f"Match with a size, OR of {widest:,}"] = [answer(audience, len(people) // 10) for audience in wide]

    audiences = [question.audience for question in asked] + [resolve(audience, schema) for audience in wide]
    catalog = [audiences[place] for place in random.integers(len(audiences), size=1000)]

    def choose(person: Person, threshold: Threshold | None) -> None:
        viewer = Viewer(schema, model, person, draw=0.5)
        for audience in catalog:
            viewer.select(audience, threshold)

    for name, threshold in (("plain", None), ("expanded", Threshold(0.1))):
        times[f"A phone, 1,000 {name} audiences"] = [
            milliseconds(partial(choose, person, threshold)) for person in people[:200]
        ]
    print("| Work | Median, CPU ms | 99th percentile |\n|---|---|---|")
    for name, spent in times.items():
        print(f"| {name} | {np.median(spent):.1f} | {np.quantile(spent, 0.99):.1f} |")


if __name__ == "__main__":
    main()
