"""Measure what phones that forge the worst valid report can do to the model, to reach and to a bill.

python benchmarks/modified_phones.py POPULATION [--seed N]

Any vector within the bound passes, and no other. Forgers send the whole bound in every round of one period's plan.
Each case draws the same noise, so the forgers are the only difference.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.model.item_model import ItemModel
from horoball.private_sum.policy import Policy
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball.tasks.results import EventKind, results_inputs
from horoball.tasks.training import TrainingInputs
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import plan
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast, Step
from horoball_simulator.evaluation import ranking
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.evaluation.split import Split, split
from horoball_simulator.populations.population import read_population

POLICY = Policy()
NO_PLACE = -1
"""The place of a category that a training round leaves out, where a forger can do nothing for it."""
Aim = Callable[[Floats, int], Floats]
"""A forger's strategy: a function that returns the direction of the forged vector.

It takes the honest sum, which no phone really knows, and the promoted category's place in that sum.
"""
AIMS: dict[str, Aim] = {
    "reverse": lambda honest, _: -honest,
    "promote": lambda honest, place: (np.arange(len(honest)) == place).astype(float),
}


@dataclass(frozen=True)
class Forged:
    """A learning step whose sum also holds the reports of some forging phones."""

    step: Step
    aim: Aim
    phones: int
    promoted: int

    @property
    def task(self) -> str:
        return self.step.task

    @property
    def fraction(self) -> float:
        return self.step.fraction

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        return self.step.inputs(knowledge, forecast)

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        place = self.promoted
        if self.task == CriticTask.name:
            place = CriticTask(knowledge.schema, inputs).measured.tolist().index(place)
        elif self.task == "training":
            rows = TrainingInputs.from_arrays(knowledge.schema, inputs).queries.rows.tolist()
            place = rows.index(place) if place in rows else NO_PLACE
        aim = self.aim(total.values, place)
        values = total.values + self.phones * aim / (np.linalg.norm(aim) or 1)
        return self.step.consume(knowledge, inputs, replace(total, values=values))


def print_models(data: Split, seed: int) -> None:
    """Print how forged reports change the model's ranking and the estimates of reach."""
    first = first_knowledge(data.schema)
    everyone = len(data.training)
    facts = Facts(data.schema)
    steps = [step for step in plan(first, population=everyone, policy=POLICY) if step.task != "segments"]
    likes = data.training_likes.sum(axis=0)
    liked = np.flatnonzero(likes)
    promoted = int(liked[np.argsort(likes[liked])[len(liked) // 2]])
    truth = facts.shares(People.of(data.schema.taxonomy, data.training))[facts.interests] * everyone
    common = truth >= everyone / 100
    print(f"The promoted category, of median popularity, holds {truth[promoted]:,.0f} people.")
    print("| Forgers | Aim | HR@10 | AUC | Lift | Error of reach | Promoted: in top 10 | Promoted: reach |")
    for phones, name in (0, "reverse"), (1, "promote"), *((everyone // 100, name) for name in AIMS):
        forged = [Forged(step, AIMS[name], phones, promoted) for step in steps]
        learned = run_plan(first, forged, data.training, policy=POLICY, random=np.random.default_rng(seed))
        scores = ItemModel.from_arrays(data.schema, learned.artefacts[ITEM_MODEL]).scores_of(data.visible)
        found = ranking.quality(data, scores)
        synthetic = Synthetic.from_knowledge(learned)
        on_top = (((scores > scores[:, [promoted]]) & data.candidates).sum(axis=1) < 10).mean()
        reach = facts.shares(synthetic.people)[facts.interests] * synthetic.reachable
        print(
            f"| {phones} | {name if phones else ''} | {found.hr10:.3f} | {found.auc:.3f} | {found.lift:.2f} "
            f"| {np.median(abs(reach[common] / truth[common] - 1)):.1%} | {on_top:.2%} | {reach[promoted]:,.0f} |",
            flush=True,
        )


def print_bills(cohort: int) -> None:
    """Print how many acceptances forged reports can add to one release of results, or take from it."""
    inputs = results_inputs([1], [1], events=CoordinatorConfig.model_fields["events_per_period"].default)
    each = 1 / inputs["weights"][0, EventKind.ACCEPTED]
    for phones in 1, cohort // 100:
        print(f"{phones} forged reports add or take away {phones * each:,.1f} acceptances in one release.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    population = read_population(arguments.population)
    data = split(population.schema, population.people, np.random.default_rng(arguments.seed))
    print_bills(len(data.training))
    print_models(data, arguments.seed)


if __name__ == "__main__":
    main()
