"""A round of Federated Reconstruction: the phone's update to the item matrix."""

from horoball.arrays import Arrays, Floats
from horoball.model.item_model import ItemModel
from horoball.schema import Person, Schema


class TrainingTask:
    """The task that computes a phone's update to the item model, which is the round's public input.

    The person's point is rebuilt for the round and not kept.
    """

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        model = ItemModel.from_arrays(schema, inputs)
        self._rows = model.matrix.rows
        self._objective = model.objective
        self.length = self._objective.length

    def vector(self, person: Person, /) -> Floats:
        return self._objective.update(self._rows.of_person(person))
