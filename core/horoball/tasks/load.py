"""The task of a load round. It reads nothing from the phone, so it costs no privacy."""

import math

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, checked
from horoball.errors import InvalidError
from horoball.schema import Schema


class LoadTask:
    """The task of a load test: every phone sends the same public pattern, so that anyone can check the sum."""

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self.length = int(checked(inputs, "length", np.int64))
        if not 0 < self.length <= limits.MAX_VECTOR_LENGTH:
            message = f"A load round's length must be 1 to {limits.MAX_VECTOR_LENGTH:,}."
            raise InvalidError("BAD_PUBLIC_INPUTS", message, field="length")

    def vector(self, data: None, /) -> Floats:
        return pattern(self.length)


def pattern(length: int) -> Floats:
    """Return the vector that every phone sends in a load round: values of alternating sign, at the clip norm."""
    values = np.full(length, 1 / math.sqrt(length), np.float32)
    values[1::2] *= -1
    return values
