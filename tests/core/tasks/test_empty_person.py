"""Missing data. A charge covers the distance from zeros, so a person with none sends zeros, whatever is published."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from horoball import limits
from horoball.model import geometry
from horoball.model.item_matrix import LEAST_POPULARITY, MOST_POPULARITY, WEIGHTS, rows_of
from horoball.model.item_model import OBJECTIVES
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.facts import Facts
from horoball.tasks.joint import PARTS, joint_inputs
from horoball.tasks.outcomes import WIDTH
from horoball.tasks.registry import TASKS
from horoball.tasks.results import EventKind
from tests.harness import SCHEMA

ROWS = len(rows_of(SCHEMA))
FACTS = len(Facts(SCHEMA))


def floats(shape, low, high, dtype=np.float32):
    values = st.sampled_from([low, high]) | st.floats(low, high)
    return arrays(np.float64, shape, elements=values).map(lambda array: array.astype(dtype))


def models(objective):
    return st.fixed_dictionaries(
        {
            "objective": st.just(np.frombuffer(objective.encode(), np.uint8)),
            "points": floats((ROWS, 3), -1, 1).map(geometry.capped),
            "weights": floats((ROWS, WEIGHTS), -limits.MAX_WEIGHT, limits.MAX_WEIGHT),
            "popularity": floats(ROWS, LEAST_POPULARITY, MOST_POPULARITY),
        }
    )


def features(centres):
    return st.fixed_dictionaries(
        {
            "weights": floats(FACTS, -10, 10),
            "crossed": st.permutations(range(FACTS)).map(lambda facts: np.int32(facts[:4])),
            "centres": centres,
            "scales": floats(4, -10, 10),
            "probes": floats((4, 2), -10, 10),
            "norms": floats(4, 0.01, 10),
            "paired": st.permutations(range(FACTS)).map(lambda facts: np.int32(facts[:4])),
            "pair_centres": floats((Facts(SCHEMA).band_count, 4), -10, 10),
            "pair_scales": floats(4, -10, 10),
            "pairs": arrays(np.int32, (3, 2), elements=st.integers(0, 3)),
            "combined": st.sampled_from([[], [0], [1, 0]]).map(lambda places: np.array(places, np.int32)),
        }
    )


INPUTS = {
    "census": st.just({}),
    "census of buyers": st.just({"counts_buyers": np.array(True)}),
    "buyers": models("likelihood"),
    **{f"training {objective}": models(objective) for objective in OBJECTIVES},
    "critic": features(floats(4, -10, 10)),
    "critic centred at 0.5": features(st.just(np.full(4, 0.5, np.float32))),
    "segments": st.fixed_dictionaries(
        {
            "points": floats((len(SCHEMA.taxonomy), 2), -10, 10),
            "activities": st.just(np.float32([0, 3])),
            "usual_points": floats((2, 2), -10, 10),
            "centres": floats((3, 2), -0.7, 0.7),
            "marks": st.just(np.int32([[0, 0], [2, 1]])),
            "usual_liked": floats((2, 2), -10, 10),
            "usual_leanings": floats((2, 2), -10, 10),
            "scale": floats((), 0.01, 10),
        }
    ),
    "histories": st.fixed_dictionaries(
        {"measured": st.just(np.int32([0, 2])), "usual_likes": floats((), 1, 100)}
    ),
    "results": st.fixed_dictionaries(
        {
            "campaign_ids": st.just(np.arange(3)),
            "weights": floats((3, len(EventKind)), 1e-9, 1, np.float64),
            "ran_out_weight": floats((), 1e-9, 1, np.float64),
            "experiment_ids": st.just(np.arange(2)),
            "arms": arrays(np.int64, 2, elements=st.integers(2, 5)),
            "outcome_weights": floats((2, WIDTH), 0, 1, np.float64),
        }
    ),
}
INPUTS["joint"] = st.fixed_dictionaries(
    {name: st.tuples(st.floats(0.01, 1), INPUTS[name]) for name in PARTS}
).map(joint_inputs)


def test_every_task_that_reads_data_is_covered():
    assert {case.split()[0] for case in INPUTS} == {name for name, kind in TASKS.items() if kind.share}


@pytest.mark.parametrize("case", INPUTS)
@settings(derandomize=True, deadline=None, database=None, max_examples=20)
@given(data=st.data())
def test_a_person_with_no_data_sends_zeros(case, data):
    kind = TASKS[case.split()[0]]
    task = kind.build(SCHEMA, data.draw(INPUTS[case]))
    nothing = (
        SCHEMA.person()
        if kind.share is BudgetShare.LEARNING
        else task.affordable([], squared_norm=data.draw(st.floats(0, 1)))
    )
    assert task.vector(nothing).tolist() == [0] * task.length


@pytest.mark.parametrize("case", [case for case in INPUTS if not TASKS[case.split()[0]].reads_purchases])
@settings(derandomize=True, deadline=None, database=None, max_examples=5)
@given(data=st.data())
def test_a_task_that_is_given_no_purchases_would_make_nothing_of_them(case, data):
    task = TASKS[case.split()[0]].build(SCHEMA, data.draw(INPUTS[case]))
    ids = SCHEMA.taxonomy.ids
    person = SCHEMA.person(ids[:3])
    bought = SCHEMA.purchases(ids[1:4], [0, 9, 40], [100, 200, 300], recorded_days=60)
    assert len(bought)
    np.testing.assert_array_equal(task.vector(replace(person, purchases=bought)), task.vector(person))
