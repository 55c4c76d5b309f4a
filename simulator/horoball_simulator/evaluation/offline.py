"""A plan of rounds played in one process: real tasks, clipping and steps, but no shares and no servers.

The noise is NumPy's and can be seeded, so nothing made here is private. It is for evaluation only.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from horoball.arrays import Floats
from horoball.private_sum.clipping import clip
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Person
from horoball.tasks.registry import TASKS, Task
from horoball_server.learning.plan import plan
from horoball_server.learning.step import Knowledge, RoundForecast, Step


def run_period(
    knowledge: Knowledge,
    people: Sequence[Person],
    *,
    policy: Policy,
    random: np.random.Generator,
    planner: Callable[..., list[Step]] = plan,
) -> Knowledge:
    """Return what the coordinator would know after a period's plan, whose rest it plans anew after the census."""
    census = planner(knowledge, population=len(people), policy=policy)[:1]
    counted = run_plan(knowledge, census, people, policy=policy, random=random)
    rest = planner(counted, population=len(people), policy=policy)[1:]
    return run_plan(counted, rest, people, policy=policy, random=random)


def run_plan(
    knowledge: Knowledge,
    steps: Iterable[Step],
    people: Sequence[Person],
    *,
    policy: Policy | None,
    random: np.random.Generator,
) -> Knowledge:
    """Return what the coordinator would know after every person joined every round.

    Without a policy there is no noise.
    """
    for learned in play(knowledge, steps, people, policy=policy, random=random):
        knowledge = learned
    return knowledge


def play(
    knowledge: Knowledge,
    steps: Iterable[Step],
    people: Sequence[Person],
    *,
    policy: Policy | None,
    random: np.random.Generator,
) -> Iterator[Knowledge]:
    """Yield what the coordinator would know after each round that every person joins.

    Without a policy there is no noise.
    """
    for step in steps:
        noise = policy.sum_noise(BudgetShare.LEARNING, step.fraction) if policy else 0.0
        inputs = step.inputs(knowledge, RoundForecast(len(people), noise))
        if inputs is None:
            continue
        total = clipped_sum(TASKS[step.task].build(knowledge.schema, inputs), people)
        total += random.normal(scale=noise, size=len(total))
        knowledge = step.consume(knowledge, inputs, NoisySum(total, noise, len(people), len(people)))
        yield knowledge


def clipped_sum(task: Task[Person], people: Iterable[Person]) -> Floats:
    """Return the sum of people's clipped vectors for a task, without noise."""
    total = np.zeros(task.length)
    for person in people:
        total += clip(task.vector(person))
    return total
