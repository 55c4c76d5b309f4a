"""The census: how common each like and each attribute value is, and whether people's phones hold purchases."""

import math

import numpy as np

from horoball.arrays import Arrays, Floats, checked
from horoball.model.item_matrix import rows_of
from horoball.schema import Person, Schema

# The norms of the three parts of a census vector. Their squares add up to just under 1, so nothing is clipped.
LIKES_NORM = 0.94
VALUES_NORM = 0.25
PRESENCE = 0.22
BUYER = 0.22
"""What a person with a purchase adds to the count of buyers. Their whole vector is then clipped, by up to 2%."""
COUNTS_BUYERS = "counts_buyers"
"""The name of the input with which a census asks for the count of buyers."""


def value_weight(schema: Schema) -> float:
    """Return what a person adds to the census entry of each attribute value that they have."""
    return VALUES_NORM / math.sqrt(max(len(schema.attributes), 1))


class CensusTask:
    """The task that counts how many people like each category and have each attribute value.

    The vector has one entry per row of the item matrix, then one that counts the people who like anything. Each of a
    person's n likes adds 1 / sqrt(n), the most that the bound allows. If the inputs ask for it, a last entry counts
    the people who have a purchase.
    """

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self._rows = rows_of(schema)
        self._counts_buyers = COUNTS_BUYERS in inputs and bool(checked(inputs, COUNTS_BUYERS, np.bool_))
        self.length = len(self._rows) + (2 if self._counts_buyers else 1)

    def vector(self, person: Person, /) -> Floats:
        vector = np.zeros(self.length, np.float32)
        stated = self._rows.of_person(person)
        if len(stated.likes):
            vector[stated.likes] = LIKES_NORM / math.sqrt(len(stated.likes))
            vector[stated.values] = value_weight(self._rows.schema)
            vector[len(self._rows)] = PRESENCE
        if self._counts_buyers and len(person.purchases):
            vector[-1] = BUYER
        return vector
