"""Checking a released sum against what the acknowledged phones must have sent.

Nothing is read from a phone. A load round's vector is public, and a training round's is worked out afresh from
generated people, which is why training rounds are only ever run on the test's own deployment.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.private_sum.clipping import clip
from horoball.private_sum.terms import Terms
from horoball.schema import Schema
from horoball.tasks.load import pattern
from horoball.tasks.training import TrainingTask
from horoball_simulator.load.scenario import Scenario
from horoball_simulator.populations.generated import generated_record

DEVIATIONS = 6
"""The standard deviations that each test of a released sum allows. A right sum fails once in 250 million rounds."""


@dataclass(frozen=True)
class SumCheck:
    """The outcome of comparing a released sum with the sum that the phones should have sent."""

    noise_ratio: float
    """The norm of the released sum less the expected sum, over the norm that the stated noise should have."""
    bias_deviations: float
    """How far the released sum's error leans along the expected sum, in standard deviations."""
    right: bool


def expected_sum(
    terms: Terms, schema: Schema, inputs: Arrays, scenario: Scenario, phones: Sequence[int]
) -> Floats:
    """Return the sum, without noise, of the vectors that these numbered phones send to a round."""
    if terms.task == "load":
        return clip(pattern(terms.length)).astype(np.float64) * len(phones)
    task = TrainingTask(schema, inputs)
    total = np.zeros(terms.length)
    for index, count in Counter(phone % scenario.people for phone in phones).items():
        record = generated_record(schema, index, scenario.seed)
        person = schema.person(record.likes, record.dislikes, record.attributes)
        total += count * clip(task.vector(person))
    return total


def check_sum(released: Floats, expected: Floats, *, noise: float, unheard: int = 0) -> SumCheck:
    """Test that a released sum and the expected one differ by Gaussian noise of the stated size, and by nothing else.

    A share that is lost or added twice turns the whole sum into uniform garbage, which the first test finds.
    The second finds vectors that were sent wrong. `unheard` reports are in the sum without their phones
    having heard so, and each may move it by one clip norm.
    """
    remainder = (released - expected) / noise
    length = len(expected)
    slack = unheard / noise
    size = float(np.linalg.norm(remainder))
    bias = float(remainder @ expected) / (float(np.linalg.norm(expected)) or 1.0)
    # The norm of a standard Gaussian vector has a standard deviation below 1 / sqrt(2).
    fits = abs(size - math.sqrt(length)) <= DEVIATIONS / math.sqrt(2) + slack
    return SumCheck(size / math.sqrt(length), bias, fits and abs(bias) <= DEVIATIONS + slack)
