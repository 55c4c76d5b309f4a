"""The segments round, in which phones count the people of each proposed segment and confirm it or not."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Schema
from horoball.schema.people import People
from horoball.tasks.segments import HoldingOut, Segmentation, SegmentsTask, round_inputs
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.segments.checked import SEGMENTS, CheckedSegments
from horoball_server.learning.segments.proposal import propose, segment_count
from horoball_server.learning.segments.shuffling import shuffled
from horoball_server.learning.segments.tastes import usual
from horoball_server.learning.segments.verdicts import Expected, judged
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

# Bounds on work.
DESCRIBED_PEOPLE = 8_192
"""The number of synthetic people among whom distinctive categories are found."""
TESTED_PEOPLE = 3_000
"""The number of synthetic people who take the phones' test, to show what is usual in it."""

UNCLIPPED = 0.75
"""The fraction of the shuffled people whose tests fit in a report without clipping. Chosen, not tuned."""


@dataclass(frozen=True)
class SegmentsStep:
    """The step that proposes segments from the synthetic people, and keeps those that a round of phones confirms."""

    fraction: float
    task: str = SegmentsTask.name

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays | None:
        """Return the proposed segments, and what their test usually gives people at each level of activity.

        There is no round if the critic's was lost.
        """
        schema = knowledge.schema
        synthetic = _usable_synthetic(knowledge)
        if synthetic is None:
            return None
        model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
        earlier = CheckedSegments.from_knowledge(knowledge)
        people = synthetic.people.first(DESCRIBED_PEOPLE)
        inside = people.likes.with_ancestors(schema.taxonomy)
        shares = np.bincount(inside.items, minlength=len(schema.taxonomy)) / len(people)
        known = shares > synthetic.floors[: len(shares)]
        count = segment_count(forecast.cohort)
        proposed = propose(model, people, known, count, earlier)
        return fitted_inputs(schema, proposed, people.first(TESTED_PEOPLE))

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Store the round's segments with their shares, and number those that the sums so far confirm."""
        synthetic = _usable_synthetic(knowledge)
        if synthetic is None:
            return knowledge
        task = SegmentsTask(knowledge.schema, inputs)
        expected = Expected.of(knowledge.schema.taxonomy, task, synthetic.people.first(TESTED_PEOPLE))
        checked = judged(task.segmentation, expected, total, CheckedSegments.from_knowledge(knowledge))
        return knowledge.updated(**{SEGMENTS: checked.to_arrays()})


def _usable_synthetic(knowledge: Knowledge) -> Synthetic | None:
    """Return the synthetic people, unless there are none or they like nothing."""
    synthetic = Synthetic.from_knowledge(knowledge)
    return synthetic if synthetic and len(synthetic.people.first(TESTED_PEOPLE).likes.items) else None


def fitted_inputs(schema: Schema, segmentation: Segmentation, people: People) -> Arrays:
    """Return a round's inputs, with the tests centred and scaled for some synthetic people whose likes are shuffled.

    Unshuffled, they would bring in the generator's errors on how tastes vary with activity, which look like ties.
    """
    holding_out = HoldingOut(schema.taxonomy, segmentation)
    unrelated = shuffled(people, np.random.default_rng(0))
    held = [holding_out.of(person.likes) for person in unrelated if len(person.likes)]
    counts = np.array([held_out.counts for held_out in held])
    answers = np.array([(held_out.liked, held_out.leanings) for held_out in held])
    activities = segmentation.space.activities
    tables = np.zeros((len(segmentation.marks), len(activities), 2))
    for mark, table in enumerate(tables):
        tested = counts[:, mark] > 0
        table[:] = usual(activities, counts[tested, mark], answers[tested, :, mark])
    unscaled = SegmentsTask(schema, round_inputs(segmentation, tables[..., 0], tables[..., 1], scale=1))
    norms = np.linalg.norm([unscaled.tests(held_out) for held_out in held], axis=1)
    scale = np.quantile(norms[norms > 0], UNCLIPPED) if norms.any() else 1
    return round_inputs(segmentation, tables[..., 0], tables[..., 1], scale=float(scale))
