"""A round of Federated Reconstruction: the phone's update to the item matrix, or to the rows that the round names."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Arrays, Floats, checked, require
from horoball.model.item_model import OBJECTIVES, ItemModel
from horoball.model.objectives.objective import Objective
from horoball.model.objectives.queries import Queries
from horoball.schema import Person, Schema

SOME_ROWS = b", some rows"
"""What follows the objective's name in the inputs of a round that names its rows.

A phone that can only train every row does not know the longer name. So it joins no such round, and asks for an upgrade.
"""


def some_rows(model: ItemModel, emphasis: NDArray[np.uint8]) -> Arrays:
    """Return the inputs of a training round that gives each row an emphasis, and leaves out those with none."""
    arrays = model.to_arrays()
    objective = np.frombuffer(arrays["objective"].tobytes() + SOME_ROWS, np.uint8)
    return {**arrays, "objective": objective, "emphasis": emphasis}


@dataclass(frozen=True, eq=False)
class TrainingInputs:
    """The public inputs of a training round: an item model, and those of its rows that phones send a gradient for."""

    model: ItemModel
    queries: Queries

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Arrays) -> "TrainingInputs":
        """Read a training round's untrusted inputs, or raise InvalidError. A plain model trains all its rows."""
        name = checked(arrays, "objective", np.uint8, None).tobytes()
        objective = np.frombuffer(name.removesuffix(SOME_ROWS), np.uint8)
        model = ItemModel.from_arrays(schema, {**arrays, "objective": objective})
        layout = model.matrix.rows
        if not name.endswith(SOME_ROWS):
            return cls(model, Queries.every_row(layout))
        emphasis = checked(arrays, "emphasis", np.uint8, len(layout))
        rows = np.flatnonzero(emphasis)
        require(len(rows) > 0, "emphasis", "name at least one row")
        return cls(model, Queries(layout, rows, emphasis[rows].astype(np.float32)))

    def objective(self) -> Objective:
        """Return the model's objective, built for the rows that the round trains."""
        return OBJECTIVES[self.model.objective_name](self.model.matrix, self.queries)


class TrainingTask:
    """The task that computes a phone's update to the item model, which is the round's public input.

    The person's point is rebuilt for the round and not kept.
    """

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        training = TrainingInputs.from_arrays(schema, inputs)
        self._rows = training.model.matrix.rows
        self._objective = training.objective()
        self.length = self._objective.length

    def vector(self, person: Person, /) -> Floats:
        return self._objective.update(self._rows.of_person(person))
