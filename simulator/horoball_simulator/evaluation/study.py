"""Everything that `horoball evaluate` measures, on one split of one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from horoball.arrays import Floats
from horoball.model.item_model import DEFAULT_OBJECTIVE, ItemModel
from horoball.private_sum.policy import Policy
from horoball.schema import Person, Schema
from horoball_server.learning.item_model import embedding
from horoball_server.learning.item_model.first_model import DEFAULT_DIMENSIONS, first_knowledge
from horoball_server.learning.plan import item_steps
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator.evaluation import ranking
from horoball_simulator.evaluation.baselines import BASELINES
from horoball_simulator.evaluation.hierarchy import Capacity, capacity
from horoball_simulator.evaluation.offline import play
from horoball_simulator.evaluation.ranking import Fit, HitRates, Quality
from horoball_simulator.evaluation.split import Split, split

OURS = "Horoball"
PAPER_OBJECTIVES = {
    "paper: average user": "average",
    "paper: matrix factorisation": "factorisation",
    "paper: HyperML": "hyperml",
}
BASELINE_ALONE = "popularity and activity alone"
"""The name of the method that shows what the paper's objectives score with every point held at the origin."""
EPSILONS = (0.5, 1.0, 2.0, 8.0)
POPULATION_SHARES = (1 / 16, 1 / 4)
PAPER_DIMENSIONS = (25, 50, 100, 200)


@dataclass(frozen=True)
class CurvePoint:
    """The ranking quality at one value of an evaluation's curve: an epsilon, a number of people or a round."""

    at: float
    quality: Quality


@dataclass
class Findings:
    """Everything that `horoball evaluate` measured, in tables keyed by method.

    A quick study leaves the slow parts empty.
    """

    training_people: int
    tested_people: int
    categories: int
    epsilon: float
    seed: int
    quality: dict[str, Quality] = field(default_factory=dict)
    hierarchy: list[Capacity] = field(default_factory=list)
    fit: dict[str, Fit] = field(default_factory=dict)
    hit_rates: dict[str, HitRates] = field(default_factory=dict)
    by_round: list[CurvePoint] = field(default_factory=list)
    """The ranking quality after each round. Round 0 is the taxonomy's embedding, and round 1 is the census."""
    by_epsilon: list[CurvePoint] = field(default_factory=list)
    by_population: list[CurvePoint] = field(default_factory=list)


def evaluate(
    schema: Schema,
    people: Sequence[Person],
    *,
    policy: Policy,
    seed: int = 0,
    quick: bool = False,
    announce: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Train the item model on its part of one period's budget, and measure it on people that it never saw.

    The seed fixes the split and the noise. `announce` is told of each part as it starts.
    """
    study = _Study(split(schema, people, np.random.default_rng(seed)), policy, seed, announce)
    study.baselines()
    study.default()
    if not quick:
        study.alternatives()
        study.curves()
        study.hierarchy()
    return study.findings


class _Study:
    def __init__(self, data: Split, policy: Policy, seed: int, announce: Callable[[str], None]) -> None:
        self._split = data
        self._policy = policy
        self._seed = seed
        self._announce = announce
        sizes = len(data.training), len(data.visible), len(data.schema.taxonomy)
        self.findings = Findings(*sizes, policy.epsilon, seed)

    def baselines(self) -> None:
        self.findings.fit["always unknown"] = ranking.fit(self._split, None)
        ties = np.zeros_like(self._split.candidates, np.float32)
        self.findings.hit_rates["chance"] = ranking.hit_rates(self._split, ties)
        for name, baseline in BASELINES.items():
            self._announce(name)
            self._record(name, self._split.rolled_up(baseline(self._split)))

    def default(self) -> None:
        models = self._measure(OURS)
        self.findings.by_round = [
            CurvePoint(index, self._quality(model)) for index, model in enumerate(models)
        ]

    def alternatives(self) -> None:
        self._measure(f"{OURS} without noise", noisy=False)
        for name, objective in PAPER_OBJECTIVES.items():
            self._measure(name, objective=objective)
        self._measure(BASELINE_ALONE, objective="average", at_origin=True)

    def curves(self) -> None:
        found = self.findings
        everyone = len(self._split.training)
        for epsilon in sorted({*EPSILONS, found.epsilon}):
            found.by_epsilon.append(CurvePoint(epsilon, self._vary(epsilon, everyone)))
        for count in sorted({everyone, *(max(1, round(everyone * share)) for share in POPULATION_SHARES)}):
            found.by_population.append(CurvePoint(count, self._vary(found.epsilon, count)))

    def hierarchy(self) -> None:
        taxonomy = self._split.schema.taxonomy
        for dimensions in sorted({DEFAULT_DIMENSIONS, embedding.DEFAULT_DIMENSIONS, *PAPER_DIMENSIONS}):
            self._announce(f"embeddings in {dimensions} dimensions")
            for hyperbolic in True, False:
                found = capacity(taxonomy, dimensions, hyperbolic=hyperbolic, seed=self._seed)
                self.findings.hierarchy.append(found)

    def _vary(self, epsilon: float, count: int) -> Quality:
        if (epsilon, count) == (self.findings.epsilon, self.findings.training_people):
            return self.findings.quality[OURS]
        self._announce(f"epsilon {epsilon:g} with {count:,} people")
        *_, model = self._train(replace(self._policy, epsilon=epsilon), count=count)
        return self._quality(model)

    def _train(
        self,
        policy: Policy,
        *,
        objective: str = DEFAULT_OBJECTIVE,
        count: int | None = None,
        noisy: bool = True,
        at_origin: bool = False,
    ) -> Iterator[ItemModel]:
        """Yield the first model, and the model after each round."""
        schema = self._split.schema
        people = self._split.training[:count]
        first = first_knowledge(schema, objective=objective)
        if at_origin:
            arrays = first.artefacts[ITEM_MODEL]
            first = first.updated(**{ITEM_MODEL: {**arrays, "points": np.zeros_like(arrays["points"])}})
        yield ItemModel.from_arrays(schema, first.artefacts[ITEM_MODEL])
        steps = item_steps(first, population=len(people), policy=policy)
        random = np.random.default_rng(self._seed)
        for knowledge in play(first, steps, people, policy=policy if noisy else None, random=random):
            yield ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])

    def _quality(self, model: ItemModel) -> Quality:
        return ranking.quality(self._split, model.scores_of(self._split.visible))

    def _measure(self, name: str, **options: Any) -> list[ItemModel]:
        """Train a method with these options of `_train`, record its figures, and return its model after each round."""
        self._announce(name)
        models = list(self._train(self._policy, **options))
        self._record(name, models[-1].scores_of(self._split.visible))
        self.findings.fit[name] = ranking.fit(self._split, models[-1])
        return models

    def _record(self, name: str, scores: Floats) -> None:
        self.findings.quality[name] = ranking.quality(self._split, scores)
        self.findings.hit_rates[name] = ranking.hit_rates(self._split, scores)
