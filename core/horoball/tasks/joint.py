"""The joint task, which sends several small learning tasks in one report, since each round costs a phone battery."""

from collections.abc import Mapping

import numpy as np

from horoball.arrays import Arrays, Floats, checked, require
from horoball.private_sum.clipping import clip
from horoball.schema import Person, Schema
from horoball.tasks.buyers import BuyersTask
from horoball.tasks.histories import HistoriesTask
from horoball.tasks.segments import SegmentsTask

PARTS: Mapping[str, type[BuyersTask | HistoriesTask | SegmentsTask]] = {
    "buyers": BuyersTask,
    "histories": HistoriesTask,
    "segments": SegmentsTask,
}
"""The tasks that can be joined, in the order of their parts of the vector. All need the same consent and budget."""


def joint_inputs(parts: Mapping[str, tuple[float, Arrays]]) -> Arrays:
    """Return the public inputs of a joint round, from each task's share of the budget and its own inputs."""
    inputs = {"shares": np.array([parts[name][0] if name in parts else 0 for name in PARTS], np.float32)}
    for name, (_, own) in parts.items():
        inputs |= {f"{name}.{key}": array for key, array in own.items()}
    return inputs


def inputs_of_part(inputs: Arrays, name: str) -> Arrays:
    """Return one task's own inputs from those of a joint round."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): array for key, array in inputs.items() if key.startswith(prefix)}


class JointTask:
    """The task whose vector is those of some others end to end, each clipped by itself and then weighted.

    The squares of the weights add up to 1, and are in proportion to the tasks' shares. So each part has the noise that
    a round of its own would have had with that share of the budget.
    """

    name = "joint"

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        shares = checked(inputs, "shares", np.float32, len(PARTS)).astype(np.float64)
        require((shares >= 0).all() and shares.any(), "shares", "be at least 0, and not all 0")
        weights = np.sqrt(shares / shares.sum()).tolist()
        self.weights = {name: weight for name, weight in zip(PARTS, weights, strict=True) if weight}
        """The weight of each task that the round holds."""
        self._tasks = {name: PARTS[name](schema, inputs_of_part(inputs, name)) for name in self.weights}
        self.length = sum(task.length for task in self._tasks.values())

    def vector(self, person: Person, /) -> Floats:
        parts = [self.weights[name] * clip(task.vector(person)) for name, task in self._tasks.items()]
        return np.concatenate(parts)

    def parts(self, values: Floats) -> dict[str, Floats]:
        """Split a joint vector, or a sum of them, into each task's own, with its weight undone."""
        ends = np.cumsum([task.length for task in self._tasks.values()])
        pieces = np.split(values, ends[:-1])
        return {name: piece / self.weights[name] for name, piece in zip(self._tasks, pieces, strict=True)}
