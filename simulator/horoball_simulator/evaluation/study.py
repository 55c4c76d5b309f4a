"""Everything that `horoball evaluate` measures, on one split of one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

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
"""What the paper's objectives score with no geometry: every point is held at the origin."""
EPSILONS = (0.5, 1.0, 2.0, 8.0)
POPULATION_SHARES = (1 / 16, 1 / 4)
PAPER_DIMENSIONS = (25, 50, 100, 200)


@dataclass(frozen=True)
class Point:
    """One point of a curve."""

    at: float
    quality: Quality


@dataclass
class Findings:
    """Tables are keyed by method. A quick study leaves the slow parts empty."""

    training_people: int
    tested_people: int
    categories: int
    epsilon: float
    seed: int
    quality: dict[str, Quality] = field(default_factory=dict)
    hierarchy: list[Capacity] = field(default_factory=list)
    fit: dict[str, Fit] = field(default_factory=dict)
    hit_rates: dict[str, HitRates] = field(default_factory=dict)
    by_round: list[Point] = field(default_factory=list)
    """Round 0 is the taxonomy's embedding, and round 1 the census."""
    by_epsilon: list[Point] = field(default_factory=list)
    by_population: list[Point] = field(default_factory=list)


def evaluate(
    schema: Schema,
    people: Sequence[Person],
    *,
    policy: Policy,
    seed: int = 0,
    quick: bool = False,
    announce: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Train with the item model's part of one period's budget, and test on people it never saw.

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
        self._split, self._policy, self._seed, self._announce = data, policy, seed, announce
        sizes = len(data.training), len(data.visible), len(data.schema.taxonomy)
        self.findings = Findings(*sizes, policy.epsilon, seed)

    def baselines(self) -> None:
        self.findings.fit["always unknown"] = ranking.fit(self._split, None)
        self.findings.hit_rates["chance"] = ranking.hit_rates(
            self._split, np.zeros_like(self._split.candidates, np.float32)
        )
        for name, baseline in BASELINES.items():
            self._announce(name)
            scores = self._split.rolled_up(baseline(self._split))
            self.findings.quality[name] = ranking.quality(self._split, scores)
            self.findings.hit_rates[name] = ranking.hit_rates(self._split, scores)

    def default(self) -> None:
        self._announce(OURS)
        models = list(self._train(self._policy))
        self.findings.by_round = [Point(index, self._quality(model)) for index, model in enumerate(models)]
        self._record(OURS, models[-1])

    def alternatives(self) -> None:
        self._announce(name := f"{OURS} without noise")
        self._record(name, [*self._train(self._policy, noisy=False)][-1])
        for name, objective in PAPER_OBJECTIVES.items():
            self._announce(name)
            self._record(name, [*self._train(self._policy, objective=objective)][-1])
        self._announce(BASELINE_ALONE)
        self._record(BASELINE_ALONE, [*self._train(self._policy, objective="average", at_origin=True)][-1])

    def curves(self) -> None:
        found, everyone = self.findings, len(self._split.training)
        for epsilon in sorted({*EPSILONS, found.epsilon}):
            found.by_epsilon.append(Point(epsilon, self._vary(epsilon, everyone)))
        for count in sorted({everyone, *(max(1, round(everyone * share)) for share in POPULATION_SHARES)}):
            found.by_population.append(Point(count, self._vary(found.epsilon, count)))

    def hierarchy(self) -> None:
        taxonomy = self._split.schema.taxonomy
        for dimensions in sorted({DEFAULT_DIMENSIONS, embedding.DEFAULT_DIMENSIONS, *PAPER_DIMENSIONS}):
            self._announce(f"embeddings in {dimensions} dimensions")
            for hyperbolic in True, False:
                self.findings.hierarchy.append(
                    capacity(taxonomy, dimensions, hyperbolic=hyperbolic, seed=self._seed)
                )

    def _vary(self, epsilon: float, count: int) -> Quality:
        if (epsilon, count) == (self.findings.epsilon, self.findings.training_people):
            return self.findings.quality[OURS]
        self._announce(f"epsilon {epsilon:g} with {count:,} people")
        return self._quality([*self._train(replace(self._policy, epsilon=epsilon), count=count)][-1])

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
        schema, people = self._split.schema, self._split.training[:count]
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

    def _record(self, name: str, model: ItemModel) -> None:
        scores = model.scores_of(self._split.visible)
        self.findings.quality[name] = ranking.quality(self._split, scores)
        self.findings.hit_rates[name] = ranking.hit_rates(self._split, scores)
        self.findings.fit[name] = ranking.fit(self._split, model)
