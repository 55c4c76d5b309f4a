import numpy as np
import pytest

from horoball.errors import InvalidError
from horoball.private_sum.clipping import clip
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.joint import PARTS, JointTask, inputs_of_part
from horoball.tasks.registry import TASKS
from horoball_server.learning.buyers.training import BuyersStep
from horoball_server.learning.histories.histories_round import HistoriesStep
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.joint_round import JointStep
from horoball_server.learning.step import RoundForecast
from tests import regulars
from tests.regulars import SCHEMA

STEP = JointStep(buyers=0.01, histories=0.03, segments=0.02)


@pytest.fixture(scope="module")
def inputs():
    """Return the inputs of a round without synthetic people, which has no segments to check."""
    return STEP.inputs(first_knowledge(SCHEMA), RoundForecast(1_000, 5.0))


def test_every_part_needs_the_consent_and_the_budget_of_the_whole():
    assert {(TASKS[name].purpose, TASKS[name].share) for name in PARTS} == {
        (TASKS["joint"].purpose, TASKS["joint"].share)
    }


def test_a_vector_is_its_parts_own_weighted_by_the_roots_of_their_shares(inputs):
    person = regulars.customers()[0]
    buyers, histories = (
        clip(PARTS[name](SCHEMA, inputs_of_part(inputs, name)).vector(person))
        for name in ("buyers", "histories")
    )
    assert buyers.any()
    assert histories.any()
    expected = np.concatenate([0.25**0.5 * buyers, 0.75**0.5 * histories])
    np.testing.assert_allclose(JointTask(SCHEMA, inputs).vector(person), expected, atol=1e-6)


def test_each_step_learns_from_its_own_sum_and_noise(inputs, monkeypatch):
    seen = {}

    def consume(step, knowledge, own_inputs, total):
        seen[step.task] = [*set(total.values.tolist()), total.noise]
        return knowledge

    for kind in BuyersStep, HistoriesStep:
        monkeypatch.setattr(kind, "consume", consume)
    total = NoisySum(np.ones(JointTask(SCHEMA, inputs).length), 5.0, 1_000, 1_000)
    STEP.consume(first_knowledge(SCHEMA), inputs, total)
    assert seen == {
        "buyers": pytest.approx([2, 10]),
        "histories": pytest.approx([0.75**-0.5, 5 * 0.75**-0.5]),
    }


@pytest.mark.parametrize("shares", [[0, 0, 0], [1, -1, 0], [1, 1], [1, np.inf, 0], [1, 1, 1]])
def test_bad_shares_and_a_part_without_inputs_are_refused(inputs, shares):
    with pytest.raises(InvalidError):
        JointTask(SCHEMA, {**inputs, "shares": np.float32(shares)})
